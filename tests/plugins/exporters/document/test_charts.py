"""Comparison charts, exported from real evidence files. The pixels to hide are magenta."""

import base64
import hashlib
import io
import itertools
import math
import re
import zipfile

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from PIL import Image

import roomtrace as rt
from roomtrace import custody
from roomtrace.records.comparison import ComparisonDocument
from roomtrace.records.provenance import MethodUsed
from roomtrace_plugins.exporters.document import chart_layout
from roomtrace_plugins.exporters.document.viewport import Viewport
from tests.plugins.exporters import cases

SIZE, PERSON_BOX, MAGENTA, GREEN = (640, 480), (200, 100, 330, 400), (255, 0, 255), (0, 160, 0)
REFERENCE = custody.ComparedReference("visit", "8" * 64, "room214/b.jpg", None, 400, 300)
PAIRS = (
    custody.PointPair(1, (0.52, 0.5), (0.4, 0.5), label="Stain on the carpet"),  # Its inset overlaps the person.
    custody.PointPair(2, None, (0.8, 0.2), "difference", "Lamp missing"),
)


def encode_png(image):
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def write_evidence(directory, **fields):
    """Write a green picture with a magenta person, and return its item."""
    image = Image.new("RGB", SIZE, GREEN)
    image.paste(MAGENTA, PERSON_BOX)
    directory.mkdir()
    (directory / "a.png").write_bytes(data := encode_png(image))
    hashes = rt.Hashes(*(hashlib.new(name, data).hexdigest() for name in ("md5", "sha1", "sha256")))
    return cases.build_item("a.png", hashes=hashes, size=len(data), **fields)


def count_pixels(result, colour):
    """Count the pixels near `colour` in every picture that an export embeds."""
    data = result.path.read_bytes()
    if result.path.suffix == ".pdf":
        images = [embedded.image for page in cases.read_pages(data) for embedded in page.images]
    else:
        images = [Image.open(io.BytesIO(base64.b64decode(text))) for text in re.findall(rb'base64,([^"]*)', data)]
    return sum(int((np.abs(np.asarray(image.convert("RGB"), int) - colour).max(axis=2) < 90).sum()) for image in images)


@pytest.fixture
def compared_report(tmp_path):
    """A report with a confirmed hotel and a comparison, but no approved redaction."""
    ranking = cases.build_ranking(1)
    item = write_evidence(tmp_path / "evidence", lead="strong", candidates=ranking)
    directory = cases.write_report(tmp_path / "report", [item], sources=(str(tmp_path / "evidence"),))
    automatic = custody.AutomaticComparison("consistent", True, 3.0, 40, "Twin rooms agree 9% of the time.")
    comparison = custody.Comparison(item.hashes.sha256, REFERENCE, "1", PAIRS, "It is room 214.", automatic)
    cases.append_events(directory, comparison, files={REFERENCE.attachment_name: cases.encode_jpeg("navy", (400, 300))})
    return cases.append_events(directory, custody.Decision(item.hashes.sha256, "confirmed", ranking[0]))


def approve_redaction(directory):
    mask = Image.new("1", SIZE)
    mask.paste(1, PERSON_BOX)
    png = encode_png(mask)
    with rt.Report(directory) as report:
        redaction = custody.Redaction(report[0].hashes.sha256, hashlib.sha256(png).hexdigest(), 0.13)
    cases.append_events(directory, redaction, files={custody.REDACTION_FILENAME: png})


@pytest.mark.parametrize("confirmed_only", [False, True])
def test_chart_shows_evidence_under_approved_redaction(compared_report, document_format, extract_text, confirmed_only):
    approve_redaction(compared_report)
    result = rt.export(compared_report, document_format, confirmed_only=confirmed_only)
    assert count_pixels(result, GREEN) > 200_000
    assert count_pixels(result, MAGENTA) == 0
    text = extract_text(result.path.read_bytes())
    for phrase in (
        "Chart 1: Exhibit 1 and a visit photograph of Inn 1 (hotel 1)",
        "1 Stain on the carpet",
        "The examiner marked 1 difference in Chart 1. The pictures of Chart 1 fit only if one is mirrored.",
        "2 Differs: Lamp missing",
        "Conclusion of Examiner Two, in their own words It is room 214.",
        f"room214/b.jpg SHA-256 {'8' * 64}",
        "13% covered; approved by Examiner Two, log entry 4.",
        "Twin rooms agree 9% of the time.",
        "only if one picture is mirrored",
        "Evidence pictures With approved redactions",
    ):
        assert phrase in text
    assert custody.CustodyLog(compared_report).read_entries().entries[-1].event.previews
    assert result.cautions == (f"{result.path.name} holds evidence pictures. Handle the directory as evidence.",)


