"""The rooms of finished reports, as the photographs of an index of earlier cases."""

import dataclasses
import hashlib
import heapq
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageChops

from roomtrace.custody.integrity import load_verified_log
from roomtrace.custody.review_state import Review
from roomtrace.custody.run_masks import RunMasks
from roomtrace.dataset.directory_scan import Photograph
from roomtrace.errors import EvidenceUnavailableError, RoomtraceError
from roomtrace.indexing.source import PhotographLoader, PhotographSource
from roomtrace.ingest.reader import Reader, locate_entry
from roomtrace.method import Method
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import extract_views
from roomtrace.records.base import Area, escape_surrogates
from roomtrace.records.evidence import Content, Entry
from roomtrace.records.findings import CaseLink, Hotel
from roomtrace.records.items import Item
from roomtrace.report.evidence_locator import locate_evidence
from roomtrace.report.reader import REPORT_FILENAME, Report
from roomtrace.utils.files import compute_sha256

MAX_FRAMES_PER_CLIP = 8
MAX_NAMED_EXHIBITS = 5


class _RoomView(NamedTuple):
    """The part of an item that becomes one row."""

    segment_number: int | None = None  # From 1. None for the item's own ranking, which is its strongest segment's.
    area: Area | None = None
    frame_time: float | None = None


class _EvidencePicture(NamedTuple):
    entry: Entry
    mask: bytes | None
    view: _RoomView


class _EvidenceLoader(PhotographLoader):
    def __init__(self, pictures: Mapping[str, _EvidencePicture]) -> None:
        self._pictures = pictures

    def get_stamp(self, photograph: Photograph) -> str:
        entry, mask, view = self._pictures[photograph.path]
        return f"{entry.expected_sha256} {mask and hashlib.sha256(mask).hexdigest()} {view}"

    @contextmanager
    def open_content(self, photograph: Photograph, reader: Reader) -> Iterator[Content]:
        entry = self._pictures[photograph.path].entry
        with reader.open(entry) as content:
            if reader.compute_hashes(content).sha256 != entry.expected_sha256:
                raise EvidenceUnavailableError("the evidence file has changed: its hash is not the one in the report")
            yield content

    def decode_picture(self, photograph: Photograph, content: Content, method: Method) -> Picture:
        """Mask what `method` ignores in evidence, since it may not look for people in a gallery photograph."""
        _, mask, view = self._pictures[photograph.path]
        picture, description = extract_views(
            method, content, "evidence", mask=mask, frame_time=view.frame_time, segment_area=view.area, split=False
        ).views[0]
        if description.ignored is None or not description.ignored.any():
            return picture
        ignored = Image.fromarray(description.ignored).convert("L").resize(picture.image.size, Image.Resampling.NEAREST)
        combined_mask = ImageChops.lighter(ignored, picture.mask) if picture.mask else ignored
        return dataclasses.replace(picture, mask=combined_mask, mask_given=True)


