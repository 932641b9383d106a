"""From the outcomes of queries to accuracy and error rates."""

import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from roomtrace.evaluation.rates import Rate, find_rank_for_recall
from roomtrace.index.reader import Index
from roomtrace.records.base import Count, Fraction, Record, Sha256
from roomtrace.records.findings import Lead
from roomtrace.records.settings import Options

CUTOFFS = (1, 5, 10, 50, 100)
LEADS: tuple[Lead, ...] = ("strong", "possible")


class Outcome(Record, frozen=True):
    """The result of one query. The fields before `pictures` are the columns of `queries.csv`."""

    query: str
    hotel_id: str
    in_gallery: bool  # Its hotel has a photograph that is no copy of it.
    copies: int = 0  # The number of its hotel's photographs that were held out: itself, and copies of it.
    not_ranked: str | None = None  # The reason.
    rank: int | None = None  # Of its hotel.
    first_hotel: str | None = None
    lead: Lead = "none"
    right: bool = False  # The first hotel is its hotel, or the lead is to its chain.
    absent_lead: Lead = "none"  # With its hotel removed from the gallery, as are the next and `absent_scores`.
    absent_standing: float = -math.inf
    pictures: tuple[int, ...] = ()  # Gallery rows, for Hotels-50K's scorer.
    absent_scores: dict[str, float] = {}  # noqa: RUF012  # By hotel id, for joint rankings.


class LeadRates(Record, frozen=True):
    """The rates of one grade of lead. Null: there was no query to measure it on."""

    right: Rate | None  # Among queries whose hotel is in the gallery: those with this lead to their own hotel.
    wrong: Rate | None  # Among the same: those with this lead to another hotel.
    precision: Rate | None  # The right ones among those leads.
    false: Rate | None  # Among rooms whose hotel was removed from the gallery: those that still got this lead.

    @classmethod
    def from_outcomes(cls, lead: Lead, outcomes: Sequence[Outcome]) -> Self:
        present = [outcome for outcome in outcomes if outcome.in_gallery]
        ranked = [outcome for outcome in outcomes if not outcome.not_ranked]
        return cls(
            _compute_rate(present, lambda outcome: outcome.lead == lead and outcome.right),
            _compute_rate(present, lambda outcome: outcome.lead == lead and not outcome.right),
            _compute_rate([outcome for outcome in present if outcome.lead == lead], lambda outcome: outcome.right),
            _compute_rate(ranked, lambda outcome: outcome.absent_lead == lead),
        )


class Metrics(Record, frozen=True):
    """A method's accuracy on one gallery. A query that was not ranked is a miss."""

    method: str
    options: Options
    index_digest: Sha256
    hotels: Count
    photographs: Count
    queries: Count  # Those whose hotel is in the gallery.
    absent_queries: Count  # The others. They count for false leads alone.
    not_ranked: Count
    copies_held_out: Count
    hotel_top_k: dict[int, Rate | None]
    map_at_5: Rate | None
    hotels_for_95_recall: Count | None  # Null: too many hotels were not found at all.
    share_for_95_recall: Fraction | None
    leads: dict[Lead, LeadRates]  # Empty for a method that is not calibrated.
    picture_top_k: dict[int, Rate | None] = {}  # noqa: RUF012  # As Hotels-50K's scorer counts.

    @classmethod
    def from_outcomes(cls, index: Index, outcomes: Sequence[Outcome], calibrated: bool = False) -> Self:
        """`calibrated` says that `outcomes` have leads even if the method of `index` has no calibration."""
        contents, hotel_count = index.manifest.contents, index.gallery.active_hotel_count
        present = [outcome for outcome in outcomes if outcome.in_gallery]
        ranks, hotel_ids = [outcome.rank for outcome in present], [outcome.hotel_id for outcome in present]
        recall_rank = find_rank_for_recall(ranks) if ranks else None
        cutoffs = (cutoff for cutoff in CUTOFFS if cutoff == 1 or cutoff < hotel_count)
        leads = LEADS if calibrated or index.method.calibration else ()
        return cls(
            method=contents.method,
            options=contents.options,
            index_digest=index.digest,
            hotels=hotel_count,
            photographs=len(index.gallery.active_rows),
            queries=len(present),
            absent_queries=len(outcomes) - len(present),
            not_ranked=sum(outcome.not_ranked is not None for outcome in present),
            copies_held_out=sum(outcome.copies for outcome in outcomes),
            hotel_top_k={cutoff: compute_top_k(ranks, hotel_ids, cutoff) for cutoff in cutoffs},
            map_at_5=_compute_rate(present, lambda outcome: 1 / rank if (rank := outcome.rank) and rank <= 5 else 0),
            hotels_for_95_recall=recall_rank,
            share_for_95_recall=recall_rank and round(recall_rank / hotel_count, 6),
            leads={lead: LeadRates.from_outcomes(lead, outcomes) for lead in leads},
        )


def compute_top_k(ranks: Sequence[int | None], hotel_ids: Sequence[str], cutoff: int) -> Rate | None:
    """Return the rate of `ranks` that are at most `cutoff`. `hotel_ids` are the queries' true hotels."""
    return Rate.from_scores([rank is not None and rank <= cutoff for rank in ranks], hotel_ids) if ranks else None


def compute_top_k_curve(ranks: Sequence[int | None], length: int) -> NDArray[np.float64]:
    """Return top-1, top-2 and so on up to top-`length`. A rank of None is a miss."""
    return np.cumsum(np.bincount([rank or 0 for rank in ranks], minlength=length + 1)[1 : length + 1] / len(ranks))


def _compute_rate(outcomes: Sequence[Outcome], score: Callable[[Outcome], float]) -> Rate | None:
    hotel_ids = [outcome.hotel_id for outcome in outcomes]
    return Rate.from_scores(list(map(score, outcomes)), hotel_ids) if outcomes else None
