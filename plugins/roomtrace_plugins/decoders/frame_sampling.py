"""Choosing the sharp, distinct frames of a video in one pass and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace import Picture

Signature = NDArray[np.float32]
"""A frame reduced to 12 by 12 pixels, of shape (144, 3). Distances are mean absolute differences in levels of 255."""

PREVIEW_SIZE = (192, 192)  # Frames are judged at this size, so the choice is the same for every `side`.
MAX_PAGES = 32
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 12, 32  # The limit for a short video, and for a long one.
SECONDS_PER_EXTRA_FRAME = 10
MIN_VIEW_DISTANCE = 12.0  # Frames whose signatures are nearer show one view.
MIN_SHARPNESS = 0.6  # A sharp frame scores over 1. In a video that has none, this is a fraction of the best score.
SHARPNESS_MARGIN = 1.02  # By which a frame must be sharper to replace another, which costs a conversion.
MIN_CUT_DISTANCE = 18.0
CUT_RATIO = 3  # Between the distance across a cut and that between the two frames before it.
# A scan gives one frame for each such stretch of footage. A room that shows for five seconds fills at least one.
MIN_SCAN_SECONDS, MAX_SCAN_SECONDS = 2.0, 60.0


class PreviewedFrame(NamedTuple):
    time: float
    preview: Image.Image  # RGB, of `PREVIEW_SIZE`.
    render: Callable[[], Picture]  # Converts the frame at its requested size. Called only if it may be kept.


@dataclass
class _View:
    """A set of similar frames."""

    anchor: Signature  # The first frame's. It is fixed, or a slow pan would drag one view along with it.
    signature: Signature  # This and the following fields are of the sharpest frame.
    sharpness: float
    picture: Picture
    shot_index: int


class _CutDetector:
    """Tells a cut from camera motion: the picture changes abruptly, or its colours change too."""

    def __init__(self) -> None:
        self._previous: Signature | None = None
        self._previous_distance = 0.0

    def is_cut(self, signature: Signature) -> bool:
        """Return whether a cut lies between the frame of the previous call and that of `signature`."""
        previous, self._previous = self._previous, signature
        if previous is None:
            return False
        distance = _compute_distance(previous, signature)
        is_abrupt, self._previous_distance = distance > CUT_RATIO * self._previous_distance, distance
        return distance > MIN_CUT_DISTANCE and (
            is_abrupt or _compute_distance(np.sort(previous, axis=0), np.sort(signature, axis=0)) > MIN_CUT_DISTANCE
        )


class FrameSampler:
    """Keeps a bounded sample of the views of a video that lasts `seconds`."""

    def __init__(self, seconds: float) -> None:
        self._max_view_count = min(MIN_SAMPLE_SIZE + int(seconds / SECONDS_PER_EXTRA_FRAME), MAX_SAMPLE_SIZE)
        self._views: list[_View] = []
        self._cut_detector = _CutDetector()
        self._shots: list[tuple[float, float]] = []  # The times of each one's first and last frame.
        self._has_dropped_view = False

    @property
    def may_miss_shot(self) -> bool:
        return self._has_dropped_view and len(self._shots) > 1

    def add_frame(self, time: float, preview: Image.Image, render: Callable[[], Picture]) -> None:
        """Consider the next frame. The parameters are those of `PreviewedFrame`."""
        time, signature, sharpness = round(time, 3), _compute_signature(preview), _compute_sharpness(preview)
        if self._cut_detector.is_cut(signature) or not self._shots:
            self._shots.append((time, time))
        self._shots[-1] = self._shots[-1][0], max(self._shots[-1][1], time)
        distances = _compute_distances([view.anchor for view in self._views], signature)
        is_known = distances.min(initial=MIN_VIEW_DISTANCE) < MIN_VIEW_DISTANCE
        if is_known and sharpness <= self._views[distances.argmin()].sharpness * SHARPNESS_MARGIN:
            return
        view = _View(signature, signature, sharpness, replace(render(), time=time), len(self._shots) - 1)
        if is_known:
            view.anchor = self._views[distances.argmin()].anchor
            self._views[distances.argmin()] = view
        else:
            self._views.append(view)
        if len(self._views) > self._max_view_count:
            del self._views[self._find_redundant_view()]
            self._has_dropped_view = True

    def select_pictures(self) -> tuple[Picture, ...]:
        """Return the sharp, distinct frames in the order of their times, each with the time range of its shot."""
        selected: list[_View] = []
        for view in sorted(self._views, key=lambda view: -view.sharpness):
            distances = _compute_distances([other.signature for other in selected], view.signature)
            is_distinct = distances.min(initial=MIN_VIEW_DISTANCE) >= MIN_VIEW_DISTANCE
            if not selected or (is_distinct and view.sharpness >= MIN_SHARPNESS * min(selected[0].sharpness, 1)):
                selected.append(view)
        pictures = (replace(view.picture, time_range=self._shots[view.shot_index]) for view in selected)
        return tuple(sorted(pictures, key=lambda picture: picture.time or 0))

    def _find_redundant_view(self) -> int:
        """Return the index of the view that is nearest to another, and blurred."""
        signatures = np.array([view.signature.ravel() for view in self._views])
        novelties = np.sort(np.abs(signatures[:, None] - signatures).mean(axis=2))[:, 1]
        return int(np.argmin(novelties * [view.sharpness for view in self._views]))


def scan_views(frames: Iterable[PreviewedFrame]) -> Iterator[Picture]:
    """Yield the sharpest frame of each consecutive view in `frames`, with the view's time range."""
    cut_detector = _CutDetector()
    best: PreviewedFrame | None = None
    anchor = np.zeros((), np.float32)
    start_time = last_time = best_sharpness = 0.0

    def render_view(frame: PreviewedFrame, end_time: float) -> Picture:
        time_range = round(start_time, 3), round(max(start_time, end_time), 3)
        return replace(frame.render(), time=round(frame.time, 3), time_range=time_range)

    for frame in frames:
        signature, sharpness = _compute_signature(frame.preview), _compute_sharpness(frame.preview)
        is_cut, seconds = cut_detector.is_cut(signature), abs(frame.time - start_time)
        has_moved = seconds >= MIN_SCAN_SECONDS and _compute_distance(anchor, signature) >= MIN_VIEW_DISTANCE
        if best and (has_moved or seconds >= MAX_SCAN_SECONDS or (is_cut and seconds >= MIN_SCAN_SECONDS / 2)):
            yield render_view(best, last_time if is_cut else frame.time)
            best = None
        if best is None:
            anchor, start_time = signature, frame.time
        if best is None or sharpness > best_sharpness * SHARPNESS_MARGIN:
            best, best_sharpness = frame, sharpness
        last_time = frame.time
    if best:
        yield render_view(best, last_time)


