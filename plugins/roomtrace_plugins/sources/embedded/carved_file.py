"""The fallback container: any file that no parser opens is carved."""

import re
from collections.abc import Iterator
from typing import IO

from msgspec.structs import replace

from roomtrace import Container, Content, Member
from roomtrace_plugins.sources.embedded.carver import carve_pictures, open_carved
from roomtrace_plugins.sources.streams import slice_stream
from roomtrace_plugins.sources.unread_formats import UnreadFormat

HTML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|!--|html|head|body|meta|div|img|p\b)", re.IGNORECASE)


class CarvedFile(Container):
    """With `unread_format`, listing ends in that format's error, because carving finds only uncompressed pictures."""

    fallback = True

    def __init__(self, content: Content, unread_format: UnreadFormat | None = None) -> None:
        self.format = "html" if HTML_START.match(content.head) else "carved"
        self._read_at, self._size = slice_stream(content.stream, content.size), content.size
        self._unread_format = unread_format

    def members(self) -> Iterator[Member]:
        for picture in carve_pictures(self._read_at, 0, self._size):
            member = picture.build_member()
            if self.format == "html" and picture.is_base64:  # A `data:` URI is part of the page, not a remnant.
                member = replace(member, origin=replace(member.origin, carved=None))
            yield member
        if self._unread_format:
            raise self._unread_format.build_error()

    def open(self, key: str) -> IO[bytes]:
        return open_carved(self._read_at, key)
