"""Small blocks that several sections use."""

from collections.abc import Iterable

from roomtrace import Group, Item, Segment
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document.blocks import Content, Facts, Style, Text
from roomtrace_plugins.exporters.text_escaping import escape_path, escape_prose

BADGE_STYLES: dict[str, Style] = {"strong": "lead-strong", "possible": "lead-possible", "none": "lead-none"}


def build_badge(ranked: statements.Ranked) -> Text:
    if not ranked.candidates:
        return Text("Not ranked", "lead-none")
    lead = (
        "none"
        if statements.is_gallery_copy(ranked)
        else "strong"
        if statements.describe_case_copy(ranked)
        else ranked.lead
    )
    return Text(statements.get_lead_label(ranked), BADGE_STYLES[lead])


def build_lines(lines: Iterable[str], style: Style = "muted") -> list[Content]:
    return [Text(line, style) for line in lines]


def build_paragraphs(text: str) -> list[Content]:
    """Return one escaped paragraph for each line of the untrusted `text`."""
    return [escape_prose(line) for line in text.splitlines() if line.strip()]


def build_digest(digest: str) -> Text:
    return Text(digest, "code")


def build_facts(rows: dict[str, Content | None]) -> Facts:
    """Return a definition list of the `rows` that have a value."""
    return Facts([(label, value) for label, value in rows.items() if value])


def format_exhibit(item_index: int, item: Item) -> str:
    return f"Exhibit {item_index + 1}, {escape_path(item.path)}"


def build_outcome(ranked: Item | Segment | Group) -> Content:
    """Return the badge and the target of `ranked`, for a table cell."""
    if not ranked.candidates:
        return "Not ranked"
    target = (
        statements.describe_case_copy(ranked)
        or statements.describe_target(ranked)
        or f"Nearest: {formatting.format_candidate(ranked.candidates[0])}"
    )
    return [build_badge(ranked), Text(target, "muted")]


def build_abridged_notice(
    shown_count: int, total_count: int, noun: str, complete_source: str = "report.json and the CSV export list"
) -> list[Content]:
    if shown_count >= total_count:
        return []
    notice = f"Abridged: {shown_count:,} of {total_count:,} {noun} are shown here; {complete_source} them all."
    return [Text(notice, "bold")]
