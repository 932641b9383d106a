"""HEIC and other HEIF files, through libheif. `heic_tiles` decodes a phone's tiled picture faster."""

from functools import partial
from io import BytesIO
from typing import Any

import pillow_heif
from PIL import Image

from roomtrace import Content, Decoded, Picture
from roomtrace_plugins.decoders.colour_space import CodePoints, ColourSpace, choose_colour_space, get_hdr_notes
from roomtrace_plugins.decoders.conversion import apply_orientation, convert_to_picture
from roomtrace_plugins.decoders.exif import read_exif
from roomtrace_plugins.decoders.frame_sampling import MAX_PAGES, number_pages
from roomtrace_plugins.decoders.heic_tiles import decode_tiles
from roomtrace_plugins.decoders.isobmff import count_missing_bytes, read_primary_item
from roomtrace_plugins.decoders.limits import MAX_FILE_BYTES, MAX_PIXELS, check_size, read_picture_file
from roomtrace_plugins.decoders.recovery import decode_padded, strip_wiped_tail
from roomtrace_plugins.decoders.xmp import merge_xmp

UNDECODED_COLOUR = (0, 136, 0)  # The colour that libheif gives to blocks without data.

pillow_heif.options.DECODE_THREADS = 1


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    data = strip_wiped_tail(read_picture_file(content))
    missing_size = min(count_missing_bytes(data), MAX_FILE_BYTES // 16)
    file = pillow_heif.open_heif(BytesIO(data + bytes(missing_size)))
    if not len(file):
        raise ValueError("it lists no picture")
    primary = file[file.primary_index]
    check_size(*primary.size)
    item = read_primary_item(data)
    orientation = item.get_orientation()
    is_plain_grid = item.tile_ids and not primary.has_alpha and not item.unpack_property(b"clap", ">I")
    if is_plain_grid and (tiled := decode_tiles(data, item, side)):
        image, missing_mask = tiled
    elif missing_size:
        image, missing_mask = decode_padded(
            partial(_decode_as_stored, orientation), data, missing_size, UNDECODED_COLOUR
        )
    else:
        image, missing_mask, orientation = primary.to_pillow(), None, 1  # libheif applies the orientation.
    others = [other for other in file if other is not primary]
    secondary_pictures = _decode_secondary_images(others, side) if not missing_size else []
    pictures, notes = number_pages(
        [convert_to_picture(image, side, orientation, _get_colour_space(primary), missing_mask), *secondary_pictures]
    )
    if len(secondary_pictures) < len(others):
        notes += (f"{len(others) - len(secondary_pictures)} further pictures in it were not read",)
    metadata = merge_xmp(read_exif(primary.info["exif"]), primary.info.get("xmp"))  # The boxes give the orientation.
    width, height = primary.size
    return Decoded(
        format_name,
        width,
        height,
        pictures,
        metadata,
        bool(missing_size or missing_mask),
        get_hdr_notes(_get_colour_space(primary)) + notes,
    )


def _decode_as_stored(orientation: int, data: bytes) -> Image.Image:
    return apply_orientation(
        pillow_heif.open_heif(BytesIO(data)).to_pillow(), {6: 8, 8: 6}.get(orientation, orientation)
    )


def _decode_secondary_images(images: list[Any], side: int | None) -> list[Picture]:
    """Return a collection's other pictures, up to the first error or a limit."""
    pictures, pixel_count = [], 0
    for image in images[: MAX_PAGES - 1]:
        pixel_count += image.size[0] * image.size[1]
        if pixel_count > MAX_PIXELS // 4:
            break
        try:
            pictures.append(convert_to_picture(image.to_pillow(), side, 1, _get_colour_space(image)))
        except ValueError, EOFError, SyntaxError, RuntimeError:
            break
    return pictures


def _get_colour_space(image: Any) -> ColourSpace:
    nclx = image.info.get("nclx_profile")
    points = CodePoints(nclx["color_primaries"], nclx["transfer_characteristics"]) if nclx else None
    return choose_colour_space(image.info.get("icc_profile"), points)
