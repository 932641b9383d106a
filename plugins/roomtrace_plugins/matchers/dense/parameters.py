"""The fitted parameters of the dense matcher. `python -m training.matcher` writes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file
from scipy.special import expit

from roomtrace_plugins.matchers.dense.features import Descriptors, Floats
from roomtrace_plugins.methods.scene.patches import normalize_l2

TAPS = 4, 5, 7, 9  # Blocks of the backbone. Later ones add no accuracy for their cost.
CENTROID_TEMPERATURE = 0.07
WEIGHT_PREFIX = "weight."


@dataclass(frozen=True)
class Projection:
    """Maps the backbone's tokens to descriptors."""

    mean: Floats  # (token_length,)
    whitening: Floats  # (token_length, dimension), by PCA.
    centroids: Floats  # (centroid_count, dimension): generic parts of rooms, by spherical k-means.

    def compute_descriptors(self, tokens: NDArray[np.int8]) -> Descriptors:
        """Project `tokens` of shape (n, token_length). The two that are only read row by row are kept in float16."""
        centred = tokens - self.mean
        appearance = normalize_l2(centred @ self.whitening)
        similarities = appearance @ self.centroids.T
        weights = np.exp((similarities - similarities.max(axis=1, keepdims=True)) / CENTROID_TEMPERATURE)
        generic = normalize_l2(weights @ self.centroids)
        residual = normalize_l2(appearance - np.vecdot(appearance, generic)[:, None] * generic)
        semantic = normalize_l2(centred[:, -len(self.mean) // len(TAPS) :])
        return Descriptors(appearance, residual.astype(np.float16), semantic.astype(np.float16))


@dataclass(frozen=True)
class EvidenceModel:
    """A logistic model of each match's weight, from 0 to 1. The evidence for a pair is the sum of those weights."""

    weights: dict[str, float]  # By the name of a feature of `VerifiedMatches`.
    bias: float
    threshold: float  # The minimum evidence of a consistent pair.

    def compute_weights(self, features: dict[str, Floats]) -> Floats:
        logits = sum(weight * features[name] for name, weight in sorted(self.weights.items()))
        return np.asarray(expit(self.bias + logits))


@dataclass(frozen=True)
class Parameters:
    projection: Projection
    evidence: EvidenceModel

    @classmethod
    def read_file(cls, path: Path) -> Self:
        tensors = {name: tensor.astype(np.float32) for name, tensor in load_file(path).items()}
        names = (name for name in tensors if name.startswith(WEIGHT_PREFIX))
        weights = {name.removeprefix(WEIGHT_PREFIX): tensors[name].item() for name in names}
        return cls(
            Projection(tensors["mean"], tensors["whitening"], tensors["centroids"]),
            EvidenceModel(weights, tensors["bias"].item(), tensors["threshold"].item()),
        )

    def write_file(self, path: Path) -> None:
        projection, evidence = self.projection, self.evidence
        scalars = {WEIGHT_PREFIX + name: weight for name, weight in evidence.weights.items()}
        scalars |= {"bias": evidence.bias, "threshold": evidence.threshold}
        arrays = {"mean": projection.mean, "whitening": projection.whitening, "centroids": projection.centroids}
        tensors: dict[str, NDArray[Any]] = {name: np.array([value], np.float32) for name, value in scalars.items()}
        save_file(tensors | {name: np.ascontiguousarray(array, np.float16) for name, array in arrays.items()}, path)
