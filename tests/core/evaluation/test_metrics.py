import pytest

import roomtrace
from roomtrace.evaluation import Metrics
from roomtrace.evaluation.metrics import Outcome, compute_top_k_curve

OUTCOMES = [
    Outcome("a", "a", True, rank=1, lead="strong", right=True, absent_lead="possible"),
    Outcome("b", "b", True, rank=2, lead="strong"),
    Outcome("c", "c", True, rank=4, lead="possible", right=True, copies=2),
    Outcome("d", "d", True, rank=6),
    Outcome("e", "e", True, not_ranked="a screenshot"),
    Outcome("f", "f", False, absent_lead="strong"),
]


def test_metrics_have_their_exact_values(colour_index):
    metrics = Metrics.from_outcomes(roomtrace.Index(colour_index), OUTCOMES, calibrated=True)
    assert (metrics.queries, metrics.absent_queries, metrics.not_ranked, metrics.copies_held_out) == (5, 1, 1, 2)
    assert {cutoff: rate.value for cutoff, rate in metrics.hotel_top_k.items()} == {1: 0.2, 5: 0.6, 10: 0.8}
    assert metrics.map_at_5.value == pytest.approx((1 + 1 / 2 + 1 / 4) / 5)
    assert metrics.hotels_for_95_recall is metrics.share_for_95_recall is None
    strong, possible = metrics.leads.values()
    assert (strong.right.value, strong.wrong.value, strong.precision.value) == (0.2, 0.2, 0.5)
    assert (strong.false.value, strong.false.queries, possible.false.value) == (0.2, 5, 0.2)


def test_recall_fraction_is_relative_to_the_hotel_count(colour_index):
    metrics = Metrics.from_outcomes(roomtrace.Index(colour_index), OUTCOMES[:4])
    assert (metrics.hotels_for_95_recall, metrics.share_for_95_recall) == (6, 6 / 24)


def test_top_k_curve_counts_unranked_queries_as_misses():
    assert compute_top_k_curve([1, 3, None, 9], 4).tolist() == [0.25, 0.25, 0.5, 0.5]
