"""Opening of files on disk, with faults of the system told apart from properties of the file."""

import io
from collections.abc import Buffer
from pathlib import Path
from typing import IO

from roomtrace.errors import ReadFaultError, SystemFaultError, Unreadable
from roomtrace.records.evidence import FileStamp
from roomtrace.utils.files import extend_path


class _MonitoredFile(io.FileIO):
    """Appends each failed read to `faults`, because a parser may swallow the exception and report a damaged file."""

    faults: list[ReadFaultError]

    def readinto(self, buffer: Buffer, /) -> int:
        try:
            return super().readinto(buffer)
        except OSError as error:
            raise self._record_fault(error) from error

    def readall(self) -> bytes:
        try:
            return super().readall()
        except OSError as error:
            raise self._record_fault(error) from error

    def _record_fault(self, error: OSError) -> ReadFaultError:
        self.faults.append(ReadFaultError(f"Cannot read {self.name}: {error.strerror}"))
        return self.faults[-1]


def open_local_file(path: Path, faults: list[ReadFaultError]) -> IO[bytes]:
    """Open `path` for reading, and append each later read error to `faults`.

    Raises `Unreadable` if access to this file is denied, and `SystemFaultError` for any other failure.
    """
    try:
        file = _MonitoredFile(str(extend_path(path)))
    except PermissionError as error:
        read_file_stamp(path)  # It raises if the directory or the drive is what became inaccessible.
        raise Unreadable(f"it could not be read: {error.strerror}") from error
    except OSError as error:
        raise _convert_os_error(path, error) from error
    file.faults = faults
    return io.BufferedReader(file)


def read_file_stamp(path: Path) -> FileStamp:
    """Return the stamp of `path`, or raise `SystemFaultError`."""
    try:
        status = extend_path(path).stat()
    except OSError as error:
        raise _convert_os_error(path, error) from error
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _convert_os_error(path: Path, error: OSError) -> SystemFaultError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return SystemFaultError(f"{path} vanished after it was listed: it was moved, or its drive was disconnected")
    return ReadFaultError(f"Cannot read {path}: {error.strerror}")
