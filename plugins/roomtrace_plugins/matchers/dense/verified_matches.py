"""The matches of two pictures that one epipolar geometry explains, each with the features that its weight needs."""

from typing import NamedTuple

import numpy as np

from roomtrace_plugins.matchers.dense.coarse_matching import match_cells
from roomtrace_plugins.matchers.dense.features import CELL_SIZE, DenseFeatures, Floats, Mask, sample_image
from roomtrace_plugins.matchers.dense.geometry import EPIPOLAR_TOLERANCE, MIN_POINT_COUNT, compute_epipolar_errors
from roomtrace_plugins.matchers.dense.refinement import align_windows, build_offsets

INLIER_TOLERANCE = 2 * EPIPOLAR_TOLERANCE
COLOUR_OFFSETS = build_offsets(1).reshape(-1, 2) * 5  # Nine samples, 7 pixels apart.


class VerifiedMatches(NamedTuple):
    sources: Floats  # (n, 2) positions in the questioned picture.
    targets: Floats  # (n, 2) positions in the reference.
    features: dict[str, Floats]  # Each of shape (n,).


def find_matches(questioned: DenseFeatures, reference: DenseFeatures) -> VerifiedMatches | None:
    """Match cells, refine the matches on pixels, and keep the epipolar inliers. None if too few remain."""
    if min(len(questioned.cells), len(reference.cells)) < MIN_POINT_COUNT:
        return None
    coarse = match_cells(questioned, reference)
    if len(coarse.indices) < MIN_POINT_COUNT:
        return None
    sources = questioned.keypoints[coarse.indices]
    targets, correlations, sharpness = align_windows(questioned, reference, sources, coarse.targets, coarse.affines)
    errors = compute_epipolar_errors(sources, targets)
    inliers = (errors < INLIER_TOLERANCE) & find_visible_points(reference, targets)
    if inliers.sum() < MIN_POINT_COUNT:
        return None
    _, residual, semantic = (
        np.vecdot(ours[coarse.indices], theirs[coarse.reference_indices], dtype=np.float32)
        for ours, theirs in zip(questioned.descriptors, reference.descriptors, strict=True)
    )
    features = {
        "margin": coarse.margins,
        "residual_similarity": residual,
        "semantic_similarity": semantic,
        "correlation": correlations,
        "sharpness": np.sqrt(sharpness),
        "refinement_shift": np.linalg.norm(targets - coarse.targets, axis=1) / CELL_SIZE,
        "is_exact": (errors < EPIPOLAR_TOLERANCE).astype(np.float32),
        **_compare_colours(
            questioned.sample_colours(sources[:, None] + COLOUR_OFFSETS),
            reference.sample_colours(targets[:, None] + COLOUR_OFFSETS @ coarse.affines.mT),
        ),
    }
    features = {name: row[inliers] for name, row in features.items()}
    # A good match among poor ones is more often chance, so each also has the means of its pair.
    means = {f"mean_{name}": np.full_like(row, row.mean()) for name, row in features.items()}
    return VerifiedMatches(sources[inliers], targets[inliers], features | means)


def find_visible_points(features: DenseFeatures, points: Floats) -> Mask:
    """Return which of `points` lie inside the picture and outside its masks."""
    return sample_image(features.visible.astype(np.float32), points) > 0.999


def _compare_colours(questioned: Floats, reference: Floats) -> dict[str, Floats]:
    """Compare (n, samples, 3) colours. The median difference over all matches is the lighting, and is removed.

    The constants keep the logarithms away from differences that are only noise.
    """
    differences = questioned - reference
    means = differences.mean(axis=1)
    mean_errors = np.abs(means - np.median(means, axis=0))
    both = np.stack([questioned, reference])
    contrasts = np.abs(both - both.mean(axis=2, keepdims=True)).sum(axis=(0, 2, 3))
    chroma = both[..., 1:] - np.median(both[..., 1:], axis=(1, 2), keepdims=True)
    return {
        "lightness_error": np.log(mean_errors[:, 0] + 0.05),
        "chroma_error": np.log(mean_errors[:, 1:].sum(axis=1) + 0.03),
        "contrast_error": np.log((np.abs(differences - means[:, None]).sum(axis=(1, 2)) + 0.2) / (contrasts + 0.2)),
        "saturation": np.log(np.abs(chroma).mean(axis=(2, 3)).min(axis=0) + 0.03),
    }