@pytest.mark.parametrize(("compared_segment", "is_printed"), [(0, True), (1, False)])
def test_an_approval_of_one_panel_prints_no_other(tmp_path, document_format, compared_segment, is_printed):
    """The person is in the second panel, and so is a point, which makes a chart show the whole file."""
    ranking, border = cases.build_ranking(1), (PERSON_BOX[0] - 10) / SIZE[0]
    segments = tuple(cases.build_segment(area, "strong", ranking) for area in ((0, 0, border, 1), (border, 0, 1, 1)))
    item = write_evidence(tmp_path / "evidence", lead="strong", candidates=ranking, segments=segments)
    directory = cases.write_report(tmp_path / "report", [item], sources=(str(tmp_path / "evidence"),))
    pairs, png = (custody.PointPair(1, (0.99, 0.5), (0.5, 0.5)),), encode_png(Image.new("1", SIZE))
    cases.append_events(
        directory, custody.Comparison(item.hashes.sha256, REFERENCE, "1", pairs, segment=compared_segment)
    )
    approval = custody.Redaction(item.hashes.sha256, hashlib.sha256(png).hexdigest(), 0.0, area=segments[0].area)
    cases.append_events(directory, approval, files={custody.REDACTION_FILENAME: png})
    result = rt.export(directory, document_format)
    assert (count_pixels(result, GREEN) > 10_000, count_pixels(result, MAGENTA)) == (is_printed, 0)


def test_chart_without_approved_redaction_holds_no_evidence(compared_report, document_format, extract_text):
    result = rt.export(compared_report, document_format, confirmed_only=True)
    assert (count_pixels(result, GREEN), count_pixels(result, MAGENTA), result.cautions) == (0, 0, ())
    assert "Not reproduced: no redaction was approved for print." in extract_text(result.path.read_bytes())


def test_chart_with_twelve_labelled_points_fits_one_page(compared_report):
    approve_redaction(compared_report)
    comparison = custody.CustodyLog(compared_report).read_entries().entries[1].event
    pairs = tuple(
        custody.PointPair(n, (n / 13, 0.5), (n / 13, 0.4), label="Chipped corner of the second tile")
        for n in range(1, 13)
    )
    cases.append_events(compared_report, replace(comparison, pairs=pairs, conclusion="The marks agree. " * 12))
    pages = cases.read_pages(rt.export(compared_report, "pdf", confirmed_only=True).path.read_bytes())
    assert sum(page.mediabox.width > page.mediabox.height for page in pages) == 1


def test_missing_evidence_withholds_only_the_picture(compared_report, tmp_path):
    approve_redaction(compared_report)
    moved = (tmp_path / "evidence").rename(tmp_path / "moved")
    result = rt.export(compared_report, "html")
    assert result.cautions == ("No picture of a.png: the evidence was not found; give its location with --evidence.",)
    assert count_pixels(result, GREEN) == 0
    assert count_pixels(rt.export(compared_report, "html", evidence=[moved]), GREEN) > 200_000


