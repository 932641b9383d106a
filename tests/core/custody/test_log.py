import shutil
import subprocess
import sys

import pytest

from roomtrace import Case, compute_sha256, verify
from roomtrace.custody import (
    CustodyLog,
    CustodyLogError,
    Decision,
    ExportEvent,
    Mask,
    Review,
    RunEvent,
    UserConfig,
    export,
    read_custody_hash,
)

PICTURE = "a" * 64


def append_decision(log, verdict="confirmed", subject="g1", config=None):
    return log.append_entry(Decision(subject, verdict, None), config or UserConfig())


def test_an_entry_is_chained_to_the_last_under_the_examiners_name(case):
    before = read_custody_hash(case)
    append_decision(CustodyLog(case), config=UserConfig(Case("17", "Examiner Ø", "Lab")))
    entry = CustodyLog(case).read_entries().entries[-1]
    assert (entry.number, entry.previous, entry.examiner, entry.organisation) == (2, before, "Examiner Ø", "Lab")
    assert read_custody_hash(case) == compute_sha256(case / "custody/000002/manifest.sha256")


def test_openssl_and_sha256sum_check_it_without_roomtrace(case, key, need, flip):
    export(case, "csv")
    export(case, "csv", key=key)
    manifest = "custody/000003/manifest.sha256"
    checksum_command = [need("sha256sum"), "--check", "--strict", manifest]
    signature = [need("openssl"), "pkeyutl", "-verify", "-rawin", "-pubin", "-inkey", key.with_suffix(".public.pem")]
    signature += ["-in", manifest, "-sigfile", "custody/000003/manifest.sig"]

    def run_command(command):
        return subprocess.run(command, cwd=case, capture_output=True, text=True)

    assert run_command(checksum_command).stdout.splitlines() == [
        f"{name}: OK"
        for name in (
            "custody/000002/manifest.sha256",
            "custody/000002/report.csv",
            "custody/000003/entry.json",
            "custody/000003/public.pem",
            "references.zip",
            "report.csv",
            "report.json",
        )
    ]
    assert run_command(signature).stdout == "Signature Verified Successfully\n"
    flip(case / "report.json")
    assert "report.json: FAILED" in run_command(checksum_command).stdout
    flip(case / manifest)
    assert run_command(signature).returncode == 1


def test_appending_does_not_approve_an_edit(case, key, flip):
    flip(case / "references.zip")
    append_decision(CustodyLog(case), config=UserConfig(key=key))
    assert verify(case).faults == ["references.zip was changed."]


def test_nothing_is_appended_to_a_log_that_was_truncated_meanwhile(case):
    log = CustodyLog(case)
    append_decision(log)
    shutil.rmtree(case / "custody/000002")
    with pytest.raises(CustodyLogError, match="000002"):
        append_decision(log)


def test_no_later_entry_can_replace_the_report(case):
    for event in RunEvent(), ExportEvent("json", "report.json", False, PICTURE):
        with pytest.raises(CustodyLogError):
            CustodyLog(case).append_entry(event, UserConfig(), {"report.json": b"{}"})
    assert verify(case)


def test_concurrent_processes_append_in_turn(case):
    script = """
import pathlib, sys
from roomtrace.custody import CustodyLog, Decision, UserConfig
log = CustodyLog(pathlib.Path(sys.argv[1]))
for index in range(15):
    log.append_entry(Decision(sys.argv[2] + str(index), "open", None), UserConfig())
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, case, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(Review.from_log(CustodyLog(case).read_entries()).decisions) == 45
    assert verify(case)


@pytest.mark.parametrize("step", range(1, 7))
def test_a_kill_at_any_rename_loses_nothing(case, step):
    script = """
import os, pathlib, sys
from roomtrace.custody import CustodyLog, ExportEvent, UserConfig
renames = []
def exit_at_rename(event, arguments):
    if event == "os.rename":
        renames.append(arguments)
        if len(renames) == int(sys.argv[2]):
            os._exit(9)
sys.addaudithook(exit_at_rename)
log = CustodyLog(pathlib.Path(sys.argv[1]))
log.append_entry(ExportEvent("csv", "report.csv", False, "0" * 64), UserConfig(), {"report.csv": b"new"})
"""
    first = export(case, "csv").path.read_bytes()
    assert subprocess.run([sys.executable, "-c", script, case, str(step)]).returncode == 9
    assert verify(case).faults == []
    append_decision(CustodyLog(case))
    assert verify(case).faults == []
    assert sorted(path.read_bytes() for path in case.rglob("report.csv")) == sorted([first, b"new"][: 1 + (step == 6)])
    assert (case / "report.csv").read_bytes() == (b"new" if step == 6 else first)


def test_the_newest_decision_and_mask_are_current(case):
    log = CustodyLog(case)
    for verdict, subject in ("confirmed", "g1"), ("rejected", "g2"), ("open", "g1"):
        append_decision(log, verdict, subject)
    for picture, sha256 in (PICTURE, "1" * 64), ("b" * 64, "2" * 64), (PICTURE, None):
        log.append_entry(Mask(picture, sha256, 0.1), UserConfig())
    review = Review.from_log(log)
    assert [(entry.event.subject, entry.event.verdict) for entry in review.decisions] == [
        ("g2", "rejected"),
        ("g1", "open"),
    ]
    assert [entry.number for entry in review.revised] == [2]
    assert [entry.event.sha256 for entry in review.masks] == ["2" * 64]
