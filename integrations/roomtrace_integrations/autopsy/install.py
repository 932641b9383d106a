"""Finds Autopsy's module directory, and packs the module for another machine."""

import io
import os
import sys
import zipfile
from pathlib import Path

from roomtrace_integrations import installer
from roomtrace_integrations.worker.roomtrace_client import SETTINGS_FILENAME

MODULE_DIRECTORY_NAME = "roomtrace"


def find_modules_directory() -> Path:
    """Return `python_modules` in the first Autopsy profile of this user that exists, else in the platform's default."""
    home = Path.home()
    match sys.platform:
        case "win32":
            profiles = [Path(os.environ["APPDATA"], "autopsy")]
        case "darwin":
            support = home / "Library/Application Support/autopsy"
            profiles = [support / "dev", home / ".autopsy/dev", support]
        case _:
            profiles = [
                root / ".autopsy/dev" for root in (home, home / "snap/autopsy/common", home / "snap/autopsy/current")
            ]
    return next((profile for profile in profiles if profile.is_dir()), profiles[0]) / "python_modules"


def check_modules_path(modules_directory: Path) -> str | None:
    """Return why Autopsy cannot load modules from `modules_directory`, or None if it can.

    Autopsy inserts the path into a single-quoted Python 2 literal, with a backslash before each `$`.
    """
    path = str(modules_directory.absolute())
    if path.isascii() and "'" not in path and "$" not in path:
        return None
    return (
        f"Autopsy cannot load modules from {path}, which has an apostrophe, a `$` or a letter outside ASCII. Start "
        "Autopsy with `--userdir DIR`, a path with none of these, and install with `--to DIR/python_modules`."
    )


def write_archive(archive_path: Path, index: Path | None) -> None:
    """Write the module as a ZIP. `index` is a path on the other machine, whose PATH will supply the interpreter."""
    buffer = io.BytesIO()
    contents = installer.read_scripts("autopsy") | {
        SETTINGS_FILENAME: installer.format_settings(index=str(index or ""))
    }
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in sorted(contents.items()):
            archive.writestr(f"{MODULE_DIRECTORY_NAME}/{name}", content)
    installer.write_files(archive_path.parent, {archive_path.name: buffer.getvalue()})
