"""The records of the custody log.

Points and masks are relative to the whole decoded picture: metadata orientation applied, `Item.rotation` not applied.
"""

from typing import Annotated, Literal

from msgspec import Meta

from roomtrace.records.base import Area, Box, Count, Fraction, Record, Sha256
from roomtrace.records.findings import Candidate, Lead
from roomtrace.records.provenance import Timestamp
from roomtrace.records.settings import Narrowing

Verdict = Literal["confirmed", "rejected", "open"]
FileName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$")]  # No path can leave the entry's directory.
NoteText = Annotated[str, Meta(max_length=10_000)]
Point = tuple[Fraction, Fraction]  # x and y, in fractions of the width and the height.
DisplayRotation = Literal[0, 90, 180, 270]  # Clockwise degrees.

UNMASKED_VARIANT = "unmasked"
MASK_FILENAME = "mask.png"
REDACTION_FILENAME = "redaction.png"


class RunEvent(Record, frozen=True, tag="run"):
    """The run finished. It is the first entry, and no other entry is a run."""


class ExportEvent(Record, frozen=True, tag="export"):
    format: str
    file: FileName
    previews: bool  # The file may contain evidence pixels.
    basis: Sha256  # The latest custody hash that the exporter received.
    confirmed_only: bool = False


class Decision(Record, frozen=True, tag="decision"):
    """The examiner's verdict on one hotel for a picture, segment or group. It replaces the previous one."""

    subject: str  # A picture's SHA-256, or a group's id.
    verdict: Verdict
    candidate: Candidate | None  # As displayed to the examiner. None: the verdict is on the subject as a whole.
    note: NoteText = ""
    search: int | None = None  # The number of the search entry that ranked the candidate. None: the report's ranking.
    segment: Count | None = None  # An index into `Item.segments`. None: the whole item or group.
    # Set where identical files have different masks: `Item.mask_sha256` or `UNMASKED_VARIANT`. None: every copy.
    variant: str | None = None

    @property
    def hotel_id(self) -> str | None:
        return self.candidate.hotel_id if self.candidate else None

    def is_about(self, sha256: str | None, mask_sha256: str | None) -> bool:
        """Return whether the decision applies to the copy of the file `sha256` that has the mask `mask_sha256`."""
        return _matches_copy(self, sha256, mask_sha256)


class Note(Record, frozen=True, tag="note"):
    """Text without a verdict. Notes accumulate and never change a decision. The other fields are as in `Decision`."""

    subject: str
    hotel_id: str | None
    text: NoteText
    segment: Count | None = None
    variant: str | None = None

    def is_about(self, sha256: str | None, mask_sha256: str | None) -> bool:
        """Return whether the note applies to the copy of the file `sha256` that has the mask `mask_sha256`."""
        return _matches_copy(self, sha256, mask_sha256)


class Mask(Record, frozen=True, tag="mask"):
    """The area that the examiner painted out of a picture. The attachment `mask.png` is white where it is ignored."""

    picture: Sha256
    sha256: Sha256 | None  # Of the PNG. None: the examiner discarded the mask.
    ignored: Fraction


class SearchInput(Record, frozen=True):
    """One query picture of a search."""

    picture: Sha256
    mask: Sha256 | None = None  # The examiner's mask. None: the automatic mask.
    region: Box | None = None
    time: float | None = None  # Of the video frame, in seconds.
    segment: Count | None = None


class Search(Record, frozen=True, tag="search"):
    """A search during review. Several `probes` give one joint ranking."""

    probes: tuple[SearchInput, ...]
    narrowing: Narrowing | None
    index: Sha256
    lead: Lead
    candidates: tuple[Candidate, ...]
    lead_chain: str | None = None  # Set when the lead is to this chain, not to the first hotel.
    lead_note: str | None = None


class PointPair(Record, frozen=True):
    """A numbered feature of a comparison. An agreement has both points; a difference has at least one."""

    number: Annotated[int, Meta(ge=1, le=999)]
    evidence: Point | None
    reference: Point | None
    kind: Literal["agreement", "difference"] = "agreement"
    label: Annotated[str, Meta(max_length=120)] = ""
    origin: Literal["automatic", "examiner"] = "examiner"  # "automatic": a correspondence that the examiner kept.

    def __post_init__(self) -> None:
        required_count = 2 if self.kind == "agreement" else 1
        if (self.evidence is not None) + (self.reference is not None) < required_count:
            raise ValueError(f"Point pair {self.number} of kind {self.kind!r} needs {required_count} point(s)")


class ComparedReference(Record, frozen=True):
    """The gallery or visit photograph of a comparison."""

    kind: Literal["gallery", "visit"]
    sha256: Sha256
    path: str  # Relative to the gallery or the visit directory.
    directory: str | None  # The absolute visit directory. None for a gallery photograph.
    width: Count
    height: Count
    rotation: DisplayRotation = 0

    @property
    def attachment_name(self) -> str:
        """The name of the JPEG copy that the first comparison with this photograph attaches, unless it is sensitive."""
        return f"{self.sha256}.reference.jpg"


class AutomaticComparison(Record, frozen=True):
    """The result of geometric verification for the two pictures of a comparison."""

    result: Literal["identical", "consistent", "inconclusive"]
    mirrored: bool
    score: float
    correspondence_count: Count
    lookalike_note: str = ""  # The measured look-alike rate of the matcher, as a sentence for the chart.
    symmetric: bool = False  # The geometry fits both with and without mirroring.


class Comparison(Record, frozen=True, tag="comparison"):
    """A snapshot of the examiner's comparison of two pictures. It replaces the previous one with the same `key`."""

    picture: Sha256
    reference: ComparedReference
    hotel_id: str | None
    pairs: tuple[PointPair, ...]
    conclusion: NoteText = ""
    automatic: AutomaticComparison | None = None
    time: float | None = None  # Of the video frame, in seconds.
    segment: Count | None = None
    rotation: DisplayRotation = 0  # Of the evidence.
    withdrawn: bool = False

    @property
    def key(self) -> tuple[str, float | None, int | None, str]:
        return self.picture, self.time, self.segment, self.reference.sha256


class Redaction(Record, frozen=True, tag="redaction"):
    """The examiner's approval to print a picture with the white area of the attachment `redaction.png` covered."""

    picture: Sha256
    sha256: Sha256 | None  # Of the PNG. None: the approval is withdrawn.
    covered: Fraction
    time: float | None = None  # Of the video frame, in seconds.
    area: Area | None = None  # Of the panel or view that was displayed. The rest is not approved. None: the whole.

    @property
    def key(self) -> tuple[str, float | None, Area | None]:
        return self.picture, self.time, self.area


ReviewEvent = Decision | Note | Mask | Search | Comparison | Redaction
Event = RunEvent | ExportEvent | ReviewEvent


class LogEntry[E](Record, frozen=True):
    """An entry of the log: `custody/<number>/entry.json`."""

    format_version: Literal[1]
    number: int  # Starts at 1.
    previous: Sha256 | None  # The custody hash before this entry. For the first, that of a continued report.
    time: Timestamp
    examiner: str | None
    organisation: str | None
    version: str  # Of Roomtrace.
    key: Sha256 | None  # The fingerprint of the signing key.
    event: E
    files: dict[FileName, Sha256]  # The files that this entry adds.
    copied_from: Sha256 | None = None  # Its custody hash in the log of the report that this one continues.


def _matches_copy(event: Decision | Note, sha256: str | None, mask_sha256: str | None) -> bool:
    return event.subject == sha256 and event.variant in (None, mask_sha256 or UNMASKED_VARIANT)
