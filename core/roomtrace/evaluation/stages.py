"""Running the stages of an evaluation on a worker pool, each with its own progress display."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from roomtrace.errors import Unreadable
from roomtrace.execution.worker_pool import ProgressCallback, WorkerPool

TASK_TIMEOUT_SECONDS = 600

ProgressFactory = Callable[[str], AbstractContextManager[ProgressCallback | None]]
"""Given the name of a stage, returns a context manager that yields its progress callback."""


def hide_progress(stage_name: str) -> AbstractContextManager[None]:
    return nullcontext()


@dataclass(frozen=True)
class StageRunner:
    jobs: int | None
    show_progress: ProgressFactory = hide_progress

    def run_stage[Handler, Task, Result](
        self,
        name: str,
        handler_factory: Callable[[], Handler],
        function: Callable[[Handler, Task], Result],
        tasks: Sequence[Task],
    ) -> list[Result | Unreadable]:
        """Return the result of each of `tasks`, in order. The parameters are those of `WorkerPool.map_tasks`."""
        if not tasks:
            return []
        with self.show_progress(name) as progress, WorkerPool(handler_factory, self.jobs) as pool:
            return [result for _, result in pool.map_tasks(function, tasks, TASK_TIMEOUT_SECONDS, progress)]
