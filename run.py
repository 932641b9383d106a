"""Run Roomtrace from a fresh clone: `python run.py test`, `python run.py bundle`, or any `roomtrace` command.

It creates a virtual environment beside this file, and needs only the Python version that `.python-version` names.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

REPOSITORY_ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = REPOSITORY_ROOT / ".venv"
SCRIPTS_DIRECTORY = VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin")
VENV_PYTHON = str(SCRIPTS_DIRECTORY / "python")
PYTHON_VERSION = (REPOSITORY_ROOT / ".python-version").read_text().strip()


def find_interpreter() -> list[str]:
    """Return the command that starts Python PYTHON_VERSION, whichever version runs this script."""
    if sys.version.startswith(f"{PYTHON_VERSION}."):
        return [sys.executable]
    for command in ([f"python{PYTHON_VERSION}"], ["py", f"-{PYTHON_VERSION}"]):  # `py` is the Windows launcher.
        if not shutil.which(command[0]):
            continue
        if not subprocess.run([*command, "-V"], cwd=REPOSITORY_ROOT, capture_output=True).returncode:
            return command
    current_version = sys.version.split()[0]
    sys.exit(f"Roomtrace needs Python {PYTHON_VERSION}. Install it beside this one, {current_version}, and run again.")


def install_project(extra: str) -> None:
    """Install the project with `extra`, unless the dependencies and the schemas, which are copied, are unchanged."""
    inputs = [REPOSITORY_ROOT / "pyproject.toml", *sorted((REPOSITORY_ROOT / "schemas").glob("*.json"))]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    stamp_path = VENV_DIRECTORY / f"installed-{extra}"
    if stamp_path.is_file() and stamp_path.read_text() == digest:
        return
    create_command = [*find_interpreter(), "-m", "venv", str(VENV_DIRECTORY)]
    install_command = [VENV_PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".[{extra}]"]
    print(f"Installing Roomtrace into {VENV_DIRECTORY}. This takes a few minutes, once.", file=sys.stderr)
    if any(subprocess.call(command, cwd=REPOSITORY_ROOT) for command in (create_command, install_command)):
        sys.exit("The installation failed, for the reason above.")
    stamp_path.write_text(digest)


def main(arguments: list[str]) -> int:
    if arguments[:1] == ["test"]:
        install_project("test")
        return subprocess.call(
            [VENV_PYTHON, "-m", "pytest", "--numprocesses=auto", *arguments[1:]], cwd=REPOSITORY_ROOT
        )
    install_project("all")
    if arguments[:1] == ["bundle"]:
        return subprocess.call([VENV_PYTHON, REPOSITORY_ROOT / "scripts" / "build_windows_bundle.py", *arguments[1:]])
    return subprocess.call([SCRIPTS_DIRECTORY / "roomtrace", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
