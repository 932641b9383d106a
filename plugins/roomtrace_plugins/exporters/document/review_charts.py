"""Charts of the comparisons that the examiner made in review."""

from collections.abc import Sequence

from roomtrace import FULL_AREA, Candidate, Item, Subject
from roomtrace.custody import Comparison, LogEntry
from roomtrace_plugins.exporters import formatting
from roomtrace_plugins.exporters.document.blocks import Content, Panel, Row, Table, Text
from roomtrace_plugins.exporters.document.chart_layout import (
    PLATE_SIDE,
    ChartPoint,
    ChartSide,
    build_chart_sheets,
    load_reference,
)
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_digest,
    build_lines,
    build_paragraphs,
)
from roomtrace_plugins.exporters.document.contrary_facts import describe_distances
from roomtrace_plugins.exporters.document.review import format_log_reference
from roomtrace_plugins.exporters.document.view_model import ViewModel
from roomtrace_plugins.exporters.document.viewport import Viewport
from roomtrace_plugins.exporters.formatting import format_count, format_examiner
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path, escape_prose

CHART_EXPLANATION = (
    "A chart sets the evidence, on the left, beside a reference photograph. One number marks the same feature in both, "
    "and the small pictures enlarge it. A red square marks a difference. Black areas were covered for print, with the "
    "examiner's approval. Nothing else was retouched."
)


def build_section(view: ViewModel) -> Content:
    entries, limit = view.comparisons, view.limits.max_cards
    if not entries:
        return []
    return [
        build_abridged_notice(limit, len(entries), "charts", "the custody log holds"),
        build_charts(view, entries[:limit]),
    ]


def build_charts(view: ViewModel, entries: Sequence[LogEntry[Comparison]]) -> Content:
    """Return a list of the charts of `entries`, followed by the charts."""
    numbers = {entry.number: number for number, entry in enumerate(view.comparisons, 1)}
    rows: list[list[Content]] = []
    charts: list[Content] = []
    for entry in entries:
        comparison, number = entry.event, numbers[entry.number]
        subject = _find_subject(view, comparison)
        reference_name, verdict, candidate = _describe_reference(view, comparison, subject)
        link = Text(f"Chart {number}", link=f"chart-{number}")
        rows.append(
            [
                link,
                view.format_subject(subject),
                formatting.capitalize_first(reference_name),
                _count_points(comparison),
                verdict,
            ]
        )
        title = f"Chart {number}: {view.format_subject(subject)} and {reference_name}"
        item = view.report[subject.item_index]
        sides = _build_evidence_side(view, subject, item, comparison), _build_reference_side(view, entry)
        points = [
            ChartPoint(
                pair.number, (pair.evidence, pair.reference), escape_prose(pair.label, 120), pair.kind == "difference"
            )
            for pair in sorted(comparison.pairs, key=lambda pair: pair.number)
        ]
        charts += build_chart_sheets(
            f"chart-{number}",
            title,
            sides,
            points,
            _build_conclusion(entry, verdict, describe_distances(view, candidate, [subject])),
        )
    columns = {"Chart": 10, "Evidence": 20, "Compared with": 34, "Marked": 20, "Decision": 16}
    return [CHART_EXPLANATION, Table(columns, rows), charts]


def describe_mirroring(is_mirrored: bool, is_symmetric: bool) -> list[str]:
    if is_symmetric:
        detail = " The software's points are those of the mirrored fit." if is_mirrored else ""
        return [
            f"The pictures fit with and without mirroring, so the software cannot rule out a mirror-image room.{detail}"
        ]
    return [
        "The software's points fit only if one picture is mirrored, as with a twin room or a front camera."
    ] * is_mirrored


def _find_subject(view: ViewModel, comparison: Comparison) -> Subject:
    file = view.subjects.by_decision_key[comparison.picture][0]
    return (
        file
        if comparison.segment is None or comparison.segment >= len(file.segments)
        else file.segments[comparison.segment]
    )


