"""The text of the full report, read back from both HTML and PDF."""

import re

import pytest
from msgspec.structs import replace

import roomtrace as rt
from roomtrace.custody import CustodyLog, Decision, Note, generate_key
from roomtrace.records.provenance import HashListUsed, MethodUsed, PreviousReport
from roomtrace_plugins.exporters import html, pdf
from roomtrace_plugins.exporters.document import Limits
from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import (
    append_events,
    build_group,
    build_item,
    build_ranking,
    compute_sha256,
    write_report,
)


@pytest.fixture(scope="module")
def text(read_document, tmp_path_factory):
    return read_document(cases.write_reviewed_report(tmp_path_factory.mktemp("reviewed")))


def test_first_page_has_case_counts_and_summary_by_hotel(text):
    opening = text.get_prefix("How to read")
    assert "Case 27/0113 Examiner Examiner One Organisation Example Laboratory" in opening
    assert "10 Files seen 7 Room 1 Not a room 1 Skipped 1 Failed" in opening
    assert "strong lead for 2; possible lead for 2; no lead for 1" in opening
    assert (
        "Inn 1 (hotel 1) Exhibit 3, which seems to show the same place, has a possible lead of its own to Inn 9 "
        "(hotel 9). Strong lead Exhibits 1 and 2 Confirmed Finding 1"
    ) in opening
    assert "Inn 9 (hotel 9) Possible lead Exhibit 3 No decision Finding 4 Inn 5" in opening
    assert "Inn 5 (hotel 5) Strong lead Exhibit 5 Rejected Finding 2" in opening


def test_group_is_named_by_its_exhibits_and_hides_no_lead(text):
    assert "Finding 1: Exhibits 1, 2 and 3 Strong lead" in text
    assert "Finding 4: Exhibit 3 Possible lead Possible lead to Inn 9 (hotel 9)." in text
    assert "Exhibit 1, taken alone, gives the strong lead. Ranked together, the pictures put the same hotel" in text
    assert not re.search(r"\bg1\b", text)


def test_lead_to_chain_names_no_hotel(text):
    assert "Possible lead to the chain Sleepwell, not one hotel of it." in text
    assert "lead to Inn 3" not in text


@pytest.mark.parametrize(
    "phrase",
    [
        "Score 0.900, which is 0.100 above rank 2. Score by scene 0.500, colour 0.250.",
        f"Best photograph hotel/{compute_sha256((1, 0))[:6]}.jpg {compute_sha256((1, 0))}",
        "5. Inn 5 (hotel 5), score 0.500",
        "1 of the 2 frames sampled from this video or series show a room.",
        "1:15.0 Not a room too dark",
        f"Found inside disk.E01 (EWF), with the SHA-256 {compute_sha256('disk.E01')} Stored at partition 0, inode 12",
        "Only part of the file could be read. It was marked as deleted. Some of its blocks now belong to another file",
        "Only a part was compared: 50% of its area. 25% was left out",
        "The plugin nearby removed hotel 8; changed the order.",
        "camera Acme Cam 2; taken 2022-02-16T12:55:41+01:00; position 53.35000° N, 6.26000° W",
        "Identical copies Exhibit 8, copy of chain.jpg",
        "10 locked.jpg No hash: its bytes were not read. permission denied",
        f"9 cat.jpg {compute_sha256('cat.jpg')} it shows no room",
        "Unallocated space of disk.E01.",
        "the right design in the wrong building",
        "The method used: drawn It compares the lampshades.",
        "Measured on: Forty drawn rooms.",
        "Right hotel first 61.3%",
        "wrongly gave a strong lead for 1.3% and a possible lead for 7% of them",
        "The log is not signed.",
        "Name Organisation and position Signature Place and date",
    ],
)
def test_document_contains(text, phrase):
    assert phrase in text


def test_review_has_its_own_section(text):
    review = text.get_section("This section is the examiner's own work", "Every file that shows a room")
    current = review.get_prefix("Earlier decisions")
    expected = [("Confirmed", "Inn 1"), ("Rejected", "Inn 5")]
    assert re.findall("(Confirmed|Rejected) by Examiner Two: (Inn .)", current) == expected
    assert "The window is on the other side." in current
    assert "Same lamp." not in current
    assert "No longer stands. Confirmed by Examiner Two: Inn 5 (hotel 5)." in review
    assert "40% of a picture painted out by Examiner Two." in review
    assert "Only a region of 30 by 40 pixels, 10 from the left and 20 from the top." in review
    assert "Only hotels of the chains Sleepwell were ranked." in review
    assert "Possible lead to the chain Sleepwell" in review
    assert "1. Inn 11 (hotel 11), score 0.900" in review


