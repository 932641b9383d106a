"""In Chromium: what the page displays of a report."""

import re

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

import roomtrace
from roomtrace import Box, CaseLink, Group, Metadata, Position, Region, Segment
from tests.integrations.review.helpers import (
    EXAMINER,
    drag_pointer,
    is_revealed,
    move_pointer,
    open_file,
    press_keys,
    read_review,
    reveal_evidence,
    wait_for_picture,
)
from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import build_item, build_ranking

SELECTED_CANDIDATE = "#candidates [aria-selected=true]"
ROWS = "#rows [role=option]"


def test_mask_search_and_decision_survive_a_restart_and_reach_the_pdf(open_page, case, case_evidence):
    report_bytes = (case / "report.json").read_bytes()
    with open_page(case, examiner=None) as page:
        page.locator("#examiner").click()
        page.get_by_label("Your name").fill(EXAMINER)
        page.keyboard.press("Enter")
        open_file(page, "IMG_2.jpg")
        expect(page.locator("#evidence img")).to_have_js_property("naturalWidth", 240)
        assert not [url for url in page.requested_urls if "revealed=true" in url or "api/mask" in url]
        reveal_evidence(page)

        expect(page.locator("canvas.mask")).to_be_visible()
        press_keys(page, "p")
        drag_pointer(page, (0.1, 0.2), (0.1, 0.8))
        expect(page.locator("#mask-state")).to_contain_text("Your mask ignores")

        press_keys(page, "b")
        drag_pointer(page, (0.25, 0.25), (0.75, 0.75))
        press_keys(page, "s")
        expect(page.locator("#ranking :checked")).to_have_text("Search, entry 3: box, masked")
        expect(page.locator(SELECTED_CANDIDATE)).to_contain_text("Hotel 9")

        press_keys(page, "n")
        page.keyboard.type("Same headboard and cushions.")
        press_keys(page, "Enter", "c")
        expect(page.locator("#saved")).to_contain_text(f"Saved as entry 4 by {EXAMINER}")

    with open_page(case) as page:
        page.locator("#filter [name=decision]").select_option("confirmed")
        expect(page.locator(ROWS)).to_have_text([re.compile("IMG_2.jpg.*Hotel 9Confirmed")])
        expect(page.locator("#history")).to_contain_text("Same headboard and cushions.")
        expect(page.locator("#mask-state")).to_contain_text("Your mask ignores")

    [mask], [search] = read_review(case).masks, read_review(case).searches
    assert 0.03 < mask.event.ignored < 0.08
    assert (search.event.probes[0].mask, search.event.probes[0].region) == (mask.event.sha256, Box(200, 150, 400, 300))
    pdf_pages = cases.read_pages(roomtrace.export(case, "pdf").path.read_bytes())
    text = " ".join(" ".join(pdf_page.extract_text() for pdf_page in pdf_pages).split())
    for expected in f"Confirmed by {EXAMINER}: Hotel 9", "Same headboard and cushions.", "400 by 300 pixels":
        assert expected in text
    assert (case / "report.json").read_bytes() == report_bytes
    assert roomtrace.verify(case, evidence=[case_evidence]).faults == []


