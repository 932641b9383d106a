"""The sections of `export --confirmed-only`: one for each confirmed hotel, and a count of what is left out."""

from collections import defaultdict
from collections.abc import Sequence

from roomtrace import Item, Subject
from roomtrace.custody import Comparison, Decision, LogEntry
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document import exhibits, method, overview, review_charts
from roomtrace_plugins.exporters.document.blocks import Bullets, Content, Heading, Panel, Section, Table, Text
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_facts,
    build_lines,
    build_outcome,
    build_paragraphs,
)
from roomtrace_plugins.exporters.document.contrary_facts import list_contrary_facts
from roomtrace_plugins.exporters.document.hotel_summary import HotelSummary
from roomtrace_plugins.exporters.document.hotel_table import MAX_DETAILS, format_title
from roomtrace_plugins.exporters.document.review import describe_candidate_source, format_log_reference
from roomtrace_plugins.exporters.document.view_model import ViewModel, list_item_indices
from roomtrace_plugins.exporters.formatting import format_count, format_exhibits
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_prose

CONFIRMATION_EXPLANATION = (
    "The software suggests places that look like the evidence; such a suggestion is called a lead, and is not an "
    "identification. “Confirmed” is the opinion of the named examiner. An exhibit is one file of the evidence."
)
TIMELINE_EXPLANATION = (
    "These are the times that the files record, in the order of their clock readings. A camera's clock can be wrong, "
    "and a time can be altered."
)


def build_sections(view: ViewModel) -> list[Section]:
    hotels = [hotel for hotel in view.hotels if hotel.confirmations]
    sections = [_build_hotel_section(view, hotel, number) for number, hotel in enumerate(hotels, 1)]
    return [Section("summary", "Summary", _build_summary(view, hotels), precedes_contents=True), *sections]


def _build_summary(view: ViewModel, hotels: Sequence[HotelSummary]) -> Content:
    rows: list[list[Content]] = []
    for number, hotel in enumerate(hotels, 1):
        candidate, files = hotel.find_candidate(view.dossier), list(hotel.confirmed_files.values())
        details = formatting.format_hotel_details(candidate)[:MAX_DETAILS] if candidate else []
        title: list[Content] = [
            Text(format_title(hotel, candidate), "bold", f"hotel-{number}"),
            build_lines(details),
            build_lines(list_contrary_facts(view, hotel.target, candidate, files), "warning"),
        ]
        examiners = dict.fromkeys(formatting.format_examiner(entry.examiner) for entry in hotel.confirmations)
        rows.append([title, format_exhibits(list_item_indices(files)), formatting.format_list(list(examiners))])
    exhibit_count = len(list_item_indices(file for hotel in hotels for file in hotel.confirmed_files.values()))
    outcome = (
        f"The examiner confirmed a finding for {exhibit_count:,} of them."
        if hotels
        else "The examiner has confirmed no finding."
    )
    cautions = overview.list_cautions(view)
    return [
        f"The evidence held {format_count(view.head.summary.files, 'file')}. {outcome}",
        Table({view.target_noun.capitalize(): 54, "Seen in": 26, "Confirmed by": 20}, rows) if rows else [],
        Panel("caution", "What this document leaves out", _describe_omissions(view, hotels)),
        Panel("caution", "How to read this document", [CONFIRMATION_EXPLANATION, *method.list_headline_rates(view)]),
        [Heading("Bear in mind"), Bullets(cautions)] if cautions else [],
    ]