def test_masked_copy_with_strong_lead_is_not_hidden_by_unmasked_copy(read_document, tmp_path):
    masked = build_item("a.jpg", content="same", mask_sha256="3" * 64, lead="strong", candidates=build_ranking(1, 2))
    text = read_document(
        write_report(tmp_path, [masked, build_item("b.jpg", content="same", candidates=build_ranking(2, 1))])
    )
    assert "strong lead for 1; no lead for 1" in text
    assert "Inn 1 (hotel 1) Strong lead Exhibit 1 No decision" in text
    assert "That is a normal answer" not in text


def test_confirmed_hotel_without_lead_is_summarised_as_confirmed(read_document, tmp_path):
    write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1, 2))])
    append_events(tmp_path, Decision(compute_sha256("a.jpg"), "confirmed", build_ranking(1)[0]))
    assert "Inn 1 (hotel 1) No lead Exhibit 1 Confirmed" in read_document(tmp_path).get_prefix("How to read")


def test_conflicting_confirmations_and_notes_are_stated(read_document, tmp_path):
    sha256, ranking = compute_sha256("a.jpg"), build_ranking(1, 2)
    write_report(tmp_path, [build_item("a.jpg", lead="strong", candidates=ranking)])
    append_events(
        tmp_path, *(Decision(sha256, "confirmed", hotel) for hotel in ranking), Note(sha256, "2", "Ask reception.")
    )
    text = read_document(tmp_path)
    assert (
        "Inn 2 (hotel 2) Exhibit 1 has a strong lead of its own to Inn 1 (hotel 1). "
        "More than one hotel stands confirmed for Exhibit 1. No lead"
    ) in text
    assert "Notes, which are not decisions Note by Examiner Two." in text


def test_small_gallery_predicts_no_false_strong_leads(read_document, tmp_path):
    items = [build_item("a.jpg", candidates=build_ranking(1, 2))]
    text = read_document(write_report(tmp_path, items, index=replace(cases.INDEX, hotels=3)))
    assert "wrongly gave a possible lead for 8.3% of them" in text
    assert "about 0.08 possible leads" in text
    assert "Strong lead" not in text


def test_benchmark_closest_to_casework_leads_with_its_interval(read_document, tmp_path):
    benchmarks = (
        rt.BenchmarkResult("Guests", "Guests' own pictures.", 150, 90, (rt.MeasuredRate("right first", 32, (25, 40)),)),
        rt.BenchmarkResult("Rooms", "Listing photographs.", 383, 1000, (rt.MeasuredRate("right first", 74.9, None),)),
    )
    calibration = replace(cases.CALIBRATION, benchmarks=benchmarks)
    text = read_document(
        write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1))], calibration=calibration)
    )
    assert "Guests' own pictures. Right first: 32.0% (95% interval 25.0% to 40.0%)." in text.get_prefix(
        "An exhibit is one"
    )
    assert "74.9" not in text.get_prefix("Listing photographs.")
    assert "Right first 74.9%" in text


def test_grouped_exhibit_keeps_its_facts_and_its_distance_is_on_first_page(read_document, tmp_path):
    ranking = (replace(build_ranking(10)[0], details={"address": "1 Quay St", "Phone": "555 0100"}),)
    fields = {"group": "g1", "candidates": ranking}
    items = [
        build_item(
            "a.jpg",
            metadata=rt.Metadata("Acme", "Cam 2", "2026-11-01T22:10:00", rt.Position(15.846, -10)),
            origin=rt.Origin(device_path="/sdcard/a.jpg", source_id="JD/1", media_id=7),
            **fields,
        ),
        build_item("b.mp4", frames=(rt.Frame(61.5, "room", None, cases.PALETTE, 0, "10"),), **fields),
    ]
    text = read_document(write_report(tmp_path, items, [build_group("g1", items, "strong", ranking)]))
    assert (
        "Inn 10 (hotel 10) Address: 1 Quay St Phone: 555 0100 Exhibit 1 records a position 650 km from this hotel. "
        "Strong lead Exhibits 1 and 2"
    ) in text.get_prefix("How to read")
    card = text.get_section("Finding 1: Exhibits 1 and 2", "No review is recorded")
    assert "not an identification. Exhibit 1 records a position 650 km from this hotel." in card
    assert "Device: JD/1 Path on device: /sdcard/a.jpg Stored at: media ID 7" in card
    assert "camera Acme Cam 2; taken 2026-11-01T22:10:00; position 15.84600° N, 10.00000° W" in card
    assert "Room seen at: 1:01.5" in card


