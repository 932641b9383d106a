"""Clustering the pictures of a case by the place that they seem to show.

Near-duplicates are collapsed into views. Each view is compared with its nearest neighbours, and views are merged by
average linkage. Time and memory grow about linearly with the number of pictures.
"""

import heapq
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import NamedTuple

import numpy as np

from roomtrace.method import Codes, Method
from roomtrace.records.findings import GroupReason, Hotel
from roomtrace.retrieval.gallery import Gallery
from roomtrace.retrieval.quantization import pack_vectors
from roomtrace.retrieval.search import QUERY_BATCH_SIZE, Shortlist, search_batch

NEIGHBOUR_COUNT = 8  # Each picture is compared by `Method.link` with so many others, never with all.
DUPLICATE_NEIGHBOUR_COUNT = 32
MAX_LINKAGE_SIZE = 4  # To join a larger cluster, a picture needs links to about half of this many of its members.
MIN_AFFINITY = 0.5

Files = Sequence[Sequence[Codes]]
"""For each file, the codes of its picture or of its room frames."""
Links = dict[int, dict[int, float]]


class Cluster(NamedTuple):
    views: list[list[int]]  # Each is the index of a file, followed by those of its near-duplicates.
    reasons: set[GroupReason]


def cluster_files(
    method: Method,
    files: Files,
    lead_hotels: Sequence[str | None],
    visit_pairs: Iterable[tuple[int, int]] = (),
    together: bool = False,
    jobs: int | None = 1,
    progress: Callable[[int, int], None] | None = None,
) -> list[Cluster]:
    """Return the clusters of two or more `files`, largest first or, with `together`, one cluster of them all.

    `lead_hotels` has the hotel of each file's strong lead. `visit_pairs` are files that their metadata joins. The
    result does not depend on `jobs`, the number of threads. `progress` gets the steps done and their total.
    """
    if not files:
        return []
    search = _NeighbourSearch(method, files, jobs or os.process_cpu_count() or 1, progress)
    views = _group_duplicates(method, files, lead_hotels, search.find_duplicates())
    if together:
        return [Cluster(list(views.values()), {"examiner"})]
    linkage = _AverageLinkage(views, lead_hotels, search.compute_links(list(views)))
    linkage.merge_by_lead()
    linkage.merge_by_affinity()
    linkage.merge_visits(visit_pairs)
    clusters = [cluster for cluster in linkage.build_clusters() if sum(map(len, cluster.views)) > 1]
    return sorted(clusters, key=lambda cluster: -sum(map(len, cluster.views)))


class _NeighbourSearch:
    """Searches the case as a gallery in which each file stands for a hotel, in batches on several threads."""

    def __init__(self, method: Method, files: Files, jobs: int, progress: Callable[[int, int], None] | None) -> None:
        self._method, self._jobs, self._progress = method, jobs, progress
        self._pictures = [codes for file in files for codes in file]
        file_indices = np.array([index for index, file in enumerate(files) for _ in file], np.int32)
        self._first_rows = np.searchsorted(file_indices, np.arange(len(files))).tolist()
        self._done_count, self._total_count = 0, len(files) + len(self._pictures)
        batches = batched(self._pictures, QUERY_BATCH_SIZE, strict=False)
        blocks = [pack_vectors(np.stack([codes["vector"] for codes in batch])) for batch in batches]
        block = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        self._gallery = Gallery([Hotel("")] * len(files), file_indices, [block], np.ones(len(file_indices), np.bool_))

    def find_duplicates(self) -> Iterator[list[int]]:
        """Yield, for each file, those of its nearest files that are near-duplicates of it, itself included."""

        def select_duplicates(row: int, neighbours: Shortlist) -> list[int]:
            vectors = self._gallery.get_vectors(neighbours.rows)
            return list(neighbours.hotels[self._method.is_duplicate(self._pictures[row]["vector"], vectors)].tolist())

        return self._map_neighbours(select_duplicates, self._gallery, self._first_rows, DUPLICATE_NEIGHBOUR_COUNT)

    def compute_links(self, file_indices: Sequence[int]) -> Links:
        """Return the probability of one place for neighbouring files: the lower one, if both directions were scored."""
        gallery = self._gallery.select_rows(np.isin(self._gallery.hotel_indices, file_indices))

        def score_neighbours(row: int, neighbours: Shortlist) -> list[tuple[int, int, float]]:
            file_index = int(gallery.hotel_indices[row])
            rows = neighbours.rows[neighbours.hotels != file_index].tolist()
            if not rows:
                return []
            probabilities = self._method.link(self._pictures[row], [self._pictures[other] for other in rows])
            pairs = zip(gallery.hotel_indices[rows].tolist(), probabilities.tolist(), strict=True)
            return [(file_index, other, probability) for other, probability in pairs]

        rows = gallery.active_rows.tolist()
        self._done_count = self._total_count - len(rows)
        directed: dict[tuple[int, int], float] = defaultdict(float)
        for scored_pairs in self._map_neighbours(score_neighbours, gallery, rows, NEIGHBOUR_COUNT + 1):
            for first, second, probability in scored_pairs:
                directed[first, second] = max(directed[first, second], probability)
        links: Links = defaultdict(dict)
        for (first, second), probability in directed.items():
            links[first][second] = links[second][first] = min(probability, directed.get((second, first), probability))
        return links

    def _map_neighbours[Result](
        self, function: Callable[[int, Shortlist], Result], gallery: Gallery, rows: Sequence[int], count: int
    ) -> Iterator[Result]:
        """Yield `function` of each of `rows` and its `count` nearest files, in order."""

        def process_batch(batch: Sequence[int]) -> list[Result]:
            vectors = np.stack([self._pictures[row]["vector"] for row in batch])
            return list(map(function, batch, search_batch(gallery, vectors, count, 1), strict=True))

        batches = batched(rows, QUERY_BATCH_SIZE, strict=False)
        with ThreadPoolExecutor(self._jobs) as executor:
            for results in executor.map(process_batch, batches, buffersize=2 * self._jobs):
                yield from results
                self._done_count += len(results)
                if self._progress:
                    self._progress(self._done_count, self._total_count)


