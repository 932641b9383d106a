"""Robust two-view geometry, by PoseLib's locally optimised RANSAC. Its seed is fixed, so results are repeatable."""

import numpy as np
import poselib

from roomtrace_plugins.matchers.dense.features import Floats

MIN_POINT_COUNT = 8
EPIPOLAR_TOLERANCE = 1.5  # Pixels of Sampson distance.
TRANSFER_TOLERANCE = 2.5
RANSAC_OPTIONS = {"min_iterations": 100, "max_iterations": 500, "seed": 0}
REFINEMENT_OPTIONS = {"max_iterations": 10}


def compute_epipolar_errors(sources: Floats, targets: Floats) -> Floats:
    """Fit a fundamental matrix to `MIN_POINT_COUNT` or more point pairs, and return each one's Sampson distance."""
    options = RANSAC_OPTIONS | {"max_epipolar_error": EPIPOLAR_TOLERANCE}
    fundamental, _ = poselib.estimate_fundamental(sources, targets, options, REFINEMENT_OPTIONS)
    target_lines, source_lines = _to_homogeneous(sources) @ fundamental.T, _to_homogeneous(targets) @ fundamental
    gradients = np.linalg.norm(np.hstack([target_lines[:, :2], source_lines[:, :2]]), axis=1)
    residuals = np.abs(np.vecdot(target_lines, _to_homogeneous(targets)))
    return np.asarray(np.divide(residuals, gradients, out=np.full(len(sources), np.inf), where=gradients > 0))


def fit_homography(sources: Floats, targets: Floats, min_inlier_count: int) -> Floats | None:
    """Return the (3, 3) homography that explains the largest number of point pairs, or None if they are too few."""
    if len(sources) < min_inlier_count:
        return None
    options = RANSAC_OPTIONS | {"max_reproj_error": TRANSFER_TOLERANCE}
    homography, statistics = poselib.estimate_homography(sources, targets, options, REFINEMENT_OPTIONS)
    is_valid = statistics["num_inliers"] >= min_inlier_count and np.isfinite(homography).all()
    return np.asarray(homography) if is_valid and np.linalg.matrix_rank(homography) == 3 else None


def apply_homography(homography: Floats, points: Floats) -> Floats:
    """Map `points` of shape (..., 2)."""
    mapped = _to_homogeneous(points) @ homography.T
    return np.asarray(mapped[..., :2] / np.where(mapped[..., 2:] == 0, 1e-12, mapped[..., 2:]))


def _to_homogeneous(points: Floats) -> Floats:
    return np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)
