"""The summary of a report that `match` prints."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from roomtrace.cli.console import escape_control_characters, show_table
from roomtrace.records.findings import Group, Segment, is_saved_listing

if TYPE_CHECKING:
    from roomtrace.records.items import Item
    from roomtrace.report.reader import Report

MAX_ROWS = 15
MAX_FAILURES = 5
LEAD_ORDER = ("strong", "possible", "none")


def show_leads(report: Report) -> None:
    """Print what changed since the previous report, the strongest leads, the counts and the cautions."""
    header, summary = report.head, report.head.summary
    _print_lines(_iter_update_lines(report))
    ranked_items = ((number, item) for number, item in enumerate(report, 1) if item.candidates)
    items = heapq.nsmallest(MAX_ROWS, ranked_items, key=lambda pair: _get_sort_key(pair[1]))
    rows = [row for number, item in items for row in _iter_item_rows(number, item)]
    given_groups = (group for group in header.groups if group.given and group.candidates)
    rows += [("", "all together", *_describe_ranking(group), group.id) for group in given_groups]
    if rows:
        show_table(("exhibit", "picture", "lead", "first hotel", "score", "group"), rows)
        if (omitted_count := sum(summary.leads.values()) - len(items)) > 0:
            print(f"and {omitted_count:,} more in the report")
        print()
    _print_lines(_iter_summary_lines(report, has_rankings=bool(rows)))


def _print_lines(lines: Iterator[str]) -> None:
    for line in lines:
        print(escape_control_characters(line))


def _get_sort_key(item: Item) -> tuple[bool, int, float]:
    """A copy of a gallery photograph shows only that somebody saved it, so it follows every real lead."""
    is_real_lead = item.lead != "none" and not is_saved_listing(item)
    return not is_real_lead, LEAD_ORDER.index(item.lead), -item.candidates[0].score


def _iter_item_rows(exhibit_number: int, item: Item) -> Iterator[tuple[object, ...]]:
    """Yield the item's row, and one for each segment with a lead to another hotel."""
    yield exhibit_number, item.path, *_describe_ranking(item), item.group or ""
    for number, segment in enumerate(item.segments, 1):
        if segment.lead != "none" and segment.candidates[0].hotel_id != item.candidates[0].hotel_id:
            yield "", f"  {segment.kind.replace('_', ' ')} {number}", *_describe_ranking(segment), ""


def _describe_ranking(ranked: Item | Segment | Group) -> tuple[str, str, str]:
    """Return the cells for the lead, the first hotel and its score."""
    candidate = ranked.candidates[0]
    target = f"{candidate.hotel_id} {candidate.name or ''}".strip()
    if candidate.case_link:
        target = f"link to {candidate.name}"
    elif ranked.lead_chain:
        target = f"chain {ranked.lead_chain}"
    return "gallery copy" if is_saved_listing(ranked) else ranked.lead, target, f"{candidate.score:.2f}"


def _iter_update_lines(report: Report) -> Iterator[str]:
    header = report.head
    if not (previous := header.previous):
        return
    yield (
        f"Continues {previous.path}. New files: {header.summary.files - previous.item_count:,}. "
        f"Earlier files examined again: {previous.reexamined_count:,} of {previous.item_count:,}."
    )
    for update in header.updates[:MAX_ROWS]:
        yield f"{update.describe_change(report[update.exhibit - 1])} {update.path}"
    if len(header.updates) > MAX_ROWS:
        yield f"and {len(header.updates) - MAX_ROWS:,} more changes in the report"
    if not header.updates:
        yield "No earlier exhibit's lead has changed."
    yield ""


def _iter_summary_lines(report: Report, has_rankings: bool) -> Iterator[str]:
    summary = report.head.summary
    statuses = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in summary.statuses.items())
    yield f"Files: {summary.files:,} ({statuses}). Groups: {len(report.head.groups):,}."
    failed_items = (item for item in report if item.status == "failed")
    for item in islice(failed_items, min(summary.statuses["failed"], MAX_FAILURES)):
        yield f"Failed: {item.path}: {item.reason}."
    if summary.statuses["failed"] > MAX_FAILURES:
        yield "The report names the other failures."
    yield from (f"Not searched: {sentence}" for sentence in summary.not_searched)
    if summary.expected_false_leads:
        expected = " and ".join(f"{count:.1f} {lead}" for lead, count in summary.expected_false_leads.items())
        # Each segment is a ranking of its own, as it is among the expected leads.
        rankings = (ranked for item in report if item.lead != "none" for ranked in item.segments or [item])
        leads = Counter(ranked.lead for ranked in rankings if not is_saved_listing(ranked))
        yield (
            f"Leads: {leads['strong']:,} strong, {leads['possible']:,} possible. "
            f"If none of these rooms were in the gallery, expect {expected} by chance."
        )
    if has_rankings:
        yield "A rank is a lead, not an identification."
    yield from summary.cautions
