"""Finding pictures that one camera took within minutes of each other. It is a reason for a group, never for a rank."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time, timedelta
from itertools import pairwise

from roomtrace.records.findings import Metadata

MAX_INTERVAL = timedelta(minutes=20)  # Between consecutive pictures of a visit.
MAX_DISTANCE_KM = 0.5  # Between their positions, if both have one. Indoor fixes are off by hundreds of metres.


def find_visit_pairs(metadata: Sequence[Metadata]) -> Iterator[tuple[int, int]]:
    """Yield the indices of consecutive pictures of one camera model that are close in time, and not far apart."""
    timelines: dict[tuple[str, str], list[tuple[datetime, int]]] = defaultdict(list)
    for index, item in enumerate(metadata):
        if item.model and (captured := _parse_capture_time(item.captured)):
            timelines[(item.make or "").casefold(), item.model.casefold()].append((captured, index))
    for timeline in timelines.values():
        position = None  # The latest of the visit, so that a picture without one cannot bridge two locations.
        for (earlier_time, earlier), (later_time, later) in pairwise(sorted(timeline)):
            position, later_position = metadata[earlier].gps or position, metadata[later].gps
            is_far = position and later_position and position.compute_distance_km(later_position) > MAX_DISTANCE_KM
            if later_time - earlier_time <= MAX_INTERVAL and not is_far:
                yield earlier, later
            else:
                position = None


def _parse_capture_time(text: str | None) -> datetime | None:
    """Return the time on the camera's clock, or None if it is missing or looks like that of a clock that was reset."""
    with suppress(ValueError):
        captured = datetime.fromisoformat(text or "").replace(tzinfo=None)
        is_reset = (captured.month, captured.day) == (1, 1) and captured.hour in (0, 12) and captured.minute < 30
        return None if is_reset or captured.time() == time() else captured
    return None
