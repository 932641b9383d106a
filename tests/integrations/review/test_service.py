import shutil
import zipfile

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

import roomtrace
from roomtrace import MASK_FILL, Box, Group, Narrowing, Position, Query, RoomtraceError, Settings
from roomtrace.custody import CustodyLogError, SearchInput
from roomtrace_integrations.review.requests import (
    ConflictError,
    DecisionRequest,
    EmptyRequest,
    EvidenceRequest,
    NotFoundError,
    PictureRequest,
    QueryInput,
    QueueRequest,
    ReferenceRequest,
    SaveMaskRequest,
    SaveRedactionRequest,
    SearchRequest,
)
from tests.integrations.review.helpers import (
    EXAMINER,
    create_service,
    decode_pixels,
    encode_left_half_layer,
    list_notes,
    list_verdicts,
)
from tests.plugins.decoders.samples import encode_video
from tests.plugins.exporters.cases import build_item, build_ranking, write_report


@pytest.fixture
def service(case):
    return create_service(case)


def run_search(service, *inputs, narrowing=None):
    return service.searches.run_search(SearchRequest(EXAMINER, inputs, narrowing)).event


def save_mask(service, item_index, png):
    return service.masks.save_mask(SaveMaskRequest(item_index, examiner=EXAMINER, png=png))


def render_evidence(service, item_index, **options):
    return decode_pixels(service.masks.render_evidence(EvidenceRequest(item_index, **options)))


def list_hotel_ids(ranked):
    return [candidate.hotel_id for candidate in ranked.candidates]


def measure_max_gradient(pixels):
    return np.abs(np.diff(pixels, axis=1)).max()


def run_match(evidence_path, output_directory, index_path, **settings):
    with roomtrace.match([evidence_path], output_directory, Settings(str(index_path), **settings), jobs=1) as report:
        return list(report)


def test_evidence_is_blurred_unless_revealed(service, case_evidence):
    original = decode_pixels((case_evidence / "IMG_3.jpg").read_bytes())
    assert np.abs(render_evidence(service, 3, revealed=True) - original).mean() < 2
    assert measure_max_gradient(render_evidence(service, 3)) < 8 < 100 < measure_max_gradient(original)


def test_plain_search_repeats_the_report(service):
    search = run_search(service, QueryInput(2))
    assert (search.candidates, search.lead) == (service.report[2].candidates, service.report[2].lead)


def test_masked_box_search_equals_match_with_the_logged_mask(service, case, case_evidence, colour_index, tmp_path):
    entry, box = save_mask(service, 2, encode_left_half_layer()), Box(300, 150, 400, 300)
    search = run_search(service, QueryInput(2, region=box))
    (tmp_path / "masks").mkdir()
    shutil.copy(case / "custody" / f"{entry.number:06}" / "mask.png", tmp_path / "masks" / "IMG_2.png")
    settings = {"masks": str(tmp_path / "masks"), "query": Query(region=box)}
    [item] = run_match(case_evidence / "IMG_2.jpg", tmp_path / "again", colour_index, **settings)
    assert (entry.event.ignored, search.lead, search.candidates) == (0.5, "none", item.candidates)
    assert search.probes == (SearchInput(item.hashes.sha256, item.mask_sha256, box),)
    assert search.candidates != run_search(service, QueryInput(2)).candidates

    shutil.rmtree(tmp_path / "masks")  # The log has a copy.
    later_service = create_service(tmp_path / "again")
    assert run_search(later_service, QueryInput(0, region=box)).candidates == item.candidates
    assert np.abs(render_evidence(later_service, 0, revealed=True)[:, :380] - MASK_FILL).max() <= 2


def test_no_copy_of_a_picture_whose_mask_is_lost_is_revealed_by_default(write_case):
    service = create_service(write_case(lambda items: [items[0], replace(items[0], mask_sha256="1" * 64)]))
    for item_index in 0, 1:
        with pytest.raises(RoomtraceError, match=r"The mask of IMG_0\.jpg is no longer"):
            render_evidence(service, item_index, revealed=True)
    assert render_evidence(service, 1, revealed=True, unmasked=True).shape == (600, 800, 3)


def test_mask_starts_from_the_automatic_mask_and_can_be_discarded(service):
    def measure_ignored_fraction():
        return decode_pixels(service.masks.render_mask(PictureRequest(3)))[..., 1].mean() / 255

    assert measure_ignored_fraction() == pytest.approx(service.report[3].ignored, abs=0.02)
    assert measure_ignored_fraction() > 0.1
    save_mask(service, 3, encode_left_half_layer())
    assert measure_ignored_fraction() == 0.5
    save_mask(service, 3, None)
    assert run_search(service, QueryInput(3)).candidates == service.report[3].candidates


def test_redaction_always_includes_the_examiners_mask(service):
    save_mask(service, 2, encode_left_half_layer())
    empty_layer = service.masks.render_mask(PictureRequest(0))
    assert decode_pixels(empty_layer).max() == 0
    assert (
        service.masks.save_redaction(SaveRedactionRequest(2, examiner=EXAMINER, png=empty_layer)).event.covered == 0.5
    )


