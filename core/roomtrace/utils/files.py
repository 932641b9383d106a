"""Atomic writes, renames, long Windows paths, file hashes and the packaged JSON Schemas."""

import hashlib
import json
import ntpath
import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any, BinaryIO

from roomtrace.errors import RoomtraceError

RENAME_RETRY_DELAYS_SECONDS = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 1.6)
EXTENDED_PATH_PREFIX = "\\\\?\\"
MAX_PLAIN_PATH_LENGTH = 130  # Half of Windows' limit of 260, so that names can still be appended to a directory.


@contextmanager
def open_atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` completely or not at all, even after a power cut."""
    temporary_path = extend_path(path).with_name(f".{uuid.uuid4().hex[:8]}.part")
    try:
        with temporary_path.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        move_path(temporary_path, path)
    finally:
        temporary_path.unlink(missing_ok=True)


def move_path(source: Path, target: Path) -> None:
    """Rename the file or directory `source` to `target`, replacing an existing file.

    Windows refuses while another program has either one open. Antivirus software and indexers let go within moments,
    so the rename is retried for about 5 seconds before `RoomtraceError` is raised.
    """
    for delay_seconds in (*RENAME_RETRY_DELAYS_SECONDS, None):
        try:
            extend_path(source).replace(extend_path(target))
            return
        except PermissionError as error:
            if delay_seconds is None:
                blocked_path = target if extend_path(target).exists() else source
                raise RoomtraceError(
                    f"Cannot replace {blocked_path}: {error.strerror}. If another program, such as Excel or a PDF "
                    "viewer, has the file open, close the file and repeat the command."
                ) from error
            time.sleep(delay_seconds)


def extend_path(path: Path, always: bool = False) -> Path:
    """Return `path` in a form that Windows opens at any length, with no system setting. Elsewhere return it as it is.

    A short path keeps its familiar form for messages, unless `always` is set, as the root of a tree needs.
    """
    if sys.platform != "win32":
        return path
    absolute_path = ntpath.abspath(path)
    return Path(add_extended_prefix(absolute_path)) if always or len(absolute_path) > MAX_PLAIN_PATH_LENGTH else path


def add_extended_prefix(absolute_path: str) -> str:
    """Convert a normalized Windows drive or UNC path to an extended-length path."""
    if absolute_path.startswith((EXTENDED_PATH_PREFIX, "\\\\.\\")):
        return absolute_path
    if absolute_path.startswith("\\\\"):
        return f"{EXTENDED_PATH_PREFIX}UNC{absolute_path[1:]}"
    return EXTENDED_PATH_PREFIX + absolute_path


def resolve_path(path: Path) -> Path:
    """Return `path` with links resolved, or only made absolute where the file system cannot resolve it."""
    try:
        return Path(path).resolve()
    except OSError:  # Some virtual drives, and over-long paths, fail Windows' GetFinalPathNameByHandle.
        return Path(path).absolute()


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file at `path`."""
    with extend_path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def load_schema(name: str) -> dict[str, Any]:
    """Return the JSON Schema `schemas/<name>.schema.json`."""
    schema: dict[str, Any] = json.loads((resources.files("roomtrace_schemas") / f"{name}.schema.json").read_bytes())
    return schema
