import errno
import os
import shutil
import time
from pathlib import Path

import pytest

from roomtrace import Exporter, RoomtraceError, hookimpl, verify
from roomtrace.custody import CustodyLog, export, read_custody_hash
from roomtrace.plugin_registry import get_plugin_manager


@pytest.fixture
def register_exporter():
    """Register the format `test`, as a plugin would."""

    class Plugin:
        @hookimpl
        def roomtrace_exporters(self):
            return [self.exporter]

    plugin = Plugin()
    get_plugin_manager().register(plugin)
    yield lambda write, suffix="txt": setattr(plugin, "exporter", Exporter("test", suffix, write))
    get_plugin_manager().unregister(plugin)


def write_first_preview(dossier, file):
    preview = dossier.render_preview(dossier.report[0])
    file.write(b"%d by %d" % preview.size if preview else b"no pixels")


def test_exporting_again_keeps_the_earlier_export(case, register_exporter):
    for text in b"first", b"second", b"third":
        register_exporter(lambda dossier, file, text=text: file.write(text))
        assert export(case, "test").path == case / "report.txt"
    contents = {path.relative_to(case).as_posix(): path.read_bytes() for path in case.rglob("*.txt")}
    assert contents == {
        "custody/000002/report.txt": b"first",
        "custody/000003/report.txt": b"second",
        "report.txt": b"third",
    }
    assert verify(case)


def test_a_failing_exporter_leaves_nothing_behind(case, register_exporter, snapshot):
    def raise_disk_full(dossier, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    register_exporter(raise_disk_full)
    before = snapshot(case)
    with pytest.raises(OSError, match="No space"):
        export(case, "test")
    register_exporter(write_first_preview, "json")
    with pytest.raises(RoomtraceError, match=r"would replace report\.json"):
        export(case, "test")
    assert snapshot(case) == before


def test_previews_are_asked_for_logged_and_never_forgotten(case, register_exporter, evidence, tmp_path, flip):
    register_exporter(write_first_preview)
    result = export(case, "test", previews=True)
    assert result.path.read_bytes() == b"448 by 336"
    assert CustodyLog(case).read_entries().entries[-1].event.previews
    plain = export(case, "test")
    assert plain.path.read_bytes() == b"no pixels"
    assert plain.cautions == ("custody/000002/report.txt holds evidence pictures. Handle the directory as evidence.",)
    assert "custody/000002/report.txt holds evidence pictures" in " ".join(verify(case).notes)
    moved = shutil.copytree(evidence, tmp_path / "moved")
    flip(moved / "DCIM/absent.jpg")
    result = export(case, "test", previews=True, evidence=[moved])
    assert result.path.read_bytes() == b"no pixels"
    assert result.cautions[0].startswith("No picture of DCIM/absent.jpg: the evidence file has changed")


def test_label_keeps_two_exports_side_by_side(case):
    paths = export(case, "html").path, export(case, "html", confirmed_only=True, label="confirmed").path
    assert [path.name for path in paths if path.exists()] == ["report.html", "report.confirmed.html"]
    assert verify(case)
    with pytest.raises(RoomtraceError, match=r"label='\.\./x' is invalid"):
        export(case, "html", label="../x")
    with pytest.raises(RoomtraceError, match=r"'csv' does not support confirmed_only=True\. Choose from html, pdf"):
        export(case, "csv", confirmed_only=True)


def test_export_that_another_program_holds_open_is_named(case, monkeypatch):
    """Windows refuses to rename a file that Excel has open."""
    export(case, "csv")
    rename_path = os.replace

    def refuse_csv(source, target):
        if Path(source).name == "report.csv" and Path(source).parent.name == case.name:
            raise PermissionError(errno.EACCES, "The file is being used by another process", str(source))
        rename_path(source, target)

    for name in "rename", "replace":
        monkeypatch.setattr(os, name, refuse_csv)
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    with pytest.raises((RoomtraceError, OSError), match=r"report\.csv.*[Cc]lose"):
        export(case, "csv")
    monkeypatch.undo()
    assert verify(case)


def test_an_export_that_was_taken_away_stays_a_fault_but_blocks_nothing(case, tmp_path):
    export(case, "csv").path.rename(tmp_path / "sent.csv")
    export(case, "csv")
    assert verify(case).faults == ["custody/000002/report.csv is missing."]
    (tmp_path / "sent.csv").rename(case / "custody/000002/report.csv")
    assert verify(case)


def test_the_command_prints_the_hash_and_refuses_a_changed_report(case, cli, key, flip):
    process = cli("export", case, "--format", "csv", "--examiner", "Examiner A", "--key", key)
    assert process.stdout == f"Export: {case / 'report.csv'}\nCustody hash, for your notes: {read_custody_hash(case)}\n"
    assert CustodyLog(case).read_entries().entries[-1].examiner == "Examiner A"
    assert "Choose from" in cli("export", case, "--format", "docx", status=2).stderr
    flip(case / "report.json")
    assert "report.json was changed" in cli("export", case, "--format", "kml", status=1).stderr
    assert not (case / "report.kml").exists()
