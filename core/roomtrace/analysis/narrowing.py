"""Limiting a search to some of a gallery's hotels."""

import numpy as np

from roomtrace.dataset.hotel_filter import match_hotels
from roomtrace.errors import RoomtraceError
from roomtrace.records.settings import Narrowing
from roomtrace.retrieval.gallery import Gallery


def filter_gallery(gallery: Gallery, narrowing: Narrowing) -> Gallery:
    """Return `gallery` with only the hotels that meet `narrowing`. Raise `RoomtraceError` if there are none."""
    is_selected = np.array(match_hotels(gallery.hotels, narrowing, "The index"))
    selected = gallery.select_rows(is_selected[gallery.hotel_indices])
    if not len(selected.active_rows):
        raise RoomtraceError(
            "No hotel of the index meets all of the narrowing. Widen it. "
            "Chains and positions come from the list given to `index build --hotels`."
        )
    return selected
