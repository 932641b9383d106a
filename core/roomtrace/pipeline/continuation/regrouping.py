"""Extending the groups of an earlier report with newly analysed rooms, without the codes of the earlier rooms.

Rooms are identified by finding key. An earlier group stays together and keeps its id. New rooms join it through a
shared strong lead, a near-duplicate vector, or the ordinary clustering with their nearest earlier rooms.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from msgspec.structs import replace

from roomtrace.analysis.analyst import Analyst
from roomtrace.analysis.grouping import build_group, get_grouping_hotel
from roomtrace.pipeline.run_state import RunState
from roomtrace.records.findings import Finding, Group, GroupReason
from roomtrace.retrieval.gallery import Gallery
from roomtrace.retrieval.search import search_batch

# Each of these is decoded again, so the number bounds the work on earlier evidence for one new room.
EARLIER_NEIGHBOUR_COUNT = 2

KeyedGroup = tuple[Group, frozenset[str]]
"""A group with the finding keys of its members."""


class _DisjointSets:
    """Union-find over rooms. Two sets whose strong leads differ are never merged."""

    def __init__(self, strong_leads: Mapping[str, str]) -> None:
        self._strong_leads = dict(strong_leads)
        self._members: dict[str, list[str]] = {}
        self._roots: dict[str, str] = {}
        self._reasons: dict[str, set[GroupReason]] = {}

    def merge_keys(self, keys: Iterable[str], reasons: Collection[GroupReason]) -> None:
        """Merge the sets of `keys` into that of the first."""
        first_key, *other_keys = keys
        for key in other_keys:
            roots = dict.fromkeys(map(self._find_root, (first_key, key)))
            leads = {self._strong_leads[root] for root in roots if root in self._strong_leads}
            if len(roots) == 2 and len(leads) < 2:
                absorbed, root = sorted(roots, key=lambda root: len(self._members[root]))
                self._roots.update(dict.fromkeys(self._members[absorbed], root))
                self._members[root] += self._members.pop(absorbed)
                self._reasons[root] |= self._reasons.pop(absorbed).union(reasons)
                if leads:
                    self._strong_leads[root] = leads.pop()

    def iter_sets(self) -> Iterator[tuple[frozenset[str], set[GroupReason]]]:
        """Yield each set of two or more rooms, with the reasons for its merges."""
        return ((frozenset(keys), self._reasons[root]) for root, keys in self._members.items() if len(keys) > 1)

    def _find_root(self, key: str) -> str:
        if key not in self._roots:
            self._roots[key], self._members[key], self._reasons[key] = key, [key], set()
        return self._roots[key]


@dataclass
class Regrouping:
    analyst: Analyst
    state: RunState
    get_finding: Callable[[str], Finding]
    new_keys: set[str]  # The rooms that this run analysed.
    reused_keys: set[str]  # The earlier rooms whose findings still hold. Any other's ranking is outdated.
    earlier_groups: Sequence[KeyedGroup]

    def __post_init__(self) -> None:
        # A group that the examiner gave is their statement about those pictures, so nothing joins it.
        self._fixed_keys = {key for group, keys in self.earlier_groups if group.given for key in keys}
        self._strong_leads = {
            key: hotel_id
            for key in sorted((self.new_keys | self.reused_keys) - self._fixed_keys)
            if (hotel_id := get_grouping_hotel(self.get_finding(key)))
        }
        self._duplicate_pairs: list[tuple[str, str]] = []

    def select_neighbours(self) -> list[str]:
        """Return the earlier rooms whose codes the clustering needs: those nearest to a new room, by vector."""
        earlier_keys, new_keys = (
            sorted(self.state.vectors.keys() & keys - self._fixed_keys) for keys in (self.reused_keys, self.new_keys)
        )
        if not earlier_keys or not new_keys:
            return []
        gallery = Gallery.from_codes(earlier_keys, [{"vector": self.state.get_vector(key)} for key in earlier_keys])
        vectors = np.stack([self.state.get_vector(key) for key in new_keys])
        neighbours = set()
        for key, shortlist in zip(new_keys, search_batch(gallery, vectors, EARLIER_NEIGHBOUR_COUNT, 1), strict=True):
            for other_key in map(earlier_keys.__getitem__, shortlist.rows.tolist()):
                if self._is_duplicate(key, other_key):
                    self._duplicate_pairs.append((key, other_key))
                    break  # Its original has been compared with the other earlier rooms.
                if key not in self._strong_leads or other_key not in self._strong_leads:  # Else the leads decide.
                    neighbours.add(other_key)
        return sorted(neighbours)

    def merge_groups(self, clustered_groups: Sequence[KeyedGroup]) -> list[KeyedGroup]:
        """Join the earlier groups with `clustered_groups`, those of the new rooms and their neighbours."""
        new_keys, sets = self.new_keys, _DisjointSets(self._strong_leads)
        for group, keys in self.earlier_groups:
            if not group.given and not keys <= new_keys:  # Else it was clustered afresh.
                sets.merge_keys(sorted(keys), group.reasons)
        keys_by_hotel: dict[str, list[str]] = {}
        for key, hotel_id in self._strong_leads.items():
            keys_by_hotel.setdefault(hotel_id, []).append(key)
        for hotel_keys in keys_by_hotel.values():
            if not new_keys.isdisjoint(hotel_keys):
                sets.merge_keys(hotel_keys, ["same_lead"])
        for pair in self._duplicate_pairs:
            sets.merge_keys(pair, ["near_duplicate"])
        for group, keys in clustered_groups:
            if (keys := keys - self._fixed_keys) & new_keys:
                sets.merge_keys(sorted(keys, key=lambda key: (key not in new_keys, key)), group.reasons)
        current_groups = {keys: group for group, keys in clustered_groups}
        current_groups |= {keys: group for group, keys in self.earlier_groups if new_keys.isdisjoint(keys)}
        given_sets = ((keys, set(group.reasons)) for group, keys in self.earlier_groups if group.given)
        return self._assign_ids(
            [
                (current_groups.get(keys) or self._rank_group(keys, reasons), keys)
                for keys, reasons in (*given_sets, *sets.iter_sets())
            ]
        )

    def _is_duplicate(self, key: str, other_key: str) -> bool:
        has_vectors = key in self.state.vectors and other_key in self.state.vectors
        return has_vectors and bool(self.analyst.method.is_duplicate(*map(self.state.get_vector, (key, other_key))))

    def _rank_group(self, keys: frozenset[str], reasons: set[GroupReason]) -> Group:
        """Outdated rankings are of another gallery, so only the other members enter the joint ranking."""
        views: list[list[str]] = []
        for key in sorted(key for key in keys if key in self.new_keys or key in self.reused_keys) or sorted(keys):
            if view := next((view for view in views if self._is_duplicate(key, view[0])), None):
                view.append(key)
            else:
                views.append([key])
        group = build_group(self.analyst, "", views, self.get_finding, reasons)
        return replace(group, members=tuple(sorted({key[:64] for key in keys})), given=keys <= self._fixed_keys)

    def _assign_ids(self, groups: Sequence[KeyedGroup]) -> list[KeyedGroup]:
        """Each earlier id goes to the group with the largest share of its members. Other groups get unused ids."""
        earlier_ids = {key: group.id for group, keys in self.earlier_groups for key in keys}
        groups = sorted(groups, key=lambda group: (-len(group[1]), min(group[1])))
        overlaps = Counter(
            (index, earlier_ids[key])
            for index, (_, keys) in enumerate(groups)
            for key in sorted(keys)
            if key in earlier_ids
        )
        ids: dict[int, str] = {}
        unassigned_ids = set(earlier_ids.values())
        for (index, group_id), _ in overlaps.most_common():
            if index not in ids and group_id in unassigned_ids:
                ids[index] = group_id
                unassigned_ids.remove(group_id)
        new_numbers = count(max((int(group.id[1:]) for group, _ in self.earlier_groups), default=0) + 1)
        numbered = [
            (replace(group, id=ids.get(index) or f"g{next(new_numbers)}"), keys)
            for index, (group, keys) in enumerate(groups)
        ]
        return sorted(numbered, key=lambda group: int(group[0].id[1:]))
