"""Select candidate rows of a very large gallery with FAISS's SIMD lookup-table scan ("fast scan").

Each 512-bit code is read as 128 four-bit codes of a product quantizer whose centroids are the sign patterns. The scan
then gives the inner product of the real-valued query with the signs. This asymmetric score is faster to compute and
more accurate than a Hamming distance, so fewer rows need their long codes read.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import faiss
import numpy as np

from roomtrace.retrieval.gallery import Gallery, Rows
from roomtrace.retrieval.hamming_search import compute_long_distances
from roomtrace.retrieval.quantization import SHORT_CODE_BITS, Block, Vectors, project_vectors

OVERSAMPLING = 3  # The short codes select this multiple of `candidate_count`.
SHORT_SCORE_WEIGHT = 2  # Against `compute_long_distances`, for a query whose mean magnitude is 1.
BATCH_SIZE = 96


def search_fast_scan(gallery: Gallery, vectors: Vectors, candidate_count: int) -> Iterator[Rows]:
    """Yield up to `candidate_count` active rows for each of `vectors`, independently of the other vectors."""
    assert gallery.fast_scan_cache is not None
    if id(gallery.blocks) not in gallery.fast_scan_cache:  # The entry keeps the blocks alive, and so their id unique.
        gallery.fast_scan_cache[id(gallery.blocks)] = gallery.blocks, _pack_codes(gallery.blocks)
    _, index = gallery.fast_scan_cache[id(gallery.blocks)]
    bitmap = np.packbits(gallery.active_mask, bitorder="little")
    has_inactive_rows = len(gallery.active_rows) < len(gallery.active_mask)
    parameters = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap)) if has_inactive_rows else None
    for start in range(0, len(vectors), BATCH_SIZE):
        queries, long_projections = project_vectors(vectors[start : start + BATCH_SIZE])
        queries /= np.maximum(np.abs(queries).mean(axis=1, keepdims=True), 1)
        results = index.search(queries, OVERSAMPLING * candidate_count, params=parameters)
        for scores, rows, projection in zip(*results, long_projections, strict=True):
            # Which rows FAISS returns among those tied for the last position depends on its batching.
            count = np.count_nonzero(scores > scores[-1])
            order = np.argsort(rows[:count])
            distances = compute_long_distances(gallery, rows[order], projection) - SHORT_SCORE_WEIGHT * scores[order]
            if count > candidate_count:
                order = order[np.sort(np.argpartition(distances, candidate_count)[:candidate_count])]
            yield rows[order]


def _pack_codes(blocks: Sequence[Block]) -> Any:
    """Copy the short codes of `blocks` into a `faiss.IndexPQFastScan`, which takes 64 bytes a row."""
    quantizer_count = SHORT_CODE_BITS // 4
    index = faiss.IndexPQ(SHORT_CODE_BITS, quantizer_count, 4, faiss.METRIC_INNER_PRODUCT)
    sign_patterns = (np.arange(16)[:, None] >> np.arange(3, -1, -1) & 1) * 2 - 1
    faiss.copy_array_to_vector(np.tile(sign_patterns.astype(np.float32).ravel(), quantizer_count), index.pq.centroids)
    index.is_trained = True
    for block in blocks:
        codes = block["vector_signs"]
        index.add_sa_codes(codes << 4 | codes >> 4)  # FAISS reads the low half of each byte first.
    packed_index = faiss.IndexPQFastScan(index)
    packed_index.orig_codes = None  # It points into `index`, and only FAISS's reference implementations read it.
    return packed_index
