"""The first page: the case, what changed since an earlier report, the counts and the summary by hotel."""

from collections import Counter

from roomtrace import Subject
from roomtrace.custody import ComparisonDossier, Dossier
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document import hotel_table, method
from roomtrace_plugins.exporters.document.blocks import Bullets, Content, Heading, Panel, Row, Table, Tiles
from roomtrace_plugins.exporters.document.components import build_abridged_notice, build_facts, build_lines
from roomtrace_plugins.exporters.document.view_model import ViewModel, list_item_indices
from roomtrace_plugins.exporters.formatting import format_count
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path, escape_prose

MAX_NEAREST_ROWS, MAX_UPDATES = 5, 25


def build_opening(dossier: Dossier | ComparisonDossier) -> Content:
    head = dossier.report.head
    case = {"Case": head.case.number, "Examiner": head.case.examiner, "Organisation": head.case.organisation}
    pictures = "With approved redactions" if dossier.contains_evidence else "None in this document"
    export: dict[str, Content | None] = {
        "Analysed": formatting.format_timestamp(head.run.ended),
        "Exported": formatting.format_timestamp(dossier.exported),
        "Evidence pictures": "Previews, masks painted out" if dossier.previews else pictures,
    }
    case_facts = build_facts({label: escape_name(value or "Not given") for label, value in case.items()})
    return [
        Row([case_facts, build_facts(export)], [55, 45]),
        Panel("caution", "This report is incomplete", statements.CUT_SHORT_NOTICE) if head.run.cut_short else [],
    ]


def build_changes(view: ViewModel) -> Content:
    """Return what changed since the report that `match --previous` continued, or nothing without one."""
    previous, updates = view.head.previous, view.head.updates
    if previous is None:
        return []
    added_count = len(view.report) - previous.item_count
    sentences = [
        f"This report continues an earlier one of {format_count(previous.item_count, 'file')}, "
        "which keep their exhibit numbers.",
        f"It adds {format_count(added_count, 'file')}, from Exhibit {previous.item_count + 1} on."
        if added_count
        else "It adds no file.",
    ]
    lead_files = (file for hotel in view.hotels for lead in hotel.leads for file in view.subjects.list_files(lead))
    new_leads = [index for index in list_item_indices(lead_files) if index >= previous.item_count]
    if new_leads:
        sentences.append(f"New files with a lead: {formatting.format_exhibits(new_leads)}.")
    if previous.carried_over_count:
        sentences.append(
            f"Carried over: {format_count(previous.carried_over_count, 'earlier file')} whose evidence was not at "
            f"hand, with the earlier finding unchanged ({formatting.format_exhibits(view.carried_over_indices)})."
        )
    changes = [
        statements.describe_update(update, view.report, view.subjects.hotels) for update in updates[:MAX_UPDATES]
    ]
    return [
        Bullets(changes) if changes else "No earlier exhibit's lead has changed.",
        build_abridged_notice(MAX_UPDATES, len(updates), "changed leads"),
        " ".join(sentences),
    ]


def build_summary(view: ViewModel) -> Content:
    head = view.head
    counts = [
        (f"{head.summary.statuses.get(status, 0):,}", label) for status, label in formatting.STATUS_LABELS.items()
    ]
    cautions = list_cautions(view)
    return [
        Tiles([(f"{head.summary.files:,}", "Files seen"), *counts]),
        _describe_outcome(view),
        hotel_table.build_first_page_table(view) or _build_nearest_table(view),
        _build_case_copies(view),
        _build_gallery_copies(view),
        Panel("caution", "How to read this report", [escape_prose(head.notice), *method.list_headline_rates(view)]),
        [Heading("Bear in mind"), Bullets(cautions)] if cautions else [],
    ]


