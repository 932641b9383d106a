"""`export --confirmed-only`."""

import pytest
from msgspec.structs import replace

import roomtrace as rt
from roomtrace.custody import Decision
from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import append_events, build_item, build_ranking, compute_sha256, write_report

RANKING = (replace(build_ranking(1)[0], details={"Address": "1 Quay St", "Phone": "555 0100"}),)


@pytest.fixture(scope="module")
def text(read_document, tmp_path_factory):
    """Hotel 1 is confirmed for a group, except for one member, and for a single picture without a lead."""
    members = [
        build_item(
            "late.jpg", metadata=rt.Metadata(captured="2026-11-02T01:30:00-05:00"), group="g1", candidates=RANKING
        ),
        build_item("undated.jpg", group="g1", candidates=RANKING),
        build_item("excluded.jpg", group="g1", candidates=RANKING),
    ]
    items = [
        *members,
        build_item(
            "early.jpg",
            metadata=rt.Metadata("Acme", None, "2026-11-01T22:10:00", rt.Position(2, -1)),
            candidates=RANKING,
        ),
        build_item("rejected.jpg", lead="strong", candidates=build_ranking(5)),
        build_item("undecided.jpg", lead="possible", candidates=build_ranking(6)),
        build_item("open.jpg", lead="possible", candidates=build_ranking(7)),
        build_item("nothing.jpg", candidates=build_ranking(8)),
    ]
    directory = write_report(
        tmp_path_factory.mktemp("confirmed"), items, [cases.build_group("g1", members, "strong", RANKING)]
    )
    append_events(
        directory,
        Decision("g1", "confirmed", RANKING[0], "Same crack."),
        Decision(compute_sha256("excluded.jpg"), "rejected", RANKING[0]),
        Decision(compute_sha256("early.jpg"), "confirmed", RANKING[0]),
        Decision(compute_sha256("rejected.jpg"), "rejected", build_ranking(5)[0]),
        Decision(compute_sha256("open.jpg"), "open", build_ranking(7)[0]),
    )
    return read_document(directory, writer="write_confirmed")


def test_hotel_has_contact_details_exhibits_and_contrary_facts(text):
    assert "Exhibit 4 records a position 111 km from this hotel. Exhibits 1, 2 and 4 Examiner Two" in text
    assert "Address 1 Quay St Phone 555 0100 Chain Sleepwell" in text
    assert "In their words Same crack." in text
    assert f"4 early.jpg {compute_sha256('early.jpg')}" in text
    assert "Right hotel first 61.3%" in text


def test_timeline_is_in_order_of_capture(text):
    assert (
        "2026-11-01 22:10:00 (zone not stated) Exhibit 4 Acme 2.00000° N, 1.00000° W "
        "2026-11-02 01:30:00 UTC-05:00 Exhibit 1 No time is recorded in Exhibit 2."
    ) in text


def test_omitted_leads_are_counted_and_located_but_not_named(text):
    assert (
        "It leaves out 2 rejected leads (Findings 1 and 2), 2 undecided leads (Findings 3 and 4) and 1 finding "
        "without a lead."
    ) in text
    assert [name for name in ("Inn 5", "Inn 6", "Inn 7", "Inn 8", "excluded.jpg", "rejected.jpg") if name in text] == []


def test_report_without_confirmation_says_so(read_document, tmp_path):
    write_report(tmp_path, [build_item("a.jpg", lead="strong", candidates=RANKING)])
    text = read_document(tmp_path, writer="write_confirmed")
    assert "The examiner has confirmed no finding." in text
    assert "0 rejected leads and 1 undecided lead (Finding 1)" in text
    assert "Inn 1" not in text


def test_confirmation_without_a_candidate_does_not_confirm_the_lead(read_document, tmp_path):
    write_report(tmp_path, [build_item("a.jpg", lead="strong", candidates=RANKING)])
    append_events(tmp_path, Decision(compute_sha256("a.jpg"), "confirmed", None, "It is the motel next door."))
    text = read_document(tmp_path, writer="write_confirmed")
    assert "Confirmed with no hotel named Exhibit 1 has a strong lead of its own to Inn 1 (hotel 1)." in text
    assert "It is the motel next door." in text
    assert "Quay St" not in text


def test_confirmed_segment_does_not_confirm_the_rest_of_its_file(read_document, tmp_path):
    collage = cases.build_collage()
    write_report(tmp_path, [collage])
    append_events(tmp_path, Decision(collage.hashes.sha256, "confirmed", collage.segments[1].candidates[0], segment=1))
    text = read_document(tmp_path, writer="write_confirmed")
    assert "This concerns its photograph 2 of 3" in text
    assert "1 undecided lead (Finding 1)" in text
    assert "Inn 1" not in text
