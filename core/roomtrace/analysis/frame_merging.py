"""Merging the findings of several frames of a video into one."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from math import dist
from statistics import fmean, mode

from roomtrace.analysis.rank_fusion import JointRanking
from roomtrace.records.findings import Finding, Frame, Swatch

MIN_COLOUR_DISTANCE = 12  # In sRGB levels. Nearer colours of two frames are one.


def build_frame(time: float, finding: Finding) -> Frame:
    hotel_id = finding.candidates[0].hotel_id if finding.candidates else None
    return Frame(round(time, 3), finding.status, finding.reason, finding.palette, finding.ignored, hotel_id)


def merge_frame_findings(findings: Sequence[Finding], ranking: JointRanking) -> Finding:
    """Return the finding of frames that all show a room, or of which none does, given their joint `ranking`."""
    is_room = findings[0].status == "room"
    commonest_reason = Counter(finding.reason for finding in findings).most_common(1)[0][0]
    return Finding(
        status="room" if is_room else "not_a_room",
        reason=None if is_room else f"no sampled frame shows a room; most often: {commonest_reason}",
        notes=tuple(dict.fromkeys(note for finding in findings for note in finding.notes)),
        ignored=round(fmean(finding.ignored for finding in findings), 3),
        rotation=mode(finding.rotation for finding in findings),
        palette=_merge_palettes([finding.palette for finding in findings if finding.palette]),
        identical_reference=ranking.identical_reference,
        lead=ranking.lead,
        lead_chain=ranking.lead_chain,
        lead_rule=ranking.lead_rule,
        lead_note=ranking.lead_note,
        candidates=ranking.candidates,
    )


def _merge_palettes(palettes: Sequence[Sequence[Swatch]]) -> tuple[Swatch, ...]:
    """Add the colours one by one, merging the two nearest into the commoner whenever there are too many."""
    shares: dict[tuple[int, int, int], float] = {}
    max_colour_count = max(map(len, palettes), default=0)
    for palette in palettes:
        for swatch in palette:
            shares[swatch.rgb] = shares.get(swatch.rgb, 0) + swatch.share / len(palettes)
            if len(shares) > 1:
                nearest_pair = min(combinations(shares, 2), key=lambda pair: dist(*pair))
                if len(shares) > max_colour_count or dist(*nearest_pair) < MIN_COLOUR_DISTANCE:
                    rarer, commoner = sorted(nearest_pair, key=shares.__getitem__)
                    shares[commoner] += shares.pop(rarer)
    return tuple(Swatch.of(*rgb, min(share, 1)) for rgb, share in sorted(shares.items(), key=lambda item: -item[1]))
