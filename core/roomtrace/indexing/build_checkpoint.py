"""Describe the photographs of a source in worker processes, into a checkpoint that survives a killed process."""

import uuid
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import batched
from typing import NamedTuple

import msgspec

from roomtrace.dataset.directory_scan import Photograph
from roomtrace.execution.worker_pool import ProgressCallback, WorkerPool, compute_timeout
from roomtrace.index.shard import ShardRow
from roomtrace.indexing.index_worker import IndexWorker, PhotographBatch, WorkerSettings
from roomtrace.indexing.source import PhotographSource
from roomtrace.records.base import escape_surrogates
from roomtrace.utils.checkpoint_store import CheckpointStore

MAX_BATCH_SIZE = 16
MIN_BATCHES_PER_WORKER = 8  # So that the workers finish at about the same time.


class ExecutionOptions(NamedTuple):
    jobs: int | None = None
    scheduler: str | None = None
    progress: ProgressCallback | None = None


class BuildCheckpoint:
    def __init__(self, store: CheckpointStore, source: PhotographSource, parameters: object) -> None:
        """`parameters` is everything else that the rows depend on. Rows saved under other parameters are erased."""
        self._store, self._source = store, source
        fingerprint = msgspec.json.encode((escape_surrogates(str(source.directory)), parameters), order="deterministic")
        if store.execute_query("SELECT fingerprint FROM task") != [(fingerprint,)]:
            # The rows may hold thumbnails that the new parameters forbid, so no free page may keep them.
            for statement in "DELETE FROM rows", "DELETE FROM task", "VACUUM", "PRAGMA wal_checkpoint(TRUNCATE)":
                store.execute_query(statement)
            store.execute_query("INSERT INTO task VALUES (?)", fingerprint)
        for path in store.directory.iterdir():
            if not path.name.startswith("work.db"):
                path.unlink()

    def describe_photographs(self, settings: WorkerSettings, options: ExecutionOptions) -> None:
        """Save a result for each photograph that has no current row. Excluded photographs are tried again."""
        source = self._source
        stamps = dict(self._store.execute_query("SELECT path, stamp FROM rows WHERE typeof(result) = 'blob'"))
        pending = [
            photograph
            for photograph in source.photographs
            if not stamps or stamps.get(escape_surrogates(photograph.path)) != source.loader.get_stamp(photograph)
        ]
        done_count = len(source.photographs) - len(pending)
        shared_paths = [*source.shared_paths, self._store.directory]
        with WorkerPool(
            partial(IndexWorker, settings, source.loader), options.jobs, options.scheduler, shared_paths
        ) as pool:
            batch_size = max(1, min(MAX_BATCH_SIZE, len(pending) // (MIN_BATCHES_PER_WORKER * len(pool.workers))))
            for saved_count in self._process_photographs(pool, pending, batch_size):
                done_count += saved_count
                if options.progress:
                    options.progress(done_count, len(source.photographs))

    def iter_results(self) -> Iterator[tuple[Photograph, ShardRow | str | None]]:
        """Yield each photograph with its decoded `RowResult`."""
        decoder = msgspec.msgpack.Decoder(ShardRow)
        for photograph in self._source.photographs:
            path = escape_surrogates(photograph.path)
            [(result,)] = self._store.execute_query("SELECT result FROM rows WHERE path = ?", path)
            yield photograph, decoder.decode(result) if isinstance(result, bytes) else result

    def _process_photographs(
        self, pool: WorkerPool[IndexWorker], photographs: Sequence[Photograph], batch_size: int
    ) -> Iterator[int]:
        """Save the results of `photographs`, and yield the number saved after each batch."""
        batches = [
            PhotographBatch(members, self._store.directory / uuid.uuid4().hex)
            for members in batched(photographs, batch_size, strict=False)
        ]
        suspects: list[Photograph] = []
        for batch, error in pool.map_tasks(IndexWorker.process_batch, batches, _compute_batch_timeout):
            if error and len(batch.photographs) > 1:  # One of them crashed the worker or timed out.
                suspects += batch.photographs
                continue
            results = [("", str(error))] if error else msgspec.msgpack.decode(batch.output_path.read_bytes())
            batch.output_path.unlink(missing_ok=True)
            rows = [
                (escape_surrogates(photograph.path), *result)
                for photograph, result in zip(batch.photographs, results, strict=True)
            ]
            self._store.execute_batch("INSERT OR REPLACE INTO rows VALUES (?, ?, ?)", rows)
            yield len(rows)
        if suspects:
            yield from self._process_photographs(pool, suspects, 1)


def _compute_batch_timeout(batch: PhotographBatch) -> float:
    return compute_timeout(sum(photograph.size for photograph in batch.photographs))
