"""Listing of the evidence files on disk."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path

from roomtrace.errors import RoomtraceError, SystemFaultError
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Entry
from roomtrace.utils.files import extend_path, resolve_path

JUNCTION_REPARSE_TAG = 0xA0000003  # IO_REPARSE_TAG_MOUNT_POINT: a link on Windows that `S_ISLNK` does not detect.


def walk_evidence(evidence: Sequence[Path]) -> Iterator[Entry]:
    """Yield an entry for every file under the paths in `evidence`, with the path's index as its `source`."""
    for source, path in enumerate(evidence):
        yield from walk_source(path, source)


def walk_source(path: Path, source: int) -> Iterator[Entry]:
    """Yield an entry for the file `path`, or for every file under it. Links and devices are listed, never opened.

    Raises `RoomtraceError` if `path` does not exist, and `SystemFaultError` if it changes while it is listed.
    """
    root = extend_path(resolve_path(path), always=True)
    if not root.exists():
        raise RoomtraceError(f"evidence={path} does not exist; expected a file or a directory.")
    if root.is_dir():
        yield from _walk_directory(source, str(root))
    else:
        yield _build_entry(source, path.name, str(root), root.stat())


def _walk_directory(source: int, root: str) -> Iterator[Entry]:
    pending_directories = [(root, "")]
    while pending_directories:
        directory, prefix = pending_directories.pop()
        try:
            with os.scandir(directory) as listing:
                children = sorted(listing, key=lambda child: child.name)
        except OSError as error:
            yield _build_failed_entry(source, root, prefix.rstrip("/") or ".", "this directory", error)
            continue
        for child in children:
            try:
                status = child.stat(follow_symlinks=False)
            except OSError as error:
                yield _build_failed_entry(source, root, prefix + child.name, "it", error)
                continue
            if stat.S_ISDIR(status.st_mode) and getattr(status, "st_reparse_tag", 0) != JUNCTION_REPARSE_TAG:
                pending_directories.append((child.path, f"{prefix}{child.name}/"))
            else:
                yield _build_entry(source, prefix + child.name, child.path, status)


def _build_entry(source: int, path: str, local_path: str, status: os.stat_result) -> Entry:
    if stat.S_ISREG(status.st_mode):
        return Entry(escape_surrogates(path), status.st_size, source, local_path)
    if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
        reason = "a link, which is not followed: it could lead out of the evidence"
    else:
        reason = "not a regular file: a pipe, a socket or a device"
    return Entry(escape_surrogates(path), 0, source, skip_reason=reason)


def _build_failed_entry(source: int, root: str, path: str, subject: str, error: OSError) -> Entry:
    """Denied access is a lasting property of a file. Any other error may be a passing fault of the system."""
    if not Path(root).is_dir():
        raise SystemFaultError(f"The evidence {root} vanished while it was listed") from error
    return Entry(
        escape_surrogates(path),
        0,
        source,
        failure_reason=f"{subject} could not be read: {error.strerror}",
        reason_code=None if isinstance(error, PermissionError) else "read_fault",
    )
