"""A document as one HTML file that has no script and loads no resource."""

from typing import BinaryIO

import jinja2
import msgspec

from roomtrace.custody import ComparisonDossier, Dossier
from roomtrace_plugins.exporters.document import Document, Limits, compose_comparison, compose_confirmed, compose_report

LIMITS = Limits(max_cards=300, max_room_rows=20_000, max_list_entries=10_000)


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    _render_document(compose_report(dossier, LIMITS), output)


def write_confirmed(dossier: Dossier, output: BinaryIO) -> None:
    _render_document(compose_confirmed(dossier, LIMITS), output)


def write_comparison(dossier: ComparisonDossier, output: BinaryIO) -> None:
    _render_document(compose_comparison(dossier, LIMITS), output)


def _render_document(document: Document, output: BinaryIO) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    chunks = environment.get_template("report.html.jinja").generate(msgspec.to_builtins(document))
    output.writelines(chunk.encode() for chunk in chunks)
