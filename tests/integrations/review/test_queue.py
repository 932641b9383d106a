import pytest

from roomtrace import Group
from roomtrace_integrations.review.requests import DecisionRequest, PositionRequest, QueueRequest
from tests.integrations.review.helpers import EXAMINER, create_service
from tests.plugins.exporters.cases import build_item, build_ranking, write_report


@pytest.fixture
def service(tmp_path):
    items = [
        build_item("plain.jpg", candidates=build_ranking(39, 5)),
        build_item("maybe.jpg", lead="possible", candidates=build_ranking(391, 39)),
        build_item("DCIM/bed.jpg", lead="strong", candidates=build_ranking(1, 2), group="g1"),
        build_item("DCIM/desk.jpg", lead="possible", candidates=build_ranking(2, 1), group="g1"),
        build_item("Sent/Copy.jpg", content="plain.jpg", candidates=build_ranking(39, 5)),
        build_item("cat.jpg", "not_a_room", reason="it shows no room"),
        build_item("locked.jpg", "failed", reason="permission denied", hashes=None),
        build_item("locked too.jpg", "failed", reason="permission denied", hashes=None),
    ]
    group = Group("g1", tuple(item.hashes.sha256 for item in items[2:4]), 2, False, "possible", build_ranking(1, 2))
    return create_service(write_report(tmp_path, items, [group]))


def list_rows(service, *fields, **filters):
    rows = service.queue.list_rows(QueueRequest(**filters))["rows"]
    return [tuple(row[field] for field in fields) if fields else row["key"] for row in rows]


def save_decision(service, key, verdict, hotel_id):
    service.decisions.save_decision(DecisionRequest(key, EXAMINER, verdict, hotel_id))


def test_strongest_rows_are_first_and_copies_and_groups_share_a_row(service):
    assert list_rows(service, "key", "lead", "summary", "member_count", "subject_key") == [
        ("g1", "strong", "Inn 1", 2, "2"),
        ("1", "possible", "Inn 391", 0, "1"),
        ("3", "possible", "Inn 2", 0, "3"),  # A member of the group, whose lead points to another hotel.
        ("0", "none", "Nearest: Inn 39", 0, "0"),
    ]


@pytest.mark.parametrize(
    ("filters", "expected_keys"),
    [
        ({"status": "not_a_room"}, ["5"]),
        ({"status": "failed"}, ["6", "7"]),
        ({"lead": "possible"}, ["1", "3"]),
        ({"text": "39"}, ["0"]),
        ({"text": " INN 3"}, ["1", "0"]),
        ({"text": "inn 2"}, ["g1", "3"]),
        ({"text": "39", "field": "any"}, ["1", "0"]),
        ({"text": "sleepwell", "lead": "none"}, ["0"]),
        ({"text": "sent/copy", "field": "path"}, ["0"]),
        ({"text": "bed", "field": "path"}, ["g1"]),
        ({"page": 1}, []),
    ],
)
def test_filters(service, filters, expected_keys):
    assert list_rows(service, **filters) == expected_keys


def test_row_has_the_lead_and_the_confirmed_hotel_apart(service):
    save_decision(service, "1", "rejected", "391")
    save_decision(service, "1", "confirmed", "39")
    status = {"verdict": "confirmed", "partial": False, "confirmed_count": 1, "hotel": "Inn 39"}
    assert list_rows(service, "key", "summary", "status", decision="confirmed") == [("1", "Inn 391", status)]
    assert list_rows(service, text="39") == ["1", "0"]


def test_row_is_undecided_until_its_own_lead_is_decided(service):
    save_decision(service, "1", "rejected", "39")
    save_decision(service, "g1", "rejected", "2")
    save_decision(service, "3", "confirmed", "2")
    assert list_rows(service, decision="undecided") == ["g1", "1", "0"]
    save_decision(service, "1", "rejected", "391")
    save_decision(service, "2", "rejected", "1")
    save_decision(service, "5", "rejected", None)
    assert list_rows(service, decision="rejected") == ["g1", "1"]
    assert list_rows(service, decision="rejected", status="not_a_room") == ["5"]


def test_position_of_a_filtered_out_row_is_that_of_its_successor(service):
    save_decision(service, "1", "rejected", "391")
    positions = [service.queue.find_position(PositionRequest(decision="undecided", key=key)) for key in ("1", "3")]
    assert positions == [{"index": 1, "listed": False}, {"index": 1, "listed": True}]


def test_group_opens_at_the_file_whose_path_was_searched(service):
    assert list_rows(service, "key", "picture_key", "subject_key", text="desk", field="path")[0] == ("g1", "3", "3")
