import pytest

import roomtrace as rt
from roomtrace.custody import CustodyLog, Decision, DecisionIndex, Review
from tests.plugins.exporters import cases

FIRST, SECOND = RANKING = cases.build_ranking(1, 2)
A, B = cases.compute_sha256("a.jpg"), cases.compute_sha256("b.jpg")


def get_statuses(directory, decisions):
    log = CustodyLog(cases.append_events(directory, *decisions)).read_entries()
    with rt.Report(directory) as report:
        return DecisionIndex(rt.SubjectIndex(report), Review.from_log(log).decisions).statuses


@pytest.mark.parametrize(
    ("decisions", "expected"),
    [
        ([Decision("g1", "confirmed", FIRST)], ("confirmed", False, ("1",))),
        ([Decision(A, "confirmed", FIRST)], ("confirmed", True, ("1",))),
        ([Decision(A, "confirmed", FIRST), Decision(B, "confirmed", FIRST)], ("confirmed", False, ("1",))),
        ([Decision(A, "confirmed", FIRST), Decision(B, "confirmed", SECOND)], ("confirmed", True, ("1", "2"))),
        ([Decision("g1", "confirmed", FIRST), Decision(B, "rejected", FIRST)], ("confirmed", True, ("1",))),
        ([Decision("g1", "rejected", SECOND)], (None, False, ())),
        ([Decision("g1", "rejected", None)], ("rejected", False, ())),
    ],
)
def test_group_status(tmp_path, decisions, expected):
    items = [cases.build_item(path, candidates=RANKING, group="g1") for path in ("a.jpg", "b.jpg")]
    cases.write_report(tmp_path, items, [cases.build_group("g1", items, "possible", RANKING)])
    status = get_statuses(tmp_path, decisions)["g1"]
    assert (status.verdict, status.partial, status.confirmed_hotel_ids) == expected


def test_decision_on_one_variant_or_listed_segment_concerns_nothing_else(tmp_path):
    collage = cases.build_collage()
    cases.write_report(tmp_path, [cases.build_item("a.jpg"), cases.build_item("a.jpg", mask_sha256="3" * 64), collage])
    decisions = [
        Decision(A, "confirmed", FIRST, variant="3" * 64),
        Decision(collage.hashes.sha256, "confirmed", SECOND, segment=1),
    ]
    assert get_statuses(tmp_path, decisions).keys() == {"1", "2:1"}
