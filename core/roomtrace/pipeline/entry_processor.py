"""Processing of one entry in the main process: through a worker, and into the journal."""

import logging
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Protocol

from msgspec.structs import replace

from roomtrace.analysis.analyst import Analysis
from roomtrace.errors import ReadFaultError, Unreadable
from roomtrace.execution.process_worker import Worker
from roomtrace.execution.worker_pool import compute_timeout
from roomtrace.ingest.container_listing import ContainerListing, build_error_finding
from roomtrace.ingest.local_files import read_file_stamp
from roomtrace.method import Codes
from roomtrace.pipeline.evidence_worker import EvidenceWorker, ReadResult
from roomtrace.pipeline.journal import Journal, JournalItem, build_finding_key
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Entry, Hashes
from roomtrace.records.findings import Finding
from roomtrace.records.items import FileOccurrence

KNOWN_FILE_FINDING = Finding(
    status="skipped", reason="a known file: its hash is on the list of known hashes", reason_code="known_hash"
)
LOCK_STRIPE_COUNT = 4096

logger = logging.getLogger(__name__)


class RunInputs(Protocol):
    """What a run knows about a file before it is analysed."""

    def is_known_file(self, hashes: Hashes) -> bool:
        """Return whether the file is skipped as harmless."""

    def find_mask(self, entry: Entry, sha256: str) -> bytes | None:
        """Return the examiner's mask, a PNG, for `entry`, whose bytes have `sha256`."""

    def find_reused_suffixes(self, key: str) -> Sequence[str] | None:
        """If an earlier report has the finding with `key`, return its format's usual file name suffixes."""


