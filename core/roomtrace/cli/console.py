"""Console output: results go to standard output, progress and messages to standard error."""

import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

    from roomtrace.execution.worker_pool import ProgressCallback

PROGRESS_LINE_INTERVAL_SECONDS = 10  # When standard error is not a terminal.
REDIRECTED_TABLE_WIDTH = 200
CONTROL_CHARACTER_PATTERN = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def print_stderr(message: str) -> None:
    print(escape_control_characters(message), file=sys.stderr, flush=True)


def escape_control_characters(text: str) -> str:
    """Escape the control and bidirectional characters with which a file name could manipulate the terminal."""
    return CONTROL_CHARACTER_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


class _ProgressBars:
    """A bar for each stage, from its first update. For a terminal."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._progress: Progress = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task_ids: dict[str, TaskID] = {}

    def update_stage(self, name: str, done_count: int, total_count: int) -> None:
        if name not in self._task_ids:
            self._progress.start()
            self._task_ids[name] = self._progress.add_task(name, total=total_count, completed=done_count)
        self._progress.update(self._task_ids[name], completed=done_count, total=total_count)

    def close(self) -> None:
        if self._task_ids:
            self._progress.stop()


class _ProgressLines:
    """An occasional line for the current stage, and one at its end. For a file or a pipe."""

    def __init__(self) -> None:
        self._stage_name = self._unprinted_line = ""
        self._print_time = time.monotonic()

    def update_stage(self, name: str, done_count: int, total_count: int) -> None:
        if name != self._stage_name:
            self.close()
        self._stage_name, self._unprinted_line = name, f"{name}: {done_count}/{total_count}"
        if time.monotonic() - self._print_time >= PROGRESS_LINE_INTERVAL_SECONDS:
            self.close()

    def close(self) -> None:
        if self._unprinted_line:
            print_stderr(self._unprinted_line)
        self._unprinted_line, self._print_time = "", time.monotonic()


@contextmanager
def show_stages(*names: str) -> Iterator[list[ProgressCallback]]:
    """Yield a thread-safe progress callback for each of the stages `names`. A stage appears at its first call."""
    display, lock = _ProgressBars() if sys.stderr.isatty() else _ProgressLines(), threading.Lock()

    def update_stage(name: str, done_count: int, total_count: int) -> None:
        with lock:
            display.update_stage(name, done_count, total_count)

    try:
        try:
            yield [partial(update_stage, name) for name in names]
        finally:
            display.close()
    except KeyboardInterrupt:
        print_stderr("Stopped. Repeat the command to resume.")
        raise


@contextmanager
def show_progress(name: str) -> Iterator[ProgressCallback]:
    """Yield the progress callback of a single stage."""
    with show_stages(name) as (callback,):
        yield callback


def show_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(
        *(Column(header, overflow="fold") for header in headers), box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False
    )
    for row in rows:
        table.add_row(*(Text(escape_control_characters(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else REDIRECTED_TABLE_WIDTH).print(table)
