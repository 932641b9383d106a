"""Walking the tables of an SQLite database for the values that are, or contain, pictures."""

import re
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from roomtrace_plugins.sources.embedded.carver import MIN_EMBEDDED_BYTES, CarvedPicture, carve_pictures, measure_base64
from roomtrace_plugins.sources.embedded.picture_extent import ReadBuffer
from roomtrace_plugins.sources.embedded.sqlite_format import Cell, PageFile, decode_value, iter_columns, parse_varint
from roomtrace_plugins.sources.signatures import detect_embedded_suffix
from roomtrace_plugins.sources.streams import ReadAt, join_extents, read_range

UNUSED_PAGE, TREE_PAGE, OVERFLOW_PAGE = range(3)
TEXT_ENCODINGS = {2: "utf-16-le", 3: "utf-16-be"}
MAX_RECORD_HEADER_BYTES = 1 << 16
MAX_SCHEMA_BYTES = 1 << 20  # Of one row.
MAX_KEY_BYTES = 200
BASE64_PICTURE_PREFIXES = (b"/9j/", b"iVBORw0KGgo", b"UklGR")  # JPEG, PNG and WebP.
PARSE_ERRORS = (ValueError, IndexError, struct.error)


@dataclass
class Table:
    name: str
    root_page: int
    sql: str

    def get_column_name(self, index: int) -> str:
        return self._column_names[index] if index < len(self._column_names) else str(index + 1)

    @cached_property
    def _column_names(self) -> list[str]:
        """The stored columns in record order, as SQLite parses `sql` in an empty in-memory database."""
        denied_actions = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_CREATE_VTABLE)
        if not re.match(r"CREATE\s+TABLE\b", self.sql, re.IGNORECASE):
            return []
        with suppress(sqlite3.Error, ValueError), closing(sqlite3.connect(":memory:")) as scratch:
            scratch.set_authorizer(lambda action, *_: sqlite3.SQLITE_DENY * (action in denied_actions))
            scratch.execute(re.sub(r"(?i)\bCOLLATE\s+\w+", "", self.sql))  # Android defines its own collations.
            scratch.set_authorizer(None)
            query = "SELECT name, pk FROM pragma_table_xinfo(?) WHERE hidden != 2"  # 2 is a virtual column.
            columns = scratch.execute(query, [self.name]).fetchall()
            if scratch.execute("SELECT 1 FROM pragma_table_list(?) WHERE wr", [self.name]).fetchone():
                columns.sort(key=lambda column: (not column[1], column[1]))  # WITHOUT ROWID: the key comes first.
            return [name for name, _ in columns]
        return []


class Payload(NamedTuple):
    """A record, which starts in a b-tree page and may continue in overflow pages."""

    cell: Cell
    offset: int  # Of its first byte in the file.
    size: int  # What the file holds of it.
    read_at: ReadAt


class StoredPicture(NamedTuple):
    table: Table
    row_label: str  # Its rowid or, in a table without one, its key.
    column_name: str
    value_offset: int  # Of the picture in the column's value.
    payload: Payload
    picture: CarvedPicture  # With its offset in `payload`.


