"""The facts of one exhibit: where it was found, what it records, and how it was processed."""

from collections.abc import Sequence

from roomtrace import FULL_AREA, ContainerStep, Item
from roomtrace_plugins.exporters import formatting, statements
from roomtrace_plugins.exporters.document.blocks import Content, Facts, Palette, Table, Text
from roomtrace_plugins.exporters.document.components import (
    build_abridged_notice,
    build_digest,
    build_facts,
    build_lines,
    build_outcome,
)
from roomtrace_plugins.exporters.formatting import format_count, format_frame_time, format_percent
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path

MAX_COPIES, MAX_FRAMES, MAX_SEGMENTS = 5, 12, 40


def build_identity(item: Item, sources: Sequence[str]) -> list[Content]:
    """Return the facts of `item` in compact form, for a table row. `sources` are those of the run."""
    digest = build_digest(item.hashes.sha256) if item.hashes else Text("No hash: its bytes were not read.", "muted")
    facts = _get_origin_facts(item, sources) | {"The file records": _format_metadata(item)}
    facts["Room seen at"] = _format_room_frames(item)
    lines = [f"{label}: {value}" for label, value in facts.items() if value]
    return [escape_path(item.path), digest, *build_lines([*lines, *_list_remarks(item)])]


def build_details(item_index: int, item: Item, sources: Sequence[str], copies: dict[int, str]) -> Facts:
    """Return every fact of `item`. `copies` has the paths of its identical copies, by item index."""
    hashes = item.hashes
    dimensions = f"{item.width} by {item.height} pixels" if item.width else None
    copy_lines = [f"Exhibit {index + 1}, {escape_path(path)}" for index, path in copies.items() if index != item_index]
    return build_facts(
        {
            f"Exhibit {item_index + 1}": escape_path(item.path),
            "Found inside": [_build_container(step) for step in item.containers],
            **_get_origin_facts(item, sources),
            "SHA-256": build_digest(hashes.sha256) if hashes else None,
            "SHA-1": build_digest(hashes.sha1) if hashes else None,
            "MD5": build_digest(hashes.md5) if hashes else None,
            "File": ", ".join(
                filter(None, (escape_name(item.format or ""), dimensions, format_count(item.size, "byte")))
            ),
            "The file records": _format_metadata(item),
            "Identical copies": [
                *copy_lines[:MAX_COPIES],
                *build_abridged_notice(MAX_COPIES, len(copy_lines), "copies"),
            ],
            "Remarks": [*_list_remarks(item), *_list_processing_notes(item)],
            "Examiner's mask": build_digest(item.mask_sha256) if item.mask_sha256 else None,
        }
    )


def build_segment_table(item: Item) -> Content:
    if not item.segments:
        return []
    rows: list[list[Content]] = [
        [
            formatting.capitalize_first(formatting.format_segment(item, index)),
            Palette(segment.palette),
            build_outcome(segment),
        ]
        for index, segment in enumerate(item.segments[:MAX_SEGMENTS])
    ]
    noun = formatting.SEGMENT_NOUNS[item.segments[0].kind]
    return [
        f"This file holds {format_count(len(item.segments), noun)} of rooms. Each was ranked on its own.",
        Table({"Part of the file": 48, "Colours": 17, "Its own result": 35}, rows),
        build_abridged_notice(MAX_SEGMENTS, len(item.segments), "parts"),
    ]


def build_frame_table(item: Item) -> Content:
    if not item.frames:
        return []
    room_count = sum(frame.status == "room" for frame in item.frames)
    frames = format_count(len(item.frames), "frame")
    summary = f"{room_count:,} of the {frames} sampled from this video or series show a room."
    if item.segments:
        return summary
    listed = sorted(item.frames, key=lambda frame: frame.status != "room")[:MAX_FRAMES]
    rows: list[list[Content]] = [
        [
            format_frame_time(item, frame.time),
            [formatting.STATUS_LABELS[frame.status], Text(escape_name(frame.reason), "muted") if frame.reason else []],
            Palette(frame.palette),
            escape_name(frame.hotel_id) if frame.hotel_id else "Not ranked",
        ]
        for frame in sorted(listed, key=lambda frame: frame.time)
    ]
    return [
        summary,
        Table({"Minutes and seconds": 22, "Frame": 33, "Colours": 22, "Nearest, by gallery id": 23}, rows),
        build_abridged_notice(MAX_FRAMES, len(item.frames), "frames", "report.json holds"),
    ]


def format_camera(item: Item) -> str:
    return escape_name(" ".join(filter(None, (item.metadata.make, item.metadata.model))))


def _get_origin_facts(item: Item, sources: Sequence[str]) -> dict[str, str]:
    origin = item.origin
    identifiers = {
        "partition": origin.partition,
        "inode": origin.inode,
        "host's id": origin.host_id,
        "media ID": origin.media_id,
    }
    return {
        "Source": escape_path(sources[item.source]) if len(sources) > 1 else "",
        "Device": escape_name(origin.source_id or ""),
        "Path on device": escape_path(origin.device_path or ""),
        "Exact location": escape_name(origin.location or ""),
        "Stored at": ", ".join(
            f"{key} {escape_name(str(value))}" for key, value in identifiers.items() if value is not None
        ),
    }


def _format_metadata(item: Item) -> str:
    metadata = item.metadata
    values = {
        "camera": format_camera(item),
        "taken": escape_name(metadata.captured or ""),
        "position": formatting.format_position(metadata.gps) if metadata.gps else None,
    }
    return "; ".join(f"{label} {value}" for label, value in values.items() if value)


def _format_room_frames(item: Item) -> str:
    times = [format_frame_time(item, frame.time) for frame in item.frames if frame.status == "room"]
    if len(times) > MAX_FRAMES:
        return f"{len(times):,} frames from {times[0]} to {times[-1]}"
    return ", ".join(times)


def _build_container(step: ContainerStep) -> Content:
    acquisition_hashes = (
        build_digest(f"Acquisition {escape_name(algorithm.upper())} {escape_name(digest)}")
        for algorithm, digest in step.stored_hashes.items()
    )
    title = f"{escape_path(step.path)} ({escape_name(step.format)}), with the SHA-256"
    return [title, build_digest(step.hashes.sha256), *acquisition_hashes]


def _list_remarks(item: Item) -> list[str]:
    return statements.list_remarks(item) + statements.list_plugin_changes(item)


def _list_processing_notes(item: Item) -> list[str]:
    notes = []
    if item.status != "room" and item.candidates:
        notes.append(f"It was not taken for a room ({escape_name(item.reason or '')}), and was ranked on request.")
    if item.area and item.area != FULL_AREA and not item.segments:
        left, top, right, bottom = item.area
        notes.append(f"Only a part was compared: {format_percent((right - left) * (bottom - top))} of its area.")
    if item.ignored:
        notes.append(f"{format_percent(item.ignored)} was left out as people, redactions or missing data.")
    return notes
