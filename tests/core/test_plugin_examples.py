"""The example package and the examples of docs/plugins.md, each installed where only its own commands see it."""

import base64
import hashlib
import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image

import roomtrace
from roomtrace import hookspecs
from roomtrace.demo.rooms import draw_room

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "plugins.md").read_text("utf-8")
EXAMPLES = dict(re.findall(r"^## (roomtrace_\w+)$.*?^```python\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL))


def load_items(results):
    return {item["path"]: item for item in json.loads((results / "report.json").read_text("utf-8"))["items"]}


def test_the_example_package_adds_a_method_a_filter_and_an_exporter(cli, gallery, tmp_path):
    pip = sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--no-deps", "--no-build-isolation"
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT / "examples" / "plugin"], check=True)
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "N", 2: (42.0, 0.0, 0.0), 3: "E", 4: (10.0, 0.0, 0.0)}
    draw_room(2, 3).save(tmp_path / "a.jpg", exif=exif)
    process_options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "cwd": tmp_path}
    hotels = gallery.parent / "hotels.csv"
    cli("index", "build", gallery, "--index", "index", "--method", "bands", "--hotels", hotels, **process_options)
    cli("match", "a.jpg", "--index", "index", "--out", "results", "--top", 24, **process_options)
    cli("export", "results", "--format", "geojson", **process_options)

    item = load_items(tmp_path / "results")["a.jpg"]
    assert sorted(candidate["hotel_id"] for candidate in item["candidates"]) == [f"h0{hotel}" for hotel in range(7)]
    assert [(change["plugin"], len(change["removed"])) for change in item["changes"]] == [("example", 17)]
    [point] = json.loads((tmp_path / "results" / "report.geojson").read_text())["features"]
    assert (point["properties"]["hotel"], point["geometry"]["coordinates"]) == ("h02", [10, 42])
    assert "bands" not in roomtrace.get_methods()


def test_every_hook_has_an_example():
    assert list(EXAMPLES) == [name for name in vars(hookspecs) if name.startswith("roomtrace_")]


@pytest.fixture
def example_options(tmp_path):
    (metadata := tmp_path / "site" / "examples-1.dist-info").mkdir(parents=True)
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: examples\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[roomtrace]\n" + "".join(f"{hook} = {hook}\n" for hook in EXAMPLES))
    for hook, code in EXAMPLES.items():
        (metadata.parent / f"{hook}.py").write_text(code)
    return {"env": os.environ | {"PYTHONPATH": str(metadata.parent)}, "cwd": tmp_path}


def test_the_examples_work_unchanged(cli, example_options, tmp_path):
    for hotel in 1, 2:
        (tmp_path / "gallery" / str(hotel)).mkdir(parents=True)
        draw_room(hotel, 0).save(tmp_path / "gallery" / str(hotel) / "a.jpg")
    frame = b"FRAME" + struct.pack(">HH", 64, 48) + draw_room(1, 0, (64, 48)).tobytes()
    files = {"whole.raw": frame, "cut.raw": frame[:-1]}
    attachments = [
        {"name": name, "size": len(data), "data": base64.b64encode(data).decode()} for name, data in files.items()
    ]
    (tmp_path / "chat.json").write_text(json.dumps({"attachments": attachments}))

    cli("index", "build", "gallery", "--index", "index", "--method", "grid", **example_options)
    cli("match", "chat.json", "--index", "index", "--out", "results", **example_options)
    cli("export", "results", "--format", "hashes", **example_options)

    items = load_items(tmp_path / "results")
    complete, truncated = items["chat.json/whole.raw"], items["chat.json/cut.raw"]
    assert (complete["format"], complete["width"], complete["containers"][0]["format"]) == ("raw frame", 64, "chat")
    assert (truncated["status"], truncated["reason"]) == ("failed", "the frame is cut short")
    assert [(candidate["hotel_id"], len(candidate["notes"])) for candidate in complete["candidates"]] == [
        ("1", 1),
        ("2", 0),
    ]
    assert (tmp_path / "results" / "report.md5").read_text() == f"{hashlib.md5(frame).hexdigest()}\n"
    assert cli("cameras", "results", **example_options).stdout == "1 unknown\n"
    command = [sys.executable, "-c", "from roomtrace import get_signatures; assert b'FRAME' in get_signatures()"]
    subprocess.run(command, check=True, **example_options)
