import json
import shutil
import zipfile
from io import BytesIO

import jsonschema
import pytest
from distributed import LocalCluster
from PIL import Image, ImageOps

import roomtrace
from roomtrace import ComparisonReport, RoomtraceError, SystemFaultError
from roomtrace.cli.commands.compare import print_comparison
from roomtrace.comparison import pairing
from roomtrace.custody.log import record_run
from roomtrace.demo.dataset import draw_receipt
from roomtrace.demo.rooms import draw_room
from roomtrace.utils.files import load_schema


@pytest.fixture(scope="module")
def inputs(model, tmp_path_factory):
    """A masked view of room 214 and a copy of another photograph, against a visit with that room and its twin."""
    root = tmp_path_factory.mktemp("comparison")
    for name in "questioned", "masks", "visit/room214", "visit/twin":
        (root / name).mkdir(parents=True)
    draw_room(4, 4).save(root / "questioned" / "a.jpg", quality=92)
    (root / "questioned" / "note.txt").write_text("not a picture")
    mask = Image.new("L", (448, 336))
    mask.paste(255, (170, 220, 280, 336))
    mask.save(root / "masks" / "a.png")
    draw_room(4, 25).save(root / "visit" / "room214" / "a.jpg", quality=92)
    ImageOps.mirror(draw_room(4, 25)).save(root / "visit" / "twin" / "a.jpg", quality=92)
    draw_receipt().save(root / "visit" / "a.jpg", quality=92)
    draw_receipt().resize((450, 600)).save(copy := BytesIO(), "JPEG")
    with zipfile.ZipFile(root / "questioned" / "saved.zip", "w") as archive:
        archive.writestr("copy.jpg", copy.getvalue())
    return root


@pytest.fixture(scope="module")
def command(inputs, cli):
    options = "--masks", "masks", "--case", "17", "--jobs", 2
    return cli("compare", "questioned", "--reference", "visit", "--out", "out", *options, cwd=inputs)


@pytest.fixture
def directory(inputs, command, tmp_path):
    return shutil.copytree(inputs / "out", tmp_path / "out")


def test_command_writes_every_pair_best_first(directory, command):
    document = json.loads((directory / "comparison.json").read_bytes())
    jsonschema.validate(document, load_schema("comparison"))
    results = [(pair["questioned"], pair["reference"], pair["result"], pair["mirrored"]) for pair in document["pairs"]]
    assert results[:4] == [
        ("a.jpg", "room214/a.jpg", "consistent", False),
        ("a.jpg", "twin/a.jpg", "consistent", True),
        ("a.jpg", "a.jpg", "inconclusive", False),
        ("saved.zip/copy.jpg", "a.jpg", "identical", False),
    ]
    assert [result[2] for result in results[4:]] == ["inconclusive"] * 2
    assert [(item["path"], item["status"], bool(item["mask_sha256"])) for item in document["questioned"]] == [
        ("a.jpg", "room", True),
        ("note.txt", "skipped", False),
        ("saved.zip", "skipped", False),
        ("saved.zip/copy.jpg", "not_a_room", False),
    ]
    assert not any(item["mask_sha256"] for item in document["references"])
    points = [point["questioned"] for pair in document["pairs"][:2] for point in pair["correspondences"]]
    assert not [(x, y) for x, y in points if 170 / 448 < x < 280 / 448 and y > 220 / 336]
    assert document["case"]["number"] == "17"
    assert document["matcher"]["lookalike_note"] in command.stdout
    assert "Questioned files that could not be compared, each listed with its reason: 1." in command.stdout
    assert "same room" not in command.stdout


def test_only_consistent_references_that_are_no_copy_of_evidence_are_stored(directory):
    report = ComparisonReport(directory)
    assert [item.path for item in report if report.read_thumbnail(item.hashes.sha256)] == [
        "room214/a.jpg",
        "twin/a.jpg",
    ]
    assert sorted(path.name for path in directory.iterdir()) == ["comparison.json", "custody", "references.zip"]


def test_score_depends_on_neither_other_references_nor_the_cluster(inputs, directory, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path / "dask")}
    with LocalCluster(n_workers=1, threads_per_worker=1, **options) as cluster:
        alone = roomtrace.compare(
            inputs / "questioned" / "a.jpg",
            inputs / "visit" / "room214",
            tmp_path / "alone",
            masks=inputs / "masks",
            scheduler=cluster.scheduler_address,
        )
    expected = ComparisonReport(directory).pairs[0]
    assert [(pair.score, pair.correspondences) for pair in alone.pairs] == [(expected.score, expected.correspondences)]


