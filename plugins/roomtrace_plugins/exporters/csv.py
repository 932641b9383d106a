"""CSV for Excel: UTF-8 with a byte-order mark, and no cell that Excel would evaluate or convert."""

import csv
import io
from collections.abc import Iterable
from typing import BinaryIO

from roomtrace import Candidate, Group, Hashes, Item, ReportHeader, escape_csv_cell
from roomtrace.custody import ComparisonDossier, Dossier
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.item_review import ItemReview
from roomtrace_plugins.exporters.text_escaping import escape_hidden_characters

type CellValue = str | int | float | bool | None

EMPTY_ITEM = Item(status="skipped", path="", source=0, size=0, hashes=None)
COMPARISON_COLUMNS = (
    *("questioned", "reference", "result", "mirrored", "score", "correspondences", "reason"),
    *("questioned_time", "reference_time", "questioned_sha256", "reference_sha256", "symmetric", "lookalike_note"),
)


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    """Write one row for each item."""
    builder = _RowBuilder(dossier.report.head, ItemReview(dossier))
    rows = (builder.build_row(index, item).values() for index, item in enumerate(dossier.report))
    _write_rows(output, builder.build_row(-1, EMPTY_ITEM), rows)


def write_comparison(dossier: ComparisonDossier, output: BinaryIO) -> None:
    """Write one row for each compared pair, then one for each file that was not compared."""
    report = dossier.report
    rows: list[dict[str, CellValue]] = []
    for pair in report.pairs:
        questioned, reference = report.get_items(pair)
        row: dict[str, CellValue] = {name: getattr(pair, name, None) for name in COMPARISON_COLUMNS}
        row["correspondences"] = len(pair.correspondences)
        row["lookalike_note"] = report.head.matcher.lookalike_note if pair.result == "consistent" else None
        rows.append(row | _get_hash_cell("questioned", questioned) | _get_hash_cell("reference", reference))
    for role, items in ("questioned", report.head.questioned), ("reference", report.head.references):
        rows += (
            {role: item.path, "result": "not compared", "reason": item.reason, **_get_hash_cell(role, item)}
            for item in items
            if item.status in ("skipped", "failed")
        )
    _write_rows(output, COMPARISON_COLUMNS, (map(row.get, COMPARISON_COLUMNS) for row in rows))


def _get_hash_cell(role: str, item: Item) -> dict[str, CellValue]:
    return {f"{role}_sha256": item.hashes.sha256 if item.hashes else None}


def _write_rows(output: BinaryIO, headings: Iterable[str], rows: Iterable[Iterable[CellValue]]) -> None:
    stream = io.TextIOWrapper(output, "utf-8-sig", newline="")
    writer = csv.writer(stream)
    writer.writerow(headings)
    writer.writerows(map(_format_cell, row) for row in rows)
    stream.detach()


def _format_cell(value: CellValue) -> CellValue:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return escape_csv_cell(escape_hidden_characters(value)) if value and isinstance(value, str) else value


class _RowBuilder:
    def __init__(self, head: ReportHeader, review: ItemReview) -> None:
        self._head, self._review = head, review
        self._groups: dict[str | None, Group] = {group.id: group for group in head.groups}
        self._previous_leads = {update.exhibit: update.previous_lead for update in head.updates}

    def build_row(self, index: int, item: Item) -> dict[str, CellValue]:
        """Return the cells by heading. New columns go last, since programs may address columns by position."""
        head, gps, origin, group = self._head, item.metadata.gps, item.origin, self._groups.get(item.group)
        first = item.candidates[0] if item.candidates else None
        return {
            "exhibit": index + 1,
            "path": item.path,
            "status": item.status,
            "reason": item.reason,
            "lead": item.lead,
            "finding": statements.describe_finding(item, str) if first else None,
            "lead_chain": item.lead_chain,
            "lead_note": item.lead_note,
            **_build_hotel_cells(first if first and not first.case_link else None),
            "other_candidates": " | ".join(
                formatting.format_ranked_candidate(candidate, str) for candidate in item.candidates[1:]
            ),
            "plugin_changes": " ".join(statements.list_plugin_changes(item, str)),
            "group": item.group,
            "group_finding": statements.describe_finding(group, str) if group else None,
            "examiner_decisions": " | ".join(self._review.describe_decisions(index, item)),
            **{algorithm: getattr(item.hashes, algorithm, None) for algorithm in Hashes.__struct_fields__},
            "bytes": item.size,
            "format": item.format,
            "width": item.width,
            "height": item.height,
            "frames": len(item.frames) or None,
            "partial": item.partial,
            "deleted": origin.deleted,
            "remarks": " | ".join(statements.list_remarks(item, str)),
            "make": item.metadata.make,
            "model": item.metadata.model,
            "captured": item.metadata.captured,
            "file_latitude": gps.latitude if gps else None,
            "file_longitude": gps.longitude if gps else None,
            "palette": " ".join(f"{swatch.hex} {swatch.share:.0%}" for swatch in item.palette),
            "source": head.run.sources[item.source] if index >= 0 else None,
            "containers": " | ".join(step.path for step in item.containers),
            "device_path": origin.device_path,
            "case": head.case.number,
            "run_cut_short": head.run.cut_short,
            "hotel_details": " | ".join(formatting.format_hotel_details(first, str)) if first else None,
            "contrary_facts": " | ".join(statements.describe_contrary_positions(item, group, str)),
            "identical_reference": item.identical_reference,
            "rotation": item.rotation,
            "segments": " | ".join(statements.describe_segments(item, str)),
            "group_lead": group.lead if group else None,
            "group_reasons": " ".join(group.reasons) if group else None,
            "linked_case": first.case_link.case if first and first.case_link else None,
            "linked_exhibit": formatting.get_linked_exhibit(first) if first else None,
            "examiner_notes": " | ".join(self._review.describe_notes(index, item)),
            "location": origin.location,
            "carved": origin.carved,
            "unallocated": origin.unallocated,
            "media_id": origin.media_id,
            "source_id": origin.source_id,
            "carried_over": item.carried_over,
            "previous_lead": self._previous_leads.get(index + 1),
        }


def _build_hotel_cells(hotel: Candidate | None) -> dict[str, CellValue]:
    """Return the cells of the hotel that ranks first, whether or not it is a lead."""
    position = hotel.position if hotel else None
    return {
        "hotel_id": hotel.hotel_id if hotel else None,
        "hotel_name": hotel.name if hotel else None,
        "hotel_chain": hotel.chain if hotel else None,
        "score": hotel.score if hotel else None,
        "hotel_latitude": position.latitude if position else None,
        "hotel_longitude": position.longitude if position else None,
    }
