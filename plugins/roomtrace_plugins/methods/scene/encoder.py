"""From tokens to what is compared: a vector for the whole picture, and its patches and regions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from roomtrace import Codes
from roomtrace_plugins.methods.scene.backbone import TOKEN_WIDTH, PatchMask, Tokens
from roomtrace_plugins.methods.scene.manifest import RankingConfig
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray, LinearLayer, QuantizedLinear
from roomtrace_plugins.methods.scene.patches import Patches, normalize_l2
from roomtrace_plugins.methods.scene.regions import encode_regions, merge_patches

PAIRED_LENGTH = 64  # The leading numbers of a descriptor whose products are pooled.
UPPER_TRIANGLE = np.ravel_multi_index(np.triu_indices(PAIRED_LENGTH), (PAIRED_LENGTH, PAIRED_LENGTH))


class Features(NamedTuple):
    """A picture before any fitted metric. The first three fields are grids of one shape."""

    tokens: Tokens
    visible: PatchMask
    colours: FloatArray
    histograms: FloatArray  # Those of the `colour` method.


class Encoder:
    def __init__(
        self, config: RankingConfig, token_projection: QuantizedLinear, whitenings: Sequence[QuantizedLinear]
    ) -> None:
        """`whitenings` has one map for each part that `pool_features` returns."""
        self._config = config
        self._project_tokens = LinearLayer(token_projection)
        self._whitenings = list(map(LinearLayer, whitenings))

    def encode_features(self, features: Features) -> tuple[Codes, Patches]:
        """Return the codes that an index stores, and the patches by which a query is compared."""
        patches = self.encode_patches(features)
        regions = merge_patches(patches, self._config.region_count)
        vector = self.encode_vector(pool_features(features, patches))
        codes = {"vector": vector, **encode_regions(regions, self._config.region_count)}
        return codes, patches

    def encode_patches(self, features: Features) -> Patches:
        projected_tokens = self._project_tokens(features.tokens[features.visible])
        return Patches.from_grid(projected_tokens, features.colours, features.visible)

    def encode_vector(self, pooled_parts: Sequence[FloatArray]) -> FloatArray:
        parts = zip(self._config.part_weights, self._whitenings, pooled_parts, strict=True)
        # A large gallery is first searched by the leading half of the vector, so each part's stronger half goes there.
        halves = [weight * normalize_l2(whiten(part)).reshape(2, -1) for weight, whiten, part in parts]
        return normalize_l2(np.hstack(halves).ravel())


def pool_features(features: Features, patches: Patches) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the three parts of a vector before whitening: second-order pooling, mean tokens, colour histograms."""
    sums = features.tokens[features.visible].sum(axis=0, dtype=np.int32).astype(np.float32)
    block_means = normalize_l2(sums.reshape(-1, TOKEN_WIDTH)).ravel()
    return _pool_second_order(patches.descriptors), block_means, features.histograms


def _pool_second_order(descriptors: FloatArray) -> FloatArray:
    """Return the upper triangle of the square root of the descriptors' second moments, at unit length.

    The matrix square root, by Newton-Schulz iteration, keeps a large wall from outweighing a small lamp.
    """
    leading = normalize_l2(descriptors[:, :PAIRED_LENGTH])
    moments = leading.T @ leading
    identity = np.eye(PAIRED_LENGTH, dtype=np.float32)
    root, inverse = moments / np.linalg.norm(moments), identity
    for _ in range(5):
        step = 1.5 * identity - 0.5 * inverse @ root
        root, inverse = root @ step, step @ inverse
    return normalize_l2(root.take(UPPER_TRIANGLE))