def test_gallery_copy_is_marked_and_is_no_lead(read_document, tmp_path):
    items = [
        build_item("saved.jpg", lead="strong", candidates=build_ranking(1), identical_reference=compute_sha256((1, 0))),
        build_item("b.jpg", lead="possible", candidates=build_ranking(2)),
    ]
    text = read_document(write_report(tmp_path, items))
    assert "Inn 1" not in text.get_prefix("How to read")
    assert "The result: possible lead for 1; gallery copy for 1." in text
    assert "Finding 2: Exhibit 1 Gallery copy A copy of a gallery photograph of Inn 1 (hotel 1)." in text
    assert "Strong lead to" not in text


def test_every_segment_has_its_own_lead(read_document, tmp_path):
    clips = tuple(
        cases.build_segment(
            rt.FULL_AREA, "possible", build_ranking(hotel), "clip", start_time=start, end_time=start + 5
        )
        for hotel, start in ((3, 0), (4, 70))
    )
    video = build_item("walk.mp4", segments=clips, lead="possible", candidates=clips[0].candidates, rotation=270)
    text = read_document(write_report(tmp_path, [cases.build_collage(), video]))
    assert re.findall(r"Inn (\d)", text.get_prefix("How to read")) == ["1", "3", "2", "4"]
    assert (
        "Exhibit 1, photograph 2 of 3 (50% to 100% across, 0% to 50% down) Possible lead Possible lead to Inn 2" in text
    )
    assert "Scene 2 of 2 (1:10.0 to 1:15.0) Possible lead Inn 4 (hotel 4)" in text
    assert "It was turned 270° clockwise to be upright." in text


def test_link_to_earlier_case_is_never_called_a_hotel(read_document, tmp_path):
    items = [build_item("a.jpg", lead="strong", candidates=cases.build_link_ranking())]
    text = read_document(write_report(tmp_path, items, index=replace(cases.INDEX, sensitive=True)))
    assert "Strong link to case 24/17, exhibit 34." in text
    assert "hotel" not in text.get_prefix("Roomtrace read each file").lower().replace("hotel/", "")


def test_copy_of_a_picture_of_an_earlier_case_is_a_link_even_without_a_lead(read_document, tmp_path):
    copy = build_item("b.jpg", candidates=cases.build_link_ranking(), identical_reference=compute_sha256((1, 1)))
    text = read_document(write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(2)), copy]))
    assert "Exhibit 2: The same picture as case 24/17, exhibit 3." in text.get_prefix("How to read")
    assert "Finding 1: Exhibit 2 Same picture" in text
    assert "somebody saved" not in text
    assert "That is a normal answer" not in text


def test_version_1_report_of_scene_leads_with_the_later_benchmark(read_document, tmp_path):
    header = {"schema_version": "1", "method": MethodUsed("scene", "", {}, {}, cases.CALIBRATION)}
    text = read_document(write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1))], header=header))
    assert "Right hotel ranked first: 31.8%" in text.get_prefix("An exhibit is one")


def test_continued_case_opens_with_changes(read_document, tmp_path):
    items = [
        build_item("old.jpg", lead="strong", candidates=build_ranking(1)),
        build_item("gone.jpg", carried_over=True),
        build_item("new.jpg", lead="possible", candidates=build_ranking(2)),
        build_item("known.png", "skipped", reason="known", reason_code="known_hash"),
        build_item(
            "disk.dd/offset512.jpg",
            partial=True,
            origin=rt.Origin(location="byte offset 512", carved=True, unallocated=True),
        ),
    ]
    header = {
        "updates": [rt.Update("old.jpg", "none", "strong", 1, None, "1")],
        "previous": PreviousReport("/cases/first", "5" * 64, "6" * 64, 2, 1, 1),
        "known_hashes": [HashListUsed("/lists/known.txt", "7" * 64, 2_000)],
    }
    text = read_document(write_report(tmp_path, items, header=header))
    opening = text.get_prefix("Files seen")
    assert "Exhibit 1 now has a strong lead to Inn 1 (hotel 1). Before, it had no lead." in opening
    assert (
        "It adds 3 files, from Exhibit 3 on. New files with a lead: Exhibit 3. Carried over: 1 earlier file" in opening
    )
    assert "finding unchanged (Exhibit 2)." in opening
    assert "Skipped as known to be harmless: 1 file, found among the laboratory's 2,000 hashes." in text
    assert "Exact location: byte offset 512 Only part of the file could be read. Carved: it was recognised" in text


