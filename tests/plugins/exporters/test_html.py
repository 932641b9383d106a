import base64
import re

import pytest
from msgspec.structs import replace

from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import build_item, build_ranking


@pytest.fixture
def open_page(browser):
    """Open a report in Chromium, and fail if it requests another resource or violates its content security policy."""
    page, requests, console_messages = browser.new_page(), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: console_messages.append(message.text))

    def load_report(directory, **options):
        (directory / "page.html").write_bytes(cases.run_exporter(directory, "html", **options))
        page.goto((directory / "page.html").as_uri())
        return page

    yield load_report
    page.close()
    assert [url.rpartition("/")[2] for url in requests if not url.startswith("data:")] == ["page.html"]
    assert not console_messages


def extract_jpegs(directory, **options):
    return set(map(base64.b64decode, re.findall(rb"base64,([^\"]*)", cases.run_exporter(directory, "html", **options))))


def test_every_picture_loads_and_every_link_leads_somewhere(open_page, tmp_path):
    page = open_page(cases.write_reviewed_report(tmp_path))
    assert set(page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")) == {128}
    assert set(page.eval_on_selector_all("a", "all => all.map(link => !!document.querySelector(link.hash))")) == {True}


def test_a_box_lies_where_its_region_does(open_page, tmp_path):
    page = open_page(cases.write_report(tmp_path, [build_item("a.jpg", candidates=build_ranking(1))]))
    outline = page.locator(".picture").first
    outline.scroll_into_view_if_needed()
    picture_box, box = outline.bounding_box(), outline.locator("i").bounding_box()
    offset = (box["x"] - picture_box["x"]) / picture_box["width"], (box["y"] - picture_box["y"]) / picture_box["height"]
    assert (*offset, box["width"] / picture_box["width"]) == pytest.approx((0.1, 0.2, 0.3), abs=0.01)


def test_names_stay_text_and_inside_the_page(open_page, tmp_path):
    names = (*cases.INJECTION_STRINGS, *cases.SCRIPTS, "x" * 500)
    page = open_page(cases.write_report_with_names(tmp_path, names))
    assert page.locator("script, img[src=x], [onerror]").count() == 0
    shown = page.text_content("main")
    assert [name for name in names if shown.count(name) < 5] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_evidence_pictures_appear_only_on_request(tmp_path):
    directory = cases.write_reviewed_report(tmp_path)
    assert extract_jpegs(directory) == {cases.encode_jpeg("teal")}
    assert len(extract_jpegs(directory, previewer=cases.render_red_preview)) == 2
    assert b"CONTAINS EVIDENCE" not in cases.run_exporter(directory, "html")


def test_a_sensitive_index_shows_no_picture(tmp_path):
    cases.write_report(
        tmp_path, [build_item("a.jpg", candidates=build_ranking(1))], index=replace(cases.INDEX, sensitive=True)
    )
    assert extract_jpegs(tmp_path) == set()


def test_the_warning_of_previews_stays_in_view_and_is_on_every_printed_page(open_page, tmp_path):
    page = open_page(cases.write_reviewed_report(tmp_path), previewer=cases.render_red_preview)
    page.click("nav a[href='#signature']")
    assert page.get_by_text("CONTAINS EVIDENCE PICTURES").bounding_box()["y"] == 0
    printed = cases.read_pages(page.pdf())
    assert len(printed) > 3
    assert all("CONTAINS EVIDENCE PICTURES" in element.extract_text() for element in printed)


def test_long_lists_are_folded_and_whole(open_page, tmp_path):
    page = open_page(
        cases.write_report(tmp_path, [build_item(f"{index}.txt", "skipped", reason="text") for index in range(600)])
    )
    assert page.locator("#aside tbody tr").count() == 600
    assert not page.get_by_text("599.txt").is_visible()
    page.get_by_text("Rows 501 to 600").click()
    assert page.get_by_text("599.txt").is_visible()
