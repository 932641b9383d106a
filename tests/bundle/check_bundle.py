"""The unzipped bundle, as an examiner uses it. `.ci/wine.sh` runs this file in the bundle's own Python.

Its name keeps it out of the ordinary test run.
"""

import csv
import json
import os
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from pathlib import Path
from urllib.request import urlopen

import pytest
from PIL import Image

import roomtrace
from roomtrace import custody
from roomtrace.demo.rooms import draw_room

BUNDLE_DIRECTORY = Path(sys.prefix).parent
NON_ASCII_NAMES = ["habitación 部屋.jpg", "номер.jpg", "חדר é.jpg"]  # In a directory, a ZIP and an E01.


def run_launcher(*arguments, **options):
    """Run roomtrace.cmd with redirected output, as a script does, and return that output."""
    command = subprocess.list2cmdline([BUNDLE_DIRECTORY / "roomtrace.cmd", *map(str, arguments)])
    process = subprocess.run(command, shell=True, capture_output=True, encoding="utf-8", timeout=900, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def case_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("case") / "affaire é 事件"


@pytest.fixture(scope="module")
def index(case_directory):
    for hotel in 1, 2, 3:
        (case_directory / "gallery" / f"Hôtel {hotel}").mkdir(parents=True)
        for view in 0, 1:
            draw_room(hotel, view).save(case_directory / "gallery" / f"Hôtel {hotel}" / f"{view}.jpg")
    run_launcher("index", "build", case_directory / "gallery", "--index", case_directory / "índice", "--jobs", 1)
    return case_directory / "índice"


@pytest.fixture(scope="module")
def match_output(case_directory, index):
    """What `match` printed for a directory, a ZIP and an E01. Its report is in `case_directory`/report."""
    (case_directory / "DCIM").mkdir()
    draw_room(1, 3).save(case_directory / "DCIM" / NON_ASCII_NAMES[0])
    with zipfile.ZipFile(case_directory / "chat.zip", "w") as archive, archive.open(NON_ASCII_NAMES[1], "w") as member:
        draw_room(2, 3).save(member, "JPEG")
    shutil.copyfile(os.environ["ROOMTRACE_TEST_DISK_IMAGE"], case_directory / "disque é.E01")
    sources = ("DCIM", "chat.zip", "disque é.E01")
    return run_launcher("match", *sources, "--index", index, "--out", "report", "--jobs", 1, cwd=case_directory)


@pytest.fixture
def report_directory(case_directory, match_output):
    return case_directory / "report"


def test_contents_list_has_every_file_with_its_hash_and_licence():
    with (BUNDLE_DIRECTORY / "contents.csv").open(encoding="utf-8", newline="") as file:
        rows = {row["path"]: row for row in csv.DictReader(file)}
    paths = [
        (directory / name).relative_to(BUNDLE_DIRECTORY).as_posix()
        for directory, _, names in BUNDLE_DIRECTORY.walk()
        for name in names
        if directory.name != "__pycache__"
    ]
    assert sorted(paths) == sorted([*rows, "contents.csv"])
    assert max(map(len, paths)) < 160  # Explorer unzips only paths under 260 characters.
    sample = [*list(rows)[::50], "roomtrace.cmd", "python/python.exe"]
    assert [path for path in sample if roomtrace.compute_sha256(BUNDLE_DIRECTORY / path) != rows[path]["sha256"]] == []
    assert rows["python/python.exe"]["licence"] == "Python-2.0"
    assert all(row["licence"] for row in rows.values())
    assert {row["package"] for path, row in rows.items() if path.endswith((".dll", ".pyd"))}.isdisjoint({"roomtrace"})


def test_every_module_imports_after_pruning():
    for package in map(import_module, ("roomtrace", "roomtrace_plugins", "roomtrace_integrations")):
        assert Path(package.__file__).is_relative_to(BUNDLE_DIRECTORY)
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not module.name.rpartition(".")[2].lower().startswith(("roomtrace", "__main__")):  # Hosts' scripts.
                import_module(module.name)


@pytest.mark.parametrize("suffix", ["avif", "heic", "jxl", "webp"])
def test_picture_format_decodes_after_pruning(suffix, tmp_path):
    import imagecodecs
    import numpy as np
    import pillow_heif

    picture, path = draw_room(1, 3).resize((128, 96)), tmp_path / f"room.{suffix}"
    if suffix == "jxl":
        path.write_bytes(imagecodecs.jpegxl_encode(np.asarray(picture)))
    else:
        (pillow_heif.from_pillow(picture) if suffix == "heic" else picture).save(path)
    with roomtrace.open_path(path) as content:
        finding = roomtrace.Analyst(roomtrace.Settings(method="paper")).examine(content)
    assert (finding.width, finding.height, bool(finding.palette)) == (128, 96, True)


def test_demo_runs_the_default_method_offline(tmp_path):
    run_launcher("demo", cwd=tmp_path)
    with roomtrace.Report(tmp_path / "roomtrace-demo" / "report") as report:
        assert report.head.method.name == "scene"
        assert report.head.summary.leads["strong"] > 0
        assert not report.head.summary.statuses.get("failed")


def test_installed_autopsy_module_passes_doctor_despite_another_python(index, tmp_path):
    environment = os.environ | {"APPDATA": str(tmp_path), "PYTHONHOME": str(tmp_path), "PYTHONPATH": str(tmp_path)}
    (tmp_path / "numpy.py").write_text("raise ImportError('another installation')")
    run_launcher("autopsy", "install", "--index", index, env=environment)
    lines = run_launcher("doctor", env=environment).splitlines()
    statuses = {line[6:19].strip(): line[:6].strip() for line in lines}
    assert [statuses[name] for name in ("interpreter", "model", "worker", "Autopsy")] == ["ok"] * 4
    assert f"with the scene method and the index {index}." in "".join(lines)


def test_match_reads_a_directory_a_zip_and_an_e01(report_directory):
    with roomtrace.Report(report_directory) as report:
        first_hotels = {item.path.rpartition("/")[2]: item.candidates[0].hotel_id for item in report if item.candidates}
    assert first_hotels == dict(zip(NON_ASCII_NAMES, ["Hôtel 1", "Hôtel 2", "Hôtel 3"], strict=True))


def test_every_export_and_rerun(report_directory):
    for format_name in roomtrace.get_exporters():
        path = roomtrace.export(report_directory, format_name, previews=format_name in ("html", "pdf")).path
        content = path.read_bytes()
        assert content.startswith(b"%PDF") if format_name == "pdf" else content
        assert format_name not in ("csv", "html") or all(name.encode() in content for name in NON_ASCII_NAMES)
    assert "digit for digit" in run_launcher("verify", report_directory, "--rerun", "--jobs", 1)


def test_compare_finds_a_resized_copy(case_directory, index, tmp_path):
    reference_directory = case_directory / "gallery" / "Hôtel 1"
    draw_room(1, 0).resize((400, 300)).save(tmp_path / "pièce.jpg")
    options = ("--reference", reference_directory, "--out", tmp_path / "comparison", "--jobs", 1)
    run_launcher("compare", tmp_path / "pièce.jpg", *options)
    pair = json.loads((tmp_path / "comparison" / "comparison.json").read_bytes())["pairs"][0]
    assert (pair["questioned"], pair["reference"], pair["result"]) == ("pièce.jpg", "0.jpg", "identical")


def test_review_server_shows_evidence_and_logs_a_decision(report_directory):
    from roomtrace_integrations.review import start_review

    server = start_review(report_directory)
    try:
        with urlopen(f"{server.url}app.js") as response:
            assert response.headers.get_content_type() == "text/javascript"
        with urlopen(f"{server.url}api/evidence?item=0&revealed=true") as response:
            assert Image.open(response).size == draw_room(1, 3).size
        decision = {"key": "0", "examiner": "Émile", "verdict": "confirmed", "hotel_id": "Hôtel 1"}
        urlopen(f"{server.url}api/decision", json.dumps(decision).encode()).close()
    finally:
        server.stop_thread()
    [entry] = custody.Review.from_log(custody.load_verified_log(report_directory)).decisions
    assert (entry.examiner, entry.event.hotel_id) == ("Émile", "Hôtel 1")