def test_group_has_regions_palettes_a_map_and_its_own_strong_lead(open_page, write_case, original_case):
    region = Region((0.1, 0.1, 0.3, 0.4), (0.6, 0.5, 0.9, 0.7), 0.8)

    def add_region(item):
        first = item.candidates[0]
        first = replace(first, references=tuple(replace(match, regions=(region,)) for match in first.references))
        return replace(item, group="g1", lead="none", candidates=(first, *item.candidates[1:]))

    with roomtrace.Report(original_case) as report:
        items = report[0], report[1]
    candidates = roomtrace.joint_ranking(items, 10)[1]
    group = Group("g1", tuple(item.hashes.sha256 for item in items), 2, False, "strong", candidates)
    case = write_case(lambda _: list(map(add_region, items)), [replace(group, reasons=("visual_similarity",))])
    with open_page(case) as page:
        expect(page.locator(ROWS)).to_have_text(["Group g1 · 2 picturesHotel 4Strong"])
        expect(page.locator("#lead")).to_contain_text("StrongFrom 2 views together")
        expect(page.locator("#lead")).to_contain_text(roomtrace.GROUP_REASON_TEXTS["visual_similarity"])
        expect(page.locator("#reference .regions i")).to_have_count(1)
        for side, other_side, x, y in ("evidence", "reference", 0.2, 0.2), ("reference", "evidence", 0.7, 0.6):
            move_pointer(page, side, x, y)
            stage, outline = (page.locator(f"#{other_side} {part}").bounding_box() for part in (".stage", ".hovered"))
            corner = (outline["x"] - stage["x"]) / stage["width"], (outline["y"] - stage["y"]) / stage["height"]
            assert corner == pytest.approx(getattr(region, other_side)[:2], abs=0.01)
        press_keys(page, "+")
        assert page.locator("#evidence .stage").bounding_box()["width"] == pytest.approx(stage["width"] * 1.4, abs=1)

        displayed = next(item for item in items if item.path == page.locator("h1").text_content())
        colours = page.eval_on_selector_all(
            "#scatter .evidence", "marks => marks.map(mark => mark.getAttribute('fill'))"
        )
        assert sorted(colours) == sorted(swatch.hex for swatch in displayed.palette)
        assert page.locator("#evidence .palette i").count() == len(displayed.palette)
        assert page.locator("#reference .palette i").count() == page.locator("#scatter .selected").count() > 0

        page.locator("#map .pin", has=page.get_by_text("2", exact=True)).dispatch_event("pointerdown", {"pointerId": 1})
        expect(page.locator(SELECTED_CANDIDATE)).to_contain_text(candidates[1].name)
        reveal_evidence(page)
        press_keys(page, "x", ".")
        expect(page.locator("h1")).not_to_have_text(displayed.path)
        assert not is_revealed(page)
        page.get_by_role("button", name="Picture", exact=True).click()
        expect(page.locator("#about")).to_have_text("Hotel 4, for this file")
    [decision] = read_review(case).decisions
    assert (decision.event.subject, decision.event.candidate) == ("g1", candidates[1])


def test_each_segment_has_its_own_row_lead_and_decision(open_page, write_case):
    segments = (
        Segment(kind="panel", area=(0, 0, 0.5, 1), lead="possible", candidates=build_ranking(7, 5)),
        Segment(kind="panel", area=(0.5, 0.25, 0.75, 0.5), lead="strong", candidates=build_ranking(5, 7)),
    )
    strongest = {"lead": "strong", "candidates": segments[1].candidates, "area": segments[1].area}
    case = write_case(lambda items: [replace(items[0], segments=segments, **strongest)])
    with open_page(case) as page:
        expect(page.locator(ROWS)).to_have_text(["IMG_0.jpgInn 5Strong", "Panel 1 of 2 · IMG_0.jpgInn 7Possible"])
        expect(page.locator("#about")).to_have_text("Inn 5, for panel 2 of 2")
        reveal_evidence(page)
        viewport, outline = (page.locator(f"#evidence {part}").bounding_box() for part in (".viewer", ".segment"))
        assert (outline["x"] - viewport["x"], outline["width"]) == pytest.approx(
            (0.05 * viewport["width"], 0.9 * viewport["width"]), abs=2
        )
        press_keys(page, "c", "<")
        expect(page.locator("#about")).to_have_text("Inn 7, for panel 1 of 2")
        press_keys(page, "x")
        expect(page.locator(ROWS)).to_have_text([re.compile("Inn 5Confirmed$"), re.compile("Inn 7Rejected$")])
    decisions = [(entry.event.segment, entry.event.hotel_id) for entry in read_review(case).decisions]
    assert decisions == [(1, "5"), (0, "7")]


def test_rotated_picture_is_displayed_upright_and_boxed_in_its_own_coordinates(open_page, write_case):
    case = write_case(lambda items: [replace(items[0], rotation=90)])
    with open_page(case) as page:
        expect(page.locator("#subject")).to_contain_text("turned by 90° clockwise")
        reveal_evidence(page)
        stage = page.locator("#evidence .stage").bounding_box()
        assert stage["width"] / stage["height"] == pytest.approx(600 / 800, abs=0.01)
        press_keys(page, "b")
        drag_pointer(page, (0.5, 0.1), (0.9, 0.6))  # The top right on the screen is the file's top left.
        press_keys(page, "s")
        expect(page.locator("#search-inputs")).to_contain_text("box")
    box = read_review(case).searches[0].event.probes[0].region
    assert (box.x, box.y, box.width, box.height) == pytest.approx((80, 60, 400, 240), abs=2)


