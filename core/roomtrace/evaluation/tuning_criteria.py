"""The tests by which `index tune` keeps or rejects a new metric and new thresholds.

Each compares the outcomes of the same held-out queries `before` and `after` the change, and returns whether to keep it
and the evidence as a clause.
"""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
from scipy import stats

from roomtrace.analysis.rank_fusion import fuse_scores
from roomtrace.evaluation.metrics import Outcome
from roomtrace.evaluation.thresholds import MAX_FALSE_LEAD_RATES, is_rate_exceeded
from roomtrace.method import Method

Outcomes = Sequence[Outcome]


def check_metric(before: Outcomes, after: Outcomes) -> tuple[bool, str]:
    """Apply a paired t-test to each hotel's gain in mean reciprocal rank."""
    gains_by_hotel = defaultdict(list)
    for old, new in zip(before, after, strict=True):
        if old.in_gallery:
            gains_by_hotel[old.hotel_id].append(1 / (new.rank or np.inf) - 1 / (old.rank or np.inf))
    gains = list(map(fmean, gains_by_hotel.values()))
    gain, margin = fmean(gains), float(stats.t.ppf(0.975, len(gains) - 1) * stats.sem(gains))
    return gain > margin, f"mean reciprocal rank {gain:+.3f} (margin of error {margin:.3f}) on {len(gains):,} hotels"


def check_thresholds(before: Outcomes, after: Outcomes, has_new_metric: bool) -> tuple[bool, str]:
    """Require few false strong leads, and more right ones unless the old thresholds are shown not to hold.

    With a new metric, which is a gain in itself, as many right ones suffice. None at all never does.
    """
    room_count, max_rate = len(select_independent(after)), MAX_FALSE_LEAD_RATES["strong"]
    false_before, false_after = (
        sum(outcome.absent_lead == "strong" for outcome in select_independent(outcomes)) for outcomes in (before, after)
    )
    right_before, right_after = (
        sum(outcome.lead == "strong" and outcome.right for outcome in outcomes) for outcomes in (before, after)
    )
    is_better = right_after + has_new_metric > right_before or is_rate_exceeded(false_before, room_count, max_rate)
    return is_better and right_after > 0 and false_after <= max_rate * room_count, (
        f"right strong leads {right_before} to {right_after}; "
        f"false ones {false_before} to {false_after} of {room_count:,} rooms"
    )


def check_joint_leads(before: Outcomes, after: Outcomes, method: Method, hotel_count: int) -> tuple[bool, str]:
    """The thresholds of groups are not refitted, so require that a new metric gives them no more false strong leads."""
    threshold = method.calibration.joint_strong if method.calibration else None
    if threshold is None:
        return True, "groups have no strong leads"
    old, new = (_compute_joint_standings(outcomes, method, hotel_count) for outcomes in (before, after))
    false_before, false_after = (sum(standing >= threshold for standing in standings) for standings in (old, new))
    rate = max(false_before / max(len(old), 1), MAX_FALSE_LEAD_RATES["strong"])
    reason = f"false strong leads of groups {false_before} to {false_after} of {len(new):,}"
    return not is_rate_exceeded(false_after, len(new), rate), reason


def select_independent(outcomes: Outcomes) -> list[Outcome]:
    """Return one ranked query of each hotel: those of one hotel are correlated."""
    return list({outcome.hotel_id: outcome for outcome in outcomes if not outcome.not_ranked}.values())


def _compute_joint_standings(outcomes: Outcomes, method: Method, hotel_count: int) -> list[float]:
    """Rank the queries of each hotel together, with that hotel absent."""
    scores_by_hotel = defaultdict(list)
    for outcome in outcomes:
        if len(outcome.absent_scores) > 1:
            scores_by_hotel[outcome.hotel_id].append(outcome.absent_scores)
    return [
        method.compute_joint_standing(list(fuse_scores(scores).values())[: len(scores[0])], len(scores), hotel_count)
        for scores in scores_by_hotel.values()
        if len(scores) > 1
    ]
