import numpy as np
import pytest
from msgspec.structs import replace

from roomtrace import Calibration, Candidate, Gallery, Hotel, Match, Method, Sighting
from roomtrace.analysis.lead_classification import classify_joint_lead, classify_lead
from roomtrace.retrieval.quantization import pack_vectors

CALIBRATION = Calibration("nothing", {}, 100, 4, strong=3, possible=1, false_strong_rate=0.02, false_possible_rate=0.05)


class MarginMethod(Method):
    def describe(self, picture, purpose, force=False):
        raise NotImplementedError


@pytest.fixture(params=["single", "joint"])
def classify(request):
    """The same rules must hold for one picture and for a joint ranking."""

    def classify_scores(scores, chains="    ", photographs=(0, 1, 2, 3), **changes):
        hotels = [Hotel(str(index), chain=chain.strip() or None) for index, chain in enumerate(chains)]
        vectors = np.eye(4, dtype=np.float32)[list(photographs)]
        gallery = Gallery(hotels, np.arange(4, dtype=np.int32), [pack_vectors(vectors)], np.ones(4, bool))
        method = MarginMethod(None, {})
        method.calibration = calibration = replace(CALIBRATION, **changes)
        if request.param == "single":
            matches = [Match(index, score, {}, (Sighting(index, score),)) for index, score in enumerate(scores)]
            decision = classify_lead(method, gallery, matches)
        else:
            thresholds = {"joint_strong": calibration.strong, "joint_possible": calibration.possible}
            method.calibration = replace(calibration, strong=0, possible=0, **thresholds)
            candidates = [
                Candidate(1, hotel.id, score, chain=hotel.chain) for hotel, score in zip(hotels, scores, strict=True)
            ]
            decision = classify_joint_lead(method, gallery, candidates, [[0], [1], [2], [3]], 2)
        return decision.lead, decision.chain, decision.rule

    return classify_scores


@pytest.mark.parametrize(("first_score", "lead"), [(3, "strong"), (2.9, "possible"), (0.9, "none")])
def test_thresholds(classify, first_score, lead):
    assert classify([first_score, 0, 0, 0]) == (lead, None, None)


def test_near_equal_hotels_of_one_chain_give_a_lead_to_the_chain(classify):
    assert classify([9, 8.5, 1, 0], "AAB ") == ("possible", "A", "chain")
    assert classify([9, 8.5, 8.4, 0], "AAB ") == ("none", None, None)
    assert classify([9, 8.5, 1, 0], "AB  ") == ("none", None, None)
    assert classify([9, 1, 1, 0], "AAB ") == ("strong", None, None)


def test_a_photograph_that_hotels_share_gives_no_strong_lead(classify):
    assert classify([9, 1, 1, 0], photographs=(0, 1, 2, 0)) == ("possible", None, "shared_reference")


def test_no_lead_is_strong_without_a_threshold_or_in_a_small_gallery(classify):
    assert classify([9, 0, 0, 0], strong=None) == ("possible", None, None)
    assert classify([9, 0, 0, 0], smallest_gallery=5) == ("possible", None, "small_gallery")


def test_false_leads_are_expected_only_of_a_kind_that_the_gallery_can_give():
    assert CALIBRATION.get_false_lead_rates(4) == {"strong": 0.02, "possible": 0.05}
    assert CALIBRATION.get_false_lead_rates(3) == {"possible": pytest.approx(0.07)}
    assert replace(CALIBRATION, strong=None, possible=None).get_false_lead_rates(4) == {}
