"""Decisions and notes, and the subjects that they concern."""

from collections.abc import Iterable

from msgspec.structs import replace

from roomtrace import Candidate, RoomtraceError, Subject, SubjectIndex
from roomtrace.custody import UNMASKED_VARIANT, Decision, DecisionIndex, LogEntry, Note, Review, Search
from roomtrace_integrations.review.reference_store import ReferenceStore
from roomtrace_integrations.review.requests import ConflictError, DecisionRequest, NoteRequest, NotFoundError
from roomtrace_integrations.review.review_store import ReviewStore
from roomtrace_integrations.review.subject_text import format_candidate


class DecisionService:
    def __init__(self, subjects: SubjectIndex, store: ReviewStore, references: ReferenceStore) -> None:
        self._subjects, self._store, self._references = subjects, store, references
        self._cached_index: tuple[Review, DecisionIndex] | None = None

    def get_subject(self, key: str) -> Subject:
        if key not in self._subjects.by_key:
            raise NotFoundError(f"The report has no group, item or segment {key}.")
        return self._subjects.by_key[key]

    def get_decision_index(self) -> DecisionIndex:
        with self._store.lock:
            review = self._store.read_review()
            if self._cached_index is None or self._cached_index[0] is not review:
                self._cached_index = review, DecisionIndex(self._subjects, review.decisions)
            return self._cached_index[1]

    def select_own_entries[E: (Decision, Note)](
        self, subject: Subject, entries: Iterable[LogEntry[E]]
    ) -> list[LogEntry[E]]:
        """Return those of `entries` that name `subject` itself, not its group, members or segments."""
        return [
            entry
            for entry in entries
            if entry.event.is_about(subject.decision_key, subject.mask_sha256)
            and entry.event.segment == subject.segment_index
        ]

    def list_confirmations(self, subject: Subject) -> list[LogEntry[Decision]]:
        """Return the confirmed hotels of `subject`, of what it represents, and of what represents it."""
        decision_index = self.get_decision_index()
        entries = list(decision_index.get_status(subject).decisions)
        while not self._subjects.is_listed(subject) and (parent := self._subjects.get_parent(subject)):
            entries += self.select_own_entries(parent, decision_index.get_status(parent).decisions)
            subject = parent
        return [entry for entry in entries if entry.event.verdict == "confirmed" and entry.event.candidate]

    def list_searches(self, subject: Subject) -> list[LogEntry[Search]]:
        """Return the searches that have `subject`, or a member of it, among their inputs."""
        hashes = {subject.decision_key, *(member.decision_key for member in subject.members)}
        return [
            entry
            for entry in self._store.read_review().searches
            if any(
                query.picture in hashes and subject.segment_index in (None, query.segment)
                for query in entry.event.probes
            )
        ]

    def save_decision(self, request: DecisionRequest) -> LogEntry[Decision] | LogEntry[Note]:
        """Log a verdict. If the examiner's own verdict is unchanged, only a new `request.note` is logged, as a note.

        Raises `ConflictError` if another hotel is confirmed and `request.other_confirmations` is None.
        """
        subject, note = self.get_subject(request.key), request.note.strip()
        candidate = self._find_candidate(subject, request)
        decision_key, variant = self._identify_subject(subject)
        search = request.search if candidate else None
        decision = Decision(decision_key, request.verdict, candidate, note, search, subject.segment_index, variant)
        with self._store.lock:
            if current := self._find_repeated_decision(subject, decision, request.examiner):
                if note in ("", current.event.note):
                    return current
                return self.save_note(NoteRequest(request.key, request.examiner, note, request.hotel_id))
            if decision.verdict == "confirmed" and candidate:
                self._resolve_conflicts(subject, candidate, request)
            hashes = [match.sha256 for match in candidate.references] if candidate else []
            thumbnails = self._references.collect_uncited_thumbnails(hashes)
            return self._store.append_event(decision, request.examiner, thumbnails)

    def save_note(self, request: NoteRequest) -> LogEntry[Note]:
        subject = self.get_subject(request.key)
        decision_key, variant = self._identify_subject(subject)
        note = Note(decision_key, request.hotel_id, request.text.strip(), subject.segment_index, variant)
        return self._store.append_event(note, request.examiner)

    def _identify_subject(self, subject: Subject) -> tuple[str, str | None]:
        """Return the values of `Decision.subject` and `Decision.variant` for `subject`."""
        if subject.decision_key is None:
            raise RoomtraceError("This file could not be read, so it has no hash to record a decision or note under.")
        has_variants = len({copy.mask_sha256 for copy in self._subjects.by_decision_key[subject.decision_key]}) > 1
        return subject.decision_key, (subject.mask_sha256 or UNMASKED_VARIANT) if has_variants else None

    def _find_candidate(self, subject: Subject, request: DecisionRequest) -> Candidate | None:
        """Read the candidate from the report or the log, so that a request cannot cite a score that was never given."""
        if request.hotel_id is None:
            return None
        if request.search is None:
            candidates = list(self._subjects.get_ranked(subject).candidates)
        else:
            searches = (entry.event for entry in self.list_searches(subject) if entry.number == request.search)
            candidates = [candidate for search in searches for candidate in search.candidates]
        # A hotel that was decided on before stays available: its ranking may be that of a previous report.
        earlier = self.select_own_entries(subject, self._store.read_review().decisions)
        candidates += [entry.event.candidate for entry in earlier if entry.event.candidate]
        for candidate in candidates:
            if candidate.hotel_id == request.hotel_id:
                return candidate
        raise NotFoundError(f"Hotel {request.hotel_id} is not in that ranking.")

    def _find_repeated_decision(self, subject: Subject, decision: Decision, examiner: str) -> LogEntry[Decision] | None:
        expected = decision.hotel_id, decision.verdict, examiner.strip()
        for entry in self.select_own_entries(subject, self._store.read_review().decisions):
            if (entry.event.hotel_id, entry.event.verdict, entry.examiner) == expected:
                return entry
        return None

    def _resolve_conflicts(self, subject: Subject, candidate: Candidate, request: DecisionRequest) -> None:
        conflicts = [entry for entry in self.list_confirmations(subject) if entry.event.hotel_id != candidate.hotel_id]
        if conflicts and request.other_confirmations is None:
            sentences = (
                f"{entry.examiner} confirmed {format_candidate(entry.event.candidate)} in entry {entry.number}."
                for entry in conflicts
                if entry.event.candidate
            )
            raise ConflictError(f"{' '.join(sentences)} You are now confirming {format_candidate(candidate)}.")
        if request.other_confirmations == "reopen":
            for entry in conflicts:
                self._store.append_event(replace(entry.event, verdict="open", note=""), request.examiner)
