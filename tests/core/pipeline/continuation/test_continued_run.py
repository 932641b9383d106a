import shutil
import zipfile

import pytest
from PIL import Image

from roomtrace import (
    Case,
    Query,
    Report,
    RoomtraceError,
    Settings,
    add_to_index,
    build_index,
    compute_sha256,
    export,
    match,
    verify,
)
from roomtrace.custody import (
    CustodyLog,
    CustodyLogError,
    Decision,
    Mask,
    Review,
    Search,
    UserConfig,
    load_verified_log,
    read_custody_hash,
)
from roomtrace.demo.rooms import draw_room

COUNTING_PLUGIN = """
    @roomtrace.hookimpl(tryfirst=True)
    def roomtrace_decode(content):
        with open("decoded", "a") as log:
            print(content.name, file=log)
"""


@pytest.fixture
def write_rooms(tmp_path):
    """Write a directory with a JPEG for each keyword, whose value is its hotel, its view and optionally its quality."""

    def write_directory(name, **rooms):
        (tmp_path / name).mkdir(exist_ok=True)
        for stem, (hotel, view, *quality) in rooms.items():
            draw_room(hotel, view).save(tmp_path / name / f"{stem}.jpg", quality=quality[0] if quality else 90)
        return tmp_path / name

    return write_directory


@pytest.fixture
def run_match(tmp_path):
    def match_evidence(name, *evidence, previous=None, case=Case(), **settings):  # noqa: B008
        previous = previous and previous.directory
        return match(evidence, tmp_path / name, Settings(**settings), previous=previous, case=case, jobs=1)

    return match_evidence


def list_paths(report):
    return [item.path for item in report]


def test_a_case_grows_twice_keeps_its_exhibit_numbers_and_verifies(write_rooms, run_match, colour_index, snapshot):
    first = run_match("first", write_rooms("phone", m=(1, 3), z=(2, 3)), index=str(colour_index), case=Case("17"))
    expected_files = snapshot(first.directory)
    second = run_match("second", write_rooms("laptop", a=(3, 3)), previous=first)
    third = run_match("third", write_rooms("phone", b=(4, 3)), previous=second)
    assert [(item.source, item.path) for item in third] == [(0, "m.jpg"), (0, "z.jpg"), (1, "a.jpg"), (0, "b.jpg")]
    assert list(third)[:3] == list(second) and list(second)[:2] == list(first)
    assert (third[3].candidates[0].hotel_id, third.head.case.number, third.head.updates) == ("h04", "17", ())
    assert snapshot(first.directory) == expected_files
    for earlier, later in (first, second), (second, third):
        expected_hash = read_custody_hash(earlier.directory)
        assert (
            load_verified_log(later.directory).entries[0].previous == later.head.previous.custody_hash == expected_hash
        )
    assert verify(third.directory, rerun=True, jobs=1).faults == []
    assert "that of the earlier report" in verify(third.directory, expect=expected_hash).faults[0]


def test_earlier_files_are_not_decoded_again(cli, plugin, write_rooms, scene_index, tmp_path):
    options = {"cwd": tmp_path, "env": plugin(COUNTING_PLUGIN)}
    phone = write_rooms("phone", **{f"old{hotel}": (hotel, 3) for hotel in range(30, 38)})
    (phone / "note.txt").write_text("no picture")
    cli("match", phone, "--index", scene_index, "--out", "first", "--jobs", 1, **options)
    (tmp_path / "decoded").write_text("")
    laptop = write_rooms("laptop", new=(30, 4))
    shutil.copy(phone / "old31.jpg", laptop / "copy.png")
    process = cli("match", laptop, "--previous", "first", "--out", "second", "--jobs", 1, **options)
    assert "New files: 2. Earlier files examined again: 0 of 9." in process.stdout
    decoded = set((tmp_path / "decoded").read_text().split())
    assert {"new.jpg", "old30.jpg"} <= decoded and len(decoded) <= 3  # The new room, and its two nearest for grouping.
    with Report(tmp_path / "second") as report:
        copy = report[9]
        assert (copy.path, copy.candidates) == ("copy.png", report[2].candidates)
        assert copy.warnings == ("its name does not end in .jpg, as its content would suggest",)


