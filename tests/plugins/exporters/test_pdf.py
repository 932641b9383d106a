import io
import re
import subprocess

import pypdf
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from roomtrace.custody import CustodyLog, Decision, UserConfig
from roomtrace_plugins.exporters import pdf, text_escaping
from roomtrace_plugins.exporters.document import Document
from roomtrace_plugins.exporters.pdf.fonts import escape_missing_glyphs
from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import build_item, read_pages


@pytest.fixture(scope="module")
def poppler(need):
    def run_pdftotext(data, *options):
        return subprocess.run([need("pdftotext"), *options, "-", "-"], input=data, capture_output=True, check=True)

    return lambda *arguments: run_pdftotext(*arguments).stdout.decode()


def render_paragraphs(*lines):
    return pdf.render_document(Document("Title", "Case", None, "Footer", list(lines), []))


def test_every_page_is_numbered_and_warns_of_previews(tmp_path):
    printed = read_pages(
        cases.run_exporter(cases.write_reviewed_report(tmp_path), "pdf", previewer=cases.render_red_preview)
    )
    for number, page in enumerate(printed, 1):
        text = " ".join(page.extract_text().split())
        assert f"Page {number} of {len(printed)}" in text
        assert "CONTAINS EVIDENCE PICTURES" in text
    assert {element.image.size for page in printed for element in page.images} == {(128, 96), (48, 64)}


def test_by_default_it_is_an_archival_pdf_with_gallery_photographs_alone(tmp_path):
    data = cases.run_exporter(cases.write_reviewed_report(tmp_path), "pdf")
    assert {element.image.size for page in read_pages(data) for element in page.images} == {(128, 96)}
    assert not any("CONTAINS EVIDENCE" in page.extract_text() for page in read_pages(data))
    assert pypdf.PdfReader(io.BytesIO(data)).xmp_metadata.pdfaid_part == "2"


def test_names_in_any_script_can_be_read_back_and_markup_stays_text(tmp_path, poppler):
    all_names = (*cases.SCRIPTS, *cases.INJECTION_STRINGS)
    text = poppler(cases.run_exporter(cases.write_report_with_names(tmp_path, all_names), "pdf"))
    assert [name for name in all_names if text.count(name) < 3] == []
    assert "[U+" not in text


def test_a_right_to_left_name_is_drawn_from_the_right_and_leaves_its_path_in_order(poppler):
    boxes = poppler(
        render_paragraphs(text_escaping.escape_name("אאא בב") + " and 12", text_escaping.escape_path("גגג /דד .jpg")),
        "-bbox",
    )
    left = {word: float(x) for x, word in re.findall(r'xMin="([\d.]+)"[^>]*>\W*(\w+)', boxes)}
    assert left["בב"] < left["אאא"] < left["12"]
    assert left["גגג"] < left["דד"] < left["jpg"]


def test_arabic_letters_are_joined():
    """A letter has one glyph alone, and three others at the start, middle and end of a word."""

    def count_glyphs(word):
        fonts = read_pages(render_paragraphs(word))[0]["/Resources"]["/Font"].values()
        arabic = next(font for font in fonts if "DejaVu" in font["/BaseFont"])
        return len(re.findall(rb"> <0628>", arabic["/ToUnicode"].get_data()))

    assert (count_glyphs("ب"), count_glyphs("ببب")) == (1, 3)


def test_the_fonts_hold_rarer_scripts_too():
    names = ["ភ្នំពេញ", "ဟိုတယ်", "ሆቴል", "හෝටලය", "ހޮޓާ", "ⵜⴰⵎⴰⵣ", "ܦܘܬܩܐ", "ꆈꌠ", "臺灣", "働込"]
    assert list(map(escape_missing_glyphs, names)) == names


def test_what_no_font_can_draw_is_spelt_out():
    assert escape_missing_glyphs("a\U00013000b") == "a[U+13000]b"
    assert escape_missing_glyphs("北\u05b8") == "北[U+05B8]"


@given(st.lists(st.text(st.characters(codec="utf-8", max_codepoint=0x1FFFF), max_size=12), min_size=10, max_size=10))
@example(["1️⃣", "👨‍👩‍👧", "🇮🇪", "\u200d", "\ufe0f", "e\u0301\u0e49", " \u0301", "ہوٹل", "\u0600 1", "\U000e0067"])
def test_any_text_can_be_typeset(lines):
    assert render_paragraphs(*map(text_escaping.escape_name, lines)).startswith(b"%PDF")


def test_nothing_runs_off_a_page(tmp_path, poppler):
    long = ["x" * 5000, "_".join(["غرفة"] * 60), "北" * 500, "Ж" * 300]
    directory = cases.write_report_with_names(tmp_path, long)
    note = "\n".join(f"line{number}" for number in range(1000))
    CustodyLog(directory).append_entry(Decision(build_item(long[0]).hashes.sha256, "open", None, note), UserConfig())
    boxes = poppler(cases.run_exporter(directory, "pdf"), "-bbox")
    words = re.findall(r'xMax="([\d.]+)" yMax="([\d.]+)">([^<]*)', boxes)
    assert max(float(right) for right, _, _ in words) < 545
    assert {word for _, bottom, word in words if float(bottom) < 785} >= set(note.split())
