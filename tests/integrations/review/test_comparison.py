"""From a lead, through a comparison and an approved redaction, to the chart."""

import io
import re
import shutil

import numpy as np
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import expect

import roomtrace
from roomtrace import RoomtraceError
from roomtrace.custody import PointPair
from roomtrace.demo.rooms import draw_room
from roomtrace_integrations.review import visit_store
from roomtrace_integrations.review.requests import ReferenceRequest, SaveComparisonRequest, VisitRequest
from tests.integrations.review.helpers import (
    EXAMINER,
    PICTURE_SIZE,
    click_point,
    create_service,
    decode_pixels,
    drag_pointer,
    press_keys,
    read_review,
    reveal_evidence,
)
from tests.plugins.exporters.cases import read_pages

MASKED_BOX, REDACTED_BOX = (380, 330, 420, 470), (140, 430, 180, 530)
MASKED_COLOUR, REDACTED_COLOUR, VISIBLE_COLOUR = (0, 255, 0), (255, 0, 255), (0, 255, 255)
PAIR = PointPair(1, (0.1, 0.2), (0.3, 0.4))


@pytest.fixture(scope="module")
def visit(case_evidence, tmp_path_factory):
    """`bathroom.jpg` shows no room; `room214/bed.jpg` is the room of IMG_2.jpg from a nearby viewpoint."""
    directory = tmp_path_factory.mktemp("visit")
    (directory / "room214").mkdir()
    Image.effect_mandelbrot(PICTURE_SIZE, (-2, -1, 1, 1), 50).convert("RGB").save(directory / "bathroom.jpg")
    draw_room(9, 1, PICTURE_SIZE).save(directory / "room214" / "bed.jpg", quality=92)
    (directory / "notes.txt").write_text("Room 214")
    return directory


def count_pixels(image, colour):
    return int((np.abs(np.asarray(image.convert("RGB"), int) - colour).max(axis=2) < 60).sum())


def list_pdf_images(pdf):
    """Return every embedded image, which includes pixels that a page clips or covers, and every rendered page."""
    embedded = [image.image for page in read_pages(pdf) for image in page.images]
    return embedded + [page.render().to_pil() for page in pypdfium2.PdfDocument(io.BytesIO(pdf))]


def test_each_panel_of_an_advert_is_approved_alone(open_page, case_evidence, colour_index, tmp_path):
    advert = Image.new("RGB", (1620, 600), "white")
    for left, name in (0, "IMG_0.jpg"), (820, "IMG_2.jpg"):
        advert.paste(Image.open(case_evidence / name), (left, 0))
    advert.save(tmp_path / "advert.png")
    with roomtrace.match([tmp_path / "advert.png"], tmp_path / "case", roomtrace.Settings(str(colour_index))) as report:
        areas = [segment.area for segment in report[0].segments]
    with open_page(tmp_path / "case") as page:
        page.keyboard.press("<")
        expect(page.locator("#about")).to_contain_text("panel 1 of 2")
        reveal_evidence(page)
        press_keys(page, "k")
        page.locator("#approve").click()
        expect(page.locator("#redaction-state")).to_contain_text("Approved for print")
        page.keyboard.press(">")
        expect(page.locator("#redaction-state")).to_contain_text("Not approved")
    assert [entry.event.area for entry in read_review(tmp_path / "case").redactions] == areas[:1]


