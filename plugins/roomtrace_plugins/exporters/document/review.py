"""The examiner's decisions, notes, masks and searches, kept apart from the machine's findings."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from roomtrace import Subject
from roomtrace.custody import Decision, LogEntry, Mask, Note, Search
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document.blocks import Content, Heading, Panel, Row, Text
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_digest,
    build_facts,
    build_paragraphs,
)
from roomtrace_plugins.exporters.document.ranking import MAX_PHOTOGRAPHS, build_candidate_list
from roomtrace_plugins.exporters.document.view_model import ViewModel
from roomtrace_plugins.exporters.formatting import format_examiner
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path, escape_prose


def build_section(view: ViewModel) -> Content:
    review = view.dossier.review
    if not review:
        return "No review is recorded. No ranking is a finding of fact until a person has compared the pictures."
    current = sorted(review.decisions, key=lambda entry: entry.event.verdict != "confirmed")
    illustrated = {entry.number for entry in current[: view.limits.max_cards]}
    conflicting = {entry.number for conflict in review.find_conflicts() for entry in conflict}
    build_current = partial(_build_decision, illustrated_numbers=illustrated, conflicting_numbers=conflicting)
    return [
        "This section is the examiner's own work, from the custody log. It changes none of the machine's findings.",
        _build_list(view, "Decisions", current, build_current),
        _build_list(view, "Earlier decisions, since replaced", review.revised, _build_replaced_decision),
        _build_list(view, "Notes, which are not decisions", review.notes, _build_note),
        _build_list(view, "Masks", review.masks, _build_mask),
        _build_list(view, "Further searches", review.searches, _build_search),
    ]


def format_log_reference(*entries: LogEntry[Any]) -> str:
    """Cite one entry, or the range of several that have one time."""
    numbers = sorted(entry.number for entry in entries)
    citation = f"entries {numbers[0]} to {numbers[-1]}" if numbers[1:] else f"entry {numbers[0]}"
    return f"{formatting.format_timestamp(entries[0].time)}, log {citation}"


def describe_candidate_source(decision: Decision) -> str | None:
    """State the rank at which the examiner saw the candidate of `decision`."""
    if decision.candidate is None:
        return None
    source = f"the search in log entry {decision.search}" if decision.search else "the machine's ranking"
    return f"Rank {decision.candidate.rank} in {source}"


def _build_list[EventType](
    view: ViewModel,
    title: str,
    entries: Sequence[LogEntry[EventType]],
    build_panel: Callable[[ViewModel, LogEntry[EventType]], Panel],
) -> Content:
    limit = view.limits.max_list_entries
    return [
        Heading(title) if entries else [],
        build_abridged_notice(limit, len(entries), "entries", "the custody log holds"),
        [build_panel(view, entry) for entry in entries[:limit]],
    ]


def _build_decision(
    view: ViewModel, entry: LogEntry[Decision], illustrated_numbers: set[int], conflicting_numbers: set[int]
) -> Panel:
    decision, figures = entry.event, []
    if decision.candidate and entry.number in illustrated_numbers:
        figures = [view.figures.build_reference(match) for match in decision.candidate.references[:MAX_PHOTOGRAPHS]]
    conflict = Text("Another hotel also stands confirmed for this.", "warning")
    facts: dict[str, Content | None] = {
        "Concerning": _build_subjects(view, view.decisions.find_subjects(decision), decision.subject),
        "Conflict": conflict if entry.number in conflicting_numbers else None,
        "Note": build_paragraphs(decision.note),
        "Found at": describe_candidate_source(decision),
        "Its photographs": Row(figures, [22] * len(figures)) if figures else None,
        "Recorded": format_log_reference(entry),
    }
    return Panel("examiner", statements.describe_decision(entry), build_facts(facts))


def _build_replaced_decision(view: ViewModel, entry: LogEntry[Decision]) -> Panel:
    panel = _build_decision(view, entry, set(), set())
    return Panel("examiner", f"No longer stands. {panel.title}", panel.body)


def _build_note(view: ViewModel, entry: LogEntry[Note]) -> Panel:
    note = entry.event
    facts: dict[str, Content | None] = {
        "Concerning": _build_subjects(view, view.decisions.find_subjects(note), note.subject),
        "Gallery id": escape_name(note.hotel_id or ""),
        "Note": build_paragraphs(note.text),
        "Recorded": format_log_reference(entry),
    }
    return Panel("examiner", f"Note by {format_examiner(entry.examiner)}.", build_facts(facts))


def _build_mask(view: ViewModel, entry: LogEntry[Mask]) -> Panel:
    facts: dict[str, Content | None] = {
        "Concerning": _build_picture(view, entry.event.picture),
        "Mask's SHA-256": build_digest(entry.event.sha256 or ""),
        "Recorded": format_log_reference(entry),
    }
    percent = formatting.format_percent(entry.event.ignored)
    return Panel(
        "examiner", f"{percent} of a picture painted out by {format_examiner(entry.examiner)}.", build_facts(facts)
    )


def _build_search(view: ViewModel, entry: LogEntry[Search]) -> Panel:
    search, index = entry.event, view.head.index
    lead_note = escape_prose(search.lead_note) if search.lead_note else []
    facts: dict[str, Content | None] = {
        "Searched with": [
            [
                _build_picture(view, probe.picture),
                [] if probe.segment is None else f"Only its part {probe.segment + 1}.",
                [] if probe.time is None else f"Only the frame at {probe.time:g} s.",
                f"Only {formatting.format_region(probe.region)}." if probe.region else [],
                ["Under the examiner's mask:", build_digest(probe.mask)] if probe.mask else [],
            ]
            for probe in search.probes
        ],
        "Narrowed": statements.describe_narrowing(search.narrowing) if search.narrowing else None,
        "Another index": None if index and index.digest == search.index else build_digest(search.index),
        "Result": [statements.describe_finding(search), lead_note, build_candidate_list(search.candidates)],
        "Recorded": format_log_reference(entry),
    }
    return Panel("examiner", f"Search by {format_examiner(entry.examiner)}.", build_facts(facts))


def _build_picture(view: ViewModel, sha256: str) -> Content:
    return _build_subjects(view, view.subjects.by_decision_key.get(sha256, ()), sha256)


def _build_subjects(view: ViewModel, subjects: Sequence[Subject], decision_key: str) -> Content:
    """Name `subjects`, or print `decision_key` if the report has no subject with that key."""
    lines: list[Content] = []
    for subject in subjects:
        link, name = view.cite_finding(subject), view.format_subject(subject)
        name += "" if subject.is_group else f", {escape_path(subject.paths[subject.item_index])}"
        lines.append(Text(f"{link.text}: {name}", link=link.link) if link else name)
    return lines if subjects and subjects[0].is_group else [lines, build_digest(escape_name(decision_key))]
