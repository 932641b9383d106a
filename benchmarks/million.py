"""Build a synthetic index of a million photographs, and time its searches. `benchmarks.speed` runs both steps.

    python -m benchmarks.million build SCENE_INDEX HOTELS.csv OUTPUT_DIRECTORY ROW_COUNT
    python -m benchmarks.million search INDEX QUERIES TRUTH.csv
    python -m benchmarks.million objects INDEX QUERIES

The index measures time, memory and what the approximate search loses. It says nothing about accuracy in a real gallery.
"""

import csv
import json
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import faiss
import msgspec
import numpy as np
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from roomtrace import Analyst, Box, Index, Query, Settings, Shortlist, nearest, open_path
from roomtrace.dataset.hotel_metadata import read_hotels
from roomtrace.index.shard import (
    MAX_SHARD_ROWS,
    PHOTOGRAPH_PREFIX,
    RAGGED_PREFIX,
    pack_ragged_column,
    read_ragged_value,
    read_shard,
)
from roomtrace.index.writer import commit_revision, lock_index, store_file, store_shard
from roomtrace.retrieval.quantization import pack_vectors
from roomtrace.retrieval.search import search_batch

ROWS_PER_HOTEL = 20
REAL_WEIGHT, HOTEL_NOISE_WEIGHT, ROW_NOISE_WEIGHT = 0.3, 0.6, 0.74  # The components of a synthetic vector.
SHORTLIST_SIZE = 200  # In hotels, as `scene` requests.
PEER_NEIGHBOUR_COUNT = 400
SINGLE_QUERY_COUNT = 30
OBJECT_QUERY_COUNT = 5
CORE_COUNT = os.process_cpu_count()


