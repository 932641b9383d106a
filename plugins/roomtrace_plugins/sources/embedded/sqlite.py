"""SQLite databases and write-ahead logs as containers."""

import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import IO

from roomtrace import Container, Content, Member, Origin, Unreadable
from roomtrace_plugins.sources.embedded.carved_file import CarvedFile
from roomtrace_plugins.sources.embedded.carver import open_carved
from roomtrace_plugins.sources.embedded.sqlite_carving import RecoveredPicture, carve_pages
from roomtrace_plugins.sources.embedded.sqlite_format import FILE_HEADER_BYTES, LogFile, PageFile
from roomtrace_plugins.sources.embedded.sqlite_tables import TREE_PAGE, UNUSED_PAGE, StoredPicture, TableScanner
from roomtrace_plugins.sources.streams import Extent, ReadAt, join_extents, read_range, slice_stream

FINGERPRINT_BYTES = 900  # More than a JPEG's standard tables, so that it covers pixel data.


def open_sqlite(content: Content) -> Container:
    """Return the database or log, or the carver if the header is too damaged to give the page size."""
    head, read_at = content.head.ljust(FILE_HEADER_BYTES, b"\0"), slice_stream(content.stream, content.size)
    try:
        if not head.startswith(b"SQLite"):
            return SqliteLog(LogFile(read_at, content.size, int.from_bytes(head[8:12])))
        page_size = 65536 if head[16:18] == b"\0\1" else int.from_bytes(head[16:18])
        return SqliteDatabase(PageFile(read_at, content.size, page_size, head[20]), head)
    except Unreadable:
        return CarvedFile(content)


class _SqliteContainer(Container):
    """A member's key is `offset.local size.overflow page`, which gives a payload, then a `CarvedPicture.key` in it."""

    def __init__(self, pages: PageFile) -> None:
        self._pages = pages
        self._heads: set[int] = set()
        self._fingerprints: set[tuple[int, int, int]] = set()

    def open(self, key: str) -> IO[bytes]:
        offset, local_size, overflow_page, encoding, start, size = key.split(".")
        read_at = self._open_chain((int(offset), int(local_size)), int(overflow_page), int(start) + int(size))
        return open_carved(read_at, f"{encoding}.{start}.{size}")

    def _open_chain(self, first_extent: Extent, overflow_page: int, size: int) -> ReadAt:
        return join_extents(self._pages.read_at, self._pages.follow_chain(first_extent, overflow_page, size))

    def _register_picture(self, read_at: ReadAt, offset: int, size: int, is_fragment: bool = False) -> bool:
        """Record a picture's fingerprint, and return whether it is new.

        SQLite leaves stale copies of a cell whenever it moves or logs one. A fragment is compared by its start alone.
        """
        count = min(size, FINGERPRINT_BYTES)
        head, tail = (zlib.crc32(read_range(read_at, start, count)) for start in (offset, offset + size - count))
        is_new = head not in self._heads if is_fragment else (head, tail, size) not in self._fingerprints
        self._heads.add(head)
        self._fingerprints.add((head, tail, size))
        return is_new

    def _build_carved_member(
        self, picture: RecoveredPicture, region: str, unallocated: bool | None
    ) -> Iterator[Member]:
        """Yield a member for `picture`, unless it is a stale copy or too small to show anything."""
        (offset, local_size), size = picture.first_extent, picture.extent.size
        read_at = self._open_chain(picture.first_extent, picture.overflow_page, size)
        is_fragment = not picture.is_complete
        # Nothing shows where a PNG or WebP fragment ends within a page, so most of it would be other cells.
        if is_fragment and (size < FINGERPRINT_BYTES or (size <= local_size and picture.extent.suffix != ".jpg")):
            return
        # WebP has no end marker, so a fragment can look complete.
        if not self._register_picture(read_at, 0, size, is_fragment or picture.extent.suffix == ".webp"):
            return
        location = f"{region}, byte offset {offset}"
        if size > local_size:
            location += f", continued in overflow page {picture.overflow_page}"
        origin = Origin(
            location=location, offset=offset if size <= local_size else None, carved=True, unallocated=unallocated
        )
        key = f"{offset}.{local_size}.{picture.overflow_page}.range.0.{size}"
        yield Member(f"offset{offset}{picture.extent.suffix}", key, size, origin)