def _describe_omissions(view: ViewModel, confirmed_hotels: Sequence[HotelSummary]) -> Content:
    """Count the leads that are not wholly confirmed, and cite their finding numbers in the full report."""
    omitted: dict[str, list[int]] = {"rejected": [], "undecided": []}
    for hotel in view.hotels:
        for lead in hotel.leads:
            verdicts = {hotel.verdicts.get(file.item_index) for file in view.subjects.list_files(lead)} - {"confirmed"}
            if verdicts:
                omitted["rejected" if verdicts == {"rejected"} else "undecided"].append(view.finding_numbers[lead.key])
    counts = [
        format_count(len(numbers), f"{kind} lead")
        + (f" ({formatting.format_numbers('Finding', numbers, 20)})" if numbers else "")
        for kind, numbers in omitted.items()
    ]
    confirmed_keys = {
        view.subjects.get_entry(file).key for hotel in confirmed_hotels for file in hotel.confirmed_files.values()
    }
    lead_keys = {lead.key for hotel in view.hotels for lead in hotel.leads}
    other_count = len(view.finding_numbers.keys() - confirmed_keys - lead_keys)
    printed = {entry.number for hotel in confirmed_hotels for entry in _find_comparisons(view, hotel)}
    others = [f"{format_count(other_count, 'finding')} without a lead"] if other_count else []
    if chart_count := len(view.comparisons) - len(printed):
        others.append(format_count(chart_count, "other comparison chart"))
    if revised_count := len(view.dossier.review.revised):
        others.append(f"{format_count(revised_count, 'decision')} that the examiner later replaced")
    return [
        f"It leaves out {formatting.format_list([*counts, *others])}. A lead that is confirmed for only some of its "
        "pictures is counted here too.",
        "They are in the full report, under those numbers, with every other file that was examined. It is exported "
        "from the same directory without --confirmed-only, and bears the same findings digest.",
    ]


def _build_hotel_section(view: ViewModel, hotel: HotelSummary, number: int) -> Section:
    candidate, files = hotel.find_candidate(view.dossier), list(hotel.confirmed_files.values())
    facts: list[Content] = []
    if candidate:
        details = {
            escape_name(formatting.capitalize_first(key)): escape_name(value)
            for key, value in candidate.details.items()
        }
        position = formatting.format_position(candidate.position) if candidate.position else None
        facts.append(build_facts({**details, "Chain": escape_name(candidate.chain or ""), "Map position": position}))
        if not candidate.case_link:
            source = "These details are from the gallery's list of hotels, not from the evidence."
            facts.append(Text(source if details else "The gallery's list of hotels gives no address for it.", "muted"))
    contrary_facts = list_contrary_facts(view, hotel.target, candidate, files)
    comparisons, limit = _find_comparisons(view, hotel), view.limits.max_room_rows
    files_by_index: dict[int, list[Subject]] = defaultdict(list)
    for file in files:
        for index in file.paths:
            files_by_index[index].append(file)
    items = {index: view.report[index] for index in sorted(files_by_index)[:limit]}
    confirmations = _group_confirmations(hotel.confirmations)
    body = [
        facts,
        Panel("caution", "What speaks against it", list(contrary_facts)) if contrary_facts else [],
        [_build_confirmation(view, entries) for entries in confirmations[: view.limits.max_list_entries]],
        build_abridged_notice(view.limits.max_list_entries, len(confirmations), "decisions", "the custody log holds"),
        Heading("Exhibits"),
        build_abridged_notice(limit, len(files_by_index), "exhibits"),
        Table(
            {"Exhibit": 7, "File and SHA-256": 66, "The software's result": 27},
            [_build_exhibit_row(view, hotel, index, item, files_by_index[index]) for index, item in items.items()],
        ),
        Heading("Timeline"),
        _build_timeline(items),
        Heading("Comparison charts"),
        review_charts.build_charts(view, comparisons)
        if comparisons
        else "The examiner recorded no point-by-point comparison.",
    ]
    return Section(f"hotel-{number}", format_title(hotel, candidate), body, starts_page=True)


def _find_comparisons(view: ViewModel, hotel: HotelSummary) -> list[LogEntry[Comparison]]:
    """Return the comparisons of a confirmed picture with a photograph of this hotel."""
    hotel_id = hotel.target[1] if hotel.target and hotel.target[0] == "hotel" else None
    segments: dict[str | None, set[int | None]] = defaultdict(set)
    for file in hotel.confirmed_files.values():
        segments[file.decision_key].add(file.segment_index)
    return [
        entry
        for entry in view.comparisons
        if entry.event.hotel_id == hotel_id and segments[entry.event.picture] & {entry.event.segment, None}
    ]


