"""Extract a perceptual palette: the most distinct colours of a picture, with their shares."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace import Swatch

GRID_SIDE = 64  # Pixels are sampled, never averaged: a blend is not a colour of the room.
MAX_SWATCHES = 8
MIN_SEED_SHARE = 0.0006  # A colour cell with a smaller share is noise, and seeds no swatch.
MIN_DISTANCE = 0.05  # Colours closer than this, in the space of `_compute_cell_colours`, share a swatch.


def extract_palette(image: Image.Image, ignored: NDArray[np.bool_] | None = None) -> tuple[Swatch, ...]:
    """Return the colours of the RGB `image`, largest share first. `ignored` is a mask of any size over the image."""
    sample = image.resize((GRID_SIDE, GRID_SIDE), Image.Resampling.NEAREST)
    pixels = np.asarray(sample).reshape(-1, 3).T.astype(np.uint16, "C")
    if ignored is not None and ignored.any():
        rows, columns = ((np.arange(GRID_SIDE) * 2 + 1) * length // (2 * GRID_SIDE) for length in ignored.shape)
        pixels = pixels.compress(~ignored[rows][:, columns].ravel(), axis=1)
    if not pixels.size:
        return ()

    red, green, blue = pixels >> 4
    cells = red << 8 | green << 4 | blue
    labels = _cluster_cells(np.bincount(cells)).take(cells)

    # A swatch is the median of its pixels, so the anti-aliased edge of a flat colour cannot shift it.
    # For 16-bit integers the stable sort is a radix sort, several times faster than the default.
    counts = np.bincount(labels)
    medians = np.sort(labels << 8 | pixels, kind="stable")[:, counts.cumsum() - counts // 2 - 1] & 255
    swatches = map(Swatch.of, *medians.tolist(), (counts / len(cells)).tolist(), strict=True)
    return tuple(sorted(swatches, key=lambda swatch: -swatch.share))


def _cluster_cells(counts: NDArray[np.intp]) -> NDArray[np.uint16]:
    """Return a swatch label for each colour cell, by weighted farthest-point sampling from the most frequent one.

    The weight is the square root of the pixel count, so a small red cushion gets a swatch before a third shade of wall.
    """
    cells = np.flatnonzero(counts)
    colours, cell_counts = _compute_cell_colours().take(cells, axis=1), counts[cells]
    weights = np.sqrt(cell_counts, dtype=np.float32) * (cell_counts >= MIN_SEED_SHARE * cell_counts.sum())
    distances = []
    min_distances = np.full(len(cells), np.inf, np.float32)
    seed = cell_counts.argmax()
    for _ in range(MAX_SWATCHES):
        distances.append(np.square(colours - colours[:, seed, None]).sum(axis=0))
        min_distances = np.minimum(min_distances, distances[-1])
        priorities = weights * (min_distances - MIN_DISTANCE**2)
        seed = priorities.argmax()
        if priorities[seed] <= 0:
            break
    labels = np.zeros(len(counts), np.uint16)
    labels[cells] = np.argmin(distances, axis=0)
    return labels


@cache
def _compute_cell_colours() -> NDArray[np.float32]:
    """Return the centres of 16 x 16 x 16 sRGB cells in Oklab (3, 4096), with chroma doubled against shading."""
    levels = (np.indices((16, 16, 16)).reshape(3, -1) * 16 + 7.5) / 255
    linear = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    to_lms = np.array([[0.41222, 0.53633, 0.05145], [0.21190, 0.68070, 0.10740], [0.08830, 0.28172, 0.62998]])
    to_oklab = np.array([[0.21045, 0.79362, -0.00407], [1.97800, -2.42859, 0.45059], [0.02590, 0.78277, -0.80868]])
    return np.array(to_oklab @ np.cbrt(to_lms @ linear) * [[1], [2], [2]], np.float32)
