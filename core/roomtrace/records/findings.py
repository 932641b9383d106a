"""The records of what Roomtrace finds: about files, their segments, hotels and groups."""

import math
from typing import Annotated, Literal, Self

from msgspec import Meta
from msgspec.structs import replace

from roomtrace.errors import ReasonCode
from roomtrace.records.base import FULL_AREA, Area, Count, Fraction, Position, Record, Sha256

Status = Literal["room", "not_a_room", "skipped", "failed"]
Lead = Literal["strong", "possible", "none"]
Channel = Annotated[int, Meta(ge=0, le=255)]
SegmentKind = Literal["panel", "panorama_view", "clip"]

Rotation = Literal[0, 90, 180, 270]
"""Clockwise degrees that make a picture's content upright. Areas, regions and masks are never rotated by it."""

LeadRule = Literal[
    "chain",
    "shared_reference",
    "small_gallery",
    "narrowed_out",
    "region_query",
    "withdrawn_by_plugin",
    "uncalibrated_joint",
    "conflicting_leads",
]
"""The rule that limited or withheld a lead. `lead_note` states it in a sentence."""

GroupReason = Literal["examiner", "near_duplicate", "visual_similarity", "same_lead", "capture_time_and_camera"]
GROUP_REASON_TEXTS: dict[GroupReason, str] = {
    "examiner": "the examiner stated that they show one place",
    "near_duplicate": "they are copies or near-copies of one picture",
    "visual_similarity": "they show similar furnishings",
    "same_lead": "they have strong leads to the same hotel",
    "capture_time_and_camera": "their metadata gives the same camera model and times only minutes apart",
}


class Swatch(Record, frozen=True):
    """One colour of a palette, in sRGB."""

    rgb: tuple[Channel, Channel, Channel]
    hex: Annotated[str, Meta(pattern="^#[0-9a-f]{6}$")]
    share: Fraction

    @classmethod
    def of(cls, red: int, green: int, blue: int, share: float) -> Self:
        return cls((red, green, blue), f"#{red:02x}{green:02x}{blue:02x}", round(share, 4))


class Metadata(Record, frozen=True):
    """What a file says about itself. None of it affects a ranking."""

    make: str | None = None
    model: str | None = None
    captured: str | None = None  # ISO 8601, with a zone only if the file gives one.
    gps: Position | None = None


class CaseLink(Record, frozen=True):
    """A room of an earlier case, which takes the place of a hotel in an index."""

    case: str  # The case number, or the name of the report directory.
    report_sha256: Sha256  # Of that case's `report.json`.
    exhibits: dict[Sha256, int]  # The exhibit number of each picture in that case.


class Hotel(Record, frozen=True):
    id: str
    name: str | None = None
    chain: str | None = None
    position: Position | None = None
    details: dict[str, str] = {}  # noqa: RUF012  # The hotel list's other columns, such as an address, by heading.
    case_link: CaseLink | None = None


class Reference(Record, frozen=True):
    """A gallery photograph that a report cites."""

    path: str  # Inside the gallery.
    palette: tuple[Swatch, ...]
    thumbnail: bool
    rotation: Rotation = 0


class Region(Record, frozen=True):
    """A part of the evidence, and the part of a reference photograph that it resembles."""

    evidence: Area
    reference: Area
    score: float


class ReferenceMatch(Record, frozen=True):
    """A reference photograph that supports a candidate."""

    sha256: Sha256
    score: float
    regions: tuple[Region, ...] = ()


class Candidate(Record, frozen=True):
    """A hotel in a ranking. Scores order one ranking; they are not probabilities."""

    rank: Annotated[int, Meta(ge=1)]
    hotel_id: str
    score: float
    name: str | None = None
    chain: str | None = None
    position: Position | None = None
    distance_km: float | None = None  # From the position in the evidence file.
    parts: dict[str, float] = {}  # noqa: RUF012
    references: tuple[ReferenceMatch, ...] = ()
    notes: tuple[str, ...] = ()  # Added by `roomtrace_match` plugins.
    details: dict[str, str] = {}  # noqa: RUF012  # As in `Hotel`.
    case_link: CaseLink | None = None  # If set, this is a link to an earlier case, not a hotel.


class Change(Record, frozen=True):
    """What a `roomtrace_match` plugin did to a ranking."""

    plugin: str
    removed: tuple[str, ...]
    added: tuple[str, ...]
    reordered: bool
    edited: tuple[str, ...]


class Frame(Record, frozen=True):
    """A sampled frame of a video."""

    time: float  # Seconds from the start. It identifies the frame: see `decode_frame`.
    status: Status
    reason: str | None
    palette: tuple[Swatch, ...]
    ignored: Fraction
    hotel_id: str | None  # The first hotel of this frame alone.


