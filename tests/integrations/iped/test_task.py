"""The installed task in a Python without Roomtrace's packages, on real Java objects through jep."""

import os
import subprocess
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.integrations.builds import JEP_DIRECTORY, JVM_OPTIONS, compile_java
from tests.integrations.pictures import read_report, write_advert, write_rooms

TASK_LIST = """<?xml version="1.0" encoding="UTF-8"?>\r
<tasks>\r
    <!-- <task script="RoomtraceTask.py"></task> <task class="iped.engine.task.index.IndexTask"></task> ação -->\r
    <task class="iped.engine.task.HashTask"></task>\r
    <task class="iped.engine.task.index.ElasticSearchIndexTask"></task>\r
    <task class="iped.engine.task.index.IndexTask"></task>\r
</tasks>\r
""".encode()


@pytest.fixture
def iped_directory(tmp_path):
    for directory in "conf", "profiles/triage/conf":
        (tmp_path / "iped" / directory).mkdir(parents=True)
        (tmp_path / "iped" / directory / "TaskInstaller.xml").write_bytes(TASK_LIST)
    return tmp_path / "iped"


@pytest.fixture(scope="module")
def run_task(need, tmp_path_factory):
    """Run the task on files, and return the values that it set, by file name (or "log") and key."""
    jar = need(next(JEP_DIRECTORY.glob("jep/jep-*.jar"), None), "jep: run .ci/hosts.sh")
    class_path = compile_java(Path(__file__).parent / "java", [jar], tmp_path_factory.mktemp("java"))

    def run_host(iped_directory, case_directory, files, is_report=False):
        options = [*JVM_OPTIONS, f"-Djava.library.path={jar.parent}", f"-DipedReport={is_report}"]
        command = ["java", "-cp", class_path, *options, "Host", iped_directory, case_directory, *files]
        environment = os.environ | {"PYTHONPATH": str(JEP_DIRECTORY), "PYTHONHOME": "/usr", "LC_ALL": "C.UTF-8"}
        output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
        calls = defaultdict(lambda: defaultdict(list))
        for target, key, java_type, value in (line.split("\t") for line in output.splitlines()):
            calls[target][key].append({"String": str, "Double": float, "Long": int}[java_type](value))
        return calls

    return run_host


def test_install_registers_the_task_once_before_indexing(cli, iped_directory):
    for _ in range(2):
        cli("iped", "install", "--to", iped_directory)
    for path in iped_directory.rglob("TaskInstaller.xml"):
        tasks = [task.get("script") or task.get("class").split(".")[-1] for task in ElementTree.parse(path).getroot()]
        assert tasks == ["HashTask", "RoomtraceTask.py", "ElasticSearchIndexTask", "IndexTask"]
        assert path.read_bytes().replace(b'<task script="RoomtraceTask.py"></task>\r\n    ', b"") == TASK_LIST


def test_install_refuses_an_invalid_directory_and_writes_nothing(cli, iped_directory, tmp_path):
    assert "iped.jar" in cli("iped", "install", "--to", tmp_path, status=2).stderr
    (iped_directory / "profiles/triage/conf/TaskInstaller.xml").write_text("<tasks/>")
    assert "lists no IndexTask" in cli("iped", "install", "--to", iped_directory, status=2).stderr
    assert (iped_directory / "conf/TaskInstaller.xml").read_bytes() == TASK_LIST
    assert not (iped_directory / "scripts").exists()


