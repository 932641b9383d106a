"""From the verified matches of a pair to its result, its score and its correspondences."""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from roomtrace import Correspondence, PairResult
from roomtrace_plugins.matchers.dense import confounders
from roomtrace_plugins.matchers.dense.features import CELL_SIZE, DenseFeatures, Floats
from roomtrace_plugins.matchers.dense.geometry import MIN_POINT_COUNT, apply_homography
from roomtrace_plugins.matchers.dense.parameters import EvidenceModel
from roomtrace_plugins.matchers.dense.planar_fit import PlanarFit, fit_plane
from roomtrace_plugins.matchers.dense.verified_matches import VerifiedMatches, find_matches

MIN_SCORE = -10.0
IDENTICAL_SCORE = 100.0
# Rooms are nearly symmetric, and a second attempt is a second chance of an error: a mirrored fit needs more evidence.
MIRROR_PENALTY = 0.5
# What must remain once a confounder is discounted: a part of the threshold, and a part of the pair's own evidence,
# since the matches that a large pattern or object leaves at its outline grow with it.
MIN_REMAINING_EVIDENCE = 0.3
MIN_REMAINING_FRACTION = 0.12
MIN_UNIQUE_FRACTION = 0.35
MIN_OUTER_EVIDENCE = 0.5
# Rooms of one layout share many weak matches. So each match beyond the first few must add this much evidence.
MIN_MEAN_WEIGHT, EXEMPT_MATCH_COUNT = 0.35, 30
MAX_IN_PLACE_SHIFT = 0.5 * CELL_SIZE
MAX_CORRESPONDENCES = 200
MIN_CORRELATION = 0.5
SPREAD_RADIUS = 5 * CELL_SIZE

TOO_FEW = "too few points agree"
LAYOUT = "the layout agrees, but details and colours do not"
PATTERN = "the points that agree lie on a repeating pattern"
OBJECT = "the points that agree lie on one object or overlay"


def decide_pair(
    questioned: DenseFeatures, reference: DenseFeatures, matches: VerifiedMatches | None, model: EvidenceModel
) -> PairResult:
    """Return the result of `matches`. The score is the base 2 logarithm of their evidence over `model.threshold`."""
    if matches is None:
        return _build_inconclusive(0, TOO_FEW)
    weights = model.compute_weights(matches.features)
    evidence = float(weights.sum()) / model.threshold
    if evidence < 1:
        return _build_inconclusive(evidence, TOO_FEW)
    plane = fit_plane(questioned, reference, matches)
    unique_fraction = confounders.discount_patterns(questioned, reference, matches, weights)
    is_pattern = unique_fraction < MIN_UNIQUE_FRACTION
    # Any two pieces of one wallpaper align everywhere too, but not with every part in its own position.
    if plane and plane.is_copy and (not is_pattern or _is_in_place(questioned, reference, plane)):
        points = _select_correspondences(questioned, reference, plane.sources, plane.targets, plane.sharpness)
        return PairResult(result="identical", score=IDENTICAL_SCORE, correspondences=points)
    if is_pattern:
        return _build_inconclusive(unique_fraction / MIN_UNIQUE_FRACTION, PATTERN)
    remaining = min(confounders.discount_object(matches, weights), confounders.discount_plane(matches, weights, plane))
    remaining_ratio = remaining / max(MIN_REMAINING_EVIDENCE / evidence, MIN_REMAINING_FRACTION)
    outer_evidence = evidence * confounders.discount_centre(questioned, reference, matches, weights)
    overlay_ratio = min(outer_evidence / MIN_OUTER_EVIDENCE, confounders.compute_overlay_ratio(matches, weights))
    if (ratio := min(remaining_ratio, overlay_ratio)) < 1:
        return _build_inconclusive(ratio, OBJECT)
    if weights.sum() < (required := MIN_MEAN_WEIGHT * (len(weights) - EXEMPT_MATCH_COUNT)):
        return _build_inconclusive(float(weights.sum()) / required, LAYOUT)
    correlations, sharpness = matches.features["correlation"], matches.features["sharpness"]
    precise = (matches.features["is_exact"] > 0) & (correlations > MIN_CORRELATION)
    if precise.sum() < MIN_POINT_COUNT:
        return _build_inconclusive(precise.sum() / MIN_POINT_COUNT, TOO_FEW)
    qualities = np.sqrt(weights) * correlations**2 * (sharpness + 0.01)
    sources, targets = matches.sources[precise], matches.targets[precise]
    if (ratio := confounders.compute_corner_ratio(questioned, reference, sources, targets)) < 1:
        return _build_inconclusive(ratio, OBJECT)
    points = _select_correspondences(questioned, reference, sources, targets, qualities[precise])
    return PairResult(result="consistent", score=round(math.log2(evidence), 3), correspondences=points)


