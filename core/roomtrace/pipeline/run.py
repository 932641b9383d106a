"""A run: entries in, a sealed report directory out."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from roomtrace.analysis.analyst import Analyst
from roomtrace.analysis.grouping import build_case_groups
from roomtrace.custody.keys import check_key
from roomtrace.custody.run_directory import RunDirectory, check_output_directory
from roomtrace.custody.run_masks import pack_masks
from roomtrace.custody.user_config import UserConfig
from roomtrace.errors import SystemFaultError
from roomtrace.execution.process_worker import Worker
from roomtrace.execution.worker_pool import DEFAULT_TIMEOUT_SECONDS, ProgressCallback, WorkerPool
from roomtrace.ingest.known_hashes import KnownHashes
from roomtrace.method import Codes
from roomtrace.pipeline import journal
from roomtrace.pipeline.entry_processor import EntryProcessor
from roomtrace.pipeline.evidence_worker import EvidenceWorker
from roomtrace.pipeline.run_state import RunState
from roomtrace.preprocessing.masks import MaskDirectory
from roomtrace.records.base import unescape_surrogates
from roomtrace.records.evidence import Entry, Hashes
from roomtrace.records.findings import Finding, Group, Reference
from roomtrace.records.items import Item, build_item
from roomtrace.records.provenance import SCHEMA_VERSION, ReportHeader
from roomtrace.records.settings import Case, Settings, validate_input
from roomtrace.report import provenance
from roomtrace.report.reader import Report
from roomtrace.report.summary import NOTICE
from roomtrace.report.writer import ReportWriter
from roomtrace.versions import get_versions

EMPTY_CASE = Case()
CUT_SHORT_REASON = "the run was cut short before it was examined"


class Run:
    """Accepts entries from any thread, examines them in a worker pool, and ends by writing the report into `out`.

    `sources` name the evidence; `Entry.source` indexes them. `on_item` is called with each item once it is
    checkpointed, without its group. With `keep_items`, a resumed run keeps its earlier items, for a host that cannot
    send every file again; a file that is sent again replaces its item. The other parameters are
    those of `match`.
    """

    def __init__(
        self,
        out: Path,
        sources: Sequence[str],
        settings: Settings,
        *,
        case: Case = EMPTY_CASE,
        key: Path | None = None,
        jobs: int | None = None,
        scheduler: str | None = None,
        time_limit: float = DEFAULT_TIMEOUT_SECONDS,
        progress: ProgressCallback | None = None,
        grouping_progress: ProgressCallback | None = None,
        on_item: Callable[[Item], None] | None = None,
        keep_items: bool = False,
    ) -> None:
        check_output_directory(out)
        check_key(key)
        settings, self._config = validate_input(settings), UserConfig(validate_input(case), key)
        self.analyst = Analyst(settings)
        self.settings = provenance.resolve_settings(settings, self.analyst)
        self._sources, self._timeout_seconds, self._local_jobs = tuple(sources), time_limit, jobs
        self._progress, self._grouping_progress, self._on_item = progress, grouping_progress, on_item
        self._state = RunState()
        self._load_inputs()
        self._lock = threading.Lock()
        self._pending_entries: dict[int, Entry] = {}  # By `id`, because two entries may be equal.
        self._done_count = 0
        with ExitStack() as resources:
            handler_factory = partial(EvidenceWorker, self.settings)
            self._pool = resources.enter_context(WorkerPool(handler_factory, jobs, scheduler, self._get_shared_paths()))
            self._directory = resources.enter_context(RunDirectory(out, self._get_fingerprint(), journal.SCHEMA))
            self._journal = journal.Journal(self._directory.store, keep_items)
            resources.pop_all()
        self._processor = EntryProcessor(self._journal, time_limit, self, list(self.analyst.method_spec.files.values()))
        self.jobs = len(self._pool.workers)

    def add_entries(self, entries: Sequence[Entry], first: bool = False) -> None:
        """Queue `entries`, at the front if `first` is set, or raise the exception that has stopped the run."""
        with self._lock:
            self._pending_entries.update((id(entry), entry) for entry in entries)
        self._pool.submit_callbacks([partial(self._process_entry, entry) for entry in entries], first)

    def wait_until_idle(self) -> None:
        """Return when every entry so far is done, or raise the exception that has stopped the run."""
        self._pool.wait_until_idle()

    def finish(self, cut_short: bool = False, not_searched: Iterable[str] = (), cautions: Iterable[str] = ()) -> Report:
        """Write and seal the report. `not_searched` and `cautions` are a host's sentences for its summary.

        With `cut_short`, entries that are still queued are listed as skipped, and the report says so.
        """
        self._pool.close() if cut_short else self.wait_until_idle()
        if faults := self._processor.new_read_faults:
            raise SystemFaultError(
                f"{faults[0]}. Files with such faults: {len(faults):,}. "
                "If the resumed run fails on them again, it reports them as failed"
            )
        for entry in list(self._pending_entries.values()):
            skipped_entry = replace(entry, skip_reason=CUT_SHORT_REASON, reason_code="cut_short")
            self._processor.process_entry(self._pool.workers[0], skipped_entry)
        self._state.not_searched.update(not_searched)
        self._state.cautions.update(cautions)
        self._state.add_vectors(self._processor.room_codes)
        groups, group_ids = self._group_rooms()
        mask_hashes = self._write_report(groups, group_ids, cut_short)
        self._seal_report(groups, pack_masks(self._journal.iter_masks(mask_hashes)) | self._state.to_attachments())
        return Report(self._directory.path)

    def is_known_file(self, hashes: Hashes) -> bool:
        return hashes in self._known_hashes

    def find_mask(self, entry: Entry, sha256: str) -> bytes | None:
        return self._masks.read_mask(entry.path, sha256) if self._masks else None

    def find_reused_suffixes(self, key: str) -> Sequence[str] | None:
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._pool.close()
        self._directory.close()

    def _load_inputs(self) -> None:
        """Read the files that the settings name, before anything is written."""
        self._masks = MaskDirectory(Path(self.settings.masks)) if self.settings.masks else None
        self._known_hashes = KnownHashes.from_files(map(Path, self.settings.known_hashes))

    def _get_fingerprint(self) -> object:
        """Return everything that determines the findings. Only a run with an equal fingerprint may resume this one."""
        return self._sources, self.settings, get_versions()

    def _get_shared_paths(self) -> list[Path]:
        return [Path(unescape_surrogates(source)) for source in self._sources]

    def _process_entry(self, entry: Entry, worker: Worker[EvidenceWorker]) -> None:
        item, result = self._processor.process_entry(worker, entry)
        members = result.listing.members if result.listing else ()
        with self._lock:
            self._pending_entries.pop(id(entry), None)
            self._state.not_searched.update(result.listing.unsearched_areas if result.listing else ())
            self._done_count += 1
            if self._progress:
                self._progress(self._done_count, self._done_count + len(self._pending_entries) + len(members))
        if members:
            self.add_entries(members, first=True)
        if item and self._on_item:
            self._on_item(self._build_item(item, {}))

    def _get_finding(self, key: str) -> Finding:
        return self._journal.get_finding(key)

    def _group_rooms(self) -> tuple[list[Group], dict[str, str]]:
        """Return the groups, and the group id of each grouped finding key."""
        return self._cluster_rooms(self._processor.room_codes)

    def _cluster_rooms(self, room_codes: Mapping[str, Sequence[Codes]]) -> tuple[list[Group], dict[str, str]]:
        self._pool.close()  # Clustering runs on threads of this process, and needs the workers' memory.
        return build_case_groups(self.analyst, room_codes, self._get_finding, self._local_jobs, self._grouping_progress)

    def _iter_items(self, group_ids: Mapping[str, str]) -> Iterator[Item]:
        return (self._build_item(item, group_ids) for item in self._journal.iter_items())

    def _build_item(self, item: journal.JournalItem, group_ids: Mapping[str, str]) -> Item:
        finding = self._get_finding(item.key).limit_candidates(self.settings.query.top)
        return build_item(replace(item.occurrence, group=group_ids.get(item.key)), finding)

    def _write_report(self, groups: Sequence[Group], group_ids: Mapping[str, str], cut_short: bool) -> set[str | None]:
        """Write the report, and return the SHA-256 of each mask that its items cite."""
        mask_hashes, directory = set(), self._directory
        self._state.suffixes |= self._processor.suffixes_by_format
        with ReportWriter(directory.path) as writer:
            for item in self._iter_items(group_ids):
                writer.add_item(item)
                mask_hashes.add(item.mask_sha256)
            method = provenance.describe_method(self.analyst)
            index = provenance.describe_index(self.analyst.index) if self.analyst.index else None
            run = provenance.describe_run(
                directory.start_time,
                directory.resume_count,
                self._sources,
                self.settings,
                self.jobs,
                self._timeout_seconds,
                cut_short,
            )
            cautions = *sorted(self._state.cautions), *self._iter_cautions()
            header = ReportHeader(
                schema_version=SCHEMA_VERSION,
                notice=NOTICE,
                case=self._config.case,
                run=run,
                method=method,
                index=index,
                known_hashes=self._known_hashes.lists,
                summary=writer.summary.build_summary(
                    run, method.calibration, index, cautions, self._state.not_searched
                ),
                findings_digest=writer.digest.compute_hexdigest(groups),
                groups=tuple(groups),
                references=writer.write_references(groups, self._list_review_references(), self._find_reference),
            )
            writer.write_report(self._complete_header(header))
        return mask_hashes

    def _complete_header(self, header: ReportHeader) -> ReportHeader:
        return header

    def _list_review_references(self) -> list[str]:
        """Return the SHA-256 of the reference photographs that the custody log will cite."""
        return []

    def _seal_report(self, groups: Sequence[Group], attachments: Mapping[str, bytes]) -> None:
        self._directory.seal(self._config, attachments)

    def _find_reference(self, sha256: str) -> tuple[Reference, bytes | None] | None:
        index = self.analyst.index
        if index and (row := index.find_row(sha256)) is not None:
            return index.get_reference(row), index.get_thumbnail(row)
        return None

    def _iter_cautions(self) -> Iterator[str]:
        if self._masks and self._masks.unused_paths:
            yield f"Masks that were not used, because their paths mirror no file's: {len(self._masks.unused_paths):,}."
        if ungrouped_count := len(self._journal.get_room_keys() - self._processor.room_codes.keys()):
            yield f"Rooms that could not be grouped, because they were examined before a restart: {ungrouped_count:,}."