def test_custody_hash_and_signing_key_are_printed(read_document, tmp_path):
    _, fingerprint = generate_key(tmp_path / "key.pem")
    directory = write_report(tmp_path / "report", [build_item("a.jpg")], key=tmp_path / "key.pem")
    text = read_document(directory)
    assert f"Custody hash {CustodyLog(directory).read_entries().hashes[-1]} Signing key {fingerprint}" in text
    assert f"report.json {rt.compute_sha256(directory / 'report.json')}" in text
    assert "The log is signed." in text
    rt.export(directory, "csv")
    assert "Entries up to 1 are signed; later ones are not." in read_document(directory)


def test_run_without_index_names_no_hotel_and_no_false_lead_rate(read_document, tmp_path):
    items = [build_item("a.jpg", group="g1"), build_item("b.jpg", group="g1"), build_item("c.jpg")]
    text = read_document(write_report(tmp_path, items, [build_group("g1", items[:2])], index=None))
    assert "No gallery was searched, so no hotel is named." in text
    assert "Finding 1: Exhibits 1 and 2 Not ranked" in text
    assert "Finding 2: Exhibit 3 Not ranked" in text
    assert "wrongly gave" not in text


def test_empty_run_that_was_cut_short_says_so_first(read_document, tmp_path):
    text = read_document(write_report(tmp_path, [], cut_short=True, case=rt.Case()))
    assert "This report is incomplete" in text.get_prefix("Files seen")
    assert "No picture of a room was found. That does not show that the evidence holds none." in text


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"calibration": None}, "Its rankings have no known error rate."),
        ({"calibration": replace(cases.CALIBRATION, strong=None, possible=None)}, "Right hotel first 61.3%"),
        ({"settings": rt.Settings(query=rt.Query(region=rt.Box(1, 2, 3, 4)))}, "searched by a region of 3 by 4 pixels"),
    ],
)
def test_uncalibrated_search_does_not_claim_that_nothing_stands_out(read_document, tmp_path, options, phrase):
    text = read_document(write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1, 2))], **options))
    assert phrase in text
    assert "a search of this kind is not calibrated to give leads" in text
    assert "wrongly gave" not in text
    assert "That is a normal answer" not in text


def test_decision_on_one_member_is_not_attributed_to_its_group(read_document, tmp_path):
    ranking = build_ranking(1)
    items = [build_item(path, lead="possible", candidates=ranking, group="g1") for path in ("a.jpg", "b.jpg")]
    write_report(tmp_path, items, [build_group("g1", items, "possible", ranking)])
    text = read_document(
        append_events(tmp_path, Decision(compute_sha256("b.jpg"), "confirmed", ranking[0]), examiner=None)
    )
    assert "Confirmed: Exhibit 2 No decision: Exhibit 1" in text
    assert "For Exhibit 2 alone. Confirmed by an unnamed examiner: Inn 1 (hotel 1)." in text


def test_no_lead_is_a_normal_answer(read_document, tmp_path):
    text = read_document(write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1, 2))]))
    assert "Nothing in this gallery stands out. That is a normal answer" in text
    assert "Nearest hotels. None of them is a lead" in text


def test_abridging_is_declared_and_keeps_strongest_and_decided_findings(read_document, tmp_path, monkeypatch):
    for module in html, pdf:
        monkeypatch.setattr(module, "LIMITS", Limits(max_cards=2, max_room_rows=3, max_list_entries=3))
    items = [build_item(f"{index}.jpg", candidates=build_ranking(index, 50)) for index in range(5)]
    items += [build_item("best.jpg", lead="strong", candidates=build_ranking(7, 8))]
    items += [build_item(f"{index}.txt", "skipped", reason="not a picture") for index in range(4)]
    text = read_document(append_events(write_report(tmp_path, items), Decision(compute_sha256("4.jpg"), "open", None)))
    assert set(re.findall(r"Finding \d: Exhibit \d", text)) == {"Finding 1: Exhibit 6", "Finding 6: Exhibit 5"}
    assert "Abridged: 2 of 6 findings are shown here" in text
    assert "Abridged: 3 of 6 files are shown here" in text
    assert "Abridged: 3 of 4 files are shown here" in text
    assert "4 not a picture" in text
    assert "3.txt" not in text
