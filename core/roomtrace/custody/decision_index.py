"""The examiner's current decisions, resolved to the subjects of a report."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from roomtrace.custody.events import Decision, LogEntry, Note, Verdict
from roomtrace.report.subjects import Subject, SubjectIndex

_VERDICT_PRECEDENCE: tuple[Verdict, ...] = ("confirmed", "open", "rejected")


class ReviewStatus(NamedTuple):
    verdict: Verdict | None = None  # None: undecided. Rejecting another hotel does not decide the lead.
    decision: LogEntry[Decision] | None = None  # The entry that gives `verdict`.
    partial: bool = False  # `verdict` covers only some files of a group, or another segment than the file's strongest.
    confirmed_hotel_ids: tuple[str, ...] = ()  # More than one is a conflict.
    decisions: tuple[LogEntry[Decision], ...] = ()  # Every entry that concerns the subject, confirmed ones first.


class DecisionIndex:
    """Maps `decisions`, normally `Review.decisions`, to subjects, in time linear in their number.

    A decision concerns the subject that it names and, unless that subject is listed itself, its ancestors.

    Attributes:
        statuses: By `Subject.key`, for the subjects that at least one decision concerns.
    """

    def __init__(self, subjects: SubjectIndex, decisions: Iterable[LogEntry[Decision]]) -> None:
        self._subjects = subjects
        concerning: dict[str, dict[int, LogEntry[Decision]]] = defaultdict(dict)
        for entry in sorted(decisions, key=lambda entry: _VERDICT_PRECEDENCE.index(entry.event.verdict)):
            for named_subject in self.find_subjects(entry.event):
                for subject in self._iter_concerned_subjects(named_subject):
                    concerning[subject.key][entry.number] = entry
        self.statuses = {
            key: self._build_status(subjects.by_key[key], tuple(entries.values()))
            for key, entries in concerning.items()
        }

    def get_status(self, subject: Subject) -> ReviewStatus:
        return self.statuses.get(subject.key) or ReviewStatus()

    def find_subjects(self, event: Decision | Note) -> list[Subject]:
        """Return the group, files or segments that `event` names."""
        subjects = [
            subject
            for subject in self._subjects.by_decision_key.get(event.subject, ())
            if subject.is_group or event.is_about(event.subject, subject.mask_sha256)
        ]
        if event.segment is None:
            return subjects
        return [file.segments[event.segment] if event.segment < len(file.segments) else file for file in subjects]

    def find_files(self, decision: Decision) -> list[Subject]:
        """Return the files or segments that `decision` applies to.

        A decision on a group excludes members that are listed apart, and members with a decision of their own on the
        same hotel and another verdict.
        """
        return [
            file
            for subject in self.find_subjects(decision)
            for file in self._subjects.list_files(subject)
            if not (subject.is_group and self._is_overridden(decision, file))
        ]

    def _is_overridden(self, decision: Decision, member: Subject) -> bool:
        events = (entry.event for entry in self.get_status(member).decisions)
        return any(event.hotel_id == decision.hotel_id and event.verdict != decision.verdict for event in events)

    def _iter_concerned_subjects(self, subject: Subject) -> Iterator[Subject]:
        yield subject
        if not self._subjects.is_listed(subject) and (parent := self._subjects.get_parent(subject)):
            yield from self._iter_concerned_subjects(parent)

    def _build_status(self, subject: Subject, entries: tuple[LogEntry[Decision], ...]) -> ReviewStatus:
        lead_hotel_ids = (None, *subject.best.hotel_ids[:1])
        decisive = [
            entry for entry in entries if entry.event.verdict != "rejected" or entry.event.hotel_id in lead_hotel_ids
        ]
        if not decisive:
            return ReviewStatus(decisions=entries)
        verdict = decisive[0].event.verdict
        agreeing = [entry for entry in decisive if entry.event.verdict == verdict]
        first = min(agreeing, key=lambda entry: entry.event.subject != subject.decision_key)
        hotel_ids = dict.fromkeys(entry.event.hotel_id for entry in agreeing if verdict == "confirmed")
        same_hotel = [entry.event for entry in entries if entry.event.hotel_id == first.event.hotel_id]
        partial = any(event.verdict != verdict for event in same_hotel) or self._is_partial(subject, same_hotel)
        return ReviewStatus(verdict, first, partial, tuple(filter(None, hotel_ids)), entries)

    def _is_partial(self, subject: Subject, decisions: Sequence[Decision]) -> bool:
        named = [named_subject for decision in decisions for named_subject in self.find_subjects(decision)]
        keys = {named_subject.key for named_subject in named}
        if subject.key in keys:
            return False
        if subject.is_group:
            return any(file.key not in keys for file in self._subjects.list_files(subject))
        return all(segment.hotel_ids[:1] != subject.hotel_ids[:1] for segment in named)
