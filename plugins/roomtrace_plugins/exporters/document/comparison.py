"""The sections of the document of a comparison directory."""

from collections import Counter, defaultdict

from roomtrace import FULL_AREA, RESULT_MEANINGS, ComparedPair, ComparisonResult, Item
from roomtrace.custody import ComparisonDossier
from roomtrace_plugins.exporters import formatting
from roomtrace_plugins.exporters.document import method
from roomtrace_plugins.exporters.document.blocks import (
    Bullets,
    Content,
    Heading,
    Panel,
    Row,
    Section,
    Table,
    Text,
    Tiles,
)
from roomtrace_plugins.exporters.document.chart_layout import (
    MAX_POINTS_PER_SHEET,
    PLATE_SIDE,
    ChartPoint,
    ChartSide,
    build_chart_sheets,
    load_reference,
)
from roomtrace_plugins.exporters.document.components import build_abridged_notice, build_digest, build_lines
from roomtrace_plugins.exporters.document.exhibits import build_identity
from roomtrace_plugins.exporters.document.review_charts import describe_mirroring
from roomtrace_plugins.exporters.document.view_model import Limits
from roomtrace_plugins.exporters.document.viewport import Viewport
from roomtrace_plugins.exporters.formatting import format_count
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path, escape_prose

MAX_CHARTS_PER_PICTURE, MAX_FIRST_PAGE_ROWS = 2, 12
COMPLETE_SOURCE = "comparison.json and the CSV export list"
CHART_EXPLANATION = (
    "A chart sets a questioned picture, on the left, beside a reference photograph that is consistent with it. One "
    "number marks a point that the software found in both, and the small pictures enlarge it. No person has chosen or "
    "checked these points. Each questioned picture has a chart for its best references."
)


def build_sections(dossier: ComparisonDossier, limits: Limits) -> list[Section]:
    pairs_by_picture: dict[int, list[ComparedPair]] = defaultdict(list)
    for pair in dossier.report.pairs:
        pairs_by_picture[pair.questioned_index].append(pair)
    charted = [
        pair
        for pairs in pairs_by_picture.values()
        for pair in [pair for pair in pairs if pair.result == "consistent"][:MAX_CHARTS_PER_PICTURE]
    ]
    charts = [_build_chart(dossier, pair, number) for number, pair in enumerate(charted[: limits.max_cards], 1)]
    chart_numbers = {id(pair): number for number, pair in enumerate(charted[: limits.max_cards], 1)}
    best_pairs = sorted(
        (pairs[0] for pairs in pairs_by_picture.values()), key=lambda pair: pair.result == "inconclusive"
    )
    listed = sorted(dossier.report.pairs, key=lambda pair: pair.result == "inconclusive")[: limits.max_room_rows]
    pair_table = [
        build_abridged_notice(len(listed), len(dossier.report.pairs), "pairs", COMPLETE_SOURCE),
        _build_pair_table(dossier, listed, "Reference", chart_numbers) if listed else "No pair could be compared.",
    ]
    chart_notice = build_abridged_notice(limits.max_cards, len(charted), "charts", COMPLETE_SOURCE)
    return [
        Section("summary", "Summary", _build_summary(dossier, best_pairs, chart_numbers), precedes_contents=True),
        Section("pairs", "Every pair", pair_table),
        Section("files", "Files", _build_files(dossier, limits)),
        Section("charts", "Comparison charts", [CHART_EXPLANATION, chart_notice, charts] if charts else []),
        Section("method", "Method and limits", _build_method(dossier)),
    ]


def _build_summary(
    dossier: ComparisonDossier, best_pairs: list[ComparedPair], chart_numbers: dict[int, int]
) -> Content:
    head, pairs = dossier.report.head, dossier.report.pairs
    counts = Counter(pair.result for pair in pairs)
    tiles = [
        (f"{len(best_pairs):,}", "Questioned pictures"),
        (f"{len({pair.reference_index for pair in pairs}):,}", "References"),
        *((f"{counts[result]:,}", f"Pairs {result}") for result in RESULT_MEANINGS),
    ]
    meanings = [f"{result.capitalize()}: {meaning}" for result, meaning in RESULT_MEANINGS.items()]
    cautions = [escape_prose(caution) for caution in head.cautions]
    return [
        Tiles(tiles),
        _build_pair_table(dossier, best_pairs[:MAX_FIRST_PAGE_ROWS], "Its best reference", chart_numbers)
        if best_pairs
        else [],
        build_abridged_notice(MAX_FIRST_PAGE_ROWS, len(best_pairs), "questioned pictures", COMPLETE_SOURCE),
        Panel(
            "caution",
            "How to read this report",
            [escape_prose(head.notice), escape_prose(head.matcher.lookalike_note), Bullets(meanings)],
        ),
        [Heading("Bear in mind"), Bullets(cautions)] if cautions else [],
    ]


