"""Project VIC exports (VICS 1.3 and 2.0): a JSON document that lists files stored below its own directory."""

import codecs
import io
import posixpath
import re
from collections.abc import Iterator
from decimal import Decimal
from types import SimpleNamespace
from typing import IO, Any
from urllib.parse import quote, unquote

import ijson

from roomtrace import Container, Content, Member, Origin, Unreadable, Unsupported
from roomtrace_plugins.sources.streams import open_stream, slice_stream

HASH_SET_MARKER = re.compile(rb'#Media"')
ABSOLUTE_PATH = re.compile(r"/|[A-Za-z]:")
FLAG_VALUES = {"true": True, "1": True, "false": False, "0": False}
LISTING_COST_FACTOR = 20  # Listing opens every file, which takes far longer than parsing its record.
MISSING_REASON = "is listed in the VICS export, but the file is missing. Copy the whole export and run again"


class VicsExport(Container):
    """A member's key is `media index.MediaFiles index.percent-encoded path`. Records are parsed one at a time."""

    format = "vics"
    spans_files = True

    def __init__(self, content: Content) -> None:
        self._content, self._total_size = content, content.size

    def members(self) -> Iterator[Member]:
        is_hash_set = bool(HASH_SET_MARKER.search(self._content.head.replace(b"\0", b"")))
        records = ijson.items(self._open_document(), "value.item" if is_hash_set else "value.item.Media.item")
        try:
            for media_index, media in enumerate(records):
                if not isinstance(media, dict):
                    raise Unreadable(f"is a VICS export whose media record {media_index + 1} is not a JSON object")
                if is_hash_set and not media_index and not media.get("RelativeFilePath"):
                    raise Unsupported("is a VICS hash set, which lists no files. Export the case with its media")
                yield from self._list_media(media_index, media)
        except (ijson.JSONError, UnicodeError) as error:
            cause = str(error).partition("\n")[0][:200]
            raise Unreadable(
                f"is a VICS export whose JSON is truncated or invalid ({cause}). Export it again"
            ) from error

    def open(self, key: str) -> IO[bytes]:
        if (stream := self._open_file(unquote(key.split(".", 2)[2], errors="surrogatepass"))) is None:
            raise Unreadable(MISSING_REASON)
        return stream

    def get_total_size(self) -> int:
        return self._total_size

    def get_listing_size(self) -> int:
        return LISTING_COST_FACTOR * self._content.size

    def _open_file(self, path: str) -> IO[bytes] | None:
        return self._content.open_sibling(f"./{path}")  # With a slash, no link is followed out of the export.

    def _open_document(self) -> Any:
        """Return a UTF-8 stream of the JSON without its byte-order mark."""
        head, size = self._content.head, self._content.size
        start = len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0
        stream = open_stream(slice_stream(self._content.stream, size - start, start), size - start)
        is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        # ijson prefers `readinto`, which the recoder would pass to `stream` unchanged.
        return SimpleNamespace(read=codecs.EncodedFile(stream, "utf-8", "utf-16").read) if is_utf16 else stream

    def _list_media(self, media_index: int, media: dict[str, Any]) -> Iterator[Member]:
        """Yield one member for each location at which the media file was found."""
        stated_path = _get_text(media, "RelativeFilePath") or ""
        path = posixpath.normpath(stated_path.replace("\\", "/"))
        size, failure_reason = 0, None
        if not stated_path:
            failure_reason = "is listed in the VICS export without a RelativeFilePath. Export the case with its media"
        elif ABSOLUTE_PATH.match(path) or path.partition("/")[0] in (".", "..") or "\0" in path:
            failure_reason = f"is refused: its RelativeFilePath {stated_path!r} leaves the export's directory"
        if failure_reason:
            path = f"media{media_index + 1}"
        else:
            size, failure_reason = self._measure_file(path)
        self._total_size += size

        listed_files = media.get("MediaFiles")
        files = [file for file in listed_files if isinstance(file, dict)] if isinstance(listed_files, list) else []
        for file_index, file in enumerate(files or [{}]):
            key = f"{media_index}.{file_index}.{quote(path, errors='surrogatepass')}"
            yield Member(path, key, size, _build_origin(media, file), failure_reason=failure_reason)

    def _measure_file(self, path: str) -> tuple[int, str | None]:
        """Return the file's size and None, or 0 and the reason why it cannot be opened."""
        try:
            stream = self._open_file(path)
        except Unreadable as error:
            return 0, str(error)
        if stream is None:
            return 0, MISSING_REASON
        with stream:
            return stream.seek(0, io.SEEK_END), None


def _build_origin(media: dict[str, Any], file: dict[str, Any]) -> Origin:
    media_id, md5 = media.get("MediaID", ""), (_get_text(media, "MD5") or "").lower()
    is_integer = isinstance(media_id, int | Decimal) and -(1 << 63) < media_id < 1 << 63 and media_id % 1 == 0
    device_path, name = _get_text(file, "FilePath"), _get_text(file, "FileName")
    if name and not (device_path or "").endswith(name):  # Some exporters give only the directory as FilePath.
        separator = "\\" if "\\" in (device_path or "") else "/"
        device_path = device_path.rstrip(separator) + separator + name if device_path else name
    deleted, unallocated = (FLAG_VALUES.get(str(file.get(flag)).lower()) for flag in ("Deleted", "Unallocated"))
    return Origin(
        deleted=unallocated or deleted,
        unallocated=unallocated,
        device_path=device_path,
        recorded_md5=md5 if re.fullmatch("[0-9a-f]{32}", md5) else None,
        media_id=int(media_id) if is_integer else _get_text(media, "MediaID"),
        source_id=_get_text(file, "SourceID"),
    )


def _get_text(record: dict[str, Any], field: str) -> str | None:
    value = record.get(field)
    return None if value is None or isinstance(value, dict | list) else str(value).strip() or None
