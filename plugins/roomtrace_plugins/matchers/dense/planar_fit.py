"""The dominant homography of a pair: the whole of a copy, or one flat object or overlay that two pictures share."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from roomtrace_plugins.matchers.dense.features import CELL_SIZE, DenseFeatures, Floats, Mask, sample_image
from roomtrace_plugins.matchers.dense.geometry import TRANSFER_TOLERANCE, apply_homography, fit_homography
from roomtrace_plugins.matchers.dense.refinement import align_windows
from roomtrace_plugins.matchers.dense.verified_matches import VerifiedMatches, find_visible_points

MIN_CORRELATION = 0.45  # Low enough for a translucent watermark.
MIN_INLIER_COUNT = 12  # Four points fit any homography, and a few more do by chance.
MIN_GUIDED_CORRELATION, MIN_GUIDED_SHARPNESS = 0.7, 0.08
MIN_OVERLAP = 0.25  # Of the visible part of each picture.

MIN_COPY_INLIER_FRACTION = 0.8  # Of the guided matches. Parallax takes more than the rest off any one homography.
MAX_COPY_MEDIAN_ERROR = 0.6  # Pixels.
MIN_COPY_AGREEMENT = 0.8  # Of the textured cells. The rest may hold a caption or a sticker.
MIN_VIEW_AGREEMENT = 0.6
MIN_VIEW_SHADING_CORRELATION = 0.85
MIN_CELL_CORRELATION = 0.6
SMOOTHING_SIGMA = 1.5  # So that a thumbnail agrees with its original.


class PlanarFit(NamedTuple):
    homography: Floats
    sources: Floats  # (n, 2) points of the questioned picture that it explains.
    targets: Floats
    sharpness: Floats  # (n,)
    is_view: bool  # It aligns the whole field of view that it implies, so it is no object or overlay within that.
    is_copy: bool  # It does so without any parallax.


def fit_plane(questioned: DenseFeatures, reference: DenseFeatures, matches: VerifiedMatches) -> PlanarFit | None:
    """Fit a homography to `matches`, then refit it by guided matching of every cell. None if too few points agree."""
    correlated = matches.features["correlation"] > MIN_CORRELATION
    initial = fit_homography(matches.sources[correlated], matches.targets[correlated], MIN_INLIER_COUNT)
    if initial is None:
        return None
    sources, targets, sharpness = _match_guided(questioned, reference, initial)
    homography = fit_homography(sources, targets, MIN_INLIER_COUNT)
    if homography is None:
        return None
    errors = np.linalg.norm(apply_homography(homography, sources) - targets, axis=1)
    inliers = (errors < TRANSFER_TOLERANCE) & find_visible_points(reference, targets)
    overlap = _find_overlap(questioned, reference, homography)
    is_view = is_copy = False
    if min(overlap.mean(), _find_overlap(reference, questioned, np.linalg.inv(homography)).mean()) >= MIN_OVERLAP:
        centres = questioned.centres[overlap]
        agreement = _compute_agreement(questioned, reference, centres, homography)
        is_exact = inliers.mean() >= MIN_COPY_INLIER_FRACTION and np.median(errors) <= MAX_COPY_MEDIAN_ERROR
        is_copy = bool(is_exact and agreement >= MIN_COPY_AGREEMENT)
        # Text over all of two rooms makes their edges agree, but not the light and dark areas behind it.
        shading = _correlate_shading(questioned, reference, centres, homography)
        is_view = is_copy or (agreement >= MIN_VIEW_AGREEMENT and shading >= MIN_VIEW_SHADING_CORRELATION)
    return PlanarFit(homography, sources[inliers], targets[inliers], sharpness[inliers], is_view, is_copy)


def _match_guided(
    questioned: DenseFeatures, reference: DenseFeatures, homography: Floats
) -> tuple[Floats, Floats, Floats]:
    """Search for each keypoint where `homography` predicts it. Return the sources, targets and sharpness found."""
    sources = questioned.keypoints[_find_overlap(questioned, reference, homography)]
    predicted = apply_homography(homography, sources)
    jacobians = (apply_homography(homography, sources[:, None] + np.eye(2)) - predicted[:, None]).mT
    targets, correlations, sharpness = align_windows(questioned, reference, sources, predicted, jacobians)
    found = (correlations > MIN_GUIDED_CORRELATION) & (sharpness > MIN_GUIDED_SHARPNESS)
    return sources[found], targets[found], sharpness[found]


def _find_overlap(source: DenseFeatures, target: DenseFeatures, homography: Floats) -> Mask:
    """Return which cells of `source` are mapped onto a visible part of `target`."""
    return find_visible_points(target, apply_homography(homography, source.centres))


def _compute_agreement(
    questioned: DenseFeatures, reference: DenseFeatures, centres: Floats, homography: Floats
) -> float:
    """Return the fraction of the textured cells at `centres` whose pixels correlate under `homography`."""
    steps = np.arange(-CELL_SIZE + 1, CELL_SIZE, 2) * 0.75
    points = centres[:, None] + np.stack(np.meshgrid(steps, steps), axis=2).reshape(-1, 2)
    ours = sample_image(ndimage.gaussian_filter(questioned.band_image, SMOOTHING_SIGMA), points)
    warped = apply_homography(homography, points)
    theirs = sample_image(ndimage.gaussian_filter(reference.band_image, SMOOTHING_SIGMA), warped)
    our_norms, their_norms = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    correlations = np.vecdot(ours, theirs) / (our_norms * their_norms + 1e-6)
    # The more textured half of either picture: flat cells correlate with nothing, even in a copy.
    is_textured = (our_norms >= np.median(our_norms)) | (their_norms >= np.median(their_norms))
    return float(np.mean(correlations[is_textured] > MIN_CELL_CORRELATION))


def _correlate_shading(
    questioned: DenseFeatures, reference: DenseFeatures, centres: Floats, homography: Floats
) -> float:
    ours = questioned.sample_colours(centres)[:, 0]
    theirs = reference.sample_colours(apply_homography(homography, centres))[:, 0]
    return float(np.mean((ours - ours.mean()) * (theirs - theirs.mean())) / (ours.std() * theirs.std() + 1e-6))
