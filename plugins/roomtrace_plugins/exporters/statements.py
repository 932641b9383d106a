"""Sentences about leads, files and decisions. Every export format uses them, so that the formats agree."""

from collections.abc import Mapping, Sequence

from roomtrace import (
    GROUP_REASON_TEXTS,
    Candidate,
    Group,
    Hotel,
    Item,
    Narrowing,
    Report,
    Segment,
    Update,
    compute_contrary_distance_km,
    is_saved_listing,
)
from roomtrace.custody import Decision, LogEntry, Search
from roomtrace_plugins.exporters.formatting import (
    LEAD_LABELS,
    VERDICT_LABELS,
    capitalize_first,
    format_candidate,
    format_distance,
    format_examiner,
    format_list,
    format_position,
    format_segment,
)
from roomtrace_plugins.exporters.text_escaping import Escaper, escape_name

type Ranked = Item | Segment | Group | Search

CUT_SHORT_NOTICE = "The run was cut short: the files listed are not all of the evidence."
LEAD_NOTICE = "This is a lead, not an identification."
GALLERY_COPY_NOTICE = "That shows that somebody saved or passed on the photograph, not that they were there."


def is_gallery_copy(ranked: Ranked) -> bool:
    return not isinstance(ranked, Search) and is_saved_listing(ranked)


def describe_case_copy(ranked: Ranked, escape: Escaper = escape_name) -> str | None:
    """Name the exhibit of an earlier case of which `ranked` is a copy, if any."""
    if isinstance(ranked, Search) or not ranked.identical_reference or is_saved_listing(ranked):
        return None
    for link in filter(None, (candidate.case_link for candidate in ranked.candidates)):
        if exhibit := link.exhibits.get(ranked.identical_reference):
            return f"case {escape(link.case)}, exhibit {exhibit}"
    return format_candidate(ranked.candidates[0], escape)


def get_lead_candidate(ranked: Ranked) -> Candidate | None:
    """Return the candidate of the lead. A lead to a chain has none: it does not support the hotel that ranks first."""
    if ranked.lead == "none" or ranked.lead_chain or not ranked.candidates:
        return None
    return ranked.candidates[0]


def get_copied_candidate(ranked: Item | Segment | Group) -> Candidate | None:
    """Return the candidate that cites the gallery photograph of which `ranked` is a copy."""
    for candidate in ranked.candidates:
        if any(match.sha256 == ranked.identical_reference for match in candidate.references):
            return candidate
    return None


def get_candidate_noun(candidates: Sequence[Candidate]) -> str:
    """Return the plural noun for what `candidates` are."""
    link_count = sum(candidate.case_link is not None for candidate in candidates)
    if link_count:
        return "earlier cases" if link_count == len(candidates) else "hotels and earlier cases"
    return "hotels"


def describe_target(ranked: Ranked, escape: Escaper = escape_name) -> str | None:
    if candidate := get_lead_candidate(ranked):
        return format_candidate(candidate, escape)
    if ranked.lead != "none" and ranked.lead_chain:
        return f"the chain {escape(ranked.lead_chain)}, not one hotel of it"
    return None


def get_lead_label(ranked: Ranked) -> str:
    if is_gallery_copy(ranked):
        return "Gallery copy"
    if describe_case_copy(ranked):
        return "Same picture"
    candidate = get_lead_candidate(ranked)
    return f"{ranked.lead.capitalize()} link" if candidate and candidate.case_link else LEAD_LABELS[ranked.lead]


def describe_finding(ranked: Ranked, escape: Escaper = escape_name) -> str:
    if exhibit := describe_case_copy(ranked, escape):
        return f"The same picture as {exhibit}. That links the two cases, but does not show who took it."
    if not isinstance(ranked, Search) and ranked.identical_reference:
        candidate = get_copied_candidate(ranked)
        hotel = f" of {format_candidate(candidate, escape)}" if candidate else ""
        return f"A copy of a gallery photograph{hotel}. {GALLERY_COPY_NOTICE}"
    if target := describe_target(ranked, escape):
        return f"{get_lead_label(ranked)} to {target}. {LEAD_NOTICE}"
    if ranked.candidates:
        return f"No lead: the {get_candidate_noun(ranked.candidates)} ranked are merely the nearest."
    return "No hotel was ranked."