def _group_duplicates(
    method: Method, files: Files, lead_hotels: Sequence[str | None], duplicate_lists: Iterable[list[int]]
) -> dict[int, list[int]]:
    """Return the files of each view, by the index of its first file, the leader."""
    views: dict[int, list[int]] = {}
    leaders: dict[int, int] = {}
    view_hotels = list(lead_hotels)
    burst_leaders: list[int] = []  # They have more copies than neighbours, and so may not be among a copy's neighbours.

    def can_join(index: int, leader: int) -> bool:
        # Only a duplicate of the leader itself counts, so that small changes do not add up along a chain.
        is_duplicate = method.is_duplicate(files[index][0]["vector"], files[leader][0]["vector"])
        return bool(is_duplicate) and len({lead_hotels[index], view_hotels[leader]} - {None}) < 2

    for index, duplicates in enumerate(duplicate_lists):
        is_burst = len(duplicates) == DUPLICATE_NEIGHBOUR_COUNT
        choices = [*(leaders[other] for other in duplicates if other in leaders), *(burst_leaders if is_burst else ())]
        leader = leaders[index] = next((choice for choice in choices if can_join(index, choice)), index)
        view_hotels[leader] = view_hotels[leader] or lead_hotels[index]
        views.setdefault(leader, []).append(index)
        if is_burst and leader == index:
            burst_leaders.append(index)
    return views


class _AverageLinkage:
    """Agglomerative clustering of views. A pair that was never compared counts as 0, so one link cannot join two sets.

    Strong leads overrule it: a gallery can join two views that share nothing, and tell two look-alikes apart.
    """

    def __init__(self, views: dict[int, list[int]], lead_hotels: Sequence[str | None], links: Links) -> None:
        self._views, self._links = views, links
        self._members = {leader: [leader] for leader in views}  # The views of each cluster, by its key.
        self._parents = {index: leader for leader, view in views.items() for index in view}
        self._hotels = {
            leader: next(filter(None, (lead_hotels[index] for index in view)), None) for leader, view in views.items()
        }
        self._reasons: dict[int, set[GroupReason]] = {
            leader: {"near_duplicate"} if len(view) > 1 else set() for leader, view in views.items()
        }

    def merge_by_lead(self) -> None:
        first_keys: dict[str, int] = {}
        for key, hotel in self._hotels.items():
            if hotel and first_keys.setdefault(hotel, key) != key:
                self._merge_clusters(first_keys[hotel], key, "same_lead")

    def merge_by_affinity(self) -> None:
        pairs = ((first, second) for first in self._members for second in self._links[first] if first < second)
        queue = [(-self._compute_affinity(*pair), *pair) for pair in pairs]
        heapq.heapify(queue)
        while queue and -queue[0][0] > MIN_AFFINITY:
            negated_affinity, first, second = heapq.heappop(queue)
            is_current = first in self._members and second in self._members  # An earlier merge may have outdated it.
            if is_current and self._compute_affinity(first, second) == -negated_affinity:
                self._merge_clusters(first, second, "visual_similarity")
                for other in self._links[first]:
                    heapq.heappush(queue, (-self._compute_affinity(first, other), min(first, other), max(first, other)))

    def merge_visits(self, file_pairs: Iterable[tuple[int, int]]) -> None:
        for pair in file_pairs:
            first, second = sorted(map(self._find_cluster, pair))
            if first != second and not (self._hotels[first] and self._hotels[second]):
                self._merge_clusters(first, second, "capture_time_and_camera")

    def build_clusters(self) -> Iterator[Cluster]:
        for key, leaders in self._members.items():
            yield Cluster([self._views[leader] for leader in sorted(leaders)], self._reasons[key])

    def _compute_affinity(self, first: int, second: int) -> float:
        if self._hotels[first] and self._hotels[second]:
            return 0
        smaller_size, larger_size = sorted((len(self._members[first]), len(self._members[second])))
        return self._links[first][second] / (smaller_size * min(larger_size, MAX_LINKAGE_SIZE))

    def _find_cluster(self, index: int) -> int:
        while (parent := self._parents[index]) != index:
            self._parents[index] = self._parents[parent]  # Path halving.
            index = self._parents[parent]
        return index

    def _merge_clusters(self, kept: int, removed: int, reason: GroupReason) -> None:
        self._members[kept] += self._members.pop(removed)
        self._reasons[kept] |= {reason, *self._reasons.pop(removed)}
        self._hotels[kept] = self._hotels[kept] or self._hotels[removed]
        self._parents[removed] = kept
        links = self._links
        for other, total in links.pop(removed, {}).items():
            del links[other][removed]
            if other != kept:
                links[kept][other] = links[other][kept] = links[kept].get(other, 0) + total
