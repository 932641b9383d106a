"""The investigation: the people, the tool, its inputs and its result."""

from collections.abc import Iterator

import msgspec

from roomtrace import ReportHeader
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.case_uco.graph import Graph, Node, build_properties, build_timestamp
from roomtrace_plugins.exporters.statements import describe_update


def iter_investigation_nodes(graph: Graph, dossier: Dossier) -> Iterator[Node]:
    head, custody, get_reference = dossier.report.head, dossier.custody, graph.get_reference
    exhibit_numbers = range(1, len(dossier.report) + 1)
    objects = [get_reference("action"), get_reference("provenance")]
    if head.case.organisation:
        objects.append(get_reference("organisation"))
        properties = build_properties("core", name=head.case.organisation)
        yield graph.build_node("organisation", "", "uco-identity:Organization", properties)
    for person in sorted(filter(None, {head.case.examiner, *(entry.examiner for entry in custody.entries)})):
        yield graph.build_node("person", person, "uco-identity:Person", build_properties("core", name=person))

    description = f"The custody hash before this export was {custody.latest_hash}."
    properties = build_properties("core", name=head.case.number, description=description, object=objects)
    yield graph.build_node("investigation", "", "case-investigation:Investigation", properties)

    notices = [
        head.notice,
        *head.summary.cautions,
        *(describe_update(update, dossier.report, dossier.subjects.hotels, str) for update in head.updates),
    ]
    properties = build_properties("core", name="Search for pictures of rooms", description=notices) | build_properties(
        "action",
        startTime=build_timestamp(head.run.started),
        endTime=build_timestamp(head.run.ended),
        performer=get_reference("person", head.case.examiner) if head.case.examiner else None,
        instrument=get_reference("configured-tool"),
        object=[get_reference("file", number) for number in exhibit_numbers],
        result=get_reference("provenance"),
    )
    yield graph.build_node("action", "", "case-investigation:InvestigativeAction", properties)

    description = f"Findings digest {head.findings_digest}. SHA-256 of report.json {custody.report_sha256}."
    keys = (*exhibit_numbers, *(group.id for group in head.groups))
    findings = [get_reference("finding", key) for key in keys] or [get_reference("action")]
    properties = build_properties("core", description=description, object=findings)
    yield graph.build_node("provenance", "", "case-investigation:ProvenanceRecord", properties)
    yield from _iter_tool_nodes(graph, head, custody.entries[0].version)


def _iter_tool_nodes(graph: Graph, head: ReportHeader, version: str) -> Iterator[Node]:
    settings = {
        "method": head.method.name,
        "settings": msgspec.json.encode(head.run.settings).decode(),
        **({"index digest": head.index.digest} if head.index else {}),
        **{f"SHA-256 of {name}": sha256 for name, sha256 in head.method.files.items()},
    }
    entries = [
        graph.build_node(
            "setting",
            name,
            "uco-configuration:ConfigurationEntry",
            build_properties("configuration", itemName=name, itemValue=value),
        )
        for name, value in settings.items()
    ]
    properties = build_properties("configuration", configurationEntry=entries)
    yield graph.build_node("configuration", "", "uco-configuration:Configuration", properties)
    properties = build_properties("core", name="Roomtrace") | build_properties("tool", version=version)
    yield graph.build_node("tool", "", "uco-tool:AnalyticTool", properties)
    tool, configuration = graph.get_reference("tool"), graph.get_reference("configuration")
    properties |= build_properties("configuration", isConfigurationOf=tool, usesConfiguration=configuration)
    yield graph.build_node("configured-tool", "", "uco-tool:ConfiguredTool", properties)
