import operator
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from roomtrace import RoomtraceError, SystemFaultError, Unreadable, WorkerPool
from roomtrace.execution.process_limits import MEMORY_LIMIT_BYTES

HANGING_PARENT_SCRIPT = """
import operator, signal, sys
from functools import partial
from roomtrace import WorkerPool

signal.signal(signal.SIGINT, signal.default_int_handler)
# The worker writes its process id, and then hangs in C code that holds the GIL.
task = "import os, pathlib, re; pathlib.Path('pid').write_text(str(os.getpid())); re.match('(a+)+b', 'a' * 99)"
with WorkerPool(partial(partial, exec), jobs=1) as pool:
    list(pool.map_tasks(operator.call, [task], 600))
"""


@pytest.fixture(scope="module")
def pool():
    """A pool whose handler is `eval`, so that a task is an expression."""
    with WorkerPool(partial(partial, eval), jobs=2) as pool:
        yield pool


def evaluate_expressions(pool, *expressions, timeout_seconds=60):
    return [result for _, result in pool.map_tasks(operator.call, expressions, timeout_seconds)]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_results_come_in_task_order_with_progress(pool):
    tasks, updates = [f"{index} * 2" for index in range(300)], []
    results = list(pool.map_tasks(operator.call, tasks, progress=lambda *update: updates.append(update)))
    assert results == [(task, index * 2) for index, task in enumerate(tasks)]
    assert (updates[0], updates[-1]) == ((1, 300), (300, 300))


def test_an_exception_or_a_crash_costs_one_task(pool):
    error, crash, value = evaluate_expressions(pool, "1 / 0", "__import__('os')._exit(7)", "'next'")
    assert (type(error), str(error)) == (Unreadable, "ZeroDivisionError: division by zero")
    assert (crash.reason_code, value) == ("crash", "next")
    assert str(crash).endswith("(exit status 7)")


def test_a_task_that_reports_progress_outlasts_its_timeout(pool):
    sleep = "__import__('time').sleep(0.3)"
    silent = f"[{sleep} for _ in range(50)]"
    reporting = f"len([({sleep}, __import__('roomtrace').restart_timeout()) for _ in range(10)])"
    timeout, count = evaluate_expressions(pool, silent, reporting, timeout_seconds=2)
    assert (timeout.reason_code, count) == ("timeout", 10)


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS enforces no memory limit")
def test_a_worker_cannot_allocate_past_its_memory_limit(pool, need):
    need(sys.platform != "win32" or not os.environ.get("WINEPREFIX"), "Windows itself: Wine enforces no job limits")
    [result] = evaluate_expressions(pool, f"len(bytes({MEMORY_LIMIT_BYTES + 1}))")
    assert str(result) == "reading it ran out of memory"


def test_a_fault_of_the_system_stops_the_pool(tmp_path):
    with WorkerPool(partial(Path, tmp_path), jobs=1) as pool, pytest.raises(SystemFaultError, match="FileNotFound"):
        list(pool.map_tasks(Path.rename, [tmp_path.parent / "missing" / "target"]))


def test_a_handler_that_cannot_be_built_is_an_error_and_no_result():
    with WorkerPool(partial(int, "x"), jobs=1) as pool, pytest.raises(RoomtraceError, match="could not start"):
        list(pool.map_tasks(operator.add, [1]))


@pytest.mark.parametrize("stop", ["kill", "interrupt"])
def test_no_worker_outlives_its_parent(tmp_path, stop):
    if stop == "interrupt" and os.name == "nt":
        pytest.skip("Windows cannot send Ctrl-C to one process")
    command, pid_path = [sys.executable, "-c", HANGING_PARENT_SCRIPT], tmp_path / "pid"
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as parent:
        wait_until(lambda: pid_path.exists() and pid_path.read_text())
        parent.kill() if stop == "kill" else parent.send_signal(signal.SIGINT)
    wait_until(lambda: not is_running(int(pid_path.read_text())))
