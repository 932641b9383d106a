"""The requests that the page sends. They identify a picture by its item index or its SHA-256, never by a path."""

from typing import Annotated, Literal

from msgspec import Meta

from roomtrace import Box, Lead, Narrowing, Record, Status
from roomtrace.custody import DisplayRotation, NoteText, PointPair, Verdict

Index = Annotated[int, Meta(ge=0)]
ExaminerName = Annotated[str, Meta(pattern=r"\S", max_length=200)]
Sha256 = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]

MAX_SEARCH_INPUTS = 20
MAX_POINT_PAIRS = 99


class NotFoundError(Exception):
    """The report, the index or the visit has no such item."""


class ConflictError(Exception):
    """A confirmation contradicts an earlier one, and the request does not say how to resolve that."""


class EmptyRequest(Record, frozen=True):
    pass


class QueueRequest(Record, frozen=True):
    status: Status = "room"
    lead: Lead | None = None
    decision: Verdict | Literal["undecided"] | None = None
    text: str = ""
    field: Literal["first", "any", "path"] = "first"  # What `text` filters: the first hotel, any hotel, or the paths.
    changed: bool = False  # Only subjects whose lead changed since the previous report.
    page: Index = 0


class PositionRequest(QueueRequest, frozen=True, kw_only=True):
    key: str


class SubjectRequest(Record, frozen=True):
    key: str  # `Subject.key`.


class PictureRequest(Record, frozen=True):
    item: Index
    frame: Index = 0  # An index into `Item.frames`.


class MaskedPictureRequest(PictureRequest, frozen=True):
    # The log entry of the current mask. It only makes the URL unique, so that no browser reuses an older image.
    mask_entry: int | None = None


class EvidenceRequest(MaskedPictureRequest, frozen=True):
    revealed: bool = False
    unmasked: bool = False


class HotelRequest(Record, frozen=True):
    hotel_id: str
    cited: Annotated[str, Meta(pattern=r"^([0-9a-f]{64},?)*\Z")] = ""  # Comma-separated hashes to list first.


class ReferenceRequest(Record, frozen=True):
    sha256: Sha256
    small: bool = False
    revealed: bool = False


class VisitRequest(Record, frozen=True):
    directory: Annotated[str, Meta(pattern=r"^[^\x00]*[^\s\x00][^\x00]*\Z", max_length=4096)]


class RedactionRequest(MaskedPictureRequest, frozen=True):
    segment: Index | None = None


class SaveMaskRequest(PictureRequest, frozen=True, kw_only=True):
    examiner: ExaminerName
    png: bytes | None  # Opaque where the picture is covered. None discards the mask or withdraws the approval.


class SaveRedactionRequest(SaveMaskRequest, frozen=True, kw_only=True):
    segment: Index | None = None


class QueryInput(PictureRequest, frozen=True):
    region: Box | None = None
    segment: Index | None = None


class SearchRequest(Record, frozen=True):
    examiner: ExaminerName
    inputs: Annotated[tuple[QueryInput, ...], Meta(min_length=1, max_length=MAX_SEARCH_INPUTS)]
    narrowing: Narrowing | None = None


class DecisionRequest(SubjectRequest, frozen=True):
    examiner: ExaminerName
    verdict: Verdict
    hotel_id: str | None = None
    note: NoteText = ""
    search: int | None = None
    # What happens to confirmations of other hotels for the same subject. None refuses the request if there are any.
    other_confirmations: Literal["keep", "reopen"] | None = None


class NoteRequest(SubjectRequest, frozen=True):
    examiner: ExaminerName
    text: Annotated[str, Meta(pattern=r"\S", max_length=10_000)]
    hotel_id: str | None = None


class ComparisonRequest(PictureRequest, frozen=True, kw_only=True):
    reference: Sha256
    segment: Index | None = None


class SaveComparisonRequest(ComparisonRequest, frozen=True, kw_only=True):
    examiner: ExaminerName
    hotel_id: str | None = None
    pairs: Annotated[tuple[PointPair, ...], Meta(max_length=MAX_POINT_PAIRS)] = ()
    conclusion: NoteText = ""
    rotation: DisplayRotation = 0
    reference_rotation: DisplayRotation = 0
    withdrawn: bool = False
    reference_approved: bool = False  # The examiner found no person in a visit photograph that screening withheld.

    def __post_init__(self) -> None:
        if len({pair.number for pair in self.pairs}) < len(self.pairs):
            raise ValueError("`pairs` has a repeated number")
