"""Reading evidence during an export, with a record of whether pixels were handed out and of what was withheld."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from roomtrace.errors import Unreadable, convert_to_file_error
from roomtrace.records.evidence import Content
from roomtrace.records.host_case import EvidenceLocation
from roomtrace.records.items import Item
from roomtrace.report.comparison_reader import ComparisonReport
from roomtrace.report.evidence_locator import locate_evidence
from roomtrace.report.reader import Report

if TYPE_CHECKING:
    from PIL import Image

    from roomtrace.ingest.reader import Reader
    from roomtrace.picture import Picture


class EvidenceAccess:
    """Opens the items of `report` from `evidence_paths`, or from their recorded sources. Nothing is opened until used.

    Attributes:
        has_rendered: Whether evidence pixels were handed to the exporter.
        failures: The cause, by item path, for each picture that was requested and withheld.
    """

    def __init__(self, report: Report | ComparisonReport, evidence_paths: Sequence[Path] = ()) -> None:
        self.report = report
        self._evidence_paths = evidence_paths
        self.has_rendered = False
        self.failures: dict[str, str] = {}

    @cached_property
    def locations(self) -> list[EvidenceLocation | None]:
        """The current location of each source, or None. Sources absent from `evidence_paths` may be where they were."""
        recorded = locate_evidence(self.report)
        given = locate_evidence(self.report, self._evidence_paths) if self._evidence_paths else recorded
        return [new or old for new, old in zip(given, recorded, strict=True)]

    @contextmanager
    def open_item(self, item: Item) -> Iterator[Content]:
        """Open `item` and check its hashes. Raises `Unreadable`."""
        if (location := self.locations[item.source]) is None:
            raise Unreadable("the evidence was not found; give its location with --evidence")
        with self._reader.open_item(item, location) as content:
            yield content

    def render_picture(
        self, item: Item, time: float | None, side: int, redact: Callable[[Picture], Image.Image]
    ) -> Image.Image | None:
        """Decode `item`, or its frame at `time` seconds, with a short side of at least `side` pixels; apply `redact`.

        Returns None and records the cause in `failures` on any error, so that one file cannot abort an export.
        """
        from roomtrace.preprocessing.extraction import decode_frame  # Loads NumPy and the decoders.

        self.locations  # noqa: B018  An invalid `evidence_paths` is the caller's error, so it is raised.
        try:
            with self.open_item(item) as content:
                picture = decode_frame(content, side, time)
            image = redact(picture)
        except Exception as error:
            self.failures[item.path] = str(convert_to_file_error(error)).rstrip(".")
            return None
        self.has_rendered = True
        return image

    def close(self) -> None:
        if reader := self.__dict__.pop("_reader", None):
            reader.close()

    @cached_property
    def _reader(self) -> Reader:
        from roomtrace.ingest.reader import Reader

        return Reader()
