"""Lead thresholds that bound how often a room of no gallery hotel gets a lead."""

import math
from collections.abc import Sequence

from scipy.stats import binom

from roomtrace.records.findings import Lead

MAX_FALSE_LEAD_RATES: dict[Lead, float] = {"strong": 0.01, "possible": 0.1}  # Each includes the stronger leads.
CONFIDENCE = 0.95
MIN_ROOM_COUNT = math.ceil(math.log(1 - CONFIDENCE) / math.log(1 - MAX_FALSE_LEAD_RATES["strong"]))


def is_rate_exceeded(false_lead_count: int, room_count: int, rate: float) -> bool:
    """Return whether a one-sided binomial test shows the true rate of false leads to be above `rate`."""
    return bool(false_lead_count > binom.ppf(CONFIDENCE, room_count, rate))


def fit_threshold(standings: Sequence[float], rate: float) -> float | None:
    """Return a threshold that at most `rate` of absent rooms reach, from the `standings` of independent ones.

    This is Wilks's tolerance limit, which assumes nothing about their distribution. None if they are too few.
    """
    allowed_count = int(binom.ppf(1 - CONFIDENCE, len(standings), rate)) - 1
    return None if allowed_count < 0 else math.nextafter(sorted(standings)[-1 - allowed_count], math.inf)
