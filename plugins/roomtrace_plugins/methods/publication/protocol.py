"""The protocol of Herrmann, Bamigbade, Sheppard and Scanlon, on any gallery.

Each of three runs samples 100 hotels, holds out one photograph of each as its query, and ranks the hotels by `paper`.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from roomtrace import Description, Gallery, Method, RoomtraceError, Unreadable, decode_frame, extract_views, open_path
from roomtrace.evaluation import StageRunner, compute_signature, is_same_photograph

PALETTE_SIZES = (1, 2, 5, 10, 20)
HOTEL_COUNT, RUN_COUNT = 100, 3


class Selection(NamedTuple):
    rooms_only: bool
    pool_size: int | None = None  # Exactly so many photographs for each hotel. None: all that it has.


SELECTIONS = {"unclean": Selection(False), "clean": Selection(True), "three": Selection(True, 3)}


@dataclass(frozen=True)
class DescribedPhotograph:
    path: str  # Relative to the gallery.
    descriptions: Mapping[int, Description]  # By palette size.
    is_room: bool
    copy_paths: frozenset[str]  # Its own path, and those of its copies among its hotel's photographs.


class HotelSample(NamedTuple):
    """One hotel's photographs in one run."""

    hotel_id: str
    query: DescribedPhotograph
    pool: Sequence[DescribedPhotograph]


@dataclass(frozen=True)
class ProtocolRun:
    samples: Sequence[HotelSample]
    ranks: Mapping[int, list[int]]  # By palette size: the rank of each sample for its own query.
    first_indices: Mapping[int, list[int]]  # By palette size: the sample that each query ranked first.


def run_protocol(
    gallery: Path, hotel_ids: Mapping[str, str], method: Method, stages: StageRunner
) -> dict[str, list[ProtocolRun]]:
    """Return the runs of each selection that the gallery has two hotels for. With fewer than 100, a run takes all."""
    methods = {  # Only the first also runs the room filter.
        size: type(method)(replace(method.options, colours=size, clean=size == PALETTE_SIZES[0]), method.files)
        for size in PALETTE_SIZES
    }
    sampler = _HotelSampler(hotel_ids, partial(_PaletteWorker, gallery, methods), stages)
    samples = {
        name: [sampler.sample_hotels(selection, seed) for seed in range(RUN_COUNT)]
        for name, selection in SELECTIONS.items()
    }
    runs = {name: [_rank_samples(run, methods) for run in runs] for name, runs in samples.items() if len(runs[0]) > 1}
    if not runs:
        raise RoomtraceError(f"The protocol needs two hotels with two different photographs each; {gallery} has fewer.")
    return runs


class _HotelSampler:
    """Samples hotels from a gallery of any size. Only the sampled ones are described, and each just once."""

    def __init__(
        self, hotel_ids: Mapping[str, str], worker_factory: Callable[[], _PaletteWorker], stages: StageRunner
    ) -> None:
        self._worker_factory, self._stages = worker_factory, stages
        self._described: dict[str, list[DescribedPhotograph]] = {}
        self._paths = defaultdict(list)
        for path, hotel_id in hotel_ids.items():
            self._paths[hotel_id].append(path)

    def sample_hotels(self, selection: Selection, seed: int) -> list[HotelSample]:
        rng = np.random.default_rng(seed)
        shuffled = rng.permutation(sorted(self._paths)).tolist()
        pending = [hotel_id for hotel_id in shuffled if len(self._paths[hotel_id]) > (selection.pool_size or 1)]
        samples: list[HotelSample] = []
        while pending and (missing_count := HOTEL_COUNT - len(samples)):
            batch, pending = pending[:missing_count], pending[missing_count:]
            self._describe_hotels([hotel_id for hotel_id in batch if hotel_id not in self._described])
            samples += filter(None, (self._sample_photographs(hotel_id, selection, rng) for hotel_id in batch))
        return samples

    def _describe_hotels(self, hotel_ids: Sequence[str]) -> None:
        tasks = [self._paths[hotel_id] for hotel_id in hotel_ids]
        results = self._stages.run_stage("Palettes", self._worker_factory, _PaletteWorker.describe_hotel, tasks)
        for hotel_id, result in zip(hotel_ids, results, strict=True):
            self._described[hotel_id] = [] if isinstance(result, Unreadable) else result

    def _sample_photographs(self, hotel_id: str, selection: Selection, rng: np.random.Generator) -> HotelSample | None:
        photographs = self._described[hotel_id]
        shuffled = [photographs[index] for index in rng.permutation(len(photographs)).tolist()]
        eligible = [photograph for photograph in shuffled if photograph.is_room or not selection.rooms_only]
        for query in eligible:
            pool = [photograph for photograph in eligible if photograph.path not in query.copy_paths]
            if len(pool) >= (selection.pool_size or 1):
                return HotelSample(hotel_id, query, pool[: selection.pool_size])
        return None


def _rank_samples(samples: Sequence[HotelSample], methods: Mapping[int, Method]) -> ProtocolRun:
    ranks, first_indices = {}, {}
    labels = [f"{index:03}" for index, sample in enumerate(samples) for _ in sample.pool]
    for size, method in methods.items():
        codes = [photograph.descriptions[size].codes for sample in samples for photograph in sample.pool]
        gallery = Gallery.from_codes(labels, codes)
        rankings = (method.rank(sample.query.descriptions[size], gallery, len(samples)) for sample in samples)
        orders = [[match.hotel for match in ranking] for ranking in rankings]
        ranks[size] = [order.index(index) + 1 for index, order in enumerate(orders)]
        first_indices[size] = [order[0] for order in orders]
    return ProtocolRun(samples, ranks, first_indices)


class _PaletteWorker:
    """The handler in a worker process."""

    def __init__(self, gallery: Path, methods: Mapping[int, Method]) -> None:
        self._gallery, self._methods = gallery, methods

    def describe_hotel(self, paths: Sequence[str]) -> list[DescribedPhotograph]:
        """Describe those of one hotel's photographs that can be decoded."""
        descriptions, signatures = {}, {}
        for path in paths:
            try:
                with open_path(self._gallery / path) as content:
                    picture = decode_frame(content, None, None)
            except Unreadable:
                continue
            by_size = {
                size: extract_views(method, picture, "gallery", force=True).views[0].description
                for size, method in self._methods.items()
            }
            if by_size[PALETTE_SIZES[0]].codes:
                descriptions[path], signatures[path] = by_size, compute_signature(picture.image)

        def find_copies(path: str) -> frozenset[str]:
            copies = (other for other in signatures if is_same_photograph(signatures[path], signatures[other]))
            return frozenset({path, *copies})

        return [
            DescribedPhotograph(path, by_size, by_size[PALETTE_SIZES[0]].not_a_room is None, find_copies(path))
            for path, by_size in descriptions.items()
        ]
