"""Observables: files, their hashes, their containers and the positions that they record."""

from collections.abc import Iterator

import msgspec

from roomtrace import Item, Report
from roomtrace_plugins.exporters.case_uco.graph import Graph, Node, build_literal, build_properties
from roomtrace_plugins.exporters.statements import list_remarks


def iter_file_nodes(graph: Graph, report: Report) -> Iterator[Node]:
    exhibit_numbers, container_keys = {}, {}
    for number, item in enumerate(report, 1):
        yield _build_file(graph, number, item)
        exhibit_numbers[item.source, item.path, item.hashes] = number
        if item.containers:
            container_keys[number] = (item.source, item.containers[-1].path, item.containers[-1].hashes)
        if gps := item.metadata.gps:
            name = f"Position in exhibit {number}"
            yield graph.build_location("position", number, name, ["As the file itself records it."], gps)
            yield _build_relationship(graph, number, "Records_Position", graph.get_reference("position", number))
    for number, key in container_keys.items():
        if key in exhibit_numbers:
            container = graph.get_reference("file", exhibit_numbers[key])
            yield _build_relationship(graph, number, "Contained_Within", container)


def _build_file(graph: Graph, number: int, item: Item) -> Node:
    def build_facet(name: str, **properties: object) -> Node:
        facet_type = f"uco-observable:{name}Facet"
        return graph.build_node(
            f"{name.lower()}-facet", number, facet_type, build_properties("observable", **properties)
        )

    hashes = [
        graph.build_node(
            algorithm,
            number,
            "uco-types:Hash",
            build_properties("types", hashMethod=algorithm.upper(), hashValue=build_literal("hexBinary", digest)),
        )
        for algorithm, digest in (msgspec.structs.asdict(item.hashes) if item.hashes else {}).items()
    ]
    facets = [
        build_facet("File", fileName=item.path.rpartition("/")[2], filePath=item.path, sizeInBytes=item.size),
        build_facet("ContentData", hash=hashes, sizeInBytes=item.size),
    ]
    if is_picture := item.width and not item.frames:
        facets.append(build_facet("RasterPicture", pictureWidth=item.width, pictureHeight=item.height))
    metadata, origin = item.metadata, item.origin
    facts = {
        "Make, as the file records it": metadata.make,
        "Model, as the file records it": metadata.model,
        "Time, as the file records it": metadata.captured,
        "Location in its container": origin.location,
        "Path on device": origin.device_path,
        "Device": origin.source_id,
        "Media ID": origin.media_id,
    }
    description = list_remarks(item, str) + [f"{label}: {value}" for label, value in facts.items() if value is not None]
    properties = build_properties("core", name=f"Exhibit {number}", description=description, hasFacet=facets)
    return graph.build_node("file", number, f"uco-observable:{'RasterPicture' if is_picture else 'File'}", properties)


def _build_relationship(graph: Graph, number: int, kind: str, target: Node) -> Node:
    source = graph.get_reference("file", number)
    properties = build_properties("core", source=source, target=target, kindOfRelationship=kind, isDirectional=True)
    return graph.build_node("relationship", (kind, number), "uco-core:Relationship", properties)
