"""ZIP archives, whole or split.

`zipfile` reads only the central directory. Members are read here, because `zipfile` can neither seek in them cheaply
nor bound the memory that bzip2 and LZMA take, and because an archive that has lost its directory still holds its files.
"""

import bz2
import struct
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from functools import cached_property
from itertools import pairwise
from typing import IO

from roomtrace import Container, Content, Member, Unreadable
from roomtrace_plugins.sources.archives.decompression import (
    Decompressor,
    Deflate64Decompressor,
    DeflateDecompressor,
    SeekableDecompressor,
    create_lzma_decompressor,
)
from roomtrace_plugins.sources.archives.zip_records import (
    DESCRIPTOR_FLAG,
    ENCRYPTED_FLAG,
    LOCAL_HEADER,
    LOCAL_SIGNATURE,
    ZIP64_MARKER,
    LocalHeader,
    ZipEntry,
    read_directory,
    read_end_record,
    read_local_header,
)
from roomtrace_plugins.sources.segments import Segments, is_last_zip_part, iter_raw_names, open_zip_parts
from roomtrace_plugins.sources.streams import ReadAt, add_crc_check, open_stream, read_range, slice_reader, slice_stream

DESCRIPTOR_SIGNATURE = b"PK\x07\x08"
ZIP_DEFLATE64 = 9
DECOMPRESSOR_FACTORIES: dict[int, Callable[[], Decompressor]] = {
    zipfile.ZIP_DEFLATED: DeflateDecompressor,
    ZIP_DEFLATE64: Deflate64Decompressor,
    zipfile.ZIP_BZIP2: bz2.BZ2Decompressor,
    zipfile.ZIP_LZMA: create_lzma_decompressor,
    zipfile.ZIP_ZSTANDARD: zstd.ZstdDecompressor,
}
SEARCH_STEP_BYTES = 1 << 14
MAX_UNSIZED_MEMBER_BYTES = 1 << 30