def number_pages(pictures: Sequence[Picture]) -> tuple[tuple[Picture, ...], tuple[str, ...]]:
    """Return a file's separate `pictures` as frames, and the note that explains their times."""
    if len(pictures) == 1:
        return tuple(pictures), ()
    pages = tuple(replace(picture, time=float(index)) for index, picture in enumerate(pictures))
    return pages, (f"holds {len(pages)} pictures, listed as frames: time 0 is the first, time 1 the second",)


def _compute_signature(preview: Image.Image) -> Signature:
    return np.asarray(preview.reduce(16), np.float32).reshape(-1, 3)


def _compute_distance(first: Signature, second: Signature) -> float:
    return float(np.abs(first - second).mean())


def _compute_distances(signatures: list[Signature], signature: Signature) -> NDArray[np.float32]:
    return np.asarray(np.abs(np.reshape(signatures, (-1, signature.size)) - signature.ravel()).mean(axis=1))


def _compute_sharpness(preview: Image.Image) -> float:
    """Return how abruptly edges rise along the worse axis. Contrast cancels, so a plain room scores as a busy one."""
    grey = np.asarray(preview.convert("L"), np.float32)
    gradients = [(np.diff(grey, axis=axis), axis) for axis in (0, 1)]
    return min(float(np.diff(gradient, axis=axis).std() / (gradient.std() + 1)) for gradient, axis in gradients)