def test_verify_reruns_moved_evidence_with_the_logged_masks(inputs, directory, tmp_path):
    moved = shutil.copytree(inputs / "questioned", tmp_path / "moved")
    roomtrace.export(directory, "csv")
    result = roomtrace.verify(directory, evidence=[moved], rerun=True, jobs=1)
    assert (result.faults, result.notes[-1]) == ([], "The rerun gave the same results, digit for digit.")
    draw_room(5, 0).save(moved / "a.jpg")
    assert [fault.split(" (in")[0] for fault in roomtrace.verify(directory, evidence=[moved]).faults] == [
        "Evidence changed: a.jpg"
    ]


def test_verify_finds_an_edited_result_even_under_a_new_log(directory):
    document = json.loads((directory / "comparison.json").read_bytes())
    document["pairs"][2]["result"] = "consistent"
    (directory / "comparison.json").write_text(json.dumps(document))
    assert roomtrace.verify(directory).faults == ["comparison.json was changed."]
    masks = (directory / "custody" / "000001" / "masks.zip").read_bytes()
    shutil.rmtree(directory / "custody")
    record_run(directory, roomtrace.Case(), None, {"masks.zip": masks})
    [fault] = roomtrace.verify(directory, rerun=True, jobs=1).faults
    assert fault.startswith("Rerun: a.jpg with a.jpg is inconclusive")


def test_equal_bytes_are_identical_even_without_any_feature(model, tmp_path):
    Image.new("RGB", (64, 48), "grey").save(tmp_path / "blank.png")
    [pair] = roomtrace.compare(tmp_path / "blank.png", tmp_path / "blank.png", tmp_path / "out", jobs=1).pairs
    assert (pair.result, pair.correspondences) == ("identical", ())


def test_vanished_reference_stops_the_run_and_the_same_call_then_succeeds(inputs, tmp_path, monkeypatch):
    visit = shutil.copytree(inputs / "visit" / "room214", tmp_path / "visit")
    arguments, compare_sides = (
        (inputs / "questioned" / "a.jpg", visit, tmp_path / "out"),
        pairing.PairComparison.compare_sides,
    )
    with monkeypatch.context() as patch:
        patch.setattr(
            pairing.PairComparison,
            "compare_sides",
            lambda *sides: visit.rename(tmp_path / "away") and compare_sides(*sides),
        )
        with pytest.raises(SystemFaultError):
            roomtrace.compare(*arguments, jobs=1)
    assert not (tmp_path / "out" / "comparison.json").exists()
    (tmp_path / "away").rename(visit)
    assert roomtrace.compare(*arguments, jobs=1).pairs[0].result == "consistent"


def test_invalid_arguments_are_refused_before_anything_is_written(inputs, directory, tmp_path, monkeypatch):
    questioned, visit, output_directory = inputs / "questioned", inputs / "visit", tmp_path / "new"
    (tmp_path / "empty").mkdir()
    monkeypatch.setattr(pairing, "MAX_PAIR_COUNT", 5)
    for arguments, options, message in [
        ((questioned, visit, directory), {}, "never overwritten"),
        ((questioned, visit, visit / "out"), {}, "only read"),
        ((questioned, tmp_path / "missing", output_directory), {}, "missing does not exist"),
        (
            (questioned / "note.txt", tmp_path / "empty", output_directory),
            {},
            "questioned holds no picture .* note.txt: not a",
        ),
        ((questioned / "a.jpg", tmp_path / "empty", output_directory), {}, "reference holds no picture"),
        ((questioned, visit, output_directory), {"model": tmp_path / "empty"}, "holds no model.safetensors"),
        ((questioned, visit, output_directory), {}, "6 pairs; expected at most 5"),
    ]:
        with pytest.raises(RoomtraceError, match=message):
            roomtrace.compare(*arguments, jobs=1, **options)
    assert not output_directory.exists()


def test_pair_names_the_panel_that_holds_its_points(model, tmp_path, capsys):
    advert = Image.new("RGB", (916, 336), "white")
    advert.paste(draw_room(9, 1), (0, 0))
    advert.paste(draw_room(4, 4), (468, 0))
    advert.save(tmp_path / "advert.png")
    draw_room(4, 25).save(tmp_path / "bed.png")
    report = roomtrace.compare(tmp_path / "advert.png", tmp_path / "bed.png", tmp_path / "out", jobs=1)
    assert [(pair.result, report.find_segments(pair)) for pair in report.pairs] == [("consistent", (1, None))]
    print_comparison(report)
    assert "advert.png, segment 2 of 2" in capsys.readouterr().out
    html = roomtrace.export(tmp_path / "out", "html").path.read_text(encoding="utf-8")
    assert html.count("advert.png, photograph 2 of 2 (") == 3  # The summary, the list of pairs and the chart.
