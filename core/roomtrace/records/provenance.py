"""The header of a report: who ran what, on which evidence, and with what result."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from roomtrace.records.base import Count, Fraction, Record, Sha256
from roomtrace.records.findings import Finding, Group, Lead, Reference, Status, is_saved_listing
from roomtrace.records.settings import Case, Options, Settings

Timestamp = Annotated[datetime, Meta(tz=True)]
SchemaVersion = Literal["1", "2"]
SCHEMA_VERSION: SchemaVersion = "2"


class MeasuredRate(Record, frozen=True):
    name: str  # In plain words.
    percent: float
    interval: tuple[float, float] | None = None  # The 95% confidence interval, in percent.


class BenchmarkResult(Record, frozen=True):
    """A method's accuracy on one benchmark."""

    name: str
    description: str  # The data, in a sentence that a layperson can follow.
    query_count: Count
    hotel_count: Count
    rates: tuple[MeasuredRate, ...]


class Calibration(Record, frozen=True):
    """A method's lead thresholds, and its measured error rates."""

    measured_on: str  # The data, in a sentence that a layperson can follow.
    figures: dict[str, float]  # Percentages, each under a name in plain words.
    largest_gallery: Count  # In hotels.
    smallest_gallery: Count = 20  # Below it no lead is strong.
    strong: float | None = None  # The minimum `Method.standing` for each lead. Null: never given.
    possible: float | None = None
    false_strong_rate: Fraction = 0.0  # Among rooms whose hotel is not in the gallery.
    false_possible_rate: Fraction = 0.0
    benchmarks: tuple[BenchmarkResult, ...] = ()  # The one most like casework first. They supersede `figures`.
    joint_strong: float | None = None  # The minimum `Method.compute_joint_standing` for each lead of a joint ranking.
    joint_possible: float | None = None

    def get_false_lead_rates(self, hotel_count: int) -> dict[Lead, float]:
        """Return the rate of each lead that a gallery of `hotel_count` hotels can give to a room that it lacks."""
        if self.strong is None and self.possible is None:
            return {}
        if self.strong is None or hotel_count < self.smallest_gallery:
            return {"possible": min(self.false_strong_rate + self.false_possible_rate, 1)}
        return {"strong": self.false_strong_rate, "possible": self.false_possible_rate}


class MethodUsed(Record, frozen=True):
    name: str
    explanation: str
    options: Options
    files: dict[str, Sha256]  # The model and the trained parameters.
    calibration: Calibration | None


class IndexUsed(Record, frozen=True):
    path: str
    digest: Sha256
    hotels: Count
    photographs: Count
    sensitive: bool


class HashListUsed(Record, frozen=True):
    """A list of known hashes that files were skipped by."""

    path: str
    sha256: Sha256
    hash_count: Count


class Provenance(Record, frozen=True):
    started: Timestamp
    ended: Timestamp
    cut_short: bool  # A host cancelled the job, so the items are not all of the evidence.
    resumed: Count  # How often the run was stopped and resumed.
    command: tuple[str, ...]
    sources: tuple[str, ...]  # The evidence, as absolute paths or as a host names it.
    settings: Settings
    jobs: Count
    time_limit: float  # The base timeout for one file, in seconds.
    platform: str
    plugins: dict[str, str]
    versions: dict[str, str]


class Summary(Record, frozen=True):
    files: Count
    statuses: dict[Status, Count]
    leads: dict[Lead, Count]  # Among the items that were ranked. A copy of a gallery photograph counts as `none`.
    expected_false_leads: dict[Lead, float]  # Were none of those rooms in the gallery. Empty if not measured.
    cautions: tuple[str, ...]
    not_searched: tuple[str, ...]
    known_file_count: Count = 0  # Skipped because a hash list has them.


class PreviousReport(Record, frozen=True):
    """The report that this one continues. Its items are the first `item_count` here, in the same order."""

    path: str
    custody_hash: Sha256  # Its newest, when it was continued.
    findings_digest: Sha256
    item_count: Count
    reexamined_count: Count  # Of its items, those that were analysed again.
    carried_over_count: Count  # Of its items, those whose files were no longer available.


class Update(Record, frozen=True):
    """An item of the previous report whose lead has changed, in strength or in its hotel."""

    path: str
    previous_lead: Lead
    lead: Lead
    exhibit: Annotated[int, Meta(ge=1)]  # The item's position in both reports, from 1.
    previous_hotel_id: str | None  # The first hotel of each lead. Null where the lead is `none`, or is to a chain.
    hotel_id: str | None

    def describe_change(self, finding: Finding | None = None, name_hotel: Callable[[str], str] | None = None) -> str:
        """Return a text such as "Exhibit 34 now has a strong lead to hotel 391. Before, it had no lead."

        `finding` is the exhibit's in this report, and `name_hotel` turns an id into the words for that hotel.
        """

        def describe_lead(lead: Lead, hotel_id: str | None) -> str:
            if hotel_id is None:
                return "no lead" if lead == "none" else f"a {lead} lead to a chain, not to one hotel"
            # A hotel's id is a directory's name, so only the id of an earlier case's room has a slash.
            lead_noun, entry_noun = ("link", "case") if "/" in hotel_id else ("lead", "hotel")
            return f"a {lead} {lead_noun} to {name_hotel(hotel_id) if name_hotel else f'{entry_noun} {hotel_id}'}"

        is_copy = finding is not None and self.lead != "none" and is_saved_listing(finding)
        current = describe_lead(self.lead, self.hotel_id) + ", but only as a copy of a gallery photograph" * is_copy
        previous = describe_lead(self.previous_lead, self.previous_hotel_id)
        return f"Exhibit {self.exhibit} now has {current}. Before, it had {previous}."


class ReportHeader(Record, frozen=True):
    """All of `report.json` but its items. Fields with defaults are absent from version 1."""

    schema_version: SchemaVersion
    notice: str
    case: Case
    run: Provenance
    method: MethodUsed
    index: IndexUsed | None
    summary: Summary
    findings_digest: Sha256
    groups: tuple[Group, ...]
    references: dict[Sha256, Reference]
    updates: tuple[Update, ...] = ()  # Strongest new lead first.
    previous: PreviousReport | None = None
    known_hashes: tuple[HashListUsed, ...] = ()
