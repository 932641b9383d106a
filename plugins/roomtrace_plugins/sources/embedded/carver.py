"""The carver: finds JPEG, PNG and WebP pictures and Base64 `data:` URIs by signature, in constant memory."""

import binascii
import html
import re
from collections.abc import Iterator
from io import BytesIO
from typing import IO, NamedTuple
from urllib.parse import unquote

import numpy as np
from msgspec.structs import replace

from roomtrace import Member, Origin
from roomtrace_plugins.sources.embedded.picture_extent import (
    MAX_PICTURE_BYTES,
    PictureExtent,
    ReadBuffer,
    measure_picture,
)
from roomtrace_plugins.sources.signatures import detect_embedded_suffix
from roomtrace_plugins.sources.streams import ReadAt, open_stream, read_range, slice_reader

MIN_SIDE_PIXELS = 32  # Smaller pictures are icons.
MIN_EMBEDDED_BYTES = 256  # The same threshold for a file whose header is not parsed.
MIN_VECTORIZED_BYTES = 1 << 15  # Below this, NumPy's overhead exceeds its gain.
MIN_SKIP_BYTES, MAX_SKIP_BYTES = 1 << 15, 1 << 26  # The back-off over unreadable data.

# Three bytes of each signature, and their offset from the start of the picture or from `;base64,`.
ANCHOR_OFFSETS = {b"\xff\xd8\xff": 0, b"\x89PN": 0, b"EBP": 9, b";ba": 0}
ANCHOR_VALUES = [int.from_bytes(anchor, "little") for anchor in ANCHOR_OFFSETS]
ANCHOR_WORDS = [np.uint16(value >> shift & 0xFFFF) for value in ANCHOR_VALUES for shift in (0, 8)]

BASE64_MARKER = b";base64,"
BASE64_END = re.compile(rb"[^A-Za-z0-9+/\s%\\&#;]")
# Base64 up to its padding, with the escapes that URLs, JSON and HTML use for "+", "/" and white space.
BASE64_TEXT = re.compile(
    rb"(?:[A-Z0-9+/\s]++|%(?:2[BF0]|0[AD])|\\[/nr]|\\u002[BF]|&#(?:x2[BF]|4[37]|x0?[AD]|1[03]);)*+", re.IGNORECASE
)
JSON_ESCAPES = {"\\/": "/", "\\n": "", "\\r": "", "\\u002b": "+", "\\u002f": "/"}


class CarvedPicture(NamedTuple):
    offset: int
    stored_size: int
    size: int  # Less than `stored_size` if the picture is stored as Base64.
    suffix: str

    @property
    def is_base64(self) -> bool:
        return self.size != self.stored_size

    @property
    def key(self) -> str:
        return f"{'base64' if self.is_base64 else 'range'}.{self.offset}.{self.stored_size}"

    def build_member(self, directory: str = "", region: str = "", origin: Origin | None = None) -> Member:
        """Return a member below `directory`. `region` precedes the byte offset in its location."""
        location = f"{region}{'Base64 data at ' if self.is_base64 else ''}byte offset {self.offset}"
        origin = replace(origin or Origin(), location=location, offset=self.offset, carved=True)
        return Member(f"{directory}offset{self.offset}{self.suffix}", self.key, self.size, origin)


def carve_pictures(read_at: ReadAt, start: int, end: int) -> Iterator[CarvedPicture]:
    """Yield the pictures between `start` and `end` in the order of their offsets.

    The thumbnail inside a complete picture is not yielded. That of an incomplete picture is: it may show what is lost.
    """
    buffer, position = ReadBuffer(read_at, end), start
    pending: PictureExtent | None = None
    for offset in find_signatures(buffer, start):
        if offset < position:
            continue
        if buffer.read(offset, len(BASE64_MARKER)) == BASE64_MARKER:
            if encoded := measure_base64(buffer, offset + len(BASE64_MARKER)):
                yield from _finish_extent(pending, end)
                yield encoded
                pending, position = None, encoded.offset + encoded.stored_size
        elif measurement := measure_picture(buffer, offset):
            yield from _finish_extent(pending, offset)
            pending = measurement.extent
            position = pending.verified_end if measurement.is_complete else offset + 1
    yield from _finish_extent(pending, end)


