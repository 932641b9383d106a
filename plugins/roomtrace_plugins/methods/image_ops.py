"""Operations on small square images, stored as one float32 plane for each channel."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Planes = NDArray[np.float32]
BinIndices = NDArray[np.integer]
PixelMask = NDArray[np.bool_]

OPPONENT_MATRIX = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


def resize_to_planes(image: Image.Image, side: int, resampling: Image.Resampling) -> NDArray[np.int16]:
    """Return the RGB `image` as an array of shape (3, side, side)."""
    return np.asarray(image.resize((side, side), resampling)).transpose(2, 0, 1).astype(np.int16, "C")


def convert_to_opponent(rgb: Planes) -> Planes:
    """Return the opponent channels of `rgb`: lightness, red-green and yellow-blue."""
    return (OPPONENT_MATRIX @ rgb.reshape(3, -1)).reshape(rgb.shape)


def blur_planes(planes: Planes, sigma: float) -> Planes:
    """Apply a Gaussian blur of `sigma` pixels, renormalized at the borders."""
    kernel = _build_gaussian_matrix(planes.shape[-1], sigma)
    return np.asarray(kernel @ planes @ kernel.T)


def quantize_uniform(values: NDArray[np.floating], bin_count: int) -> BinIndices:
    """Return indices of equal bins from 0 to 1. Values outside that range go to the outer bins."""
    scaled = values * bin_count
    return np.asarray(np.minimum(np.maximum(scaled, 0, out=scaled), bin_count - 1, out=scaled), np.int16)


def quantize_signed(values: Planes, bin_count: int) -> BinIndices:
    """Return indices of bins that are narrowest near 0, where the chroma of most rooms lies."""
    return quantize_uniform(np.tanh(values) / 2 + 0.5, bin_count)


def pool_planes(planes: Planes, side: int) -> Planes:
    """Reduce `planes` to `side` x `side` by average pooling."""
    block_side = planes.shape[-1] // side
    kernel = np.eye(side, dtype=np.float32).repeat(block_side, axis=1) / block_side
    return np.asarray(kernel @ planes @ kernel.T)


def dilate_mask(mask: PixelMask) -> PixelMask:
    """Dilate `mask` with a 3 x 3 square."""
    vertical = mask.copy()
    vertical[1:] |= mask[:-1]
    vertical[:-1] |= mask[1:]
    dilated = vertical.copy()
    dilated[:, 1:] |= vertical[:, :-1]
    dilated[:, :-1] |= vertical[:, 1:]
    return dilated


@cache
def _build_gaussian_matrix(side: int, sigma: float) -> Planes:
    indices = np.arange(side)
    weights = np.exp(-np.square((indices[:, None] - indices) / sigma) / 2).round(6)  # Subnormal floats are slow.
    return np.array(weights / weights.sum(axis=1, keepdims=True), np.float32)
