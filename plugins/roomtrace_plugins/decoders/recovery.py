"""Recovery of the valid pixels of a picture whose file is truncated, or wiped from some offset on."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

WIPED_SECTOR = bytes(512)  # A wiped or unreadable sector.


def strip_wiped_tail(data: bytes) -> bytes:
    return data.rstrip(b"\0") if data.endswith(WIPED_SECTOR) else data


def get_samples(image: Image.Image) -> NDArray[np.generic]:
    """Return an array of shape (height, width, channels), for any mode."""
    return np.asarray(image).reshape(image.height, image.width, -1)


def build_row_mask(rows: ArrayLike, margin: int) -> Image.Image:
    """Return a mask one pixel wide of the true `rows`, dilated by `margin` rows to cover where the data ended."""
    dilated = np.convolve(np.asarray(rows), np.ones(2 * margin + 1))[margin:-margin] > 0
    return Image.fromarray(dilated[:, None]).convert("L")


def recover_written_pixels(image: Image.Image, initial_value: int) -> tuple[Image.Image, Image.Image]:
    """Return the picture and a mask of missing pixels, after a decoder left the rest at `initial_value`.

    An interlaced file has supplied every second, fourth or eighth pixel of the whole, and that grid is enlarged.
    """
    is_blank = (get_samples(image) == initial_value).all(axis=2)
    if is_blank.all():
        raise ValueError("none of its picture is left")
    rows = {step: is_blank[::step, ::step].all(axis=1) for step in (1, 2, 4, 8)}
    min_blank_fraction = min(blank_rows.mean() for blank_rows in rows.values())
    step = next(step for step, blank_rows in rows.items() if blank_rows.mean() < min_blank_fraction + 0.03)
    shift = (1 - step) / 2
    grid = image.transform(
        is_blank[::step, ::step].shape[::-1], Image.Transform.AFFINE, (step, 0, shift, 0, step, shift)
    )
    return grid.resize(image.size, Image.Resampling.NEAREST), build_row_mask(rows[step], 1)


def decode_padded(
    decode: Callable[[bytes], Image.Image], data: bytes, missing_size: int, fill: tuple[int, int, int] | None = None
) -> tuple[Image.Image, Image.Image]:
    """Return the picture and a mask of missing pixels, for a `decode` that rejects truncated files.

    `data` is padded by `missing_size` bytes in two different ways. Rows are invalid from the first that depends on the
    padding, or that ends in the decoder's `fill` colour.
    """
    first, second = (decode(data + ending[:missing_size].ljust(missing_size, b"\0")) for ending in (b"", b"\xaa" * 64))
    is_invalid = (get_samples(first) != get_samples(second)).any(axis=(1, 2))
    if fill:
        is_invalid |= (get_samples(first)[:, -1, :3] == fill).all(axis=1)
    return first, build_row_mask(np.logical_or.accumulate(is_invalid), 16)
