"""Camera raw files, decoded from their largest preview. An ordinary TIFF file goes to `pillow_formats`."""

import re
import struct
from contextlib import suppress
from dataclasses import replace

from roomtrace import Content, Decoded, Unsupported
from roomtrace_plugins.decoders import jpeg, pillow_formats
from roomtrace_plugins.decoders.conversion import get_upright_size
from roomtrace_plugins.decoders.exif import GPS_TAG_NAMES, TAG_NAMES, Tags, TiffReader, get_integer, read_exif
from roomtrace_plugins.decoders.formats import TIFF_RAW
from roomtrace_plugins.decoders.isobmff import find_box
from roomtrace_plugins.decoders.limits import read_picture_file

RAW_TAG_NAMES = TAG_NAMES | {
    0x0004: "SensorTop",  # These four are Panasonic's.
    0x0005: "SensorLeft",
    0x0006: "SensorBottom",
    0x0007: "SensorRight",
    0x0100: "ImageWidth",
    0x0101: "ImageLength",
    0x0103: "Compression",
    0x0106: "Photometric",
    0x0111: "StripOffsets",
    0x014A: "SubIFDs",
    0x0201: "JPEGOffset",
    0xA002: "ExifWidth",
    0xA003: "ExifLength",
    0xC612: "DNGVersion",
}
SENSOR_DATA = {32803, 34892}  # Photometric: a colour filter array, or linear raw.
PROPRIETARY_COMPRESSIONS = {32767, 32769, 32770, 32772, 34713, 65000, 65535}  # Compression.
PREVIEW_COLOURS = {2, 6}  # Photometric: RGB or YCbCr.
LOSSY_FRAMES = {0xC0, 0xC1, 0xC2}  # Sensor data is often a lossless JPEG, which is no preview.
# A start marker and a likely first segment, so that sensor data almost never matches by chance.
JPEG_START = re.compile(
    rb"\xff\xd8\xff(?:[\xc0\xdb\xe0\xee\xfe]\0|\xc4\x01|[\xe1-\xe2]..(?:Exif|http|ICC_|MPF))", re.DOTALL
)
MAX_CANDIDATES = 200


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    data = read_picture_file(content)
    tags, directories = (
        _read_cr3_tags(data)
        if format_name == "CR3"
        else _read_raf_tags(data)
        if format_name == "RAF"
        else _read_tiff_tags(data)
    )
    if format_name == "TIFF" and (format_name := _classify_tiff(tags, directories)) == "TIFF":
        return pillow_formats.decode_bytes(data, side, format_name)
    if preview_offset := _find_largest_jpeg(data, directories, format_name):
        preview = data[preview_offset:]
        header = jpeg.read_header(preview)
        tags = read_exif(header.exif) | tags
        decoded = jpeg.decode_parsed(preview, header, tags, side)
    else:
        decoded = _decode_plain_preview(data, tags, side)
    width, height = get_upright_size(_get_full_size(tags, directories, format_name), get_integer(tags, "Orientation"))
    if width * height < decoded.width * decoded.height:
        width, height = decoded.width, decoded.height
    note = f"only the raw file's preview was read, at {decoded.width} x {decoded.height} pixels"
    return replace(decoded, format=format_name, width=width, height=height, notes=(note,))


def _read_tiff_tags(data: bytes) -> tuple[Tags, list[Tags]]:
    """Return the file's tags, and those of each picture directory in it."""
    tiff = TiffReader(data)
    tags = tiff.read_tags(RAW_TAG_NAMES)
    offsets = tags["SubIFDs"][:16] if get_integer(tags, "SubIFDs") else []
    return tags, [tags, *(tiff.read_directory(offset, RAW_TAG_NAMES) for offset in offsets)]


def _read_cr3_tags(data: bytes) -> tuple[Tags, list[Tags]]:
    """Canon keeps each EXIF directory as a TIFF of its own, in a `uuid` box."""
    canon = find_box(find_box(data, b"moov"), b"uuid")[16:]
    tags: Tags = {}
    for box_type, names in (b"CMT1", RAW_TAG_NAMES), (b"CMT2", RAW_TAG_NAMES), (b"CMT4", GPS_TAG_NAMES):
        tiff = TiffReader(bytes(find_box(canon, box_type)))
        tags |= tiff.read_directory(tiff.first_offset, names)
    return tags, []


def _read_raf_tags(data: bytes) -> tuple[Tags, list[Tags]]:
    """Fujifilm's EXIF is in the preview. The size is record 0x111 of a table that the header points to."""
    position = int.from_bytes(data[92:96]) + 4
    with suppress(struct.error):
        for _ in range(min(int.from_bytes(data[position - 4 : position]), 256)):
            tag, length, height, width = struct.unpack_from(">4H", data, position)
            if tag == 0x111:
                return {"ImageWidth": [width], "ImageLength": [height]}, []
            position += 4 + length
    return {}, []


def _classify_tiff(tags: Tags, directories: list[Tags]) -> str:
    if "DNGVersion" in tags:
        return "DNG"
    raw = (
        get_integer(directory, "Photometric") in SENSOR_DATA
        or get_integer(directory, "Compression") in PROPRIETARY_COMPRESSIONS
        for directory in directories
    )
    return TIFF_RAW if any(raw) else "TIFF"


def _find_largest_jpeg(data: bytes, directories: list[Tags], format_name: str) -> int:
    """Return its offset, or 0. Previews are found by signature, since they lie in proprietary notes and boxes.

    A DNG lists them, and may hold JPEGs that are no preview: tiles of sensor data, masks and gain maps.
    """
    if format_name == "DNG":
        previews = [directory for directory in directories if get_integer(directory, "Photometric") in PREVIEW_COLOURS]
        listed = [get_integer(directory, tag) for directory in previews for tag in ("StripOffsets", "JPEGOffset")]
        starts = [start for start in listed if data.startswith(b"\xff\xd8", start)]
    else:
        starts = [match.start() for match, _ in zip(JPEG_START.finditer(data), range(MAX_CANDIDATES), strict=False)]
    headers = {start: jpeg.read_header(data[start : start + (1 << 19)]) for start in starts}
    pixel_counts = {
        start: header.size[0] * header.size[1]
        for start, header in headers.items()
        if header.frame in LOSSY_FRAMES and (header.precision, header.channels) == (8, 3) and header.is_contiguous
    }
    return max(pixel_counts, key=pixel_counts.__getitem__, default=0)


def _decode_plain_preview(data: bytes, tags: Tags, side: int | None) -> Decoded:
    """Decode a preview that is the first picture of the TIFF structure."""
    if get_integer(tags, "Photometric") not in PREVIEW_COLOURS:
        raise Unsupported(
            "a raw file with no preview that can be read: save it as JPEG to search it",
            format_name="raw file without a preview",
        )
    return pillow_formats.decode_bytes(data, side, "TIFF")


def _get_full_size(tags: Tags, directories: list[Tags], format_name: str) -> tuple[int, int]:
    top, left, bottom, right = (get_integer(tags, f"Sensor{edge}") for edge in ("Top", "Left", "Bottom", "Right"))
    if format_name == "RW2":
        return max(right - left, 0), max(bottom - top, 0)
    sizes = [
        (get_integer(directory, "ImageWidth"), get_integer(directory, "ImageLength"))
        for directory in (tags, *directories)
    ]
    return max(
        *sizes, (get_integer(tags, "ExifWidth"), get_integer(tags, "ExifLength")), key=lambda size: size[0] * size[1]
    )
