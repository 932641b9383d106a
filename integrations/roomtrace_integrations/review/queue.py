"""The queue: the entries of the report's `SubjectIndex`, filtered and paged."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from roomtrace import Item, Report, Subject, SubjectIndex
from roomtrace.custody import DecisionIndex, ReviewStatus
from roomtrace_integrations.review.decision_service import DecisionService
from roomtrace_integrations.review.requests import PositionRequest, QueueRequest
from roomtrace_integrations.review.subject_text import format_candidate, format_segment, summarise_ranking

PAGE_SIZE = 100


class Queue:
    def __init__(self, report: Report, subjects: SubjectIndex, decisions: DecisionService) -> None:
        self._report, self._subjects, self._decisions = report, subjects, decisions
        self._changed_indices = {update.exhibit - 1 for update in report.head.updates}

    def list_rows(self, request: QueueRequest) -> dict[str, Any]:
        """Return one page of the filtered queue, and the total row count."""
        decision_index = self._decisions.get_decision_index()
        entries = self._filter_entries(request, decision_index)
        page = entries[request.page * PAGE_SIZE : (request.page + 1) * PAGE_SIZE]
        rows = [self._describe_row(subject, decision_index.get_status(subject)) for subject in page]
        if request.field == "path" and (text := request.text.strip().casefold()):
            for subject, row in zip(page, rows, strict=True):
                # A group that was found by a file's path opens at that file.
                if member := next((member for member in subject.members if _has_path(member, text)), None):
                    row["picture_key"] = member.key
                    row["subject_key"] = get_default_key(member, self._report[member.item_index])
        return {"total": len(entries), "rows": rows}

    def find_position(self, request: PositionRequest) -> dict[str, Any]:
        """Return the index of the row `request.key` in the filtered queue. If it is filtered out, its successor's."""
        subject = self._subjects.get_entry(self._decisions.get_subject(request.key))
        entries = self._filter_entries(request, self._decisions.get_decision_index())
        index = bisect_left(entries, self._entry_indices[subject.key], key=lambda entry: self._entry_indices[entry.key])
        return {"index": index, "listed": index < len(entries) and entries[index] is subject}

    def _filter_entries(self, request: QueueRequest, decision_index: DecisionIndex) -> Sequence[Subject]:
        entries = [subject for subject in self._subjects.entries if subject.status == request.status]
        if request.lead:
            # A copy of a gallery photograph is no lead to where the evidence was taken.
            entries = [
                subject
                for subject in entries
                if request.lead == ("none" if subject.best.is_gallery_copy else subject.best.lead)
            ]
        if request.decision:
            verdicts = {key: status.verdict for key, status in decision_index.statuses.items()}
            entries = [subject for subject in entries if (verdicts.get(subject.key) or "undecided") == request.decision]
        if request.changed:
            entries = list(filter(self._is_changed, entries))
        if text := request.text.strip().casefold():
            matches_text = self._build_text_predicate(text, request.field, decision_index)
            entries = [
                subject for subject in entries if matches_text(subject) or any(map(matches_text, subject.members))
            ]
        return entries

    def _build_text_predicate(self, text: str, field: str, decision_index: DecisionIndex) -> Callable[[Subject], bool]:
        if field == "path":
            return lambda subject: _has_path(subject, text)
        hotel_ids, depth = self._find_hotels(text, decision_index), 1 if field == "first" else None
        statuses = decision_index.statuses.items()
        confirmed_keys = {key for key, status in statuses if not hotel_ids.isdisjoint(status.confirmed_hotel_ids)}
        return lambda subject: (
            subject.key in confirmed_keys
            or not hotel_ids.isdisjoint(subject.hotel_ids[:depth])
            or any(not hotel_ids.isdisjoint(segment.hotel_ids[:depth]) for segment in subject.segments)
        )

    def _find_hotels(self, text: str, decision_index: DecisionIndex) -> set[str]:
        """Return the ids of the hotels whose id, name or chain is `text` or, if there is none, contains it.

        An exact match takes precedence, so that 39 does not find 391. Hotels that only a search ranked are included.
        """
        fields = {hotel.id: (hotel.id, hotel.name, hotel.chain) for hotel in self._subjects.hotels.values()}
        for status in decision_index.statuses.values():
            for candidate in filter(None, (entry.event.candidate for entry in status.decisions)):
                fields[candidate.hotel_id] = candidate.hotel_id, candidate.name, candidate.chain
        terms = {hotel_id: [value.casefold() for value in values if value] for hotel_id, values in fields.items()}
        exact_matches = {hotel_id for hotel_id, values in terms.items() if text in values}
        return exact_matches or {hotel_id for hotel_id, values in terms.items() if text in "\n".join(values)}

    def _is_changed(self, subject: Subject) -> bool:
        return any(not self._changed_indices.isdisjoint(file.paths) for file in self._subjects.list_files(subject))

    def _describe_row(self, subject: Subject, status: ReviewStatus) -> dict[str, Any]:
        """`lead` and `summary` come from one ranking, so a lead is never displayed beside another hotel."""
        best = subject.best
        file = self._subjects.list_files(subject)[:1] if best.is_group else [best]
        item_index = (file or subject.members)[0].item_index
        item = self._report[item_index]
        ranked = item if best.key == str(item_index) else self._subjects.get_ranked(best)
        segment_index = subject.segment_index
        return {
            "key": subject.key,
            "group_key": subject.key if subject.is_group else subject.group_id,
            "picture_key": str(item_index),
            "subject_key": get_default_key(best, item),
            "member_count": len(subject.members),
            "segment_label": format_segment(item, segment_index),
            "path": item.path,
            "palette": (item if segment_index is None else item.segments[segment_index]).palette,
            "lead": ranked.lead if ranked.candidates else None,
            "is_gallery_copy": best.is_gallery_copy,
            "summary": summarise_ranking(ranked),
            "changed": self._is_changed(subject),
            "status": describe_status(status),
        }

    @cached_property
    def _entry_indices(self) -> dict[str, int]:
        return {subject.key: index for index, subject in enumerate(self._subjects.entries)}


def get_default_key(subject: Subject, item: Item) -> str:
    """Return the key of what the page opens for `subject`: for a file `item` with segments, the strongest segment."""
    return subject.segments[item.get_strongest_segment_index() or 0].key if subject.segments else subject.key


def describe_status(status: ReviewStatus) -> dict[str, Any]:
    candidate = status.decision.event.candidate if status.decision else None
    return {
        "verdict": status.verdict,
        "partial": status.partial,
        "confirmed_count": len(status.confirmed_hotel_ids),
        "hotel": format_candidate(candidate) if candidate else None,
    }


def _has_path(subject: Subject, text: str) -> bool:
    """Return whether the case-folded `text` is part of the path of any copy of `subject`."""
    return text in "\n".join(subject.paths.values()).casefold()
