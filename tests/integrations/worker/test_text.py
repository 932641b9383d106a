import msgspec
import pytest

from roomtrace import Candidate, CaseLink, Finding, Segment
from roomtrace_integrations.worker import roomtrace_text

HOTEL = Candidate(1, "391", 0.9, "Hotel 1", "Chain B")
LINK = Candidate(1, "17/exhibit-3", 0.9, "Case 17, exhibit 3", case_link=CaseLink("17", "0" * 64, {}))


@pytest.mark.parametrize(
    ("fields", "expected", "is_strong"),
    [
        ({}, "Shows a room", False),
        ({"candidates": (HOTEL,)}, "Nothing in this gallery stands out", False),
        ({"candidates": (HOTEL,), "lead": "strong"}, "Strong lead to Hotel 1", True),
        ({"candidates": (Candidate(1, "7", 0.9),), "lead": "possible"}, "Possible lead to hotel 7", False),
        ({"candidates": (HOTEL,), "lead": "possible", "lead_chain": "B"}, "Possible lead to the chain B", False),
        (
            {"candidates": (HOTEL,), "lead": "strong", "identical_reference": "0" * 64},
            "Copy of a gallery photograph: it shows a saved listing, not a visit",
            False,
        ),
        (
            {"candidates": (LINK,), "lead": "strong", "identical_reference": "0" * 64},
            "Strong link to Case 17, exhibit 3",
            True,
        ),
    ],
)
def test_lead_text(fields, expected, is_strong):
    ranking = msgspec.to_builtins(Finding(status="room", **fields))
    assert (roomtrace_text.format_lead(ranking), roomtrace_text.is_strong_lead(ranking)) == (expected, is_strong)


@pytest.mark.parametrize(
    ("format_name", "fields", "expected"),
    [
        ("PNG", {"kind": "panel"}, "Panel 2 of 2 (50 to 100% from the left, 0 to 25% from the top)"),
        ("MP4", {"kind": "clip", "start_time": 12, "end_time": 20.5}, "Clip 2 of 2 (12.0 to 20.5 s)"),
        ("TIFF", {"kind": "clip", "start_time": 3.0, "end_time": 4.0}, "Clip 2 of 2 (pages 4 to 5)"),
    ],
)
def test_segment_label(format_name, fields, expected):
    segment = Segment(area=(0.5, 0, 1, 0.25), **fields)
    item = msgspec.to_builtins(Finding(status="room", format=format_name, segments=(segment, segment)))
    assert roomtrace_text.list_rankings(item)[1] == (expected, item["segments"][1])
