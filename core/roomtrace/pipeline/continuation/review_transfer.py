"""Copying the examiner's review from the previous custody log into the new one."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from roomtrace.custody.events import Decision, ExportEvent, Note, ReviewEvent, RunEvent, Search
from roomtrace.custody.log import PUBLIC_KEY_FILENAME, CustodyLog
from roomtrace.records.findings import Group
from roomtrace.report.reader import Report


def copy_review(
    previous_log: CustodyLog, previous_report: Report, log: CustodyLog, groups: Sequence[Group], key: Path | None
) -> None:
    """Append each review entry of `previous_log` to `log`, with its own examiner, time and attachments.

    `groups` are those of the new report. Exports are not copied: they show the previous report.
    """
    new_members = {group.id: group.members for group in groups}
    changed_groups = {
        group.id: group.members for group in previous_report.head.groups if new_members.get(group.id) != group.members
    }
    own_decisions = {
        (entry.event.subject, entry.event.hotel_id)
        for entry in previous_log.entries
        if isinstance(entry.event, Decision)
    }
    new_numbers: dict[int | None, int] = {}
    for entry, custody_hash in zip(previous_log.entries, previous_log.hashes, strict=True):
        event = entry.event
        if isinstance(event, RunEvent | ExportEvent):
            continue
        names = [name for name in entry.files if name != PUBLIC_KEY_FILENAME]
        if isinstance(event, Decision):
            event = replace(event, search=new_numbers.get(event.search))
            names = names if previous_report.thumbnails_allowed else []  # They were never screened for people.
        files = {name: previous_log.read_attachment(entry, name) for name in names}
        for copied_event in _split_group_event(event, changed_groups, own_decisions):
            copied_entry = replace(entry, event=copied_event, copied_from=custody_hash)
            new_numbers[entry.number] = log.append_copy(copied_entry, key, files).number


def iter_cited_hashes(log: CustodyLog) -> Iterator[str]:
    """Yield the SHA-256 of each reference photograph that a decision or a search in `log` cites."""
    for entry in log.entries:
        if isinstance(event := entry.event, Decision | Search):
            candidates = event.candidates if isinstance(event, Search) else filter(None, [event.candidate])
            yield from (reference.sha256 for candidate in candidates for reference in candidate.references)


def _split_group_event(
    event: ReviewEvent, changed_groups: dict[str, tuple[str, ...]], own_decisions: set[tuple[str, str | None]]
) -> Iterable[ReviewEvent]:
    """A decision on a group must not spread to members that the examiner never saw, so it goes to the earlier ones.

    A member keeps a decision that was made on it alone.
    """
    if not isinstance(event, Decision | Note) or event.subject not in changed_groups:
        return [event]
    return [
        replace(event, subject=sha256)
        for sha256 in changed_groups[event.subject]
        if isinstance(event, Note) or (sha256, event.hotel_id) not in own_decisions
    ]
