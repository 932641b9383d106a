"""Camera, capture time, position and orientation, from the TIFF directories (IFDs) of EXIF blocks and raw files."""

import logging
import re
import struct
from contextlib import suppress
from datetime import datetime
from io import BytesIO
from typing import Any

import exifread

from roomtrace import Metadata, Position

Tags = dict[str, Any]
"""Tag values by name: a string, bytes, or a list of numbers."""

TAG_NAMES = {
    0x010F: "Make",
    0x0110: "Model",
    0x0112: "Orientation",
    0x8769: "ExifOffset",
    0x8825: "GPSInfo",
    0x9003: "DateTimeOriginal",
    0x9011: "OffsetTimeOriginal",
    0xA001: "ColorSpace",
    0xA005: "InteropOffset",
}
GPS_TAG_NAMES = {1: "LatitudeRef", 2: "Latitude", 3: "LongitudeRef", 4: "Longitude", 9: "Status"}
FIELD_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1))  # Bytes per value, by TIFF field type.
ENTRY_BYTES = 12
FIRST_PRIVATE_TAG = 0xFF00  # ExifRead attaches no meaning to these tag numbers.
UNCALIBRATED = 0xFFFF
MAX_ENTRIES = 512
MAX_VALUE_COUNT = 256

logging.getLogger("exifread").disabled = True  # It would log each irregularity, without the file's name.


