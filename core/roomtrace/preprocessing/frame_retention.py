"""Keeping the described frames of a long video in bounded memory."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roomtrace.execution.worker_main import restart_timeout
from roomtrace.method import Method

if TYPE_CHECKING:
    from roomtrace.preprocessing.extraction import View

MAX_ROOM_FRAMES = 1500  # An hour with a new room every 2.4 seconds.
MAX_OTHER_FRAMES = 32
MAX_RUN_GAP_SECONDS = 2.0  # Between near-duplicate frames that are kept as one.
RETAINED_FRAME_SIZE = 96, 96  # A scanned frame is reduced to it once it is described.


def select_frames(method: Method, frames: Iterable[View]) -> list[View]:
    """Return every distinct room among `frames` and an even sample of the rest, in the order of their times."""
    rooms: list[View] = []
    others: list[View] = []
    other_count, other_stride = 0, 1
    for frame in frames:
        restart_timeout()
        picture, description = frame
        mask = picture.mask and picture.mask.resize(RETAINED_FRAME_SIZE)
        view = frame._replace(picture=replace(picture, image=picture.image.resize(RETAINED_FRAME_SIZE), mask=mask))
        if description.not_a_room:
            if other_count % other_stride == 0:
                others.append(view)
            other_count += 1
            if len(others) > MAX_OTHER_FRAMES:
                others, other_stride = others[::2], 2 * other_stride
        elif rooms and (extended := _extend_view(method, rooms[-1], view)):
            rooms[-1] = extended
        else:
            rooms.append(view)
            if len(rooms) > MAX_ROOM_FRAMES:
                del rooms[_find_redundant_view(rooms)]
    return sorted(rooms + others, key=lambda view: view.picture.time or 0)


def _extend_view(method: Method, previous: View, view: View) -> View | None:
    """Return `previous` with its time range extended over `view`, if that follows it and is a near-duplicate."""
    earlier, later = previous.picture.time_range, view.picture.time_range
    vector, other = (codes.get("vector") for codes in (previous.description.codes, view.description.codes))
    if not earlier or not later or vector is None or other is None:
        return None
    if later[0] - earlier[1] > MAX_RUN_GAP_SECONDS or not method.is_duplicate(vector, other):
        return None
    return previous._replace(picture=replace(previous.picture, time_range=(earlier[0], later[1])))


def _find_redundant_view(views: Sequence[View]) -> int:
    """Return the index of the view that is most similar to its predecessor or, without vectors, nearest in time."""
    if "vector" not in views[0].description.codes:
        return 1 + int(np.diff([view.picture.time or 0 for view in views]).argmin())
    vectors = np.stack([view.description.codes["vector"] for view in views])
    return 1 + int(np.vecdot(vectors[1:], vectors[:-1]).argmax())
