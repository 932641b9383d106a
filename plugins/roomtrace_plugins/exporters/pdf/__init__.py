"""A document as PDF/A, typeset by Typst. Text and pictures reach Typst as data in memory, never as markup or files."""

from importlib.resources import files
from typing import Any, BinaryIO

import msgspec
import typst

from roomtrace.custody import ComparisonDossier, Dossier
from roomtrace_plugins.exporters.document import Document, Limits, compose_comparison, compose_confirmed, compose_report
from roomtrace_plugins.exporters.pdf.fonts import escape_missing_glyphs, list_font_families, load_fonts

LIMITS = Limits(max_cards=50, max_room_rows=1_000, max_list_entries=250)  # Typst holds every page in memory.


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    output.write(render_document(compose_report(dossier, LIMITS)))


def write_confirmed(dossier: Dossier, output: BinaryIO) -> None:
    output.write(render_document(compose_confirmed(dossier, LIMITS)))


def write_comparison(dossier: ComparisonDossier, output: BinaryIO) -> None:
    output.write(render_document(compose_comparison(dossier, LIMITS)))


def render_document(document: Document) -> bytes:
    data = {"fonts": list_font_families(), **_escape_strings(msgspec.to_builtins(document))}
    return typst.compile(
        files(__name__).joinpath("report.typ").read_bytes(),
        font_paths=load_fonts(),
        sys_inputs={"document": msgspec.json.encode(data).decode()},
        pdf_standards=["a-2b"],
    )


def _escape_strings(value: Any) -> Any:
    """Escape every string in `value`. PDF/A forbids the missing-glyph box, so Typst fails on an uncovered character."""
    match value:
        case str():
            return escape_missing_glyphs(value)
        case dict():
            return {key: _escape_strings(element) for key, element in value.items()}
        case list() | tuple():
            return [_escape_strings(element) for element in value]
    return value
