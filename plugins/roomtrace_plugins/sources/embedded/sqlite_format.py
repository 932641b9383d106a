"""SQLite's file format (https://www.sqlite.org/fileformat2.html): pages, b-tree cells, records and the write-ahead log.

The SQLite library is not used on evidence. It cannot read a database inside a container without a copy, and it shows
neither deleted rows, nor the rows after a damaged page, nor a log without its database.
"""

import struct
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from roomtrace import Unreadable
from roomtrace_plugins.sources.streams import Extent, ReadAt

INTERIOR_INDEX, INTERIOR_TABLE, LEAF_INDEX, LEAF_TABLE = 2, 5, 10, 13
FILE_HEADER_BYTES, LOG_HEADER_BYTES = 100, 32
FRAME_HEADER = struct.Struct(">2I8s8x")  # Page number, database size (0 unless it ends a transaction), salt.
NUMBER_SIZES = (0, 1, 2, 3, 4, 6, 8, 8, 0, 0, 0, 0)  # By serial type. From 12, even types are BLOBs and odd ones text.


class Cell(NamedTuple):
    rowid: int | None  # None in an index b-tree.
    payload_size: int
    start: int  # The index of the payload in its page.
    local_size: int  # The part of the payload that is in this page.
    overflow_page: int  # The page that continues it, or 0.


class PageFile:
    """A database's pages."""

    def __init__(self, read_at: ReadAt, size: int, page_size: int, reserved_size: int = 0) -> None:
        if page_size.bit_count() != 1 or not 512 <= page_size <= 65536:
            raise Unreadable(f"its page size is {page_size}")
        self.read_at, self.size = read_at, size
        self.page_size, self.usable_size = page_size, page_size - reserved_size

    def locate_page(self, page_number: int, referrer_offset: int) -> int | None:
        """Return the file offset of a page, as the data at `referrer_offset` refers to it, or None if it is absent."""
        offset = (page_number - 1) * self.page_size
        return offset if 0 <= offset < self.size else None

    def get_page_start(self, offset: int) -> int:
        """Return the file offset of the page that contains `offset`."""
        return offset - offset % self.page_size

    def follow_chain(self, first_extent: Extent, overflow_page: int, max_size: int) -> list[Extent]:
        """Return `first_extent` and the data of the overflow pages that follow it, up to `max_size` bytes in all."""
        extents, remaining_size, visited_pages = [first_extent], max_size - first_extent[1], set()
        while remaining_size > 0 and overflow_page not in visited_pages:
            if (offset := self.locate_page(overflow_page, first_extent[0])) is None:
                break
            visited_pages.add(overflow_page)
            extents.append((offset + 4, min(self.usable_size - 4, remaining_size)))
            remaining_size -= self.usable_size - 4
            overflow_page = int.from_bytes(self.read_at(offset, 4))
        return extents

    def parse_page(self, page: bytes, page_number: int, min_payload_size: int = 0) -> tuple[list[int], list[Cell]]:
        """Return a b-tree page's child pages and its cells of at least `min_payload_size` bytes.

        Raises `ValueError`, `IndexError` or `struct.error` if it is damaged.
        """
        header = FILE_HEADER_BYTES if page_number == 1 else 0
        page_type, cell_count = struct.unpack_from(">B2xH", page, header)
        if page_type not in (INTERIOR_INDEX, INTERIOR_TABLE, LEAF_INDEX, LEAF_TABLE):
            raise ValueError(f"page {page_number} has type {page_type}")
        is_interior = page_type in (INTERIOR_INDEX, INTERIOR_TABLE)
        pointers = struct.unpack_from(f">{cell_count}H", page, header + (12 if is_interior else 8))
        children = [int.from_bytes(page[index : index + 4]) for index in (*pointers, header + 8)] if is_interior else []
        if page_type == INTERIOR_TABLE:
            return children, []
        min_local_size = (self.usable_size - 12) * 32 // 255 - 23
        max_local_size = self.usable_size - 35 if page_type == LEAF_TABLE else (self.usable_size - 12) * 64 // 255 - 23
        cells = []
        for pointer in pointers:
            payload_size, start = parse_varint(page, pointer + 4 * is_interior)
            if payload_size < min_payload_size:
                continue
            rowid, local_size, overflow_page = None, payload_size, 0
            if page_type == LEAF_TABLE:
                rowid, start = parse_varint(page, start)
                rowid -= (rowid >> 63) << 64
            if payload_size > max_local_size:
                local_size = min_local_size + (payload_size - min_local_size) % (self.usable_size - 4)
                local_size = local_size if local_size <= max_local_size else min_local_size
                overflow_page = int.from_bytes(page[start + local_size : start + local_size + 4])
            cells.append(Cell(rowid, payload_size, start, local_size, overflow_page))
        return children, cells


