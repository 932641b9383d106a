"""A fault of the system stops or retries a run, and is never sealed as a finding."""

import hashlib
import os
import shutil
import zipfile

import pytest

from roomtrace import Report, verify

# Runs ACTION, once, when the worker first sees the file TRIGGER.
FAULT_PLUGIN = """
    import errno, os, pathlib, shutil, time

    @roomtrace.hookimpl(tryfirst=True)
    def roomtrace_ingest(content):
        marker = pathlib.Path("triggered")
        if content.name == os.environ["TRIGGER"] and (os.environ.get("ALWAYS") or not marker.exists()):
            marker.touch()
            exec(os.environ["ACTION"])
"""
COMMAND = "match", "evidence", "--method", "colour", "--out", "out", "--jobs", 1


@pytest.fixture
def run_with_fault(cli, plugin, tmp_path):
    """Run `COMMAND` on the text files 0.txt to 3.txt, and on whatever else the test puts into `evidence`."""
    (tmp_path / "evidence").mkdir()
    for index in range(4):
        (tmp_path / "evidence" / f"{index}.txt").write_text(str(index))
    environment = plugin(FAULT_PLUGIN)

    def run_command(trigger, action, *arguments, status=0, **variables):
        variables |= {"TRIGGER": trigger, "ACTION": action}
        return cli(*COMMAND, *arguments, cwd=tmp_path, env=environment | variables, status=status)

    return run_command


def read_statuses(directory):
    with Report(directory) as report:
        return {item.path: item.status for item in report}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot rename a directory with an open file")
def test_evidence_that_vanishes_stops_the_run_which_then_resumes(run_with_fault, tmp_path):
    process = run_with_fault("1.txt", "os.rename('evidence', 'moved')", status=3)
    assert "vanished" in process.stderr
    assert [path.name for path in (tmp_path / "out").iterdir()] == [".unfinished"]
    (tmp_path / "moved").rename(tmp_path / "evidence")
    run_with_fault("", "")
    assert read_statuses(tmp_path / "out") == {f"{index}.txt": "skipped" for index in range(4)}


@pytest.mark.parametrize("action", ["time.sleep(60)", "os._exit(9)"], ids=["timeout", "crash"])
def test_a_single_timeout_or_crash_is_retried(run_with_fault, evidence, tmp_path, action):
    shutil.copy(evidence / "DCIM" / "h02.jpg", tmp_path / "evidence")
    run_with_fault("h02.jpg", action, "--time-limit", 5)
    assert read_statuses(tmp_path / "out")["h02.jpg"] == "room"


def test_members_never_cite_the_hash_of_a_replaced_archive(run_with_fault, tmp_path):
    for path, text in (tmp_path / "evidence" / "phone.zip", "old"), (tmp_path / "new.zip", "new"):
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("note", text)
    process = run_with_fault("phone.zip", "shutil.copyfile('new.zip', 'evidence/phone.zip')", status=3)
    assert "phone.zip changed after it was hashed" in process.stderr
    run_with_fault("", "")
    with Report(tmp_path / "out") as report:
        member = report[-1]
    assert member.hashes.md5 == hashlib.md5(b"new").hexdigest()
    assert member.containers[0].hashes.md5 == hashlib.md5((tmp_path / "new.zip").read_bytes()).hexdigest()


def test_an_archive_that_is_only_touched_does_not_stop_the_run(run_with_fault, tmp_path):
    with zipfile.ZipFile(tmp_path / "evidence" / "phone.zip", "w") as archive:
        archive.writestr("note", "text")
    run_with_fault("phone.zip", "os.utime('evidence/phone.zip', (1, 1))")
    assert read_statuses(tmp_path / "out")["phone.zip/note"] == "skipped"


def test_a_read_error_is_a_finding_only_if_it_recurs_after_resuming(run_with_fault, tmp_path):
    action = "raise OSError(errno.EIO, 'Input/output error')"
    assert "Input/output error" in run_with_fault("1.txt", action, status=3, ALWAYS="1").stderr
    run_with_fault("1.txt", action, ALWAYS="1")
    with Report(tmp_path / "out") as report:
        assert [(item.path, item.reason_code) for item in report if item.status == "failed"] == [
            ("1.txt", "read_fault")
        ]
    # The file has no hash in the report, so nothing shows that it is still the same.
    [fault] = verify(tmp_path / "out", evidence=[tmp_path / "evidence"]).faults
    assert fault.startswith("Evidence never examined, so there is no hash to compare: 1.txt")


def test_a_passing_read_error_leaves_no_trace(run_with_fault, tmp_path):
    run_with_fault("1.txt", "raise OSError(errno.EIO, 'Input/output error')", status=3)
    run_with_fault("", "")
    assert set(read_statuses(tmp_path / "out").values()) == {"skipped"}


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot rename a directory with an open file")
def test_an_index_that_vanishes_fails_no_file(run_with_fault, colour_index, evidence, tmp_path):
    shutil.copytree(colour_index, tmp_path / "index")
    shutil.copy(evidence / "DCIM" / "h02.jpg", tmp_path / "evidence")
    run_with_fault("h02.jpg", "os.rename('index', 'moved'); 1 / 0", "--index", "index", status=3)
    assert not (tmp_path / "out" / "report.json").exists()
