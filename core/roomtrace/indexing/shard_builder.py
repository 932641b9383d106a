"""Store described photographs as shards, with the hotel table and the list of excluded files."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

import msgspec
from msgspec.structs import replace

from roomtrace.dataset.directory_scan import Photograph
from roomtrace.index.manifest import Contents, Stored
from roomtrace.index.reader import Index
from roomtrace.index.shard import MAX_SHARD_ROWS, ShardRow, build_columns
from roomtrace.index.writer import store_file, store_shard
from roomtrace.indexing.source import PhotographSource
from roomtrace.records.base import escape_surrogates

Results = Iterable[tuple[Photograph, ShardRow | str | None]]


class ShardBuilder:
    """Extends the revision `parent`, or an empty index, with the photographs of `source`."""

    def __init__(self, index: Path, parent: Index | None, source: PhotographSource) -> None:
        self._index, self._parent, self._source_hotels = index, parent, source.hotels
        self.hotels = [self._source_hotels.get(hotel.id, hotel) for hotel in (parent.gallery.hotels if parent else ())]
        self.added_hotel_ids: set[str] = set()  # The hotels that gained a row.
        self.excluded_files = parent.load_excluded_files() if parent else {}
        self.excluded_files |= {escape_surrogates(path): reason for path, reason in source.excluded_files.items()}
        self._hotel_indices = {hotel.id: hotel_index for hotel_index, hotel in enumerate(self.hotels)}

    def store_shards(self, results: Results) -> tuple[Stored, ...]:
        metric, shards = self._parent.gallery.metric if self._parent else None, []
        for chunk in batched(self._select_rows(results), MAX_SHARD_ROWS, strict=False):
            rows, hotel_indices = zip(*chunk, strict=True)
            shards.append(store_shard(self._index, build_columns(rows, hotel_indices, metric)))
        return tuple(shards)

    def store_hotels(self) -> Stored:
        return store_file(self._index, "hotels.json", msgspec.json.encode(self.hotels))

    def count_reasons(self) -> Counter[str]:
        return Counter(self.excluded_files.values())

    def store_excluded_files(self, contents: Contents) -> Contents:
        """Return `contents` with the counts and the stored list of the excluded files."""
        listing = msgspec.json.encode(self.excluded_files, order="sorted")
        stored = store_file(self._index, "left-out.json", listing) if self.excluded_files else None
        return replace(contents, left_out=dict(sorted(self.count_reasons().items())), left_out_list=stored)

    def _select_rows(self, results: Results) -> Iterator[tuple[ShardRow, int]]:
        """Yield each row with its hotel index, except copies within one hotel, and record the exclusions."""
        seen_keys = set()
        for photograph, result in results:
            path, hotel_id = escape_surrogates(photograph.path), escape_surrogates(photograph.hotel)
            if isinstance(result, str):
                self.excluded_files[path] = result
            elif result is None:
                continue
            elif (key := (hotel_id, result.sha256, result.perceptual_hash)) in seen_keys:  # Video frames share a file.
                self.excluded_files[path] = "a copy of another photograph of its hotel"
            else:
                seen_keys.add(key)
                self.excluded_files.pop(path, None)
                yield result, self._register_hotel(hotel_id)

    def _register_hotel(self, hotel_id: str) -> int:
        self.added_hotel_ids.add(hotel_id)
        if hotel_id not in self._hotel_indices:
            self._hotel_indices[hotel_id] = len(self.hotels)
            self.hotels.append(self._source_hotels[hotel_id])
        return self._hotel_indices[hotel_id]