class CaseSourceBuilder:
    """Collects reports into one source. `indexed_hotels` are the entries that the index already has."""

    def __init__(self, indexed_hotels: Sequence[Hotel]) -> None:
        self._entries = {hotel.id: hotel for hotel in indexed_hotels if hotel.case_link}
        self._directories: list[Path] = []
        self._evidence_paths: list[Path] = []
        self._photographs: list[Photograph] = []
        self._pictures: dict[str, _EvidencePicture] = {}
        self._excluded_files: dict[str, str] = {}

    def add_report(self, directory: Path, evidence: Sequence[Path]) -> None:
        """Add each room of the report in `directory`. `evidence` gives the current location of moved evidence."""
        log = load_verified_log(directory)
        review, run_masks, report_sha256 = Review.from_log(log), RunMasks(log), log.outputs[REPORT_FILENAME]
        with Report(directory) as report:
            case, locations = self._choose_case_name(report, report_sha256), locate_evidence(report, evidence)
            rooms, legacy_masks = _find_rooms(report), _find_legacy_masks(report)
            if rooms and not any(locations[item.source] for item in rooms.values()):
                raise RoomtraceError(
                    f"The evidence of {directory} is no longer at {', '.join(report.head.run.sources)}. A report holds "
                    "no pictures, so give its current location with --evidence."
                )
        self._directories.append(directory)
        self._evidence_paths += [location for location in locations if isinstance(location, Path)]
        entry_ids = self._assign_entry_ids(case, rooms)
        for exhibit, item in rooms.items():
            assert item.hashes is not None
            path, location = f"{case}/exhibit-{exhibit}/{item.path}", locations[item.source]
            if location is None or (entry := locate_entry(item, location)) is None:
                self._excluded_files[path] = "the evidence file is not there"
                continue
            review_mask = review.find_mask(item.hashes.sha256)
            mask = review.read_mask(review_mask) if review_mask else run_masks.read_mask(item.mask_sha256)
            if mask is None and item.mask_sha256 in legacy_masks:
                mask = legacy_masks[item.mask_sha256].read_bytes()
            for view_index, view in enumerate(_list_views(item)):
                segment_id = f"{case}/exhibit-{exhibit}-segment-{view.segment_number}"
                entry_id = segment_id if view.segment_number else entry_ids[exhibit]
                self._add_exhibit(entry_id, CaseLink(case, report_sha256, {item.hashes.sha256: exhibit}))
                view_path = f"{path}#{view_index + 1}" if view_index else path
                if view_path not in self._pictures:
                    self._photographs.append(Photograph(view_path, entry_id, None, item.size))
                self._pictures[view_path] = _EvidencePicture(entry, mask, view)

    def build_source(self) -> PhotographSource:
        if not self._photographs and not self._excluded_files:
            raise RoomtraceError(f"No picture in {', '.join(map(str, self._directories))} shows a room.")
        loader = _EvidenceLoader(self._pictures)
        return PhotographSource(
            self._directories[0], self._evidence_paths, self._photographs, self._excluded_files, self._entries, loader
        )

    def _list_links(self, case: str) -> list[tuple[str, CaseLink]]:
        links = ((entry.id, entry.case_link) for entry in self._entries.values())
        return [(entry_id, link) for entry_id, link in links if link and link.case == case]

    def _choose_case_name(self, report: Report, report_sha256: str) -> str:
        """Return the case number, extended if the index has it for a report whose exhibit numbers differ."""
        directory_name = escape_surrogates(report.directory.name)
        name = report.head.case.number or directory_name
        for candidate in name, *([f"{name} ({directory_name})"] if name != directory_name else ()):
            exhibits = (pair for _, link in self._list_links(candidate) for pair in link.exhibits.items())
            if all(number <= len(report) and _get_sha256(report[number - 1]) == sha256 for sha256, number in exhibits):
                return candidate
        return f"{name} ({report_sha256[:8]})"

    def _assign_entry_ids(self, case: str, rooms: Mapping[int, Item]) -> dict[int, str]:
        """Give the members of a group one entry, so that they do not compete. An indexed exhibit keeps its entry."""
        entry_ids = {
            exhibit: entry_id
            for entry_id, link in self._list_links(case)
            for exhibit in link.exhibits.values()
            if not re.search(r"-segment-\d+$", entry_id)
        }
        group_entry_ids: dict[str | int, str] = {}
        for exhibit, item in rooms.items():
            new_id = entry_ids.get(exhibit, f"{case}/exhibit-{exhibit}")
            entry_ids.setdefault(exhibit, group_entry_ids.setdefault(item.group or exhibit, new_id))
        return entry_ids

    def _add_exhibit(self, entry_id: str, link: CaseLink) -> None:
        if (entry := self._entries.get(entry_id)) and entry.case_link:
            link = CaseLink(link.case, link.report_sha256, entry.case_link.exhibits | link.exhibits)
        numbers = heapq.nsmallest(MAX_NAMED_EXHIBITS, link.exhibits.values())
        name = f"Case {link.case}, exhibit{'s' if len(numbers) > 1 else ''} {', '.join(map(str, numbers))}"
        if unnamed_count := len(link.exhibits) - len(numbers):
            name += f" and {unnamed_count:,} more"
        self._entries[entry_id] = Hotel(entry_id, name, case_link=link)


def _get_sha256(item: Item) -> str | None:
    return item.hashes.sha256 if item.hashes else None


def _find_rooms(report: Report) -> dict[int, Item]:
    """Return the first copy of each file that shows a room, by exhibit number."""
    rooms: dict[str, tuple[int, Item]] = {}
    for exhibit, item in enumerate(report, 1):
        if item.status == "room" and item.hashes:
            rooms.setdefault(item.hashes.sha256, (exhibit, item))
    return dict(rooms.values())


def _find_legacy_masks(report: Report) -> dict[str, Path]:
    """Return the files of a version 1 run's masks directory by SHA-256, since its custody log does not hold them."""
    directory = report.head.run.settings.masks
    paths = (
        Path(directory).rglob("*.png", case_sensitive=False) if directory and report.head.schema_version == "1" else ()
    )
    return {compute_sha256(path): path for path in paths if path.is_file()}


def _list_views(item: Item) -> Iterator[_RoomView]:
    """Yield the whole of a picture, each panel of a collage, or evenly spaced frames of each clip of a video."""
    if not item.segments:
        room_frames = [index for index, frame in enumerate(item.frames) if frame.status == "room"]
        yield from (_RoomView(frame_time=time) for time in _sample_frame_times(item, room_frames))
    for index, segment in enumerate(item.segments):
        is_separate_room = segment.kind != "panorama_view" and index != item.get_strongest_segment_index()
        area = None if segment.kind == "clip" else segment.area
        for time in _sample_frame_times(item, sorted(segment.frame_indices)):
            yield _RoomView(index + 1 if is_separate_room else None, area, time)


def _sample_frame_times(item: Item, frame_indices: Sequence[int]) -> list[float | None]:
    """Return the times of up to `MAX_FRAMES_PER_CLIP` of `frame_indices`, or [None] for a still picture."""
    if not frame_indices:
        return [None]
    return [item.frames[index].time for index in frame_indices[:: math.ceil(len(frame_indices) / MAX_FRAMES_PER_CLIP)]]
