"""The records of `comparison.json`: pairs of pictures, their results and their point correspondences."""

from typing import Literal

from roomtrace.records.base import Count, Fraction, Record, Sha256
from roomtrace.records.items import Item
from roomtrace.records.provenance import IndexUsed, MethodUsed, Provenance
from roomtrace.records.settings import Case

ComparisonResult = Literal["identical", "consistent", "inconclusive"]

COMPARISON_NOTICE = (
    "A comparison shows where two pictures agree. It is not an identification: rooms that were built and furnished "
    "alike can agree too. Whether both pictures were taken in one room is for the examiner to say."
)
RESULT_MEANINGS: dict[ComparisonResult, str] = {
    "identical": (
        "The two are copies of one photograph, perhaps resized, cropped or edited. That shows that a picture was "
        "copied, not where anybody was."
    ),
    "consistent": "Many distinctive points are in both pictures, arranged as two views of one scene would show them.",
    "inconclusive": (
        "Too few distinctive points agree. That excludes nothing: two pictures of one room may have no part in common."
    ),
}


class Correspondence(Record, frozen=True):
    """One point as (x, y) in both pictures, in fractions of each whole decoded picture, unrotated and unmirrored."""

    questioned: tuple[Fraction, Fraction]
    reference: tuple[Fraction, Fraction]


class PairResult(Record, frozen=True, kw_only=True):
    """The comparison of two pictures. It depends on no other picture."""

    result: ComparisonResult
    mirrored: bool = False  # The geometry fits only after one picture is mirrored.
    symmetric: bool = False  # It fits both with and without mirroring, so `mirrored` may be wrong.
    score: float  # Higher is stronger. It is negative if and only if `result` is inconclusive.
    reason: str | None = None  # Why `result` is inconclusive.
    questioned_time: float | None = None  # Seconds: the video frames that gave this result.
    reference_time: float | None = None
    correspondences: tuple[Correspondence, ...] = ()  # Empty if inconclusive. Every prefix is well spread.


class ComparedPair(PairResult, frozen=True, kw_only=True):
    """A `PairResult` with the two files that it is about."""

    questioned: str  # `Item.path`, relative to its source.
    reference: str
    questioned_index: Count  # Into `ComparisonHeader.questioned`. Paths need not be unique.
    reference_index: Count


class MatcherUsed(Record, frozen=True):
    """The matcher of a comparison, and its measured error rates."""

    name: str
    explanation: str  # For a layperson.
    files: dict[str, Sha256]  # The model and the fitted parameters.
    measured_on: str
    figures: dict[str, float]  # Percentages, each under a name in plain words.
    lookalike_rate: Fraction | None  # How often a picture is consistent with another unit of its resort, if measured.
    lookalike_note: str  # That rate as a sentence, which every comparison prints.


class ComparisonHeader(Record, frozen=True):
    """All of `comparison.json` but its pairs."""

    schema_version: Literal["1"]
    notice: str
    case: Case
    run: Provenance  # `sources` lists the questioned sources first, then those of the references.
    method: MethodUsed  # It found the people, the borders and the upright orientation.
    matcher: MatcherUsed
    index: IndexUsed | None  # Only its model was used.
    cautions: tuple[str, ...]
    questioned: tuple[Item, ...]  # Every file seen. Those with the status room or not_a_room were compared.
    references: tuple[Item, ...]


class ComparisonDocument(ComparisonHeader, frozen=True):
    """The file that `roomtrace compare` writes."""

    pairs: tuple[ComparedPair, ...]  # By questioned picture, and best first for each.
