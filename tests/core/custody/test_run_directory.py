"""One run never passes for another."""

import subprocess
import sys

import pytest

from roomtrace import Case, Report, RoomtraceError, Settings, match, verify
from roomtrace.custody import UserConfig
from roomtrace.custody.run_directory import RunDirectory

KILLED_MATCH_SCRIPT = """
import os, sys, roomtrace

def exit_at_rename(event, arguments):
    if event == "os.rename" and sys.argv[1] in str(arguments[1]):
        os._exit(9)

sys.addaudithook(exit_at_rename)
roomtrace.match(["evidence"], "out", roomtrace.Settings(method="colour"), case=roomtrace.Case("old"), jobs=1)
"""


def test_a_run_killed_before_its_custody_entry_does_not_seal_its_old_report(tmp_path):
    (tmp_path / "evidence").mkdir()
    (tmp_path / "evidence" / "old.txt").write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED_MATCH_SCRIPT, "custody"], cwd=tmp_path).returncode == 9
    assert (tmp_path / "out" / "report.json").exists()
    (tmp_path / "evidence" / "old.txt").rename(tmp_path / "evidence" / "new.txt")
    match([tmp_path / "evidence"], tmp_path / "out", Settings(method="colour"), case=Case("new"), jobs=1).close()
    with Report(tmp_path / "out") as report:
        assert (report.head.case.number, [item.path for item in report]) == ("new", ["new.txt"])
    assert verify(tmp_path / "out", evidence=[tmp_path / "evidence"])


def test_a_run_that_starts_as_another_ends_is_refused_and_leaves_that_report(case, evidence, snapshot):
    """The second run has seen the first one's checkpoint, which is gone when it takes the lock."""
    expected = snapshot(case)
    (case / ".unfinished").mkdir()
    with pytest.raises(RoomtraceError, match="holds an earlier report"):
        match([evidence / "note.txt"], case, Settings(method="colour"), jobs=1)
    assert snapshot(case) == expected


def test_a_finished_run_cannot_be_resumed_while_its_checkpoint_is_deleted(tmp_path, monkeypatch):
    with RunDirectory(tmp_path, "fingerprint") as directory:
        (tmp_path / "report.json").write_text("{}")
        monkeypatch.setattr(directory.store, "delete_directory", directory.store.close)
        directory.seal(UserConfig())
    with pytest.raises(RoomtraceError, match="holds an earlier report"):
        RunDirectory(tmp_path, "fingerprint")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["custody", "report.json"]


def test_only_an_equal_fingerprint_resumes_and_only_one_run_at_a_time(tmp_path):
    with RunDirectory(tmp_path, {"top": 10}), pytest.raises(RoomtraceError, match="Another Roomtrace"):
        RunDirectory(tmp_path, {"top": 10})
    with pytest.raises(RoomtraceError, match="other evidence, settings or versions"):
        RunDirectory(tmp_path, {"top": 3})
    with RunDirectory(tmp_path, {"top": 10}) as directory:
        assert directory.resume_count == 1
