"""Encoding pictures and masks for the page, in memory."""

from collections.abc import Iterable
from io import BytesIO

from PIL import Image, ImageChops, ImageFilter, ImageStat

from roomtrace import FULL_AREA, MASK_FILL, Area, Picture, RoomtraceError

BLUR_SOURCE_SIDE, BLUR_OUTPUT_SIDE, BLUR_RADIUS = 10, 240, 14  # Pixels.
MASK_SIDE, MAX_MASK_SIDE = 1024, 4096
ASPECT_TOLERANCE = 0.02
THRESHOLD_AT_HALF, THRESHOLD_ABOVE_ZERO = [0] * 128 + [255] * 128, [0] + [255] * 255


def encode_jpeg(image: Image.Image) -> bytes:
    """Return `image` as a JPEG without metadata."""
    return _encode_image(image, "JPEG", quality=92, subsampling=0, comment=b"")


def blur_image(image: Image.Image) -> Image.Image:
    """Return a blur made from `BLUR_SOURCE_SIDE` pixels a side, from which no detail of `image` can be recovered."""
    coarse = image.resize(scale_size(image.size, BLUR_SOURCE_SIDE), Image.Resampling.BOX)
    enlarged = coarse.resize(scale_size(image.size, BLUR_OUTPUT_SIDE), Image.Resampling.BILINEAR)
    return enlarged.filter(ImageFilter.GaussianBlur(BLUR_RADIUS))


def scale_size(size: tuple[int, int], long_side: int) -> tuple[int, int]:
    """Return `size` scaled so that its longer side is `long_side`."""
    return max(round(long_side * size[0] / max(size)), 1), max(round(long_side * size[1] / max(size)), 1)


def decode_mask(png: bytes) -> Image.Image:
    """Return a mask PNG in mode "L", 255 where it covers. A transparent pixel counts as black."""
    return ImageChops.multiply(*Image.open(BytesIO(png), formats=["PNG"]).convert("LA").split()).point(
        THRESHOLD_AT_HALF
    )


def merge_masks(masks: Iterable[Image.Image], size: tuple[int, int]) -> Image.Image:
    """Return the union of `masks` at `size`. A pixel that a mask covers in part is covered."""
    union = Image.new("L", size)
    for mask in masks:
        union = ImageChops.lighter(union, mask.resize(size, Image.Resampling.BOX).point(THRESHOLD_ABOVE_ZERO))
    return union


def paint_masks(image: Image.Image, masks: Iterable[Image.Image]) -> Image.Image:
    """Return a copy of `image` with an opaque fill over `masks`."""
    return Image.composite(Image.new("RGB", image.size, MASK_FILL), image, merge_masks(masks, image.size))


def encode_layer(mask: Image.Image) -> bytes:
    """Return `mask` as a PNG that is opaque where it covers and transparent elsewhere."""
    return _encode_image(Image.merge("LA", (mask, mask)), "PNG")


def decode_layer(png: bytes, aspect_ratio: float) -> Image.Image:
    """Return the mask in the alpha channel of a layer that the page painted.

    Raises `RoomtraceError` if `png` is unreadable, too large, or does not have `aspect_ratio` (width / height).
    """
    try:
        layer = Image.open(BytesIO(png), formats=["PNG"])
        # The second test allows for rounding the short side of a very narrow picture.
        has_shape = abs(layer.width / layer.height / aspect_ratio - 1) <= ASPECT_TOLERANCE or (
            min(abs(layer.width - layer.height * aspect_ratio), abs(layer.height - layer.width / aspect_ratio)) <= 1
        )
        if max(layer.size) > MAX_MASK_SIDE or not has_shape:
            raise RoomtraceError(
                f"The mask is {layer.width} by {layer.height} pixels; expected its picture's shape, "
                f"with no side over {MAX_MASK_SIDE}."
            )
        return layer.convert("RGBA").getchannel("A").point(THRESHOLD_AT_HALF)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise RoomtraceError("The mask is not a readable PNG.") from error


def encode_mask(mask: Image.Image, area: Area = FULL_AREA) -> tuple[bytes, float]:
    """Return `mask` as a 1-bit PNG, and the fraction of `area` that it covers."""
    coverage = ImageStat.Stat(Picture(mask).crop(area).image).mean[0] / 255
    return _encode_image(mask.convert("1"), "PNG"), round(coverage, 4)


def _encode_image(image: Image.Image, image_format: str, **options: object) -> bytes:
    image.save(buffer := BytesIO(), image_format, **options)
    return buffer.getvalue()