@pytest.fixture
def comparison_directory(tmp_path):
    questioned = write_evidence(tmp_path / "evidence")
    references = [cases.build_item(path, source=1) for path in ("room214/b.jpg", "room215/b.jpg", "lobby.jpg")]
    references.append(cases.build_item("broken.jpg", "failed", source=1, reason="truncated header"))
    points = tuple(rt.Correspondence((index / 20, 0.1), (index / 25, 0.2)) for index in range(20))
    results = (
        {"result": "consistent", "score": 8.25, "correspondences": points},
        {"result": "consistent", "score": 5, "correspondences": points, "mirrored": True},
        {"result": "inconclusive", "score": -2, "reason": "the shared points lie on one object"},
    )
    pairs = tuple(
        rt.ComparedPair(
            questioned="a.png", reference=references[index].path, questioned_index=0, reference_index=index, **result
        )
        for index, result in enumerate(results)
    )
    matcher = rt.MatcherUsed(
        "points", "It pairs points.", {}, "Drawn rooms.", {"right": 35}, 0.09, "Twins agree in 9%."
    )
    run = cases.build_provenance(sources=(str(tmp_path / "evidence"), "/visit"))
    method = MethodUsed("colour", "", {}, {}, None)
    document = ComparisonDocument(
        "1", rt.COMPARISON_NOTICE, cases.CASE, run, method, matcher, None, (), (questioned,), tuple(references), pairs
    )
    (directory := tmp_path / "comparison").mkdir()
    (directory / "comparison.json").write_bytes(msgspec.json.encode(document))
    with zipfile.ZipFile(directory / "references.zip", "w") as archive:
        archive.writestr(f"{references[0].hashes.sha256}.jpg", cases.encode_jpeg("navy", (640, 480)))
    custody.record_run(directory, cases.CASE)
    return directory


def test_comparison_directory_exports_without_evidence_pixels(comparison_directory, document_format, extract_text):
    result = rt.export(comparison_directory, document_format)
    text = extract_text(result.path.read_bytes())
    assert (count_pixels(result, GREEN), count_pixels(result, MAGENTA)) == (0, 0)
    assert "Twins agree in 9%." in text.get_prefix("Every pair")
    assert "a.png room215/b.jpg Consistent 5.0 Fits only when mirrored. Chart 2" in text
    assert "The chart marks 12 of the 20 recorded points. Twins agree in 9%." in text
    assert "No: truncated header" in text
    assert "same room" not in text


def test_comparison_directory_exports_csv_and_refuses_other_formats(comparison_directory):
    rows = rt.export(comparison_directory, "csv").path.read_text("utf-8-sig").splitlines()
    assert [row.split(",")[:6] for row in rows[2:]] == [
        ["a.png", "room215/b.jpg", "consistent", "yes", "5.0", "20"],
        ["a.png", "lobby.jpg", "inconclusive", "no", "-2.0", "0"],
        ["", "broken.jpg", "not compared", "", "", ""],
    ]
    with pytest.raises(rt.RoomtraceError, match=r"'kml' does not support a comparison\. Choose from csv, html, pdf"):
        rt.export(comparison_directory, "kml")
    with pytest.raises(rt.RoomtraceError, match="a comparison holds no decisions"):
        rt.export(comparison_directory, "pdf", confirmed_only=True)


FRACTIONS = st.floats(0, 1)


@given(st.lists(st.tuples(FRACTIONS, FRACTIONS), max_size=30), st.integers(50, 4000), st.integers(50, 4000))
def test_numbers_cover_neither_the_picture_nor_one_another(positions, width, height):
    side = chart_layout.ChartSide("", "", None, "", (width, height), Viewport())
    points = [chart_layout.ChartPoint(number, (position, position)) for number, position in enumerate(positions)]
    plates = [sheet.plates[0] for sheet in chart_layout.build_chart_sheets("", "", (side, side), points, "")]
    assert sorted(marker.number for plate in plates for marker in plate.markers) == list(range(len(points)))
    for plate in plates:
        left, _, picture_width, _ = plate.picture_box
        labels = [marker.label for marker in plate.markers]
        assert all(not left - 2.4 < x < left + picture_width + 2.4 and 2.4 < y < plate.size[1] - 2.4 for x, y in labels)
        assert all(math.dist(*pair) > 4.8 for pair in itertools.combinations(labels, 2))


@given(st.sampled_from([0, 90, 180, 270]), st.integers(20, 39), st.integers(0, 14))
def test_point_follows_its_pixel_through_crop_and_rotation(rotation, x, y):
    image, viewport = Image.new("L", (40, 30)), Viewport((0.5, 0, 1, 0.5), rotation)
    image.putpixel((x, y), 255)
    displayed = viewport.transform_image(image)
    new_x, new_y = viewport.transform_point(((x + 0.5) / 40, (y + 0.5) / 30))
    assert displayed.getpixel((int(new_x * displayed.width), int(new_y * displayed.height))) == 255
    assert viewport.compute_aspect_ratio(40, 30) == pytest.approx(displayed.width / displayed.height)
