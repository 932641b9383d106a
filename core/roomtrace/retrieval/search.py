"""The first-stage search: from a query vector to a shortlist of hotels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from roomtrace.retrieval.gallery import SAMPLE_SIZE, Gallery, Rows, Vectors

CANDIDATES_PER_HOTEL = 20  # In a large gallery: the rows that get an exact cosine, for each requested hotel.
MIN_CANDIDATE_COUNT = 512
QUERY_BATCH_SIZE = 288
MIN_FAST_SCAN_ROWS = 200_000  # Below this the Hamming search takes a few milliseconds and needs no packed copy.
MIN_FAST_SCAN_CANDIDATES = 2000


@dataclass(frozen=True)
class Shortlist:
    """Hotels in descending order of score, each with its best rows in descending order."""

    hotels: NDArray[np.int32]
    starts: Rows  # The offset of each hotel in `rows` and `scores`, as `np.maximum.reduceat` takes it.
    rows: Rows
    scores: Vectors  # Cosines, in standard deviations above the gallery's mean.

    def __iter__(self) -> Iterator[tuple[int, Rows, Vectors]]:
        bounds = [*self.starts.tolist(), len(self.rows)]
        for hotel, start, end in zip(self.hotels.tolist(), bounds, bounds[1:], strict=False):
            yield hotel, self.rows[start:end], self.scores[start:end]

    @classmethod
    def from_scores(
        cls, gallery: Gallery, rows: Rows, scores: Vectors, hotel_count: int, rows_per_hotel: int
    ) -> Shortlist:
        """Rank hotels by their best of `scores`, and keep `hotel_count` of them with up to `rows_per_hotel` rows."""
        order = np.argsort(-scores, kind="stable")
        hotel_indices = gallery.hotel_indices[rows[order]]
        hotels, first_indices, inverse = np.unique(hotel_indices, return_index=True, return_inverse=True)
        ranking = np.argsort(first_indices)
        hotel_ranks = np.argsort(ranking)[inverse]
        selected = np.flatnonzero(hotel_ranks < hotel_count)
        selected = selected[np.argsort(hotel_ranks[selected], kind="stable")]
        ranks = hotel_ranks[selected]
        is_best = np.arange(len(ranks)) - np.searchsorted(ranks, ranks) < rows_per_hotel
        indices = order[selected[is_best]]
        starts = np.flatnonzero(np.diff(ranks[is_best], prepend=-1))
        return cls(hotels[ranking[:hotel_count]], starts, rows[indices], scores[indices])


def nearest(gallery: Gallery, vector: Vectors, hotels: int, each: int) -> Shortlist:
    """Return the `hotels` hotels whose best photograph is nearest to `vector`, with up to `each` rows for each."""
    return next(search_batch(gallery, vector[None], hotels, each))


def search_batch(gallery: Gallery, vectors: Vectors, hotel_count: int, rows_per_hotel: int) -> Iterator[Shortlist]:
    """Yield the result of `nearest` for each of `vectors` (query_count, dimension).

    The search is exact up to `SAMPLE_SIZE` active rows. Above that, binary codes select the rows to compare.
    """
    for start in range(0, len(vectors), QUERY_BATCH_SIZE):
        batch = np.stack([gallery.apply_metric(vector) for vector in vectors[start : start + QUERY_BATCH_SIZE]])
        if len(gallery.active_rows) > SAMPLE_SIZE:
            candidate_count = max(MIN_CANDIDATE_COUNT, CANDIDATES_PER_HOTEL * hotel_count)
            yield from _search_approximately(gallery, batch, hotel_count, rows_per_hotel, candidate_count)
            continue
        for vector in batch:
            cosines = gallery.sample @ vector
            scores = _standardize_cosines(cosines, cosines)
            yield Shortlist.from_scores(gallery, gallery.active_rows, scores, hotel_count, rows_per_hotel)


def _search_approximately(
    gallery: Gallery, vectors: Vectors, hotel_count: int, rows_per_hotel: int, candidate_count: int
) -> Iterator[Shortlist]:
    for vector, rows in zip(vectors, _select_candidates(gallery, vectors, candidate_count), strict=True):
        sample_cosines = gallery.sample[::4] @ vector
        scores = _standardize_cosines(gallery.compute_cosines(rows, vector), sample_cosines)
        shortlist = Shortlist.from_scores(gallery, rows, scores, hotel_count, 1)
        is_incomplete = len(shortlist.hotels) < min(hotel_count, gallery.active_hotel_count)
        if is_incomplete and candidate_count < len(gallery.active_rows):  # A few hotels hold all the candidates.
            yield from _search_approximately(gallery, vector[None], hotel_count, rows_per_hotel, 4 * candidate_count)
            continue
        if rows_per_hotel > 1:
            rows = gallery.get_hotel_rows(shortlist.hotels)
            scores = _standardize_cosines(gallery.compute_cosines(rows, vector), sample_cosines)
            shortlist = Shortlist.from_scores(gallery, rows, scores, hotel_count, rows_per_hotel)
        yield shortlist


def _select_candidates(gallery: Gallery, vectors: Vectors, candidate_count: int) -> Iterator[Rows]:
    """These imports are deferred so that small galleries do not wait for FAISS to load."""
    from roomtrace.retrieval.fast_scan import search_fast_scan
    from roomtrace.retrieval.hamming_search import search_hamming

    # A request that has grown to a large part of the gallery goes to the Hamming search, which keeps tied rows.
    if gallery.fast_scan_cache is not None and len(gallery.active_rows) >= max(MIN_FAST_SCAN_ROWS, 8 * candidate_count):
        return search_fast_scan(gallery, vectors, max(MIN_FAST_SCAN_CANDIDATES, candidate_count // 2))
    return search_hamming(gallery, vectors, candidate_count)


def _standardize_cosines(cosines: Vectors, sample_cosines: Vectors) -> Vectors:
    scores: Vectors = (cosines - sample_cosines.mean()) / max(float(sample_cosines.std()), 1e-6)
    return scores
