"""The handler in a worker process of `compare`. Pixels and features stay in it."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from roomtrace.analysis.analyst import Analyst
from roomtrace.comparison.comparer import Comparer, PreparedFile
from roomtrace.errors import ReadFaultError, Unsupported
from roomtrace.ingest.container_listing import ContainerListing, build_error_finding, list_container
from roomtrace.ingest.reader import Reader, open_container
from roomtrace.preprocessing.extraction import decode_content, decode_frame
from roomtrace.records.comparison import PairResult
from roomtrace.records.evidence import Content, Entry, Hashes
from roomtrace.records.findings import Finding
from roomtrace.records.settings import Settings

PROBE_SIDE = 64
STORED_REFERENCE_SIDE = 1600  # Pixels on the long side.
STORED_REFERENCE_QUALITY = 90


class InputFile(NamedTuple):
    """A file of either side of a comparison."""

    entry: Entry
    hashes: Hashes | None
    listing: ContainerListing | None = None  # Set if it is no picture: a container, or a file that cannot be decoded.
    frame_count: int = 1
    mask: bytes | None = None


class PairBatch(NamedTuple):
    """Several questioned files against one reference. The numbers are indices into each side's list of files."""

    questioned: dict[int, InputFile]
    reference_index: int
    reference: InputFile


class BatchResult(NamedTuple):
    questioned_findings: dict[int, Finding]
    reference_finding: Finding
    reference_shows_person: bool
    results: dict[int, PairResult]  # By questioned index. A file that could not be prepared has none.


def create_comparer(settings: Settings, check: bool = True) -> tuple[Analyst, Comparer]:
    analyst = Analyst(settings, check)
    return analyst, Comparer(analyst, Path(settings.model) if settings.model else None)


class ComparisonWorker:
    """Each method raises `SystemFaultError` if a file vanished, changed or failed to read."""

    def __init__(self, settings: Settings) -> None:
        _, self._comparer = create_comparer(settings, check=False)
        self._reader = Reader()
        self._batch: dict[int, PreparedFile | Finding] = {}  # Consecutive tasks share their questioned files.

    def probe_entry(self, entry: Entry) -> InputFile:
        """Hash a file, and list or decode it. A file that crashes its parser does so here, in a task of its own."""
        with self._reader.open(entry) as content:
            hashes = Reader.compute_hashes(content)
            try:
                return _probe_content(entry, hashes, content)
            except Exception as error:
                return InputFile(entry, hashes, ContainerListing(build_error_finding(error)))

    def compare_batch(self, batch: PairBatch) -> BatchResult:
        if self._batch.keys() != batch.questioned.keys():
            self._batch.clear()  # Free the features before the next are computed.
            self._batch = {index: self._prepare_file(file) for index, file in batch.questioned.items()}
        findings = {index: file if isinstance(file, Finding) else file.finding for index, file in self._batch.items()}
        reference = self._prepare_file(batch.reference)
        if isinstance(reference, Finding):
            return BatchResult(findings, reference, True, {})
        results = {
            index: self._comparer.compare_pair(file, reference)
            for index, file in self._batch.items()
            if isinstance(file, PreparedFile)
        }
        return BatchResult(findings, reference.finding, reference.shows_person, results)

    def encode_reference(self, file: InputFile) -> bytes:
        """Return the picture of `file` as a JPEG without metadata."""
        with self._open_file(file) as content:
            image = decode_frame(content, STORED_REFERENCE_SIDE, None).image
        image.thumbnail((STORED_REFERENCE_SIDE, STORED_REFERENCE_SIDE), Image.Resampling.LANCZOS)
        image.info = {}
        image.save(jpeg := BytesIO(), "JPEG", quality=STORED_REFERENCE_QUALITY)
        return jpeg.getvalue()

    def _prepare_file(self, file: InputFile) -> PreparedFile | Finding:
        with self._open_file(file) as content:
            try:
                return self._comparer.prepare_content(content, file.mask)
            except Exception as error:
                return build_error_finding(error)

    @contextmanager
    def _open_file(self, file: InputFile) -> Iterator[Content]:
        with self._reader.open(file.entry) as content:
            if Reader.compute_hashes(content) != file.hashes:
                raise ReadFaultError(f"{file.entry.path} changed while it was being compared")
            yield content


def _probe_content(entry: Entry, hashes: Hashes, content: Content) -> InputFile:
    """A fallback container, such as the carver, gets only a file that no decoder takes and that it finds members in."""
    with ExitStack() as resources:
        if container := open_container(content):
            resources.enter_context(closing(container))
            if not container.fallback:
                return InputFile(entry, hashes, list_container(entry, lambda: hashes, container))
        try:
            return InputFile(entry, hashes, frame_count=len(decode_content(content, PROBE_SIDE).pictures))
        except Unsupported:
            if container and (listing := list_container(entry, lambda: hashes, container)).members:
                return InputFile(entry, hashes, listing)
            raise
