import base64
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import av
import jsonschema
import numpy as np
import pytest

from roomtrace.demo.rooms import draw_room
from roomtrace_integrations.worker import protocol, spool
from tests.integrations.pictures import read_report

WORKER_COMMAND = [sys.executable, "-m", "roomtrace", "worker"]
REPOSITORY_ROOT = Path(__file__).parents[3]
SCHEMA = json.loads((REPOSITORY_ROOT / "schemas" / "worker.schema.json").read_bytes())


def build_file_request(path, file_id=None):
    data = base64.b64encode(path.read_bytes()).decode()
    return {"type": "file", "id": file_id or path.name, "path": path.name, "data": data}


def build_piece_requests(file_id, data):
    for offset in range(0, len(data), 2**20):
        yield {"type": "piece", "id": file_id, "data": base64.b64encode(data[offset : offset + 2**20]).decode()}


def filter_responses(responses, response_type):
    return [response for response in responses if response["type"] == response_type]


def kill_after_first_item(*requests):
    with subprocess.Popen(WORKER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for request in requests:
            print(json.dumps(request), file=process.stdin, flush=True)
        assert any(json.loads(line)["type"] == "item" for line in process.stdout)
        process.kill()


@pytest.fixture
def start_request(colour_index, tmp_path):
    return {
        "type": "start",
        "protocol": 1,
        "out": str(tmp_path / "out"),
        "source": "é",
        "settings": {"index": str(colour_index)},
        "jobs": 1,
    }


@pytest.fixture
def send_requests(cli):
    """Send requests to a new worker, validate both directions against the schema, and return the responses."""

    def run_worker(*requests):
        process = cli("worker", input="".join(json.dumps(request) + "\r\n" for request in requests))
        responses = [json.loads(line) for line in process.stdout.splitlines()]
        for definition, messages in ("request", requests), ("answer", responses):
            validator = jsonschema.Draft202012Validator(SCHEMA | {"$ref": f"#/$defs/{definition}"})
            for message in messages:
                validator.validate(message)
        return responses

    return run_worker


@pytest.fixture(scope="module")
def large_video(tmp_path_factory):
    """An uncompressed video that the worker spools to disk."""
    path = tmp_path_factory.mktemp("video") / "large.avi"
    frame = av.VideoFrame.from_ndarray(np.asarray(draw_room(1, 3)), "rgb24")
    with av.open(path, "w") as video:
        stream = video.add_stream("rawvideo", 25, width=frame.width, height=frame.height, pix_fmt="bgr24")
        for _ in range(45):
            video.mux(stream.encode(frame.reformat(format="bgr24")))
    assert path.stat().st_size > spool.MAX_MEMORY_BYTES
    return path


def test_schema_is_current():
    assert json.loads(json.dumps(protocol.build_schema())) == SCHEMA
    jsonschema.Draft202012Validator.check_schema(SCHEMA)


def test_job_report_equals_that_of_match(send_requests, start_request, evidence, report_dir, cli):
    output_directory = Path(start_request["out"])
    responses = send_requests(
        start_request,
        *(build_file_request(path) | {"path": path.relative_to(evidence).as_posix()} for path in evidence.rglob("*.*")),
        {"type": "finish", "not_searched": ["The cloud."], "cautions": ["One directory only."]},
        {"type": "export", "report": start_request["out"], "format": "csv"},
        {"type": "decisions", "report": start_request["out"]},
    )
    report, expected = (json.loads((path / "report.json").read_bytes()) for path in (output_directory, report_dir))
    assert [item | {"origin": 0} for item in report["items"]] == [item | {"origin": 0} for item in expected["items"]]
    assert report["groups"] == expected["groups"]
    assert "The cloud." in report["summary"]["not_searched"]
    assert "One directory only." in report["summary"]["cautions"]
    items = {response["id"]: response["item"] for response in filter_responses(responses, "item")}
    assert items == {item["origin"]["host_id"]: item | {"group": None} for item in report["items"]}
    assert [response["group"] for response in filter_responses(responses, "grouped")] == report["groups"]
    assert filter_responses(responses, "exported")[0]["path"] == str(output_directory / "report.csv")
    [decided] = filter_responses(responses, "decided")
    assert decided["decisions"] == []
    cli("verify", output_directory, "--evidence", evidence, "--expect", decided["custody_hash"])


def test_each_file_gets_one_item(send_requests, start_request, evidence, tmp_path):
    picture = evidence / "DCIM" / "h02.jpg"
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(picture, picture.name)
    responses = send_requests(
        start_request,
        build_file_request(picture, "first"),
        build_file_request(picture, "same path"),
        build_file_request(tmp_path / "a.zip"),
        {"type": "file", "id": "\udce9", "path": "caf\udce9.jpg", "origin": {"device_path": "/\udce9"}},
        {"type": "file", "id": "empty", "path": "empty.jpg"},
        {"type": "file", "id": "bad", "path": "bad.jpg", "size": 9, "failure": "bad sector"},
        {"type": "finish"},
    )
    items = {response["id"]: response["item"] for response in filter_responses(responses, "item")}
    assert len(items) == filter_responses(responses, "finished")[0]["summary"]["files"] == 6
    assert items["\udce9"]["path"] == r"caf\udce9.jpg"
    assert (items["bad"]["status"], items["bad"]["reason"], items["bad"]["hashes"]) == ("failed", "bad sector", None)
    assert items["a.zip"]["status"] == "skipped"


def test_piece_without_a_file_is_a_failed_item(send_requests, start_request):
    responses = send_requests(start_request, *build_piece_requests("17", b"12345"), {"type": "finish"})
    [item] = read_report(Path(start_request["out"]))["items"].values()
    reason = "the host sent 5 bytes as `piece` requests with this id, but no `file` request"
    assert (item["origin"]["host_id"], item["size"], item["status"], item["reason"]) == ("17", 5, "failed", reason)
    assert filter_responses(responses, "item") == [{"type": "item", "id": "17", "item": item}]


def test_cut_short_report_lists_every_file_sent(send_requests, start_request, evidence):
    files = [build_file_request(path) for path in sorted((evidence / "DCIM").iterdir())[:3]]
    pieces = build_piece_requests("incomplete", b"12345")
    send_requests(start_request, *files, *pieces, {"type": "finish", "cut_short": True})
    report = read_report(Path(start_request["out"]))
    assert report["run"]["cut_short"]
    assert list(report["items"]) == [*(file["path"] for file in files), "incomplete"]
    assert report["items"]["incomplete"]["status"] == "skipped"


def test_restart_without_resume_keeps_the_items(send_requests, start_request, evidence):
    kill_after_first_item(start_request, build_file_request(evidence / "DCIM" / "h02.jpg"))
    send_requests(start_request, build_file_request(evidence / "DCIM" / "h03.jpg"), {"type": "finish"})
    assert list(read_report(Path(start_request["out"]))["items"]) == ["h02.jpg", "h03.jpg"]


def test_killed_worker_leaves_no_evidence_and_resumes(
    send_requests, start_request, large_video, evidence, cli, tmp_path
):
    video, output_directory = large_video.read_bytes(), Path(start_request["out"])
    pieces = list(build_piece_requests("video", video))
    kill_after_first_item(start_request, *pieces, build_file_request(evidence / "DCIM" / "h02.jpg"))
    remaining_bytes = b"".join(path.read_bytes() for path in output_directory.rglob("*") if path.is_file())
    assert len(remaining_bytes) > len(video)
    assert not any(video[offset : offset + 32] in remaining_bytes for offset in range(2**16, len(video), 2**20))

    file_request = {"type": "file", "id": "video", "path": "large.avi"}
    send_requests(start_request | {"resume": True}, *pieces, file_request, {"type": "finish"})
    cli("match", large_video, "--index", start_request["settings"]["index"], "--jobs", 1, "--out", tmp_path / "match")
    items, expected = read_report(output_directory)["items"], read_report(tmp_path / "match")["items"]["large.avi"]
    assert list(items) == ["h02.jpg", "large.avi"]
    assert items["large.avi"]["frames"]
    assert items["large.avi"] | {"origin": 0, "group": 0} == expected | {"origin": 0, "group": 0}
    assert {path.name for path in output_directory.iterdir()} == {path.name for path in (tmp_path / "match").iterdir()}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("[" * 100_000, "no request of protocol 1"),
        ("hello", "no request of protocol 1"),
        ('{"type": "start", "protocol": 2, "out": "x", "source": "x"}', "install the host's module again"),
        ('{"type": "finish"}', "Send `start`"),
        ('{"type": "export", "report": "nowhere", "format": "csv"}', "nowhere"),
        ('{"type": "review", "report": "nowhere"}', "nowhere"),
        ('{"type": "decisions", "report": "nowhere"}', "nowhere"),
        (" " * protocol.MAX_LINE_BYTES + "{}", "`piece` lines"),
    ],
    ids=["depth", "text", "version", "order", "export", "review", "decisions", "length"],
)
def test_invalid_request_gets_an_error_with_the_remedy(cli, line, expected, tmp_path):
    process = cli("worker", input=line + "\n", status=2, cwd=tmp_path)
    [error] = filter_responses(map(json.loads, process.stdout.splitlines()), "error")
    assert expected in error["message"]


def test_documented_client_works(evidence, colour_index, report_dir, tmp_path):
    page = (REPOSITORY_ROOT / "docs" / "worker.md").read_text(encoding="utf-8")
    [client] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    command = [sys.executable, "-c", client, evidence, colour_index, tmp_path / "out"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    items = read_report(report_dir)["items"].values()
    assert sorted(output.splitlines()) == sorted(f"{item['path']} {item['status']} {item['lead']}" for item in items)
    assert (tmp_path / "out" / "report.json").is_file()
