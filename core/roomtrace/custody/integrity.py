"""Checking a report directory against its custody log."""

import hashlib
import mmap
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from roomtrace.custody.log import (
    ENTRY_FILENAME,
    LOG_DIRECTORY_NAME,
    MANIFEST_FILENAME,
    RESULT_FILENAMES,
    RUN_OUTPUTS,
    SIGNATURE_FILENAME,
    CustodyLog,
    CustodyLogError,
    get_entry_path,
)
from roomtrace.errors import RoomtraceError
from roomtrace.records.base import escape_surrogates
from roomtrace.report.reader import REPORT_FILENAME
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME
from roomtrace.utils.files import extend_path

IGNORED_FILENAMES = {"thumbs.db", "desktop.ini"}  # File managers create these, and names that begin with a dot.
RESERVED_PREFIXES = ("report.", "comparison.", f"{LOG_DIRECTORY_NAME}/")


class IntegrityResult(NamedTuple):
    log: CustodyLog  # As far as it could be read.
    faults: list[str]
    chain_is_intact: bool
    unlisted_paths: Collection[str] = ()  # Files that no entry covers, and that do not pass for Roomtrace's own.


def check_integrity(directory: Path, allow_missing_exports: bool = False) -> IntegrityResult:
    """Check the log in `directory`, and every file against it. Raises `RoomtraceError` if it holds no report.

    The first pass takes no lock, so that an intact directory is only read. An entry that is appended meanwhile looks
    like tampering, so faults are reported only from a second pass under the log's lock.
    """
    path = extend_path(directory)
    if path.is_file():
        raise RoomtraceError(f"directory={directory} is a file; expected the output directory of `match`.")
    if not any((path / name).exists() for name in (*RESULT_FILENAMES, LOG_DIRECTORY_NAME, CHECKPOINT_DIRECTORY_NAME)):
        raise RoomtraceError(f"{directory} holds no {REPORT_FILENAME}; expected the output directory of `match`.")
    result = _check_directory(CustodyLog(directory), allow_missing_exports)
    if not result.faults or not result.log.entries:
        return result
    with ExitStack() as resources:
        with suppress(OSError):  # A read-only copy cannot be locked, and cannot be changing.
            resources.enter_context(result.log.create_lock())
        return _check_directory(CustodyLog(directory), allow_missing_exports)


def load_verified_log(directory: Path) -> CustodyLog:
    """Return the log of an intact report directory, or raise `CustodyLogError`.

    An export that was moved away is no obstacle here, though `verify` goes on reporting it.
    """
    result = check_integrity(directory, allow_missing_exports=True)
    if result.faults:
        advice = "Restore the file from a good copy, or move it out of the directory if it is an export."
        raise CustodyLogError(f"{directory} fails its custody check. {' '.join(result.faults)} {advice}")
    return result.log


def _check_directory(log: CustodyLog, allow_missing_exports: bool) -> IntegrityResult:
    try:
        if (log.directory / CHECKPOINT_DIRECTORY_NAME).exists():
            raise CustodyLogError("The run is unfinished. Repeat its command to resume it.")
        if not log.read_entries().entries:
            raise CustodyLogError(f"The custody log, the directory {LOG_DIRECTORY_NAME}, is missing or empty.")
    except CustodyLogError as error:
        # Entries past the break may have replaced exports, so only the run's outputs can still be checked.
        run_outputs = {name: sha256 for name, sha256 in log.outputs.items() if name in RUN_OUTPUTS}
        return IntegrityResult(log, [str(error), *_find_altered_files(log.directory, run_outputs)], False)
    files = log.list_files()
    optional_paths = log.outputs.keys() - RUN_OUTPUTS if allow_missing_exports else ()
    faults = list(_find_altered_files(log.directory, files, optional_paths))
    unlisted_paths = []
    for path in _find_unlisted_files(log, files):
        if path.lower().startswith(RESERVED_PREFIXES):
            faults.append(f"{path} is in no entry of the custody log.")
        else:
            unlisted_paths.append(path)
    return IntegrityResult(log, faults, True, unlisted_paths)


def _find_altered_files(
    directory: Path, files: Mapping[str, str], optional_paths: Collection[str] = ()
) -> Iterator[str]:
    for path, sha256 in files.items():
        try:
            if (directory / path).is_file():
                if _hash_mapped_file(directory / path) != sha256:
                    yield f"{path} was changed."
                continue
        except FileNotFoundError:  # A new export has just superseded it.
            pass
        if path not in optional_paths:
            yield f"{path} is missing."


def _hash_mapped_file(path: Path) -> str:
    """Hash a file in one call, which releases the GIL once: hashing in chunks stalls beside a busy thread."""
    if not path.stat().st_size:  # An empty file cannot be mapped.
        return hashlib.sha256().hexdigest()
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return hashlib.sha256(data).hexdigest()


def _find_unlisted_files(log: CustodyLog, listed_paths: Collection[str]) -> list[str]:
    known_paths = set(listed_paths)
    for entry in log.entries:
        names = ENTRY_FILENAME, MANIFEST_FILENAME, *([SIGNATURE_FILENAME] if entry.key else [])
        known_paths.update(get_entry_path(entry.number, name) for name in names)
    paths = (path.relative_to(log.directory) for path in log.directory.rglob("*") if not path.is_dir())
    visible_paths = (
        path
        for path in paths
        if path.name.lower() not in IGNORED_FILENAMES and not any(part.startswith(".") for part in path.parts)
    )
    return sorted({escape_surrogates(path.as_posix()) for path in visible_paths} - known_paths)
