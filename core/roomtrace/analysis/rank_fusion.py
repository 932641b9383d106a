"""Ranking several pictures of one place together: a video's frames, a group, or `--together`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from roomtrace.analysis.lead_classification import RANKING_DEPTH, LeadDecision, classify_joint_lead
from roomtrace.index.reader import Index
from roomtrace.method import Codes, Method
from roomtrace.records.findings import Candidate, Finding, Lead, LeadRule, ReferenceMatch, is_saved_listing
from roomtrace.records.settings import Query
from roomtrace.retrieval.gallery import Gallery

MAX_REFERENCE_COUNT = 3
UNCALIBRATED_NOTE = "This joint ranking of several pictures is not calibrated to give a strong lead."
CONFLICT_NOTE = "One of these pictures has a strong lead to another hotel."


class JointRanking(NamedTuple):
    lead: Lead = "none"
    candidates: tuple[Candidate, ...] = ()
    lead_chain: str | None = None
    lead_rule: LeadRule | None = None
    lead_note: str | None = None
    view_count: int = 0
    identical_reference: str | None = None  # Set only if every view is a copy of a gallery photograph.


def fuse_scores[Key: (str, int)](rankings: Sequence[Mapping[Key, float]]) -> dict[Key, float]:
    """Return each hotel's mean score over `rankings`, best first. Where a ranking lacks it, its lowest score counts."""
    floors = [min(ranking.values()) for ranking in rankings]
    gains: dict[Key, float] = defaultdict(float)
    for ranking, floor in zip(rankings, floors, strict=True):
        for hotel, score in ranking.items():
            gains[hotel] += score - floor
    floor_sum = sum(floors)
    order = sorted(gains, key=lambda hotel: (-round(gains[hotel], 6), hotel))
    return {hotel: (floor_sum + gains[hotel]) / len(rankings) for hotel in order}


def joint_ranking(findings: Sequence[Finding], top: int) -> tuple[Lead, tuple[Candidate, ...]]:
    """Return the lead and the `top` hotels by mean score over `findings`.

    It uses no calibration: the lead is `possible` at most, and only if one picture alone gives it too.
    """
    rankings = [finding.candidates for finding in findings if finding.candidates]
    if not rankings:
        return "none", ()
    occurrences: dict[str, list[Candidate]] = defaultdict(list)
    for ranking in rankings:
        for candidate in ranking:
            occurrences[candidate.hotel_id].append(candidate)
    scores = fuse_scores([{candidate.hotel_id: candidate.score for candidate in ranking} for ranking in rankings])
    candidates = tuple(
        _merge_candidates(occurrences[hotel_id], rank, score)
        for rank, (hotel_id, score) in zip(range(1, top + 1), scores.items(), strict=False)
    )
    is_supported = any(get_lead_hotel(finding) == candidates[0].hotel_id for finding in findings)
    return "possible" if is_supported else "none", candidates


def rank_jointly(
    views: Sequence[Sequence[Finding]], query: Query, index: Index | None, gallery: Gallery | None = None
) -> JointRanking:
    """Rank `views` together. A view is a finding followed by those of its near-duplicates, and counts once.

    `gallery` is the part of `index` that was searched, by default all of it. Without `index`, the lead is that of
    `joint_ranking`. Saved listings are left out unless there is nothing else: they would decide the
    ranking, and say nothing of where anybody was.
    """
    view_count = len(views)
    views = [view for view in views if view[0].candidates]
    if not views:
        return JointRanking(view_count=view_count)
    views = [view for view in views if not is_saved_listing(view[0])] or views
    findings = [view[0] for view in views]
    lead, candidates = joint_ranking(findings, max(query.top, RANKING_DEPTH))
    decision = (
        LeadDecision(lead, note=UNCALIBRATED_NOTE, rule="uncalibrated_joint") if lead != "none" else LeadDecision()
    )
    if index:
        decision = _classify_fused_lead(findings, candidates, query, index, gallery or index.gallery) or decision
        members = [finding for view in views for finding in view]
        first_id = candidates[0].hotel_id
        if decision.lead == "none" and any(get_lead_hotel(finding) == first_id for finding in members):
            decision = LeadDecision("possible")
        if decision.lead == "strong" and any(get_strong_hotel(finding) not in (None, first_id) for finding in members):
            decision = LeadDecision("possible", note=CONFLICT_NOTE, rule="conflicting_leads")
    is_copy = all(finding.identical_reference for finding in findings)
    identical_reference = findings[0].identical_reference if is_copy else None
    return JointRanking(
        decision.lead, candidates, decision.chain, decision.rule, decision.note, view_count, identical_reference
    )


