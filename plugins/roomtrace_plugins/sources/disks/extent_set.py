"""A compact set of byte ranges: a disk image can have tens of millions."""

from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

MAX_OFFSET = (1 << 63) - 1  # A damaged file system can state larger ones.


class ExtentSet:
    """Ranges `(start, end)`, which may overlap."""

    def __init__(self) -> None:
        self._bounds = array("q")

    def add_ranges(self, ranges: Iterable[tuple[int, int]]) -> None:
        vars(self).pop("_sorted_bounds", None)
        for start, end in ranges:
            if 0 <= start < end <= MAX_OFFSET:
                self._bounds.extend((start, end))

    def has_overlap(self, ranges: Iterable[tuple[int, int]]) -> bool:
        starts, ends = self._sorted_bounds
        return any(
            starts.searchsorted(min(end, MAX_OFFSET)) > ends.searchsorted(min(start, MAX_OFFSET), "right")
            for start, end in ranges
        )

    def iter_gaps(self, start: int, end: int, min_size: int) -> Iterator[tuple[int, int]]:
        """Yield the ranges of at least `min_size` bytes between `start` and `end` that the set does not cover."""
        starts, ends = self._sorted_bounds
        # With both sorted, nothing covers the space between the n-th end and the next start.
        gap_starts, gap_ends = np.append(start, ends).clip(start, end), np.append(starts, end).clip(start, end)
        for index in np.flatnonzero(gap_ends - gap_starts >= min_size):
            yield int(gap_starts[index]), int(gap_ends[index])

    @cached_property
    def _sorted_bounds(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        bounds = np.array(self._bounds, np.int64)
        return np.sort(bounds[::2]), np.sort(bounds[1::2])
