"""The three documents as trees of blocks. All wording and selection is here; the HTML and PDF templates only draw."""

from roomtrace.custody import ComparisonDossier, Dossier
from roomtrace_plugins.exporters.document import (
    comparison,
    confirmed,
    finding_cards,
    hotel_table,
    inventory,
    method,
    overview,
    provenance,
    review,
    review_charts,
)
from roomtrace_plugins.exporters.document.blocks import Document, Section
from roomtrace_plugins.exporters.document.view_model import Limits, ViewModel
from roomtrace_plugins.exporters.text_escaping import escape_prose

__all__ = ["Document", "Limits", "compose_comparison", "compose_confirmed", "compose_report"]

EVIDENCE_BANNER = "CONTAINS EVIDENCE PICTURES. Handle as the evidence itself."


def compose_report(dossier: Dossier, limits: Limits) -> Document:
    """Compose the full report. Sections with an empty body are omitted."""
    view, head = ViewModel(dossier, limits), dossier.report.head
    sections = [
        Section("changes", "What changed", overview.build_changes(view)),
        Section("summary", "Summary", overview.build_summary(view), precedes_contents=True),
        Section("hotels", "All leads by hotel", hotel_table.build_section(view)),
        Section("findings", "Rooms and leads", finding_cards.build_section(view)),
        Section("review", "Examiner's review", review.build_section(view)),
        Section("charts", "Comparison charts", review_charts.build_section(view)),
        Section("rooms", "Exhibits of rooms", inventory.build_rooms_section(view)),
        Section("aside", "Set aside or failed", inventory.build_set_aside_section(view)),
        Section("method", "Method and limits", method.build_section(view)),
        Section("record", "Record and custody", provenance.build_section(dossier)),
        Section("signature", "Signature", provenance.build_signature(dossier)),
    ]
    footer = f"A rank is a lead, not an identification. Findings digest {head.findings_digest[:16]}…"
    return _build_document(dossier, "Roomtrace report", footer, sections)


def compose_confirmed(dossier: Dossier, limits: Limits) -> Document:
    """Compose the short document of what the examiner confirmed."""
    view, head = ViewModel(dossier, limits), dossier.report.head
    sections = [
        *confirmed.build_sections(view),
        Section("method", "Method and limits", method.build_section(view)),
        Section("record", "Record and custody", provenance.build_short_section(dossier)),
        Section("signature", "Signature", provenance.build_signature(dossier)),
    ]
    footer = f"An extract: confirmed findings only. Findings digest {head.findings_digest[:16]}…"
    return _build_document(dossier, "Roomtrace: confirmed findings", footer, sections)


def compose_comparison(dossier: ComparisonDossier, limits: Limits) -> Document:
    """Compose the document of a comparison directory."""
    sections = [
        *comparison.build_sections(dossier, limits),
        Section("record", "Record and custody", provenance.build_section(dossier)),
        Section("signature", "Signature", provenance.build_signature(dossier)),
    ]
    footer = f"Consistent is not an identification. SHA-256 of comparison.json {dossier.custody.report_sha256[:16]}…"
    return _build_document(dossier, "Roomtrace comparison", footer, sections)


def _build_document(dossier: Dossier | ComparisonDossier, title: str, footer: str, sections: list[Section]) -> Document:
    """Call this after building `sections`, when `dossier.contains_evidence` is final."""
    case_number = dossier.report.head.case.number
    return Document(
        title=title,
        case=f"Case {escape_prose(case_number, 80)}" if case_number else "No case number given",
        banner=EVIDENCE_BANNER if dossier.contains_evidence else None,
        footer=footer,
        opening=overview.build_opening(dossier),
        sections=[section for section in sections if section.body],
    )
