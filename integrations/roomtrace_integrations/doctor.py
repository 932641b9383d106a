"""`roomtrace doctor`. Each check returns a description of what it found, or raises an error that gives the remedy."""

import base64
import io
import platform
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import metadata
from pathlib import Path

from PIL import Image

from roomtrace import Analyst, Index, RoomtraceError, Settings
from roomtrace_integrations import installer
from roomtrace_integrations.autopsy import install as autopsy_install
from roomtrace_integrations.iped import install as iped_install
from roomtrace_integrations.worker.roomtrace_client import (
    DEFAULT_SETTINGS,
    SETTINGS_FILENAME,
    WorkerError,
    WorkerProcess,
    build_start_request,
    read_settings,
)


class OptionalComponentError(RoomtraceError):
    """A component that not every user needs is absent."""


def run_checks(index: Path | None, modules_directory: Path | None, iped_directory: Path | None) -> bool:
    """Print one line for each check, and return whether none found a fault."""
    settings = (
        DEFAULT_SETTINGS | {"python": sys.executable} | ({"index": str(index)} if index else {"method": "colour"})
    )
    checks: dict[str, Callable[[], str]] = {
        "interpreter": _check_interpreter,
        "model": _check_model,
        "index": partial(_check_index, index),
        "worker": partial(_check_worker, settings),
        "Autopsy": partial(_check_autopsy, modules_directory),
        "IPED": partial(_check_iped, iped_directory),
    }
    has_passed = True
    for name, check in checks.items():
        try:
            status, description = "ok", check()
        except OptionalComponentError as error:
            status, description = "note", str(error)
        except (RoomtraceError, WorkerError) as error:
            status, description, has_passed = "FAULT", str(error), False
        print(f"{status:<6}{name:<13}{description}", flush=True)
    return has_passed


def _check_interpreter() -> str:
    if sys.maxsize < 2**32:
        raise RoomtraceError(f"{sys.executable} is a 32-bit Python. Install Roomtrace in a 64-bit one.")
    return f"Roomtrace {metadata.version('roomtrace')} on Python {platform.python_version()}, {sys.executable}"


def _check_model() -> str:
    try:
        Analyst(Settings())
    except RoomtraceError as error:
        raise OptionalComponentError(f"{error} An index carries its own, and the colour method needs none.") from error
    return "The scene method's model is on this machine."


def _check_index(path: Path | None) -> str:
    if path is None:
        raise OptionalComponentError(
            "None was given. Check one with --index, or make one with `roomtrace index build`."
        )
    index = Index(path)
    index.verify_files()
    return f"{index.path}: {index.gallery.active_hotel_count:,} hotels, every file intact, digest {index.digest[:16]}"


def _check_autopsy(given_directory: Path | None) -> str:
    modules_directory = given_directory or autopsy_install.find_modules_directory()
    directory = modules_directory / autopsy_install.MODULE_DIRECTORY_NAME
    install_command = "roomtrace autopsy install" + (f' --to "{given_directory}"' if given_directory else "")
    if not directory.is_dir():
        error_class = RoomtraceError if given_directory else OptionalComponentError
        raise error_class(f"The module is not in {modules_directory}. Run `{install_command}`.")
    if message := autopsy_install.check_modules_path(modules_directory):
        raise RoomtraceError(message)
    return _check_installation("autopsy", directory, install_command)


def _check_iped(iped_directory: Path | None) -> str:
    if iped_directory is None:
        raise OptionalComponentError("Not checked. Give its directory with --iped.")
    install_command = f'roomtrace iped install --to "{iped_directory}"'
    if unregistered_lists := iped_install.find_unregistered_lists(iped_directory):
        raise RoomtraceError(f"{unregistered_lists[0]} does not list the task. Run `{install_command}`.")
    return _check_installation("iped", iped_directory / iped_install.TASKS_DIRECTORY, install_command)


def _check_installation(host: str, directory: Path, install_command: str) -> str:
    for name, content in sorted(installer.read_scripts(host).items()):
        if not (directory / name).is_file() or (directory / name).read_bytes() != content:
            raise RoomtraceError(f"{directory / name} is missing, or is not this version's. Run `{install_command}`.")
    settings = read_settings(directory / SETTINGS_FILENAME)
    try:
        return f"{directory}: {_check_worker(settings)}"
    except WorkerError as error:
        raise RoomtraceError(f"With the settings in {directory / SETTINGS_FILENAME}: {error}") from error


def _check_worker(settings: dict[str, str]) -> str:
    """Start a worker with `settings` as a host does, and have it examine a generated picture and write a report."""
    jpeg, items = io.BytesIO(), []
    Image.radial_gradient("L").save(jpeg, "JPEG")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        log_path = Path(directory, "log")
        # One picture needs one process, whatever `jobs` is set to.
        start_request = build_start_request(settings, str(Path(directory, "report")), "doctor") | {"jobs": 1}
        worker = WorkerProcess(settings, log_path, on_item=lambda _, item: items.append(item))
        try:
            ready = worker.try_request("ready", **start_request)
            worker.send_message(type="file", id="1", path="test.jpg", data=base64.b64encode(jpeg.getvalue()).decode())
            finished = worker.try_request("finished", type="finish")
        finally:
            worker.close()
        if not finished:
            last_line = log_path.read_text("utf-8", "replace").strip().rpartition("\n")[2] or "no output"
            raise WorkerError(f"The worker stopped ({last_line}). Install Roomtrace, and then its modules, again.")
    if items[0]["status"] not in ("room", "not_a_room"):
        raise WorkerError(f"The worker could not read a valid JPEG: {items[0]['reason']}. Install Roomtrace again.")
    index_description = f"the index {settings['index']}" if settings["index"] else "no index"
    return f"A picture went through the worker, with the {ready[0]['method']} method and {index_description}."
