from pathlib import Path

import pytest

from roomtrace import RoomtraceError, Settings, export, extend_path, match, open_atomic, verify
from roomtrace.utils import files
from roomtrace.utils.files import add_extended_prefix


@pytest.fixture
def lock_file(monkeypatch):
    """Make renames from or to a path fail a number of times, as on Windows while a program has it open."""
    monkeypatch.setattr(files, "RENAME_RETRY_DELAYS_SECONDS", (0, 0, 0))

    def lock_path(locked_path, failure_count):
        failures = [PermissionError(13, "Access is denied")] * failure_count

        def replace_path(source, target, real_replace=Path.replace):
            if locked_path in (source, target) and failures:
                raise failures.pop()
            return real_replace(source, target)

        monkeypatch.setattr(Path, "replace", replace_path)

    return lock_path


def test_a_rename_that_is_refused_briefly_is_retried(tmp_path, lock_file):
    lock_file(tmp_path / "a.txt", 3)
    with open_atomic(tmp_path / "a.txt") as file:
        file.write(b"new")
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("a.txt", b"new")]


def test_an_export_over_an_open_file_says_to_close_it_and_loses_nothing(case, lock_file, snapshot):
    export(case, "csv")
    expected = snapshot(case)
    lock_file(case / "report.csv", 99)
    with pytest.raises(RoomtraceError, match=r"report\.csv: Access is denied\..* close the file"):
        export(case, "csv")
    assert snapshot(case) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\case\a.jpg", r"\\?\C:\case\a.jpg"),
        (r"\\server\share\a.jpg", r"\\?\UNC\server\share\a.jpg"),
        (r"\\?\C:\case", r"\\?\C:\case"),
        (r"\\.\PhysicalDrive1", r"\\.\PhysicalDrive1"),
    ],
)
def test_windows_paths_get_the_extended_length_prefix(path, expected):
    assert add_extended_prefix(path) == expected


def test_evidence_and_reports_work_beyond_260_characters(tmp_path):
    nested_path = Path(*["directory with a long name"] * 11)
    extend_path(tmp_path / "evidence" / nested_path).mkdir(parents=True)
    extend_path(tmp_path / "evidence" / nested_path / "é.txt").write_text("text")
    with match([tmp_path / "evidence"], tmp_path / nested_path, Settings(method="colour"), jobs=1) as report:
        assert [(item.path, item.size) for item in report if item.hashes] == [(f"{nested_path.as_posix()}/é.txt", 4)]
    assert verify(tmp_path / nested_path, evidence=[tmp_path / "evidence"])
