"""Positional read functions and seekable streams over them, so that nothing is unpacked to disk."""

import io
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import IO

from roomtrace import RandomAccessStream, Unreadable

type ReadAt = Callable[[int, int], bytes]
"""`read_at(offset, count)` returns up to `count` bytes. It may return fewer, but `b""` only where the data ends."""

type Extent = tuple[int, int]
"""A byte range: `(offset, size)`."""

CHUNK_BYTES = 1 << 20


def open_stream(read_at: ReadAt, size: int) -> IO[bytes]:
    return io.BufferedReader(RandomAccessStream(read_at, size))


def slice_stream(stream: IO[bytes], size: int, start: int = 0) -> ReadAt:
    """Return a reader of `size` bytes of `stream` from `start`. It seeks on every call, so `stream` can be shared."""

    def read_at(offset: int, count: int) -> bytes:
        if offset >= size:
            return b""
        stream.seek(start + offset)
        return stream.read(min(count, size - offset))

    return read_at


def slice_reader(source: ReadAt, start: int, size: int) -> ReadAt:
    return lambda offset, count: source(start + offset, min(count, size - offset)) if offset < size else b""


def join_extents(source: ReadAt, extents: Sequence[Extent]) -> ReadAt:
    """Return a reader of the concatenated `extents` of `source`."""
    starts = [0, *accumulate(size for _, size in extents)]

    def read_at(offset: int, count: int) -> bytes:
        index = bisect_right(starts, offset) - 1
        if index >= len(extents):
            return b""
        return source(extents[index][0] + offset - starts[index], min(count, starts[index + 1] - offset))

    return read_at


def iter_chunks(read_at: ReadAt, start: int = 0, end: float = float("inf")) -> Iterator[bytes]:
    while start < end and (data := read_at(start, int(min(CHUNK_BYTES, end - start)))):
        start += len(data)
        yield data


def read_range(read_at: ReadAt, offset: int, count: int) -> bytes:
    """Return `count` bytes from `offset`, or fewer only where the data ends."""
    return b"".join(iter_chunks(read_at, offset, offset + count))


def add_crc_check(source: ReadAt, size: int, expected_crc: int, archive_format: str) -> ReadAt:
    """Wrap `source` to compare its CRC-32 once `size` bytes have been read in order, as hashing reads them."""
    checked_size = crc = 0

    def read_at(offset: int, count: int) -> bytes:
        nonlocal checked_size, crc
        data = source(offset, count)
        if offset <= checked_size < offset + len(data):
            crc, checked_size = zlib.crc32(data[checked_size - offset :], crc), offset + len(data)
        if checked_size == size and crc != expected_crc:
            raise Unreadable(
                f"is damaged: its CRC in the {archive_format} archive does not match. "
                "Unpack it with 7-Zip and run again on the result"
            )
        return data

    return read_at
