"""Plain-text descriptions of subjects, for the page."""

from collections.abc import Iterable, Iterator

from roomtrace import Candidate, Group, Item, Segment, compute_contrary_distance_km, is_saved_listing

GALLERY_COPY_FACT = (
    "This is a copy of a gallery photograph. It shows that somebody saved or passed on the photograph, "
    "not that they were there."
)
CASE_COPY_FACT = "This is the same picture as an exhibit of the earlier case, not another view of its room."


def format_candidate(candidate: Candidate) -> str:
    """Return a hotel's name. A room of an earlier case is worded as a link to its best-matching exhibit."""
    if (link := candidate.case_link) is None:
        return candidate.name or f"Hotel {candidate.hotel_id}"
    cited = (link.exhibits[match.sha256] for match in candidate.references if match.sha256 in link.exhibits)
    return f"Link to case {link.case}, exhibit {next(cited, min(link.exhibits.values()))}"


def summarise_ranking(ranked: Item | Segment | Group) -> str | None:
    """Return what the lead points to, the nearest hotel if there is no lead, or why nothing was ranked."""
    if not ranked.candidates:
        return ranked.reason if isinstance(ranked, Item) else None
    if ranked.lead_chain:
        return f"Chain {ranked.lead_chain}"
    return ("Nearest: " if ranked.lead == "none" else "") + format_candidate(ranked.candidates[0])


def format_segment(item: Item, segment_index: int | None) -> str | None:
    if segment_index is None:
        return None
    segment = item.segments[segment_index]
    noun = {"panel": "Panel", "panorama_view": "View", "clip": "Clip"}[segment.kind]
    has_times = segment.start_time is not None and segment.end_time is not None
    times = f", {segment.start_time:.0f} to {segment.end_time:.0f} s" if has_times else ""
    return f"{noun} {segment_index + 1} of {len(item.segments)}{times}"


def list_locations(item: Item) -> list[str]:
    """Return where this copy of a file lay, beyond its path."""
    origin = item.origin
    locations = {
        f"found at {origin.location}": origin.location,
        f"on the device at {origin.device_path}": origin.device_path,
        f"media ID {origin.media_id}": origin.media_id is not None,
        f"source {origin.source_id}": origin.source_id,
    }
    return [text for text, is_known in locations.items() if is_known]


def list_remarks(item: Item) -> list[str]:
    """Return the facts that bear on the reliability of this copy of a file."""
    remarks = {
        f"set aside: {item.reason}": item.status == "not_a_room",
        "only partly readable": item.partial,
        "deleted file": item.origin.deleted,
        "carved: found by its content, with no name or date of its own": item.origin.carved,
        "in unallocated space": item.origin.unallocated,
        "some of its blocks now belong to another file": item.origin.reallocated,
    }
    return [*(text for text, applies in remarks.items() if applies), *item.warnings, *item.notes]


def iter_contrary_facts(
    ranked: Item | Segment | Group, items: Iterable[Item], candidates: Iterable[Candidate]
) -> Iterator[tuple[str | None, str]]:
    """Yield what speaks against `candidates` for `ranked`, whose files are `items`.

    Each fact is a hotel id, or None if it applies to every hotel, and a sentence.
    """
    if ranked.identical_reference:
        yield None, GALLERY_COPY_FACT if is_saved_listing(ranked) else CASE_COPY_FACT
    located_items = [item for item in items if item.metadata.gps]
    for candidate in {candidate.hotel_id: candidate for candidate in candidates}.values():
        distances = {
            item.path: distance_km
            for item in located_items
            if (distance_km := compute_contrary_distance_km(item.metadata.gps, candidate))
        }
        if distances:
            path = max(distances, key=distances.__getitem__)
            source = path if isinstance(ranked, Group) else "The file"
            others = f" {len(distances) - 1:,} more of the group's files are far from it." if len(distances) > 1 else ""
            distance = f"{distances[path]:,.0f} km"
            yield candidate.hotel_id, f"{source} records a position {distance} from this hotel.{others}"