class SqliteDatabase(_SqliteContainer):
    format = "sqlite"

    def __init__(self, pages: PageFile, file_header: bytes) -> None:
        super().__init__(pages)
        self._file_header = file_header

    def members(self) -> Iterator[Member]:
        scanner, keys = TableScanner(self._pages, self._file_header), set()
        for stored in scanner.scan_tables():
            member = _build_row_member(stored)
            if member.key not in keys:  # A damaged page can point to one cell twice.
                keys.add(member.key)
                self._register_picture(stored.payload.read_at, stored.picture.offset, stored.picture.stored_size)
                yield member

        @lru_cache(1)
        def list_cell_ranges(page_number: int) -> list[range]:
            page_start = (page_number - 1) * self._pages.page_size
            try:
                _, cells = self._pages.parse_page(self._pages.read_at(page_start, self._pages.page_size), page_number)
            except IndexError:
                return []
            return [range(page_start + cell.start, page_start + cell.start + cell.local_size) for cell in cells]

        def is_free_page(offset: int) -> bool:
            return scanner.page_uses[offset // self._pages.page_size + 1] == UNUSED_PAGE

        def is_free(offset: int) -> bool:
            page_number = offset // self._pages.page_size + 1
            if scanner.page_uses[page_number] != TREE_PAGE:
                return is_free_page(offset)
            return not any(offset in cell_range for cell_range in list_cell_ranges(page_number))

        for picture in _sort_complete_first(carve_pages(self._pages, is_free, is_free_page)):
            # In a damaged database, a page that no table reaches may still hold live rows.
            page_number = picture.first_extent[0] // self._pages.page_size + 1
            region = f"page {page_number}" if scanner.is_damaged else f"free space in page {page_number}"
            yield from self._build_carved_member(picture, region, None if scanner.is_damaged else True)
        if scanner.is_damaged:
            raise Unreadable(
                "is a damaged or truncated SQLite database. The rows that could be reached were examined and its other "
                "pages were carved; look for a complete copy"
            )


class SqliteLog(_SqliteContainer):
    """A log is read without its database, so that every member's bytes are covered by the container's hashes."""

    format = "sqlite-wal"

    def __init__(self, pages: LogFile) -> None:
        super().__init__(pages)
        self._log = pages

    def members(self) -> Iterator[Member]:
        for picture in _sort_complete_first(carve_pages(self._log, lambda offset: True, lambda offset: True)):
            region = f"frame {self._log.get_frame_index(picture.first_extent[0]) + 1}"
            yield from self._build_carved_member(picture, region, None)


def _sort_complete_first(pictures: Iterator[RecoveredPicture]) -> list[RecoveredPicture]:
    """A fragment is then recognised as a stale copy even if it precedes the complete picture in the file."""
    return sorted(pictures, key=lambda picture: not picture.is_complete)


def _build_row_member(stored: StoredPicture) -> Member:
    cell, picture = stored.payload.cell, stored.picture
    location = f"table {stored.table.name}, row {stored.row_label}, column {stored.column_name}"
    name = stored.column_name
    if stored.value_offset:
        location, name = f"{location}, byte offset {stored.value_offset}", f"{name}-offset{stored.value_offset}"
    if picture.is_base64:
        location += ", as Base64"
    path = "/".join(part.replace("/", "_") for part in (stored.table.name, stored.row_label, name + picture.suffix))
    key = f"{stored.payload.offset}.{cell.local_size}.{cell.overflow_page}.{picture.key}"
    carved = True if stored.value_offset and not picture.is_base64 else None
    return Member(path, key, picture.size, Origin(location=location, carved=carved))