class TiffReader:
    """Reads selected tags of a TIFF structure.

    On a whole block, `exifread.process_file` takes longer than decoding a small picture, and one invalid tag makes it
    raise. It is therefore given a copy of each directory that holds only the requested entries that are valid.
    """

    def __init__(self, data: bytes) -> None:
        self._data, self._byte_order = data, "<" if data.startswith(b"I") else ">"
        self.first_offset = self._read_integer("I", 4)

    def read_directory(self, offset: int, tag_names: dict[int, str]) -> Tags:
        """Return the tags in `tag_names` from the directory at `offset`."""
        entries = {}
        entry_count = min(self._read_integer("H", offset), MAX_ENTRIES, (len(self._data) - offset - 2) // ENTRY_BYTES)
        for position in range(offset + 2, offset + 2 + ENTRY_BYTES * entry_count, ENTRY_BYTES):
            tag, field_type, count, pointer = struct.unpack_from(f"{self._byte_order}2H2I", self._data, position)
            if tag in tag_names and field_type in FIELD_SIZES and 0 < count <= MAX_VALUE_COUNT:
                size = count * FIELD_SIZES[field_type]
                start = pointer if size > 4 else position + 8
                if len(value := self._data[start : start + size]) == size:
                    entries[tag_names[tag]] = field_type, count, value
        if not entries:
            return {}
        directory = BytesIO(self._build_tiff(list(entries.values())))
        names = list(entries)
        parsed_tags = exifread.process_file(directory, details=False, extract_thumbnail=False).values()
        return {names[parsed.tag - FIRST_PRIVATE_TAG]: parsed.values for parsed in parsed_tags}

    def read_tags(self, tag_names: dict[int, str] = TAG_NAMES) -> Tags:
        """Return the tags of the first directory, and of the EXIF and GPS directories that it points to."""
        tags = self.read_directory(self.first_offset, tag_names)
        if offset := get_integer(tags, "ExifOffset"):
            tags = self.read_directory(offset, tag_names) | tags
        if offset := get_integer(tags, "GPSInfo"):
            tags |= self.read_directory(offset, GPS_TAG_NAMES)
        if get_integer(tags, "ColorSpace") == UNCALIBRATED and (offset := get_integer(tags, "InteropOffset")):
            tags |= self.read_directory(offset, {1: "InteropIndex"})
        return tags

    def _read_integer(self, code: str, offset: int) -> int:
        """Return the integer with the `struct` format `code`, or 0 if it lies past the end."""
        layout = struct.Struct(self._byte_order + code)
        return int(layout.unpack_from(self._data, offset)[0]) if offset + layout.size <= len(self._data) else 0

    def _build_tiff(self, entries: list[tuple[int, int, bytes]]) -> bytes:
        """Return a TIFF of one directory. Its tags are renumbered, so that ExifRead follows none as a pointer."""
        order = self._byte_order
        table, values = struct.pack(f"{order}2sHIH", b"II" if order == "<" else b"MM", 42, 8, len(entries)), b""
        values_offset = len(table) + ENTRY_BYTES * len(entries) + 4
        for tag, (field_type, count, value) in enumerate(entries, FIRST_PRIVATE_TAG):
            field = value if len(value) <= 4 else struct.pack(f"{order}I", values_offset + len(values))
            table += struct.pack(f"{order}2HI4s", tag, field_type, count, field)
            values += value
        return table + bytes(4) + values


def read_exif(block: bytes | None) -> Tags:
    """Return the tags of an EXIF block, with or without the prefix that its format puts before it."""
    match = re.search(rb"II\*\0|MM\0\*", block[:64]) if block else None
    return TiffReader(block[match.start() :]).read_tags() if block and match else {}


def get_integer(tags: Tags, name: str) -> int:
    """Return the tag's first value if that is a positive integer, and otherwise 0."""
    match tags.get(name):
        case [int(value), *_] if value > 0:
            return value
    return 0


def build_metadata(tags: Tags) -> Metadata:
    captured = parse_timestamp(_get_text(tags, "DateTimeOriginal"), _get_text(tags, "OffsetTimeOriginal"))
    return Metadata(_get_text(tags, "Make"), _get_text(tags, "Model"), captured, _parse_position(tags))


def is_position_void(tags: Tags) -> bool:
    return _get_text(tags, "Status") == "V"


def build_position(latitude: float, longitude: float) -> Position | None:
    """Return None for 0,0, which devices write when they have no fix, and for coordinates that are out of range."""
    is_valid = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return Position(round(latitude, 8), round(longitude, 8)) if is_valid else None


def parse_timestamp(local_time: str | None, utc_offset: str | None) -> str | None:
    """Return `local_time` in ISO 8601, with `utc_offset` if that is valid. Return None for an invalid time."""
    fields = re.match(r"(\d{4})\D(\d\d)\D(\d\d)\D+(\d\d)\D(\d\d)\D(\d\d)", local_time or "")
    zone = re.fullmatch(r"[+-](?:0\d|1[0-4]):[0-5]\d|Z", utc_offset or "")
    with suppress(ValueError):  # An unset clock writes zeros.
        if fields:
            timestamp = "{}-{}-{}T{}:{}:{}".format(*fields.groups())
            return datetime.fromisoformat(timestamp + (zone[0] if zone else "")).isoformat()
    return None


def _get_text(tags: Tags, name: str) -> str | None:
    value = tags.get(name, "")
    with suppress(TypeError, ValueError):
        if not isinstance(value, str):  # It was stored as bytes, or is not UTF-8.
            value = bytes(value).partition(b"\0")[0].decode(errors="replace")
        return value.strip() or None
    return None


def _parse_position(tags: Tags) -> Position | None:
    if "Latitude" in tags and not is_position_void(tags):
        with suppress(AttributeError, KeyError, TypeError, ValueError, ZeroDivisionError):
            latitude = _parse_degrees(tags, "Latitude", N=1, S=-1)
            return build_position(latitude, _parse_degrees(tags, "Longitude", E=1, W=-1))
    return None


def _parse_degrees(tags: Tags, name: str, **signs: int) -> float:
    degrees, *subdivisions = tags[name]
    # After decimal degrees or minutes, writers fill the remaining values with 0/0.
    fraction = sum(float(part) / unit for part, unit in zip(subdivisions, (60, 3600), strict=False) if part.numerator)
    return signs[(_get_text(tags, f"{name}Ref") or "")[:1].upper()] * (abs(float(degrees)) + float(fraction))
