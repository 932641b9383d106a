"""One card for each finding: its files, and what they resemble."""

from roomtrace import Group, Item, Subject
from roomtrace_plugins.exporters import statements
from roomtrace_plugins.exporters.document import exhibits
from roomtrace_plugins.exporters.document.blocks import Card, Content, Palette, Panel, Row, Table, Text
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_badge,
    build_lines,
    build_outcome,
    format_exhibit,
)
from roomtrace_plugins.exporters.document.contrary_facts import list_contrary_facts
from roomtrace_plugins.exporters.document.ranking import Exhibit, build_ranking
from roomtrace_plugins.exporters.document.view_model import ViewModel, list_item_indices
from roomtrace_plugins.exporters.formatting import format_count, format_segment
from roomtrace_plugins.exporters.text_escaping import escape_name

MAX_MEMBERS, MAX_DECISIONS = 12, 10  # On one card.
INTRODUCTION = (
    "An exhibit is one file of the evidence. A finding is about one picture or video of a room, or about several that "
    "seem to show one room. The strongest leads come first. Colour strips show a picture's main colours, each as wide "
    "as its share."
)
SCORE_EXPLANATION = (
    "A score only orders one ranking: it is not a probability. Numbered boxes mark the parts of an exhibit and of a "
    "gallery photograph that were found to look alike. Gallery photographs are named by the start of their SHA-256."
)


def build_section(view: ViewModel) -> Content:
    if not view.findings:
        return "There is no room to show."
    return [
        f"{INTRODUCTION} {SCORE_EXPLANATION}" if view.head.index else INTRODUCTION,
        build_abridged_notice(len(view.carded_keys), len(view.findings), "findings", "report.json holds"),
        [_build_card(view, finding) for finding in view.findings if finding.key in view.carded_keys],
    ]


def _build_card(view: ViewModel, finding: Subject) -> Card:
    number, best = view.finding_numbers[finding.key], view.subjects.get_ranked(finding.best)
    ranked = view.subjects.get_ranked(finding)
    contrary_facts = []
    if not finding.best.is_gallery_copy:
        candidate, files = statements.get_lead_candidate(best), view.subjects.list_files(finding)
        contrary_facts = list_contrary_facts(view, finding.best.target, candidate, files)
    summary: Content = [
        Text(statements.describe_finding(best), "bold") if best.candidates else [],
        escape_name(best.lead_note) if best.lead_note else [],
        build_lines(contrary_facts, "warning"),
    ]
    body = [
        _build_decisions(view, finding),
        _build_group(view, finding, ranked) if isinstance(ranked, Group) else _build_file(view, finding),
    ]
    return Card(
        f"finding-{number}", f"Finding {number}: {view.format_subject(finding)}", build_badge(best), summary, body
    )


def _build_file(view: ViewModel, finding: Subject) -> Content:
    index, item = finding.item_index, view.report[finding.item_index]
    parent = view.subjects.get_parent(finding)
    link = view.cite_finding(parent) if parent else None
    ranking = build_ranking(view, view.subjects.get_ranked(finding), [Exhibit(index, item, finding.segment_index)])
    if link and finding.segment_index is not None:
        pointer = Text(f"See {link.text} for the whole file.", link=link.link)
        return [f"This is one part of {format_exhibit(index, item)}.", pointer, ranking]
    details = exhibits.build_details(index, item, view.head.run.sources, finding.paths)
    return [
        Text(f"It also belongs to {link.text}, whose joint result is not the same.", link=link.link) if link else [],
        details if item.candidates else Row([details, view.figures.build_exhibit(index, item)], [78, 22]),
        exhibits.build_segment_table(item),
        exhibits.build_frame_table(item),
        ranking,
    ]


def _build_group(view: ViewModel, finding: Subject, group: Group) -> Content:
    indices = list_item_indices([*view.subjects.list_files(finding), *finding.members])
    members = [Exhibit(index, view.report[index]) for index in indices[:MAX_MEMBERS]]
    rows: list[list[Content]] = [
        [
            str(index + 1),
            exhibits.build_identity(item, view.head.run.sources),
            view.figures.build_exhibit(index, item) if view.dossier.previews else Palette(item.palette),
            build_outcome(item),
        ]
        for index, item, _ in members
    ]
    views = f"With near-duplicates counted once, they make {format_count(group.views, 'view')}."
    joint_result = "no lead" if group.lead == "none" else f"a {group.lead} lead"
    return [
        f"{statements.describe_group_reasons(group)} {views}",
        f"{view.format_subject(finding.best)}, taken alone, gives the {finding.best.lead} lead. Ranked together, the "
        f"pictures put the same {view.target_noun} first, with {joint_result}."
        if finding.best is not finding
        else [],
        Table({"Exhibit": 7, "File and SHA-256": 59, "Colours": 15, "Taken alone": 19}, rows),
        build_abridged_notice(MAX_MEMBERS, len(indices), "files of this finding"),
        [_build_member_segments(index, item) for index, item, _ in members],
        build_ranking(view, group, members, view.subjects.get_ranked(finding.best).lead),
    ]


def _build_member_segments(index: int, item: Item) -> Content:
    if (segment_index := item.get_strongest_segment_index()) is None:
        return []
    title = f"Exhibit {index + 1} is in this finding only by its {format_segment(item, segment_index)}."
    return [Text(title, "bold"), exhibits.build_segment_table(item)]


def _build_decisions(view: ViewModel, finding: Subject) -> Content:
    if not (entries := view.decisions.get_status(finding).decisions):
        return []
    lines = []
    for entry in entries[:MAX_DECISIONS]:
        subjects = view.decisions.find_subjects(entry.event)
        is_whole = any(subject is finding for subject in subjects)
        scope = "" if is_whole else f"For {view.format_subject(subjects[0])} alone. "
        lines.append(scope + statements.describe_decision(entry))
    link = Text("See the examiner's review.", link="review")
    return Panel("examiner", "The examiner's view, which is no part of the machine's findings", [lines, link])
