"""Operating-system limits on a worker process: bounded memory, no crash dump, and termination with its parent."""

import ctypes
import signal
import sys
import uuid
from contextlib import suppress

MEMORY_LIMIT_BYTES = 8 << 30

if sys.platform == "win32":
    from ctypes import wintypes

    JOB_OBJECT_ASSIGN_PROCESS = 0x1
    JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 9
    JOB_OBJECT_LIMIT_PROCESS_MEMORY = 0x100
    JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # No error dialog, and no dump by Windows Error Reporting.
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x2000

    class _ExtendedLimitInformation(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with its nested structures flattened, for 64-bit Windows."""

        _fields_ = (
            ("time_limits", ctypes.c_int64 * 2),
            ("limit_flags", wintypes.DWORD),
            ("working_set_limits", ctypes.c_size_t * 2),
            ("active_process_limit", wintypes.DWORD),
            ("affinity", ctypes.c_size_t),
            ("scheduling_classes", wintypes.DWORD * 2),
            ("io_counters", ctypes.c_uint64 * 6),
            ("process_memory_limit", ctypes.c_size_t),
            ("job_memory_limit", ctypes.c_size_t),
            ("peak_memory_used", ctypes.c_size_t * 2),
        )

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenJobObjectW.restype = wintypes.HANDLE
    _kernel32.GetCurrentProcess.restype = wintypes.HANDLE

    def _check_result(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result


class JobObject:
    """The parent's side of the limits: on Windows, a named job object that kills its process when it is closed.

    Only the parent keeps a handle, so the kernel closes the job when the parent dies. The child joins by `name`,
    because in a virtual environment the process that the parent starts is only a launcher. Elsewhere it does nothing.
    """

    def __init__(self) -> None:
        self.name = f"roomtrace-{uuid.uuid4().hex}"
        self._handles: list[ctypes.c_void_p] = []
        if sys.platform == "win32":
            handle = wintypes.HANDLE(_check_result(_kernel32.CreateJobObjectW(None, self.name)))
            self._handles.append(handle)
            limits = _ExtendedLimitInformation(
                limit_flags=JOB_OBJECT_LIMIT_PROCESS_MEMORY
                | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
                | JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
                process_memory_limit=MEMORY_LIMIT_BYTES,
            )
            _check_result(
                _kernel32.SetInformationJobObject(
                    handle, JOB_OBJECT_EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
                )
            )

    def close(self) -> None:
        if sys.platform == "win32":
            with suppress(IndexError):  # Another thread has closed it.
                _kernel32.CloseHandle(self._handles.pop())


def apply_process_limits(job_name: str) -> None:
    """Apply the limits to the calling process. `job_name` is the `name` of its parent's `JobObject`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C and terminates its workers.
    if sys.platform == "win32":
        handle = wintypes.HANDLE(_check_result(_kernel32.OpenJobObjectW(JOB_OBJECT_ASSIGN_PROCESS, False, job_name)))
        _check_result(_kernel32.AssignProcessToJobObject(handle, wintypes.HANDLE(_kernel32.GetCurrentProcess())))
        _kernel32.CloseHandle(handle)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would be a copy of evidence.
        if sys.platform == "linux":
            with suppress(ValueError):  # A lower limit is already in force.
                resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
            # The kernel sends the signal when the thread that started this process ends, even if a parser hangs here.
            pr_set_pdeathsig = 1
            ctypes.CDLL(None).prctl(pr_set_pdeathsig, ctypes.c_ulong(signal.SIGKILL))
