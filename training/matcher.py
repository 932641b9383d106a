"""Fit the dense matcher's projection, evidence model and threshold on the `places` of the training set.

    python -m training.matcher ../shared/rooms/train WORK_DIRECTORY

It writes `dense.safetensors` into the work directory, and reuses the ranking and the tokens that it finds there.
"""

import argparse
import logging
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import quantile

import roomtrace
from roomtrace.evaluation import augmentation
from roomtrace_plugins.matchers.dense.decision import decide_pair
from roomtrace_plugins.matchers.dense.features import (
    DenseFeatures,
    Floats,
    WorkingImage,
    build_features,
    build_working_image,
)
from roomtrace_plugins.matchers.dense.matcher import PARAMETERS_PATH, DenseMatcher
from roomtrace_plugins.matchers.dense.parameters import EvidenceModel, Parameters, Projection
from roomtrace_plugins.matchers.dense.verified_matches import VerifiedMatches, find_matches
from roomtrace_plugins.methods.scene.backbone import Tokens
from roomtrace_plugins.methods.scene.patches import normalize_l2

MAX_GALLERY_PHOTOGRAPHS = 7  # Of one place.
WRONG_PLACE_COUNT = 3
OWN_REFERENCE_COUNT, WRONG_REFERENCE_COUNT = 3, 2  # The photographs of a place that resemble the query best.
TOKENS_PER_PICTURE = 24
DIMENSION = 384
CENTROID_COUNT, KMEANS_ITERATIONS = 768, 5
L2_PENALTY = 2.0
MAX_BIAS, MIN_BIAS = 0.0, -2.5  # With a lower bias, a few outstanding matches would outweigh all others.
EVIDENCE_OFFSET = 0.3
UNMATCHABLE_FRACTION = 0.15  # The share of own-place pairs among those that have nothing in common.
# Below the 4% that is allowed: a comparison also tries the mirror image, and every photograph of a place.
FALSE_POSITIVE_RATE = 0.03
MIN_TESTED_THRESHOLD = 2.5  # Far below the one that is fitted.

logger = logging.getLogger(__name__)


class LabelledPair(NamedTuple):
    query: Path
    reference: Path
    is_own_place: bool


class FeatureStore:
    """Computes the features of pictures, and keeps their tokens in `work_directory`."""

    def __init__(self, work_directory: Path) -> None:
        self._work_directory = work_directory
        self._matcher = DenseMatcher(DenseMatcher.select_files({}, None))

    def load_tokens(self, path: Path) -> Tokens:
        cache_path = self._work_directory / "tokens" / path.relative_to(self._work_directory).with_suffix(".npy")
        if not cache_path.exists():
            cache_path.parent.mkdir(parents=True, exist_ok=True)
            np.save(cache_path, self._matcher.compute_tokens(load_working_image(path)))
        tokens: Tokens = np.load(cache_path)
        return tokens

    def load_features(self, path: Path, projection: Projection) -> DenseFeatures:
        return build_features(load_working_image(path), projection.compute_descriptors(self.load_tokens(path)))


def load_working_image(path: Path) -> WorkingImage:
    return build_working_image(Image.open(path).convert("RGB"), None)


def rank_queries(places_directory: Path, work_directory: Path) -> None:
    """Hold one photograph of each place out as a damaged query, and rank the places for it with `match`."""
    rng, queries = np.random.default_rng(0), {}
    for hotel_directory in sorted(places_directory.iterdir()):
        paths = sorted(hotel_directory.iterdir())
        paths = [paths[index] for index in rng.permutation(len(paths))]
        if len(paths) >= 3:
            queries[hotel_directory.name] = paths.pop()
        (destination := work_directory / "gallery" / hotel_directory.name).mkdir(parents=True, exist_ok=True)
        for path in paths[:MAX_GALLERY_PHOTOGRAPHS]:
            shutil.copy(path, destination)
    (work_directory / "queries").mkdir(exist_ok=True)
    for hotel_id, path in queries.items():
        query = augmentation.simulate_phone(Image.open(path).convert("RGB"), rng)
        query.save(work_directory / "queries" / f"{hotel_id}.jpg", quality=92)
    index = roomtrace.build_index(work_directory / "gallery", work_directory / "index")
    settings = roomtrace.Settings(str(index.path), query=roomtrace.Query(rank_all=True))
    roomtrace.match([work_directory / "queries"], work_directory / "report", settings).close()


def list_pairs(work_directory: Path) -> list[LabelledPair]:
    """Pair each query with photographs of its own place and of the best-ranked wrong places."""
    pairs = []
    with roomtrace.Report(work_directory / "report") as report:
        for item in report:
            own = [candidate for candidate in item.candidates if candidate.hotel_id == Path(item.path).stem]
            wrong = [candidate for candidate in item.candidates if candidate not in own][:WRONG_PLACE_COUNT]
            for candidate in own + wrong:
                for reference in candidate.references[
                    : OWN_REFERENCE_COUNT if candidate in own else WRONG_REFERENCE_COUNT
                ]:
                    path = work_directory / "gallery" / report.head.references[reference.sha256].path
                    pairs.append(LabelledPair(work_directory / "queries" / item.path, path, candidate in own))
    return pairs


