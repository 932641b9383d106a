"""Comparing a report's findings with those of a rerun, within the tolerance of another processor's arithmetic.

Texts are never compared, so that they can be reworded. Today's decoders read more than those that wrote version 1
reports, so for such a report what is newly read is counted in a note, and is no fault.
"""

from collections.abc import Iterator, Sequence
from math import dist

from msgspec.structs import asdict

from roomtrace.records.findings import Candidate, Group, Segment, Swatch
from roomtrace.records.items import Item, get_file_address
from roomtrace.report.reader import Report
from roomtrace.verification.result import Verification

SCORE_TOLERANCE = 0.02  # As a fraction of the first candidate's score.
COLOUR_TOLERANCE = 3  # Between the mean colours of two palettes, in sRGB levels.
TOLERANCE_TEXT = f"scores within {SCORE_TOLERANCE:.0%} of the first, palettes within {COLOUR_TOLERANCE} levels of 255"
EXACT_FIELDS = ("status", "format", "width", "height", "lead", "lead_chain")
VERSION_2_EXACT_FIELDS = ("partial", "metadata", "mask_sha256", "rotation", "identical_reference")


def compare_findings(report: Report, repeated: Report) -> Verification:
    """Return a fault for each item or group of `report` that differs in `repeated`."""
    if report.head.findings_digest == repeated.head.findings_digest:
        return Verification(notes=["The rerun gave the same findings, digit for digit."])
    is_version_1 = report.head.schema_version == "1"
    differences, notes, uncompared_hashes = [], [], set()
    indices = {get_file_address(item): index for index, item in enumerate(repeated)}
    for item in report:
        index = None if item.carried_over else indices.pop(get_file_address(item), None)
        other = None if index is None else repeated[index]
        if other and other.hashes and (not item.hashes or (is_version_1 and _is_read_differently(item, other))):
            uncompared_hashes.add(other.hashes.sha256)
        elif not item.hashes or item.carried_over:
            continue
        elif other is None or other.hashes != item.hashes:
            differences.append(f"{item.path} was not found with the same bytes")
        elif fields := list(_iter_differing_fields(item, other, is_version_1)):
            differences.append(f"{item.path} differs in {', '.join(fields)}")
    for new_item in map(repeated.__getitem__, indices.values()):
        if is_version_1 or report.head.run.cut_short or report.head.previous:
            uncompared_hashes.add(new_item.hashes.sha256 if new_item.hashes else new_item.path)
        else:
            differences.append(f"{new_item.path} is in the evidence but not in the report")
    if uncompared_hashes:
        notes.append(
            "Files that the rerun read and the report did not, or read only in part, and so were not compared: "
            f"{len(uncompared_hashes):,}. A new `match --previous` examines them."
        )
    if report.head.run.cut_short or report.head.previous:
        notes.append("Groups were not compared, since the report did not form them from all the evidence at once.")
    else:
        differences += _iter_group_differences(report.head.groups, repeated.head.groups, uncompared_hashes)
    if differences:
        return Verification([f"Rerun: {difference}." for difference in differences], notes)
    return Verification(notes=[*notes, f"The rerun gave the same findings within tolerance: {TOLERANCE_TEXT}."])


def is_same_ranking(ranking: Sequence[Candidate], other: Sequence[Candidate]) -> bool:
    """Return whether every hotel scores alike in both. Near ties may swap, also across the end of the list."""
    if not ranking or len(ranking) != len(other):
        return len(ranking) == len(other)
    tolerance = SCORE_TOLERANCE * abs(ranking[0].score)
    scores, other_scores = ({hotel.hotel_id: hotel.score for hotel in hotels} for hotels in (ranking, other))
    return all(
        abs(scores.get(hotel_id, ranking[-1].score) - other_scores.get(hotel_id, other[-1].score)) <= tolerance
        for hotel_id in scores | other_scores
    )


def _is_read_differently(item: Item, other: Item) -> bool:
    """Return whether today's decoders get other pixels from the file than those that wrote the version 1 `item`."""
    if item.status in ("skipped", "failed"):
        return (item.status, item.format) != (other.status, other.format)
    frame_times, other_frame_times = ([frame.time for frame in frames] for frames in (item.frames, other.frames))
    return (item.partial and not other.partial) or bool(frame_times and other_frame_times != frame_times)


def _iter_differing_fields(item: Item, other: Item, is_version_1: bool) -> Iterator[str]:
    names = EXACT_FIELDS if is_version_1 else EXACT_FIELDS + VERSION_2_EXACT_FIELDS
    yield from (name for name in names if getattr(item, name) != getattr(other, name))
    if is_version_1 and any(
        value not in (None, getattr(other.metadata, name)) for name, value in asdict(item.metadata).items()
    ):
        yield "metadata"
    if is_version_1 and item.status in ("room", "not_a_room") and item.mask_sha256 != other.mask_sha256:
        yield "mask_sha256"
    if dist(_compute_mean_colour(item.palette), _compute_mean_colour(other.palette)) > COLOUR_TOLERANCE:
        yield "palette"
    if not _has_same_result(item, other):
        yield "candidates"
    if len(item.segments) != len(other.segments) or not all(
        segment.lead == other_segment.lead and _has_same_result(segment, other_segment)
        for segment, other_segment in zip(item.segments, other.segments, strict=True)
    ):
        yield "segments"


def _has_same_result(ranked: Item | Segment, other: Item | Segment) -> bool:
    """A lead is to the first hotel, so there even a near tie must not swap."""
    lead_moved = ranked.lead != "none" and _get_lead_target(ranked) != _get_lead_target(other)
    return not lead_moved and is_same_ranking(ranked.candidates, other.candidates)


def _iter_group_differences(
    groups: Sequence[Group], repeated_groups: Sequence[Group], uncompared_hashes: set[str]
) -> Iterator[str]:
    """A file that was not compared may join, bridge or leave groups, so the groups that it touches are left out."""
    touched_groups = (group for group in (*groups, *repeated_groups) if not uncompared_hashes.isdisjoint(group.members))
    affected_hashes = {sha256 for group in touched_groups for sha256 in group.members}
    remaining = {group.members: group for group in repeated_groups if affected_hashes.isdisjoint(group.members)}
    for group in groups:
        if not affected_hashes.isdisjoint(group.members):
            continue
        if (other := remaining.pop(group.members, None)) is None:
            yield f"the pictures of group {group.id} were grouped differently"
        elif group.lead != other.lead or not is_same_ranking(group.candidates, other.candidates):
            yield f"group {group.id} differs in its ranking"
    if remaining:
        yield f"groups formed that the report does not have: {len(remaining):,}"


def _get_lead_target(ranked: Item | Segment) -> str | None:
    return ranked.lead_chain or next((candidate.hotel_id for candidate in ranked.candidates), None)


def _compute_mean_colour(palette: Sequence[Swatch]) -> list[float]:
    return [sum(swatch.rgb[channel] * swatch.share for swatch in palette) for channel in range(3)]
