"""Illumination-normalized histograms of a picture's colours, colour differences, textures and edges.

All are invariant to mirroring, and none resolves detail fine enough to identify a camera or a codec.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from PIL import Image

from roomtrace_plugins.methods.image_ops import (
    BinIndices,
    PixelMask,
    Planes,
    blur_planes,
    convert_to_opponent,
    dilate_mask,
    quantize_signed,
    quantize_uniform,
    resize_to_planes,
)

SIDE = 64
FINE_BINS = 16, 24, 24  # Pixels are counted in these bins, which are then soft-assigned to far fewer.
ROW_INDICES = np.indices((SIDE, SIDE))[0]
ROW_BANDS = (ROW_INDICES * 4 // SIDE).astype(np.int16)
ROW_FRACTIONS = (ROW_INDICES / (SIDE - 1)).astype(np.float32)
NEIGHBOUR_OFFSETS = [(y, x) for y in range(3) for x in range(3) if (y, x) != (1, 1)]
BIT_VALUES = (1 << np.arange(8)).astype(np.uint8)
IS_INNER_COLUMN = np.pad(np.ones(SIDE - 2, np.float32), 1)

# From an sRGB level to the cube root of linear light. An illuminant's colour still multiplies each channel.
CUBE_ROOT_LUT = (((np.arange(256) / 255 + 0.055) / 1.055) ** 0.8).astype(np.float32)


def compute_histograms(image: Image.Image, ignored: PixelMask | None = None) -> Planes:
    """Return the concatenated histograms of `image`, each Hellinger-normalized. `ignored` is a mask of any size."""
    weights = np.ones((SIDE, SIDE), np.float32)
    if ignored is not None and ignored.any():
        coverage = Image.fromarray(ignored).convert("L").resize((SIDE, SIDE), Image.Resampling.BOX)
        weights -= dilate_mask(np.asarray(coverage) > 0)  # A pixel's gradient and pattern depend on its neighbours.
    planes = CUBE_ROOT_LUT.take(resize_to_planes(image, SIDE, Image.Resampling.BOX))
    return np.concatenate(
        [np.sqrt(counts / max(float(counts.sum()), 1e-9)) for counts in _iter_histograms(planes, weights)],
        dtype=np.float32,
    )


def _iter_histograms(rgb: Planes, weights: Planes) -> Iterator[Planes]:
    normalized_weights = (weights / max(float(weights.sum()), 1)).ravel()

    def compute_means(planes: Planes) -> Planes:
        means: Planes = planes.reshape(-1, SIDE * SIDE) @ normalized_weights
        return means[:, None, None] + 1e-6

    # Grey-world normalization removes the colour of a single illuminant.
    balanced = rgb / compute_means(rgb)
    colours = convert_to_opponent(balanced)
    ratios = np.stack([np.log(colours[0] + 0.06), *colours[1:] / (colours[0] + 0.12)])
    gradient_y, gradient_x = np.gradient(ratios[0])
    magnitude = np.sqrt(gradient_y * gradient_y + gradient_x * gradient_x)
    detail = weights * np.minimum(magnitude, 0.15)  # Furnishings distinguish rooms, and bare walls do not.
    yield _count_soft(_quantize_colours(colours[0] / 1.56, colours[1] * 8, colours[2] * 5.6), detail, (6, 9, 9))

    # Normalizing contrast and saturation removes most photo filters.
    centred = balanced - 1
    tone, red, yellow = convert_to_opponent(np.asarray(centred / np.sqrt(compute_means(np.square(centred)))))
    saturation = np.sqrt(compute_means(red * red + yellow * yellow))[0] + 0.02
    bins = _quantize_colours(tone / 5 + 0.55, red * (1.2 / saturation), yellow * (0.7 / saturation))
    yield _count_soft(bins, detail, (6, 9, 9))

    # Dividing by the local mean removes uneven light. The two histograms weight the floor and the ceiling.
    local = convert_to_opponent(balanced * blur_planes(weights, 14) / (blur_planes(balanced * weights, 14) + 1e-9))
    bins = _quantize_colours(local[0] / 1.56, local[1] * 10, local[2] * 7)
    for height in ROW_FRACTIONS, 1 - ROW_FRACTIONS:
        yield _count_soft(bins, weights * height * height * height, (4, 7, 7))

    yield _count_differences(ratios, weights)
    yield _count_ternary_patterns(ratios[0], weights, 0.03)
    yield _count_ternary_patterns(ratios[2], weights, 0.012)

    # Edges by magnitude and orientation, for each horizontal band and each tone.
    orientations = quantize_uniform(np.arctan2(gradient_y, np.abs(gradient_x)) / np.pi + 0.5, 7)
    edges = quantize_uniform(np.tanh(magnitude * 8), 5) * 7 + orientations
    bins = (edges * 4 + ROW_BANDS) * 3 + quantize_uniform(tone / 2.4 + 0.5, 3)
    yield _count_bins(bins, weights, 5 * 7 * 4 * 3)


def _count_differences(ratios: Planes, weights: Planes) -> Planes:
    """Count the colour steps from the darker to the lighter of two nearby pixels, which no illuminant changes."""
    steps = np.concatenate([ratios[:, 2:] - ratios[:, :-2], (ratios[:, :, 2:] - ratios[:, :, :-2]).mT], axis=1)
    pair_weights = np.concatenate([weights[2:] * weights[:-2], (weights[:, 2:] * weights[:, :-2]).T])
    steps *= np.sign(steps[0])
    return _count_soft(_quantize_colours(np.tanh(steps[0] * 2), steps[1] * 14, steps[2] * 10), pair_weights, (5, 7, 7))


def _count_ternary_patterns(plane: Planes, weights: Planes, margin: float) -> Planes:
    """Count local ternary patterns: the neighbours that exceed a pixel by `margin`, and those that far below it."""
    # Flat slices are contiguous and so faster. The border pixels that they include get a weight of 0.
    pixels, start, end = plane.ravel(), SIDE + 1, SIDE * SIDE - SIDE - 1
    steps = np.empty((len(NEIGHBOUR_OFFSETS), end - start), np.float32)
    for (y, x), row in zip(NEIGHBOUR_OFFSETS, steps, strict=True):
        np.subtract(pixels[y * SIDE + x :][: end - start], pixels[start:end], out=row)
    inner_weights = (weights * IS_INNER_COLUMN).ravel()[start:end]
    patterns = (np.einsum("ij,i->j", flags.view(np.uint8), BIT_VALUES) for flags in (steps > margin, steps < -margin))
    return np.concatenate([_build_mirror_matrix() @ _count_bins(pattern, inner_weights, 256) for pattern in patterns])


@cache
def _build_mirror_matrix() -> Planes:
    """Return a matrix that adds the counts of each 8-bit pattern and its mirror image."""
    patterns = np.arange(256)
    mirrored = sum(
        (patterns >> bit & 1) << NEIGHBOUR_OFFSETS.index((y, 2 - x)) for bit, (y, x) in enumerate(NEIGHBOUR_OFFSETS)
    )
    representatives = np.minimum(patterns, mirrored)
    return np.array(np.unique(representatives)[:, None] == representatives, np.float32)


def _quantize_colours(lightness: Planes, red: Planes, yellow: Planes) -> BinIndices:
    """Return flat indices into `FINE_BINS`."""
    indices = quantize_uniform(lightness, FINE_BINS[0]) * FINE_BINS[1] + quantize_signed(red, FINE_BINS[1])
    return indices * FINE_BINS[2] + quantize_signed(yellow, FINE_BINS[2])


def _count_soft(bins: BinIndices, weights: Planes, shape: tuple[int, int, int]) -> Planes:
    """Count the fine `bins`, and reduce the counts to `shape` by trilinear soft assignment."""
    first, second, third = map(_build_assignment_matrix, FINE_BINS, shape, strict=True)
    counts = _count_bins(bins, weights, FINE_BINS[0] * FINE_BINS[1] * FINE_BINS[2]).reshape(FINE_BINS[0], -1)
    reduced: Planes = second @ (first @ counts).reshape(-1, *FINE_BINS[1:]) @ third.T
    return reduced.ravel()


@cache
def _build_assignment_matrix(fine_count: int, coarse_count: int) -> Planes:
    """Return a matrix that divides each fine bin between the two nearest coarse bins."""
    positions = (np.arange(fine_count) + 0.5) / fine_count * (coarse_count - 1)
    return np.array(np.maximum(1 - np.abs(positions - np.arange(coarse_count)[:, None]), 0), np.float32)


def _count_bins(bins: BinIndices, weights: Planes, bin_count: int) -> Planes:
    return np.bincount(bins.ravel(), weights.ravel(), bin_count).astype(np.float32)
