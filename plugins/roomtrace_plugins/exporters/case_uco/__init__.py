"""CASE/UCO JSON-LD (https://caseontology.org), streamed one node at a time.

The content of a file is an observable. A conclusion, by Roomtrace or by the examiner, is always an annotation.
"""

from itertools import chain
from typing import BinaryIO

import msgspec

from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.case_uco.annotations import AnnotationBuilder
from roomtrace_plugins.exporters.case_uco.files import iter_file_nodes
from roomtrace_plugins.exporters.case_uco.graph import CONTEXT, Graph
from roomtrace_plugins.exporters.case_uco.investigation import iter_investigation_nodes


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    graph = Graph(dossier.custody.report_sha256)
    nodes = chain(
        iter_investigation_nodes(graph, dossier),
        iter_file_nodes(graph, dossier.report),
        AnnotationBuilder(graph, dossier).iter_nodes(),
    )
    output.write(b'{"@context": %b,\n"@graph": [' % msgspec.json.encode(CONTEXT))
    output.writelines((b",\n" if index else b"\n") + msgspec.json.encode(node) for index, node in enumerate(nodes))
    output.write(b"\n]}\n")
