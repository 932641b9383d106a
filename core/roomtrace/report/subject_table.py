"""A precomputed table of a large report's subjects and item offsets, with which it opens without being parsed.

The table is derived from `report.json` alone and attached to the first custody entry, so an edit to it fails the
custody check. A report without a usable table gives the same result more slowly.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from roomtrace.records.findings import Hotel
from roomtrace.report.reader import REPORT_FILENAME, Report
from roomtrace.report.subjects import Subject, SubjectIndex

SUBJECT_TABLE_FILENAME = "subjects.msgpack"
MIN_REPORT_BYTES = 16 << 20  # A smaller report is parsed in under 0.1 s.


class _SubjectTable(msgspec.Struct, gc=False):
    format_version: Literal[1]  # Increase it whenever the fields or the meaning of `Subject` change.
    item_spans: list[tuple[int, int]]
    files: list[Subject]
    hotels: dict[str, Hotel]


def build_subject_table(directory: Path) -> bytes | None:
    """Return the table for the report in `directory`, or None if there is no report or it is too small to need one."""
    path = directory / REPORT_FILENAME
    if not path.is_file() or path.stat().st_size < MIN_REPORT_BYTES:
        return None
    with Report(directory, allow_unfinished=True) as report:
        subjects, item_spans = SubjectIndex(report), report.find_item_spans()
    return msgspec.msgpack.encode(_SubjectTable(1, item_spans, subjects.files, subjects.hotels)) if item_spans else None


def open_subjects(directory: Path, table: bytes | None) -> tuple[Report, SubjectIndex]:
    """Open the report in `directory` and its subjects, through `table` unless that is None or of another version."""
    if table is not None:
        with suppress(msgspec.DecodeError):
            decoded = msgspec.msgpack.decode(table, type=_SubjectTable)
            report = Report(directory, item_spans=decoded.item_spans)
            return report, SubjectIndex(report, decoded.files, decoded.hotels)
    report = Report(directory)
    return report, SubjectIndex(report)