class Attempt(NamedTuple):
    """The comparison in one orientation."""

    result: PairResult
    evidence: float  # Before any confounder was discounted.


def try_orientation(questioned: DenseFeatures, reference: DenseFeatures, model: EvidenceModel) -> Attempt:
    matches = find_matches(questioned, reference)
    evidence = float(model.compute_weights(matches.features).sum()) if matches else 0.0
    return Attempt(decide_pair(questioned, reference, matches, model), evidence)


def choose_orientation(unmirrored_attempt: Attempt, mirrored_attempt: Attempt) -> PairResult:
    """Return the better of two results, of which the second is that of the mirrored questioned picture.

    A confounder in the stronger orientation rules out both: the other sees its symmetric parts, too faintly to tell.
    """
    strongest = max(unmirrored_attempt, mirrored_attempt, key=lambda attempt: attempt.evidence).result
    if strongest.reason in (LAYOUT, PATTERN, OBJECT):
        return strongest
    unmirrored, mirrored = unmirrored_attempt.result, mirrored_attempt.result
    score = round(mirrored.score - MIRROR_PENALTY, 3)
    symmetric = unmirrored.result == mirrored.result == "consistent"
    if score < 0 or score <= unmirrored.score:
        return replace(unmirrored, symmetric=symmetric)
    points = (
        replace(point, questioned=(1 - point.questioned[0], point.questioned[1])) for point in mirrored.correspondences
    )
    return replace(mirrored, mirrored=True, symmetric=symmetric, score=score, correspondences=tuple(points))


def _build_inconclusive(ratio: float, reason: str) -> PairResult:
    """`ratio` is below 1: the fraction that was reached of the requirement that failed."""
    score = math.log2(max(ratio, 2**MIN_SCORE))
    return PairResult(result="inconclusive", score=min(round(score, 3), -0.001), reason=reason)


def _is_in_place(questioned: DenseFeatures, reference: DenseFeatures, plane: PlanarFit) -> bool:
    expected = (questioned.centres + 0.5) * reference.size / questioned.size - 0.5
    return bool(np.abs(apply_homography(plane.homography, questioned.centres) - expected).max() < MAX_IN_PLACE_SHIFT)


def _select_correspondences(
    questioned: DenseFeatures, reference: DenseFeatures, sources: Floats, targets: Floats, qualities: Floats
) -> tuple[Correspondence, ...]:
    """Order points greedily by their positive `qualities`, each lowering those of its neighbours."""
    distances, order = np.full(len(sources), float(SPREAD_RADIUS)), []
    for _ in range(min(len(sources), MAX_CORRESPONDENCES)):
        order.append(best := int((qualities * distances).argmax()))
        distances = np.minimum(distances, np.linalg.norm(sources - sources[best], axis=1))
    points = np.hstack([(sources[order] + 0.5) / questioned.size, (targets[order] + 0.5) / reference.size])
    return tuple(Correspondence((x, y), (u, v)) for x, y, u, v in points.tolist())