class Segment(Record, frozen=True, kw_only=True):
    """One photograph of a collage, one view of a panorama, or one location of a video. It shows a room.

    The fields from `rotation` on are as in `Finding`. Regions are in fractions of the whole picture.
    """

    kind: SegmentKind
    area: Area = FULL_AREA
    start_time: float | None = None  # Seconds. This and the next two fields are set for a clip.
    end_time: float | None = None
    frame_indices: tuple[Count, ...] = ()  # Into `Finding.frames`, the strongest frame first.
    rotation: Rotation = 0
    ignored: Fraction = 0.0
    palette: tuple[Swatch, ...] = ()
    identical_reference: Sha256 | None = None
    lead: Lead = "none"
    lead_chain: str | None = None
    lead_rule: LeadRule | None = None
    lead_note: str | None = None
    candidates: tuple[Candidate, ...] = ()
    changes: tuple[Change, ...] = ()

    @classmethod
    def from_finding(
        cls,
        finding: Finding,
        kind: SegmentKind,
        times: tuple[float, float] | tuple[None, None] = (None, None),
        frame_indices: tuple[int, ...] = (),
    ) -> Self:
        values = {name: getattr(finding, name) for name in cls.__struct_fields__ if name in Finding.__struct_fields__}
        values["area"] = finding.area or FULL_AREA
        return cls(kind=kind, start_time=times[0], end_time=times[1], frame_indices=frame_indices, **values)


class Finding(Record, frozen=True, kw_only=True):
    """All that follows from a file's bytes, its mask and the settings: no time and no path.

    With `segments`, the area, rotation, palette, lead and ranking are those of the strongest segment.
    """

    status: Status
    reason: str | None = None
    reason_code: ReasonCode | None = None
    format: str | None = None
    partial: bool = False
    width: Count | None = None
    height: Count | None = None
    metadata: Metadata = Metadata()
    notes: tuple[str, ...] = ()
    area: Area | None = None  # The part that was described, when bars or a screen were cropped away.
    rotation: Rotation = 0
    ignored: Fraction = 0.0  # Of that part: people, redactions, transparency and missing data.
    mask_sha256: Sha256 | None = None
    palette: tuple[Swatch, ...] = ()
    frames: tuple[Frame, ...] = ()
    identical_reference: Sha256 | None = None  # The gallery photograph of which this picture is a copy.
    lead: Lead = "none"
    lead_chain: str | None = None  # Set when the lead is to this chain, not to the first hotel.
    lead_rule: LeadRule | None = None
    lead_note: str | None = None
    candidates: tuple[Candidate, ...] = ()
    changes: tuple[Change, ...] = ()
    segments: tuple[Segment, ...] = ()  # None, or two or more in reading order or in the order of time.

    def get_segment_area(self, segment_index: int | None) -> Area | None:
        """Return the area of a panel or a panorama's view. None for a clip, which fills the frame, or no segment."""
        if segment_index is None or segment_index >= len(self.segments) or self.segments[segment_index].kind == "clip":
            return None
        return self.segments[segment_index].area

    def get_strongest_segment_index(self) -> int | None:
        indices = range(len(self.segments))
        return max(indices, key=lambda index: get_lead_strength(self.segments[index]), default=None)

    def limit_candidates(self, top: int) -> Self:
        """Return a copy with at most `top` candidates in its own ranking and in that of each segment."""
        segments = tuple(replace(segment, candidates=segment.candidates[:top]) for segment in self.segments)
        return replace(self, candidates=self.candidates[:top], segments=segments)


class Group(Record, frozen=True):
    """Pictures that seem to show one place or, for `--together`, that the examiner says do."""

    id: str
    members: tuple[Sha256, ...]
    views: Count  # Near-duplicates count once.
    given: bool  # By `--together`.
    lead: Lead
    candidates: tuple[Candidate, ...]
    reasons: tuple[GroupReason, ...] = ()  # Each joined at least two of the members. Empty in a version 1 report.
    lead_chain: str | None = None
    lead_rule: LeadRule | None = None
    lead_note: str | None = None
    identical_reference: Sha256 | None = None  # Set only if every view is a copy of a gallery photograph.


def is_saved_listing(ranked: Finding | Segment | Group) -> bool:
    """Return whether `ranked` is a copy of a hotel's photograph. A copy of an earlier case's exhibit is a real link."""
    return bool(ranked.identical_reference) and not (ranked.candidates and ranked.candidates[0].case_link)


def get_lead_strength(ranked: Finding | Segment) -> tuple[bool, bool, bool, float]:
    """Return a key that is larger for a stronger lead. A saved listing is below every other lead."""
    has_lead, score = ranked.lead != "none", ranked.candidates[0].score if ranked.candidates else -math.inf
    return has_lead, has_lead and not is_saved_listing(ranked), ranked.lead == "strong", score