def test_contrary_facts_details_and_case_links_are_beside_the_lead(open_page, tmp_path):
    [hotel], [other_hotel] = build_ranking(1), build_ranking(2)
    hotel = replace(hotel, details={"Address": "1 Harbour Road", "Phone": "555 0100"})
    link = replace(other_hotel, case_link=CaseLink("2024-17", "1" * 64, {other_hotel.references[0].sha256: 34}))
    items = [
        build_item("saved.jpg", lead="strong", candidates=(hotel,), identical_reference=hotel.references[0].sha256),
        build_item("far.jpg", lead="strong", candidates=(hotel,), metadata=Metadata(gps=Position(7, -1))),
        build_item("linked.jpg", lead="possible", candidates=(link,)),
    ]
    with open_page(cases.write_report(tmp_path, items)) as page:
        expected = [
            "far.jpgInn 1Strong",
            "linked.jpgLink to case 2024-17, exhibit 34Possible",
            "saved.jpgInn 1Gallery copy",
        ]
        expect(page.locator(ROWS)).to_have_text(expected)
        expect(page.locator("#contrary-facts")).to_have_text("The file records a position 667 km from this hotel.")
        expect(page.locator("#candidates .detail")).to_have_text(["Address: 1 Harbour Road", "Phone: 555 0100"])
        press_keys(page, "ArrowDown")
        expect(page.locator("#lead")).to_contain_text("A link to an earlier case")
        expect(page.locator("#about")).to_have_text("Link to case 2024-17, exhibit 34, for this file")
        press_keys(page, "ArrowDown")
        expect(page.locator("#contrary-facts")).to_contain_text("not that they were there")
        expect(page.locator("#lead .badge")).to_have_text("Gallery copy")


def test_carved_picture_opens_with_its_location(open_page, case_evidence, colour_index, tmp_path):
    (tmp_path / "cache_0").write_bytes(bytes(range(52)) + (case_evidence / "IMG_2.jpg").read_bytes() + bytes(40))
    roomtrace.match([tmp_path / "cache_0"], tmp_path / "case", roomtrace.Settings(str(colour_index)), jobs=1).close()
    with open_page(tmp_path / "case") as page:
        expect(page.locator("#subject")).to_contain_text("found at byte offset 52")
        expect(page.locator("#subject .remark")).to_contain_text(["carved"])
        press_keys(page, "r")
        expect(wait_for_picture(page)).to_have_js_property("naturalWidth", 800)


def test_continued_case_lists_what_changed(open_page, case_evidence, colour_index, tmp_path):
    evidence = [case_evidence / "IMG_2.jpg", case_evidence / "IMG_4.jpg"]
    roomtrace.match(evidence, tmp_path / "first", roomtrace.Settings(method="colour"), jobs=1).close()
    settings = roomtrace.Settings(str(colour_index))
    roomtrace.match(
        [case_evidence / "IMG_0.jpg"], tmp_path / "second", settings, previous=tmp_path / "first", jobs=1
    ).close()
    with open_page(tmp_path / "second") as page:
        expect(page.locator("#cautions")).to_contain_text("Earlier leads that changed: 1")
        expect(page.locator(ROWS)).to_have_count(2)
        page.locator("#changed input").check()
        expect(page.locator(ROWS)).to_have_text([re.compile("^IMG_2.jpgChanged")])
        expect(page.locator("#contrary-facts")).to_contain_text("Exhibit 1 now has")


def test_long_queue_is_fetched_and_rendered_only_where_it_is_visible(open_page, tmp_path):
    items = [build_item(f"{index}.jpg", palette=()) for index in range(5000)]
    with open_page(cases.write_report(tmp_path, items)) as page:
        page.eval_on_selector("#scroller", "list => list.scrollTop = list.scrollHeight")
        open_file(page, "4999.jpg")
        press_keys(page, "PageUp")
        expect(page.locator("h1")).to_have_text("4989.jpg")
        expect(page.locator("#position")).to_contain_text("4,990 of 5,000")
        assert page.locator(ROWS).count() < 40
        assert sum("api/queue?" in url for url in page.requested_urls) <= 3


def test_names_stay_text_and_decisions_work_without_evidence_and_index(open_page, tmp_path):
    names = cases.INJECTION_STRINGS[:4]
    with open_page(cases.write_report_with_names(tmp_path, names), examiner=names[2]) as page:
        for name in names:
            expect(page.locator("h1")).to_have_text(name)
            expect(page.locator("#hotel")).to_have_text(name)
            expect(page.locator("#history p")).to_have_text(name)
            assert page.locator("body script, img[src=x], [onerror]").count() == 0
            press_keys(page, "ArrowDown")

        expect(page.locator("#cautions p")).to_have_text([re.compile("--evidence PATH"), re.compile("--index DIR")])
        expect(page.locator("#evidence .message")).to_contain_text("the evidence has moved")
        expect(page.locator("#reference .message")).to_contain_text("Thumbnail only")
        expect(page.locator("#reference .stage img")).to_have_js_property("naturalWidth", 128)
        expect(page.locator("#search-button")).to_be_disabled()
        press_keys(page, "x")
        expect(page.locator("#saved")).to_contain_text(f"Saved as entry 6 by {names[2]}")
