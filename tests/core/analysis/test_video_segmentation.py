import numpy as np

from roomtrace.analysis.video_segmentation import RankedFrame, compute_clip_times, split_frames
from tests.core.analysis.test_clustering import TableMethod
from tests.core.samples import build_finding


def build_frames(*specifications):
    """Each of `specifications` is a frame's start and end time, its lead, and its scores."""
    vectors = np.eye(len(specifications), dtype=np.float32)
    return [
        RankedFrame(
            index, start, end, (start + end) / 2, {"vector": vectors[index], "index": index}, build_finding(*ranking)
        )
        for index, (start, end, *ranking) in enumerate(specifications)
    ]


def split_indices(frames, links=()):
    return [[frame.frame_index for frame in clip] for clip in split_frames(TableMethod(links), frames, 1000)]


def test_a_cut_splits_unless_the_frames_are_linked_or_their_rankings_agree():
    assert split_indices(build_frames((0, 2), (2, 4), (5, 7))) == [[0, 1], [2]]
    assert split_indices(build_frames((0, 2), (3, 4)), {(0, 1): 0.9}) == [[0, 1]]
    assert split_indices(build_frames((0, 2, "none", {"a": 2, "b": 1}), (3, 4, "none", {"b": 2, "c": 1}))) == [[0, 1]]


def test_different_leads_split_a_shot_halfway_between_their_frames():
    frames = build_frames((0, 6, "possible", {"a": 2}), (2, 8, "possible", {"b": 2}))
    assert compute_clip_times(split_frames(TableMethod(), frames, 1000)) == [(0, 4), (4, 8)]


def test_different_strong_leads_split_even_linked_frames():
    assert split_indices(build_frames((0, 2, "strong", {"a": 2}), (2, 4, "strong", {"b": 2})), {(0, 1): 1}) == [
        [0],
        [1],
    ]


def test_a_return_after_a_long_gap_is_a_new_clip():
    assert split_indices(build_frames((0, 2, "strong", {"a": 2}), (99, 100, "strong", {"a": 2}))) == [[0], [1]]


def test_the_other_frames_of_a_shot_cannot_hide_a_strong_lead():
    other = 0, 9, "none", {"b": 9, "c": 0}
    assert split_indices(build_frames(other, (0, 9, "strong", {"a": 5, "c": 0}), other)) == [[0], [1], [2]]