def test_narrowing_reaches_beyond_the_earlier_candidates_and_gives_no_lead(service):
    search = run_search(service, QueryInput(2), narrowing=Narrowing(chains=("Chain A",)))
    assert sorted(list_hotel_ids(search)) == [f"h{hotel:02}" for hotel in range(0, 24, 4)]
    assert not set(list_hotel_ids(search)) <= set(list_hotel_ids(service.report[2]))
    assert (search.lead, search.lead_note) == ("none", "Without the narrowing, the lead is to hotel h09.")
    search = run_search(service, QueryInput(2), narrowing=Narrowing(near=Position(52, 10), within_km=120))
    assert sorted(list_hotel_ids(search)) == ["h11", "h12", "h13"]


def test_several_pictures_are_ranked_by_their_mean_score(service):
    search = run_search(service, QueryInput(0), QueryInput(1), QueryInput(0))
    scores = [service.report[item_index].candidates[0].score for item_index in (0, 1)]
    assert (len(search.probes), list_hotel_ids(search)[0]) == (2, "h04")
    assert search.candidates[0].score == pytest.approx(np.mean(scores), abs=1e-3)


def test_each_panel_of_a_collage_is_searched_alone(case_evidence, colour_index, tmp_path):
    collage = Image.new("RGB", (1620, 600), "white")
    for left, name in (0, "IMG_0.jpg"), (820, "IMG_2.jpg"):
        collage.paste(Image.open(case_evidence / name), (left, 0))
    collage.save(tmp_path / "advert.png")
    run_match(tmp_path / "advert.png", tmp_path / "case", colour_index)
    service = create_service(tmp_path / "case")
    searches = [run_search(service, QueryInput(0, segment=index)) for index in (0, 1)]
    assert [(search.probes[0].segment, list_hotel_ids(search)[0]) for search in searches] == [(0, "h04"), (1, "h09")]


def test_set_aside_picture_is_ranked_without_a_lead(service):
    search = run_search(service, QueryInput(4))
    assert (service.report[4].candidates, len(search.candidates), search.lead) == ((), 10, "none")
    assert "not taken for a room" in search.lead_note


def test_decision_can_cite_only_a_search_with_its_own_picture(service):
    entry = service.searches.run_search(SearchRequest(EXAMINER, (QueryInput(2),)))
    with pytest.raises(NotFoundError, match="not in that ranking"):
        service.decisions.save_decision(DecisionRequest("0", EXAMINER, "confirmed", "h09", search=entry.number))
    request = DecisionRequest("2", f" {EXAMINER} ", "confirmed", "h09", search=entry.number)
    decision = service.decisions.save_decision(request)
    assert (decision.examiner, decision.event.candidate) == (EXAMINER, entry.event.candidates[0])


def test_repeated_verdict_keeps_the_first_note_and_adds_the_second(service, case):
    for note in "Same lamp.", "", "Same lamp.", "Same rug.", "Same rug.":
        service.decisions.save_decision(DecisionRequest("2", EXAMINER, "confirmed", "h09", note))
    assert list_verdicts(case) == [(EXAMINER, "h09", "confirmed", "Same lamp.")]
    assert (list_notes(case), len(service.store.read_custody().entries)) == ([(EXAMINER, "h09", "Same rug.")], 3)


@pytest.mark.parametrize("keys", [("g1", "0"), ("0", "g1")])
def test_group_and_member_cannot_confirm_different_hotels_unremarked(tmp_path, keys):
    items = [build_item(name, candidates=build_ranking(1, 2), group="g1") for name in ("a.jpg", "b.jpg")]
    group = Group("g1", tuple(item.hashes.sha256 for item in items), 2, False, "none", build_ranking(1, 2))
    decisions = create_service(write_report(tmp_path, items, [group])).decisions
    decisions.save_decision(DecisionRequest(keys[0], EXAMINER, "confirmed", "1"))
    with pytest.raises(ConflictError, match=r"confirmed Inn 1 in entry 2\. You are now confirming Inn 2"):
        decisions.save_decision(DecisionRequest(keys[1], EXAMINER, "confirmed", "2"))


def test_decision_on_a_masked_copy_does_not_decide_the_unmasked_copy(tmp_path):
    items = [
        build_item("a.jpg", lead="strong", candidates=build_ranking(1), mask_sha256="1" * 64),
        build_item("b.jpg", content="a.jpg", candidates=build_ranking(1)),
    ]
    service = create_service(write_report(tmp_path, items))
    service.decisions.save_decision(DecisionRequest("1", EXAMINER, "rejected", "1"))
    assert [row["status"]["verdict"] for row in service.queue.list_rows(QueueRequest())["rows"]] == [None, "rejected"]


