"""Splitting the room frames of a video into clips, where the location changes."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from roomtrace.analysis.rank_fusion import fuse_scores, get_lead_hotel, get_strong_hotel
from roomtrace.method import Codes, Method
from roomtrace.records.findings import Finding

MAX_GAP_SECONDS = 30.0  # After so long without a room, the next one starts a new clip.
LINKED_FRAME_COUNT = 8  # A frame is compared with so many of the frames before it.
# Two rankings agree if one's first hotel is within this fraction of the gallery in the other, and within the depth.
AGREEMENT_FRACTION = 0.01
MAX_AGREEMENT_DEPTH = 10


class RankedFrame(NamedTuple):
    frame_index: int
    start_time: float  # Of the footage that it represents. Ranges that touch or overlap have no cut between them.
    end_time: float
    time: float
    codes: Codes
    finding: Finding


def split_frames(method: Method, frames: Sequence[RankedFrame], hotel_count: int) -> list[list[RankedFrame]]:
    """Return `frames`, which are rooms in the order of their times, as consecutive clips of one location each."""
    agreement_depth = min(max(int(AGREEMENT_FRACTION * hotel_count), 1), MAX_AGREEMENT_DEPTH)
    clips = [[frames[0]]]
    for frame in frames[1:]:
        if _is_same_location(method, clips[-1], frame, agreement_depth):
            clips[-1].append(frame)
        else:
            clips.append([frame])
    return [part for clip in clips for part in _split_at_hidden_lead(clip)]


def compute_clip_times(clips: Sequence[Sequence[RankedFrame]]) -> list[tuple[float, float]]:
    """Return each clip's start and end. Two clips within one shot meet halfway between their frames."""
    starts, ends = [clip[0].start_time for clip in clips], [clip[-1].end_time for clip in clips]
    for clip_index, (earlier, later) in enumerate(pairwise(clips)):
        if ends[clip_index] > starts[clip_index + 1]:
            ends[clip_index] = starts[clip_index + 1] = (earlier[-1].time + later[0].time) / 2
    return [(round(start, 3), round(end, 3)) for start, end in zip(starts, ends, strict=True)]


def _is_same_location(method: Method, clip: Sequence[RankedFrame], frame: RankedFrame, agreement_depth: int) -> bool:
    """Weigh the evidence in the order of its strength: strong leads, shared content, weaker leads, and the cut."""
    previous = clip[-1]
    if frame.start_time - previous.end_time > MAX_GAP_SECONDS:
        return False
    strong_hotels = {get_strong_hotel(member.finding) for member in (*clip, frame)} - {None}
    if len(strong_hotels) > 1:
        return False
    lead_hotel, clip_hotels = (
        get_lead_hotel(frame.finding),
        {get_lead_hotel(member.finding) for member in clip} - {None},
    )
    if lead_hotel in clip_hotels or _is_linked(method, frame, clip[-LINKED_FRAME_COUNT:]):
        return True
    if lead_hotel and clip_hotels:
        return False
    first_ids, second_ids = (
        [candidate.hotel_id for candidate in member.finding.candidates[:agreement_depth]]
        for member in (previous, frame)
    )
    if first_ids and second_ids and (first_ids[0] in second_ids or second_ids[0] in first_ids):
        return True
    return frame.start_time <= previous.end_time


def _is_linked(method: Method, frame: RankedFrame, others: Sequence[RankedFrame]) -> bool:
    if "vector" not in frame.codes:
        return False
    vectors = np.stack([other.codes["vector"] for other in others])
    is_duplicate = method.is_duplicate(frame.codes["vector"], vectors).any()
    return bool(is_duplicate or method.link(frame.codes, [other.codes for other in others]).max() > 0.5)


def _split_at_hidden_lead(clip: list[RankedFrame]) -> list[list[RankedFrame]]:
    """Give the frames with a strong lead a clip of their own, if the other frames would rank another hotel first."""
    strong_indices = [index for index, frame in enumerate(clip) if get_strong_hotel(frame.finding)]
    if not strong_indices or len(strong_indices) == len(clip):
        return [clip]
    rankings = [{match.hotel_id: match.score for match in frame.finding.candidates} for frame in clip]
    if next(iter(fuse_scores(list(filter(None, rankings))))) == get_strong_hotel(clip[strong_indices[0]].finding):
        return [clip]
    start = end = strong_indices[0]
    while end in strong_indices:
        end += 1
    return [part for part in (clip[:start], clip[start:end]) if part] + (
        _split_at_hidden_lead(clip[end:]) if clip[end:] else []
    )
