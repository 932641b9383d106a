"""The summary by hotel."""

from collections import defaultdict
from collections.abc import Sequence

from roomtrace import Candidate
from roomtrace_plugins.exporters import formatting
from roomtrace_plugins.exporters.document.blocks import Content, Table, Text
from roomtrace_plugins.exporters.document.components import build_abridged_notice, build_badge, build_lines
from roomtrace_plugins.exporters.document.contrary_facts import list_contrary_facts
from roomtrace_plugins.exporters.document.hotel_summary import HotelSummary
from roomtrace_plugins.exporters.document.view_model import ViewModel, list_item_indices
from roomtrace_plugins.exporters.text_escaping import escape_name

MAX_FIRST_PAGE_ROWS, MAX_FINDING_LINKS, MAX_DETAILS = 8, 4, 2


def build_first_page_table(view: ViewModel) -> Content:
    hotels = view.hotels
    if not hotels:
        return []
    table = _build_table(view, hotels[:MAX_FIRST_PAGE_ROWS])
    if len(hotels) <= MAX_FIRST_PAGE_ROWS:
        return table
    return [table, Text(f"These are the first {MAX_FIRST_PAGE_ROWS} of {len(hotels):,}. See all leads.", link="hotels")]


def build_section(view: ViewModel) -> Content:
    """Return the complete table, or nothing if the first page holds it."""
    hotels, limit = view.hotels, view.limits.max_list_entries
    if len(hotels) <= MAX_FIRST_PAGE_ROWS:
        return []
    return [build_abridged_notice(limit, len(hotels), "rows"), _build_table(view, hotels[:limit])]


def format_title(hotel: HotelSummary, candidate: Candidate | None) -> str:
    if candidate:
        return formatting.format_candidate_title(candidate)
    return (
        f"The chain {escape_name(hotel.target[1])}, not one hotel of it"
        if hotel.target
        else "Confirmed with no hotel named"
    )


def _build_table(view: ViewModel, hotels: Sequence[HotelSummary]) -> Table:
    columns = {
        view.target_noun.capitalize(): 41,
        "Strongest lead": 14,
        "Seen in": 17,
        "Examiner's review": 17,
        "See": 11,
    }
    return Table(columns, [_build_row(view, hotel) for hotel in hotels])


def _build_row(view: ViewModel, hotel: HotelSummary) -> list[Content]:
    candidate, files = hotel.find_candidate(view.dossier), hotel.list_files(view.dossier)
    details = formatting.format_hotel_details(candidate)[:MAX_DETAILS] if candidate else []
    links = list({link.text: link for link in map(view.cite_finding, files) if link}.values())
    omitted_count = len(links) - MAX_FINDING_LINKS
    return [
        [
            Text(format_title(hotel, candidate), "bold"),
            build_lines(details),
            build_lines(list_contrary_facts(view, hotel.target, candidate, files), "warning"),
        ],
        build_badge(view.subjects.get_ranked(hotel.leads[0].best)) if hotel.leads else Text("No lead", "lead-none"),
        formatting.format_exhibits(list_item_indices(files)),
        _build_verdicts(hotel, list_item_indices(files)),
        [links[:MAX_FINDING_LINKS], Text(f"and {omitted_count:,} more", "muted") if omitted_count > 0 else []],
    ]


def _build_verdicts(hotel: HotelSummary, item_indices: list[int]) -> Content:
    """Name the exhibits of each verdict unless one verdict covers all `item_indices`."""
    if not any(index in hotel.verdicts for index in item_indices):
        return Text("No decision", "muted")
    indices_by_label: dict[str, list[int]] = defaultdict(list)
    for index in item_indices:
        verdict = hotel.verdicts.get(index)
        indices_by_label[formatting.VERDICT_LABELS[verdict] if verdict else "No decision"].append(index)
    if len(indices_by_label) == 1:
        return next(iter(indices_by_label))
    return [f"{label}: {formatting.format_exhibits(indices, 6)}" for label, indices in sorted(indices_by_label.items())]
