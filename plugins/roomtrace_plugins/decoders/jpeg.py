"""JPEG (ITU-T T.81). What follows the main picture, such as a gain map or a motion photo's clip, is ignored."""

import re
import struct
from dataclasses import dataclass, field
from io import BytesIO
from itertools import product

import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from roomtrace import Content, Decoded, Unreadable, Unsupported
from roomtrace_plugins.decoders.colour_space import ADOBE, CodePoints, ColourSpace
from roomtrace_plugins.decoders.conversion import convert_to_picture, get_scale_divisor, get_upright_size
from roomtrace_plugins.decoders.exif import Tags, get_integer, read_exif
from roomtrace_plugins.decoders.limits import check_size, read_picture_file
from roomtrace_plugins.decoders.recovery import WIPED_SECTOR, build_row_mask, get_samples
from roomtrace_plugins.decoders.xmp import merge_xmp

SCAN, HUFFMAN, APP1, APP2, PROGRESSIVE = 0xDA, 0xC4, 0xE1, 0xE2, 0xC2
FRAMES = set(range(0xC0, 0xD0)) - {HUFFMAN, 0xC8, 0xCC}
END_MARKER = b"\xff\xd9"
SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)
MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # Any that ends a scan.
BETWEEN_SCANS = {HUFFMAN, SCAN, 0xCC, 0xDB, 0xDD, 0xFE}
GREY = 128  # What libjpeg gives for blocks that it has no data for.
SCAN_DAMAGE_MESSAGE = re.compile(
    r"premature end|bad \w+ code|instead of RST|\d{4} extraneous bytes before marker 0xd9", re.I
)
TRAILER_MESSAGE = re.compile(r"extraneous bytes before marker 0xd9")
NON_JPEG_DATA = re.compile(rb"\0{512}|[\t\n\r -~]{256}")  # A wiped sector, or text: coded data is neither.


@dataclass
class Header:
    """The segments before the first scan."""

    size: tuple[int, int] = (0, 0)
    frame: int = 0  # The marker that names the coding process.
    precision: int = 0
    channels: int = 0
    exif: bytes | None = None
    xmp: bytes | None = None
    profile: list[bytes] = field(default_factory=list)
    huffman: bytes = b""
    is_contiguous: bool = True  # No extraneous bytes lie between them.
    scan: int = 0  # The offset of its data. 0 if the file ends first.
    scan_header: bytes = b""


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    return decode_bytes(read_picture_file(content), side)


def decode_bytes(data: bytes, side: int | None) -> Decoded:
    header = read_header(data)
    return decode_parsed(data, header, read_exif(header.exif), side)


def read_header(data: bytes) -> Header:
    header, start = Header(), 2
    while not header.scan and (segment := SEGMENT.search(data, start)):
        header.is_contiguous &= not data[start : segment.start()].strip(b"\0\xff")
        marker, start = segment[1][0], segment.end() + max(int.from_bytes(segment[2]) - 2, 0)
        body = data[segment.end() : start]
        if marker in FRAMES and len(body) >= 6:
            header.precision, height, width, header.channels = struct.unpack_from(">BHHB", body)
            header.size, header.frame = (width, height), marker
        elif marker == APP1 and body.startswith(b"Exif\0"):
            header.exif = header.exif or body
        elif marker == APP1 and body.startswith(b"http://ns.adobe.com/xap/1.0/\0"):
            header.xmp = header.xmp or body
        elif marker == APP2 and body.startswith(b"ICC_PROFILE\0"):
            header.profile.append(body[12:])
        elif marker == HUFFMAN:
            header.huffman += body
        elif marker == SCAN:
            header.scan, header.scan_header = start, body
    return header


def decode_parsed(data: bytes, header: Header, tags: Tags, side: int | None) -> Decoded:
    if not (header.scan and all(header.size)):
        raise Unreadable("the JPEG file is damaged or truncated before its picture starts")
    if header.precision == 12:
        raise Unsupported("a 12-bit JPEG, which is not read: save it as PNG to search it", format_name="12-bit JPEG")
    check_size(*header.size)
    divisor = min(get_scale_divisor(header.size, side), 8)  # libjpeg's other scales are slower.
    try:
        image, missing_mask = _decode_strictly(data, header, divisor), None
    except ValueError:
        image, missing_mask = _recover_picture(data, header, divisor)
    orientation = get_integer(tags, "Orientation")
    picture = convert_to_picture(image, side, orientation, _get_colour_space(header, tags), missing_mask)
    metadata = merge_xmp(tags, header.xmp)
    return Decoded("JPEG", *get_upright_size(header.size, orientation), (picture,), metadata, missing_mask is not None)


