"""The report that a run continues: its settings, masks, and the current location of its evidence."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from roomtrace.custody.integrity import load_verified_log
from roomtrace.custody.run_masks import RunMasks
from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.ingest.reader import Reader
from roomtrace.records.base import escape_surrogates
from roomtrace.records.items import Item
from roomtrace.records.settings import Query, Settings
from roomtrace.report.evidence_locator import locate_evidence
from roomtrace.report.reader import Report
from roomtrace.utils.files import compute_sha256, resolve_path

RELOCATION_SAMPLE_SIZE = 20


class PreviousCase:
    """Opens the report in `directory` for reading only. Raises `CustodyLogError` if it fails its custody check.

    `sources` and `locations` begin as the report's, and `add_evidence` extends them for the new run.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = resolve_path(directory)
        self.log = load_verified_log(self.directory)
        self.report = Report(self.directory)
        self.sources = list(self.report.head.run.sources)
        self.locations = locate_evidence(self.report)
        self.rescanned_sources: set[int] = set()  # Earlier sources that were given again, so are listed afresh.
        self._run_masks = RunMasks(self.log)
        self._mask_directories = [self.report.head.run.settings.masks]

    def add_evidence(self, path: Path) -> int:
        """Return the source index of `path`: that of an earlier source which it is, even moved, or else a new one."""
        name = escape_surrogates(str(path))
        source = self.sources.index(name) if name in self.sources else self._find_moved_source(path)
        if source is None:
            self.sources.append(name)
            self.locations.append(path)
            return len(self.sources) - 1
        self.sources[source], self.locations[source] = name, path
        self.rescanned_sources.add(source)
        return source

    def inherit_settings(self, settings: Settings) -> Settings:
        """Fill in what `settings` leaves at its default from the earlier run, at the index's newest revision.

        A narrowing or a region is not inherited: unnoticed, it would hide leads in the new evidence.
        """
        if settings.together:
            raise RoomtraceError(
                f"together=True cannot be combined with previous={self.directory}: it would make one room of the whole "
                "case. Rank those pictures in a `match` of their own."
            )
        self._mask_directories.append(settings.masks)
        earlier, query = self.report.head.run.settings, settings.query
        if not (settings.index or settings.method or settings.options):
            method = (None, {}) if earlier.index else (earlier.method, earlier.options)
            settings = replace(settings, index=earlier.index, method=method[0], options=method[1])
        return replace(
            settings,
            model=settings.model or (None if settings.index else earlier.model),
            known_hashes=settings.known_hashes or tuple(path for path in earlier.known_hashes if Path(path).is_file()),
            query=replace(
                query,
                top=earlier.query.top if query.top == Query().top else query.top,
                rank_all=query.rank_all or earlier.query.rank_all,
            ),
        )

    def read_mask(self, item: Item) -> bytes:
        """Return the mask that the masked `item` was examined with. Raises `RoomtraceError` rather than lose it."""
        if png := self._run_masks.read_mask(item.mask_sha256):
            return png
        if item.mask_sha256 not in self._mask_paths:
            raise RoomtraceError(
                f"The mask of {item.path}, with the SHA-256 {item.mask_sha256}, is no longer in "
                f"{self._mask_directories[0]}. Give its directory with --masks."
            )
        return self._mask_paths[item.mask_sha256].read_bytes()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.report.close()

    @cached_property
    def _mask_paths(self) -> dict[str, Path]:
        """A version 1 log holds no masks, so they are found by hash."""
        directories = map(Path, filter(None, self._mask_directories))
        return {compute_sha256(path): path for directory in directories for path in directory.rglob("*.[pP][nN][gG]")}

    def _find_moved_source(self, path: Path) -> int | None:
        """Return the missing source whose first files all lie at `path`, with the same names and hashes."""
        for source in (source for source, location in enumerate(self.locations) if location is None):
            items = (item for item in self.report if item.source == source and item.hashes and not item.containers)
            sample = list(islice(items, RELOCATION_SAMPLE_SIZE))
            if sample and _contains_items(path, sample):
                return source
        return None


def _contains_items(path: Path, items: Sequence[Item]) -> bool:
    try:
        with Reader() as reader:
            for item in items:
                with reader.open_item(item, path):
                    pass
    except Unreadable:
        return False
    return True
