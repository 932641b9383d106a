"""Annotations: machine findings and the examiner's review, tagged apart, and the hotels or cases that they cite."""

from collections.abc import Iterable, Iterator, Sequence

from roomtrace import Candidate, Group, Item, Segment
from roomtrace.custody import Comparison, Decision, Dossier, LogEntry, Mask, Note, Search
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.case_uco.graph import Graph, Node, build_properties, build_timestamp
from roomtrace_plugins.exporters.item_review import list_item_indices


class AnnotationBuilder:
    def __init__(self, graph: Graph, dossier: Dossier) -> None:
        self._graph, self._dossier = graph, dossier
        self._cited_candidates: dict[str, Candidate] = {}

    def iter_nodes(self) -> Iterator[Node]:
        report, review = self._dossier.report, self._dossier.review
        groups: dict[str | None, Group] = {group.id: group for group in report.head.groups}
        for index, item in enumerate(report):
            yield from self._iter_item_findings(index, item, groups.get(item.group))
        for group in report.head.groups:
            sentences = [statements.describe_group_reasons(group), group.lead_note]
            yield self._build_finding(group.id, f"group {group.id}", group, self._find_items(group.id), sentences)
        for entries in review.decisions, review.notes, review.masks, review.searches, review.comparisons:
            yield from map(self._build_review, entries)
        yield from map(self._build_target, self._cited_candidates.values())

    def _iter_item_findings(self, index: int, item: Item, group: Group | None) -> Iterator[Node]:
        number = index + 1
        sentences = [": ".join(filter(None, (formatting.STATUS_LABELS[item.status], item.reason))), item.lead_note]
        sentences += statements.list_plugin_changes(item, str)
        sentences += statements.describe_contrary_positions(item, group, str)
        yield self._build_finding(number, f"exhibit {number}", item, [index], sentences)
        for segment_index, segment in enumerate(item.segments):
            name = f"exhibit {number}, {formatting.format_segment(item, segment_index)}"
            yield self._build_finding((number, segment_index), name, segment, [index], [segment.lead_note])

    def _build_finding(
        self,
        key: object,
        name: str,
        ranked: Item | Segment | Group,
        item_indices: Sequence[int],
        sentences: Sequence[str | None],
    ) -> Node:
        """Only a lead to one hotel references that hotel, and never from a gallery copy. The ranking is text."""
        is_copy = statements.is_gallery_copy(ranked)
        properties = build_properties(
            "core",
            name=f"Finding for {name}",
            tag=["machine finding", "copy of a gallery photograph" if is_copy else f"lead: {ranked.lead}"],
            object=self._list_objects(item_indices, None if is_copy else statements.get_lead_candidate(ranked)),
            statement=[*filter(None, sentences), *_describe_ranking(ranked)],
        )
        return self._graph.build_node("finding", key, "uco-core:Annotation", properties)

    def _build_review(self, entry: LogEntry[Decision | Note | Mask | Search | Comparison]) -> Node:
        match event := entry.event:
            case Decision():
                objects = self._list_objects(list_item_indices(self._dossier, event), event.candidate)
                target = statements.describe_decision_target(event, str)
                sentences = [f"{formatting.VERDICT_LABELS[event.verdict]}: {target}.", event.note]
                sentences += [f"For segment {event.segment + 1} alone."] if event.segment is not None else []
            case Note():
                objects = self._list_objects(list_item_indices(self._dossier, event))
                sentences = [f"On hotel {event.hotel_id}, with no decision." if event.hotel_id else "", event.text]
            case Mask():
                objects = self._list_objects(self._find_items(event.picture))
                percent = formatting.format_percent(event.ignored)
                sentences = [f"{percent} was painted out. The mask's SHA-256 is {event.sha256}."]
            case Search():
                objects = self._list_objects(
                    index for probe in event.probes for index in self._find_items(probe.picture)
                )
                sentences = _describe_search(event)
            case Comparison():
                objects = self._list_objects(self._find_items(event.picture))
                sentences = _describe_comparison(event)
        properties = build_properties(
            "core",
            name=f"Examiner's {event.__struct_config__.tag}, custody log entry {entry.number}",
            tag=["examiner's review"],
            object=objects or [self._graph.get_reference("investigation")],
            statement=list(filter(None, sentences)),
            createdBy=self._graph.get_reference("person", entry.examiner) if entry.examiner else None,
            objectCreatedTime=build_timestamp(entry.time),
        )
        return self._graph.build_node("review", entry.number, "uco-core:Annotation", properties)

    def _build_target(self, candidate: Candidate) -> Node:
        if link := candidate.case_link:
            description = f"An earlier case, whose report.json has the SHA-256 {link.report_sha256}."
            properties = build_properties("core", name=candidate.name or link.case, description=description)
            return self._graph.build_node("case", candidate.hotel_id, "case-investigation:Investigation", properties)
        lines = [f"Hotel {candidate.hotel_id} of the reference gallery. Its position was not found in the evidence."]
        lines += formatting.format_hotel_details(candidate, str)
        name = candidate.name or candidate.hotel_id
        return self._graph.build_location("hotel", candidate.hotel_id, name, lines, candidate.position)

    def _find_items(self, decision_key: str) -> list[int]:
        """Return the indices of the items that have a SHA-256, or belong to a group."""
        subjects = self._dossier.subjects.by_decision_key.get(decision_key, ())
        return sorted(index for subject in subjects for file in subject.members or [subject] for index in file.paths)

    def _list_objects(self, item_indices: Iterable[int], candidate: Candidate | None = None) -> list[Node]:
        objects = [self._graph.get_reference("file", index + 1) for index in item_indices]
        if candidate:
            self._cited_candidates.setdefault(candidate.hotel_id, candidate)
            objects.append(self._graph.get_reference("case" if candidate.case_link else "hotel", candidate.hotel_id))
        return objects


def _describe_ranking(ranked: statements.Ranked) -> list[str]:
    lines = [formatting.format_ranked_candidate(candidate, str) for candidate in ranked.candidates]
    return [statements.describe_finding(ranked, str), *lines] if lines else []


def _describe_search(search: Search) -> list[str]:
    sentences = [f"Searched by {formatting.format_region(probe.region)}." for probe in search.probes if probe.region]
    sentences += [f"Searched by the frame at {probe.time:g} s." for probe in search.probes if probe.time is not None]
    sentences += [statements.describe_narrowing(search.narrowing)] if search.narrowing else []
    return [*sentences, *_describe_ranking(search), search.lead_note or ""]


def _describe_comparison(comparison: Comparison) -> list[str]:
    reference = comparison.reference
    return [
        f"Compared with the {reference.kind} photograph {reference.path}, whose SHA-256 is {reference.sha256}.",
        *(f"Point {pair.number}, {pair.kind}{f': {pair.label}' if pair.label else ''}" for pair in comparison.pairs),
        comparison.conclusion,
    ]
