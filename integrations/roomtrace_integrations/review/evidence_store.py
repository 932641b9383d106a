"""The evidence, read from its source on demand and checked against its recorded hashes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from PIL import Image

from roomtrace import (
    Content,
    EvidenceUnavailableError,
    Item,
    Reader,
    Report,
    RoomtraceError,
    Segment,
    Unreadable,
    decode_frame,
    locate_evidence,
)
from roomtrace_integrations.review.requests import NotFoundError, PictureRequest

RELOCATION_ADVICE = "Start the review again with --evidence PATH."


class EvidencePicture(NamedTuple):
    """A still picture of the report, or one frame of a video."""

    item: Item
    sha256: str
    time: float | None  # Of the frame, in seconds.

    @property
    def size(self) -> tuple[int, int]:
        return self.item.width or 1, self.item.height or 1

    def get_segment(self, segment_index: int | None) -> Segment | None:
        if segment_index is not None and segment_index >= len(self.item.segments):
            raise NotFoundError(f"{self.item.path} has no segment {segment_index}.")
        return None if segment_index is None else self.item.segments[segment_index]


class EvidenceStore:
    def __init__(self, report: Report, evidence_paths: Sequence[Path]) -> None:
        """A source that is not found among `evidence_paths` is read from its recorded path."""
        self._report = report
        self._locations = locate_evidence(report)
        if evidence_paths:
            given = locate_evidence(report, evidence_paths)
            self._locations = [new or old for new, old in zip(given, self._locations, strict=True)]
        sources = zip(report.head.run.sources, self._locations, strict=True)
        self.cautions: list[str] = []
        if missing := [source for source, location in sources if not location]:
            others = f" and {len(missing) - 1:,} more of its paths" if missing[1:] else ""
            self.cautions.append(f"The evidence is no longer at {missing[0]}{others}. {RELOCATION_ADVICE}")
        self._reader, self._lock = Reader(), Lock()

    def get_picture(self, request: PictureRequest) -> EvidencePicture:
        """Return the picture that `request` identifies, or raise `NotFoundError`."""
        item = self._report[request.item] if request.item < len(self._report) else None
        if item is None or item.hashes is None or item.status not in ("room", "not_a_room"):
            raise NotFoundError(f"Item {request.item} is not a picture of this report.")
        if request.frame >= max(len(item.frames), 1):
            raise NotFoundError(f"Item {request.item} has no frame {request.frame}.")
        return EvidencePicture(item, item.hashes.sha256, item.frames[request.frame].time if item.frames else None)

    @contextmanager
    def open_item(self, item: Item) -> Iterator[Content]:
        """Open the bytes of `item`. An `Unreadable`, from the caller's block too, becomes a `RoomtraceError`."""
        try:
            if (location := self._locations[item.source]) is None:
                raise EvidenceUnavailableError("the evidence has moved")
            with self._lock, self._reader.open_item(item, location) as content:
                yield content
        except Unreadable as error:
            advice = f" {RELOCATION_ADVICE}" if isinstance(error, EvidenceUnavailableError) else ""
            raise RoomtraceError(f"{item.path}: {error}.{advice}") from error

    def decode_picture(self, picture: EvidencePicture, side: int) -> Image.Image:
        """Return `picture` in RGB, reduced to a short side of about `side` pixels if it is larger."""
        with self.open_item(picture.item) as content:
            return decode_frame(content, side, picture.time).image