def _group_confirmations(entries: Sequence[LogEntry[Decision]]) -> list[list[LogEntry[Decision]]]:
    """Rejoin the entries into which `match --previous` split one decision on a group. They differ only in subject."""
    groups: dict[object, list[LogEntry[Decision]]] = defaultdict(list)
    for entry in entries:
        key = entry.time, entry.examiner, entry.event.note, describe_candidate_source(entry.event)
        groups[key if entry.copied_from else entry.number].append(entry)
    return list(groups.values())


def _build_confirmation(view: ViewModel, entries: Sequence[LogEntry[Decision]]) -> Panel:
    entry, decision = entries[0], entries[0].event
    files = [file for member in entries for file in view.decisions.find_files(member.event)]
    subjects = {(member.event.subject, member.event.segment) for member in entries}
    notes = [
        note
        for note in view.dossier.review.notes
        if (note.event.subject, note.event.segment) in subjects and note.event.hotel_id in (decision.hotel_id, None)
    ]
    facts: dict[str, Content | None] = {
        "Concerning": view.format_subject(files[0])
        if len(files) == 1
        else format_exhibits(list_item_indices(files), 50),
        "Decided": "On a group of pictures together, not on each one."
        if view.decisions.find_subjects(decision)[0].is_group or len(entries) > 1
        else None,
        "In their words": build_paragraphs(decision.note),
        "Other notes": [
            f"{formatting.format_examiner(note.examiner)}: {escape_prose(' '.join(note.event.text.split()))}"
            for note in notes
        ],
        "Found at": describe_candidate_source(decision),
        "Recorded": format_log_reference(*entries),
    }
    return Panel("examiner", statements.describe_decision(entry), build_facts(facts))


def _build_exhibit_row(
    view: ViewModel, hotel: HotelSummary, index: int, item: Item, files: Sequence[Subject]
) -> list[Content]:
    """A file with several segments is cited by those that were confirmed, or else by those that rank `hotel` first."""
    identity = exhibits.build_identity(item, view.head.run.sources)
    parts = [
        part
        for file in files
        for part in [segment for segment in file.segments if ("hotel", *segment.hotel_ids[:1]) == hotel.target]
        or [file]
    ]
    outcomes: list[Content] = []
    for part in parts:
        if part.segment_index is not None:
            identity.append(f"This concerns its {formatting.format_segment(item, part.segment_index)}.")
        outcomes.append(build_outcome(view.subjects.get_ranked(part)))
        outcomes.append(view.figures.build_exhibit(index, item, part.segment_index) if view.dossier.previews else [])
    return [str(index + 1), identity, outcomes]


def _build_timeline(items: dict[int, Item]) -> Content:
    # ISO 8601 sorts as text. Zones are not converted, because most files state none.
    dated = sorted((item.metadata.captured, index) for index, item in items.items() if item.metadata.captured)
    rows: list[list[Content]] = [
        [
            _format_capture_time(captured),
            f"Exhibit {index + 1}",
            exhibits.format_camera(items[index]),
            formatting.format_position(gps) if (gps := items[index].metadata.gps) else "",
        ]
        for captured, index in dated
    ]
    undated = [index for index, item in items.items() if not item.metadata.captured]
    return [
        [TIMELINE_EXPLANATION, Table({"Taken": 36, "File": 13, "Camera": 24, "Position": 27}, rows)] if rows else [],
        f"No time is recorded in {format_exhibits(undated, 50)}." if undated else [],
    ]


def _format_capture_time(captured: str) -> str:
    date, _, time = escape_name(captured).partition("T")
    if time.endswith("Z") or "+" in time or "-" in time:
        return f"{date} {time.replace('Z', ' UTC').replace('+', ' UTC+').replace('-', ' UTC-')}"
    return f"{date} {time} (zone not stated)"
