"""The input of an exporter."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from roomtrace.custody.decision_index import DecisionIndex
from roomtrace.custody.events import Comparison, Decision, Event, LogEntry
from roomtrace.custody.evidence_access import EvidenceAccess
from roomtrace.custody.log import CustodyLog
from roomtrace.custody.review_state import Review
from roomtrace.records.base import FULL_AREA
from roomtrace.records.items import Item
from roomtrace.report.comparison_reader import ComparisonReport
from roomtrace.report.reader import Report
from roomtrace.report.subjects import SubjectIndex

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True)
class CustodyState:
    """A snapshot of a custody log."""

    latest_hash: str  # The custody hash, as `verify --expect` takes it.
    signed_by: str | None  # The fingerprint of the key that signed the latest entry. None if it is unsigned.
    report_sha256: str  # Of `report.json` or `comparison.json`.
    entries: tuple[LogEntry[Event], ...]

    @classmethod
    def from_log(cls, log: CustodyLog) -> Self:
        return cls(log.hashes[-1], log.entries[-1].key, log.outputs[log.result_filename], tuple(log.entries))


@dataclass(frozen=True)
class ExportContext[ReportType: (Report, ComparisonReport)]:
    """A report that has passed its custody check, and the options of one export."""

    report: ReportType
    log: CustodyLog  # As it was before this export.
    evidence: EvidenceAccess
    previewer: Callable[[Item, float | None, int], Image.Image | None] | None = None
    exported_by: str | None = None
    exported: datetime = field(default_factory=lambda: datetime.now(UTC).replace(microsecond=0))

    @cached_property
    def custody(self) -> CustodyState:
        return CustodyState.from_log(self.log)

    @property
    def previews(self) -> bool:
        """Whether previews were requested."""
        return self.previewer is not None

    @property
    def contains_evidence(self) -> bool:
        """Whether the export may hold evidence pixels, which every page must then state. Read it after rendering."""
        return self.previews or self.evidence.has_rendered

    def render_preview(self, item: Item, time: float | None = None, side: int = 480) -> Image.Image | None:
        """Return `item`, or its frame at `time` seconds, with every mask painted out and `item.rotation` not applied.

        The short side is at least `side` pixels if the file has them. Returns None without `previews`, if `item` is no
        picture, or if the picture or one of its masks is unavailable.
        """
        if time is None and item.frames:
            time = next((frame for frame in item.frames if frame.status == "room"), item.frames[0]).time
        return self.previewer(item, time, side) if self.previewer else None


class ComparisonDossier(ExportContext[ComparisonReport]):
    """The output directory of `compare`."""


class Dossier(ExportContext[Report]):
    """The output directory of `match`, with the examiner's review."""

    @cached_property
    def review(self) -> Review:
        return Review.from_log(self.log)

    @cached_property
    def subjects(self) -> SubjectIndex:
        return SubjectIndex(self.report)

    @cached_property
    def decisions(self) -> DecisionIndex:
        return DecisionIndex(self.subjects, self.review.decisions)

    def render_approved_picture(self, item: Item, comparison: Comparison, side: int) -> Image.Image | None:
        """Return the evidence picture of `comparison` under its approved redaction, or None if none is approved."""
        from roomtrace.custody.previews import apply_redaction

        area = item.get_segment_area(comparison.segment)
        if (entry := self.review.find_redaction(comparison.picture, comparison.time, area)) is None:
            return None
        redact = partial(apply_redaction, redaction_png=self.review.read_redaction(entry), area=area or FULL_AREA)
        return self.evidence.render_picture(item, comparison.time, side, redact)

    def read_thumbnail(self, sha256: str) -> bytes | None:
        """Return the JPEG of a reference photograph that the report or a decision cites, if one was stored."""
        entry = self._decisions_by_attachment.get(name := f"{sha256}.jpg")
        if entry and self.report.thumbnails_allowed:
            return self.log.read_attachment(entry, name)
        return self.report.read_thumbnail(sha256)

    @cached_property
    def _decisions_by_attachment(self) -> dict[str, LogEntry[Decision]]:
        return {name: entry for entry in (*self.review.revised, *self.review.decisions) for name in entry.files}