def describe_segments(item: Item, escape: Escaper = escape_name) -> list[str]:
    return [
        f"{capitalize_first(format_segment(item, index))}: {describe_finding(segment, escape)}"
        for index, segment in enumerate(item.segments)
    ]


def describe_contrary_positions(item: Item, group: Group | None, escape: Escaper = escape_name) -> list[str]:
    """Return a sentence for each hotel, of the leads of `item`, its segments and `group`, that is far from `item`."""
    if item.metadata.gps is None:
        return []
    rankings: list[Ranked] = [item, *item.segments, *([group] if group else [])]
    sentences = {
        f"The file records a position {format_distance(distance_km)} from {format_candidate(candidate, escape)}.": None
        for candidate in filter(None, map(get_lead_candidate, rankings))
        if (distance_km := compute_contrary_distance_km(item.metadata.gps, candidate))
    }
    return list(sentences)


def describe_group_reasons(group: Group) -> str:
    if group.given:
        return "The examiner asked for these pictures to be treated as one place."
    reasons = format_list([GROUP_REASON_TEXTS[reason] for reason in group.reasons])
    return f"These pictures seem to show one place{f': {reasons}' if reasons else ''}."


def describe_decision(entry: LogEntry[Decision], escape: Escaper = escape_name) -> str:
    verdict, examiner = VERDICT_LABELS[entry.event.verdict], format_examiner(entry.examiner, escape)
    return f"{verdict} by {examiner}: {describe_decision_target(entry.event, escape)}."


def describe_decision_target(decision: Decision, escape: Escaper = escape_name) -> str:
    return format_candidate(decision.candidate, escape) if decision.candidate else "the finding as a whole"


def describe_update(update: Update, report: Report, hotels: Mapping[str, Hotel], escape: Escaper = escape_name) -> str:
    """State how the lead of an exhibit differs from that in the previous report. `hotels` supplies the names."""

    def name_hotel(hotel_id: str) -> str:
        hotel = hotels.get(hotel_id, Hotel(hotel_id))
        if hotel.case_link:
            return f"case {escape(hotel.case_link.case)}"
        return format_candidate(Candidate(1, hotel_id, 0, hotel.name), escape)

    return update.describe_change(report[update.exhibit - 1], name_hotel)


def describe_narrowing(narrowing: Narrowing) -> str:
    conditions = []
    if narrowing.chains:
        conditions.append(f"of the chains {', '.join(map(escape_name, narrowing.chains))}")
    if narrowing.hotels:
        conditions.append(f"on a list of {len(narrowing.hotels):,}")
    if narrowing.near:
        conditions.append(f"within {narrowing.within_km:g} km of {format_position(narrowing.near)}")
    return f"Only hotels {' and '.join(conditions)} were ranked." if conditions else "Every hotel was ranked."


def list_remarks(item: Item, escape: Escaper = escape_name) -> list[str]:
    """Return the facts that bear on the reliability of this copy of a file."""
    origin = item.origin
    facts = {
        "Only part of the file could be read.": item.partial,
        "It was marked as deleted.": origin.deleted,
        "Carved: it was recognised by its content, and has no name or date of its own.": origin.carved,
        "It lay in unallocated space, which no file or record uses.": origin.unallocated,
        "Some of its blocks now belong to another file, so its content may not be its own.": origin.reallocated,
        f"It was turned {item.rotation}° clockwise to be upright.": item.rotation,
    }
    return [*(fact for fact, applies in facts.items() if applies), *map(escape, (*item.warnings, *item.notes))]


def list_plugin_changes(item: Item, escape: Escaper = escape_name) -> list[str]:
    """Return a sentence for each `roomtrace_match` plugin that changed a ranking of `item` or of its segments."""
    sentences: dict[str, None] = {}
    for change in (*item.changes, *(change for segment in item.segments for change in segment.changes)):
        hotel_ids = {"removed": change.removed, "added": change.added, "edited": change.edited}
        actions = [f"{action} hotel {escape(', '.join(ids))}" for action, ids in hotel_ids.items() if ids]
        actions += ["changed the order"] * change.reordered
        sentences[f"The plugin {escape(change.plugin)} {'; '.join(actions)}."] = None
    return list(sentences)
