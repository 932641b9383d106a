"""The subjects of a report and their leads. The review queue and the exports share this one model.

A subject is a distinct file, a segment of a file, or a group. Files are keyed by hash and mask, because identical bytes
under different masks have different findings.
"""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from roomtrace.records.base import Position
from roomtrace.records.findings import Candidate, CaseLink, Group, Hotel, Lead, Segment, Status
from roomtrace.records.items import Item
from roomtrace.report.reader import Report

type LeadTarget = tuple[Literal["hotel", "chain"], str]

MAX_CONSISTENT_DISTANCE_KM = 2.0  # Allows for indoor positioning errors and for coarse hotel coordinates.

_LEAD_ORDER: dict[Lead, int] = {"strong": 0, "possible": 1, "none": 3}
_GALLERY_COPY_ORDER = 2


class Subject(Struct, gc=False):
    """The fields needed to sort and filter. `SubjectIndex.get_ranked` returns the full record."""

    key: str  # A group id, the index of the first item, or "<item index>:<segment index>".
    decision_key: str | None  # The value of `Decision.subject`: a SHA-256 or a group id. None if the file was not read.
    status: Status
    lead: Lead
    lead_chain: str | None
    score: float  # Of the first candidate; -inf without candidates.
    hotel_ids: tuple[str, ...]  # Best first.
    is_gallery_copy: bool  # A copy of a hotel's photograph, which is no lead.
    paths: dict[int, str]  # By item index, for every identical copy. Empty for a group.
    is_case_copy: bool = False  # A copy of a picture of an earlier case, which sorts with the strong leads.
    mask_sha256: str | None = None
    group_id: str | None = None  # The group that a file, or the file of a segment, belongs to.
    segment_index: int | None = None
    view_count: int = 1
    members: tuple[Subject, ...] = ()  # The files of a group, strongest first.
    segments: tuple[Subject, ...] = ()  # The segments of a file, in report order.

    @property
    def is_group(self) -> bool:
        return not self.paths

    @property
    def item_index(self) -> int:
        """The index of the first item; for a group, that of its strongest member."""
        return self.members[0].item_index if self.is_group else next(iter(self.paths))

    @property
    def target(self) -> LeadTarget | None:
        """The hotel or chain that the subject's own lead points to."""
        if self.lead == "none" or not self.hotel_ids:
            return None
        return ("chain", self.lead_chain) if self.lead_chain else ("hotel", self.hotel_ids[0])

    @property
    def best(self) -> Subject:
        """The subject whose lead is displayed: this one, unless a member has a stronger lead to the same target."""
        if not self.members:
            return self
        target = self.target or ("hotel", next(iter(self.hotel_ids), None))
        for member in self.members:
            if member._get_lead_order() >= self._get_lead_order():
                break
            if member.target == target and not member.is_gallery_copy:
                return member
        return self

    def get_sort_key(self) -> tuple[int, int, float]:
        """Order strong leads, possible leads, copies of gallery photographs and the rest; then by views and score."""
        best = self.best
        return best._get_lead_order(), -self.view_count, -best.score

    def _get_lead_order(self) -> int:
        return (
            _GALLERY_COPY_ORDER if self.is_gallery_copy else _LEAD_ORDER["strong" if self.is_case_copy else self.lead]
        )


class _CandidateFields(Struct, gc=False):
    hotel_id: str
    score: float
    name: str | None = None
    chain: str | None = None
    case_link: CaseLink | None = None


class _RankingFields(Struct, gc=False, kw_only=True):
    lead: Lead = "none"
    lead_chain: str | None = None
    identical_reference: str | None = None
    candidates: tuple[_CandidateFields, ...] = ()


class _HashFields(Struct, gc=False):
    sha256: str


class _ItemFields(_RankingFields, gc=False, kw_only=True):
    """The part of an `Item` that is decoded. Skipping references and regions saves most of the decoding time."""

    path: str
    status: Status
    hashes: _HashFields | None
    mask_sha256: str | None = None
    group: str | None = None
    segments: tuple[_RankingFields, ...] = ()


