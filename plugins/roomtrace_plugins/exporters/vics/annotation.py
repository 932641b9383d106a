"""The additions to one VICS `Media` record: `Comments`, `Tags` and `MediaMetadata`. No other field is changed.

A hotel's position is never written, because readers map positions as the device's own.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from roomtrace import Group, Item, Segment
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.item_review import ItemReview

type JsonObject = dict[str, Any]

COMMENT_PREFIX, PROPERTY_PREFIX, TAG_PREFIX = "Roomtrace: ", "Roomtrace ", "Roomtrace-"


@dataclass
class Annotation:
    """Ordered sets, because several items can belong to one record."""

    comments: dict[str, None] = field(default_factory=dict)
    tags: dict[str, None] = field(default_factory=dict)
    properties: dict[str, dict[str, None]] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.comments or self.properties)

    def add_property(self, name: str, value: object) -> None:
        if value is not None:
            self.properties.setdefault(PROPERTY_PREFIX + name, {})[str(value)] = None

    def apply_to(self, record: JsonObject) -> JsonObject:
        """Return `record` with this annotation. One from an earlier export is replaced, so none is duplicated."""
        comments, tags, rows, md5 = (
            msgspec.json.decode(value) if isinstance(value := record.get(name), msgspec.Raw) else value
            for name in ("Comments", "Tags", "MediaMetadata", "MD5")
        )
        new_comments = [COMMENT_PREFIX + " ".join(comment.split()) for comment in self.comments]
        changes = {
            "Comments": _merge_list(comments, new_comments, COMMENT_PREFIX, "\n"),
            "Tags": _merge_list(tags, [TAG_PREFIX + tag for tag in self.tags], TAG_PREFIX, ","),
        }
        if isinstance(rows, list | None):
            changes["MediaMetadata"] = [row for row in rows or () if not _is_own_row(row)] + [
                {"MD5": md5, "PropertyName": name, "PropertyValue": "; ".join(values)}
                for name, values in self.properties.items()
            ]
        return record | {name: value for name, value in changes.items() if value or name in record}


class Annotator:
    def __init__(self, dossier: Dossier) -> None:
        self._review = ItemReview(dossier)
        self._groups: dict[str | None, Group] = {group.id: group for group in dossier.report.head.groups}

    def annotate_item(self, annotation: Annotation, index: int, item: Item, is_embedded: bool = False) -> None:
        """Add the findings and decisions on `item`. `is_embedded` means that it lies inside the record's file."""
        decisions = self._review.describe_decisions(index, item)
        if item.status != "room" and not item.candidates and not decisions:
            return
        annotation.add_property("Exhibit", index + 1)
        annotation.add_property("Rotation", item.rotation or None)
        scope = f"Exhibit {index + 1} ({item.origin.location or item.path})" if is_embedded else ""
        for segment_index, segment in enumerate(item.segments):
            name = formatting.format_segment(item, segment_index)
            _add_ranking(annotation, segment, f"{scope}, {name}" if scope else formatting.capitalize_first(name))
        if not item.segments:
            _add_ranking(annotation, item, scope)
        group = self._groups.get(item.group)
        if group:
            annotation.add_property("Group", group.id)
            if group.lead != "none":
                _add_ranking(annotation, group, f"With the other pictures of group {group.id}", "Group ")
        annotation.comments |= dict.fromkeys([*statements.describe_contrary_positions(item, group, str), *decisions])
        for entry in self._review.decisions.get(index, ()):
            annotation.tags[f"examiner-{entry.event.verdict}"] = None
            annotation.add_property("Examiner Decision", statements.describe_decision(entry, str))


def _add_ranking(annotation: Annotation, ranked: Item | Segment | Group, scope: str, name_prefix: str = "") -> None:
    label = statements.get_lead_label(ranked)
    if ranked.lead == "none" and not ranked.identical_reference:
        if ranked.candidates and not scope:
            annotation.add_property("Lead", "none")
        return
    annotation.comments[f"{scope}{': ' if scope else ''}{statements.describe_finding(ranked, str)}"] = None
    annotation.tags[f"{name_prefix}{label}".lower().replace(" ", "-")] = None
    if ranked.identical_reference:
        annotation.add_property(f"{name_prefix}Identical Reference", ranked.identical_reference)
        return
    candidate = statements.get_lead_candidate(ranked)
    # A record with several leads lists them all in each property, so every value names its segment or picture.
    suffix = f" [{scope}]" if scope and not name_prefix else ""
    values = {"Lead": ranked.lead, "Chain": ranked.lead_chain}
    if candidate:
        values["Linked Case" if candidate.case_link else "Hotel"] = formatting.format_candidate(candidate, str)
        values["Hotel ID"] = None if candidate.case_link else candidate.hotel_id
        values["Hotel Details"] = "; ".join(formatting.format_hotel_details(candidate, str)) or None
        values["Score"] = f"{candidate.score:.3f}"
    for name, value in values.items():
        annotation.add_property(name_prefix + name, value and value + suffix)


def _merge_list(existing: Any, additions: list[str], own_prefix: str, separator: str) -> Any:
    """Replace the elements with `own_prefix` by `additions`, in a JSON array or a `separator`-delimited string."""
    if isinstance(existing, list):
        return [element for element in existing if not str(element).startswith(own_prefix)] + additions
    if existing is None and not additions:
        return None
    elements = str(existing).split(separator) if existing not in (None, "") else []
    return separator.join([element for element in elements if not element.lstrip().startswith(own_prefix)] + additions)


def _is_own_row(row: object) -> bool:
    return isinstance(row, dict) and str(row.get("PropertyName")).startswith(PROPERTY_PREFIX)
