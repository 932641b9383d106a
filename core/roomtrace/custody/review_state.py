"""The current state of the examiner's review, derived from the custody log."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Self, cast

from roomtrace.custody.events import (
    MASK_FILENAME,
    REDACTION_FILENAME,
    Comparison,
    Decision,
    Event,
    LogEntry,
    Mask,
    Note,
    Redaction,
    Search,
)
from roomtrace.custody.log import CustodyLog
from roomtrace.records.base import Area


@dataclass(frozen=True)
class Review:
    """The examiner's work, oldest first. It is separate from the automatic findings and never changes them."""

    log: CustodyLog = field(compare=False, repr=False)
    decisions: tuple[LogEntry[Decision], ...]  # The latest for each subject, segment and hotel.
    revised: tuple[LogEntry[Decision], ...]  # Those that a later decision replaced.
    notes: tuple[LogEntry[Note], ...]
    masks: tuple[LogEntry[Mask], ...]  # The latest for each picture, unless it was discarded.
    searches: tuple[LogEntry[Search], ...]
    comparisons: tuple[LogEntry[Comparison], ...]  # The latest for each pair of pictures, unless it was withdrawn.
    redactions: tuple[LogEntry[Redaction], ...]  # Approvals that no withdrawal or later mask has cancelled.

    @classmethod
    def from_log(cls, log: CustodyLog) -> Self:
        """Derive the state from the entries that `log` has read."""
        decisions = select_entries(log, Decision)
        current_numbers = _find_current_numbers(decisions)
        masks = {entry.event.picture: entry for entry in select_entries(log, Mask)}
        comparisons = {entry.event.key: entry for entry in select_entries(log, Comparison)}
        redactions = {entry.event.key: entry for entry in select_entries(log, Redaction)}
        return cls(
            log,
            decisions=tuple(entry for entry in decisions if entry.number in current_numbers),
            revised=tuple(entry for entry in decisions if entry.number not in current_numbers),
            notes=tuple(select_entries(log, Note)),
            masks=tuple(entry for entry in masks.values() if entry.event.sha256),
            searches=tuple(select_entries(log, Search)),
            comparisons=tuple(entry for entry in comparisons.values() if not entry.event.withdrawn),
            redactions=tuple(
                entry
                for (picture, *_), entry in redactions.items()
                if entry.event.sha256 and not (picture in masks and masks[picture].number > entry.number)
            ),
        )

    def __bool__(self) -> bool:
        return any((self.decisions, self.notes, self.masks, self.searches, self.comparisons, self.redactions))

    def find_mask(self, picture_sha256: str | None) -> LogEntry[Mask] | None:
        """Return the examiner's current mask of a picture."""
        return next((entry for entry in self.masks if entry.event.picture == picture_sha256), None)

    def find_redaction(
        self, picture_sha256: str, time: float | None = None, area: Area | None = None
    ) -> LogEntry[Redaction] | None:
        """Return the current approval to print a picture, the video frame at `time` seconds, or the panel at `area`."""
        return next((entry for entry in self.redactions if entry.event.key == (picture_sha256, time, area)), None)

    def find_comparisons(self, decision: Decision, member_hashes: Collection[str] = ()) -> list[LogEntry[Comparison]]:
        """Return the comparisons with the hotel of `decision`, of its picture or of its group's `member_hashes`."""
        return [
            entry
            for entry in self.comparisons
            if entry.event.hotel_id == decision.hotel_id
            and (entry.event.picture == decision.subject or entry.event.picture in member_hashes)
            and (decision.segment is None or entry.event.segment in (None, decision.segment))
        ]

    def find_conflicts(self) -> list[tuple[LogEntry[Decision], ...]]:
        """Return each set of current decisions that confirm different hotels for one subject or segment."""
        confirmations = defaultdict(list)
        for entry in self.decisions:
            if entry.event.verdict == "confirmed" and entry.event.candidate:
                confirmations[entry.event.subject, entry.event.variant, entry.event.segment].append(entry)
        return [tuple(entries) for entries in confirmations.values() if len(entries) > 1]

    def read_mask(self, entry: LogEntry[Mask]) -> bytes:
        """Return the PNG of `entry`. Raises `CustodyLogError` if its hash differs from the logged one."""
        return self.log.read_attachment(entry, MASK_FILENAME)

    def read_redaction(self, entry: LogEntry[Redaction]) -> bytes:
        """Return the PNG of `entry`. Raises `CustodyLogError` if its hash differs from the logged one."""
        return self.log.read_attachment(entry, REDACTION_FILENAME)

    def read_reference(self, entry: LogEntry[Comparison]) -> bytes | None:
        """Return the logged JPEG of a comparison's reference photograph.

        Returns None if the photograph is sensitive or is a copy of the evidence, which it would show unredacted.
        """
        if entry.event.automatic and entry.event.automatic.result == "identical":
            return None
        name = entry.event.reference.attachment_name
        holder = next((other for other in self.log.entries if name in other.files), None)
        return self.log.read_attachment(holder, name) if holder else None


def select_entries[E: Event](log: CustodyLog, event_type: type[E]) -> list[LogEntry[E]]:
    """Return the entries of `log` whose event is an `event_type`, oldest first."""
    return [cast(LogEntry[E], entry) for entry in log.entries if isinstance(entry.event, event_type)]


def _find_current_numbers(decisions: Iterable[LogEntry[Decision]]) -> set[int]:
    """Return the entry numbers of the latest decision for each subject, variant, segment and hotel."""
    numbers: dict[tuple[object, ...], int] = {}
    for entry in decisions:
        decision = entry.event
        key = decision.subject, decision.segment, decision.hotel_id
        numbers.pop((*key, None), None)  # A decision on one copy also replaces an earlier one on all copies.
        numbers[*key, decision.variant] = entry.number
    return set(numbers.values())