def group_duplicates(method: Method, pictures: Sequence[Sequence[Codes]]) -> list[list[int]]:
    """Return the indices of a few `pictures`, given by their codes, as views: a picture and its near-duplicates."""
    views: list[list[int]] = []
    leader_vectors: list[NDArray[np.float32]] = []
    leader_views: list[list[int]] = []
    for picture_index, codes in enumerate(pictures):
        vector = codes[0].get("vector") if codes else None
        if vector is not None and leader_vectors:
            duplicates = np.flatnonzero(method.is_duplicate(vector, np.stack(leader_vectors)))
            if len(duplicates):
                leader_views[duplicates[0]].append(picture_index)
                continue
        views.append([picture_index])
        if vector is not None:
            leader_vectors.append(vector)
            leader_views.append(views[-1])
    return views


def get_lead_hotel(finding: Finding) -> str | None:
    """Return the id of the hotel to which `finding` has a lead, unless it has none or one to a chain."""
    has_lead = finding.lead != "none" and not finding.lead_chain and finding.candidates
    return finding.candidates[0].hotel_id if has_lead else None


def get_strong_hotel(finding: Finding) -> str | None:
    return get_lead_hotel(finding) if finding.lead == "strong" else None


def _classify_fused_lead(
    findings: Sequence[Finding], candidates: Sequence[Candidate], query: Query, index: Index, gallery: Gallery
) -> LeadDecision | None:
    """Return the calibrated lead of the fused `candidates`, or None if no calibration applies to them."""
    first = findings[0]
    if len(findings) == 1 and first.candidates[0].hotel_id == candidates[0].hotel_id:
        return LeadDecision(first.lead, first.lead_chain, first.lead_note, rule=first.lead_rule)
    calibration = index.method.calibration
    if not calibration or (calibration.joint_strong, calibration.joint_possible) == (None, None):
        return None
    # The thresholds hold for whole rooms, searched in the whole gallery and ranked by the method alone.
    if query.narrowing or any(
        finding.status != "room" or finding.changes or finding.lead_rule == "region_query" for finding in findings
    ):
        return None
    candidates = candidates[:RANKING_DEPTH]
    rows = [
        [row for reference in candidate.references if (row := index.find_row(reference.sha256)) is not None]
        for candidate in candidates
    ]
    return classify_joint_lead(index.method, gallery, candidates, rows, len(findings))


def _merge_candidates(occurrences: Sequence[Candidate], rank: int, score: float) -> Candidate:
    """Merge one hotel's candidates from all pictures. Regions and parts belong to single pictures, and are dropped."""
    references: dict[str, ReferenceMatch] = {}
    for candidate in sorted(occurrences, key=lambda candidate: -candidate.score):
        for reference in candidate.references[:1] if len(occurrences) > 1 else candidate.references:
            references.setdefault(reference.sha256, ReferenceMatch(reference.sha256, reference.score))
    return replace(
        occurrences[0],
        rank=rank,
        score=round(score, 4),
        parts={"its best single picture": max(candidate.score for candidate in occurrences)},
        references=tuple(references.values())[:MAX_REFERENCE_COUNT],
        distance_km=None,
    )
