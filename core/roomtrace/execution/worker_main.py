"""The main loop of a worker process. `process_worker` is the parent's side."""

import faulthandler
import json
import logging
import os
import pickle
import sys
import time
from pathlib import Path
from typing import TextIO

from roomtrace.errors import Unsupported, convert_to_file_error
from roomtrace.execution.process_limits import apply_process_limits
from roomtrace.plugin_registry import get_package_loggers
from roomtrace.utils.tracebacks import format_traceback

MIN_RESTART_FRACTION = 0.01  # Of the timeout. Each restart ends one thread and starts another.

logger = logging.getLogger(__name__)


class _Watchdog:
    """Ends the process with a traceback when a task times out. Its timer runs even while C code holds the GIL."""

    def __init__(self) -> None:
        self.log_stream: TextIO | None = None
        self.timeout_seconds: float | None = None
        self.start_time = 0.0

    def start_timer(self, timeout_seconds: float) -> None:
        self.timeout_seconds, self.start_time = timeout_seconds, time.monotonic()
        faulthandler.dump_traceback_later(timeout_seconds, exit=True, file=self.log_stream or sys.stderr)

    def cancel_timer(self) -> None:
        self.timeout_seconds = None
        faulthandler.cancel_dump_traceback_later()


class _JsonFormatter(logging.Formatter):
    """Formats a record as one line, `[logger name, level, message]`, for the parent to log again."""

    def format(self, record: logging.LogRecord) -> str:
        message = record.getMessage()
        if record.exc_info and record.exc_info[1]:
            message += "\n" + format_traceback(record.exc_info[1])
        return json.dumps([record.name, record.levelno, message])


_watchdog = _Watchdog()


def restart_timeout() -> None:
    """Grant the current task its full timeout again, because it has made progress. Outside a worker it does nothing."""
    timeout_seconds = _watchdog.timeout_seconds
    if timeout_seconds and time.monotonic() - _watchdog.start_time > MIN_RESTART_FRACTION * timeout_seconds:
        _watchdog.start_timer(timeout_seconds)


def serve_requests(job_name: str, log_level: int) -> None:
    """Build the handler from the first request, then answer calls on it until standard input closes."""
    apply_process_limits(job_name)
    requests, responses = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    _configure_logging(log_level)
    handler, has_handler = None, False
    while requests.peek(1):
        try:
            request = pickle.load(requests)
            if has_handler:
                function, arguments, timeout_seconds = request
                _watchdog.start_timer(timeout_seconds)
                response = function(handler, *arguments)
            else:
                handler, has_handler, response = request(), True, None
        except Exception as error:
            if not isinstance(error, Unsupported):
                logger.debug("A task raised an exception.", exc_info=True)
            response = convert_to_file_error(error)
        _watchdog.cancel_timer()
        pickle.dump(response, responses, pickle.HIGHEST_PROTOCOL)
        responses.flush()


def _configure_logging(log_level: int) -> None:
    """Reserve the standard error pipe for log records and crash tracebacks.

    What a library prints is discarded: it would corrupt the response pipe, and could put pixels into a log.
    """
    _watchdog.log_stream = log_stream = os.fdopen(os.dup(2), "w", encoding="ascii")
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), 1)
        os.dup2(null_device.fileno(), 2)
    faulthandler.enable(log_stream)
    log_handler = logging.StreamHandler(log_stream)
    log_handler.setFormatter(_JsonFormatter())
    for package_logger in get_package_loggers():
        package_logger.setLevel(log_level)
        package_logger.addHandler(log_handler)
