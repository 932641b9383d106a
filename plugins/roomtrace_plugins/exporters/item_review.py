"""The examiner's review by item, for the formats that have one record for each file."""

from collections import defaultdict

from roomtrace import Item
from roomtrace.custody import Decision, Dossier, LogEntry, Note
from roomtrace_plugins.exporters.formatting import format_examiner, format_segment
from roomtrace_plugins.exporters.statements import describe_decision


class ItemReview:
    """The current decisions and the notes of `dossier`, by item index. All text is unescaped."""

    def __init__(self, dossier: Dossier) -> None:
        self.decisions: dict[int, list[LogEntry[Decision]]] = defaultdict(list)
        self.notes: dict[int, list[LogEntry[Note]]] = defaultdict(list)
        for entry in dossier.review.decisions:
            for index in list_item_indices(dossier, entry.event):
                self.decisions[index].append(entry)
        for note in dossier.review.notes:
            for index in list_item_indices(dossier, note.event):
                self.notes[index].append(note)

    def describe_decisions(self, index: int, item: Item) -> list[str]:
        return [
            _join_words(_describe_scope(entry.event, item), describe_decision(entry, str), entry.event.note)
            for entry in self.decisions.get(index, ())
        ]

    def describe_notes(self, index: int, item: Item) -> list[str]:
        return [
            _join_words(
                _describe_scope(entry.event, item),
                f"Note by {format_examiner(entry.examiner, str)}",
                f"on hotel {entry.event.hotel_id}" if entry.event.hotel_id else "",
                f"(no decision): {entry.event.text}",
            )
            for entry in self.notes.get(index, ())
        ]


def list_item_indices(dossier: Dossier, event: Decision | Note) -> list[int]:
    """Return the indices of the items that `event` applies to."""
    if isinstance(event, Decision):
        files = dossier.decisions.find_files(event)
    else:
        subjects = dossier.decisions.find_subjects(event)
        files = [file for subject in subjects for file in dossier.subjects.list_files(subject)]
    return sorted({index for file in files for index in file.paths})


def _describe_scope(event: Decision | Note, item: Item) -> str:
    if event.subject == item.group:
        return f"For group {item.group}:"
    if event.segment is not None and event.segment < len(item.segments):
        return f"For {format_segment(item, event.segment)}:"
    return ""


def _join_words(*parts: str) -> str:
    return " ".join(" ".join(parts).split())
