"""Measuring a JPEG, PNG or WebP picture at an offset by walking its structure, without decoding it."""

import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

from roomtrace_plugins.sources.streams import ReadAt, read_range

BUFFER_BYTES = 1 << 18
MAX_PICTURE_BYTES = 1 << 28
MAX_JPEG_SEGMENTS = 1024
MAX_TABLE_BYTES = 1024  # Of a JPEG segment between two scans.
FILL_RUNS = (bytes(1024), b"\xff" * 1024)  # Wiped sectors and erased flash memory.

JPEG_END, JPEG_SCAN = 0xD9, 0xDA
JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
JPEG_BETWEEN_SCANS = frozenset({0xC4, 0xCC, JPEG_SCAN, 0xDB, 0xDD, 0xFE})
JPEG_BEFORE_SCANS = JPEG_FRAMES | JPEG_BETWEEN_SCANS | frozenset(range(0xE0, 0xF0))
JPEG_SCAN_END = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # Any marker but a stuffed byte or a restart.
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
WEBP_PIXEL_CHUNKS = (b"VP8 ", b"VP8L", b"ANMF", b"ALPH")
WEBP_CHUNK_TYPE = re.compile(rb"[A-Za-z0-9 ]{4}")


class PictureExtent(NamedTuple):
    offset: int
    end: int
    suffix: str
    short_side: int  # In pixels.
    verified_end: int  # The structure confirms the bytes before this. Those from here to `end` may be another file's.

    @property
    def size(self) -> int:
        return self.end - self.offset


class Measurement(NamedTuple):
    extent: PictureExtent
    is_complete: bool


class ReadBuffer:
    """One buffered chunk of `read_at`, which is never read past `end`."""

    def __init__(self, read_at: ReadAt, end: int) -> None:
        self._read_at, self.end = read_at, end
        self._data, self._offset = b"", 0

    def load_chunk(self, offset: int, min_count: int) -> tuple[bytes, int]:
        """Return a chunk and the index of `offset` in it. At least `min_count` bytes follow, if the data has them."""
        index = offset - self._offset
        if index < 0 or index + min(min_count, max(self.end - offset, 0)) > len(self._data):
            self._data = read_range(self._read_at, offset, min(max(BUFFER_BYTES, min_count), self.end - offset))
            self._offset, index = offset, 0
        return self._data, index

    def read(self, offset: int, count: int) -> bytes:
        data, index = self.load_chunk(offset, count)
        return data[index : index + count]

    def find_pattern(self, pattern: re.Pattern[bytes], offset: int, end: int) -> int:
        """Return the offset of the first match of `pattern`, which matches one or two bytes.

        Without a match, return where the search stopped: near `end`, or at a whole chunk of fill.
        """
        while offset < end:
            data, index = self.load_chunk(offset, 2)
            if len(data) - index == BUFFER_BYTES and data.startswith(FILL_RUNS) and not data.strip(data[:1]):
                break
            if match := pattern.search(data, index):
                return offset + match.start() - index
            if len(data) - index < 2:
                return offset + len(data) - index
            offset += len(data) - index - 1
        return offset


def measure_picture(buffer: ReadBuffer, offset: int) -> Measurement | None:
    """Return the extent of the picture at `offset`, or None if no valid header and pixel data are there."""
    head = buffer.read(offset, 48)
    if head.startswith(b"\xff\xd8\xff"):
        return _measure_jpeg(buffer, offset)
    if head.startswith(PNG_SIGNATURE):
        return _measure_png(buffer, offset, head)
    if head.startswith(b"RIFF") and head.startswith(b"WEBP", 8) and len(head) >= 30:
        return _measure_webp(buffer, offset, head)
    return None


def _measure_jpeg(buffer: ReadBuffer, offset: int) -> Measurement | None:
    """Segments are skipped by their length, so the end marker of an EXIF thumbnail does not end the picture."""
    position, short_side, scan_start, scan_end = offset + 2, 0, 0, 0
    for _ in range(MAX_JPEG_SEGMENTS):
        header = buffer.read(position, 9)
        if len(header) < 2 or header[0] != 0xFF:
            break
        marker, length = header[1], int.from_bytes(header[2:4])
        if marker == 0xFF:  # A fill byte.
            position += 1
            continue
        if marker == JPEG_END and scan_start:
            return Measurement(PictureExtent(offset, position + 2, ".jpg", short_side, position + 2), True)
        if length < 2 or marker not in (JPEG_BETWEEN_SCANS if scan_start else JPEG_BEFORE_SCANS):
            break
        if scan_start and length > MAX_TABLE_BYTES:
            break
        if marker in JPEG_FRAMES and len(header) == 9:
            short_side = min(struct.unpack_from(">2H", header, 5))
        position += 2 + length
        if marker == JPEG_SCAN:
            if not short_side or position >= buffer.end:
                break
            scan_start = position
            position = scan_end = buffer.find_pattern(JPEG_SCAN_END, position, offset + MAX_PICTURE_BYTES)
    if not scan_start:
        return None
    end = _find_fill(buffer, scan_start, scan_end)
    tail = buffer.read(start := max(scan_start, end - len(FILL_RUNS[0])), end - start)
    end = start + len(tail.rstrip(b"\0"))
    return Measurement(PictureExtent(offset, end, ".jpg", short_side, end), False)


