import json
import os
import shlex

from roomtrace.demo.dataset import EXHIBITS, HOTEL_COUNT


def check_report(output_directory, method):
    report = json.loads((output_directory / "report" / "report.json").read_text("utf-8"))
    items = {item["path"]: item for item in report["items"]}
    assert (report["method"]["name"], report["index"]["hotels"]) == (method, HOTEL_COUNT)
    for exhibit in EXHIBITS:
        item = items[exhibit.filename]
        assert item["status"] == ("not_a_room" if exhibit.hotel is None else "room")
        if exhibit.hotel and exhibit.hotel <= HOTEL_COUNT:
            assert item["candidates"][0]["name"] == exhibit.truth
        else:
            assert item["lead"] != "strong"
    grouped = {
        (items[exhibit.filename]["group"], exhibit.hotel) for exhibit in EXHIBITS if items[exhibit.filename]["group"]
    }
    assert len(grouped) == len(dict(grouped)), "a group mixes hotels"
    assert "synthetic" in (output_directory / "report" / "report.html").read_text("utf-8")


def test_demo_ranks_the_true_hotels_first_and_verifies_the_visited_room(cli, model, tmp_path):
    assert "synthetic" in cli("demo", cwd=tmp_path).stdout
    check_report(tmp_path / "roomtrace-demo", "scene")
    pairs = json.loads((tmp_path / "roomtrace-demo" / "comparison" / "comparison.json").read_bytes())["pairs"]
    assert (pairs[0]["reference"].split("/")[0], pairs[0]["result"], pairs[0]["mirrored"]) == (
        "room-214",
        "consistent",
        False,
    )
    assert [pair["result"] for pair in pairs if pair["reference"].startswith("another")] == ["inconclusive"]
    assert (tmp_path / "roomtrace-demo" / "comparison" / "report.html").exists()


def test_demo_without_the_model_is_repeatable_and_its_suggested_commands_run(cli, tmp_path):
    offline = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    offline |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    (output_directory := tmp_path / "my demo").mkdir()
    (output_directory / "notes.txt").write_text("mine")
    first, second = (cli("demo", "--out", "my demo", env=offline, cwd=tmp_path) for _ in range(2))
    assert "the demo runs the colour method" in first.stderr
    assert first.stdout == second.stdout
    assert (output_directory / "notes.txt").read_text() == "mine"
    check_report(output_directory, "colour")
    for line in second.stdout.partition("Try next:\n")[2].splitlines():
        arguments = shlex.split(line.replace("\\", "/"))[1:]
        cli(*arguments, *["--help"] * (arguments[0] == "review"), cwd=tmp_path)


def test_demo_refuses_to_overwrite_other_files(cli, tmp_path):
    (tmp_path / "report").mkdir()
    assert "is not the demo's" in cli("demo", "--out", tmp_path, status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["report"]


def test_demo_keeps_a_directory_that_an_earlier_demo_did_not_own(cli, tmp_path):
    (tmp_path / "SYNTHETIC.txt").write_text(
        "`roomtrace demo` replaces gallery, hotels.csv, evidence, index, report here."
    )
    (tmp_path / "comparison").mkdir()
    assert "comparison is not the demo's" in cli("demo", "--out", tmp_path, status=2).stderr