def test_chart_has_the_examiners_work_and_no_masked_pixel(
    open_page, case_evidence, colour_index, visit, model, tmp_path
):
    image = Image.open(case_evidence / "IMG_2.jpg")
    for box, colour in (
        (MASKED_BOX, MASKED_COLOUR),
        (REDACTED_BOX, REDACTED_COLOUR),
        ((700, 60, 730, 90), VISIBLE_COLOUR),
    ):
        ImageDraw.Draw(image).rectangle(box, colour)
    image.save(tmp_path / "room.png")
    case, visit = tmp_path / "case", shutil.copytree(visit, tmp_path / "visit")
    roomtrace.match([tmp_path / "room.png"], case, roomtrace.Settings(str(colour_index)), jobs=1).close()

    with open_page(case) as page:
        reveal_evidence(page)
        expect(page.locator("canvas.mask")).to_be_visible()
        press_keys(page, "p")
        page.locator("#brush input").fill("12")
        drag_pointer(page, (0.5, 0.54), (0.5, 0.8))
        expect(page.locator("#mask-state")).to_contain_text("Your mask ignores")

        press_keys(page, "k")
        page.get_by_role("button", name="Visit", exact=True).click()
        page.locator("#visit-directory").fill(f'"{visit}"')
        page.keyboard.press("Enter")
        expect(page.locator("#photograph-state")).to_have_text("bathroom.jpg")
        expect(page.locator("#automatic .badge")).to_have_text("Inconclusive")
        page.locator("#compare-all").click()
        expect(page.locator("#photograph-state")).to_have_text("room214/bed.jpg")
        expect(page.locator("#automatic .badge")).to_have_text("Consistent")
        assert read_review(case).comparisons == ()

        page.locator("#keep-proposals").click()
        page.get_by_label("Label of point 1", exact=True).fill("Corner of the headboard")
        page.get_by_label("Delete point 2").click()
        press_keys(page, "a")
        click_point(page, "evidence", 0.45, 0.5)  # Beside the mask, which an inset therefore includes.
        click_point(page, "reference", 0.4, 0.6)
        page.get_by_label("Label of point 9").fill("Stain on the cushion")
        page.keyboard.press("Enter")
        press_keys(page, "d")
        click_point(page, "reference", 0.9, 0.1)
        page.get_by_role("button", name="It is absent there").click()
        page.get_by_label("Label of point 10").fill("A new smoke alarm")
        page.keyboard.press("Enter")
        press_keys(page, "v")
        drag_pointer(page, (0.9, 0.1), (0.8, 0.15), "reference")
        page.locator("#conclusion").fill("In my opinion this is room 214.")
        expect(page.locator("#withheld-reference")).to_be_visible()  # `colour` cannot screen for people.
        page.get_by_role("button", name="It shows no person: print it").click()
        expect(page.locator("#withheld-reference")).to_be_hidden()

        page.locator("[data-tool=paint]").click()
        drag_pointer(page, (0.2, 0.7), (0.2, 0.9))
        page.locator("[data-tool=erase]").click()
        drag_pointer(page, (0.5, 0.6), (0.5, 0.7))  # What the mask covers cannot be uncovered for print.
        assert read_review(case).redactions == ()
        page.locator("#approve").click()
        expect(page.locator("#redaction-state")).to_contain_text("Approved for print")
        press_keys(page, "c")
        expect(page.locator("#saved")).to_contain_text("Saved as entry")

    [entry] = read_review(case).comparisons
    pairs = {pair.number: pair for pair in entry.event.pairs}
    assert (entry.event.hotel_id, entry.event.reference.path) == ("h09", "room214/bed.jpg")
    assert (list(pairs), pairs[1].origin, pairs[9].origin) == ([1, *range(3, 11)], "automatic", "examiner")
    assert (*pairs[9].evidence, *pairs[9].reference) == pytest.approx((0.45, 0.5, 0.4, 0.6), abs=0.005)
    assert (pairs[10].kind, pairs[10].evidence) == ("difference", None)
    assert pairs[10].reference == pytest.approx((0.8, 0.15), abs=0.005)

    shutil.rmtree(visit)  # The log has a copy of the photograph.
    with open_page(case) as page:
        press_keys(page, "k")
        page.get_by_role("button", name="bed.jpg, 9 points").click()
        expect(page.locator("#conclusion")).to_have_value("In my opinion this is room 214.")
        expect(page.locator("#reference .stage img")).to_have_js_property("naturalWidth", 800)

    pdf = roomtrace.export(case, "pdf", confirmed_only=True).path.read_bytes()
    text = " ".join(" ".join(pdf_page.extract_text() for pdf_page in read_pages(pdf)).split())
    for expected in "Corner of the headboard", "Stain on the cushion", "A new smoke alarm", "this is room 214.":
        assert expected in text
    images = list_pdf_images(pdf)
    assert max(count_pixels(image, VISIBLE_COLOUR) for image in images) > 400  # The evidence is printed.
    assert [count_pixels(image, colour) for image in images for colour in (MASKED_COLOUR, REDACTED_COLOUR)] == [
        0
    ] * 2 * len(images)
    assert roomtrace.verify(case).faults == []