def list_cautions(view: ViewModel) -> list[str]:
    """Return the report's cautions, and what distinguishes the run from a whole-picture search of the whole gallery."""
    head, settings = view.head, view.head.run.settings
    cautions = [escape_prose(caution) for caution in head.summary.cautions]
    if settings.query.region:
        cautions.append(
            f"Each picture was searched by {formatting.format_region(settings.query.region)}, not as a whole."
        )
    if settings.query.narrowing:
        cautions.append(statements.describe_narrowing(settings.query.narrowing))
    if settings.query.rank_all:
        cautions.append("Pictures that were not taken for rooms were ranked as well, on request.")
    if any(file.mask_sha256 for file in view.subjects.files):
        cautions.append("The examiner supplied masks that leave parts of pictures out.")
    if view.plugin_change_count:
        rankings = format_count(view.plugin_change_count, "ranking")
        cautions.append(f"Plugins changed {rankings}. Each change is named with its exhibit.")
    if head.known_hashes:
        hash_count = format_count(sum(hash_list.hash_count for hash_list in head.known_hashes), "hash", "hashes")
        files = format_count(head.summary.known_file_count, "file")
        cautions.append(f"Skipped as known to be harmless: {files}, found among the laboratory's {hash_count}.")
    return cautions


def _describe_outcome(view: ViewModel) -> str:
    head, findings = view.head, view.findings
    if not findings:
        return "No picture of a room was found. That does not show that the evidence holds none."
    if not head.index:
        groups = format_count(sum(not group.given for group in head.groups), "set")
        return f"No gallery was searched, so no hotel is named. The pictures of rooms form {groups} of one place each."
    gallery = f"{format_count(head.index.photographs, 'photograph')} of {method.format_gallery_size(view)}"
    compared = f"The rooms, set out below as {format_count(len(findings), 'finding')}, were compared with {gallery}."
    if narrowing := head.run.settings.query.narrowing:
        compared += " Only some of those were ranked: see below."
    counts = Counter(_classify_finding(finding.best) for finding in findings)
    if counts["none"] == len(findings):
        if not method.get_false_lead_rates(head):
            return f"{compared} They are only put in order: a search of this kind is not calibrated to give leads."
        scope = "None of those ranked" if narrowing else "Nothing in this gallery"
        return f"{compared} {scope} stands out. That is a normal answer, and rules no {view.target_noun} out."
    labels = {
        "case": "the same picture as in an earlier case",
        "strong": "strong lead",
        "possible": "possible lead",
        "copy": "gallery copy",
        "none": "no lead",
    }
    results = [f"{label} for {counts[key]:,}" for key, label in labels.items() if counts[key]]
    return f"{compared} The result: {'; '.join(results)}."


def _classify_finding(subject: Subject) -> str:
    return "copy" if subject.is_gallery_copy else "case" if subject.is_case_copy else subject.lead


def _build_case_copies(view: ViewModel) -> Content:
    copies = [finding for finding in view.findings if finding.best.is_case_copy]
    lines = [
        f"{view.format_subject(finding)}: {statements.describe_finding(view.subjects.get_ranked(finding.best))}"
        for finding in copies[:MAX_NEAREST_ROWS]
    ]
    notice = build_abridged_notice(MAX_NEAREST_ROWS, len(copies), "such pictures")
    return Panel("caution", "Pictures that are also in an earlier case", [lines, notice]) if copies else []


def _build_nearest_table(view: ViewModel) -> Content:
    """List the first findings with their nearest hotel, for a report that has no lead to summarise."""
    findings = [finding for finding in view.findings if finding.hotel_ids and _classify_finding(finding.best) == "none"]
    rows: list[list[Content]] = [
        [
            view.cite_finding(finding) or [],
            [view.format_subject(finding), build_lines(map(escape_path, list(finding.paths.values())[:1]))],
            formatting.format_candidate_title(view.subjects.get_ranked(finding).candidates[0]),
        ]
        for finding in findings[:MAX_NEAREST_ROWS]
    ]
    return Table({"See": 12, "Seen in": 44, "Nearest, which is not a lead": 44}, rows) if rows else []


def _build_gallery_copies(view: ViewModel) -> Content:
    copies = [file for entry in view.findings if entry.best.is_gallery_copy for file in view.subjects.list_files(entry)]
    if not copies:
        return []
    exhibits = formatting.format_exhibits(list_item_indices(copies), 30)
    text = f"{exhibits}: a copy of a photograph that is in the gallery. {statements.GALLERY_COPY_NOTICE}"
    return Panel("caution", "Copies of gallery photographs, which are not counted as leads", text)
