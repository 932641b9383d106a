"""The handler in a worker process: it reads an evidence file and then, unless the bytes are known, analyses it."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from roomtrace.analysis.analyst import Analysis, Analyst
from roomtrace.errors import ReadFaultError, Unreadable, Unsupported
from roomtrace.ingest.container_listing import ContainerListing, build_error_finding, list_container
from roomtrace.ingest.hashing import StreamHasher
from roomtrace.ingest.local_files import read_file_stamp
from roomtrace.ingest.reader import Reader, open_container
from roomtrace.method import Codes
from roomtrace.preprocessing.extraction import decode_content
from roomtrace.records.evidence import Content, Entry, Hashes
from roomtrace.records.settings import Settings
from roomtrace.utils.streams import RandomAccessStream

DECODER_PROBE_SIDE = 224


class ReadResult(NamedTuple):
    size: int
    hashes: Hashes | None
    listing: ContainerListing | None = None  # Set if there is nothing to analyse: a container, or a failure.
    warnings: tuple[str, ...] = ()
    pending_listing_bytes: int = 0  # Set if listing needs a longer timeout: the bytes that `list_entry` may read.


class _OpenFile(NamedTuple):
    entry: Entry  # For a file on disk, with its size and stamp as they were when it was opened.
    hasher: StreamHasher
    content: Content

    @property
    def hashes(self) -> Hashes:
        return self.hasher.finish_hashes()


class EvidenceWorker:
    """Each method raises `SystemFaultError` if the evidence vanished, changed or failed to read during the call."""

    def __init__(self, settings: Settings) -> None:
        self._analyst = Analyst(settings, check=False)
        self._reader = Reader()
        self._resources = ExitStack()
        self._open_file: _OpenFile | None = None

    def read_entry(self, entry: Entry) -> ReadResult:
        """Hash the file and, if it is a container, list it. The file stays open for `analyse_entry`."""
        with self._check_evidence(entry):
            file = self._open_entry(entry)
            result = ReadResult(file.entry.size, file.hashes) if entry.opener else _list_members(file, file.entry.size)
            return result._replace(warnings=tuple(_iter_warnings(file)))

    def list_entry(self, entry: Entry, hashes: Hashes) -> ReadResult:
        """List a container for which `read_entry` set `pending_listing_bytes`."""
        with self._check_evidence(entry):
            return _list_members(self._reopen_entry(entry, hashes), math.inf)

    def hash_entry(self, entry: Entry) -> Hashes:
        """Hash the file without showing it to any plugin."""
        with self._check_evidence(entry):
            return self._open_entry(entry).hashes

    def analyse_entry(self, entry: Entry, hashes: Hashes, mask: bytes | None, rank: bool) -> Analysis:
        """Analyse the file, which must still have `hashes`. `mask` is a PNG. Without `rank` it is only described."""
        with self._check_evidence(entry):
            content = self._reopen_entry(entry, hashes).content
            try:
                analysis = self._analyst.analyse_content(content, self._analyst.query, mask, rank)
            except Exception as error:
                analysis = Analysis(build_error_finding(error))
            # A streamed file was read a second time, and the decoder must have seen the bytes that were hashed.
            if not isinstance(content.stream, BytesIO) and analysis.finding.status != "skipped":
                _check_hashes(entry, Reader.compute_hashes(content), hashes)
            return analysis

    def describe_entry(self, task: tuple[Entry, bytes | None]) -> Sequence[Codes]:
        """Return the codes of an entry under a mask, for grouping. There are none unless it has `expected_sha256`."""
        entry, mask = task
        hashes = self.hash_entry(entry)
        return (
            self.analyse_entry(entry, hashes, mask, rank=False).codes if hashes.sha256 == entry.expected_sha256 else ()
        )

    @contextmanager
    def _check_evidence(self, entry: Entry) -> Iterator[None]:
        """Also when the block raises: a replaced container or a failed read makes a valid file look damaged."""
        try:
            yield
        finally:
            self._reader.raise_read_fault()
            self._reader.check_container_file(entry)

    def _reopen_entry(self, entry: Entry, hashes: Hashes) -> _OpenFile:
        """The file is no longer open after a crash, or if a cluster ran the earlier call elsewhere."""
        file = self._open_file
        if not file or file.hashes != hashes or (file.entry.source, file.entry.path) != (entry.source, entry.path):
            file = self._open_entry(entry)
        _check_hashes(entry, file.hashes, hashes)
        return file

    def _open_entry(self, entry: Entry) -> _OpenFile:
        self._open_file = None
        self._resources.close()
        if entry.local and not entry.containers:
            stamp = read_file_stamp(Path(entry.local))
            entry = replace(entry, size=stamp[0], container_stamp=stamp)
        content = self._resources.enter_context(self._reader.open(entry))
        self._open_file = _OpenFile(entry, StreamHasher(content.stream), content)
        return self._open_file


def _list_members(file: _OpenFile, max_listing_bytes: float) -> ReadResult:
    content, listing, pending_listing_bytes = file.content, None, 0
    if not isinstance(content.stream, BytesIO):  # A large file is hashed as the container's parser reads it.
        stream = BufferedReader(RandomAccessStream(file.hasher.read_at, content.size))
        content = dataclasses.replace(content, stream=stream)
    try:
        if container := open_container(content):
            with closing(container):
                if (listing_bytes := container.get_listing_size()) > max_listing_bytes:
                    pending_listing_bytes = listing_bytes
                else:
                    listing = list_container(file.entry, file.hasher.finish_hashes, container)
            if listing and container.fallback and (_is_empty(listing) or _has_decoder(file.content)):
                listing = None
    except Exception as error:
        listing = ContainerListing(build_error_finding(error))
    return ReadResult(file.entry.size, file.hashes, listing, pending_listing_bytes=pending_listing_bytes)


def _is_empty(listing: ContainerListing) -> bool:
    return not listing.members and listing.finding.reason_code == "container"


def _has_decoder(content: Content) -> bool:
    """Return whether a `roomtrace_decode` plugin takes `content`. It may know the format better than the carver."""
    try:
        decode_content(content, DECODER_PROBE_SIDE)
    except Unreadable as error:
        return not isinstance(error, Unsupported)
    return True


def _check_hashes(entry: Entry, actual: Hashes, expected: Hashes) -> None:
    if actual != expected:
        raise ReadFaultError(f"{entry.path} changed while it was being read")


def _iter_warnings(file: _OpenFile) -> Iterator[str]:
    entry, hashed_bytes = file.entry, file.hasher.hashed_size
    yield from entry.warnings
    if hashed_bytes < entry.size:
        yield f"only the first {hashed_bytes:,} of its {entry.size:,} bytes could be read"
    if entry.origin.recorded_md5 and entry.origin.recorded_md5.lower() != file.hashes.md5:
        yield f"its MD5 differs from the one that its container records, {entry.origin.recorded_md5}"