def fit_projection(store: FeatureStore, paths: Sequence[Path]) -> Projection:
    rng = np.random.default_rng(0)
    samples = [rng.choice(store.load_tokens(path), TOKENS_PER_PICTURE, replace=False) for path in paths]
    tokens = np.concatenate(samples).astype(np.float32)
    mean = tokens.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(tokens.T, dtype=np.float32))
    whitening = axes[:, -DIMENSION:] / np.sqrt(variances[-DIMENSION:])
    descriptors = normalize_l2((tokens - mean) @ whitening)
    centroids = rng.choice(descriptors, CENTROID_COUNT, replace=False)
    for _ in range(KMEANS_ITERATIONS):
        sums = np.zeros_like(centroids)
        np.add.at(sums, (descriptors @ centroids.T).argmax(axis=1), descriptors)
        centroids = normalize_l2(sums)
    return Projection(mean, whitening, centroids)


def fit_weights(pair_matches: Sequence[VerifiedMatches], labels: Floats) -> EvidenceModel:
    """Fit the weight of a match from the labels of whole pairs, by multiple-instance logistic regression."""
    names = list(pair_matches[0].features)
    features = np.concatenate([np.column_stack(list(matches.features.values())) for matches in pair_matches])
    pair_indices = np.repeat(np.arange(len(labels)), [len(matches.sources) for matches in pair_matches])
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    features = (features - mean) / deviation

    def compute_loss(parameters: Floats) -> tuple[float, Floats]:
        weights, (bias, slope, intercept) = parameters[:-3], parameters[-3:]
        match_weights = expit(features @ weights + bias)
        evidence = np.bincount(pair_indices, match_weights) + EVIDENCE_OFFSET
        overlap = expit(slope * np.log(evidence) + intercept)
        probabilities = (UNMATCHABLE_FRACTION + (1 - UNMATCHABLE_FRACTION) * overlap).clip(max=1 - 1e-9)
        likelihoods = np.where(labels, probabilities, 1 - probabilities)
        pair_gradients = (1 - 2 * labels) / likelihoods * (1 - UNMATCHABLE_FRACTION) * overlap * (1 - overlap)
        gradients = (pair_gradients * slope / evidence)[pair_indices] * match_weights * (1 - match_weights)
        scalar_gradients = gradients.sum(), pair_gradients @ np.log(evidence), pair_gradients.sum()
        loss = L2_PENALTY * weights @ weights - np.log(likelihoods).sum()
        return loss, np.append(features.T @ gradients + 2 * L2_PENALTY * weights, scalar_gradients)

    bounds = [(None, None)] * len(names) + [(MIN_BIAS, MAX_BIAS), (0, None), (None, None)]
    fitted = minimize(compute_loss, np.append(np.zeros(len(names)), [-2, 2, -4]), jac=True, bounds=bounds).x
    weights = fitted[:-3] / deviation
    return EvidenceModel(dict(zip(names, weights.tolist(), strict=True)), float(fitted[-3] - mean @ weights), 1.0)


def fit_matcher(train_directory: Path, work_directory: Path) -> Parameters:
    if not (work_directory / "report").exists():
        rank_queries(train_directory / "places", work_directory)
    store, pairs = FeatureStore(work_directory), list_pairs(work_directory)
    projection = fit_projection(store, sorted({pair.reference for pair in pairs}))
    load_features = lru_cache(None)(lambda path: store.load_features(path, projection))
    found = {pair: find_matches(load_features(pair.query), load_features(pair.reference)) for pair in pairs}
    matched = {pair: matches for pair, matches in found.items() if matches}
    model = fit_weights(list(matched.values()), np.array([pair.is_own_place for pair in matched], float))

    def find_max_threshold(pair: LabelledPair) -> float:
        """Return the highest threshold at which `pair` passes, or 0. A partial confounder lowers it."""
        threshold = float(model.compute_weights(matched[pair].features).sum())
        while threshold > MIN_TESTED_THRESHOLD:
            features = load_features(pair.query), load_features(pair.reference)
            if (score := decide_pair(*features, matched[pair], replace(model, threshold=threshold)).score) >= 0:
                return threshold
            threshold *= 0.98 * 2**score
        return 0

    query_indices = {query: index for index, query in enumerate(sorted({pair.query for pair in pairs}))}
    wrong_limits, own_limits = limits = np.zeros((2, len(query_indices)))
    for pair in matched:
        np.maximum.at(limits, (int(pair.is_own_place), query_indices[pair.query]), find_max_threshold(pair))
    # Only a dozen queries lie above this quantile, so it is estimated from all that lie near it.
    threshold = float(quantile(wrong_limits, 1 - FALSE_POSITIVE_RATE, method="harrell-davis"))
    rates = np.mean(own_limits >= threshold), np.mean(wrong_limits >= threshold)
    logger.info("threshold=%.2f passes %.3f of queries with their own place, %.3f with a wrong one", threshold, *rates)
    return Parameters(projection, replace(model, threshold=threshold))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m training.matcher", description="Fit the dense matcher.")
    parser.add_argument("train_directory", type=Path, help="holds places/")
    parser.add_argument("work_directory", type=Path, help=f"receives {PARAMETERS_PATH.name}, and 2 GB of tokens")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parameters = fit_matcher(arguments.train_directory, arguments.work_directory)
    parameters.write_file(arguments.work_directory / PARAMETERS_PATH.name)


if __name__ == "__main__":
    main()
