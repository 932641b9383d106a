import numpy as np

from roomtrace.evaluation.thresholds import MIN_ROOM_COUNT, fit_threshold, is_rate_exceeded


def test_bounding_one_percent_takes_299_rooms():
    assert MIN_ROOM_COUNT == 299
    assert fit_threshold(range(298), 0.01) is None
    assert 298 < fit_threshold(range(299), 0.01) < 298.001


def test_bound_holds_with_95_percent_confidence():
    rng = np.random.default_rng(0)
    true_rates = np.array([1 - fit_threshold(rng.random(1000).tolist(), 0.01) for _ in range(300)])
    assert 0.95 <= np.mean(true_rates <= 0.01) < 1


def test_rate_is_exceeded_only_beyond_the_binomial_quantile():
    assert [is_rate_exceeded(count, 500, 0.01) for count in (5, 9, 10)] == [False, False, True]