def test_a_grown_index_ranks_the_rooms_again_and_the_report_opens_with_the_change(
    cli, write_rooms, run_match, scene_index, tmp_path
):
    index = shutil.copytree(scene_index, tmp_path / "index")
    phone = write_rooms("phone", room=(77, 0, 70))
    (phone / "note.txt").write_text("no picture")
    first = run_match("first", phone, index=str(index))
    write_rooms("additions")
    add_to_index(write_rooms("additions/h77", a=(77, 0), b=(77, 1)).parent, index, jobs=1)
    process = cli("match", "--previous", first.directory, "--out", tmp_path / "second", "--jobs", 1)
    with Report(tmp_path / "second") as second:
        [update] = second.head.updates
        assert (update.path, update.exhibit, update.previous_lead) == ("room.jpg", 2, first[1].lead)
        assert (update.lead, update.hotel_id, second.head.previous.reexamined_count) == ("strong", "h77", 1)
    assert process.stdout.splitlines()[1].startswith("Exhibit 2 now has a strong lead to hotel h77")


def test_a_changed_lead_to_a_chain_or_of_a_gallery_copy_is_not_worded_as_a_lead_to_a_hotel(
    cli, write_rooms, run_match, scene_index, tmp_path
):
    index = shutil.copytree(scene_index, tmp_path / "index")
    first = run_match("first", write_rooms("phone", chain=(77, 2), copy=(78, 0)), index=str(index))
    write_rooms("additions")
    for hotel_id, seed in ("h76", 77), ("h77", 77), ("h78", 78):
        write_rooms(f"additions/{hotel_id}", a=(seed, 0), b=(seed, 1))
    (tmp_path / "chains.csv").write_text("hotel_id,chain_name\nh76,Twin\nh77,Twin\n")
    add_to_index(tmp_path / "additions", index, hotels=tmp_path / "chains.csv", jobs=1)
    output = cli("match", "--previous", first.directory, "--out", tmp_path / "second", "--jobs", 1).stdout
    html = export(tmp_path / "second", "html").path.read_text("utf-8")
    for text in output, html:
        assert "Exhibit 1 now has a possible lead to a chain, not to one hotel." in text
        assert "h78, but only as a copy of a gallery photograph." in text


def test_evidence_that_is_gone_or_changed_is_carried_over_and_marked(
    write_rooms, run_match, colour_index, gallery, tmp_path
):
    phone = write_rooms("phone", changed=(1, 3), deleted=(2, 3), kept=(3, 3))
    card = write_rooms("card", returned=(4, 3))
    first = run_match("first", phone, card, index=str(colour_index))
    (phone / "deleted.jpg").unlink()
    write_rooms("phone", changed=(5, 3))
    shutil.move(card, tmp_path / "elsewhere")
    shutil.copytree(gallery / "h03", tmp_path / "small" / "h03")
    other_index = build_index(tmp_path / "small", tmp_path / "index", method="colour", keep_all=True, jobs=1).path
    second = run_match("second", phone, previous=first, index=str(other_index))
    assert [(item.path, item.carried_over, len(item.candidates)) for item in second] == [
        ("changed.jpg", True, 10),
        ("deleted.jpg", True, 10),
        ("kept.jpg", False, 1),
        ("returned.jpg", True, 10),
        ("changed.jpg", False, 1),
    ]
    assert "carried over" in second[0].warnings[0] and "carried over" in second.head.summary.cautions[-1]
    cited = second[1].candidates[0].references[0].sha256
    assert second.read_thumbnail(cited) == first.read_thumbnail(cited) != None  # noqa: E711
    result = verify(second.directory, rerun=True, jobs=1)
    assert result.faults == [] and "is what was examined" not in " ".join(result.notes)

    third = run_match("third", tmp_path / "elsewhere", previous=second)
    assert (list_paths(third), third[3].carried_over, len(third[3].candidates)) == (list_paths(second), False, 1)


def test_members_of_an_archive_keep_their_numbers_and_are_ranked_again(write_rooms, run_match, colour_index, tmp_path):
    pictures = write_rooms("pictures", a=(1, 3), b=(2, 3))

    def write_archive(*names):
        with zipfile.ZipFile(tmp_path / "phone.zip", "w") as archive:
            for name in names:
                archive.write(pictures / name, name)
        return tmp_path / "phone.zip"

    first = run_match("first", write_archive("b.jpg"), method="colour")
    second = run_match("second", previous=first, index=str(colour_index))
    assert (second[1].candidates[0].hotel_id, second.head.previous.reexamined_count) == ("h02", 1)
    third = run_match("third", write_archive("a.jpg", "b.jpg"), previous=second)
    assert [(item.path, item.carried_over) for item in third] == [
        ("phone.zip", True),
        ("phone.zip/b.jpg", False),
        ("phone.zip", False),
        ("phone.zip/a.jpg", False),
    ]
    assert verify(third.directory, rerun=True, jobs=1).faults == []


