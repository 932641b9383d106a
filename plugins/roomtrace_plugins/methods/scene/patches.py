"""A picture's patches or regions as they are compared: descriptor, colour and position."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from PIL import Image

from roomtrace_plugins.methods.colour_histograms import CUBE_ROOT_LUT
from roomtrace_plugins.methods.image_ops import OPPONENT_MATRIX
from roomtrace_plugins.methods.scene.backbone import PatchMask
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray

# For lightness, red against green, and yellow against blue: thresholds that span the colours of rooms.
COLOUR_THRESHOLDS = np.linspace([-0.9, -0.12, -0.15], [0.4, 0.23, 0.35], 16).T
COLOUR_BIT_COUNT = COLOUR_THRESHOLDS.size
COLOUR_BIT_WEIGHT = 0.05  # Relative to a descriptor of unit length.
BURSTINESS_WIDTH = 0.15  # Patches whose cosine is within about this of 1 count as repeats.
MIN_EXPONENT = -30  # Subnormal floats are slow.


@dataclass(frozen=True)
class Patches:
    descriptors: FloatArray  # Unit vectors, (count, descriptor_length).
    colours: FloatArray  # Opponent colours with the illuminant divided out, (count, 3).
    centres: FloatArray  # x and y in fractions of the picture, (count, 2).

    @classmethod
    def from_grid(cls, projected_tokens: FloatArray, grid_colours: FloatArray, visible: PatchMask) -> Self:
        """`projected_tokens` has a row for each true cell of `visible`; `grid_colours` covers the whole grid."""
        centres = ((np.argwhere(visible) + 0.5) / visible.shape)[:, ::-1].astype(np.float32)
        colours = _remove_illuminant(grid_colours[visible])
        return cls(normalize_l2(projected_tokens), colours, centres)

    @cached_property
    def cosines(self) -> FloatArray:
        """The (count, count) cosines of the descriptors."""
        return np.asarray(self.descriptors @ self.descriptors.T)

    def encode_colours(self) -> Array:
        """Return thermometer codes, (count, COLOUR_BIT_COUNT), whose Hamming distance grows with colour distance."""
        return (self.colours[:, :, None] > COLOUR_THRESHOLDS).reshape(-1, COLOUR_BIT_COUNT)

    def build_probes(self) -> FloatArray:
        """Return the query side of the asymmetric product with a region's bits: descriptors, then colour signs."""
        colour_signs = np.where(self.encode_colours(), COLOUR_BIT_WEIGHT, -COLOUR_BIT_WEIGHT)
        return np.hstack([self.descriptors, colour_signs], dtype=np.float32)

    def compute_weights(self, power: float) -> FloatArray:
        """Return burstiness weights that sum to 1. Repeats share a weight, so a carpet does not outvote a lamp."""
        similarities = np.exp((self.cosines - 1) / BURSTINESS_WIDTH)
        weights: FloatArray = 1 / similarities.sum(axis=1) ** power
        return np.asarray(weights / weights.sum())

    def build_context_kernel(self, sigma: float) -> FloatArray:
        """Return a (count, count) matrix whose columns average over the near and similar patches of each patch.

        One patch can match by chance. A headboard matches with all of its patches.
        """
        squared_distances = np.square(self.centres[:, None] - self.centres).sum(axis=2)
        exponents = self.cosines - squared_distances / (2 * sigma**2)
        kernel = np.exp(np.maximum(exponents, MIN_EXPONENT))
        return np.asarray(kernel / kernel.sum(axis=0))


def compute_patch_colours(image: Image.Image, grid: tuple[int, ...]) -> FloatArray:
    """Return the cube root of each cell's linear RGB, of shape (*grid, 3)."""
    return CUBE_ROOT_LUT.take(np.asarray(image.resize((grid[1], grid[0]), Image.Resampling.BOX), np.uint8))


def normalize_l2(vectors: FloatArray) -> FloatArray:
    lengths = np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]
    normalized: FloatArray = vectors / np.maximum(lengths, np.float32(1e-12))
    return normalized


def _remove_illuminant(colours: FloatArray) -> FloatArray:
    """Estimate the picture's white by a Minkowski mean (shades of grey), and divide it out."""
    white = (colours**8).mean(axis=0) ** (1 / 8)
    lightness, red, yellow = OPPONENT_MATRIX @ (colours / (0.85 * white)).T
    return np.stack([np.log(lightness + 0.06), red / (lightness + 0.12), yellow / (lightness + 0.12)], axis=1)
