"""Installs into any host: its scripts, the worker's client that they import, and a settings file."""

import sys
from importlib import metadata, resources
from pathlib import Path

from roomtrace import Index, RoomtraceError, open_atomic
from roomtrace_integrations.worker.roomtrace_client import (
    DEFAULT_SETTINGS,
    SETTINGS_FILENAME,
    WorkerError,
    read_settings,
)

SETTING_DESCRIPTIONS = {
    "python": "The Python that Roomtrace is installed in. If empty, the `roomtrace` command on the PATH is used.",
    "index": "A directory made by `roomtrace index build`. If empty, rooms are found and grouped but not ranked.",
    "method": "scene, colour or paper. If empty, the index's own.",
    "model": "The model's directory, for `scene` without an index. If empty, the one from `roomtrace model fetch`.",
    "candidates": "How many hotels to list for each picture.",
    "jobs": "How many pictures to examine at once. If empty, one for each core.",
    "patience": "The heartbeat timeout: seconds without output after which the worker is restarted.",
}


def read_scripts(host: str) -> dict[str, bytes]:
    """Return the files that run inside `host` ("autopsy" or "iped"), by file name."""
    package, version = resources.files("roomtrace_integrations"), metadata.version("roomtrace").encode()
    return {
        file.name: file.read_bytes().replace(b"@VERSION@", version)
        for directory_name in (host, "worker")
        for file in (package / directory_name).iterdir()
        if file.name.lower().startswith("roomtrace") and file.name.endswith(".py")
    }


def format_settings(**values: str) -> bytes:
    """Return the content of a settings file with `values` in place of the defaults."""
    settings = DEFAULT_SETTINGS | values
    sections = [f"# {text}\n{name} = {settings[name]}".rstrip() for name, text in SETTING_DESCRIPTIONS.items()]
    return ("\n\n".join(sections) + "\n").encode()


def install_scripts(host: str, directory: Path, index: Path | None) -> dict[str, str]:
    """Copy the scripts of `host` into `directory`, keep the settings that are there, and return the new settings.

    Raises RoomtraceError, and writes nothing, if the existing settings file cannot be parsed or `index` is no index.
    """
    settings_path, settings = directory / SETTINGS_FILENAME, dict(DEFAULT_SETTINGS)
    if settings_path.exists():
        try:
            settings = read_settings(settings_path)
        except WorkerError as error:
            raise RoomtraceError(f"{error} Nothing was changed. Correct or delete that file, and repeat.") from error
    settings["python"] = sys.executable
    if index:
        Index(index)  # Fails now, and not hours into an ingest.
        settings |= {"index": str(index.absolute()), "method": ""}
    write_files(directory, read_scripts(host) | {SETTINGS_FILENAME: format_settings(**settings)})
    return settings


def write_files(directory: Path, contents: dict[str, bytes]) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        for name, content in contents.items():
            with open_atomic(directory / name) as file:
                file.write(content)
    except OSError as error:
        raise RoomtraceError(
            f"Cannot write to {directory}: {error.strerror or error}. Check the path and your permissions."
        ) from error
