"""Gradient-boosted decision trees, stored as plain arrays so that nothing is unpickled."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

TREE_DEPTH = 6
TENSOR_KEYS = "cues", "limits", "leaves"  # Of the fields of `BoostedTrees`, as every stored index has them.


class BoostedTrees(NamedTuple):
    """Complete trees of `TREE_DEPTH` levels, one a row. Node 1 is the root, and node n has children 2n and 2n + 1."""

    feature_indices: NDArray[np.int32]
    thresholds: NDArray[np.float32]  # A larger feature value selects the second child.
    leaf_values: NDArray[np.float32]  # Logits, which are summed over the trees.

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, NDArray[Any]]) -> Self:
        return cls(*(tensors[key] for key in TENSOR_KEYS))

    def to_tensors(self) -> dict[str, NDArray[Any]]:
        return dict(zip(TENSOR_KEYS, self, strict=True))

    def predict_probabilities(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return the probability for each column of `features` (feature_count, sample_count)."""
        tree_count, sample_count = len(self.feature_indices), features.shape[1]
        columns, tree_offsets = np.arange(sample_count), np.arange(tree_count)[:, None] << TREE_DEPTH
        feature_offsets = self.feature_indices.astype(np.intp) * sample_count
        nodes = np.ones((tree_count, sample_count), np.intp)
        for _ in range(TREE_DEPTH):
            indices = tree_offsets + nodes
            nodes += nodes + (features.take(feature_offsets.take(indices) + columns) > self.thresholds.take(indices))
        logits = self.leaf_values.take(tree_offsets + nodes - (1 << TREE_DEPTH)).sum(axis=0)
        return np.asarray(np.tanh(logits / 2) / 2 + 0.5)
