"""Fitting a linear metric to a gallery's stored vectors, by within-class whitening with hotels as the classes."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from roomtrace.index.shard import read_shard
from roomtrace.retrieval.gallery import Gallery, Rows, Vectors
from roomtrace.retrieval.quantization import pack_vectors

SHRINKAGES = (0.1, 0.3, 1.0, 3.0, 10.0)  # Towards the identity, in mean eigenvalues.
MAX_PHOTOGRAPH_COUNT = 40_000
MAX_PHOTOGRAPHS_PER_HOTEL = 20
MAX_VALIDATION_COUNT = 4000
MIN_HOTEL_COUNT = 8
METRIC_FILENAME = "metric.npy"


def find_held_out_hotels(gallery: Gallery) -> NDArray[np.bool_]:
    """Return a mask of half of the hotels. It depends on their ids alone, so it is stable as an index grows."""
    return np.array([hashlib.sha256(hotel.id.encode()).digest()[0] < 128 for hotel in gallery.hotels])


def fit_metric(gallery: Gallery, duplicate_cosine: float) -> Vectors | None:
    """Return a square matrix fitted on a bounded sample of the active rows. None if too few hotels have two rows.

    The shrinkage is chosen on a third of the sample's hotels. Pairs above `duplicate_cosine` do not count there.
    """
    rows = _sample_rows(gallery)
    labels = np.unique(gallery.hotel_indices[rows], return_inverse=True)[1]
    if len(set(labels.tolist())) < MIN_HOTEL_COUNT:
        return None
    vectors, is_validation = gallery.get_vectors(rows), labels % 3 == 0
    validation = vectors[is_validation][:MAX_VALIDATION_COUNT], labels[is_validation][:MAX_VALIDATION_COUNT]
    whitening = _Whitening(vectors[~is_validation], labels[~is_validation])
    shrinkage = max(
        reversed(SHRINKAGES),
        key=lambda value: _compute_mean_reciprocal_rank(whitening.build_metric(value), *validation, duplicate_cosine),
    )
    return _Whitening(vectors, labels).build_metric(shrinkage)


def write_transformed_vectors(gallery: Gallery, metric: Vectors, directory: Path) -> None:
    """Write the vectors of `gallery` times `metric` into `directory`, where workers can share them."""
    np.save(directory / METRIC_FILENAME, metric if gallery.metric is None else gallery.metric @ metric)
    for index, block in enumerate(gallery.blocks):
        safetensors.numpy.save_file(pack_vectors(block["vector"] @ metric), directory / str(index))


def load_transformed_gallery(directory: Path, gallery: Gallery) -> Gallery:
    """Return `gallery` with the vectors that `write_transformed_vectors` wrote into `directory`."""
    blocks = [{**block, **read_shard(directory / str(index))} for index, block in enumerate(gallery.blocks)]
    return replace(gallery, blocks=blocks, metric=np.load(directory / METRIC_FILENAME))


def _sample_rows(gallery: Gallery) -> Rows:
    """Return rows of the hotels that have two or more, grouped by hotel."""
    rng = np.random.default_rng(0)
    row_counts = np.bincount(gallery.hotel_indices[gallery.active_mask])
    hotels = rng.permutation(np.flatnonzero(row_counts > 1))[: MAX_PHOTOGRAPH_COUNT // 2]
    groups = [rng.permutation(gallery.get_hotel_rows(hotel))[:MAX_PHOTOGRAPHS_PER_HOTEL] for hotel in hotels[:, None]]
    return np.concatenate([np.empty(0, np.intp), *groups])[:MAX_PHOTOGRAPH_COUNT]


class _Whitening:
    """Whitens the scatter of `vectors` about the mean of their label, and projects out their overall mean."""

    def __init__(self, vectors: Vectors, labels: Rows) -> None:
        sums = np.zeros((labels.max() + 1, vectors.shape[1]), np.float32)
        np.add.at(sums, labels, vectors)
        residuals = vectors - sums[labels] / np.bincount(labels).astype(np.float32)[labels, None]
        variances, self._axes = np.linalg.eigh((residuals.T @ residuals).astype(np.float64))
        self._variances = variances.clip(0) / max(variances.mean(), 1e-12)
        self._mean = vectors.mean(axis=0)

    def build_metric(self, shrinkage: float) -> Vectors:
        """Return the ZCA form: it rotates back to the vectors' own axes, where int8 quantization has less error."""
        whitening = self._axes * np.sqrt((1 + shrinkage) / (self._variances + shrinkage)) @ self._axes.T
        mean = self._mean @ whitening
        metric: Vectors = whitening - np.outer(whitening @ mean, mean) / max(mean @ mean, 1e-12)
        return metric.astype(np.float32)


def _compute_mean_reciprocal_rank(metric: Vectors, vectors: Vectors, labels: Rows, duplicate_cosine: float) -> float:
    """The rank is that of each vector's nearest other view with its own label."""
    transformed = vectors @ metric
    transformed /= np.linalg.norm(transformed, axis=1, keepdims=True) + 1e-12
    cosines, is_same_label = transformed @ transformed.T, labels[:, None] == labels
    is_other_view = is_same_label & (vectors @ vectors.T <= duplicate_cosine) & ~np.eye(len(labels), dtype=np.bool_)
    best_cosines = np.where(is_other_view, cosines, -np.inf).max(axis=1, keepdims=True)
    return float(np.mean(1 / (1 + ((cosines > best_cosines) & ~is_same_label).sum(axis=1))))