def _build_pair_table(
    dossier: ComparisonDossier, pairs: list[ComparedPair], reference_heading: str, chart_numbers: dict[int, int]
) -> Table:
    rows: list[list[Content]] = []
    for pair in pairs:
        remarks: list[Content] = build_lines(
            ["Fits only when mirrored."] * (pair.mirrored and not pair.symmetric), "warning"
        )
        remarks += build_lines(["Fits with and without mirroring."] * pair.symmetric, "warning")
        remarks += build_lines([escape_name(formatting.capitalize_first(pair.reason))] if pair.reason else [])
        if number := chart_numbers.get(id(pair)):
            remarks.append(Text(f"Chart {number}", link=f"chart-{number}"))
        rows.append([*_format_picture_names(dossier, pair), _build_badge(pair.result), f"{pair.score:.1f}", remarks])
    return Table({"Questioned picture": 27, reference_heading: 29, "Result": 14, "Score": 7, "Remarks": 23}, rows)


def _format_picture_names(dossier: ComparisonDossier, pair: ComparedPair) -> list[str]:
    """Return the two paths of `pair`, each with the panel or video frame that gave its result."""
    report, times, names = dossier.report, (pair.questioned_time, pair.reference_time), []
    for item, segment_index, time in zip(report.get_items(pair), report.find_segments(pair), times, strict=True):
        segment = "" if segment_index is None else f", {formatting.format_segment(item, segment_index)}"
        frame = "" if time is None else f", at {formatting.format_frame_time(item, time)}"
        names.append(escape_path(item.path) + segment + frame)
    return names


def _build_badge(result: ComparisonResult) -> Text:
    return Text(result.capitalize(), "lead-none" if result == "inconclusive" else "lead-possible")


def _build_files(dossier: ComparisonDossier, limits: Limits) -> Content:
    head, limit = dossier.report.head, limits.max_list_entries
    tables: list[Content] = []
    for title, items in ("Questioned", head.questioned), ("References", head.references):
        listed = sorted(items, key=_was_compared)[:limit]
        rows: list[list[Content]] = [
            [
                build_identity(item, ()),
                "Yes" if _was_compared(item) else f"No: {escape_name(item.reason or item.status)}",
            ]
            for item in listed
        ]
        tables.append(
            [
                Heading(f"{title}: {format_count(len(items), 'file')}"),
                build_abridged_notice(limit, len(items), "files", COMPLETE_SOURCE),
                Table({"File and SHA-256": 70, "Compared": 30}, rows),
            ]
        )
    return tables


def _was_compared(item: Item) -> bool:
    return item.status in ("room", "not_a_room")


def _build_chart(dossier: ComparisonDossier, pair: ComparedPair, number: int) -> Content:
    questioned, reference = dossier.report.get_items(pair)
    assert reference.hashes
    questioned_name, reference_name = _format_picture_names(dossier, pair)
    questioned_side = _build_side("Questioned picture", questioned, questioned_name)._replace(
        image=dossier.render_preview(questioned, pair.questioned_time, PLATE_SIDE),
        placeholder="Preview withheld: see Record and custody." if dossier.previews else "Evidence is not reproduced.",
    )
    reference_side = _build_side("Reference", reference, reference_name)._replace(
        image=load_reference(dossier.report.read_thumbnail(reference.hashes.sha256))
    )
    points = [
        ChartPoint(point_number, (correspondence.questioned, correspondence.reference))
        for point_number, correspondence in enumerate(pair.correspondences[:MAX_POINTS_PER_SHEET], 1)
    ]
    result: Content = [
        Text(f"Consistent. {RESULT_MEANINGS['consistent']}", "bold"),
        build_lines(describe_mirroring(pair.mirrored, pair.symmetric), "warning"),
    ]
    record = (
        f"Score {pair.score:.1f}. The chart marks {len(points)} of the {len(pair.correspondences)} recorded points."
    )
    body = Row([result, build_lines([record, escape_prose(dossier.report.head.matcher.lookalike_note)])], [52, 48])
    title = f"Chart {number}: {escape_path(pair.questioned)} and {escape_path(pair.reference)}"
    return build_chart_sheets(f"chart-{number}", title, (questioned_side, reference_side), points, body)


def _build_side(heading: str, item: Item, name: str) -> ChartSide:
    assert item.hashes
    caption = [Text(name, "muted"), build_digest(f"SHA-256 {item.hashes.sha256}")]
    placeholder = "Not reproduced: it may show a person, or is itself evidence."
    return ChartSide(heading, caption, None, placeholder, (item.width, item.height), Viewport(FULL_AREA, item.rotation))


def _build_method(dossier: ComparisonDossier) -> Content:
    matcher = dossier.report.head.matcher
    return [
        method.build_explanation(matcher.explanation),
        Heading("Measured error rates"),
        f"Measured on: {escape_prose(matcher.measured_on)}",
        method.build_percentage_table(matcher.figures),
        escape_prose(matcher.lookalike_note),
    ]