def _measure_png(buffer: ReadBuffer, offset: int, head: bytes) -> Measurement | None:
    """A chunk is confirmed by a valid chunk header after it, so pixel data is skipped unread."""
    header_index = 24 if head.startswith(b"CgBI", 12) else 8  # Apple's variant has one chunk before IHDR.
    if not head.startswith(b"\0\0\0\x0dIHDR", header_index) or len(head) < header_index + 16:
        return None
    short_side = min(struct.unpack_from(">2I", head, header_index + 8))
    position = verified_end = offset + len(PNG_SIGNATURE)
    limit, has_pixels = min(offset + MAX_PICTURE_BYTES, buffer.end), False
    while position + 8 <= limit and len(header := buffer.read(position, 8)) == 8 and header[4:].isalpha():
        verified_end, position = position + 8, position + 12 + int.from_bytes(header[:4])
        has_pixels |= header[4:] == b"IDAT"
        if header == b"\0\0\0\0IEND" and has_pixels:
            end = min(position, limit)
            return Measurement(PictureExtent(offset, end, ".png", short_side, end), True)
    if not has_pixels:
        return None
    end = _find_fill(buffer, verified_end, min(position, limit))
    return Measurement(PictureExtent(offset, end, ".png", short_side, verified_end), False)


def _measure_webp(buffer: ReadBuffer, offset: int, head: bytes) -> Measurement | None:
    """WebP has no end marker, so a last chunk of pixel data stays unverified."""
    stated_end = offset + 8 + int.from_bytes(head[4:8], "little")
    if not (short_side := _parse_webp_side(head)) or stated_end - offset > MAX_PICTURE_BYTES:
        return None
    limit = min(stated_end, buffer.end)
    verified_end = end = offset
    has_pixels = False
    for chunk_type, data_offset, end in _iter_webp_chunks(buffer, offset + 12, limit):
        has_pixels |= chunk_type in WEBP_PIXEL_CHUNKS
        verified_end = data_offset if chunk_type in WEBP_PIXEL_CHUNKS else end
    if not has_pixels:
        return None
    end = _find_fill(buffer, verified_end, end)
    return Measurement(PictureExtent(offset, end, ".webp", short_side, verified_end), end == stated_end)


def _parse_webp_side(head: bytes) -> int:
    """Return the short side that the first chunk states, or 0 if that chunk is invalid."""
    if head.startswith(b"VP8 ", 12) and head.startswith(b"\x9d\x01\x2a", 23):
        return int(min(side & 0x3FFF for side in struct.unpack_from("<2H", head, 26)))
    if head.startswith(b"VP8L", 12) and head[20] == 0x2F:
        bits = int.from_bytes(head[21:25], "little")
        return 1 + min(bits & 0x3FFF, bits >> 14 & 0x3FFF)
    if head.startswith(b"VP8X\x0a\0\0\0", 12):
        return 1 + min(int.from_bytes(head[24:27], "little"), int.from_bytes(head[27:30], "little"))
    return 0


def _iter_webp_chunks(buffer: ReadBuffer, position: int, limit: int) -> Iterator[tuple[bytes, int, int]]:
    """Yield each chunk's type, data offset and end."""
    while position + 8 <= limit and WEBP_CHUNK_TYPE.match(header := buffer.read(position, 8)):
        size = int.from_bytes(header[4:], "little")
        data_offset, position = position + 8, min(position + 8 + size + size % 2, limit)
        yield header[:4], data_offset, position


def _find_fill(buffer: ReadBuffer, start: int, end: int) -> int:
    """Return the offset of the first run of fill or unreadable byte from `start`, or `end` if there is none."""
    run_size = len(FILL_RUNS[0])
    while start < end:
        data, index = buffer.load_chunk(start, 2 * run_size)
        stop = min(len(data), index + end - start)
        if found := [position for run in FILL_RUNS if (position := data.find(run, index, stop)) >= 0]:
            return start + min(found) - index
        if start + stop - index == end or stop - index < 2 * run_size:
            return start + stop - index
        start += stop - index - run_size
    return end
