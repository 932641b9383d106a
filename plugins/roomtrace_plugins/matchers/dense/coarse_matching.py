"""Cell-level matches: mutual nearest descriptors, filtered by local affine consistency."""

from typing import NamedTuple

import numpy as np

from roomtrace_plugins.matchers.dense.features import CELL_SIZE, DenseFeatures, Floats, Indices, Mask

SOFTMAX_TEMPERATURE = 0.08
NEIGHBOUR_COUNT = 14
HYPOTHESIS_NEIGHBOUR_COUNT = 9  # Each pair of a match's nearest neighbours defines one affine hypothesis.
NEIGHBOUR_RADIUS = 6 * CELL_SIZE
AFFINE_TOLERANCE = 0.6 * CELL_SIZE
MIN_SUPPORT = 4  # Neighbours that fit a hypothesis, including the two that define it.
MAX_SCALE = 3.0
MAX_SKEW = 0.5  # Anti-conformal over conformal part: 0.5 stretches one direction three times as much as the other.
MAX_ROTATION = np.radians(50)


class CoarseMatches(NamedTuple):
    indices: Indices  # (n,) cells of the questioned picture.
    reference_indices: Indices  # (n,) their nearest cells of the reference.
    targets: Floats  # (n, 2) positions in the reference of the questioned cells' keypoints.
    similarities: Floats  # (n,) descriptor cosines.
    margins: Floats  # (n,) lead over the best descriptor that is not adjacent to the match.
    affines: Floats  # (n, 2, 2) local maps of questioned offsets to reference offsets.


def match_cells(questioned: DenseFeatures, reference: DenseFeatures) -> CoarseMatches:
    """Return the mutual nearest neighbours whose surrounding matches fit one orientation-preserving affine map."""
    similarities = questioned.descriptors.appearance @ reference.descriptors.appearance.T
    nearest = similarities.argmax(axis=1)
    indices = np.flatnonzero(similarities.argmax(axis=0)[nearest] == np.arange(len(nearest)))
    rows, nearest = similarities[indices], nearest[indices]
    best = rows.max(axis=1)
    adjacent = _find_adjacent(reference.cells[nearest], reference.cells)
    weights = np.exp((rows - best[:, None]) / SOFTMAX_TEMPERATURE) * adjacent
    sources, targets = questioned.centres[indices], weights @ reference.centres / weights.sum(axis=1, keepdims=True)
    margins = best - np.where(adjacent, -1, rows).max(axis=1)
    affines, supports = _fit_local_affines(sources, targets)
    targets += np.matvec(affines, questioned.keypoints[indices] - sources)
    kept = supports >= MIN_SUPPORT
    return CoarseMatches(indices[kept], nearest[kept], targets[kept], best[kept], margins[kept], affines[kept])


def _find_adjacent(cells: Indices, all_cells: Indices) -> Mask:
    x, y = (np.abs(cells[:, axis, None] - all_cells[:, axis]) <= 1 for axis in (0, 1))
    return np.asarray(x & y)


def _fit_local_affines(sources: Floats, targets: Floats) -> tuple[Floats, Indices]:
    """Fit an affine map around each match by exhaustive consensus among its neighbours, then by least squares.

    Returns the (n, 2, 2) maps and how many neighbours fit each. Offsets are complex numbers, and a map is
    `w = a * z + b * conj(z)`: `a` rotates and scales, `b` skews.
    """
    count = len(sources)
    if count <= NEIGHBOUR_COUNT:
        return np.zeros((count, 2, 2)), np.zeros(count, np.intp)
    z, w = ((points @ [1, 1j]).astype(np.complex64) for points in (sources, targets))
    distances = np.maximum(np.abs(z[:, None] - z), np.abs(w[:, None] - w) / 2)
    neighbours = np.argsort(distances, axis=1, kind="stable")[:, 1 : NEIGHBOUR_COUNT + 1]
    z, w = z[neighbours] - z[:, None], w[neighbours] - w[:, None]
    first, second = np.triu_indices(HYPOTHESIS_NEIGHBOUR_COUNT, 1)
    determinants = z[:, first] * z[:, second].conj() - z[:, second] * z[:, first].conj()
    is_regular = np.abs(determinants) > 1
    determinants = np.where(is_regular, determinants, 1)
    a = (w[:, first] * z[:, second].conj() - w[:, second] * z[:, first].conj()) / determinants
    b = (z[:, first] * w[:, second] - z[:, second] * w[:, first]) / determinants
    is_plausible = is_regular & (np.abs(b) < MAX_SKEW * np.abs(a)) & (np.abs(np.angle(a)) < MAX_ROTATION)
    is_plausible &= (np.abs(a) < MAX_SCALE) & (np.abs(a) > 1 / MAX_SCALE)
    errors = np.abs(a[..., None] * z[:, None] + b[..., None] * z[:, None].conj() - w[:, None])
    fits = (errors < AFFINE_TOLERANCE) & is_plausible[..., None] & (np.abs(z) < NEIGHBOUR_RADIUS)[:, None]
    inliers = fits[np.arange(count), fits.sum(axis=2).argmax(axis=1)]
    x, y = (np.stack([offsets.real, offsets.imag], axis=2) * inliers[..., None] for offsets in (z, w))
    return np.linalg.solve(x.mT @ x + np.eye(2), x.mT @ y).mT, inliers.sum(axis=1)
