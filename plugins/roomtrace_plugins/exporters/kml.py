"""A map in OGC KML 2.2. Hotels that resemble the evidence are kept apart from the positions that files record."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from typing import BinaryIO, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from roomtrace import Candidate, Group, Item, Position, Segment, compute_contrary_distance_km
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.item_review import list_item_indices
from roomtrace_plugins.exporters.text_escaping import escape_hidden_characters

MAX_BALLOON_LINES = 20


class Layer(NamedTuple):
    """One KML `Folder` element."""

    title: str
    name_prefix: str  # Of each placemark.
    colour: str  # Alpha, blue, green and red.


LAYERS = {  # A hotel has one placemark, in the first of the first four layers that applies.
    "strong": Layer("Strong leads: hotels that look alike, not identifications", "Strong lead", "ff1a16d4"),
    "possible": Layer("Possible leads: hotels that look alike, not identifications", "Possible lead", "ff00a5ff"),
    "copy": Layer("Hotels whose gallery photographs were saved, which are not leads", "Gallery copy", "ffc86496"),
    "none": Layer("Other ranked hotels, which are not leads", "Not a lead", "ffb4b4b4"),
    "review": Layer("The examiner's decisions", "Examiner's decision", "ff5bc82f"),
    "recorded": Layer("Positions recorded in files", "Recorded in file", "ffff8c1e"),
}
LAYER_ORDER = {key: order for order, key in enumerate(LAYERS)}
HOTEL_NOTICES = {"copy": statements.GALLERY_COPY_NOTICE, "none": "It was ranked, but is no lead."}


@dataclass
class Placemark:
    layer_key: str
    title: str
    position: Position | None
    lines: list[str] = field(default_factory=list)
    omitted_line_count: int = 0

    @property
    def name(self) -> str:
        return f"{LAYERS[self.layer_key].name_prefix}: {self.title}"

    def add_line(self, line: str) -> None:
        if len(self.lines) < MAX_BALLOON_LINES:
            self.lines.append(line)
        else:
            self.omitted_line_count += 1


class PlacemarkCollector:
    """Collects the placemarks of `dossier`, and in `unmapped` the leads and decisions that have no position."""

    def __init__(self, dossier: Dossier) -> None:
        self._hotels: dict[str, Placemark] = {}
        self._others: list[Placemark] = []
        self.unmapped: set[str] = set()
        groups: dict[str | None, Group] = {group.id: group for group in dossier.report.head.groups}
        for group in dossier.report.head.groups:
            if subject := dossier.subjects.by_key.get(group.id):
                exhibits = formatting.format_exhibits(index for file in subject.members for index in file.paths)
                self._add_ranking(f"{exhibits}, taken together", group)
        for index, item in enumerate(dossier.report):
            self._add_item(f"Exhibit {index + 1}, {item.path}", item, groups.get(item.group))
        for entry in dossier.review.decisions:
            if candidate := entry.event.candidate:
                title = f"{entry.event.verdict}, {formatting.format_candidate(candidate, str)}"
                exhibits = formatting.format_exhibits(list_item_indices(dossier, entry.event))
                lines = [statements.describe_decision(entry, str), exhibits, *entry.event.note.splitlines()]
                lines += formatting.format_hotel_details(candidate, str)
                self._others.append(Placemark("review", title, candidate.position, lines))
        placemarks = [*self._hotels.values(), *self._others]
        self.placemarks = [mark for mark in placemarks if mark.position]
        self.unmapped.update(mark.name for mark in placemarks if not mark.position and mark.layer_key != "none")

    def _add_item(self, label: str, item: Item, group: Group | None) -> None:
        for index, segment in enumerate(item.segments):
            self._add_ranking(f"{label}, {formatting.format_segment(item, index)}", segment, item.metadata.gps)
        if not item.segments:
            self._add_ranking(label, item, item.metadata.gps)
        if item.metadata.gps:
            lines = [label, "The file records this position itself. It can be wrong, or altered."]
            lines += statements.describe_contrary_positions(item, group, str)
            self._others.append(Placemark("recorded", item.path, item.metadata.gps, lines))

    def _add_ranking(self, label: str, ranked: Item | Segment | Group, position: Position | None = None) -> None:
        """List `ranked` in the placemark of each of its hotels, unless the hotel has a stronger lead."""
        is_copy = statements.is_gallery_copy(ranked)
        highlighted = statements.get_copied_candidate(ranked) if is_copy else statements.get_lead_candidate(ranked)
        if exhibit := statements.describe_case_copy(ranked, str):
            self.unmapped.add(f"Same picture: {exhibit}")
        elif (
            not is_copy
            and (target := statements.describe_target(ranked, str))
            and (not highlighted or highlighted.case_link)
        ):
            self.unmapped.add(f"{statements.get_lead_label(ranked)}: {target}")
        for candidate in ranked.candidates:
            if candidate.case_link:
                continue
            layer_key = "none" if candidate is not highlighted else "copy" if is_copy else ranked.lead
            placemark = self._hotels.get(candidate.hotel_id)
            if placemark is None or LAYER_ORDER[layer_key] < LAYER_ORDER[placemark.layer_key]:
                placemark = self._hotels[candidate.hotel_id] = _build_hotel_placemark(layer_key, candidate)
            if layer_key == placemark.layer_key:
                line = f"{label}: rank {candidate.rank}, score {candidate.score:.3f}"
                if distance_km := compute_contrary_distance_km(position, candidate):
                    line += f". It records a position {formatting.format_distance(distance_km)} from here."
                placemark.add_line(line)


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    head, collector = dossier.report.head, PlacemarkCollector(dossier)
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    _add_text(document, "name", f"Roomtrace leads, case {head.case.number}" if head.case.number else "Roomtrace leads")
    lines = [statements.CUT_SHORT_NOTICE] * head.run.cut_short
    lines += [head.notice, f"Findings digest: {head.findings_digest}"]
    lines += [f"Not on the map, for want of a position: {line}" for line in sorted(collector.unmapped)]
    _add_description(document, lines)
    for key, layer in LAYERS.items():
        style = SubElement(document, "Style", id=key)
        _add_text(SubElement(style, "IconStyle"), "color", layer.colour)
        # The default balloon interprets the name as HTML.
        _add_text(SubElement(style, "BalloonStyle"), "text", "$[description]")
    for key, layer in LAYERS.items():
        if placemarks := [placemark for placemark in collector.placemarks if placemark.layer_key == key]:
            layer_element = _add_feature(document, "Folder", layer.title, key)
            for placemark in placemarks:
                _add_placemark(layer_element, placemark)
    indent(root)
    ElementTree(root).write(output, "UTF-8", xml_declaration=True)


def _build_hotel_placemark(layer_key: str, candidate: Candidate) -> Placemark:
    notice = HOTEL_NOTICES.get(layer_key, statements.LEAD_NOTICE)
    lines = [f"{notice} The position is the gallery's: it was not found in the evidence."]
    if details := formatting.format_hotel_details(candidate, str):
        lines.append("; ".join(details))
    return Placemark(layer_key, formatting.format_candidate(candidate, str), candidate.position, lines)


def _add_placemark(parent: Element, placemark: Placemark) -> None:
    assert placemark.position
    element = _add_feature(parent, "Placemark", placemark.name, placemark.layer_key)
    omitted = [f"Abridged: and {placemark.omitted_line_count:,} more."] if placemark.omitted_line_count else []
    _add_description(element, [placemark.name, *placemark.lines, *omitted])
    _add_text(element, "styleUrl", f"#{placemark.layer_key}")
    coordinates = f"{placemark.position.longitude:.7f},{placemark.position.latitude:.7f}"
    _add_text(SubElement(element, "Point"), "coordinates", coordinates)


def _add_feature(parent: Element, tag: str, name: str, layer_key: str) -> Element:
    feature = SubElement(parent, tag)
    _add_text(feature, "name", name)
    _add_text(feature, "visibility", "0" if layer_key == "none" else "1")
    return feature


def _add_description(feature: Element, lines: Iterable[str]) -> None:
    """Viewers parse a description as HTML, so `lines` are escaped for HTML here and for XML on writing."""
    SubElement(feature, "description").text = "<br>".join(escape(escape_hidden_characters(line)) for line in lines)


def _add_text(parent: Element, tag: str, text: str) -> None:
    SubElement(parent, tag).text = escape_hidden_characters(text)