@dataclass
class EntryProcessor:
    """Thread-safe. `required_paths` are the method's files: a failure is no finding if one of them has vanished."""

    journal: Journal
    base_timeout_seconds: float
    inputs: RunInputs
    required_paths: Sequence[Path]
    room_codes: dict[str, Sequence[Codes]] = field(default_factory=dict)  # By finding key. Never written to disk.
    new_read_faults: list[ReadFaultError] = field(default_factory=list)  # Not seen in an earlier attempt.
    suffixes_by_format: dict[str, Sequence[str]] = field(default_factory=dict)
    _locks: dict[int, threading.Lock] = field(default_factory=dict)

    def process_entry(self, worker: Worker[EvidenceWorker], entry: Entry) -> tuple[JournalItem | None, ReadResult]:
        """Read and analyse `entry` on `worker`, and add its item to the journal, unless it lacks `expected_sha256`."""
        try:
            result = self._read_entry(worker, entry)
            if entry.expected_sha256 and entry.expected_sha256 != (result.hashes and result.hashes.sha256):
                return None, ReadResult(entry.size, None)
            if result.hashes and self.inputs.is_known_file(result.hashes):
                result = result._replace(listing=ContainerListing(KNOWN_FILE_FINDING))
            key, suffixes = self._find_or_analyse(worker, entry, result)
        except ReadFaultError as error:
            result = self._handle_read_fault(entry, error)
            if entry.expected_sha256:
                return None, result
            key, suffixes = self._find_or_analyse(worker, entry, result)
        warnings = result.warnings
        if suffixes and PurePosixPath(entry.path).suffix.lower() not in suffixes:
            warnings += (f"its name does not end in {suffixes[0]}, as its content would suggest",)
        occurrence = FileOccurrence(
            path=entry.path,
            source=entry.source,
            size=result.size,
            hashes=result.hashes,
            containers=entry.containers,
            origin=entry.origin,
            warnings=warnings,
        )
        self.journal.add_item(item := JournalItem(key, occurrence))
        return item, result

    def compute_read_timeout(self, entry: Entry) -> float:
        """To reach a member of a compressed stream, everything before it has to be read."""
        return compute_timeout(entry.size + sum(step.size for step in entry.containers), self.base_timeout_seconds)

    def _read_entry(self, worker: Worker[EvidenceWorker], entry: Entry) -> ReadResult:
        if entry.reason_code == "read_fault":
            raise ReadFaultError(f"{entry.path}: {entry.failure_reason}")
        if reason := entry.skip_reason or entry.failure_reason:
            finding = Finding(
                status="skipped" if entry.skip_reason else "failed", reason=reason, reason_code=entry.reason_code
            )
            return ReadResult(entry.size, None, ContainerListing(finding))
        timeout = self.compute_read_timeout(entry)
        try:
            result = worker.call_function(EvidenceWorker.read_entry, entry, timeout_seconds=timeout)
            if result.hashes and result.pending_listing_bytes:
                timeout = compute_timeout(result.pending_listing_bytes, timeout)
                listed = worker.call_function(EvidenceWorker.list_entry, entry, result.hashes, timeout_seconds=timeout)
                result = listed._replace(warnings=result.warnings)
        except Unreadable as error:
            listing = ContainerListing(build_error_finding(error))
            return ReadResult(entry.size, self._hash_failed_entry(worker, entry, timeout), listing)
        return result

    def _hash_failed_entry(self, worker: Worker[EvidenceWorker], entry: Entry, timeout: float) -> Hashes | None:
        """If it was a container's parser that failed, the file can still be hashed."""
        try:
            return worker.call_function(EvidenceWorker.hash_entry, entry, timeout_seconds=timeout)
        except Unreadable as error:
            if error.reason_code in ("timeout", "crash") and entry.local and not entry.containers:
                # No parser has run, so the storage or the machine is at fault.
                raise ReadFaultError(f"Cannot read {entry.local}: {error}") from error
            return None

    def _find_or_analyse(
        self, worker: Worker[EvidenceWorker], entry: Entry, result: ReadResult
    ) -> tuple[str, Sequence[str]]:
        """Ensure that the journal holds the entry's finding. Return its key, and its format's usual suffixes."""
        if result.listing:
            self._check_failure(entry, result.listing.finding)
            return self.journal.add_finding(result.listing.finding), ()
        hashes = result.hashes
        assert hashes
        mask = self.inputs.find_mask(entry, hashes.sha256)
        mask_sha256 = self.journal.add_mask(mask) if mask else None
        key = build_finding_key(hashes.sha256, mask_sha256)
        if (suffixes := self.inputs.find_reused_suffixes(key)) is not None:
            return key, suffixes
        with self._locks.setdefault(hash(key) % LOCK_STRIPE_COUNT, threading.Lock()):  # A copy waits for the first.
            stored = self.journal.find_status(key)
            # A room from an earlier attempt is described again, for grouping, because its codes are never stored.
            if stored and (stored.status != "room" or key in self.room_codes):
                return key, stored.suffixes
            timeout = compute_timeout(result.size, self.base_timeout_seconds)
            try:
                analysis = worker.call_function(
                    EvidenceWorker.analyse_entry, entry, hashes, mask, not stored, timeout_seconds=timeout
                )
            except Unreadable as error:
                analysis = Analysis(build_error_finding(error))
            self._check_failure(entry, analysis.finding)
            if not stored:  # A failure cites its mask too, which may have caused it.
                self.journal.add_finding(replace(analysis.finding, mask_sha256=mask_sha256), key, analysis.suffixes)
            if analysis.finding.format and analysis.suffixes:
                self.suffixes_by_format[analysis.finding.format] = analysis.suffixes
            if stored or analysis.finding.status == "room":
                self.room_codes[key] = analysis.codes
        return key, analysis.suffixes

    def _check_failure(self, entry: Entry, finding: Finding) -> None:
        """Raise `SystemFaultError` in place of a failure, if the evidence or a file of the method has vanished."""
        if finding.status == "failed":
            logger.debug("%s failed: %s", entry.path, finding.reason)
            is_on_disk = entry.local and finding.reason_code != "read_fault"
            for path in (*self.required_paths, *([Path(str(entry.local))] if is_on_disk else ())):
                read_file_stamp(path)

    def _handle_read_fault(self, entry: Entry, error: ReadFaultError) -> ReadResult:
        """A first fault stops the run, once the other files are done. One that recurs on resuming is a finding."""
        if not self.journal.record_read_fault(entry):
            if entry.opener:  # A host takes each answer as final, so this cannot wait for the end of the run.
                raise error
            self.new_read_faults.append(error)
        reason = escape_surrogates(f"reading it failed in two attempts of the run: {error}")
        finding = Finding(status="failed", reason=reason, reason_code="read_fault")
        return ReadResult(entry.size, None, ContainerListing(finding))