def build_index(source_path, hotels_path, output_directory, row_count):
    """Write the real rows, and copies of them whose vectors are mostly noise with the real vectors' covariance."""
    source, output_directory, rng = Index(source_path), Path(output_directory), np.random.default_rng(0)
    gallery, contents = source.gallery, source.manifest.contents
    [shard] = [read_shard(source.get_file_path(stored)) for stored in contents.shards]
    vectors = gallery.get_vectors(gallery.active_rows)
    mean, synthetic_count = vectors.mean(axis=0), int(row_count) - len(vectors)
    eigenvalues, eigenvectors = np.linalg.eigh(np.cov(vectors.T))
    covariance_root = (eigenvectors * np.sqrt(eigenvalues.clip(0))).T.astype(np.float32)
    with lock_index(output_directory):
        for stored in contents.list_files():
            store_file(output_directory, stored.name.partition("-")[2], source.get_file_path(stored).read_bytes())
        shards = list(contents.shards)
        for start in range(0, synthetic_count, MAX_SHARD_ROWS):
            hotel_indices = np.arange(start, min(start + MAX_SHARD_ROWS, synthetic_count)) // ROWS_PER_HOTEL
            rows = rng.integers(len(vectors), size=len(hotel_indices))
            hotel_noise = rng.standard_normal((MAX_SHARD_ROWS // ROWS_PER_HOTEL + 2, len(mean)), np.float32)
            noise = HOTEL_NOISE_WEIGHT * hotel_noise[hotel_indices - hotel_indices[0]]
            noise += ROW_NOISE_WEIGHT * rng.standard_normal(noise.shape, np.float32)
            columns = {name: column[rows] for name, column in shard.items() if not name.startswith(RAGGED_PREFIX)}
            columns |= pack_vectors(mean + REAL_WEIGHT * (vectors[rows] - mean) + noise @ covariance_root)
            columns[PHOTOGRAPH_PREFIX + "hotel"] = (len(gallery.hotels) + hotel_indices).astype(np.int32)
            for name in "sha256", "perceptual_hash":
                columns[PHOTOGRAPH_PREFIX + name] = rng.integers(256, size=(len(rows), 32), dtype=np.uint8)
            for name in "reference", "thumbnail":
                columns |= pack_ragged_column(name, [read_ragged_value(shard, name, row) for row in rows])
            shards.append(store_shard(output_directory, columns))
        hotels = [*gallery.hotels, *read_hotels(Path(hotels_path)).hotels.values()]
        hotels_file = store_file(output_directory, "hotels.json", msgspec.json.encode(hotels))
        contents = replace(contents, hotels=hotels_file, shards=tuple(shards))
        commit_revision(output_directory, contents, source.manifest.galleries * len(shards))


@cache
def load_analyst(index_path):
    return Analyst(Settings(index=index_path))


def extract_vector(index_path, path):
    with open_path(path) as content:
        views = load_analyst(index_path).extract_views(content, Query(rank_all=True)).views
    return views[0].description.codes.get("vector")


def search_vectors(index_path, vectors):
    shortlists = search_batch(load_analyst(index_path).index.gallery, vectors, SHORTLIST_SIZE, 1)
    return [shortlist.hotels for shortlist in shortlists]


def time_call(function):
    """Return the wall-clock seconds that `function()` takes, and its result."""
    start_time = time.perf_counter()
    result = function()
    return time.perf_counter() - start_time, result


def time_searches(index_path, query_directory, truth_path):
    """Print the seconds for each query and the top-100 recall, of the first-stage search and of FAISS flat."""
    gallery, paths = load_analyst(index_path).index.gallery, sorted(Path(query_directory).rglob("*.jpg"))
    hotel_indices = {hotel.id: index for index, hotel in enumerate(gallery.hotels)}
    with Path(truth_path).open(newline="") as file:
        truth = {row["query"]: hotel_indices.get(row["hotel_id"]) for row in csv.DictReader(file)}

    # One single-threaded process for each core, as in `match`.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(CORE_COUNT, context, limit_threads) as pool:
        results = zip(paths, pool.map(partial(extract_vector, index_path), paths, chunksize=8), strict=True)
        queries = [(truth[path.stem], vector) for path, vector in results if vector is not None]
        vectors = np.stack([vector for _, vector in queries])

        def search_in_parallel():
            parts = pool.map(partial(search_vectors, index_path), np.array_split(vectors, CORE_COUNT))
            return [hotels for part in parts for hotels in part]

        search_in_parallel()  # Both sides are timed warm.
        batch_seconds, rankings = time_call(search_in_parallel)

    flat_index = faiss.IndexFlatIP(vectors.shape[1])
    for rows, _ in gallery.iter_codes("vector_scale", MAX_SHARD_ROWS):
        flat_index.add(gallery.get_vectors(rows))
    single_vectors = vectors[:SINGLE_QUERY_COUNT]
    peer_batch_seconds, _ = time_call(lambda: flat_index.search(vectors, PEER_NEIGHBOUR_COUNT))
    peer_single_seconds, _ = time_call(
        lambda: [flat_index.search(vector[None], PEER_NEIGHBOUR_COUNT) for vector in single_vectors]
    )
    with threadpool_limits(1):
        nearest(gallery, vectors[0], SHORTLIST_SIZE, 1)
        single_seconds, _ = time_call(
            lambda: [nearest(gallery, vector, SHORTLIST_SIZE, 1) for vector in single_vectors]
        )
    scores, rows = flat_index.search(vectors, 100 * ROWS_PER_HOTEL)  # Enough rows for any 100 hotels.
    peer_rankings = [Shortlist.from_scores(gallery, *pair, 100, 1).hotels for pair in zip(rows, scores, strict=True)]

    def compute_recall(hotel_lists):
        return 100 * np.mean([hotel in hotels[:100] for (hotel, _), hotels in zip(queries, hotel_lists, strict=True)])

    figures = {
        "single": [single_seconds / len(single_vectors), peer_single_seconds / len(single_vectors)],
        "batched": [batch_seconds / len(vectors), peer_batch_seconds / len(vectors)],
        "top-100": [compute_recall(rankings), compute_recall(peer_rankings)],
    }
    print(json.dumps(figures))


def limit_threads():
    threadpool_limits(1)


def time_object_searches(index_path, query_directory):
    """Print the median seconds of a warm search for the middle ninth of a picture."""
    analyst, durations = load_analyst(index_path), []
    for path in sorted(Path(query_directory).rglob("*.jpg"))[: OBJECT_QUERY_COUNT + 1]:
        with open_path(path) as content:
            finding = analyst.examine(content)
            width, height = finding.width // 3, finding.height // 3
            query = Query(region=Box(width, height, width, height))
            durations.append(time_call(partial(analyst.examine, content, query))[0])
    print(statistics.median(durations[1:]))


if __name__ == "__main__":
    {"build": build_index, "search": time_searches, "objects": time_object_searches}[sys.argv[1]](*sys.argv[2:])
