"""Fitting the linear metrics. Each measures a difference against how much one place's pictures differ in it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.linalg import eigh

from roomtrace_plugins.methods.scene.encoder import Features
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray, LinearLayer, QuantizedLinear
from roomtrace_plugins.methods.scene.patches import normalize_l2
from training.scene.dataset import Versions

DESCRIPTOR_LENGTH = 384
PART_LENGTHS = 640, 192, 192  # Second-order pooling, mean tokens and colour histograms.
PART_SHRINKAGES = 0.5, 0.1, 0.2
PARTNER_COUNT = 3  # Other photographs of its place in which each picture's patches are matched.
HARD_NEGATIVE_COUNT = 8  # The same, of other places.
MIN_MATCH_COSINE = 0.3


def fit_token_projection(rooms: Sequence[Versions]) -> QuantizedLinear:
    """No label says which patches show one object, so mutual nearest neighbours stand in, and are mined twice."""
    pictures = (example.features for room in rooms for example in room.whole)
    sample = np.concatenate([_get_tokens(features)[index % 31 :: 31] for index, features in enumerate(pictures)])
    mean = sample.mean(axis=0, dtype=np.float32)
    total = _sum_moments([sample - mean])
    projection = _solve_discriminant(mean, total, np.eye(len(mean), dtype=np.float32), 256, 0, power=-0.5)
    for versions in slice(1, 2), slice(None):
        within = _sum_moments(_iter_matched_differences(rooms, versions, LinearLayer(projection)))
        projection = _solve_discriminant(mean, total, within, DESCRIPTOR_LENGTH, 0.1, power=-0.25)
    # What matters in the end is what separates a patch from its hard negatives in other places.
    between = _sum_moments(_iter_mismatched_differences(rooms, LinearLayer(projection))) + 0.3 * total
    return _solve_discriminant(mean, between, within, DESCRIPTOR_LENGTH, 0.1)


def fit_whitenings(pooled_parts: Sequence[Sequence[FloatArray]], labels: Array) -> list[QuantizedLinear]:
    """Return a map for each part of a vector. `pooled_parts` has each picture's parts, and `labels` its place."""
    whitenings, labels = [], np.unique(labels, return_inverse=True)[1]
    parts = map(np.stack, zip(*pooled_parts, strict=True))
    for vectors, length, shrinkage in zip(parts, PART_LENGTHS, PART_SHRINKAGES, strict=True):
        centres = np.stack([vectors[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
        mean = vectors.mean(axis=0)
        total, within = _sum_moments([vectors - mean]), _sum_moments([vectors - centres[labels]])
        whitenings.append(_solve_discriminant(mean, total, within, length, shrinkage))
    return whitenings


def _iter_matched_differences(rooms: Sequence[Versions], versions: slice, project: LinearLayer) -> Iterator[FloatArray]:
    """Yield, for each place, the differences of its patches and cells that are mutual nearest neighbours."""
    rng, places = np.random.default_rng(0), defaultdict(list)
    for room in rooms:
        places[room.source.group].append(room)
    for photographs in places.values():
        cells = [_pool_cells(photograph.whole[0].features) for photograph in photographs]
        targets = [normalize_l2(project(photograph_cells)) for photograph_cells in cells]
        differences = [np.zeros_like(cells[0][:1])]
        for index, photograph in enumerate(photographs):
            for example in photograph.whole[versions]:
                tokens = _get_tokens(example.features)
                descriptors = normalize_l2(project(tokens))
                for partner in rng.permutation(np.delete(np.arange(len(photographs)), index))[:PARTNER_COUNT]:
                    cosines = descriptors @ targets[partner].T
                    nearest = cosines.argmax(axis=0)
                    is_mutual = cosines.argmax(axis=1)[nearest] == np.arange(len(nearest))
                    is_match = is_mutual & (cosines.max(axis=0) > MIN_MATCH_COSINE)
                    differences.append((tokens[nearest] - cells[partner])[is_match])
        yield np.concatenate(differences)


def _iter_mismatched_differences(rooms: Sequence[Versions], project: LinearLayer) -> Iterator[FloatArray]:
    """Yield the differences of some patches and their nearest cells in similar rooms of other places."""
    cells = [_pool_cells(room.whole[0].features) for room in rooms]
    targets = [normalize_l2(project(room_cells)) for room_cells in cells]
    means = normalize_l2(np.stack([target.mean(axis=0) for target in targets]))
    labels, differences = np.array([room.source.group for room in rooms]), []
    for index, room in enumerate(rooms):
        tokens = _get_tokens(room.whole[1].features)[index % 4 :: 4]
        negatives = np.argsort(np.where(labels == labels[index], 1, -means @ means[index]))[:HARD_NEGATIVE_COUNT]
        cosines = normalize_l2(project(tokens)) @ np.concatenate([targets[negative] for negative in negatives]).T
        differences.append(tokens - np.concatenate([cells[negative] for negative in negatives])[cosines.argmax(axis=1)])
    yield np.concatenate(differences)


def _get_tokens(features: Features) -> Array:
    tokens: Array = features.tokens[features.visible]
    return tokens


def _pool_cells(features: Features) -> FloatArray:
    """Return the mean tokens of two by two patches. They stand in for regions, which depend on the projection."""
    row_count, column_count, width = features.tokens.shape
    cells = features.tokens.reshape(row_count // 2, 2, column_count // 2, 2, width).mean(axis=(1, 3), dtype=np.float32)
    return np.asarray(cells.reshape(-1, width))


def _solve_discriminant(
    mean: FloatArray, between: FloatArray, within: FloatArray, length: int, shrinkage: float, power: float = 0
) -> QuantizedLinear:
    """Return the `length` directions with the largest ratio of `between` to `within` variance, largest first.

    Each is scaled by its ratio to `power`. `shrinkage` is added to the diagonal of `within`.
    """
    shrunk = within + shrinkage * np.eye(len(mean), dtype=np.float32)
    ratios, directions = eigh(between, shrunk, subset_by_index=(len(mean) - length, len(mean) - 1))
    weights = (directions * ratios**power)[:, ::-1]
    return QuantizedLinear.quantize_weights(weights, np.zeros(length)).subtract_mean(mean)


def _sum_moments(batches: Iterable[FloatArray]) -> FloatArray:
    """Return the second moments of all rows of `batches`, scaled to a mean diagonal of 1."""
    moments = np.asarray(sum(rows.T @ rows for rows in batches))
    scaled: FloatArray = moments / moments.diagonal().mean()
    return scaled
