"""Encode the thumbnails of gallery photographs."""

import math
from io import BytesIO

from PIL import Image

from roomtrace.records.base import FULL_AREA, Area

MAX_SIDE = 224
PIXELS_PER_BYTE = 6  # Typical of a JPEG of a room at this size and quality.
JPEG_QUALITY = 50


def encode_thumbnail(image: Image.Image, screened_area: Area, max_bytes: int) -> bytes:
    """Return the largest JPEG of `image` within `max_bytes`, without metadata.

    Only `screened_area` was searched for people, so the rest is painted grey.
    """
    if screened_area != FULL_AREA:
        box = tuple(round(fraction * side) for fraction, side in zip(screened_area, 2 * image.size, strict=True))
        painted = Image.new("RGB", image.size, "grey")
        painted.paste(image.crop((box[0], box[1], box[2], box[3])), (box[0], box[1]))
        image = painted
    width, height = image.size
    scale = min(1, MAX_SIDE / max(width, height), math.sqrt(max_bytes * PIXELS_PER_BYTE / (width * height)))
    while True:
        size = math.ceil(width * scale), math.ceil(height * scale)
        thumbnail = image.resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
        thumbnail.info = {}
        thumbnail.save(buffer := BytesIO(), "JPEG", quality=JPEG_QUALITY, optimize=True)
        if buffer.tell() <= max_bytes:
            return buffer.getvalue()
        scale *= 0.95 * math.sqrt(max_bytes / buffer.tell())


def repaint_thumbnail(jpeg: bytes, screened_area: Area) -> bytes:
    """Paint out what lies outside `screened_area` in a version 1 thumbnail, which shows the whole photograph."""
    return encode_thumbnail(Image.open(BytesIO(jpeg), formats=["JPEG"]).convert("RGB"), screened_area, 1 << 16)
