import csv
import json
import math
import shutil
from collections import defaultdict

import pytest
from PIL import Image

from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import StageRunner
from roomtrace_plugins.methods.paper import Paper
from roomtrace_plugins.methods.publication import protocol


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def small_gallery(gallery, tmp_path_factory):
    """Six hotels with three views, one with a picture and its copy, and one with a damaged file."""
    directory = tmp_path_factory.mktemp("small")
    for hotel in range(6):
        shutil.copytree(gallery / f"h0{hotel}", directory / f"h0{hotel}")
    for hotel in "copied", "damaged":
        (directory / hotel).mkdir()
        draw_room(50, 0).save(directory / hotel / "a.jpg")
    draw_room(50, 0).save(directory / "copied" / "b.png")
    (directory / "damaged" / "b.jpg").write_bytes(b"\xff\xd8\xff")
    return directory


def test_runs_sample_hotels_independently_and_rank_by_the_nearest_pooled_colour(small_gallery, monkeypatch):
    monkeypatch.setattr(protocol, "HOTEL_COUNT", 4)
    hotel_ids = {f"{path.parent.name}/{path.name}": path.parent.name for path in sorted(small_gallery.glob("*/*"))}
    runs = protocol.run_protocol(small_gallery, hotel_ids, Paper(Paper.Options(), {}), StageRunner(1))["unclean"]
    sampled_ids = [[sample.hotel_id for sample in run.samples] for run in runs]
    assert [len(set(hotels) - {"copied", "damaged"}) for hotels in sampled_ids] == [4, 4, 4]
    assert len(set(map(tuple, sampled_ids))) == 3

    def compute_distance(query, pool, colours):
        pooled = [swatch.rgb for photograph in pool for swatch in photograph.descriptions[colours].palette]
        return sum(min(math.dist(own.rgb, rgb) for rgb in pooled) for own in query.descriptions[colours].palette)

    for run in runs:
        assert not any(query.path in [photograph.path for photograph in pool] for _, query, pool in run.samples)
        for colours, ranks in run.ranks.items():
            assert ranks == [
                1
                + sum(
                    compute_distance(query, other.pool, colours) < compute_distance(query, pool, colours)
                    for other in run.samples
                )
                for _, query, pool in run.samples
            ]


def test_command_writes_tables_palettes_and_four_plots(cli, small_gallery, tmp_path):
    stdout = cli("evaluate", small_gallery, "--publication", "--out", tmp_path, "--jobs", 1).stdout
    assert "cannot be compared" in stdout
    results = json.loads((tmp_path / "publication.json").read_text())[:5]
    assert [(row["set"], row["colours"], row["hotels"]) for row in results] == [
        ("unclean", colours, 6) for colours in (1, 2, 5, 10, 20)
    ]
    table = read_csv(tmp_path / "top-k-unclean.csv")
    assert [row["hotel top-K"] for row in table] == list("123456")
    assert float(table[0]["2 colours"]) == pytest.approx(results[1]["hotel_top_k"]["1"]["value"], abs=1e-4)
    assert float(table[-1]["20 colours run 3"]) == 1
    shares = defaultdict(list)
    for row in read_csv(tmp_path / "palettes-5.csv"):
        shares[row["path"]].append(float(row["share"]))
    assert {(len(row), round(sum(row), 2)) for row in shares.values()} == {(5, 1)}
    for name in "palette-strips", "red-green", "query-and-hotel", "top-k-unclean":
        assert len(Image.open(tmp_path / f"{name}.png").getcolors(1 << 24)) > 100


def test_command_rejects_invalid_arguments(cli, small_gallery, tmp_path):
    arguments = "evaluate", small_gallery, "--publication"
    assert "--out DIR" in cli(*arguments, status=2).stderr
    assert "no published protocol" in cli(*arguments, "--out", tmp_path, "--method", "colour", status=2).stderr
    assert "every value of colours" in cli(*arguments, "--out", tmp_path, "--set", "colours=3", status=2).stderr
