"""Deciding whether the first hotel of a ranking is a lead. The same rules hold for single and for joint rankings."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from roomtrace.method import Match, Method
from roomtrace.records.findings import Candidate, Lead, LeadRule
from roomtrace.retrieval.gallery import Gallery

RANKING_DEPTH = 30  # Matches from which a lead and a joint ranking are computed, however few are reported.
CHAIN_NOTE = "Several hotels of this chain match about equally well: the lead is to the chain, not to one of them."
SHARED_REFERENCE_NOTE = "The best reference photograph is also filed under another hotel."


class LeadDecision(NamedTuple):
    lead: Lead = "none"
    chain: str | None = None
    note: str | None = None
    standing: float = -math.inf  # What the thresholds were compared with, unless a rule decided. For `index tune`.
    rule: LeadRule | None = None


def classify_lead(method: Method, gallery: Gallery, matches: Sequence[Match]) -> LeadDecision:
    """Return the lead of one whole picture's `matches` in a `gallery` that was not narrowed."""
    matches, calibration = matches[:RANKING_DEPTH], method.calibration
    return _apply_rules(
        method,
        gallery,
        (calibration.strong, calibration.possible) if calibration else (None, None),
        [gallery.hotels[match.hotel].chain for match in matches],
        [[sighting.row for sighting in match.sightings] for match in matches],
        lambda ranks: method.standing([matches[rank] for rank in ranks], gallery.active_hotel_count),
    )


def classify_joint_lead(
    method: Method,
    gallery: Gallery,
    candidates: Sequence[Candidate],
    reference_rows: Sequence[Sequence[int]],
    picture_count: int,
) -> LeadDecision:
    """Return the lead of a joint ranking. `reference_rows` are the gallery rows that each of `candidates` cites."""
    calibration, hotel_count = method.calibration, gallery.active_hotel_count
    return _apply_rules(
        method,
        gallery,
        (calibration.joint_strong, calibration.joint_possible) if calibration else (None, None),
        [candidate.chain for candidate in candidates],
        reference_rows,
        lambda ranks: method.compute_joint_standing(
            [candidates[rank].score for rank in ranks], picture_count, hotel_count
        ),
    )


def _apply_rules(
    method: Method,
    gallery: Gallery,
    thresholds: tuple[float | None, float | None],
    chains: Sequence[str | None],
    reference_rows: Sequence[Sequence[int]],
    compute_standing: Callable[[Sequence[int]], float],
) -> LeadDecision:
    """`chains` and `reference_rows` have an entry for each ranked hotel; `compute_standing` takes indices into them."""
    if len(chains) < 2:
        return LeadDecision()
    standing = compute_standing(range(len(chains)))
    lead = _apply_thresholds(standing, *thresholds)
    if chains[0] and chains[0] == chains[1] and lead != "strong":
        # Would the chain's second hotel be a lead too, were the first not there?
        rival_ranks = [rank for rank, chain in enumerate(chains) if chain != chains[0]]
        if rival_ranks and _apply_thresholds(compute_standing([1, *rival_ranks]), *thresholds) != "none":
            return LeadDecision("possible", chains[0], CHAIN_NOTE, standing, "chain")
    if _has_shared_reference(method, gallery, reference_rows):
        if lead == "none":
            return LeadDecision()
        return LeadDecision("possible", note=SHARED_REFERENCE_NOTE, rule="shared_reference")
    calibration = method.calibration
    if calibration and lead == "strong" and gallery.active_hotel_count < calibration.smallest_gallery:
        note = f"No lead is strong in a gallery of fewer than {calibration.smallest_gallery} hotels."
        return LeadDecision("possible", note=note, rule="small_gallery")
    return LeadDecision(lead, standing=standing)


def _apply_thresholds(standing: float, strong: float | None, possible: float | None) -> Lead:
    if strong is not None and standing >= strong:
        return "strong"
    return "possible" if possible is not None and standing >= possible else "none"


def _has_shared_reference(method: Method, gallery: Gallery, reference_rows: Sequence[Sequence[int]]) -> bool:
    """Return whether another hotel cites the first one's best photograph, or a copy of it, as with a stock picture."""
    if "vector" not in gallery.blocks[0] or not reference_rows[0]:
        return False
    vectors = gallery.get_vectors(
        np.array([reference_rows[0][0], *(row for rows in reference_rows[1:] for row in rows)])
    )
    return bool(method.is_duplicate(vectors[0], vectors[1:]).any())
