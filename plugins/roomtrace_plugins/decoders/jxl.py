"""JPEG XL (ISO/IEC 18181), through imagecodecs."""

from contextlib import suppress
from dataclasses import replace

import imagecodecs

from roomtrace import Content, Decoded
from roomtrace_plugins.decoders import jpeg
from roomtrace_plugins.decoders.colour_space import CodePoints, choose_colour_space, get_hdr_notes
from roomtrace_plugins.decoders.conversion import convert_array_to_image, convert_to_picture
from roomtrace_plugins.decoders.exif import read_exif
from roomtrace_plugins.decoders.isobmff import find_box, iter_boxes
from roomtrace_plugins.decoders.limits import check_size, read_picture_file
from roomtrace_plugins.decoders.xmp import merge_xmp

MAX_METADATA_BYTES = 1 << 20


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    data = read_picture_file(content)
    box_data = b"" if data.startswith(b"\xff\x0a") else data  # A bare code stream has no boxes.
    info = imagecodecs.jpegxl_info(data)
    height, width, *_ = info["shape"][1:] if info["frames"] > 1 else info["shape"]
    check_size(width, height)
    if find_box(
        box_data, b"jbrd"
    ):  # A repacked JPEG gives the same picture as its original, and can be decoded at reduced size.
        with suppress(RuntimeError, ValueError):
            original = bytes(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1))
            return replace(jpeg.decode_bytes(original, side), format=format_name)
    samples = imagecodecs.jpegxl_decode(data, index=0, numthreads=1)  # Upright.
    if samples.dtype.kind == "u":
        samples <<= max(8 * samples.itemsize - info["bitspersample"], 0)
    image = convert_array_to_image(samples)
    colour_space = choose_colour_space(info["iccprofile"], CodePoints(info["primaries"], info["transfer"]))
    picture = convert_to_picture(image, side, 1, colour_space)
    notes = get_hdr_notes(colour_space) + ("only the first frame was read",) * info["animation"]
    metadata = merge_xmp(read_exif(_read_metadata_box(box_data, b"Exif")), _read_metadata_box(box_data, b"xml "))
    return Decoded(format_name, *image.size, (picture,), metadata, notes=notes)


def _read_metadata_box(box_data: bytes, box_type: bytes) -> bytes:
    """Return the body of the box of `box_type`, which a `brob` box may hold compressed."""
    for current_type, body, _ in iter_boxes(box_data):
        if current_type == b"brob" and bytes(body[:4]) == box_type:
            with suppress(RuntimeError):
                return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=MAX_METADATA_BYTES))
    return bytes(find_box(box_data, box_type))
