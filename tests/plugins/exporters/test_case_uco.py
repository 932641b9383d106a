import json
import subprocess
import sysconfig
from pathlib import Path

import pytest

import roomtrace as rt
from tests.plugins.exporters import cases


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return cases.write_reviewed_report(tmp_path_factory.mktemp("everything"))


@pytest.fixture(scope="module")
def nodes(directory):
    return {node["@id"]: node for node in json.loads(cases.run_exporter(directory, "case"))["@graph"]}


def find_node(nodes, name):
    (node,) = (node for node in nodes.values() if node.get("uco-core:name") == name)
    return node


def list_object_names(nodes, node):
    return [nodes[link["@id"]]["uco-core:name"] for link in node["uco-core:object"]]


def test_case_validate_accepts_it_without_a_warning(directory, tmp_path):
    unusual = cases.write_report_with_names(tmp_path / "unusual", (*cases.INJECTION_STRINGS[:2], "فندق\0"))
    empty = cases.write_report(tmp_path / "empty", [], index=None, calibration=None, case=rt.Case(), cut_short=True)
    items = [cases.build_collage(), cases.build_item("a.jpg", lead="strong", candidates=cases.build_link_ranking())]
    linked = cases.write_report(tmp_path / "linked", items)
    graphs = [tmp_path / f"{index}.jsonld" for index in range(4)]
    for graph, report in zip(graphs, (directory, unusual, empty, linked), strict=True):
        graph.write_bytes(cases.run_exporter(report, "case"))
    program = Path(sysconfig.get_path("scripts"), "case_validate")
    process = subprocess.run([program, *graphs], capture_output=True, text=True)
    assert (process.returncode, process.stdout.split(), process.stderr) == (
        0,
        ["Validation", "Report", "Conforms:", "True"],
        "",
    )


def test_each_node_is_defined_once_and_every_link_leads_to_one(directory):
    objects = []
    json.loads(cases.run_exporter(directory, "case"), object_hook=objects.append)
    defined = [element["@id"] for element in objects if element.keys() > {"@id"}]
    assert len(defined) == len(set(defined)) > 80
    assert {element["@id"] for element in objects if "@id" in element} == set(defined)


def test_a_file_has_its_path_hashes_container_and_recorded_position(nodes):
    file = find_node(nodes, "Exhibit 7")
    file_facet, content, _ = file["uco-core:hasFacet"]
    assert file_facet["uco-observable:filePath"] == "disk.E01/gone.jpg"
    hashes = {
        element["uco-types:hashMethod"]: element["uco-types:hashValue"] for element in content["uco-observable:hash"]
    }
    assert hashes["SHA256"] == {"@type": "xsd:hexBinary", "@value": cases.compute_sha256("disk.E01/gone.jpg")}
    assert {
        node["uco-core:kindOfRelationship"]: nodes[node["uco-core:target"]["@id"]]["uco-core:name"]
        for node in nodes.values()
        if node.get("uco-core:source") == {"@id": file["@id"]}
    } == {"Contained_Within": "Exhibit 6", "Records_Position": "Position in exhibit 7"}


def test_only_a_lead_to_a_hotel_joins_a_picture_to_it(nodes):
    assert list_object_names(nodes, find_node(nodes, "Finding for exhibit 1")) == ["Exhibit 1", "Inn 1"]
    assert list_object_names(nodes, find_node(nodes, "Finding for exhibit 2")) == ["Exhibit 2"]
    assert list_object_names(nodes, find_node(nodes, "Finding for exhibit 4")) == ["Exhibit 4"]
    assert list_object_names(nodes, find_node(nodes, "Finding for group g1")) == [
        "Exhibit 1",
        "Exhibit 2",
        "Exhibit 3",
        "Inn 1",
    ]


def test_a_decision_is_the_examiners_and_a_replaced_one_is_left_out(nodes):
    decision = find_node(nodes, "Examiner's decision, custody log entry 3")
    assert decision["uco-core:statement"] == ["Rejected: Inn 5 (hotel 5).", "The window\nis on the other side."]
    assert nodes[decision["uco-core:createdBy"]["@id"]]["uco-core:name"] == "Examiner Two"
    assert "Same lamp." not in json.dumps(nodes)


def test_identifiers_are_the_same_in_each_export(directory):
    assert cases.run_exporter(directory, "case") == cases.run_exporter(directory, "case")
