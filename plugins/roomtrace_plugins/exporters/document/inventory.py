"""The lists in which every file has a row with its hash."""

from collections import Counter

from msgspec import Struct

from roomtrace import Status, Subject
from roomtrace_plugins.exporters.document.blocks import Bullets, Content, Heading, Table
from roomtrace_plugins.exporters.document.components import build_abridged_notice, build_outcome
from roomtrace_plugins.exporters.document.exhibits import build_identity
from roomtrace_plugins.exporters.document.view_model import ViewModel
from roomtrace_plugins.exporters.formatting import format_count
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_prose

MAX_REASONS = 10
SET_ASIDE_TEXTS: dict[Status, tuple[str, str]] = {
    "failed": ("Failed", "These could not be read, so nothing is known of what they show."),
    "not_a_room": ("Not taken for a room", "This judgement is automatic, and a room can be among them."),
    "skipped": ("Skipped", "These were not analysed as pictures."),
}


class _ReasonFields(Struct, gc=False):
    status: Status
    reason: str | None = None


def build_rooms_section(view: ViewModel) -> Content:
    files: dict[int, Subject] = {
        index: file
        for finding in view.findings
        if finding.segment_index is None
        for file in view.subjects.list_files(finding)
        for index in file.paths
    }
    if not files:
        return "There is none."
    listed = list(files)[: view.limits.max_room_rows]
    rows: list[list[Content]] = []
    for index in listed:
        item = view.report[index]
        identity = build_identity(item, view.head.run.sources)
        rows.append([str(index + 1), identity, view.cite_finding(files[index]) or [], build_outcome(item)])
    return [
        "Every file that shows a room or was ranked, in the order of the findings. An exhibit's number is its position "
        "among the items of report.json. Its SHA-256 is a fingerprint: change one byte of the file and it differs.",
        build_abridged_notice(len(listed), len(files), "files"),
        Table({"Exhibit": 7, "File and SHA-256": 59, "See": 12, "Taken alone": 22}, rows),
    ]


def build_set_aside_section(view: ViewModel) -> Content:
    unsearched, limit = view.head.summary.not_searched, view.limits.max_list_entries
    tables = [_build_status_table(view, status) for status in SET_ASIDE_TEXTS if view.indices_by_status[status]]
    return [
        tables or "No file was set aside, and none failed.",
        [Heading("Not searched"), Bullets([*map(escape_prose, unsearched[:limit])])] if unsearched else [],
        build_abridged_notice(limit, len(unsearched), "entries", "report.json holds"),
    ]


def _build_status_table(view: ViewModel, status: Status) -> Content:
    indices, limit = view.indices_by_status[status], view.limits.max_list_entries
    title, explanation = SET_ASIDE_TEXTS[status]
    items = ((index, view.report[index]) for index in indices[:limit])
    rows: list[list[Content]] = [
        [str(index + 1), build_identity(item, view.head.run.sources), escape_name(item.reason or "")]
        for index, item in items
    ]
    return [
        Heading(f"{title}: {format_count(len(indices), 'file')}"),
        explanation,
        build_abridged_notice(limit, len(indices), "files"),
        _build_reason_counts(view, status) if len(indices) > limit else [],
        Table({"Exhibit": 7, "File and SHA-256": 59, "Reason": 34}, rows),
    ]


def _build_reason_counts(view: ViewModel, status: Status) -> Table:
    counts = Counter(item.reason or "" for item in view.report.iter_as(_ReasonFields) if item.status == status)
    rows: list[list[Content]] = [
        [f"{count:,}", escape_name(reason)] for reason, count in counts.most_common(MAX_REASONS)
    ]
    return Table({"Files": 10, "Commonest reasons": 90}, rows)
