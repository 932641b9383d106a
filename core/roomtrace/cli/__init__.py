"""The command line: builds the application, and maps exceptions to exit codes."""

import errno
import io
import logging
import os
import sqlite3
import sys
from importlib import import_module, metadata
from typing import Annotated

import typer

from roomtrace.cli.command_class import apply_command_class
from roomtrace.cli.console import print_stderr
from roomtrace.cli.logging_setup import LogFileOption, VerboseOption, configure_console_logging
from roomtrace.errors import ExitCode, RoomtraceError
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.utils.tracebacks import format_traceback

COMMANDS = "demo", "match", "compare", "export", "verify", "evaluate", "index", "gallery", "model", "key"
INVALID_PATH_ERRNOS = errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.EEXIST, errno.ENOTDIR, errno.EISDIR

logger = logging.getLogger(__name__)


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="roomtrace",
        help="Find the pictures of rooms in evidence, and rank the hotels that they resemble.",
        epilog="Example: roomtrace demo",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # They would print local variables, evidence among them.
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_declare_global_options)
    for name in COMMANDS:
        import_module(f"{__name__}.commands.{name}").register_commands(app)
    get_plugin_manager().hook.roomtrace_commands(app=app)
    apply_command_class(app)
    return app


def main() -> None:
    _configure_streams()
    try:
        configure_console_logging()
        # Typer's own expansion on Windows would read the existing file `room[1].jpg` as a pattern for `room1.jpg`.
        build_app()(prog_name="roomtrace", windows_expand_args=False)
    except Exception as error:
        logger.debug("The command failed.", exc_info=True)
        sys.exit(_report_error(error))


def _configure_streams() -> None:
    """Write redirected output as UTF-8: Python would use the Windows code page, which cannot hold every name."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            keeps_encoding = stream.isatty() or os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=None if keeps_encoding else "utf-8", errors="backslashreplace")


def _report_error(error: Exception) -> ExitCode:
    if isinstance(error, RoomtraceError):
        print_stderr(f"Error: {error}")
        return ExitCode.WRONG_CALL
    if isinstance(error, OSError) and error.errno in INVALID_PATH_ERRNOS:
        advice = "Check the path, and that outputs go to a writable directory."
        print_stderr(f"Error: {error.filename}: {error.strerror}. {advice}")
        return ExitCode.WRONG_CALL
    if isinstance(error, OSError | sqlite3.OperationalError):
        print_stderr(f"Error: {error}. Correct that and repeat the command: a run or a build resumes where it stopped.")
        return ExitCode.SYSTEM_FAULT
    print_stderr(format_traceback(error))
    print_stderr("Error: this is a fault in Roomtrace or in a plugin. Please report it, with the lines above.")
    return ExitCode.OWN_FAULT


def _print_version(requested: bool) -> None:
    if requested:
        print(f"roomtrace {metadata.version('roomtrace')}")
        raise typer.Exit


def _declare_global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
    verbose: VerboseOption = False,
    log_file: LogFileOption = None,
) -> None:
    """Each option acts through its callback."""
