import pytest
from msgspec.structs import replace

from roomtrace import Candidate, CaseLink, Narrowing, Query, Swatch, joint_ranking
from roomtrace.analysis.frame_merging import merge_frame_findings
from roomtrace.analysis.rank_fusion import JointRanking
from roomtrace.records.findings import Change
from tests.core.samples import build_content, build_finding, render_photograph

RED, NEARLY_RED, GREEN, BLUE = (200, 0, 0), (205, 0, 0), (0, 200, 0), (0, 0, 200)
# Neither picture gives a lead, and only hotel b is high in both.
FIRST = build_finding(scores={"a": 5.0, "b": 4.9, "c": 1.0})
SECOND = build_finding(scores={"d": 5.0, "b": 4.9, "c": 1.0})


def build_palette(shares):
    return tuple(Swatch.of(*rgb, share) for rgb, share in shares.items())


def test_joint_ranking_takes_mean_scores_and_is_never_strong():
    findings = [build_finding("none", {"a": 5, "b": 4, "c": 1}), build_finding("strong", {"b": 8, "d": 3, "c": 2})]
    lead, candidates = joint_ranking(findings, 3)
    assert lead == "possible"
    assert [(candidate.hotel_id, candidate.score) for candidate in candidates] == [("b", 6), ("a", 3.5), ("d", 2)]
    outvoted = [build_finding("strong", {"a": 5, "b": 4}), build_finding("none", {"b": 9, "a": 0})]
    assert joint_ranking(outvoted, 1)[0] == "none"


def test_two_pictures_without_a_lead_give_a_strong_lead_together(analyst):
    ranking = analyst.fuse_findings([[FIRST], [SECOND]], Query())
    assert (ranking.lead, ranking.candidates[0].hotel_id, ranking.view_count) == ("strong", "b", 2)


def test_near_duplicates_count_once(analyst):
    ranking = analyst.fuse_findings([[FIRST, SECOND]], Query())
    assert (ranking.lead, ranking.candidates[0].hotel_id, ranking.view_count) == ("none", "a", 1)
    images = render_photograph(2), render_photograph(2).reduce(2), render_photograph(2, view=4)
    analyses = [analyst.analyse_content(build_content(image), Query(), None) for image in images]
    assert analyst.rank_jointly(analyses, Query()) == analyst.rank_jointly(analyses[::2], Query())


@pytest.mark.parametrize(
    ("query", "fields"),
    [
        (Query(narrowing=Narrowing(chains=("Chain A",))), {}),
        (Query(), {"lead_rule": "region_query"}),
        (Query(), {"status": "not_a_room"}),
        (Query(), {"changes": (Change("plugin", ("e",), (), False, ()),)}),
    ],
)
def test_a_search_that_the_thresholds_were_not_fitted_for_makes_no_lead(analyst, query, fields):
    assert analyst.fuse_findings([[FIRST], [replace(SECOND, **fields)]], query).lead == "none"


def test_without_joint_thresholds_a_lead_is_possible_at_most(analyst):
    analyst.method.calibration = replace(analyst.method.calibration, joint_strong=None, joint_possible=None)
    ranking = analyst.fuse_findings([[FIRST], [build_finding("strong", {"b": 9, "a": 1})]], Query())
    assert (ranking.lead, ranking.lead_rule) == ("possible", "uncalibrated_joint")


def test_a_strong_lead_to_another_hotel_prevents_a_strong_joint_lead(analyst):
    ranking = analyst.fuse_findings([[replace(FIRST, lead="strong")], [SECOND]], Query())
    assert (ranking.lead, ranking.lead_rule, ranking.candidates[0].hotel_id) == ("possible", "conflicting_leads", "b")


def test_a_copy_of_a_gallery_photograph_does_not_decide_a_joint_ranking(analyst):
    copy = build_finding("strong", {"c": 99, "a": 0}, identical_reference="0" * 64)
    ranking = analyst.fuse_findings([[copy], [FIRST]], Query())
    assert (ranking.lead, ranking.candidates[0].hotel_id, ranking.identical_reference) == ("none", "a", None)
    assert analyst.fuse_findings([[copy]], Query()).identical_reference == "0" * 64


def test_a_copy_of_an_earlier_exhibit_counts_in_a_joint_ranking(analyst):
    link = Candidate(1, "17/exhibit-3", 99, case_link=CaseLink("17", "1" * 64, {"0" * 64: 3}))
    copy = build_finding("strong", candidates=(link, Candidate(2, "a", 0)), identical_reference="0" * 64)
    ranking = analyst.fuse_findings([[copy], [FIRST]], Query())
    assert (ranking.lead, ranking.candidates[0].case_link, ranking.identical_reference) == (
        "strong",
        link.case_link,
        None,
    )


def test_the_palettes_of_frames_are_merged():
    palettes = build_palette({RED: 0.8, GREEN: 0.2}), build_palette({NEARLY_RED: 0.6, GREEN: 0.4})
    finding = merge_frame_findings([build_finding(palette=palette) for palette in palettes], JointRanking())
    assert finding.palette == build_palette({RED: 0.7, GREEN: 0.3})


def test_frames_without_a_room_give_their_commonest_reason():
    palette, reasons = build_palette({BLUE: 1}), ("blank", "outdoors", "outdoors")
    frames = [build_finding(status="not_a_room", reason=reason, palette=palette) for reason in reasons]
    finding = merge_frame_findings(frames, JointRanking())
    assert (finding.status, finding.reason) == ("not_a_room", "no sampled frame shows a room; most often: outdoors")
    assert (finding.palette, finding.candidates) == (palette, ())
