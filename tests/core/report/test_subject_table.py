import msgspec
import pytest

import roomtrace
from roomtrace import SUBJECT_TABLE_FILENAME, open_subjects
from roomtrace.custody import CustodyLog
from roomtrace.report import subject_table
from tests.plugins.exporters import cases


def read_table(directory):
    log = CustodyLog(directory).read_entries()
    return log.read_attachment(log.entries[0], SUBJECT_TABLE_FILENAME)


def assert_equal_to_parsed(directory, table):
    (report, subjects), (expected_report, expected) = open_subjects(directory, table), open_subjects(directory, None)
    assert (report.head, list(report)) == (expected_report.head, list(expected_report))
    assert (subjects.entries, subjects.by_key, subjects.hotels) == (expected.entries, expected.by_key, expected.hotels)
    assert len(subjects.entries) > 3


def test_table_of_a_run_gives_the_parsed_subjects(evidence, colour_index, tmp_path, monkeypatch):
    monkeypatch.setattr(subject_table, "MIN_REPORT_BYTES", 0)
    roomtrace.match([evidence], tmp_path, roomtrace.Settings(str(colour_index)), jobs=1).close()
    assert_equal_to_parsed(tmp_path, read_table(tmp_path))
    (tmp_path / "custody" / "000001" / SUBJECT_TABLE_FILENAME).write_bytes(b"")
    assert roomtrace.verify(tmp_path).faults == [f"custody/000001/{SUBJECT_TABLE_FILENAME} was changed."]


@pytest.mark.parametrize("format_version", [1, 2])
def test_table_is_used_only_if_its_version_is_known(tmp_path, monkeypatch, format_version):
    monkeypatch.setattr(subject_table, "MIN_REPORT_BYTES", 0)
    fields = msgspec.msgpack.decode(read_table(cases.write_reviewed_report(tmp_path)))
    assert_equal_to_parsed(tmp_path, msgspec.msgpack.encode(fields))
    emptied = msgspec.msgpack.encode(fields | {"format_version": format_version, "files": []})
    assert bool(open_subjects(tmp_path, emptied)[1].entries) == (format_version != 1)
