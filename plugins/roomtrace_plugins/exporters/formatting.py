"""Formatting of single values. Every export format uses these functions, so that the formats agree."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from roomtrace import Box, Candidate, Item, Lead, Position, Status
from roomtrace.custody import Verdict
from roomtrace_plugins.exporters.text_escaping import Escaper, escape_name

LEAD_LABELS: dict[Lead, str] = {"strong": "Strong lead", "possible": "Possible lead", "none": "No lead"}
STATUS_LABELS: dict[Status, str] = {
    "room": "Room",
    "not_a_room": "Not a room",
    "skipped": "Skipped",
    "failed": "Failed",
}
VERDICT_LABELS: dict[Verdict, str] = {"confirmed": "Confirmed", "rejected": "Rejected", "open": "Left open"}
SEGMENT_NOUNS = {"panel": "photograph", "panorama_view": "view", "clip": "scene"}
PAGED_FORMATS = {"TIFF", "HEIC"}  # `Frame.time` is a page index in these formats.


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def format_percent(fraction: float) -> str:
    """Format with two significant digits below 10%, so that a small fraction is never rounded to zero."""
    return f"{fraction * 100:.2g}%" if fraction < 0.0995 else f"{fraction:.0%}"


def format_timestamp(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def format_position(position: Position) -> str:
    north, east = position.latitude, position.longitude
    return f"{abs(north):.5f}° {'S' if north < 0 else 'N'}, {abs(east):.5f}° {'W' if east < 0 else 'E'}"


def format_distance(distance_km: float) -> str:
    return f"{distance_km:,.0f} km" if distance_km >= 10 else f"{distance_km:.1f} km"


def format_region(box: Box) -> str:
    return f"a region of {box.width} by {box.height} pixels, {box.x} from the left and {box.y} from the top"


def format_list(parts: Sequence[str]) -> str:
    """Join `parts` as "a, b and c"."""
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def format_numbers(noun: str, numbers: Iterable[int], max_count: int = 12) -> str:
    """Format as "Exhibits 1, 4 and 9". Numbers beyond the first `max_count` are only counted."""
    ordered = sorted(set(numbers))
    parts = [str(number) for number in ordered[:max_count]]
    if len(ordered) > max_count:
        parts.append(f"{len(ordered) - max_count:,} more")
    return f"{noun}{'s' if len(ordered) > 1 else ''} {format_list(parts)}"


def format_exhibits(item_indices: Iterable[int], max_count: int = 12) -> str:
    return format_numbers("Exhibit", (index + 1 for index in item_indices), max_count)


def capitalize_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def format_frame_time(item: Item, time: float) -> str:
    """Format `time` as minutes and seconds of a video, or as a page of a multi-page picture."""
    if item.format in PAGED_FORMATS:
        return f"page {time + 1:g}"
    minutes, seconds = divmod(round(time, 1), 60)
    return f"{minutes:.0f}:{seconds:04.1f}"


def format_segment(item: Item, segment_index: int) -> str:
    """Name a segment, and give its location in the picture or its times in the video."""
    segment = item.segments[segment_index]
    name = f"{SEGMENT_NOUNS[segment.kind]} {segment_index + 1} of {len(item.segments)}"
    if segment.start_time is not None and segment.end_time is not None:
        times = dict.fromkeys(format_frame_time(item, time) for time in (segment.start_time, segment.end_time))
        return f"{name} ({' to '.join(times)})"
    left, top, right, bottom = segment.area
    return f"{name} ({left:.0%} to {right:.0%} across, {top:.0%} to {bottom:.0%} down)"


def get_linked_exhibit(candidate: Candidate) -> int | None:
    """Return the exhibit of the earlier case that matches best, if `candidate` is a link to one."""
    if candidate.case_link is None:
        return None
    exhibits = candidate.case_link.exhibits
    cited = (exhibits[match.sha256] for match in candidate.references if match.sha256 in exhibits)
    return next(cited, min(exhibits.values(), default=None))


def format_candidate(candidate: Candidate, escape: Escaper = escape_name) -> str:
    """Name a hotel or an earlier case. Hotel names repeat within a chain, so the gallery id is always included."""
    if candidate.case_link:
        return f"case {escape(candidate.case_link.case)}, exhibit {get_linked_exhibit(candidate)}"
    hotel = f"hotel {escape(candidate.hotel_id)}"
    return f"{escape(candidate.name)} ({hotel})" if candidate.name else hotel


def format_candidate_title(candidate: Candidate, escape: Escaper = escape_name) -> str:
    """As `format_candidate`, for the start of a line."""
    text = format_candidate(candidate, escape)
    return text if candidate.name and not candidate.case_link else capitalize_first(text)


def format_ranked_candidate(candidate: Candidate, escape: Escaper = escape_name) -> str:
    notes = "".join(f" [{escape(note)}]" for note in candidate.notes)
    return f"{candidate.rank}. {format_candidate_title(candidate, escape)}, score {candidate.score:.3f}{notes}"


def format_hotel_details(candidate: Candidate, escape: Escaper = escape_name) -> list[str]:
    """Return one line for each extra column of the hotel list, such as the address."""
    return [f"{escape(capitalize_first(heading))}: {escape(value)}" for heading, value in candidate.details.items()]


def format_examiner(examiner: str | None, escape: Escaper = escape_name) -> str:
    return escape(examiner) if examiner else "an unnamed examiner"
