"""The hosts' plugin: the commands `worker`, `autopsy install`, `iped install` and `doctor`, and Autopsy's cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomtrace import ExitCode, hookimpl, print_stderr

if TYPE_CHECKING:
    from roomtrace import HostCase

IndexOption = Annotated[Path | None, typer.Option("--index", metavar="DIR", help="The index that ranks the hotels.")]
ModulesOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Autopsy's python_modules directory, if it is not the default.")
]


@hookimpl
def roomtrace_commands(app: typer.Typer) -> None:
    app.command("worker", epilog="Example: roomtrace worker < requests.jsonl")(run_worker)
    app.command("doctor", epilog="Example: roomtrace doctor --index hotels")(run_doctor)
    for name, host, install_command, example in (
        ("autopsy", "Autopsy", install_autopsy, "--index hotels"),
        ("iped", "IPED", install_iped, "--to iped-4.3.1 --index hotels"),
    ):
        epilog = f"Example: roomtrace {name} install {example}"
        group = typer.Typer(help=f"Run Roomtrace inside {host}.", epilog=epilog, no_args_is_help=True)
        group.command("install", epilog=epilog)(install_command)
        app.add_typer(group, name=name)


@hookimpl
def roomtrace_host_case(directory: Path, search_paths: Sequence[Path]) -> HostCase | None:
    from roomtrace_integrations.autopsy.case_reader import find_case

    return find_case(directory, search_paths)


def run_worker() -> None:
    """Examine files that another program sends as JSON lines."""
    from roomtrace_integrations.worker.server import serve_standard_streams

    raise typer.Exit(serve_standard_streams())


def install_autopsy(
    to: ModulesOption = None,
    index: IndexOption = None,
    archive_path: Annotated[
        Path | None, typer.Option("--zip", metavar="FILE", help="Pack the module for another machine instead.")
    ] = None,
) -> None:
    """Install the ingest, review and report modules for Autopsy 4.20 and later."""
    from roomtrace_integrations import installer
    from roomtrace_integrations.autopsy import install

    if archive_path:
        install.write_archive(archive_path, index)
        print(archive_path)
        print_stderr(
            "On the other machine, install Roomtrace, unzip this into python_modules, and run `roomtrace doctor`."
        )
        if not to:
            return
    modules_directory = to or install.find_modules_directory()
    if not to and not modules_directory.parent.is_dir():
        print_stderr(
            f"Autopsy has not run for this user yet. If its profile will not be {modules_directory.parent}, give --to."
        )
    directory = modules_directory / install.MODULE_DIRECTORY_NAME
    _print_installation(directory, installer.install_scripts("autopsy", directory, index))
    print_stderr(
        install.check_modules_path(modules_directory)
        or "Restart Autopsy. Roomtrace starts ticked among the ingest modules: untick it where it should not run."
    )


def install_iped(
    to: Annotated[Path, typer.Option(metavar="DIR", help="IPED's directory, which holds iped.jar.")],
    index: IndexOption = None,
) -> None:
    """Install the task script for IPED 4, and register it."""
    from roomtrace_integrations.iped import install

    _print_installation(to / install.TASKS_DIRECTORY, install.install_task(to, index))


def _print_installation(directory: Path, settings: dict[str, str]) -> None:
    print(directory.absolute())
    if not settings["index"]:
        print_stderr("No index is set, so rooms are found and grouped but no hotel is ranked. Give --index to set one.")


def run_doctor(
    index: Annotated[Path | None, typer.Option(metavar="DIR", help="Check this index too.")] = None,
    autopsy: ModulesOption = None,
    iped: Annotated[Path | None, typer.Option(metavar="DIR", help="IPED's directory, to check its task.")] = None,
) -> None:
    """Check the interpreter, model, index, installed modules and worker, and say how to fix each fault."""
    from roomtrace_integrations.doctor import run_checks

    if not run_checks(index, autopsy, iped):
        raise typer.Exit(ExitCode.WRONG_CALL)