def test_attributes_equal_the_findings_of_match(cli, iped_directory, run_task, evidence, calibrated_index, tmp_path):
    cli("iped", "install", "--to", iped_directory, "--index", calibrated_index)
    cli("match", evidence, "--index", calibrated_index, "--jobs", 1, "--out", tmp_path / "match")
    files = [*evidence.rglob("*"), *write_rooms(tmp_path, "clip.mp4_thumb_00001.jpg")]
    calls = run_task(iped_directory, tmp_path / "case", files)
    expected = read_report(tmp_path / "match")
    ranked_items = {name: item for name, item in expected["items"].items() if item["candidates"]}
    assert ranked_items
    for name, item in ranked_items.items():
        assert calls[name]["category"][0] == "Roomtrace Rooms"
        assert {key: calls[name][f"roomtrace:{key}"][0] for key in ("lead", "hotel", "score", "sha256", "index")} == {
            "lead": item["lead"],
            "hotel": item["candidates"][0]["name"],
            "score": item["candidates"][0]["score"],
            "sha256": item["hashes"]["sha256"],
            "index": expected["index"]["digest"],
        }
    assert calls["h01-a.jpg"]["category"] == ["Roomtrace Rooms", "Roomtrace Strong Leads"]
    assert calls["h01-a.jpg"]["roomtrace:conclusion"] == ["Strong lead to Hotel 1"]
    assert calls["damaged.jpg"]["roomtrace:status"] == ["failed"]
    assert not {"note.txt", "clip.mp4_thumb_00001.jpg"} & calls.keys()
    assert list(calls["log"]) == ["info"]
    [page] = (tmp_path / "case").glob("roomtrace/*/report.html")
    summary = read_report(page.parent)["summary"]
    assert summary["files"] == 6
    assert "Items that IPED took for neither picture nor video: 1." in summary["not_searched"]
    assert "Frames that IPED extracted from videos (the videos were searched): 1." in summary["not_searched"]
    cli("verify", page.parent)


def test_each_segment_has_a_value(cli, iped_directory, run_task, calibrated_index, tmp_path):
    cli("iped", "install", "--to", iped_directory, "--index", calibrated_index)
    attributes = run_task(iped_directory, tmp_path / "case", [write_advert(tmp_path / "advert.png")])["advert.png"]
    segments = read_report(*(tmp_path / "case").glob("roomtrace/*Z"))["items"]["advert.png"]["segments"]
    assert [text[:12] for text in attributes["roomtrace:segments"]] == [f"Panel {n} of 4" for n in (1, 2, 3, 4)]
    leads = [segment for segment in segments if segment["lead"] != "none" and not segment["lead_chain"]]
    assert attributes["roomtrace:leadHotelIds"] == [segment["candidates"][0]["hotel_id"] for segment in leads] != []


def test_a_gallery_copy_has_no_lead(cli, iped_directory, run_task, calibrated_index, gallery, tmp_path):
    cli("iped", "install", "--to", iped_directory, "--index", calibrated_index)
    attributes = run_task(iped_directory, tmp_path / "case", [gallery / "h01" / "0.jpg"])["0.jpg"]
    assert read_report(*(tmp_path / "case").glob("roomtrace/*Z"))["items"]["0.jpg"]["lead"] == "strong"
    assert (attributes["roomtrace:lead"], attributes["roomtrace:leadHotelIds"]) == (["none"], [])


def test_invalid_settings_are_logged_once(cli, iped_directory, run_task, evidence, tmp_path):
    cli("iped", "install", "--to", iped_directory)
    (iped_directory / "scripts/tasks/roomtrace.ini").write_text("python = /no/such/python")
    calls = run_task(iped_directory, tmp_path / "case", (evidence / "DCIM").iterdir())
    [error] = calls.pop("log")["error"]
    assert "Cannot start /no/such/python" in error
    assert [attributes["roomtrace:status"] for attributes in calls.values()] == [["failed"]] * 5


def test_report_creation_changes_no_item(cli, iped_directory, run_task, evidence, tmp_path):
    cli("iped", "install", "--to", iped_directory)
    (iped_directory / "scripts/tasks/roomtrace.ini").write_text("python = /no/such/python")
    assert run_task(iped_directory, tmp_path / "report", (evidence / "DCIM").iterdir(), is_report=True) == {}
    assert not (tmp_path / "report").exists()
