"""Quantize float vectors to int8, and to binary codes for Hamming search (sign random projections)."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Block = Mapping[str, NDArray[Any]]
"""Columns by name. The first axis of each is the row."""
Vectors = NDArray[np.float32]

SHORT_CODE_BITS = 512  # The width at which FAISS computes Hamming distances fastest.
LONG_CODE_BITS = 1024


def project_vectors(vectors: Vectors) -> tuple[Vectors, Vectors]:
    """Return 512 projections of the first 512 dimensions of `vectors`, and 1,024 projections of all dimensions.

    The projections are sums of integers, so they are identical on every processor.
    """
    levels = _quantize_vectors(vectors)
    leading = levels[:, :SHORT_CODE_BITS]
    return (
        leading @ _build_projection(leading.shape[1], SHORT_CODE_BITS),
        levels @ _build_projection(levels.shape[1], LONG_CODE_BITS),
    )


def pack_signs(projections: Vectors) -> NDArray[np.uint8]:
    return np.packbits(projections > 0, axis=-1)


def pack_vectors(vectors: Vectors) -> dict[str, NDArray[Any]]:
    """Return the shard columns of `vectors` (row_count, dimension): int8 levels, their scale and two binary codes."""
    levels, (short_projections, long_projections) = _quantize_vectors(vectors), project_vectors(vectors)
    return {
        "vector": levels.astype(np.int8),
        "vector_scale": (1 / np.maximum(np.linalg.norm(levels, axis=1), 1)).astype(np.float32),
        "vector_signs": pack_signs(short_projections),
        "vector_more_signs": pack_signs(long_projections),
    }


def stack_codes(codes: Sequence[Block], metric: Vectors | None = None) -> dict[str, NDArray[Any]]:
    """Stack the `codes` of photographs into columns. The code `vector` is multiplied by `metric` and packed."""
    block = {name: np.stack([row[name] for row in codes]) for name in codes[0]}
    if "vector" in block:
        block |= pack_vectors(block["vector"] if metric is None else block["vector"] @ metric)
    return block


def _quantize_vectors(vectors: Vectors) -> Vectors:
    """Scale each row to integers from -127 to 127."""
    levels: Vectors = np.rint(vectors * (127 / np.maximum(np.abs(vectors).max(axis=1, keepdims=True), 1e-12)))
    return levels


@cache
def _build_projection(dimension: int, bit_count: int) -> Vectors:
    """Return a randomized Hadamard matrix (dimension, bit_count), which gives every bit the same variance.

    Stored codes depend on it, so its permutation and signs come from a hash, which no library update can change.
    """
    random = np.frombuffer(hashlib.shake_128(str(bit_count).encode()).digest(4 * max(dimension, bit_count)), "<u4")
    rows = np.argsort(random, kind="stable")[:dimension, None]
    is_negative = (np.bitwise_count(rows & np.arange(bit_count)) + random[:dimension, None]) % 2
    return np.where(is_negative, np.float32(-1), np.float32(1))