class TableScanner:
    def __init__(self, pages: PageFile, file_header: bytes) -> None:
        self._pages, self._encoding = pages, TEXT_ENCODINGS.get(int.from_bytes(file_header[56:60]), "utf-8")
        self.page_uses = bytearray(pages.size // pages.page_size + 2)  # By page number; complete after the scan.
        self.is_damaged = False

    def scan_tables(self) -> Iterator[StoredPicture]:
        for kind, table in self._read_schema():
            # An index is walked only to mark its pages as used.
            for payload in self._walk_tree(table.root_page, MIN_EMBEDDED_BYTES):
                try:
                    yield from self._scan_record(table, payload) if kind == "table" else ()
                except PARSE_ERRORS:
                    self.is_damaged = True

    def _read_schema(self) -> list[tuple[object, Table]]:
        trees: list[tuple[object, Table]] = []
        for payload in self._walk_tree(1, 0):
            try:
                record = read_range(payload.read_at, 0, MAX_SCHEMA_BYTES)
                kind, name, _, root_page, sql = (
                    decode_value(serial_type, record[offset : offset + size], self._encoding)
                    for serial_type, offset, size in islice(iter_columns(record), 5)
                )
            except PARSE_ERRORS:
                self.is_damaged = True
                continue
            if root_page and isinstance(root_page, int):  # Views, triggers and virtual tables have none.
                trees.append((kind, Table(str(name), root_page, str(sql))))
        return trees

    def _walk_tree(self, root_page: int, min_payload_size: int) -> Iterator[Payload]:
        pending_pages = [root_page]
        while pending_pages:
            page_number = pending_pages.pop()
            page_offset = self._pages.locate_page(page_number, 0)
            if page_offset is None or self.page_uses[page_number]:
                self.is_damaged = True
                continue
            try:
                page = self._pages.read_at(page_offset, self._pages.page_size)
                children, cells = self._pages.parse_page(page, page_number, min_payload_size)
            except PARSE_ERRORS:
                self.is_damaged = True
                continue
            self.page_uses[page_number] = TREE_PAGE
            pending_pages += reversed(children)
            yield from (self._open_payload(cell, page, page_offset) for cell in cells)

    def _open_payload(self, cell: Cell, page: bytes, page_offset: int) -> Payload:
        offset = page_offset + cell.start
        if cell.payload_size == cell.local_size:
            data = page[cell.start : cell.start + cell.local_size]
            return Payload(cell, offset, len(data), lambda start, count: data[start : start + count])
        extents = self._pages.follow_chain((offset, cell.local_size), cell.overflow_page, cell.payload_size)
        for extent_offset, _ in extents[1:]:
            page_number = extent_offset // self._pages.page_size + 1
            self.page_uses[page_number] = self.page_uses[page_number] or OVERFLOW_PAGE
        size = sum(extent_size for _, extent_size in extents)
        self.is_damaged |= size < cell.payload_size
        return Payload(cell, offset, size, join_extents(self._pages.read_at, extents))

    def _scan_record(self, table: Table, payload: Payload) -> Iterator[StoredPicture]:
        header_size, _ = parse_varint(payload.read_at(0, 9), 0)
        columns = list(iter_columns(read_range(payload.read_at, 0, min(header_size, MAX_RECORD_HEADER_BYTES))))
        for index, (_, offset, size) in enumerate(columns):
            if size >= MIN_EMBEDDED_BYTES and offset < payload.size:
                for picture in _find_pictures(payload.read_at, offset, min(size, payload.size - offset)):
                    row_label, name = self._get_row_label(payload, columns[0]), table.get_column_name(index)
                    yield StoredPicture(table, row_label, name, picture.offset - offset, payload, picture)

    def _get_row_label(self, payload: Payload, first_column: tuple[int, int, int]) -> str:
        if payload.cell.rowid is not None:
            return str(payload.cell.rowid)
        serial_type, offset, size = first_column
        data = read_range(payload.read_at, offset, min(size, MAX_KEY_BYTES))
        value = decode_value(serial_type, data, self._encoding)
        return data.hex() if value is None else str(value)


def _find_pictures(read_at: ReadAt, offset: int, size: int) -> Iterator[CarvedPicture]:
    """Yield the value at `offset` if it is a media file, and otherwise the pictures that it wraps."""
    head = read_range(read_at, offset, min(size, 1024))
    if suffix := detect_embedded_suffix(head):
        yield CarvedPicture(offset, size, size, suffix)
    elif head.startswith(BASE64_PICTURE_PREFIXES) and (
        picture := measure_base64(ReadBuffer(read_at, offset + size), offset)
    ):
        yield picture
    else:
        yield from carve_pictures(read_at, offset, offset + size)