class LogFile(PageFile):
    """A write-ahead log: frames that each hold a version of one page."""

    def __init__(self, read_at: ReadAt, size: int, page_size: int) -> None:
        super().__init__(read_at, size, page_size)
        self.frame_size = FRAME_HEADER.size + page_size

    def get_frame_index(self, offset: int) -> int:
        return (offset - LOG_HEADER_BYTES) // self.frame_size

    def get_page_start(self, offset: int) -> int:
        return LOG_HEADER_BYTES + self.get_frame_index(offset) * self.frame_size + FRAME_HEADER.size

    def locate_page(self, page_number: int, referrer_offset: int) -> int | None:
        """Return the newest version of the page up to the end of the referrer's transaction.

        The salt changes when the log restarts, and frames with the old salt remain after the new ones.
        """
        salts, commit_indices, versions = self._frame_table
        if not 0 <= (referrer_index := self.get_frame_index(referrer_offset)) < len(salts):
            return None
        indices = versions.get((salts[referrer_index], page_number), [])
        position = bisect_right(indices, commit_indices[bisect_left(commit_indices, referrer_index)])
        return LOG_HEADER_BYTES + indices[position - 1] * self.frame_size + FRAME_HEADER.size if position else None

    @cached_property
    def _frame_table(self) -> tuple[list[bytes], list[int], dict[tuple[bytes, int], list[int]]]:
        """Each frame's salt, the frames that end a transaction, and the frames of each salt and page number."""
        salts, commit_indices, versions = [], [], defaultdict(list)
        for index, offset in enumerate(range(LOG_HEADER_BYTES, self.size - FRAME_HEADER.size, self.frame_size)):
            page_number, database_size, salt = FRAME_HEADER.unpack(self.read_at(offset, FRAME_HEADER.size))
            salts.append(salt)
            versions[salt, page_number].append(index)
            if database_size:
                commit_indices.append(index)
        return salts, [*commit_indices, len(salts)], versions


def parse_varint(data: bytes, index: int) -> tuple[int, int]:
    """Return the variable-length integer at `index`, and the index after it."""
    value = 0
    for position in range(index, index + 8):
        value = value << 7 | data[position] & 0x7F
        if data[position] < 0x80:
            return value, position + 1
    return value << 8 | data[index + 8], index + 9


def iter_columns(record_head: bytes) -> Iterator[tuple[int, int, int]]:
    """Yield the serial type, the offset in the payload and the size of each column of a record."""
    header_size, index = parse_varint(record_head, 0)
    offset = header_size
    while index < header_size:
        if (serial_type := record_head[index]) < 0x80:
            index += 1
        else:
            serial_type, index = parse_varint(record_head, index)
        size = NUMBER_SIZES[serial_type] if serial_type < 12 else (serial_type - 12) // 2
        yield serial_type, offset, size
        offset += size


def decode_value(serial_type: int, data: bytes, encoding: str) -> int | str | None:
    """Return an integer or text value, or None for any other type."""
    if serial_type in (8, 9):
        return serial_type - 8
    if 1 <= serial_type <= 6:
        return int.from_bytes(data, signed=True)
    return data.decode(encoding, "replace") if serial_type >= 13 and serial_type % 2 else None