class ZipArchive(Container):
    """A member's key is `ZipEntry.key`."""

    format = "zip"

    def __init__(self, content: Content) -> None:
        own_reader = slice_stream(content.stream, content.size)
        self._split_end = read_end_record(own_reader, content.size) if is_last_zip_part(content) else None
        if self._split_end and self._split_end.last_part_index:
            self._parts = open_zip_parts(content, self._split_end.last_part_index + 1)
        else:
            self._split_end, self._parts = None, Segments(content, iter_raw_names(content.name))
        self._read_at, self._size = self._parts.read_at, self._parts.total_size

    def members(self) -> Iterator[Member]:
        for entry in self._iter_entries():
            if entry.size or not entry.name.endswith("/"):
                yield Member(entry.name.lstrip("/") or "unnamed", entry.key, entry.size, warnings=entry.warnings)
        if self._directory is None:
            raise Unreadable(
                "its directory is missing, damaged or lists overlapping files as a ZIP bomb does. "
                "The files that have a local header were examined; look for a complete copy, with all its parts"
            )

    def open(self, key: str) -> IO[bytes]:
        header_offset, compressed_size, size, crc = key.split(".")[:4]
        header = read_local_header(self._read_at, int(header_offset))
        if header is None:
            raise Unreadable("its header in the ZIP archive is damaged. Look for a complete copy of the archive")
        if header.flags & ENCRYPTED_FLAG:
            raise Unreadable(
                "is encrypted. Unpack the archive with its password and run again on the result",
                format_name="encrypted archive member",
            )
        read_at = self._open_data(header, int(compressed_size))
        return open_stream(add_crc_check(read_at, int(size), int(crc), "ZIP") if crc else read_at, int(size))

    def get_total_size(self) -> int:
        return self._size

    def close(self) -> None:
        self._parts.close()

    def _iter_entries(self) -> Iterator[ZipEntry]:
        return self._recover_entries() if self._directory is None else iter(self._directory)

    @cached_property
    def _directory(self) -> list[ZipEntry] | None:
        """The entries in the order of their data, or None if the central directory is invalid."""
        entries = read_directory(self._parts, self._split_end)
        first_header = read_local_header(self._read_at, 0)
        if not entries:
            return None if first_header else entries
        entries.sort(key=lambda entry: entry.header_offset)
        for entry, following in pairwise(entries):
            if entry.header_offset + LOCAL_HEADER.size + entry.compressed_size > following.header_offset:
                return None
        # A truncated archive may end in the directory of a ZIP inside it. Android pads the front with nameless headers.
        first_offset = entries[0].header_offset
        return None if first_offset < 0 or (first_offset and first_header and first_header.entry.name) else entries

    def _open_data(self, header: LocalHeader, compressed_size: int) -> ReadAt:
        source = slice_reader(self._read_at, header.data_offset, compressed_size)
        if header.method == zipfile.ZIP_STORED:
            return source
        if header.method not in DECOMPRESSOR_FACTORIES:
            raise Unreadable(
                f"is compressed by ZIP method {header.method}, which Roomtrace does not read. "
                "Unpack it with 7-Zip and run again on the result",
                format_name="archive member with an unsupported compression method",
            )
        if header.method == zipfile.ZIP_LZMA:
            source = _convert_lzma_header(source)
        return SeekableDecompressor(source, DECOMPRESSOR_FACTORIES[header.method]).read_at

    def _recover_entries(self) -> Iterator[ZipEntry]:
        """Yield the entries that a scan for local headers finds."""
        offset = self._find_signature(LOCAL_SIGNATURE, 0)
        while offset is not None and (header := read_local_header(self._read_at, offset)):
            entry = self._measure_entry(header) if header.flags & DESCRIPTOR_FLAG else header.entry
            yield entry
            offset = self._find_signature(LOCAL_SIGNATURE, header.data_offset + entry.compressed_size)

    def _measure_entry(self, header: LocalHeader) -> ZipEntry:
        """Return an entry whose sizes are in a data descriptor after its data, or were lost by truncation."""
        end = self._find_signature(DESCRIPTOR_SIGNATURE, header.data_offset)
        while end is not None:
            compressed_size = end - header.data_offset
            descriptor = read_range(self._read_at, end + 4, 22).ljust(22, b"\0")
            crc, stated_size, size = struct.unpack_from("<3I" if descriptor[12:14] == b"PK" else "<I2Q", descriptor)
            if stated_size & ZIP64_MARKER == compressed_size & ZIP64_MARKER:
                size = size if stated_size == compressed_size else size & ZIP64_MARKER
                return header.entry._replace(compressed_size=compressed_size, size=size, crc=crc)
            end = self._find_signature(DESCRIPTOR_SIGNATURE, end + 1)
        size = compressed_size = max(0, self._size - header.data_offset)
        if header.method == zipfile.ZIP_DEFLATED:
            source = slice_reader(self._read_at, header.data_offset, compressed_size)
            decompressor = SeekableDecompressor(source, DeflateDecompressor)
            decompressor.read_at(MAX_UNSIZED_MEMBER_BYTES, 1)
            size = MAX_UNSIZED_MEMBER_BYTES if decompressor.size is None else decompressor.size
        return header.entry._replace(compressed_size=compressed_size, size=size, crc=None)

    def _find_signature(self, signature: bytes, start: int) -> int | None:
        for offset in range(start, self._size, SEARCH_STEP_BYTES):
            if (
                index := read_range(self._read_at, offset, SEARCH_STEP_BYTES + len(signature) - 1).find(signature)
            ) >= 0:
                return offset + index
        return None


def _convert_lzma_header(source: ReadAt) -> ReadAt:
    """Present ZIP's LZMA data as an .lzma file: drop the version before the properties, and add an unknown size."""
    header = read_range(source, 4, 5) + b"\xff" * 8
    return lambda offset, count: header[offset:] if offset < len(header) else source(offset - 4, count)