def test_video_in_an_archive_is_displayed_and_searched_by_frame_without_a_copy(gallery, colour_index, tmp_path):
    rooms = [Image.open(gallery / hotel_id / "0.jpg") for hotel_id in ("h03", "h07")]
    with zipfile.ZipFile(tmp_path / "phone.zip", "w") as archive:
        archive.writestr("walk.mp4", encode_video([rooms[0]] * 10 + [rooms[1]] * 10))
    items = run_match(tmp_path / "phone.zip", tmp_path / "case", colour_index)
    item_index, video = next((index, item) for index, item in enumerate(items) if item.frames)
    paths_before, service = set(tmp_path.rglob("*")), create_service(tmp_path / "case")
    for frame, hotel_id in enumerate(("h03", "h07")):
        assert (
            np.abs(render_evidence(service, item_index, frame=frame, revealed=True) - np.asarray(rooms[frame])).mean()
            < 5
        )
        search = run_search(service, QueryInput(item_index, frame))
        assert (list_hotel_ids(search)[0], search.probes[0].time) == (hotel_id, video.frames[frame].time)
    written_names = {path.name for path in set(tmp_path.rglob("*")) - paths_before if path.is_file()}
    assert written_names == {"entry.json", "manifest.sha256"}


def test_moved_evidence_is_found_and_changed_evidence_is_refused(write_case, case_evidence, tmp_path):
    case = write_case(missing=["evidence"])
    with pytest.raises(RoomtraceError, match=r"IMG_0.jpg: the evidence has moved. .* --evidence PATH"):
        render_evidence(create_service(case), 0)
    moved = shutil.copytree(case_evidence, tmp_path / "elsewhere")
    service = create_service(case, evidence_paths=[moved])
    assert (service.cautions, list_hotel_ids(run_search(service, QueryInput(0)))[0]) == ([], "h04")
    with (moved / "IMG_0.jpg").open("ab") as file:
        file.write(b"\0")
    for use_evidence in lambda: render_evidence(service, 0, revealed=True), lambda: run_search(service, QueryInput(0)):
        with pytest.raises(RoomtraceError, match="hash"):
            use_evidence()


def test_moved_index_disables_only_searching(write_case, colour_index):
    case = write_case(missing=["index"])
    service = create_service(case)
    with pytest.raises(RoomtraceError, match=r"The index is no longer at .* --index DIR"):
        run_search(service, QueryInput(0))
    assert service.decisions.save_decision(DecisionRequest("0", EXAMINER, "open", "h04")).number == 2
    service = create_service(case, index_path=colour_index)
    assert (service.cautions, list_hotel_ids(run_search(service, QueryInput(0)))[0]) == ([], "h04")


def test_other_index_is_declared_and_its_sensitive_or_changed_photographs_are_withheld(case, gallery, tmp_path):
    for hotel_id in "h04", "h09":
        (tmp_path / "gallery" / hotel_id).mkdir(parents=True)
        Image.open(gallery / hotel_id / "0.jpg").save(tmp_path / "gallery" / hotel_id / "a.png")
    index = roomtrace.build_index(tmp_path / "gallery", tmp_path / "index", method="colour", sensitive=True, jobs=1)
    moved = (tmp_path / "gallery").rename(tmp_path / "moved")
    assert "The gallery is no longer at" in create_service(case, index_path=index.path).cautions[1]

    service = create_service(case, index_path=index.path, gallery_directory=moved)
    search, render_photograph = run_search(service, QueryInput(0)), service.references.render_photograph
    assert (len(service.cautions), "not the index that the report" in service.cautions[0]) == (1, True)
    assert (search.index, list_hotel_ids(search)) == (index.digest, ["h04", "h09"])
    sha256 = search.candidates[0].references[0].sha256
    assert decode_pixels(render_photograph(ReferenceRequest(sha256, revealed=True))).shape == (336, 448, 3)
    for small in False, True:
        assert measure_max_gradient(decode_pixels(render_photograph(ReferenceRequest(sha256, small)))) < 8
    shutil.copy(moved / "h09" / "a.png", moved / "h04" / "a.png")
    with pytest.raises(NotFoundError, match="moved or changed"):
        render_photograph(ReferenceRequest(sha256, revealed=True))


@pytest.mark.parametrize("replacement", [b'"strong"', b"not JSON"])
def test_edited_report_is_not_opened(case, replacement):
    (case / "report.json").write_bytes((case / "report.json").read_bytes().replace(b'"none"', replacement))
    with pytest.raises(CustodyLogError, match=r"report\.json was changed"):
        create_service(case)


def test_entries_are_signed_with_the_configured_key(case, tmp_path):
    roomtrace.custody.generate_key(tmp_path / "key.pem")
    service = create_service(case, key=tmp_path / "key.pem")
    service.decisions.save_decision(DecisionRequest("2", EXAMINER, "open"))
    assert service.describe_case(EmptyRequest())["custody"]["signed"]
    assert "will not be signed" in create_service(case).cautions[0]
