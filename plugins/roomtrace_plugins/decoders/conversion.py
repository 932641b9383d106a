"""Conversion of decoded pixels to a `Picture`. It downscales first, so that colour and orientation cost little."""

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from PIL.ImageFile import ImageFile

from roomtrace import MASK_FILL, Picture
from roomtrace_plugins.decoders.colour_space import ColourSpace, convert_to_srgb

# The transpose that makes a picture upright, by EXIF orientation.
TRANSPOSES = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def apply_orientation(image: Image.Image, orientation: int) -> Image.Image:
    return image.transpose(TRANSPOSES[orientation]) if orientation in TRANSPOSES else image


def combine_orientations(orientations: Iterable[int]) -> int:
    """Return the EXIF orientation that is equivalent to applying `orientations` in order."""
    corners = Image.frombytes("L", (2, 2), b"abcd")
    result = reduce(apply_orientation, orientations, corners)
    return next(orientation for orientation in range(1, 9) if apply_orientation(corners, orientation) == result)


def get_upright_size(size: tuple[int, int], orientation: int) -> tuple[int, int]:
    return size[::-1] if orientation in (5, 6, 7, 8) else size


def get_reduction_factor(size: tuple[int, int], side: int | None) -> int:
    """Return the largest integer divisor that leaves the short side at least `side`."""
    return max(min(size) // side, 1) if side else 1


def get_scale_divisor(size: tuple[int, int], side: int | None) -> int:
    """Return the largest power of two that leaves the short side at least `side`."""
    return 1 << get_reduction_factor(size, side).bit_length() - 1


def convert_to_picture(
    image: Image.Image,
    side: int | None,
    orientation: int = 1,
    colour_space: ColourSpace = None,
    missing_mask: Image.Image | None = None,
) -> Picture:
    """Return `image` downscaled, upright and in sRGB. `missing_mask` marks the pixels that a damaged file lacks."""
    image = _convert_to_eight_bits(image)
    if (factor := get_reduction_factor(image.size, side)) > 1:
        image = image.reduce(factor)
    image, missing_mask = (
        apply_orientation(image, orientation),
        missing_mask and apply_orientation(missing_mask, orientation),
    )
    mask = missing_mask and missing_mask.resize(image.size, Image.Resampling.BOX).point(
        lambda coverage: 255 * (coverage > 32)
    )
    if image.mode in ("LA", "RGBA"):
        transparent_mask = image.getchannel("A").point(lambda alpha: 255 * (alpha < 128))
        mask = ImageChops.lighter(mask, transparent_mask) if mask else transparent_mask
        image = image.convert(image.mode.removesuffix("A"))
    image = convert_to_srgb(image, colour_space)
    image = image.copy() if isinstance(image, ImageFile) else image  # An open file changes with its next frame.
    image.info = {}  # Its profile and orientation have been applied.
    if not (mask and mask.getbbox()):
        return Picture(image)
    return Picture(Image.composite(Image.new("RGB", image.size, MASK_FILL), image, mask), mask)


def convert_array_to_image(samples: NDArray[Any]) -> Image.Image:
    """Scale samples of any depth to eight bits. Integers span 16 bits unless they are larger; floats span 0 to 1."""
    if samples.dtype.kind == "u" and samples.itemsize == 2:
        samples = np.right_shift(samples, 8)
    elif samples.dtype != np.uint8:
        values = np.nan_to_num(samples.astype(np.float32), posinf=0).clip(0)
        samples = values * (255 / max(values.max(), 1 if samples.dtype.kind == "f" else 65535))
    return Image.fromarray(samples.astype(np.uint8, copy=False))


def _convert_to_eight_bits(image: Image.Image) -> Image.Image:
    """Return `image` in mode L, LA, RGB, RGBA or CMYK."""
    if image.mode[0] in "IF":
        return convert_array_to_image(np.asarray(image))
    if image.mode == "CMYK":
        return image
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return image if image.mode == mode else image.convert(mode)
