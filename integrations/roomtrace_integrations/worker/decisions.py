"""The examiner's standing decisions on a report, by the ids that the host gave its files."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import msgspec

from roomtrace import Origin, Report, SubjectIndex, custody, unescape_surrogates
from roomtrace_integrations.worker.protocol import Decided, DecisionNote, FileDecision


class _ItemOrigin(msgspec.Struct):
    origin: Origin


def list_decisions(report_directory: Path, known_custody_hash: str | None) -> Decided:
    """Return the confirmations and rejections in the verified log, or none if it ends at `known_custody_hash`."""
    if known_custody_hash and known_custody_hash == custody.read_custody_hash(report_directory):
        return Decided(known_custody_hash, None)
    log = custody.load_verified_log(report_directory)
    decisions = _iter_decisions(custody.Review.from_log(log), *_index_items(report_directory, log.hashes[0]))
    return Decided(log.hashes[-1], tuple(decisions))


@lru_cache(1)
def _index_items(report_directory: Path, run_hash: str) -> tuple[SubjectIndex, list[str | None]]:
    """Return the subjects, and the host's id of each item. `run_hash` identifies the report in the cache's key."""
    with Report(report_directory) as report:
        return SubjectIndex(report), [item.origin.host_id for item in report.iter_as(_ItemOrigin)]


def _iter_decisions(
    review: custody.Review, subjects: SubjectIndex, host_ids: Sequence[str | None]
) -> Iterator[FileDecision]:
    decision_index = custody.DecisionIndex(subjects, review.decisions)
    notes_by_target = defaultdict(list)
    for note_entry in review.notes:
        note = note_entry.event
        notes_by_target[note.subject, note.variant, note.segment, note.hotel_id].append(note_entry)
    for entry in review.decisions:
        decision = entry.event
        indices = sorted({index for file in decision_index.find_files(decision) for index in file.paths})
        ids = tuple(unescape_surrogates(host_id) for index in indices if (host_id := host_ids[index]) is not None)
        if decision.verdict == "open" or not ids:
            continue
        is_group = decision_index.find_subjects(decision)[0].is_group
        note_entries = notes_by_target[decision.subject, decision.variant, decision.segment, decision.hotel_id]
        notes = [(entry.examiner, decision.note), *((note.examiner, note.event.text) for note in note_entries)]
        yield FileDecision(
            ids=ids,
            verdict=decision.verdict,
            candidate=decision.candidate,
            segment=decision.segment,
            group=decision.subject if is_group else None,
            examiner=entry.examiner,
            time=entry.time,
            notes=tuple(DecisionNote(examiner, text) for examiner, text in notes if text),
            entries=(entry.number, *(note.number for note in note_entries)),
        )
