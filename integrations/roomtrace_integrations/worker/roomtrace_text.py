"""Text for the rankings in an `item` response, so that every host words them alike. For Jython and CPython."""

from __future__ import unicode_literals

SEGMENT_KIND_NAMES = {"panel": "Panel", "panorama_view": "Panorama view", "clip": "Clip"}
PAGED_FORMATS = ("TIFF", "HEIC")  # The times of their clips are page indices, from 0.


def list_rankings(item):
    """Return (label, ranking) for each segment of `item`, or [(None, item)] if it has none.

    A ranking is an item, a segment or a group: each has `lead`, `lead_chain`, `identical_reference` and `candidates`.
    """
    return [(format_segment(item, index), segment) for index, segment in enumerate(item["segments"])] or [(None, item)]


def format_segment(item, index):
    """Return the number and the location of `item["segments"][index]`, as in "Clip 2 of 3 (12.0 to 20.5 s)"."""
    segment = item["segments"][index]
    if segment["kind"] != "clip":
        left, top, right, bottom = [100 * fraction for fraction in segment["area"]]
        location = "%.0f to %.0f%% from the left, %.0f to %.0f%% from the top" % (left, right, top, bottom)
    elif item["format"] in PAGED_FORMATS:
        location = "pages %g to %g" % (segment["start_time"] + 1, segment["end_time"] + 1)
    else:
        location = "%.1f to %.1f s" % (segment["start_time"], segment["end_time"])
    return "%s %d of %d (%s)" % (SEGMENT_KIND_NAMES[segment["kind"]], index + 1, len(item["segments"]), location)


def format_candidate(candidate):
    """Return the name, id and chain of a candidate hotel, or the earlier case and exhibits of a case link."""
    if candidate["case_link"]:
        return candidate["name"]
    name = "%s (ID %s)" % (candidate["name"], candidate["hotel_id"]) if candidate["name"] else get_name(candidate)
    return "%s, %s" % (name, candidate["chain"]) if candidate["chain"] else name


def format_lead(ranking):
    """Return one sentence that states the lead of `ranking`."""
    if not ranking["candidates"]:
        return "Shows a room"
    first_candidate = ranking["candidates"][0]
    if is_saved_listing(ranking):
        return "Copy of a gallery photograph: it shows a saved listing, not a visit"
    if ranking["lead"] == "none":
        return "Nothing in this gallery stands out"
    target = "the chain " + ranking["lead_chain"] if ranking["lead_chain"] else get_name(first_candidate)
    relation = "link" if first_candidate["case_link"] else "lead"
    return "%s %s to %s" % (ranking["lead"].capitalize(), relation, target)


def get_name(candidate):
    return candidate["name"] or "hotel " + candidate["hotel_id"]


def is_saved_listing(ranking):
    """Return whether `ranking` is of a copy of a hotel's photograph. A copy of an earlier case's exhibit is a link."""
    return bool(ranking["identical_reference"]) and not ranking["candidates"][0]["case_link"]


def get_counted_lead(ranking):
    """Return the lead of `ranking`, or "none" for a saved listing, which is not counted among the leads."""
    return "none" if is_saved_listing(ranking) else ranking["lead"]


def is_strong_lead(ranking):
    return get_counted_lead(ranking) == "strong"
