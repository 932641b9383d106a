"""A pool that dispatches tasks to worker processes."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Self

from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.execution.dask_worker import DaskSession
from roomtrace.execution.process_worker import STOPPED_MESSAGE, ProcessWorker, Worker

ProgressCallback = Callable[[int, int], None]
"""Called with the number of completed tasks and the number known so far, from any thread."""

DEFAULT_TIMEOUT_SECONDS = 60.0
BUFFERED_RESULTS_PER_WORKER = 64
POLL_SECONDS = 0.5  # Windows delivers Ctrl-C only between waits.


def compute_timeout(size_bytes: int, base_timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS) -> float:
    """Return `base_timeout_seconds` plus one second per 2 MB of `size_bytes`."""
    return base_timeout_seconds + size_bytes / 2e6


def get_job_count(jobs: int | None) -> int:
    """Return `jobs`, or for None the number of usable cores. Raises `RoomtraceError` if `jobs` is below 1."""
    if jobs is not None and jobs < 1:
        raise RoomtraceError(f"jobs={jobs} is invalid; expected 1 or more.")
    return jobs or os.process_cpu_count() or 1


class WorkerPool[Handler]:
    """Worker processes that each hold one `handler_factory()`, and a thread for each that feeds it from one queue.

    `handler_factory` must be picklable. `jobs` is the number of local processes, one per core by default. With the
    address of a `scheduler`, the workers are a Dask cluster's, and each must see all of `shared_paths`.
    """

    def __init__(
        self,
        handler_factory: Callable[[], Handler],
        jobs: int | None = None,
        scheduler: str | None = None,
        shared_paths: Sequence[Path] = (),
    ) -> None:
        job_count = get_job_count(jobs)
        self._queue: deque[Callable[[Worker[Handler]], None]] = deque()
        self._pending_count = 0
        self._error: BaseException | None = None
        self._closed = False
        lock = threading.Lock()
        self._task_queued, self._state_changed = threading.Condition(lock), threading.Condition(lock)
        self.workers: Sequence[Worker[Handler]] = (
            DaskSession(scheduler, handler_factory, shared_paths).workers
            if scheduler
            else [ProcessWorker(handler_factory) for _ in range(job_count)]
        )
        self._threads = [
            threading.Thread(target=self._consume_queue, args=[worker], daemon=True) for worker in self.workers
        ]
        for thread in self._threads:
            thread.start()

    def map_tasks[Task, Result](
        self,
        function: Callable[[Handler, Task], Result],
        tasks: Sequence[Task],
        timeout_seconds: float | Callable[[Task], float] = DEFAULT_TIMEOUT_SECONDS,
        progress: ProgressCallback | None = None,
    ) -> Iterator[tuple[Task, Result | Unreadable]]:
        """Yield each of `tasks`, in order, with `function(handler, task)` or the `Unreadable` that it ended in.

        `function` must be picklable, as an unbound method is. `timeout_seconds` is a number, or a function of the
        task. A crash or a timeout is retried once. `RoomtraceError` and `SystemFaultError` stop the pool and are
        raised. Only a bounded number of results is computed ahead of the consumer.
        """
        results: dict[int, Result | Unreadable] = {}

        def run_task(index: int, worker: Worker[Handler]) -> None:
            task = tasks[index]
            timeout = timeout_seconds(task) if callable(timeout_seconds) else timeout_seconds
            result: Result | Unreadable
            try:
                result = worker.call_function(function, task, timeout_seconds=timeout)
            except Unreadable as error:
                result = error
            with self._state_changed:
                results[index] = result
                self._state_changed.notify_all()

        buffer_size = BUFFERED_RESULTS_PER_WORKER * len(self.workers)
        self.submit_callbacks([partial(run_task, index) for index in range(min(buffer_size, len(tasks)))])
        for index, task in enumerate(tasks):
            self._wait_until(partial(results.__contains__, index))
            if index + buffer_size < len(tasks):
                self.submit_callbacks([partial(run_task, index + buffer_size)])
            if progress:
                progress(index + 1, len(tasks))
            yield task, results.pop(index)

    def submit_callbacks(self, callbacks: Sequence[Callable[[Worker[Handler]], None]], first: bool = False) -> None:
        """Queue `callbacks`, at the front if `first` is set, or raise the exception that has stopped the pool.

        Each runs on a pool thread with a worker to itself, for work that takes several calls on one handler.
        """
        with self._task_queued:
            if self._error:
                raise self._error
            self._queue.extendleft(reversed(callbacks)) if first else self._queue.extend(callbacks)
            self._pending_count += len(callbacks)
            self._task_queued.notify(len(callbacks))

    def wait_until_idle(self) -> None:
        """Return when every queued callback has ended, or raise the first exception of one."""
        self._wait_until(lambda: not self._pending_count)

    def close(self) -> None:
        """Kill the workers at once, and drop unfinished tasks."""
        with self._task_queued:
            self._closed = True
            self._task_queued.notify_all()
        for worker in self.workers:
            worker.close()
        for thread in self._threads:
            thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait_until(self, predicate: Callable[[], bool]) -> None:
        with self._state_changed:
            while not self._error and not predicate():
                if self._closed:
                    raise RoomtraceError(STOPPED_MESSAGE)
                self._state_changed.wait(POLL_SECONDS)
            if self._error:
                raise self._error

    def _consume_queue(self, worker: Worker[Handler]) -> None:
        while True:
            with self._task_queued:
                self._task_queued.wait_for(lambda: self._queue or self._closed)
                if self._closed or self._error:
                    return
                callback = self._queue.popleft()
            try:
                callback(worker)
            except BaseException as error:
                if not self._closed:
                    self._error = self._error or error
            with self._state_changed:
                self._pending_count -= 1
                if not self._pending_count or self._error:
                    self._state_changed.notify_all()