class SubjectIndex:
    """The subjects of `report`, built in one pass over its items.

    Attributes:
        entries: The subjects that get a queue row or a document card, strongest first: groups, ungrouped files, and
            every member or segment whose lead its group or file would hide.
        files: The distinct files, in report order.
        by_key: Every subject, listed in `entries` or not.
        by_decision_key: The files with one SHA-256, one for each mask, or the group with one id.
        hotels: The id, name, chain and case link of every ranked hotel.
    """

    def __init__(
        self, report: Report, files: list[Subject] | None = None, hotels: dict[str, Hotel] | None = None
    ) -> None:
        """`files` and `hotels`, from an earlier index of the same report, save the pass over its items."""
        self._report = report
        self._groups = {group.id: group for group in report.head.groups}
        self.hotels = hotels or {}
        self.files = files = self._read_files() if files is None else files
        members: dict[str | None, list[Subject]] = defaultdict(list)
        for file in files:
            members[file.group_id].append(file)
        groups = [self._build_group(group, members[group.id]) for group in report.head.groups if members[group.id]]
        entries = [*groups, *members[None]]
        entries += (member for group in groups for member in _iter_diverging_members(group))
        entries += (segment for file in files if file.segments for segment in _iter_diverging_segments(file))
        self.entries = sorted(entries, key=Subject.get_sort_key)
        self._listed_keys = {subject.key for subject in entries}
        self.by_key = {subject.key: subject for subject in (*files, *groups)}
        self.by_decision_key: dict[str, list[Subject]] = {}
        for subject in self.by_key.values():
            if subject.decision_key:
                self.by_decision_key.setdefault(subject.decision_key, []).append(subject)
        self.by_key.update((segment.key, segment) for file in files for segment in file.segments)

    def is_listed(self, subject: Subject) -> bool:
        return subject.key in self._listed_keys

    def get_parent(self, subject: Subject) -> Subject | None:
        """Return the file of a segment, or the group of a file."""
        if subject.segment_index is not None:
            return self.by_key[str(subject.item_index)]
        return self.by_key.get(subject.group_id) if subject.group_id else None

    def get_entry(self, subject: Subject) -> Subject:
        """Return the element of `entries` that represents `subject`: itself, or its nearest listed ancestor."""
        parent = None if self.is_listed(subject) else self.get_parent(subject)
        return self.get_entry(parent) if parent else subject

    def list_files(self, subject: Subject) -> list[Subject]:
        """Return the files that `subject` represents. For a group, members with an entry of their own are excluded."""
        return [member for member in subject.members if not self.is_listed(member)] if subject.is_group else [subject]

    def get_ranked(self, subject: Subject) -> Item | Segment | Group:
        """Return the full record that holds the `lead` and `candidates` of `subject`."""
        if subject.is_group:
            return self._groups[subject.key]
        item = self._report[subject.item_index]
        return item if subject.segment_index is None else item.segments[subject.segment_index]

    def _read_files(self) -> list[Subject]:
        files: dict[object, Subject] = {}
        for index, item in enumerate(self._report.iter_as(_ItemFields)):
            sha256 = item.hashes.sha256 if item.hashes else None
            # A copy that was carried over from an earlier report can have another ranking than a re-examined one.
            first_hotel_id = item.candidates[0].hotel_id if item.candidates else None
            identity = sha256 or index, item.mask_sha256, item.status, item.lead, first_hotel_id
            if file := files.get(identity):
                file.paths[index] = item.path
                continue
            file = files[identity] = self._build_subject(str(index), sha256, item.status, item, {index: item.path})
            file.mask_sha256, file.group_id = item.mask_sha256, item.group
            if item.segments:
                file.segments = tuple(self._iter_segments(file, item))
        return list(files.values())

    def _iter_segments(self, file: Subject, item: _ItemFields) -> Iterator[Subject]:
        for index, ranking in enumerate(item.segments):
            segment = self._build_subject(f"{file.key}:{index}", file.decision_key, file.status, ranking, file.paths)
            segment.mask_sha256, segment.group_id, segment.segment_index = file.mask_sha256, file.group_id, index
            yield segment

    def _build_group(self, group: Group, members: list[Subject]) -> Subject:
        subject = self._build_subject(group.id, group.id, "room", group, {})
        subject.view_count, subject.members = group.views, tuple(sorted(members, key=Subject.get_sort_key))
        return subject

    def _build_subject(
        self, key: str, decision_key: str | None, status: Status, ranking: _RankingFields | Group, paths: dict[int, str]
    ) -> Subject:
        candidates = ranking.candidates
        for candidate in candidates:
            if candidate.hotel_id not in self.hotels:
                hotel = Hotel(candidate.hotel_id, candidate.name, candidate.chain, case_link=candidate.case_link)
                self.hotels[hotel.id] = hotel
        score = candidates[0].score if candidates else -math.inf
        hotel_ids = tuple([sys.intern(candidate.hotel_id) for candidate in candidates])
        subject = Subject(key, decision_key, status, ranking.lead, ranking.lead_chain, score, hotel_ids, False, paths)
        if ranking.identical_reference:  # The rule of `is_saved_listing`, on the partly decoded record.
            subject.is_case_copy = bool(candidates and candidates[0].case_link)
            subject.is_gallery_copy = not subject.is_case_copy
        return subject


def compute_contrary_distance_km(position: Position | None, candidate: Candidate | None) -> float | None:
    """Return the distance from a file's `position` to `candidate` if it exceeds `MAX_CONSISTENT_DISTANCE_KM`."""
    if not (position and candidate and candidate.position):
        return None
    distance_km = position.compute_distance_km(candidate.position)
    return distance_km if distance_km > MAX_CONSISTENT_DISTANCE_KM else None


def _get_copy_kind(subject: Subject) -> str | None:
    return "gallery" if subject.is_gallery_copy else "case" if subject.is_case_copy else None


def _iter_diverging_members(group: Subject) -> Iterator[Subject]:
    """Yield the members whose lead points to another target than that of `group`, or that alone are copies."""
    target = group.best.target
    for member in group.members:
        if member.target not in (None, target) or _get_copy_kind(member) not in (None, _get_copy_kind(group)):
            yield member


def _iter_diverging_segments(file: Subject) -> Iterator[Subject]:
    """Yield the strongest segment for each lead target that `file` does not display itself."""
    displayed = {(file.target, _get_copy_kind(file)), (None, None)}
    for segment in sorted(file.segments, key=Subject.get_sort_key):
        if (outcome := (segment.target, _get_copy_kind(segment))) not in displayed:
            displayed.add(outcome)
            yield segment
