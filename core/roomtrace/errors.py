"""Exception types and exit codes."""

import errno
import re
from enum import IntEnum
from typing import Literal

ReasonCode = Literal[
    "container", "known_hash", "unsupported_format", "limit", "timeout", "crash", "read_fault", "cut_short"
]
"""Why a file was skipped or failed, where code must branch on it. The text of a reason is for people only."""

MAX_MESSAGE_LENGTH = 300
# A parser that seeks to a corrupt offset provokes these. Any other errno describes the machine, not the file.
CONTENT_ERRNOS = (None, errno.EINVAL, errno.EOVERFLOW, errno.ESPIPE, errno.EFBIG)


class ExitCode(IntEnum):
    OK = 0  # Every file is accounted for. A damaged file is a finding, not a failed run.
    VERIFICATION_FAILED = 1
    WRONG_CALL = 2
    SYSTEM_FAULT = 3  # For example a full disk. The same command resumes.
    OWN_FAULT = 4  # A bug in Roomtrace or a plugin. Python's default of 1 would look like a failed verification.


class RoomtraceError(Exception):
    """An argument or the configuration is invalid. The message names the value and the remedy."""


class SystemFaultError(OSError):
    """A drive vanished, or evidence changed during the run. The run stops, seals nothing, and can be resumed."""


class ReadFaultError(SystemFaultError):
    """The operating system failed a read, which may be a bad sector or a passing fault.

    `match` stops once, and records the file as failed only if the resumed run fails on it too.
    """


class Unreadable(Exception):
    """One file cannot be read. It is reported as `failed`, with `message` as its reason.

    `message` must name no path, because identical files share one finding. `format_name` names a recognised format
    that may hold pictures and is not read: the report counts such files under `not_searched`.
    """

    def __init__(
        self, message: object = "", *, format_name: str | None = None, reason_code: ReasonCode | None = None
    ) -> None:
        super().__init__(message)
        self.format_name = format_name
        self.reason_code: ReasonCode | None = "unsupported_format" if format_name else reason_code


class Unsupported(Unreadable):
    """One file is valid but yields no picture, such as an audio clip. It is reported as `skipped`."""


class EvidenceUnavailableError(Unreadable):
    """The file of a report's item has moved, or no longer has the recorded hash."""


def convert_to_file_error(error: Exception) -> Exception:
    """Classify an exception that was raised while one file was processed.

    Returns `Unreadable` for what the file's content provoked. Otherwise returns `RoomtraceError` or
    `SystemFaultError`, which the caller must raise and never record as a finding.
    """
    if isinstance(error, RoomtraceError | Unreadable | SystemFaultError):
        return error
    if isinstance(error, MemoryError):
        return Unreadable("reading it ran out of memory")
    if isinstance(error, ImportError) or (isinstance(error, OSError) and error.errno not in CONTENT_ERRNOS):
        return ReadFaultError(describe_exception(error))
    if isinstance(error, OSError) and error.strerror:
        return Unreadable(f"it could not be read: {error.strerror}")
    return Unreadable(describe_exception(error))


def describe_exception(error: BaseException) -> str:
    """Return the type and message of `error`, without long byte strings or arrays, which could be evidence pixels."""
    message = str(error)[: 10 * MAX_MESSAGE_LENGTH]
    message = re.sub(r"""\bb(['"]).{32,}|\[[\d\s.,\[\]e+-]{48,}""", "<data>", message, flags=re.DOTALL)
    return f"{type(error).__name__}: {message[:MAX_MESSAGE_LENGTH]}"
