import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from roomtrace.evaluation.rates import Rate, find_rank_for_recall


@given(st.lists(st.booleans(), min_size=1, max_size=200))
def test_one_query_for_each_hotel_gives_wilsons_interval(hits):
    rate = Rate.from_scores(hits, [str(index) for index in range(len(hits))])
    wilson = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    assert (rate.low, rate.high) == pytest.approx((wilson.low, wilson.high), abs=1e-6)
    assert 0 <= rate.low <= rate.value <= rate.high <= 1


@pytest.mark.parametrize("hits", [[1, 1, 1, 0], [1, 1, 1, 1], [0, 0, 0, 0]])
def test_repeated_queries_do_not_narrow_the_interval(hits):
    once, repeated = Rate.from_scores(hits, list("abcd")), Rate.from_scores(hits * 50, list("abcd") * 50)
    assert (repeated.low, repeated.high, repeated.queries) == (once.low, once.high, 200)


def test_intervals_cover_the_true_rate_for_correlated_queries():
    rng = np.random.default_rng(0)
    hotel_ids = np.repeat(np.arange(40), 8).astype(str)
    rates = [Rate.from_scores(rng.random(320) < np.repeat(rng.beta(0.7, 0.3, 40), 8), hotel_ids) for _ in range(400)]
    assert np.mean([rate.low <= 0.7 <= rate.high for rate in rates]) > 0.92


def test_the_rank_for_95_percent_recall_counts_unranked_queries_as_misses():
    assert find_rank_for_recall(range(1, 101)) == 95
    assert find_rank_for_recall([*range(1, 20), None]) == 19
    assert find_rank_for_recall([*range(1, 19), None, None]) is None
