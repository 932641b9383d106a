"""A reference gallery as methods see it: one row for each photograph, with its hotel and its codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from roomtrace.records.findings import Hotel
from roomtrace.retrieval.quantization import Block as Block
from roomtrace.retrieval.quantization import Vectors as Vectors
from roomtrace.retrieval.quantization import stack_codes

Rows = NDArray[np.intp]

SAMPLE_SIZE = 4096
CHUNK_ROWS = 128  # As float32, this many vectors fit in the L2 cache.


@dataclass(frozen=True, eq=False)
class Gallery:
    hotels: Sequence[Hotel]
    hotel_indices: NDArray[np.int32]  # For each row, an index into `hotels`.
    blocks: Sequence[Block]  # The codes of consecutive runs of rows. An index's blocks are memory-mapped.
    active_mask: NDArray[np.bool_]  # The rows that may be searched: not removed, filtered out or held out.
    metric: Vectors | None = None  # From `index tune`. Stored vectors were multiplied by it, so a query must be too.
    # The packed codes of `search_fast_scan`, shared with derived galleries. None, as for a version 1 index, keeps to
    # the Hamming search, whose rankings old reports cite.
    fast_scan_cache: dict[int, Any] | None = None

    @classmethod
    def from_codes(cls, hotel_ids: Sequence[str], codes: Sequence[Block]) -> Self:
        """Build a gallery in memory from the hotel id and the codes of each photograph."""
        distinct_ids, hotel_indices = np.unique(hotel_ids, return_inverse=True)
        hotels = [Hotel(hotel_id) for hotel_id in distinct_ids.tolist()]
        return cls(hotels, hotel_indices.astype(np.int32), [stack_codes(codes)], np.ones(len(codes), np.bool_))

    def select_rows(self, mask: NDArray[np.bool_]) -> Self:
        """Return a gallery in which only the active rows within `mask` (row_count,) stay active."""
        return replace(self, active_mask=self.active_mask & mask)

    def codes(self, name: str, rows: Rows) -> NDArray[Any]:
        """Return the code `name` of `rows`, in their order."""
        if len(self.blocks) == 1:
            return self.blocks[0][name][rows]
        if (rows[1:] < rows[:-1]).any():
            order = np.argsort(rows, kind="stable")
            return np.asarray(self.codes(name, rows[order])[np.argsort(order)])
        bounds = np.searchsorted(rows, self.block_offsets)
        offsets = rows - np.repeat(self.block_offsets[:-1], np.diff(bounds))
        template = self.blocks[0][name]
        codes = np.empty((len(rows), *template.shape[1:]), template.dtype)
        for block, (start, end) in zip(self.blocks, pairwise(bounds.tolist()), strict=True):
            if end > start:
                block[name].take(offsets[start:end], 0, codes[start:end], "clip")  # "raise" would buffer the output.
        return codes

    def iter_codes(self, name: str, batch_size: int = 4096) -> Iterator[tuple[Rows, NDArray[Any]]]:
        """Yield all active rows with their code `name`, at most `batch_size` rows at a time."""
        for start in range(0, len(self.active_rows), batch_size):
            rows = self.active_rows[start : start + batch_size]
            yield rows, self.codes(name, rows)

    def apply_metric(self, vector: Vectors) -> Vectors:
        """Map a query `vector` into the space of the stored vectors."""
        return vector if self.metric is None else vector @ self.metric

    def get_vectors(self, rows: Rows) -> Vectors:
        """Return the unit vectors of `rows`, of shape (len(rows), dimension)."""
        vectors: Vectors = self.codes("vector", rows) * self._scales[rows, None]
        return vectors

    def compute_cosines(self, rows: Rows, vector: Vectors) -> Vectors:
        """Return the dot product of `vector` with the unit vector of each of `rows`."""
        chunks = np.split(self.codes("vector", rows), range(CHUNK_ROWS, len(rows), CHUNK_ROWS))
        cosines: Vectors = np.concatenate([chunk.astype(np.float32) @ vector for chunk in chunks]) * self._scales[rows]
        return cosines

    def get_hotel_rows(self, hotel_indices: NDArray[np.integer]) -> Rows:
        """Return the active rows of `hotel_indices`, hotel by hotel."""
        rows, bounds = self._rows_by_hotel
        return np.concatenate([rows[bounds[index] : bounds[index + 1]] for index in hotel_indices.tolist()])

    @cached_property
    def block_offsets(self) -> Rows:
        """The first row of each block, followed by the row count."""
        return np.cumsum([0, *(len(next(iter(block.values()))) for block in self.blocks)])

    @cached_property
    def active_rows(self) -> Rows:
        return np.flatnonzero(self.active_mask)

    @cached_property
    def active_hotel_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.hotel_indices[self.active_mask])))

    @cached_property
    def sample(self) -> Vectors:
        """The vectors of up to `SAMPLE_SIZE` evenly spaced active rows, for standardizing scores."""
        return self.get_vectors(self.sample_rows(SAMPLE_SIZE))

    @cached_property
    def sample_binary_codes(self) -> NDArray[np.uint8]:
        return self.codes("vector_signs", self.sample_rows(4 * SAMPLE_SIZE))

    def sample_rows(self, max_count: int) -> Rows:
        """Return up to `max_count` evenly spaced active rows."""
        count = min(max_count, len(self.active_rows))
        return self.active_rows[np.arange(count) * len(self.active_rows) // max(count, 1)]

    @cached_property
    def _scales(self) -> Vectors:
        return np.concatenate([block["vector_scale"] for block in self.blocks])

    @cached_property
    def _rows_by_hotel(self) -> tuple[Rows, Rows]:
        """The active rows sorted by hotel, and the offset of each hotel in them."""
        rows = self.active_rows[np.argsort(self.hotel_indices[self.active_rows], kind="stable")]
        return rows, np.searchsorted(self.hotel_indices[rows], np.arange(len(self.hotels) + 1))
