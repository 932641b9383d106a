"""Each directory here was written by a release, and is never changed: every later version must open it, whole."""

import shutil
from pathlib import Path

import pytest

import roomtrace
from roomtrace import Index, Report, Settings
from roomtrace.demo.rooms import draw_room
from roomtrace_plugins.methods.scene.checkpoint import find_checkpoint


def copy_version(version, directory):
    return shutil.copytree(Path(__file__).with_name(f"version-{version}"), directory / "stored")


@pytest.fixture
def stored(tmp_path):
    return copy_version(1, tmp_path)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("method", ["colour", "scene"])
def test_an_index_opens_and_is_searched(method, version, request, tmp_path):
    stored = copy_version(version, tmp_path)
    if method == "scene":  # Its copy of the model is too large to keep here.
        request.getfixturevalue("model")
        [missing] = (stored / method / "data").glob("*.left-out")
        shutil.copyfile(find_checkpoint(None, download=False), missing.with_suffix(""))
    Index(stored / method).verify_files()
    if method == "scene":
        advice = Index(stored / method).method.get_rebuild_advice()
        assert "first model" in advice if version == 1 else advice is None
    draw_room(2, 3).save(stored / "query.png")
    with roomtrace.match([stored / "query.png"], stored / "out", Settings(str(stored / method)), jobs=1) as report:
        assert [(best.hotel_id, best.name) for best in report[0].candidates[:1]] == [("2", "Hotel 2")]


def test_a_report_and_its_review_open_verify_and_export(stored):
    with Report(stored / "report") as report:
        assert [(item.path, item.status) for item in report] == [("a.jpg", "room"), ("note.txt", "skipped")]
    assert roomtrace.verify(stored / "report")
    roomtrace.export(stored / "report", "html")
    assert "Same headboard." in (stored / "report" / "report.html").read_text(encoding="utf-8")
    assert roomtrace.verify(stored / "report")


def test_a_rerun_gives_the_findings_of_a_report_and_continuing_it_reads_more(stored, model):
    case = stored / "case"
    result = roomtrace.verify(case / "report", evidence=[case / "evidence"], rerun=True, masks=case / "masks", jobs=1)
    assert result.faults == []
    assert "so were not compared: 2." in " ".join(result.notes)  # The PDF and its picture.
    settings = Settings(masks=str(case / "masks"))
    with (
        Report(case / "report") as earlier,
        roomtrace.match([case / "evidence"], stored / "out", settings, previous=case / "report", jobs=1) as report,
    ):
        assert [(item.path, item.mask_sha256, item.group) for item in report][: len(earlier)] == [
            (item.path, item.mask_sha256, item.group) for item in earlier
        ]
        assert [(item.containers[0].path, item.status) for item in report if item.containers][-1] == (
            "booking.pdf",
            "room",
        )


def test_a_version_2_report_with_segments_and_a_comparison_open_verify_and_export(tmp_path):
    stored = copy_version(2, tmp_path)
    with Report(stored / "report") as report:
        assert [(item.path, len(item.segments)) for item in report] == [
            ("a.jpg", 0),
            ("advert.jpg", 2),
            ("note.txt", 0),
        ]
        assert report[0].candidates[0].details == {"phone": "555-0102"}
    with roomtrace.ComparisonReport(stored / "comparison") as comparison:
        assert sorted(pair.reference for pair in comparison.pairs) == ["0.jpg", "1.jpg"]
    for directory in stored / "report", stored / "comparison":
        roomtrace.export(directory, "html")
        assert roomtrace.verify(directory)
    assert "Same headboard." in (stored / "report" / "report.html").read_text(encoding="utf-8")
