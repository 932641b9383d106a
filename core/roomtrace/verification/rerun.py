"""Repeating a report's analysis in a temporary directory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import override

from msgspec.structs import replace

from roomtrace.custody.log import CustodyLog
from roomtrace.custody.run_masks import RunMasks
from roomtrace.ingest.reader import locate_entry
from roomtrace.pipeline.run import Run
from roomtrace.records.evidence import Entry, Hashes
from roomtrace.records.host_case import EvidenceLocation
from roomtrace.records.items import FileAddress, Item, get_file_address
from roomtrace.records.provenance import Provenance
from roomtrace.records.settings import Settings
from roomtrace.report.reader import Report
from roomtrace.verification.finding_comparison import compare_findings
from roomtrace.verification.result import Verification


class _RepeatedRun(Run):
    """Takes the masks from `log`, and the known files from `report`, so that neither of their files is needed."""

    def __init__(
        self,
        directory: Path,
        report: Report,
        log: CustodyLog,
        settings: Settings,
        jobs: int | None,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self._known_sha256s: set[str] = set()
        self._logged_masks: dict[FileAddress, bytes | None] = {}
        self._recorded_paths: dict[FileAddress, str] = {}
        if report.head.schema_version == "1":  # Its log holds no masks, and it decoded some ZIP names differently.
            self._recorded_paths = {get_file_address(item): item.path for item in report if item.mask_sha256}
            settings = replace(settings, analysis_version=1)
        else:
            settings, masks = replace(settings, masks=None, known_hashes=()), RunMasks(log)
            for item in (item for item in report if not item.carried_over):
                if item.hashes and item.reason_code == "known_hash":
                    self._known_sha256s.add(item.hashes.sha256)
                if item.mask_sha256:
                    self._logged_masks[get_file_address(item)] = masks.read_mask(item.mask_sha256)
        super().__init__(directory, (), settings, jobs=jobs, time_limit=report.head.run.time_limit, progress=progress)

    @override
    def is_known_file(self, hashes: Hashes) -> bool:
        return hashes.sha256 in self._known_sha256s

    @override
    def find_mask(self, entry: Entry, sha256: str) -> bytes | None:
        address = get_file_address(entry)
        recorded_entry = replace(entry, path=self._recorded_paths.get(address, entry.path))
        return super().find_mask(recorded_entry, sha256) or self._logged_masks.get(address)


def rerun_analysis(
    report: Report,
    log: CustodyLog,
    locations: Sequence[EvidenceLocation | None],
    settings: Settings,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Verification:
    """Examine the report's files again, at `locations` and with `settings`, and compare the findings."""
    entries = []
    for item in report:
        if item.carried_over or item.containers:
            continue
        if (location := locations[item.source]) is None:
            return Verification(notes=["The analysis was not repeated, because evidence is missing."])
        if entry := locate_entry(item, location) if item.hashes else _build_unread_entry(item):
            entries.append(replace(entry, expected_sha256=None))
    with ExitStack() as resources:
        directory = Path(resources.enter_context(TemporaryDirectory(prefix="roomtrace-rerun-")))
        with _RepeatedRun(directory, report, log, settings, jobs, progress) as run:
            run.add_entries(entries)
            repeated = resources.enter_context(run.finish())
        result = Verification(notes=list(_iter_version_notes(report.head.run, repeated.head.run)))
        if known_count := report.head.summary.known_file_count:
            result.notes.append(f"Files skipped as known, and so not analysed by the rerun either: {known_count:,}.")
        if report.head.method.files != repeated.head.method.files:
            result.faults.append("Rerun: the method's model or parameters are not the ones that the report cites.")
        result.merge_result(compare_findings(report, repeated))
    return result


def _build_unread_entry(item: Item) -> Entry:
    """There is nothing to repeat for a file that was never read, but the findings digest covers it."""
    return Entry(
        item.path,
        item.size,
        item.source,
        origin=item.origin,
        skip_reason=item.reason if item.status == "skipped" else None,
        failure_reason=item.reason,
        reason_code=None if item.reason_code == "read_fault" else item.reason_code,
    )


def _iter_version_notes(original: Provenance, repeated: Provenance) -> Iterator[str]:
    before, after = original.plugins | original.versions, repeated.plugins | repeated.versions
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            yield f"The rerun had {name} {after.get(name, 'absent')}, where the report had {before.get(name, 'none')}."