def test_gallery_comparison_and_approval_can_be_withdrawn(open_page, case):
    with open_page(case) as page:
        press_keys(page, "k")
        expect(page.locator("#approve")).to_be_disabled()
        reveal_evidence(page)
        page.locator("#approve").click()
        page.locator("#conclusion").fill("The lamps agree.")
        page.locator("#withdraw-approval").click()
        expect(page.locator("#comparison-state")).to_have_text(re.compile("For Hotel .* Saved as entry 3"))
        expect(page.locator("#redaction-state")).to_contain_text("Not approved")
        [entry] = read_review(case).comparisons
        assert (entry.event.reference.kind, list(entry.files)) == ("gallery", [entry.event.reference.attachment_name])
        page.locator("#withdraw-comparison").click()
        expect(page.locator("#custody")).to_contain_text("Custody entry 5,")
    assert (read_review(case).comparisons, read_review(case).redactions) == ((), ())


def test_evidence_that_is_not_displayed_cannot_be_approved(open_page, write_case):
    case = write_case(missing=["evidence"])
    with open_page(case) as page:
        press_keys(page, "k", "r")
        page.locator("#approve").click()
        expect(page.locator("#error")).to_contain_text("the evidence is not displayed")
    assert read_review(case).redactions == ()


def test_copies_of_the_evidence_in_a_visit_directory_stay_out_of_the_log(case, case_evidence, model, tmp_path):
    (tmp_path / "visit").mkdir()
    shutil.copy(case_evidence / "IMG_0.jpg", tmp_path / "visit" / "a.jpg")
    Image.open(case_evidence / "IMG_2.jpg").resize((640, 480)).save(tmp_path / "visit" / "b.jpg", quality=70)
    service = create_service(case)
    other_exhibit, resized_copy = service.references.open_visit(VisitRequest(str(tmp_path / "visit"))).photographs
    pixels = decode_pixels(service.references.render_photograph(ReferenceRequest(other_exhibit.sha256)))
    assert np.abs(np.diff(pixels, axis=1)).max() < 8
    for photograph in other_exhibit, resized_copy:
        request = SaveComparisonRequest(2, examiner=EXAMINER, reference=photograph.sha256, reference_approved=True)
        entry = service.comparisons.save_comparison(request)
        assert entry.files == {}
    assert entry.event.automatic.result == "identical"


def test_visit_photograph_with_a_person_is_logged_only_after_approval(case_evidence, model, shared, tmp_path):
    (tmp_path / "visit").mkdir()
    image = draw_room(9, 1, PICTURE_SIZE)
    image.save(tmp_path / "visit" / "empty.jpg")
    person = Image.open(min((shared / "rooms" / "train" / "people").iterdir())).convert("RGBA")
    person = ImageOps.contain(person, (400, 560))
    image.paste(person, (200, 30), person)
    image.save(tmp_path / "visit" / "occupied.jpg")
    roomtrace.match([case_evidence / "IMG_2.jpg"], tmp_path / "case", roomtrace.Settings(), jobs=1).close()
    service = create_service(tmp_path / "case")
    empty, occupied = service.references.open_visit(VisitRequest(str(tmp_path / "visit"))).photographs

    def list_attachments(photograph, **fields):
        request = SaveComparisonRequest(0, examiner=EXAMINER, reference=photograph.sha256, pairs=(PAIR,), **fields)
        return list(service.comparisons.save_comparison(request).files)

    assert list_attachments(empty) == [f"{empty.sha256}.reference.jpg"]
    assert list_attachments(occupied) == []
    assert list_attachments(occupied, reference_approved=True) == [f"{occupied.sha256}.reference.jpg"]


def test_unusable_visit_directory_or_file_is_named(case, visit, tmp_path, monkeypatch):
    open_visit = create_service(case).references.open_visit
    (tmp_path / "empty").mkdir()
    for name, expected in ("absent", "absent is not a directory"), ("empty", "empty holds no readable photograph"):
        with pytest.raises(RoomtraceError, match=expected):
            open_visit(VisitRequest(str(tmp_path / name)))
    directory = shutil.copytree(visit, tmp_path / "visit")
    (directory / "cut.jpg").write_bytes((visit / "bathroom.jpg").read_bytes()[:100])
    listing = open_visit(VisitRequest(str(directory)))
    assert [photograph.path for photograph in listing.photographs] == ["bathroom.jpg", "room214/bed.jpg"]
    assert [text.split()[0] for text in listing.unreadable] == ["cut.jpg"]
    monkeypatch.setattr(visit_store, "MAX_VISIT_FILES", 3)
    with pytest.raises(RoomtraceError, match="more than 3 files"):
        open_visit(VisitRequest(str(directory)))