def _decode_strictly(data: bytes, header: Header, divisor: int) -> Image.Image:
    """Raises `ValueError` at libjpeg's first warning."""
    layout, mode, raw = {1: ("GRAY", "L", "L"), 4: ("CMYK", "CMYK", "CMYK;I")}.get(header.channels, ("RGB",) * 3)
    width, height = (-(-length // divisor) for length in header.size)
    pixels = simplejpeg.decode_jpeg(data, layout, min_width=width, min_height=height, strict=True)
    return Image.frombytes(mode, pixels.shape[1::-1], pixels, "raw", raw)


def _recover_picture(data: bytes, header: Header, divisor: int) -> tuple[Image.Image, Image.Image | None]:
    """Return the picture and, if it is damaged, a mask of missing pixels. Padding or an odd header is no damage."""
    valid_data, is_complete, scan_headers = _find_valid_prefix(data, header)
    try:
        image: Image.Image = _decode_strictly(valid_data + END_MARKER, header, divisor)
    except ValueError as error:
        if TRAILER_MESSAGE.search(str(error)):  # A maker's trailer follows the last block, in place of the end marker.
            is_complete |= _has_all_scans(header, scan_headers)
        is_complete &= not SCAN_DAMAGE_MESSAGE.search(str(error))
        image = JpegImageFile(BytesIO(valid_data + END_MARKER))
        image.draft(None, (max(image.width // divisor, 1), max(image.height // divisor, 1)))
        fill = _mask_grey_fill(image, 16 // divisor)
        is_complete &= not fill.getpixel((0, fill.height - 1))  # Only the first warning is raised.
        return image, None if is_complete else fill
    # Every block decoded, so a file that lacks only its end marker is complete.
    return image, None if is_complete or _has_all_scans(header, scan_headers) else Image.new("L", (1, 1))


def _has_all_scans(header: Header, scan_headers: list[bytes]) -> bool:
    """Return whether the scans give the last bit of all 64 coefficients of each component."""
    if header.frame > PROGRESSIVE:  # libjpeg does not report the early end of arithmetic-coded data.
        return False
    coefficients: set[tuple[int, int]] = set()
    for body in scan_headers:
        first, last, bit_positions = body[-3:] if header.frame == PROGRESSIVE and len(body) > 3 else (0, 63, 0)
        if not bit_positions & 0x0F:
            coefficients.update(product(body[1:-3:2], range(first, last + 1)))
    return len(coefficients) == 64 * header.channels


def _find_valid_prefix(data: bytes, header: Header) -> tuple[bytes, bool, list[bytes]]:
    """Return `data` up to any zeros or foreign bytes, whether an end marker follows, and the scans' headers."""
    position, scan_headers = header.scan, [header.scan_header]
    while (marker := MARKER.search(data, position)) and marker[0][1] in BETWEEN_SCANS:
        length = int.from_bytes(data[marker.end() : marker.end() + 2])
        if length > 1024 or marker.end() + length > len(data):
            break
        position = marker.end() + length
        if marker[0][1] == SCAN:
            scan_headers.append(data[marker.end() + 2 : position])
    scans = data[header.scan : marker.start() if marker else None]
    valid_scans = scans.rstrip(b"\0\xff")
    has_end_marker = marker is not None and marker[0] == END_MARKER
    if header.frame == PROGRESSIVE:  # Its missing scans leave no grey fill to detect.
        has_end_marker &= not scans.endswith(WIPED_SECTOR)
    elif not _is_zero_run_valid(header.huffman):
        valid_scans = NON_JPEG_DATA.split(valid_scans, maxsplit=1)[0]
    end = header.scan + min(len(valid_scans) + 2, len(scans))  # The last code may end in zeros.
    return data[:end], has_end_marker, scan_headers


def _is_zero_run_valid(tables: bytes) -> bool:
    """Return whether each Huffman table's shortest code means "no change", so that a run of zeros can be data."""
    while len(tables) > 17 and tables[17] == 0:
        tables = tables[17 + sum(tables[1:17]) :]
    return not tables


def _mask_grey_fill(image: Image.Image, block: int) -> Image.Image:
    """Mask the rows that end in libjpeg's grey, and the row of blocks above, in which the data ended."""
    grey = 255 - GREY if image.mode == "CMYK" else GREY
    return build_row_mask((get_samples(image)[:, -4 * block :] == grey).all(axis=(1, 2)), block)


def _get_colour_space(header: Header, tags: Tags) -> ColourSpace:
    if header.profile:
        return b"".join(part[2:] for part in sorted(header.profile))
    return CodePoints(ADOBE, ADOBE) if tags.get("InteropIndex") == "R03" else None
