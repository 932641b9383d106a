"""The records of a ZIP archive (PKWARE's APPNOTE.TXT): its central directory, local headers and names."""

import struct
import zipfile
import zlib
from contextlib import suppress
from io import BytesIO
from typing import NamedTuple

from roomtrace import SystemFaultError
from roomtrace_plugins.sources.segments import MAX_ZIP_END_BYTES, Segments
from roomtrace_plugins.sources.streams import ReadAt, open_stream, read_range

LOCAL_SIGNATURE, CENTRAL_SIGNATURE, END_SIGNATURE = b"PK\x03\x04", b"PK\x01\x02", b"PK\x05\x06"
LOCAL_HEADER = struct.Struct("<4s2x2H4x3I2H")
END_RECORD = struct.Struct("<4s2H4x2I2x")
ZIP64_END_RECORDS = struct.Struct("<4s12x2I16x2Q20x")  # The ZIP64 end record and its locator.
ENCRYPTED_FLAG, DESCRIPTOR_FLAG, UTF8_FLAG = 0x1, 0x8, 0x800
ZIP64_FIELD, UNICODE_PATH_FIELD = 0x0001, 0x7075
ZIP64_MARKER = 0xFFFFFFFF  # In a 32-bit field: the value is in the ZIP64 field.
MAX_SPLIT_DIRECTORY_BYTES = 1 << 30


class ZipEntry(NamedTuple):
    """A member as the central directory, or failing that its local header, describes it."""

    name: str
    header_offset: int
    compressed_size: int
    size: int
    crc: int | None
    warnings: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.header_offset}.{self.compressed_size}.{self.size}.{'' if self.crc is None else self.crc}"


class LocalHeader(NamedTuple):
    entry: ZipEntry
    flags: int
    method: int
    data_offset: int


class EndRecord(NamedTuple):
    last_part_index: int  # 0 unless the archive is split.
    directory_part_index: int
    directory_size: int
    directory_offset: int  # In its part.


def read_end_record(read_at: ReadAt, size: int) -> EndRecord | None:
    tail = read_range(read_at, max(size - MAX_ZIP_END_BYTES, 0), MAX_ZIP_END_BYTES)
    position = tail.rfind(END_SIGNATURE)
    if not 0 <= position <= len(tail) - END_RECORD.size:
        return None
    if (start := position - ZIP64_END_RECORDS.size) >= 0 and tail.startswith(b"PK\x06\x06", start):
        return EndRecord(*ZIP64_END_RECORDS.unpack_from(tail, start)[1:])
    return EndRecord(*END_RECORD.unpack_from(tail, position)[1:])


def read_directory(parts: Segments, split_end: EndRecord | None) -> list[ZipEntry] | None:
    """Return the entries with their offsets in the concatenated `parts`, or None if the directory is damaged.

    `zipfile` rejects split archives, so with `split_end` it is given the directory alone, under a new end record.
    """
    try:
        stream = open_stream(parts.read_at, parts.total_size)
        if split_end:
            offset = parts.offsets[split_end.directory_part_index] + split_end.directory_offset
            directory = read_range(parts.read_at, offset, min(split_end.directory_size, MAX_SPLIT_DIRECTORY_BYTES))
            stream = BytesIO(directory + END_RECORD.pack(END_SIGNATURE, 0, 0, len(directory), 0))
        with zipfile.ZipFile(stream) as archive:
            infos = archive.infolist()
        if infos and CENTRAL_SIGNATURE in infos[-1].comment + infos[-1].extra + infos[-1].orig_filename.encode():
            return None  # A damaged length field has absorbed the entries after it.
        return [_convert_info(info, parts.offsets[info.volume] if split_end else 0) for info in infos]
    except (zipfile.BadZipFile, NotImplementedError, OSError, OverflowError, ValueError, IndexError) as error:
        if isinstance(error, SystemFaultError):
            raise
        return None


def read_local_header(read_at: ReadAt, offset: int) -> LocalHeader | None:
    fixed_part = read_range(read_at, offset, LOCAL_HEADER.size)
    if len(fixed_part) < LOCAL_HEADER.size or not fixed_part.startswith(LOCAL_SIGNATURE):
        return None
    _, flags, method, crc, compressed_size, size, name_size, extra_size = LOCAL_HEADER.unpack(fixed_part)
    variable_part = read_range(read_at, offset + LOCAL_HEADER.size, name_size + extra_size)
    extra = variable_part[name_size:]
    if ZIP64_MARKER in (compressed_size, size) and len(field := _find_extra_field(extra, ZIP64_FIELD)) >= 16:
        size, compressed_size = struct.unpack_from("<2Q", field)
    name, warnings = _decode_name(variable_part[:name_size], extra)
    entry = ZipEntry(name, offset, compressed_size, size, crc, warnings)
    return LocalHeader(entry, flags, method, offset + LOCAL_HEADER.size + name_size + extra_size)


def _convert_info(info: zipfile.ZipInfo, part_offset: int) -> ZipEntry:
    raw_name = info.orig_filename.encode("utf-8" if info.flag_bits & UTF8_FLAG else "cp437")
    name, warnings = _decode_name(raw_name, info.extra)
    return ZipEntry(name, part_offset + info.header_offset, info.compress_size, info.file_size, info.CRC, warnings)


def _decode_name(raw_name: bytes, extra: bytes) -> tuple[str, tuple[str, ...]]:
    """Return a member's name and any warning about it.

    macOS and Linux write UTF-8 without setting its flag. Windows writes the machine's code page and does not say which,
    so other bytes are kept as surrogate escapes: a guess would corrupt the name.
    """
    field = _find_extra_field(extra, UNICODE_PATH_FIELD)
    # The field holds the CRC of the name that it translates. It is stale if a tool has renamed the member since.
    is_current = len(field) > 5 and field.startswith(struct.pack("<BI", 1, zlib.crc32(raw_name)))
    with suppress(UnicodeDecodeError):
        return (field[5:] if is_current else raw_name).decode().replace("\\", "/"), ()
    warning = (
        "the encoding of its name is unstated in the ZIP archive, and is not UTF-8. "
        f"The name's bytes are kept: {raw_name.hex()} in hexadecimal"
    )
    return raw_name.decode("ascii", "surrogateescape").replace("\\", "/"), (warning,)


def _find_extra_field(extra: bytes, field_id: int) -> bytes:
    position = 0
    while position + 4 <= len(extra):
        current_id, size = struct.unpack_from("<2H", extra, position)
        position += 4 + size
        if current_id == field_id:
            return extra[position - size : position]
    return b""
