"""The client under CPython, as in IPED. test_module.py runs it under Jython."""

import base64
import sys
from importlib import import_module
from pathlib import Path

import pytest

from roomtrace_integrations import worker
from roomtrace_integrations.worker.roomtrace_client import DEFAULT_SETTINGS, WorkerError, read_settings
from tests.integrations.pictures import read_report

SETTINGS = DEFAULT_SETTINGS | {"python": sys.executable, "method": "colour", "jobs": "1"}


@pytest.fixture
def job_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(worker.__file__).parent)  # In a host, the scripts are in one directory.
    return import_module("roomtrace_job")


class HostFile:
    def __init__(self, name, data, error=None):
        self.id = self.path = name
        self.size, self.origin, self.data, self.error, self.items = len(data), {}, data, error, []

    def read_pieces(self):
        yield base64.b64encode(self.data)
        if self.error:
            raise self.error

    def on_item(self, item):
        self.items.append(item)


def test_worker_hang_fails_one_file(job_module, faulty_python, evidence, tmp_path, monkeypatch):
    send_message = job_module.WorkerProcess.send_message

    def send_with_short_timeout(process, **message):
        # The timeout is short only for a worker that is really stopped, so that load cannot trigger it.
        if message.get("path") == "hang.jpg" and not message["failure"]:
            process.heartbeat_timeout_seconds = 1
        send_message(process, **message)

    monkeypatch.setattr(job_module.WorkerProcess, "send_message", send_with_short_timeout)
    picture = (evidence / "DCIM" / "h02.jpg").read_bytes()
    job = job_module.Job(SETTINGS | {"python": faulty_python}, str(tmp_path / "out"), "x")
    files = [HostFile(name, picture) for name in ("before.jpg", "hang.jpg", "after.jpg")]
    for file in files:
        job.submit_file(file)
    _, finished = job.finish()
    job.close()
    assert [[item["status"] == "failed" for item in file.items] for file in files] == [[False], [True], [False]]
    assert (finished["summary"]["files"], job.restart_count) == (3, 2)


def test_bytes_before_a_read_error_are_examined(job_module, evidence, tmp_path):
    picture = (evidence / "DCIM" / "h02.jpg").read_bytes()
    file = HostFile("truncated.jpg", picture[: len(picture) * 3 // 4], job_module.FileReadError("bad sector"))
    file.size = len(picture)
    job = job_module.Job(SETTINGS, str(tmp_path / "out"), "x")
    job.submit_file(file)
    job.finish()
    job.close()
    [item] = read_report(tmp_path / "out")["items"].values()
    assert (item["partial"], item["size"]) == (True, len(picture))


def test_signature_matches_every_decodable_sample(job_module, shared, tmp_path):
    from roomtrace_plugins.decoders.formats import detect_format

    job = job_module.Job(SETTINGS, str(tmp_path / "out"), "x")
    job.close()
    headers = [path.read_bytes()[:4096] for path in (shared / "formats").rglob("*.*") if path.is_file()]
    matched_headers = [header for header in headers if job.matches_signature(header.decode("latin-1"))]
    assert len(matched_headers) > 50
    assert not any(detect_format(header) for header in headers if header not in matched_headers)
    assert not any(job.matches_signature(header) for header in ("", "Good morning" * 400, "PK\3\4", "MZ\x90\0"))


@pytest.mark.parametrize(
    "text",
    [
        "index = D:\\hôtels #2\ncandidates = 3\n",
        '\ufeff[roomtrace]\r\n; a note\r\n\r\n  Index="D:\\hôtels #2"  \r\nCANDIDATES\t=\t3\r\nmethod =\r\npatience =',
    ],
)
def test_settings_variants_parse_equally(tmp_path, text):
    (tmp_path / "roomtrace.ini").write_bytes(text.encode())
    assert read_settings(tmp_path / "roomtrace.ini") == DEFAULT_SETTINGS | {"index": "D:\\hôtels #2", "candidates": "3"}


@pytest.mark.parametrize(
    ("content", "expected"),
    [(b"indx = x", "line 1: write `indx = x` as NAME = VALUE"), ("index = x".encode("utf-16"), "Save it as UTF-8")],
)
def test_invalid_settings_are_refused(tmp_path, content, expected):
    (tmp_path / "roomtrace.ini").write_bytes(content)
    with pytest.raises(WorkerError, match=expected):
        read_settings(tmp_path / "roomtrace.ini")
