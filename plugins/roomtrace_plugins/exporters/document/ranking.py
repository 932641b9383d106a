"""A ranking, with the photographs and the scores behind its first candidates."""

from collections.abc import Sequence
from typing import NamedTuple

from roomtrace import Candidate, Group, Item, Lead, ReferenceMatch, Region, Segment
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document.blocks import Content, Row, Table, Text
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_digest,
    build_facts,
    build_lines,
)
from roomtrace_plugins.exporters.document.view_model import ViewModel
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path

MAX_LISTED, MAX_PHOTOGRAPHS, MAX_BOXES = 20, 3, 4
ILLUSTRATED_COUNTS: dict[Lead, int] = {"strong": 2, "possible": 3, "none": 1}  # Rivals matter for a weak lead.


class Exhibit(NamedTuple):
    item_index: int
    item: Item
    segment_index: int | None = None


def build_ranking(
    view: ViewModel, ranked: Item | Segment | Group, exhibits: Sequence[Exhibit], lead: Lead | None = None
) -> Content:
    """Return the ranking of `ranked`, whose pictures are `exhibits`. `lead` overrides `ranked.lead`.

    Only the first candidate of a lead has large pictures.
    """
    if not (candidates := ranked.candidates):
        return []
    has_lead = (lead or ranked.lead) != "none" or bool(ranked.identical_reference)
    illustrated_count = 1 if statements.is_gallery_copy(ranked) else ILLUSTRATED_COUNTS[lead or ranked.lead]
    rows: list[list[Content]] = [
        [str(candidate.rank), _build_candidate(view, candidate, candidates, exhibits, has_lead and index == 0)]
        for index, candidate in enumerate(candidates[:illustrated_count])
    ]
    noun = statements.get_candidate_noun(candidates)
    heading = f"{noun.capitalize()}, and why each ranks here" if has_lead else f"Nearest {noun}. None of them is a lead"
    return [Table({"Rank": 7, heading: 93}, rows), build_candidate_list(candidates, illustrated_count)]


def build_candidate_list(candidates: Sequence[Candidate], start_index: int = 0) -> Content:
    """List `candidates` from `start_index` in two columns of small print."""
    lines = build_lines(map(formatting.format_ranked_candidate, candidates[start_index:MAX_LISTED]))
    half = (len(lines) + 1) // 2
    return [
        Row([lines[:half], lines[half:]], [50, 50]) if lines else [],
        build_abridged_notice(MAX_LISTED, len(candidates), "ranks", "the report directory holds"),
    ]


def _build_candidate(
    view: ViewModel, candidate: Candidate, ranking: Sequence[Candidate], exhibits: Sequence[Exhibit], is_large: bool
) -> Content:
    title: Content = [Text(formatting.format_candidate_title(candidate), "bold"), build_lines(_list_facts(candidate))]
    if not candidate.references:
        missing = Text("No gallery photograph is cited for it.", "muted")
        return [title, _describe_score(candidate, ranking, has_boxes=False), missing]
    best, *others = candidate.references[:MAX_PHOTOGRAPHS]
    exhibit, regions = _find_closest_exhibit(best, exhibits)
    regions = sorted(regions, key=lambda region: -region.score)[:MAX_BOXES]
    text: Content = [title, _describe_score(candidate, ranking, has_boxes=bool(regions))]
    figures = [
        view.figures.build_exhibit(*exhibit, [region.evidence for region in regions]),
        view.figures.build_reference(best, [region.reference for region in regions]),
        *map(view.figures.build_reference, others),
    ]
    if not is_large:
        return Row([text, *figures[:3]], [46, 18, 18, 18])
    reference = view.head.references.get(best.sha256)
    citation: Content = [escape_path(reference.path) if reference else [], build_digest(best.sha256)]
    return [text, Row(figures, [25] * len(figures)), build_facts({"Best photograph": citation})]


def _find_closest_exhibit(photograph: ReferenceMatch, exhibits: Sequence[Exhibit]) -> tuple[Exhibit, Sequence[Region]]:
    """Return the exhibit most similar to `photograph`, and their regions, which a joint ranking does not store."""
    matches = [
        (exhibit, match)
        for exhibit in exhibits
        for candidate in (
            exhibit.item if exhibit.segment_index is None else exhibit.item.segments[exhibit.segment_index]
        ).candidates
        for match in candidate.references
        if match.sha256 == photograph.sha256
    ]
    if not matches:
        return exhibits[0], ()
    exhibit, match = max(matches, key=lambda pair: pair[1].score)
    return exhibit, match.regions


def _list_facts(candidate: Candidate) -> list[str]:
    facts = [
        f"Chain: {escape_name(candidate.chain)}" if candidate.chain else None,
        formatting.format_position(candidate.position) if candidate.position else None,
    ]
    if candidate.distance_km is not None:
        facts.append(f"{formatting.format_distance(candidate.distance_km)} from the position that the file records")
    notes = [f"Note from a plugin: {escape_name(note)}" for note in candidate.notes]
    details = formatting.format_hotel_details(candidate, str) if candidate.rank == 1 else []
    lines = escape_name(" · ".join(details)), " · ".join(filter(None, facts))
    return [line for line in (*lines, *notes) if line]


def _describe_score(candidate: Candidate, ranking: Sequence[Candidate], has_boxes: bool) -> str:
    sentence = f"Score {candidate.score:.3f}"
    if rival := next((other for other in ranking if other is not candidate), None):
        margin = candidate.score - rival.score
        sentence += f", which is {abs(margin):.3f} {'below' if margin < 0 else 'above'} rank {rival.rank}"
    if set(candidate.parts.values()) - {candidate.score}:
        parts = (f"{escape_name(name)} {score:.3f}" for name, score in candidate.parts.items())
        sentence += f". Score by {', '.join(parts)}"
    if has_boxes:
        sentence += ". The boxes show where its best photograph most resembles the exhibit"
    return f"{sentence}."