def _describe_reference(view: ViewModel, comparison: Comparison, subject: Subject) -> tuple[str, str, Candidate | None]:
    """Return the name of the reference photograph, the verdict on its hotel for `subject`, and that hotel."""
    kind = f"a {comparison.reference.kind} photograph"
    if comparison.hotel_id is None:
        return kind, "No hotel named", None
    entries = (
        *view.decisions.get_status(subject).decisions,
        *view.decisions.get_status(view.subjects.get_entry(subject)).decisions,
    )
    decisions = [
        entry.event
        for entry in entries
        if entry.event.hotel_id == comparison.hotel_id
        and any(file.decision_key == comparison.picture for file in view.decisions.find_files(entry.event))
    ]
    candidates: list[Candidate | None] = [decision.candidate for decision in decisions]
    candidates += view.subjects.get_ranked(subject).candidates
    candidate = next((found for found in candidates if found and found.hotel_id == comparison.hotel_id), None)
    name = formatting.format_candidate(candidate) if candidate else f"hotel {escape_name(comparison.hotel_id)}"
    return (
        f"{kind} of {name}",
        formatting.VERDICT_LABELS[decisions[0].verdict] if decisions else "No decision",
        candidate,
    )


def _count_points(comparison: Comparison) -> str:
    difference_count = sum(pair.kind == "difference" for pair in comparison.pairs)
    agreements = format_count(len(comparison.pairs) - difference_count, "agreement")
    return f"{agreements}, {format_count(difference_count, 'difference')}"


def _build_evidence_side(view: ViewModel, subject: Subject, item: Item, comparison: Comparison) -> ChartSide:
    viewport = Viewport(FULL_AREA, comparison.rotation)
    if subject.segment_index is not None:
        cropped = Viewport(item.segments[subject.segment_index].area, comparison.rotation)
        if all(cropped.contains_point(pair.evidence) for pair in comparison.pairs if pair.evidence):
            viewport = cropped
    image = view.dossier.render_approved_picture(item, comparison, PLATE_SIDE)
    area = item.get_segment_area(comparison.segment)
    if approval := view.dossier.review.find_redaction(comparison.picture, comparison.time, area):
        placeholder = "Not reproduced: the evidence could not be read for this export."
        covered = formatting.format_percent(approval.event.covered) + (" of this photograph" if area else "")
        note = f" {covered} covered; approved by {format_examiner(approval.examiner)}, log entry {approval.number}."
    else:
        placeholder, note = "Not reproduced: no redaction was approved for print.", ""
    frame = "" if comparison.time is None else f", at {formatting.format_frame_time(item, comparison.time)}"
    caption = [Text(f"{escape_path(item.path)}{frame}.{note}", "muted"), build_digest(f"SHA-256 {comparison.picture}")]
    heading = f"Evidence: Exhibit {subject.item_index + 1}"
    return ChartSide(heading, caption, image, placeholder, (item.width, item.height), viewport)


def _build_reference_side(view: ViewModel, entry: LogEntry[Comparison]) -> ChartSide:
    reference = entry.event.reference
    return ChartSide(
        f"Reference: {reference.kind} photograph",
        [Text(escape_path(reference.path), "muted"), build_digest(f"SHA-256 {reference.sha256}")],
        load_reference(view.dossier.review.read_reference(entry)),
        "Not reproduced: it may show a person, or is itself evidence.",
        (reference.width, reference.height),
        Viewport(FULL_AREA, reference.rotation),
    )


def _build_conclusion(entry: LogEntry[Comparison], verdict: str, contrary_facts: list[str]) -> Content:
    comparison, automatic = entry.event, entry.event.automatic
    title = f"Conclusion of {format_examiner(entry.examiner)}, in their own words"
    conclusion = Panel("examiner", title, build_paragraphs(comparison.conclusion) or "No conclusion is recorded.")
    proposed_count = sum(pair.origin == "automatic" for pair in comparison.pairs)
    record = (
        f"{_count_points(comparison)}; the software proposed {proposed_count or 'none'} of these points. "
        f"Decision: {verdict.lower()}. Recorded {format_log_reference(entry)}."
    )
    lines: list[Content] = [Text(record, "muted")]
    if automatic:
        lines += build_lines(
            [f"The software's own result: {automatic.result}. {escape_prose(automatic.lookalike_note)}"]
        )
        lines += build_lines(describe_mirroring(automatic.mirrored, automatic.symmetric), "warning")
    lines += build_lines(contrary_facts, "warning")
    return Row([conclusion, lines], [52, 48])