def open_carved(read_at: ReadAt, key: str) -> IO[bytes]:
    """Open the picture whose `CarvedPicture.key` is `key`."""
    encoding, offset, size = key.split(".")[:3]
    if encoding == "base64":
        return BytesIO(_decode_base64(read_range(read_at, int(offset), int(size))))
    return open_stream(slice_reader(read_at, int(offset), int(size)), int(size))


def find_signatures(buffer: ReadBuffer, start: int) -> Iterator[int]:
    """Yield the offsets at which a picture or `;base64,` may start."""
    position, skip_size = start, MIN_SKIP_BYTES
    while position < buffer.end - 3:
        data, index = buffer.load_chunk(position, 4)
        if len(data) - index < 4:  # A damaged or missing part of a disk image.
            position += skip_size - position % MIN_SKIP_BYTES
            skip_size = min(2 * skip_size, MAX_SKIP_BYTES)
            continue
        for anchor_index in _find_anchors(data, index):
            offset = position + anchor_index - index - ANCHOR_OFFSETS[data[anchor_index : anchor_index + 3]]
            if offset >= start:
                yield offset
        position, skip_size = position + len(data) - index - 3, MIN_SKIP_BYTES


def measure_base64(buffer: ReadBuffer, offset: int) -> CarvedPicture | None:
    """Return the extent of the Base64 text at `offset` if it encodes a picture, a video or a document."""
    if not detect_embedded_suffix(_decode_base64(buffer.read(offset, 128))):
        return None
    end = buffer.find_pattern(BASE64_END, offset, offset + MAX_PICTURE_BYTES)
    match = BASE64_TEXT.match(buffer.read(offset, end - offset))
    data = _decode_base64(match[0]) if match else b""
    suffix = detect_embedded_suffix(data[:128])
    if not (match and suffix and len(data) >= MIN_EMBEDDED_BYTES):
        return None
    return CarvedPicture(offset, match.end(), len(data), suffix)


def _finish_extent(extent: PictureExtent | None, next_offset: int) -> Iterator[CarvedPicture]:
    """Yield `extent` unless it is an icon. It ends at `next_offset` if that is in its unverified part."""
    if extent and extent.short_side >= MIN_SIDE_PIXELS:
        size = next_offset - extent.offset if extent.verified_end <= next_offset < extent.end else extent.size
        yield CarvedPicture(extent.offset, size, size, extent.suffix)


def _find_anchors(data: bytes, start: int) -> list[int]:
    """Return the sorted indices, from `start`, of the anchors that at least one more byte of `data` follows."""
    if len(data) - start < MIN_VECTORIZED_BYTES:
        indices = []
        for anchor in ANCHOR_OFFSETS:
            index = start - 1
            while (index := data.find(anchor, index + 1, -1)) >= 0:
                indices.append(index)
        return sorted(indices)
    # At either alignment, an anchor contains one aligned 16-bit word. Comparing those words is several times faster
    # than `bytes.find`, and leaves few positions at which to compare all three bytes.
    words = np.frombuffer(data, "<u2", len(data) // 2 - start // 2, start - start % 2)
    is_match = words == ANCHOR_WORDS[0]
    for word in ANCHOR_WORDS[1:]:
        is_match |= words == word
    candidates = (2 * (np.flatnonzero(is_match)[:, None] + start // 2) + (-1, 0)).ravel()
    candidates = candidates[(candidates >= start) & (candidates < len(data) - 3)]
    values = np.ndarray(len(data) - 3, "<u4", data, strides=(1,))[candidates] & 0xFFFFFF
    anchors: list[int] = candidates[(values[:, None] == ANCHOR_VALUES).any(axis=1)].tolist()
    return anchors


def _decode_base64(encoded: bytes) -> bytes:
    """Decode the Base64 text that `encoded` starts with. It may lack its padding or be truncated."""
    text = match[0].decode() if (match := BASE64_TEXT.match(encoded)) else ""
    text = re.sub(r"\\(?:u....|.)", lambda escape: JSON_ESCAPES[escape[0].lower()], text)
    text = "".join(html.unescape(unquote(text)).split())
    return binascii.a2b_base64((text[:-1] if len(text) % 4 == 1 else text) + "==")
