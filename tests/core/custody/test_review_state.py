import hashlib

import msgspec
import pytest
from msgspec.structs import replace

from roomtrace.custody import (
    REDACTION_FILENAME,
    UNMASKED_VARIANT,
    AutomaticComparison,
    ComparedReference,
    Comparison,
    CustodyLog,
    Decision,
    Mask,
    Note,
    PointPair,
    Redaction,
    Review,
    UserConfig,
)
from tests.plugins.exporters.cases import build_item, build_ranking, write_report

PICTURE, MASK = "1" * 64, "2" * 64
HOTEL_1, HOTEL_2 = build_ranking(1, 2)
REFERENCE = ComparedReference("visit", "3" * 64, "room214/a.jpg", "/visit", 800, 600)
COMPARISON = Comparison(PICTURE, REFERENCE, "1", (PointPair(1, (0.1, 0.2), (0.3, 0.4), label="Stain"),))


@pytest.fixture
def append_events(tmp_path):
    """Return a function that logs events and returns the review as a new reader sees it."""
    log = CustodyLog(write_report(tmp_path, [build_item("a.jpg")]))

    def append_and_read(*events, attachments=None):
        for event in events:
            log.append_entry(event, UserConfig(), attachments)
        return Review.from_log(CustodyLog(tmp_path).read_entries())

    return append_and_read


def list_events(entries):
    return [entry.event for entry in entries]


def test_note_does_not_change_a_decision(append_events):
    decision, note = Decision(PICTURE, "confirmed", HOTEL_1), Note(PICTURE, "1", "Check the lamp.")
    review = append_events(decision, note)
    assert (list_events(review.decisions), list_events(review.notes), review.revised) == ([decision], [note], ())


def test_segments_and_variants_have_their_own_decisions(append_events):
    on_all_copies = Decision(PICTURE, "open", HOTEL_1)
    current = [
        replace(on_all_copies, segment=0),
        replace(on_all_copies, segment=1),
        replace(on_all_copies, variant=MASK),
        replace(on_all_copies, variant=UNMASKED_VARIANT),
    ]
    review = append_events(on_all_copies, *current)
    assert (list_events(review.decisions), list_events(review.revised)) == (current, [on_all_copies])
    applies = [[decision.is_about(PICTURE, mask) for mask in (None, MASK)] for decision in current[1:]]
    assert applies == [[True, True], [False, True], [True, False]]


def test_conflicts_are_confirmations_of_one_subject_and_segment(append_events):
    first, second = Decision(PICTURE, "confirmed", HOTEL_1), Decision(PICTURE, "confirmed", HOTEL_2)
    assert append_events(first, replace(second, segment=1)).find_conflicts() == []
    assert list(map(list_events, append_events(second).find_conflicts())) == [[first, second]]


def test_latest_comparison_is_current_and_reuses_the_first_attachment(append_events):
    append_events(COMPARISON, attachments={REFERENCE.attachment_name: b"JPEG"})
    review = append_events(concluded := replace(COMPARISON, conclusion="The same room."))
    assert (list_events(review.comparisons), review.read_reference(review.comparisons[0])) == ([concluded], b"JPEG")
    assert review.find_comparisons(Decision("g1", "confirmed", HOTEL_1), [PICTURE]) == list(review.comparisons)
    assert review.find_comparisons(Decision(PICTURE, "confirmed", HOTEL_2)) == []
    review = append_events(replace(COMPARISON, automatic=AutomaticComparison("identical", False, 100, 200)))
    assert review.read_reference(review.comparisons[0]) is None
    assert append_events(replace(COMPARISON, withdrawn=True)).comparisons == ()


@pytest.mark.parametrize("cancellation", [Mask(PICTURE, MASK, 0.5), Redaction(PICTURE, None, 0.0, 1.5)])
def test_approval_is_for_one_frame_until_it_is_withdrawn_or_the_mask_changes(append_events, cancellation):
    approval = Redaction(PICTURE, hashlib.sha256(b"PNG").hexdigest(), 0.2, 1.5)
    review = append_events(approval, attachments={REDACTION_FILENAME: b"PNG"})
    assert (review.read_redaction(review.find_redaction(PICTURE, 1.5)), review.find_redaction(PICTURE, 3.0)) == (
        b"PNG",
        None,
    )
    assert append_events(cancellation).redactions == ()


def test_agreement_needs_both_points():
    fields = {"number": 1, "evidence": [0.5, 0.5], "reference": None}
    assert msgspec.convert(fields | {"kind": "difference"}, PointPair).reference is None
    with pytest.raises(msgspec.ValidationError, match="needs 2 point"):
        msgspec.convert(fields, PointPair)
