"""Fitting the logistic models and thresholds of leads and groups, on places that were held out of the metrics.

Under a metric that was fitted on a place, its photographs match far better than a new place's will.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from roomtrace import Codes, Description, Gallery, Match, Method, Picture, Purpose
from roomtrace.analysis.clustering import cluster_files
from roomtrace.analysis.lead_classification import RANKING_DEPTH
from roomtrace.analysis.rank_fusion import fuse_scores
from roomtrace_plugins.methods.scene.manifest import ModelManifest
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray
from roomtrace_plugins.methods.scene.patches import Patches
from roomtrace_plugins.methods.scene.regions import match_patches
from roomtrace_plugins.methods.scene.reranking import RegionReranker
from roomtrace_plugins.methods.scene.scoring_features import (
    compute_link_features,
    compute_link_probabilities,
    compute_pair_features,
    compute_score_features,
    compute_standing_features,
    stack_features,
)

NEIGHBOUR_COUNT = 8
VISIT_SIZES = 2, 2, 3
SIMULATED_CASE_COUNT = 4
MIN_GROUP_PRECISION = 0.92  # Of the pairs of pictures that share a group.
# The fractions of rooms that may get a strong lead, and any lead, when their own place is removed. Many of the first
# are to another flat of the same building, which `train` lists as another place.
FALSE_LEAD_RATES = 0.018, 0.12


class Query(NamedTuple):
    """A version of a held-out photograph."""

    row: int
    codes: Codes
    patches: Patches


def fit_pair_weights(gallery: Gallery, queries: Sequence[Query], manifest: ModelManifest) -> FloatArray:
    vectors, features, labels = gallery.get_vectors(gallery.active_rows), [], []
    for row, codes, patches in queries:
        cosines = vectors @ codes["vector"]
        rows = _find_neighbours(cosines, row)
        best_matches = match_patches(patches, gallery.codes("regions", rows), manifest.ranking.probe_count)
        weights = patches.compute_weights(manifest.ranking.burstiness_power)
        named = compute_pair_features(cosines[rows], best_matches, weights)
        features.append(stack_features(named, manifest.features.pair))
        labels.append(gallery.hotel_indices[rows] == gallery.hotel_indices[row])
    return _fit_logistic(np.concatenate(features), np.concatenate(labels))


def fit_link_weights(gallery: Gallery, queries: Sequence[Query], manifest: ModelManifest) -> FloatArray:
    """Fit on simulated cases with two pictures of each place. The bias is the highest that keeps groups precise."""
    rng, cases, features, labels = np.random.default_rng(0), [], [], []
    for _ in range(SIMULATED_CASE_COUNT):
        drawn = [query for place in _iter_places(gallery, queries, rng) for query in place[:2]]
        hotels, codes = gallery.hotel_indices[[query.row for query in drawn]], [query.codes for query in drawn]
        vectors = np.stack([picture["vector"] for picture in codes])
        cases.append((hotels, [[picture] for picture in codes]))
        for index, picture in enumerate(codes):
            neighbours = _find_neighbours(vectors @ vectors[index], index)
            named = compute_link_features(picture, [codes[neighbour] for neighbour in neighbours])
            features.append(stack_features(named, manifest.features.link))
            labels.append(hotels[neighbours] == hotels[index])
    weights = _fit_logistic(np.concatenate(features), np.concatenate(labels))
    for step in 1, 0.5, 0.25, 0.125:  # Bisection.
        outcomes = [
            hotels[first] == hotels[second]
            for hotels, files in cases
            for cluster in cluster_files(_LinkModel(manifest, weights), files, [None] * len(files))
            for first, second in combinations(chain(*cluster.views), 2)
        ]
        weights[-1] += step if sum(outcomes) >= MIN_GROUP_PRECISION * len(outcomes) else -step
    return weights


class _LinkModel(Method):
    """The part of the `scene` method that clustering calls, with weights that are not in a file yet."""

    def __init__(self, manifest: ModelManifest, weights: FloatArray) -> None:
        self._names, self._weights, self.duplicate = manifest.features.link, weights, manifest.duplicate_cosine

    def describe(self, picture: Picture, purpose: Purpose, force: bool = False) -> Description:
        raise NotImplementedError("Clustering describes no picture.")

    def link(self, codes: Codes, others: Sequence[Codes]) -> FloatArray:
        features = stack_features(compute_link_features(codes, others), self._names)
        return compute_link_probabilities(features @ self._weights)


def fit_standing(reranker: RegionReranker, queries: Sequence[Query]) -> tuple[FloatArray, FloatArray]:
    """Return the weights of a single picture's standing, and the thresholds of a strong and a possible lead."""
    manifest = reranker.manifest

    def extract_features(rankings: list[list[Match]]) -> tuple[int, FloatArray]:
        named = compute_standing_features(rankings[0], manifest.calibration.largest_gallery)
        return rankings[0][0].hotel, stack_features(named, manifest.features.standing)

    return _fit_leads(reranker, [[query] for query in queries], extract_features)


