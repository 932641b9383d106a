"""Select candidate rows by Hamming distance: all rows by their 512-bit code, then the nearest by 1,024 more bits."""

from collections.abc import Iterator

import faiss
import numpy as np
from numpy.typing import NDArray

from roomtrace.retrieval.gallery import Gallery, Rows, Vectors
from roomtrace.retrieval.quantization import pack_signs, project_vectors

BinaryCodes = NDArray[np.uint8]
Distances = NDArray[np.int32]

OVERSAMPLING = 12  # The short codes select this multiple of `candidate_count`.
BATCH_SIZE = 32  # The distances of this many queries to one shard stay in the processor's cache.


def search_hamming(gallery: Gallery, vectors: Vectors, candidate_count: int) -> Iterator[Rows]:
    """Yield up to `candidate_count` active rows for each of `vectors`, independently of the other vectors."""
    for start in range(0, len(vectors), BATCH_SIZE):
        short_projections, long_projections = project_vectors(vectors[start : start + BATCH_SIZE])
        queries = pack_signs(short_projections)
        results = _search_range(gallery, queries, _estimate_radii(gallery, queries, OVERSAMPLING * candidate_count))
        for (rows, distances), projection in zip(results, long_projections, strict=True):
            combined_distances = 3 * distances + compute_long_distances(gallery, rows, projection)
            yield rows[_select_smallest(combined_distances, candidate_count)]


def compute_long_distances(gallery: Gallery, rows: Rows, projection: Vectors) -> Distances:
    """Return weighted Hamming distances between the 1,024-bit codes of `rows` and a query's `projection`."""
    # The query need not be as coarse as the gallery: the sign of its residual adds a second bit.
    residual = projection - np.sign(projection) * np.abs(projection).mean()
    queries = pack_signs(np.stack([projection, residual]))
    coarse, fine = _compute_distances(queries, gallery.codes("vector_more_signs", rows))
    distances: Distances = 5 * coarse + 3 * fine
    return distances


def _select_smallest(distances: Distances, count: int) -> Rows:
    """Return the sorted indices of the `count` smallest `distances`. Ties go to the lower index."""
    threshold = np.bincount(distances).cumsum().searchsorted(count)
    is_selected = distances < threshold
    is_selected[np.flatnonzero(distances == threshold)[: count - np.count_nonzero(is_selected)]] = True
    return np.flatnonzero(is_selected)


def _estimate_radii(gallery: Gallery, queries: BinaryCodes, row_count: int) -> Distances:
    """Estimate from a sample the distance within which `row_count` rows lie, for each of `queries`."""
    sample = gallery.sample_binary_codes
    rank = row_count * len(sample) // len(gallery.active_rows)
    if rank >= len(sample) - 1:
        return np.full(len(queries), 8 * sample.shape[1], np.int32)
    return np.partition(_compute_distances(queries, sample), rank, axis=1)[:, rank]


def _search_range(gallery: Gallery, queries: BinaryCodes, radii: Distances) -> Iterator[tuple[Rows, Distances]]:
    """Yield the sorted active rows within the radius of each of `queries`, and their distances."""
    results: list[list[tuple[Rows, Distances]]] = [[] for _ in queries]
    for block, offset in zip(gallery.blocks, gallery.block_offsets.tolist(), strict=False):
        distances = _compute_distances(queries, block["vector_signs"])
        hits = np.flatnonzero(distances <= radii[:, None])
        query_indices, rows = np.divmod(hits, distances.shape[1])
        rows, distances = rows + offset, distances.take(hits)
        bounds = query_indices.searchsorted(range(len(queries) + 1)).tolist()
        for result, start, end in zip(results, bounds, bounds[1:], strict=False):
            result.append((rows[start:end], distances[start:end]))
    for result in results:
        rows, distances = map(np.concatenate, zip(*result, strict=True))
        is_active = gallery.active_mask[rows]
        yield rows[is_active], distances[is_active]


def _compute_distances(queries: BinaryCodes, codes: BinaryCodes) -> Distances:
    """Return the Hamming distances of shape (len(queries), len(codes))."""
    distances, pointer = np.empty((len(queries), len(codes)), np.int32), faiss.swig_ptr
    faiss.hammings(pointer(queries), pointer(codes), len(queries), len(codes), codes.shape[1], pointer(distances))
    return distances
