import json
import re
import shutil

import pytest

from roomtrace import Case, RoomtraceError, verify
from roomtrace.custody import (
    CustodyLog,
    Decision,
    Mask,
    UserConfig,
    export,
    generate_key,
    load_verified_log,
    read_custody_hash,
    record_run,
)


def forge_report(case, edit):
    """Edit the report and write a new log, as a forger would."""
    report = json.loads((case / "report.json").read_bytes())
    edit(report)
    (case / "report.json").write_text(json.dumps(report))
    shutil.rmtree(case / "custody")
    record_run(case, Case())


@pytest.fixture
def reviewed_case(case, key):
    """A report with every kind of file. Its newest entry is unsigned."""
    export(case, "csv", key=key)
    CustodyLog(case).append_entry(Mask("a" * 64, "b" * 64, 0.2), UserConfig(key=key), {"mask.png": b"painted"})
    export(case, "csv")
    CustodyLog(case).append_entry(
        Decision("g1", "confirmed", None, "same lamp"), UserConfig(Case(examiner="Examiner B"))
    )
    return case


def list_files(directory):
    return [path for path in sorted(directory.rglob("*")) if path.is_file() and path.name != ".lock"]


def test_one_changed_bit_in_any_file_is_named(reviewed_case, flip):
    assert len(list_files(reviewed_case)) == 20
    for path in list_files(reviewed_case):
        for offset in (0.5,) if path.parent == reviewed_case else (0, 0.4, 1):
            flip(path, offset)
            assert path.relative_to(reviewed_case).as_posix() in " ".join(verify(reviewed_case).faults), (path, offset)
            flip(path, offset)
    assert verify(reviewed_case)


def test_every_byte_of_the_newest_unsigned_entry_counts(reviewed_case):
    for path in list_files(reviewed_case / "custody/000005"):
        data = path.read_bytes()
        for offset in range(0, len(data), 3):
            path.write_bytes(data[:offset] + bytes([data[offset] ^ 0x20]) + data[offset + 1 :])
            with pytest.raises(RoomtraceError, match=path.name):
                load_verified_log(reviewed_case)
        path.write_bytes(data)


def test_any_missing_file_is_named(reviewed_case, tmp_path):
    for path in list_files(reviewed_case):
        path.rename(tmp_path / "away")
        assert path.relative_to(reviewed_case).as_posix() in " ".join(verify(reviewed_case).faults)
        (tmp_path / "away").rename(path)


@pytest.mark.parametrize("directory", ["custody", "custody/000001", "custody/000003"])
def test_a_missing_part_of_the_log_fails(reviewed_case, directory):
    shutil.rmtree(reviewed_case / directory)
    assert directory in verify(reviewed_case).faults[0]


def test_a_planted_export_fails_but_notes_and_file_manager_files_do_not(case):
    for name in "my notes.txt", "Thumbs.db", "custody/.DS_Store":
        (case / name).write_text("x")
    result = verify(case)
    assert result and [note for note in result.notes if "covered" in note] == ["Not covered by the log: my notes.txt"]
    (case / "report.pdf").write_text("x")
    assert verify(case).faults == ["report.pdf is in no entry of the custody log."]


def test_an_unfinished_run_never_passes(case):
    (case / ".unfinished").mkdir()
    assert "unfinished" in verify(case).faults[0]


def test_expect_shows_a_log_that_was_truncated(reviewed_case):
    earlier, newest = CustodyLog(reviewed_case).read_entries().hashes[-2:]
    later = [note for note in verify(reviewed_case, expect=earlier.upper()).notes if "after the expected" in note]
    assert len(later) == 1 and re.search("entry 5, decision, .* by Examiner B", later[0])
    shutil.rmtree(reviewed_case / "custody/000005")
    assert verify(reviewed_case)
    assert "truncated" in verify(reviewed_case, expect=newest).faults[0]


def test_what_a_signature_does_not_cover_is_listed(reviewed_case, key):
    notes = verify(reviewed_case, public_keys=[key.with_suffix(".public.pem")]).notes
    assert [note.split(",")[0] for note in notes if "signature" in note] == [
        "Covered only by a later signature: entry 1",
        "Added after the last signature: entry 4",
        "Added after the last signature: entry 5",
    ]


def test_only_the_verifiers_own_key_or_hash_shows_a_forgery(case, key, tmp_path):
    noted_hash = export(case, "csv", key=key).custody_hash
    (case / "report.csv").unlink()
    forge_report(case, lambda report: report["case"].update(number="another case"))
    assert "not that nothing was forged" in " ".join(verify(case).notes)
    generate_key(tmp_path / "forger.pem")
    export(case, "csv", key=tmp_path / "forger.pem")
    assert verify(case) and "proves nothing yet" in " ".join(verify(case).notes)
    assert "No manifest" in verify(case, public_keys=[key.with_suffix(".public.pem")]).faults[0]
    assert not verify(case, expect=noted_hash)


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda report: report["items"][-1].update(status="hotel"), "damaged in item 7"),
        (lambda report: report["items"][0].pop("partial"), "does not fit its schema at $.items[0]"),
        (lambda report: report["items"][0]["candidates"][0].update(hotel_id="h99"), "do not have the digest"),
    ],
)
def test_the_report_itself_is_checked_under_a_new_log(case, edit, fault):
    forge_report(case, edit)
    assert fault in verify(case).faults[0]


def test_the_command_writes_nothing_and_its_exit_status_gives_the_result(case, evidence, cli, flip, snapshot, tmp_path):
    before = snapshot(case)
    output = cli("verify", case, "--evidence", evidence, "--expect", read_custody_hash(case)).stdout
    assert output.endswith(f"Custody hash: {read_custody_hash(case)}\nVerification passed.\n")
    assert snapshot(case) == before
    flip(case / "report.json")
    assert "FAULT: report.json was changed." in cli("verify", case, status=1).stdout
    assert "holds no report.json" in cli("verify", tmp_path, status=2).stderr