def fit_joint_standing(reranker: RegionReranker, queries: Sequence[Query]) -> tuple[FloatArray, FloatArray]:
    """Return the same as `fit_standing`, for two or three pictures of one place together."""
    manifest, rng = reranker.manifest, np.random.default_rng(0)
    places = ((size, place) for size in VISIT_SIZES for place in _iter_places(reranker.gallery, queries, rng))

    def extract_features(rankings: list[list[Match]]) -> tuple[int, FloatArray]:
        fused = fuse_scores([{match.hotel: match.score for match in ranking} for ranking in rankings])
        named = compute_score_features(list(fused.values()), len(rankings), manifest.calibration.largest_gallery)
        return next(iter(fused)), stack_features(named, manifest.features.joint_standing)

    return _fit_leads(reranker, [place[:size] for size, place in places if len(place) > size], extract_features)


def _fit_leads(
    reranker: RegionReranker,
    visits: Sequence[Sequence[Query]],
    extract_features: Callable[[list[list[Match]]], tuple[int, FloatArray]],
) -> tuple[FloatArray, FloatArray]:
    """Rank each visit twice: among its place's other photographs, and with its place removed."""
    gallery = reranker.gallery

    def run_trials(visit: Sequence[Query]) -> list[tuple[bool, FloatArray]]:
        rows, outcomes = [query.row for query in visit], []
        hotel = int(gallery.hotel_indices[rows[0]])
        for is_searched in ~np.isin(gallery.active_rows, rows), gallery.hotel_indices != hotel:
            ranker = reranker._replace(gallery=gallery.select_rows(is_searched))
            rankings = [ranker.rank_by_picture(query.codes["vector"], query.patches, RANKING_DEPTH) for query in visit]
            first_hotel, features = extract_features(rankings)
            outcomes.append((first_hotel == hotel, features))
        return outcomes

    with ThreadPoolExecutor(os.process_cpu_count()) as executor, threadpool_limits(1):
        labels, features = map(np.array, zip(*chain(*executor.map(run_trials, visits)), strict=True))
    weights = _fit_logistic(features, labels)
    return weights, np.quantile(features[1::2] @ weights, np.subtract(1, FALSE_LEAD_RATES)).astype(np.float32)


def _iter_places(gallery: Gallery, queries: Sequence[Query], rng: np.random.Generator) -> Iterator[list[Query]]:
    """Yield, for each place, one random version of each of its photographs, in random order."""
    places: dict[int, dict[int, Query]] = defaultdict(dict)
    for index in rng.permutation(len(queries)).tolist():
        query = queries[index]
        places[int(gallery.hotel_indices[query.row])][query.row] = query
    return (list(place.values()) for place in places.values())


def _find_neighbours(cosines: FloatArray, own_index: int) -> Array:
    order = np.argsort(-cosines)
    neighbours: Array = order[order != own_index][:NEIGHBOUR_COUNT]
    return neighbours


def _fit_logistic(features: FloatArray, labels: Array) -> FloatArray:
    """Return weights for `features`, whose last column is the bias. A constant feature gets no weight."""
    mean, deviation = features[:, :-1].mean(axis=0), np.maximum(features[:, :-1].std(axis=0), 1e-3)
    model = LogisticRegression(alpha=10).fit((features[:, :-1] - mean) / deviation, labels)
    weights = model.coef_[0] / deviation
    return np.append(weights, model.intercept_[0] - weights @ mean).astype(np.float32)
