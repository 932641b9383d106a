"""A DCT hash that survives resizing and compression, but not a change of viewpoint."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

SAMPLE_SIDE = 48
FREQUENCY_COUNT = 16  # Along each axis, for 256 bits.

# Indexes store hashes, so this definition is part of their format.
_DCT_BASIS = np.cos(np.pi * np.outer(np.arange(FREQUENCY_COUNT), np.arange(SAMPLE_SIDE) + 0.5) / SAMPLE_SIDE)


def compute_perceptual_hash(image: Image.Image) -> NDArray[np.uint8]:
    """Return the signs of the lowest 16 by 16 DCT coefficients of `image` in grey, packed into 32 bytes."""
    return _pack_signs(_sample_grey(image))


def compute_rotated_hashes(image: Image.Image) -> NDArray[np.uint8]:
    """Return the hashes of `image` in its four rotations, of shape (4, 32)."""
    grey = _sample_grey(image)
    return np.stack([_pack_signs(np.rot90(grey, quarter_turns)) for quarter_turns in range(4)])


def compute_hash_distance(hashes: NDArray[np.uint8], other: NDArray[np.uint8]) -> int:
    """Return the smallest Hamming distance between `other` and any of `hashes`. Unrelated pictures give about 128."""
    return int(np.bitwise_count(hashes ^ other).sum(axis=-1).min())


def _sample_grey(image: Image.Image) -> NDArray[np.float64]:
    return np.asarray(image.convert("L").resize((SAMPLE_SIDE, SAMPLE_SIDE), Image.Resampling.BILINEAR), np.float64)


def _pack_signs(grey: NDArray[np.float64]) -> NDArray[np.uint8]:
    return np.packbits(_DCT_BASIS @ grey @ _DCT_BASIS.T > 1e-6)  # Rounding errors of a zero have no stable sign.
