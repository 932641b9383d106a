"""The two passes of a comparison over a worker pool: list the files of both sides, then compare every pair."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import asdict

from roomtrace.comparison.worker import ComparisonWorker, InputFile, PairBatch
from roomtrace.errors import ReadFaultError, RoomtraceError, SystemFaultError, Unreadable
from roomtrace.execution.worker_pool import ProgressCallback, WorkerPool, compute_timeout
from roomtrace.ingest.container_listing import ContainerListing, build_error_finding
from roomtrace.records.comparison import ComparedPair, PairResult
from roomtrace.records.evidence import Entry
from roomtrace.records.findings import Finding
from roomtrace.records.items import FileOccurrence, Item, build_item

MAX_PAIR_COUNT = 1_000_000  # About 14 hours of one core.
BATCH_FRAME_COUNT = 32  # A worker holds the features of so many questioned pictures, about 6 MB each.
SAME_BYTES_RESULT = PairResult(result="identical", score=100.0)

MaskLookup = Callable[[Entry, str], bytes | None]
"""Returns the examiner's mask, a PNG, for an entry whose bytes have the given SHA-256."""


@dataclass
class ComparedSide:
    """The files of one side, and the findings of those that were prepared, by index."""

    files: list[InputFile]
    findings: dict[int, Finding] = field(default_factory=dict)

    @property
    def pictures(self) -> dict[int, InputFile]:
        return {index: file for index, file in enumerate(self.files) if not file.listing}

    def build_items(self) -> tuple[Item, ...]:
        return tuple(
            build_item(_build_occurrence(file), file.listing.finding if file.listing else self.findings[index])
            for index, file in enumerate(self.files)
        )

    def require_picture(self, parameter_name: str) -> None:
        """Raise `RoomtraceError`, with the first file's reason, if no file is a picture that can be compared."""
        findings = (self.findings.get(index) for index in self.pictures)
        if all(finding and finding.status in ("skipped", "failed") for finding in findings):
            items = [item for item in self.build_items() if item.reason_code != "container"]
            first = f" The first file is {items[0].path}: {items[0].reason}." if items else ""
            raise RoomtraceError(f"{parameter_name} holds no picture that can be read.{first}")


@dataclass
class PairComparison:
    """Compares the entries of two sides on `pool`. `timeout_seconds` is the base timeout for one file."""

    pool: WorkerPool[ComparisonWorker]
    find_mask: MaskLookup
    timeout_seconds: float
    progress: ProgressCallback | None = None
    person_free_references: set[int] = field(default_factory=set)  # Indices, filled by `compare_sides`.

    def list_side(self, entries: Sequence[Entry]) -> ComparedSide:
        """Hash `entries` and every member of a container among them, sorted by source and path."""
        files: list[InputFile] = []
        while entries:
            level = list(self._probe_entries(entries))
            files += level
            entries = [member for file in level if file.listing for member in file.listing.members]
        files.sort(key=lambda file: (file.entry.source, file.entry.path))
        return ComparedSide([self._attach_mask(file) for file in files])

    @staticmethod
    def check_sides(questioned: ComparedSide, references: ComparedSide) -> int:
        """Return the number of pairs. Raise `RoomtraceError` if there is none, or more than `MAX_PAIR_COUNT`."""
        questioned.require_picture("questioned")
        references.require_picture("reference")
        pair_count = len(questioned.pictures) * len(references.pictures)
        if pair_count > MAX_PAIR_COUNT:
            raise RoomtraceError(
                f"questioned and reference make {pair_count:,} pairs; expected at most {MAX_PAIR_COUNT:,}. "
                "`roomtrace match` finds the pictures that are worth comparing."
            )
        return pair_count

    def compare_sides(self, questioned: ComparedSide, references: ComparedSide) -> tuple[ComparedPair, ...]:
        """Return every pair, by questioned file and best first, and fill the `findings` of both sides."""
        pair_count, reference_files = self.check_sides(questioned, references), references.pictures
        batches = [
            PairBatch(files, index, reference)
            for files in _split_batches(questioned.pictures)
            for index, reference in reference_files.items()
        ]
        pairs, done_count = [], 0
        for batch, result in self.pool.map_tasks(ComparisonWorker.compare_batch, batches, self._compute_batch_timeout):
            if isinstance(result, Unreadable):  # Every file was decoded before, so no file is at fault.
                raise SystemFaultError(f"The comparison with {batch.reference.entry.path} stopped: {result}")
            questioned.findings |= result.questioned_findings
            references.findings[batch.reference_index] = result.reference_finding
            if not result.reference_shows_person:
                self.person_free_references.add(batch.reference_index)
            pairs += [_build_pair(batch, index, pair_result) for index, pair_result in result.results.items()]
            done_count += len(batch.questioned)
            if self.progress:
                self.progress(done_count, pair_count)
        self.check_sides(questioned, references)
        return tuple(sorted(pairs, key=lambda pair: (pair.questioned_index, -pair.score, pair.reference_index)))

    def compute_file_timeout(self, entry: Entry) -> float:
        """To reach a member of a compressed stream, everything before it has to be read."""
        return compute_timeout(entry.size + sum(step.size for step in entry.containers), self.timeout_seconds)

    def _compute_batch_timeout(self, batch: PairBatch) -> float:
        """The worker restarts the timeout after each picture, so the largest file sets it."""
        return max(self.compute_file_timeout(file.entry) for file in (batch.reference, *batch.questioned.values()))

    def _probe_entries(self, entries: Sequence[Entry]) -> Iterator[InputFile]:
        readable = []
        for entry in entries:
            if entry.reason_code == "read_fault":
                raise ReadFaultError(f"{entry.path}: {entry.failure_reason}")
            if reason := entry.skip_reason or entry.failure_reason:
                finding = Finding(
                    status="skipped" if entry.skip_reason else "failed", reason=reason, reason_code=entry.reason_code
                )
                yield InputFile(entry, None, ContainerListing(finding))
            else:
                readable.append(entry)
        for entry, file in self.pool.map_tasks(ComparisonWorker.probe_entry, readable, self.compute_file_timeout):
            if isinstance(file, Unreadable):
                file = InputFile(entry, None, ContainerListing(build_error_finding(file)))
            yield file

    def _attach_mask(self, file: InputFile) -> InputFile:
        if file.listing or not file.hashes:
            return file
        return file._replace(mask=self.find_mask(file.entry, file.hashes.sha256))


def _split_batches(files: dict[int, InputFile]) -> Iterator[dict[int, InputFile]]:
    batch: dict[int, InputFile] = {}
    for index, file in files.items():
        if batch and sum(member.frame_count for member in (*batch.values(), file)) > BATCH_FRAME_COUNT:
            yield batch
            batch = {}
        batch[index] = file
    yield batch


def _build_pair(batch: PairBatch, questioned_index: int, result: PairResult) -> ComparedPair:
    questioned = batch.questioned[questioned_index]
    if questioned.hashes == batch.reference.hashes and result.result != "identical":
        result = SAME_BYTES_RESULT  # A blank or masked picture has no points that could show it.
    return ComparedPair(
        **asdict(result),
        questioned=questioned.entry.path,
        reference=batch.reference.entry.path,
        questioned_index=questioned_index,
        reference_index=batch.reference_index,
    )


def _build_occurrence(file: InputFile) -> FileOccurrence:
    entry = file.entry
    return FileOccurrence(
        path=entry.path,
        source=entry.source,
        size=entry.size,
        hashes=file.hashes,
        containers=entry.containers,
        origin=entry.origin,
    )
