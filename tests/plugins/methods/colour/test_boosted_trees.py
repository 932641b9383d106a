import numpy as np
import pytest

from roomtrace_plugins.methods.colour.boosted_trees import TREE_DEPTH, BoostedTrees


def test_the_prediction_is_the_sigmoid_of_the_summed_leaf_values():
    rng = np.random.default_rng(0)
    shape = 5, 1 << TREE_DEPTH
    trees = BoostedTrees(rng.integers(4, size=shape), *rng.standard_normal((2, *shape), np.float32))
    features = rng.standard_normal((4, 30), np.float32)

    def traverse_tree(tree, sample):
        node = 1
        while node < shape[1]:
            node = 2 * node + (sample[trees.feature_indices[tree, node]] > trees.thresholds[tree, node])
        return trees.leaf_values[tree, node - shape[1]]

    logits = np.array([sum(traverse_tree(tree, sample) for tree in range(5)) for sample in features.T])
    assert trees.predict_probabilities(features) == pytest.approx(1 / (1 + np.exp(-logits)), abs=1e-5)
