"""Revisions that describe no photographs: removing rows, and storing the result of tuning."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from roomtrace.errors import RoomtraceError
from roomtrace.index.manifest import Tuning
from roomtrace.index.reader import Index
from roomtrace.index.writer import commit_revision, derive_contents, lock_index, store_array, store_shard
from roomtrace.records.provenance import Calibration
from roomtrace.retrieval.quantization import Vectors, pack_vectors


def remove_from_index(index: Path, *, hotels: Iterable[str] = (), photographs: Iterable[str] = ()) -> Index:
    """Stop searching `hotels`, given by id, and `photographs`, given by SHA-256. Earlier revisions still hold them."""
    index, hotel_ids = Index(index).path, set(hotels)
    with lock_index(index):
        parent = Index(index, check=False)
        gallery = parent.gallery
        hotel_indices = {hotel.id: hotel_index for hotel_index, hotel in enumerate(gallery.hotels)}
        active_mask = gallery.active_mask.copy()
        for hotel_id in sorted(hotel_ids):
            if hotel_id not in hotel_indices or hotel_id in parent.removed_hotel_ids:
                raise RoomtraceError(f"The index {index} has no hotel {hotel_id!r}.")
            active_mask[gallery.get_hotel_rows(np.array([hotel_indices[hotel_id]]))] = False
        for sha256 in photographs:
            if not re.fullmatch("[0-9a-fA-F]{64}", sha256) or not (rows := parent.find_rows(sha256.lower())):
                raise RoomtraceError(f"The index {index} has no photograph with the SHA-256 {sha256}.")
            active_mask[list(rows)] = False
        if not active_mask.any():
            raise RoomtraceError(f"That would leave the index {index} empty. Delete its directory instead.")
        contents = replace(
            derive_contents(parent),
            removed=store_array(index, "removed", np.flatnonzero(~active_mask).astype(np.int64)),
            removed_hotels=tuple(sorted(parent.removed_hotel_ids | hotel_ids)),
        )
        return commit_revision(index, contents, parent.manifest.galleries)


def commit_tuning(
    index: Index, metric: Vectors | None, calibration: Calibration | None, record: dict[str, Any]
) -> Index:
    """Commit a revision whose stored vectors are multiplied by `metric` and whose leads follow `calibration`.

    None keeps the current value. `record` holds the measurements. Raises `RoomtraceError` if `index` is no longer the
    newest revision.
    """
    with lock_index(index.path):
        if Index(index.path, check=False).digest != index.digest:
            raise RoomtraceError(f"The index {index.path} changed during tuning. Tune it again.")
        contents, gallery = derive_contents(index), index.gallery
        tuning = contents.tuning or Tuning(None, (), None, {})
        tuning = replace(tuning, calibration=calibration or tuning.calibration, record=record)
        if metric is not None:
            vectors = tuple(store_shard(index.path, pack_vectors(block["vector"] @ metric)) for block in gallery.blocks)
            combined_metric = (metric if gallery.metric is None else gallery.metric @ metric).astype(np.float32)
            tuning = replace(tuning, metric=store_array(index.path, "metric", combined_metric), vectors=vectors)
        return commit_revision(index.path, replace(contents, tuning=tuning), index.manifest.galleries)
