"""Logging for the command line: messages on standard error, and details with `--verbose` or in `--log-file`.

Only the loggers of Roomtrace and its plugins get handlers, since those of libraries may quote file content.
"""

import logging
import time
from pathlib import Path
from typing import Annotated, Any, override

import typer

from roomtrace.cli.console import escape_control_characters, print_stderr
from roomtrace.plugin_registry import get_package_loggers
from roomtrace.utils.files import extend_path
from roomtrace.utils.tracebacks import format_traceback


class _SafeFormatter(logging.Formatter):
    """Keeps data out of tracebacks, and indents continuation lines so that a file name cannot forge a record."""

    converter = staticmethod(time.gmtime)

    @override
    def formatException(self, ei: Any) -> str:
        return format_traceback(ei[1])

    @override
    def format(self, record: logging.LogRecord) -> str:
        return escape_control_characters(super().format(record)).replace("\n", "\n    ")


class _ConsoleHandler(logging.Handler):
    """Looks up standard error for each record, because a progress bar redirects it."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(self.format(record))


_console_handler = _ConsoleHandler(logging.INFO)
_console_handler.setFormatter(_SafeFormatter())


def configure_console_logging() -> None:
    """Print records of level INFO and above to standard error."""
    _add_handler(_console_handler)


def _add_handler(handler: logging.Handler) -> None:
    for logger in get_package_loggers():
        logger.addHandler(handler)
        logger.setLevel(min(handler.level, logger.getEffectiveLevel()))


def _enable_verbose_output(verbose: bool) -> None:
    if verbose:
        _console_handler.setLevel(logging.DEBUG)
        _add_handler(_console_handler)


def _open_log_file(path: Path | None) -> None:
    if path:
        handler = logging.FileHandler(extend_path(path), encoding="utf-8", errors="backslashreplace")
        handler.setLevel(logging.DEBUG)
        handler.setFormatter(_SafeFormatter("%(asctime)s %(levelname)s %(name)s: %(message)s", "%Y-%m-%dT%H:%M:%SZ"))
        _add_handler(handler)


VerboseOption = Annotated[
    bool,
    typer.Option(
        "--verbose", callback=_enable_verbose_output, expose_value=False, help="Print each failure with its traceback."
    ),
]
LogFileOption = Annotated[
    Path | None,
    typer.Option(
        "--log-file",
        metavar="FILE",
        callback=_open_log_file,
        expose_value=False,
        help="Append what --verbose prints to this file. It holds file names, but no pixels.",
    ),
]