def test_masks_outlive_their_directory_and_never_move_to_another_picture(
    write_rooms, run_match, colour_index, tmp_path
):
    phone, masks = write_rooms("phone", a=(1, 3)), write_rooms("masks")
    mask = Image.new("1", draw_room(1, 3).size)
    mask.paste(1, (0, 0, mask.width // 4, mask.height))
    mask.save(masks / "a.png")
    mask_sha256 = compute_sha256(masks / "a.png")
    first = run_match("first", phone, method="colour", masks=str(masks))
    shutil.rmtree(masks)
    laptop = write_rooms("laptop", a=(2, 3), copy=(1, 3))
    second = run_match("second", laptop, previous=first, index=str(colour_index))
    assert [(item.mask_sha256, bool(item.candidates)) for item in second] == [
        (mask_sha256, True),
        (None, True),
        (mask_sha256, True),
    ]
    assert verify(second.directory, rerun=True, jobs=1).faults == []


def test_groups_span_devices_and_a_decision_never_spreads_to_a_new_member(write_rooms, run_match, colour_index, key):
    phone = write_rooms("phone", a=(1, 3), a2=(1, 3, 80), b=(2, 3), b2=(2, 3, 80), c=(3, 3))
    first = run_match("first", phone, index=str(colour_index))
    grown_id, unchanged_id = first[0].group, first[2].group
    log, examiner = CustodyLog(first.directory), UserConfig(Case(examiner="Examiner A"))
    export(first.directory, "csv")
    candidate = first[0].candidates[0]
    search = log.append_entry(Search((), None, first.head.index.digest, "none", (candidate,)), examiner)
    log.append_entry(Decision(grown_id, "confirmed", candidate, "Same lamp.", search.number), examiner)
    log.append_entry(Decision(unchanged_id, "rejected", None), examiner)
    log.append_entry(Mask(first[4].hashes.sha256, "b" * 64, 0.2), examiner, {"mask.png": b"painted"})

    laptop = write_rooms("laptop", a3=(1, 3, 70), c2=(3, 3, 80))
    second = match([laptop], first.directory.parent / "second", Settings(), previous=first.directory, key=key, jobs=1)
    assert [item.group for item in second] == [grown_id] * 2 + [unchanged_id] * 2 + ["g3", grown_id, "g3"]
    review = Review.from_log(load_verified_log(second.directory))
    assert {(entry.event.subject, entry.event.verdict, entry.event.search) for entry in review.decisions} == {
        (first[0].hashes.sha256, "confirmed", review.searches[0].number),
        (first[1].hashes.sha256, "confirmed", review.searches[0].number),
        (unchanged_id, "rejected", None),
    }
    original, copy = log.entries[-1], review.masks[0]
    assert (copy.examiner, copy.time, copy.copied_from) == ("Examiner A", original.time, log.latest_hash)
    assert review.read_mask(copy) == b"painted"
    assert verify(second.directory, public_keys=[key.with_suffix(".public.pem")])
    document = export(second.directory, "html", confirmed_only=True).path.read_text(encoding="utf-8")
    assert (document.count("Same lamp."), document.count("log entries 3 to 4")) == (1, 1)


def test_a_later_hash_list_hides_no_exhibit_and_an_earlier_one_still_applies(write_rooms, run_match, tmp_path):
    phone, laptop = write_rooms("phone", a=(1, 3), known=(2, 3)), write_rooms("laptop", b=(3, 3))
    (tmp_path / "known.txt").write_text(compute_sha256(phone / "known.jpg"))
    first = run_match("first", phone, method="colour", known_hashes=(str(tmp_path / "known.txt"),))
    paths = phone / "known.jpg", phone / "a.jpg", laptop / "b.jpg"
    (tmp_path / "known.txt").write_text("\n".join(map(compute_sha256, paths)))
    second = run_match("second", phone, laptop, previous=first, query=Query(rank_all=True))
    assert [item.reason_code for item in second] == [None, "known_hash", "known_hash"]


def test_invalid_continuations_are_refused_before_anything_is_written(case, flip, tmp_path):
    with pytest.raises(RoomtraceError, match="is inside"):
        match([], case / "next", Settings(), previous=case)
    with pytest.raises(RoomtraceError, match="together=True"):
        match([], tmp_path / "next", Settings(together=True), previous=case)
    with pytest.raises(RoomtraceError, match="No evidence was given"):
        match([], tmp_path / "next", Settings())
    flip(case / "report.json")
    with pytest.raises(CustodyLogError, match=r"report\.json was changed"):
        match([], tmp_path / "next", Settings(), previous=case)
    assert not (tmp_path / "next").exists()
