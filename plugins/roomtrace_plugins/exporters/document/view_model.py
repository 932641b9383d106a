"""What a document shows of a report, and in which order. Items are held by index and decoded again when shown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Raw, Struct

from roomtrace import Metadata, Position, Status, Subject
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.document.blocks import Text
from roomtrace_plugins.exporters.document.figures import FigureBuilder
from roomtrace_plugins.exporters.document.hotel_summary import summarize_hotels
from roomtrace_plugins.exporters.formatting import format_exhibits, format_segment


class Limits(NamedTuple):
    """The sizes above which a format abridges."""

    max_cards: int  # Findings shown in full; also charts, and decisions shown with photographs.
    max_room_rows: int  # Rows in the list of rooms.
    max_list_entries: int  # Entries in every other list.


class _ItemFields(Struct, gc=False):
    status: Status
    metadata: Metadata = Metadata()
    changes: tuple[Raw, ...] = ()
    carried_over: bool = False


class ViewModel:
    """The report of `dossier`, indexed for the sections of a document.

    Attributes:
        findings: The listed subjects that show a room or were ranked, strongest first. They are numbered from 1.
        carded_keys: The keys of the findings that get a card.
        hotels: The summary by hotel.
        comparisons: The examiner's current comparisons. They are numbered as charts from 1.
        positions: The position that a file records, by item index.
    """

    def __init__(self, dossier: Dossier, limits: Limits) -> None:
        self.dossier, self.limits, self.figures = dossier, limits, FigureBuilder(dossier)
        self.report, self.head = dossier.report, dossier.report.head
        self.subjects, self.decisions = dossier.subjects, dossier.decisions
        self.findings = [entry for entry in self.subjects.entries if entry.status == "room" or entry.hotel_ids]
        self.finding_numbers = {finding.key: number for number, finding in enumerate(self.findings, 1)}
        self.hotels = summarize_hotels(dossier)
        self.comparisons = [
            entry for entry in dossier.review.comparisons if entry.event.picture in self.subjects.by_decision_key
        ]
        # Half of the cards are reserved for the strongest findings. Of the others, decided ones come first.
        preferred = {finding.key for finding in self.findings[: limits.max_cards // 2]} | self.decisions.statuses.keys()
        by_preference = sorted(self.finding_numbers, key=lambda key: key not in preferred)
        self.carded_keys = set(by_preference[: limits.max_cards])

        self.indices_by_status: dict[Status, list[int]] = defaultdict(list)
        self.positions: dict[int, Position] = {}
        self.carried_over_indices: list[int] = []
        self.plugin_change_count = 0
        for index, item in enumerate(self.report.iter_as(_ItemFields)):
            self.indices_by_status[item.status].append(index)
            self.plugin_change_count += bool(item.changes)
            if item.carried_over:
                self.carried_over_indices.append(index)
            if item.metadata.gps:
                self.positions[index] = item.metadata.gps

        link_count = sum(hotel.case_link is not None for hotel in self.subjects.hotels.values())
        self.has_case_links = link_count > 0
        self.has_hotels = link_count < len(self.subjects.hotels) or not link_count

    @property
    def target_noun(self) -> str:
        """The singular noun for what the index ranks."""
        if self.has_case_links:
            return "hotel or earlier case" if self.has_hotels else "earlier case"
        return "hotel"

    def cite_finding(self, subject: Subject) -> Text | None:
        """Return a link to the finding that represents `subject`, if there is one."""
        key = self.subjects.get_entry(subject).key
        if (number := self.finding_numbers.get(key)) is None:
            return None
        return Text(f"Finding {number}", link=f"finding-{number}" if key in self.carded_keys else None)

    def format_subject(self, subject: Subject) -> str:
        """Name `subject` by its exhibits, as a reader without the report's identifiers can follow."""
        if subject.is_group:
            return format_exhibits(list_item_indices(subject.members), 8)
        exhibit = format_exhibits([subject.item_index])
        if subject.segment_index is None:
            return exhibit
        return f"{exhibit}, {format_segment(self.report[subject.item_index], subject.segment_index)}"


def list_item_indices(files: Iterable[Subject]) -> list[int]:
    return list(dict.fromkeys(index for file in files for index in file.paths))
