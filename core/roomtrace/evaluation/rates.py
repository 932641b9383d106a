"""Proportions, with confidence intervals that allow for the correlation between queries of one hotel."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from roomtrace.records.base import Count, Fraction, Record

Z = NormalDist().inv_cdf(0.975)


class Rate(Record, frozen=True):
    """A mean over queries, and its 95% confidence interval."""

    value: Fraction
    low: Fraction
    high: Fraction
    queries: Count

    @classmethod
    def from_scores(cls, scores: ArrayLike, hotel_ids: Sequence[str]) -> Self:
        """Return the mean of `scores`, each from 0 to 1, clustered by `hotel_ids`.

        The interval is Wilson's for the effective sample size, which lies between the number of hotels and the number
        of queries.
        """
        values = np.asarray(scores, float)
        mean = float(values.mean())
        residuals = np.bincount(np.unique(hotel_ids, return_inverse=True)[1], values - mean)
        variance = float(np.square(residuals).sum()) / len(values) ** 2
        size = np.clip(mean * (1 - mean) / variance, len(residuals), len(values)) if variance else len(residuals)
        centre = (size * mean + Z**2 / 2) / (size + Z**2)
        margin = Z * math.sqrt(size * mean * (1 - mean) + Z**2 / 4) / (size + Z**2)
        low = round(float(centre - margin), 6) + 0  # Adding zero removes the sign of -0.0.
        return cls(round(mean, 6), low, round(float(centre + margin), 6), len(values))

    def __str__(self) -> str:
        return f"{self.value:.1%} ({self.low * 100:.1f} to {self.high * 100:.1f})"


def find_rank_for_recall(ranks: Sequence[int | None], recall: float = 0.95) -> int | None:
    """Return the smallest K at which top-K reaches `recall`, or None if too many of `ranks` are None for that."""
    sorted_ranks = sorted(rank for rank in ranks if rank is not None)
    required_count = math.ceil(round(recall * len(ranks), 9))
    return sorted_ranks[required_count - 1] if len(sorted_ranks) >= required_count else None
