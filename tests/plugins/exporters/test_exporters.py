"""What every format must state."""

import json
import shutil

import pytest

import roomtrace as rt
from tests.plugins.exporters import cases
from tests.plugins.exporters.cases import build_item, build_ranking


@pytest.mark.parametrize(
    ("format", "suffix"),
    [("html", "html"), ("pdf", "pdf"), ("csv", "csv"), ("kml", "kml"), ("case", "jsonld"), ("vics", "vics.json")],
)
def test_real_report_is_exported_from_its_directory_alone(report_dir, tmp_path, format, suffix):
    directory = shutil.copytree(report_dir, tmp_path / "moved")
    rt.export(directory, format)
    data = (directory / f"report.{suffix}").read_bytes()
    text = "".join(page.extract_text() for page in cases.read_pages(data)) if format == "pdf" else data.decode()
    assert "DCIM/h02.jpg" in text
    assert "Hotel 2 (hotel h02)" in " ".join(text.split()) or "h02,Hotel 2," in text


@pytest.fixture(scope="module", params=["csv", "kml", "case", "vics"])
def text(request, tmp_path_factory):
    items = [
        cases.build_collage(),
        build_item("a.jpg", content="same", mask_sha256="3" * 64, lead="strong", candidates=build_ranking(3)),
        build_item("b.jpg", content="same", candidates=build_ranking(4)),
        build_item(
            "far.jpg", lead="possible", candidates=build_ranking(10), metadata=rt.Metadata(gps=rt.Position(15.846, -10))
        ),
        build_item(
            "saved.jpg", lead="strong", candidates=build_ranking(5), identical_reference=cases.compute_sha256((5, 0))
        ),
        build_item("link.jpg", lead="strong", candidates=cases.build_link_ranking()),
    ]
    text = cases.run_exporter(cases.write_report(tmp_path_factory.mktemp("kinds"), items), request.param).decode()
    if request.param in ("case", "vics"):
        text = json.dumps(json.loads(text), ensure_ascii=False)
    return text.replace("lead: ", "lead to ").replace("link: ", "link to ")  # The wording of KML placemark names.


def test_segment_and_masked_copy_keep_their_leads(text):
    assert "Possible lead to Inn 2 (hotel 2)" in text
    assert "hotograph 2 of 3" in text
    assert "Strong lead to Inn 3 (hotel 3)" in text


def test_contrary_position_is_stated(text):
    assert "The file records a position 650 km from Inn 10 (hotel 10)." in text


def test_gallery_copy_is_no_lead(text):
    assert "lead to Inn 5" not in text
    assert "not that they were there" in text


def test_link_is_no_hotel(text):
    assert "Strong link to case 24/17, exhibit 34" in text
    assert "hotel 24/17" not in text.lower()
