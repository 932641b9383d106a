"""Agreement that different rooms can have: a repeating pattern, an overlay such as a watermark, or one object.

Each `discount_` function returns the fraction of a pair's evidence that remains when one of these is discounted.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from scipy.spatial.distance import cdist

from roomtrace_plugins.matchers.dense.features import CELL_SIZE, DenseFeatures, Floats, Mask
from roomtrace_plugins.matchers.dense.geometry import apply_homography
from roomtrace_plugins.matchers.dense.planar_fit import PlanarFit
from roomtrace_plugins.matchers.dense.refinement import NOISE_LEVEL
from roomtrace_plugins.matchers.dense.verified_matches import VerifiedMatches

OBJECT_RADIUS = 3.5 * CELL_SIZE  # A disc of a quarter of the picture's width. `discount_plane` covers larger ones.
PLANE_MARGIN = 2 * CELL_SIZE  # Descriptors this near to an object still describe it.
PLANE_TOLERANCE = 5.0  # Pixels. A match on an edge slides along it.
MIN_PLANE_CORRELATION = 0.7

MAX_CONTRAST_ERROR = -0.6  # Natural logarithm: the colours around the matches differ by 55% of their own contrast.

MAX_CORNER_FRACTION = 0.7  # Of the reported points.
CORNER_OFFSET = 0.25  # From the centre, in fractions of each side: a corner is the outer sixteenth of a picture.

CENTRE_RADIUS, MAX_CENTRE_SHIFT = 0.4, 0.2  # Of the short side. The shift allows for a crop after the stamp.

PATTERN_STEP = 3  # Patterns are sought in an image that is reduced by this factor.
PATTERN_WINDOW = 11
MIN_REPEAT_CORRELATION = 0.75
MIN_REPEAT_COUNT = 3  # A pair of lamps or pillows is no pattern.
MAX_TESTED_MATCHES = 96


def discount_object(matches: VerifiedMatches, weights: Floats) -> float:
    """Discount the disc that holds the largest part of `weights`, in whichever picture that part is larger."""
    discs = ((cdist(points, points) < OBJECT_RADIUS) @ weights for points in (matches.sources, matches.targets))
    return float(1 - max(disc.max() for disc in discs) / weights.sum())


def discount_plane(matches: VerifiedMatches, weights: Floats, plane: PlanarFit | None) -> float:
    """Discount the surroundings of the points on `plane`, unless it is the whole view."""
    if plane is None or plane.is_view:
        return 1.0
    # The plane's own points are corners. Its edges and plain parts show only in the matches that it explains.
    errors = np.linalg.norm(apply_homography(plane.homography, matches.sources) - matches.targets, axis=1)
    is_on_plane = (errors < PLANE_TOLERANCE) & (matches.features["correlation"] > MIN_PLANE_CORRELATION)
    points = np.vstack([plane.sources, matches.sources[is_on_plane]])
    is_elsewhere = cdist(matches.sources, points).min(axis=1, initial=np.inf) >= PLANE_MARGIN
    return float(weights[is_elsewhere].sum() / weights.sum())


def discount_centre(
    questioned: DenseFeatures, reference: DenseFeatures, matches: VerifiedMatches, weights: Floats
) -> float:
    """Discount the matches that have one position near the centre of both pictures, where a site stamps a watermark."""
    offsets = np.stack(
        [
            (points - features.size / 2) / features.size.min()
            for points, features in ((matches.sources, questioned), (matches.targets, reference))
        ]
    )
    is_central = np.linalg.norm(offsets, axis=2).min(axis=0) < CENTRE_RADIUS
    is_stationary = np.linalg.norm(offsets[0] - offsets[1], axis=1) < MAX_CENTRE_SHIFT
    return float(weights[~(is_central & is_stationary)].sum() / weights.sum())


def compute_overlay_ratio(matches: VerifiedMatches, weights: Floats) -> float:
    """Return a ratio below 1 if the matches lie on a translucent overlay: its lines agree, and not what is behind."""
    return float(np.exp(MAX_CONTRAST_ERROR - np.average(matches.features["contrast_error"], weights=weights)))


def compute_corner_ratio(
    questioned: DenseFeatures, reference: DenseFeatures, sources: Floats, targets: Floats
) -> float:
    """Return a ratio below 1 if most points lie in one disc in the same corner of both pictures, as on a logo."""
    discs = cdist(sources, sources) < OBJECT_RADIUS
    in_disc = discs[discs.sum(axis=1).argmax()]
    offsets = np.array(
        [sources[in_disc].mean(axis=0) / questioned.size, targets[in_disc].mean(axis=0) / reference.size]
    )
    offsets -= 0.5
    is_same_corner = (offsets[0] * offsets[1] > 0).all() and np.abs(offsets).min() > CORNER_OFFSET
    return MAX_CORNER_FRACTION / float(in_disc.mean()) if is_same_corner else 1.0


def discount_patterns(
    questioned: DenseFeatures, reference: DenseFeatures, matches: VerifiedMatches, weights: Floats
) -> float:
    """Discount the matches whose window recurs elsewhere in either picture. An even sample of them is tested."""
    sample = np.s_[:: -(-len(weights) // MAX_TESTED_MATCHES)]
    repeated = _find_repeated(questioned, matches.sources[sample]) | _find_repeated(reference, matches.targets[sample])
    return float(weights[sample][~repeated].sum() / weights[sample].sum())


def _find_repeated(features: DenseFeatures, points: Floats) -> Mask:
    """Return which `points` have a window that correlates with `MIN_REPEAT_COUNT` other cells of their own picture.

    Cells in line with the point are not counted, because every point of a straight edge is like the others.
    """
    reduced = ndimage.gaussian_filter(features.band_image, PATTERN_STEP / 2)[::PATTERN_STEP, ::PATTERN_STEP]
    windows = sliding_window_view(np.pad(reduced, PATTERN_WINDOW // 2), (PATTERN_WINDOW, PATTERN_WINDOW))
    height, width = reduced.shape
    windows = windows.reshape(height * width, -1)
    windows = windows / np.sqrt(np.vecdot(windows, windows) + (NOISE_LEVEL * PATTERN_WINDOW) ** 2 / 4)[:, None]
    columns, rows = np.rint(points / PATTERN_STEP).astype(np.intp).clip(0, (width - 1, height - 1)).T
    point_indices, positions = np.nonzero(windows[rows * width + columns] @ windows.T > MIN_REPEAT_CORRELATION)
    repeats = np.column_stack(np.divmod(positions, width))[:, ::-1] * PATTERN_STEP
    return np.array([_is_lattice(repeats[point_indices == index] - point) for index, point in enumerate(points)])


def _is_lattice(offsets: Floats) -> bool:
    """Return whether `MIN_REPEAT_COUNT` cells hold some of `offsets` that lie off the main line through the origin."""
    if len(offsets) <= MIN_REPEAT_COUNT:
        return False
    normal = np.linalg.eigh(offsets.T @ offsets).eigenvectors[:, 0]
    off_line = offsets[np.abs(offsets @ normal) > CELL_SIZE]
    return len(np.unique(off_line // (2 * CELL_SIZE), axis=0)) >= MIN_REPEAT_COUNT
