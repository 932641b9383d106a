"""JSON-LD nodes, references and typed literals."""

import uuid
from datetime import datetime
from typing import Any

import msgspec

from roomtrace import Position

type Node = dict[str, Any]

UCO_NAMESPACES = ("action", "configuration", "core", "identity", "location", "observable", "tool", "types")
CONTEXT = {
    "kb": "urn:roomtrace:",
    "case-investigation": "https://ontology.caseontology.org/case/investigation/",
    **{f"uco-{name}": f"https://ontology.unifiedcyberontology.org/uco/{name}/" for name in UCO_NAMESPACES},
    "xsd": "http://www.w3.org/2001/XMLSchema#",
}


class Graph:
    """Derives node identifiers from `report_sha256`: equal in every export of a report, distinct between reports."""

    def __init__(self, report_sha256: str) -> None:
        self._namespace = uuid.UUID(report_sha256[:32])

    def get_reference(self, kind: str, key: object = "") -> Node:
        return {"@id": f"kb:{kind}-{uuid.uuid5(self._namespace, f'{kind} {key}')}"}

    def build_node(self, kind: str, key: object, node_type: str, properties: Node) -> Node:
        return {**self.get_reference(kind, key), "@type": node_type, **properties}

    def build_location(
        self, kind: str, key: object, name: str, description: list[str], position: Position | None
    ) -> Node:
        facet = None
        if position:
            coordinates = msgspec.structs.asdict(position)
            literals = {axis: build_literal("decimal", f"{degrees:.7f}") for axis, degrees in coordinates.items()}
            facet_type, properties = "uco-location:LatLongCoordinatesFacet", build_properties("location", **literals)
            facet = self.build_node("coordinates", self.get_reference(kind, key)["@id"], facet_type, properties)
        properties = build_properties("core", name=name, description=description, hasFacet=facet)
        return self.build_node(kind, key, "uco-location:Location", properties)


def build_properties(namespace: str, /, **properties: Any) -> Node:
    """Prefix `properties` with one UCO namespace, omitting those without a value."""
    return {f"uco-{namespace}:{name}": value for name, value in properties.items() if value not in (None, [])}


def build_literal(xsd_type: str, value: str) -> Node:
    return {"@type": f"xsd:{xsd_type}", "@value": value}


def build_timestamp(time: datetime) -> Node:
    return build_literal("dateTime", time.isoformat())
