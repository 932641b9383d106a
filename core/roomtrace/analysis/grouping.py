"""The groups of a run, each with its reasons and its joint ranking."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import get_args

from roomtrace.analysis.analyst import Analyst
from roomtrace.analysis.clustering import cluster_files
from roomtrace.analysis.rank_fusion import get_strong_hotel
from roomtrace.analysis.visits import find_visit_pairs
from roomtrace.method import Codes
from roomtrace.records.findings import Finding, Group, GroupReason, is_saved_listing

SHA256_LENGTH = 64
MAX_VIEW_FINDINGS = 32  # Of a burst of near-duplicates, the leads of only so many are read.


def build_case_groups(
    analyst: Analyst,
    rooms: Mapping[str, Sequence[Codes]],
    get_finding: Callable[[str], Finding],
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> tuple[list[Group], dict[str, str]]:
    """Return the groups of `rooms`, and the group id of each key. A key starts with the SHA-256 of its file.

    `jobs` is the number of threads. `progress` gets the steps done and their total.
    """
    settings = analyst.settings
    keys = sorted(key for key, codes in rooms.items() if codes)  # In this order they cluster alike in every run.
    lead_hotels, metadata = [], []
    for finding in map(get_finding, keys):
        lead_hotels.append(get_grouping_hotel(finding))
        metadata.append(finding.metadata)
    visit_pairs = find_visit_pairs(metadata) if settings.analysis_version > 1 else ()
    files = [rooms[key] for key in keys]
    clusters = cluster_files(analyst.method, files, lead_hotels, visit_pairs, settings.together, jobs, progress)
    keyed_clusters = [([[keys[index] for index in view] for view in views], reasons) for views, reasons in clusters]
    if settings.together and rooms and not keys:  # Without vectors, near-duplicates cannot be recognised.
        keyed_clusters = [([[key] for key in sorted(rooms)], {"examiner"})]
    groups, group_ids = [], {}
    for group_number, (views, reasons) in enumerate(keyed_clusters, 1):
        groups.append(build_group(analyst, f"g{group_number}", views, get_finding, reasons))
        group_ids.update({key: groups[-1].id for view in views for key in view})
    return groups, group_ids


def get_grouping_hotel(finding: Finding) -> str | None:
    """Return the id of the hotel by which `finding` joins others, that of its strong lead.

    A saved listing has none: it was not taken by whoever took the case's other pictures of that hotel.
    """
    return None if is_saved_listing(finding) else get_strong_hotel(finding)


def build_group(
    analyst: Analyst,
    group_id: str,
    views: Sequence[Sequence[str]],
    get_finding: Callable[[str], Finding],
    reasons: Collection[GroupReason],
) -> Group:
    """Rank a group. Each of `views` is a key, followed by those of its near-duplicates."""
    findings = [[get_finding(key) for key in view[:MAX_VIEW_FINDINGS]] for view in views]
    ranking = analyst.fuse_findings(findings, analyst.query)
    return Group(
        id=group_id,
        members=tuple(sorted({key[:SHA256_LENGTH] for view in views for key in view})),
        views=len(views),
        given="examiner" in reasons,
        lead=ranking.lead,
        candidates=ranking.candidates[: analyst.query.top],
        reasons=tuple(reason for reason in get_args(GroupReason) if reason in reasons),
        lead_chain=ranking.lead_chain,
        lead_rule=ranking.lead_rule,
        lead_note=ranking.lead_note,
        identical_reference=ranking.identical_reference,
    )
