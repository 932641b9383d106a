"""A child process that holds one handler object and runs calls on it, so that a crash or a hang costs one call.

The child is a fresh interpreter on pipes. Unlike `multiprocessing`, it never imports the caller's script again.
"""

import json
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Protocol, cast

from roomtrace.errors import RoomtraceError, SystemFaultError, Unreadable
from roomtrace.execution.process_limits import JobObject

SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
WATCHDOG_EXIT_STATUS = 1  # What `faulthandler.dump_traceback_later(exit=True)` exits with.
STOPPED_MESSAGE = "The run was stopped."

logger = logging.getLogger(__name__)


class Worker[Handler](Protocol):
    def call_function[*Arguments, Result](
        self, function: Callable[[Handler, *Arguments], Result], *arguments: *Arguments, timeout_seconds: float
    ) -> Result:
        """Return `function(handler, *arguments)`, computed in the worker. All of them must be picklable.

        Raises `RoomtraceError` and `SystemFaultError` as they are, and any other failure as `Unreadable`.
        """

    def close(self) -> None: ...


class _ProcessLostError(Unreadable):
    """The child crashed or timed out."""


class ProcessWorker[Handler]:
    """A `Worker` on this machine. Its process starts at the first call, and again after a crash.

    Call it from one long-lived thread: on Linux the process is killed when the thread that started it ends.
    """

    def __init__(self, handler_factory: Callable[[], Handler]) -> None:
        self._handler_factory = handler_factory
        self._process: subprocess.Popen[bytes] | None = None
        self._job_object = JobObject()
        self._closed = False

    def call_function[*Arguments, Result](
        self, function: Callable[[Handler, *Arguments], Result], *arguments: *Arguments, timeout_seconds: float
    ) -> Result:
        """A crash or a timeout is retried once, because a suspended or overloaded machine causes them too."""
        request = function, arguments, timeout_seconds
        try:
            response = self._send_request(self._process or self._start_process(), request, timeout_seconds)
        except _ProcessLostError as error:
            logger.debug("Retrying a task, because %s.", error)
            response = self._send_request(self._start_process(), request, timeout_seconds)
        return cast(Result, response)

    def close(self) -> None:
        """Kill the process. A call in progress on another thread raises `RoomtraceError`."""
        self._closed = True
        if process := self._process:
            process.kill()
            process.wait()
        self._job_object.close()

    def _start_process(self) -> subprocess.Popen[bytes]:
        if self._closed:
            raise RoomtraceError(STOPPED_MESSAGE)
        code = (
            "from roomtrace.execution.worker_main import serve_requests; "
            f"serve_requests({self._job_object.name!r}, {logger.getEffectiveLevel()})"
        )
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", code],  # -P: the working directory may be evidence, so import nothing from it.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | SINGLE_THREAD_ENVIRONMENT,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # Windows then sends it no Ctrl-C.
        )
        threading.Thread(target=_forward_log_records, args=[process.stderr], daemon=True).start()
        if self._closed:  # `close` ran before `_process` was set.
            process.kill()
        try:
            self._send_request(process, self._handler_factory, float("inf"))
        except _ProcessLostError as error:
            raise SystemFaultError(f"A worker process ended while it started (exit status {process.wait()})") from error
        except Exception as error:
            self._stop_process(process)
            if isinstance(error, RoomtraceError):
                raise
            error_type = RoomtraceError if isinstance(error, Unreadable) else SystemFaultError
            raise error_type(f"A worker process could not start: {error}") from error
        return process

    def _stop_process(self, process: subprocess.Popen[bytes]) -> int:
        self._process = None
        process.kill()
        for pipe in filter(None, (process.stdin, process.stdout)):
            with suppress(OSError):
                pipe.close()
        return process.wait()

    def _send_request(self, process: subprocess.Popen[bytes], request: object, timeout_seconds: float) -> Any:
        assert process.stdin and process.stdout
        start_time = time.monotonic()
        try:
            pickle.dump(request, process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            response = pickle.load(process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            with suppress(subprocess.TimeoutExpired):  # Its pipes close just before its exit status is known.
                process.wait(timeout=5)
            exit_status = self._stop_process(process)
            if self._closed:
                raise RoomtraceError(STOPPED_MESSAGE) from None
            if exit_status == WATCHDOG_EXIT_STATUS and time.monotonic() - start_time >= timeout_seconds:
                message = f"reading it did not end within {timeout_seconds:.0f} seconds"
                raise _ProcessLostError(message, reason_code="timeout") from None
            message = f"the process that read it crashed or ran out of memory (exit status {exit_status})"
            raise _ProcessLostError(message, reason_code="crash") from None
        if isinstance(response, Exception):
            raise response
        return response


def _forward_log_records(pipe: IO[bytes]) -> None:
    """Log a child's records in this process. A line that is not JSON belongs to the traceback of a crash."""
    with pipe:
        for line in pipe:
            try:
                name, level, message = json.loads(line)
            except ValueError, TypeError:
                name, level, message = __name__, logging.DEBUG, line.decode(errors="backslashreplace").rstrip()
            logging.getLogger(name).log(level, "%s", message)
