"""Workers on a Dask cluster. Each Dask thread drives a `ProcessWorker`, exactly as a local run does."""

import ipaddress
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from roomtrace.errors import RoomtraceError, SystemFaultError, Unreadable
from roomtrace.execution.process_worker import STOPPED_MESSAGE, ProcessWorker
from roomtrace.versions import Versions, get_versions

WORKER_WAIT_SECONDS = 60  # For the first Dask worker, at the start or after the last one has left.
IDLE_TIMEOUT_SECONDS = 600  # After this, the child process of a client that vanished is stopped.
CALLS_PER_THREAD = 2  # One runs while the other is in transit.


class DaskSession[Handler]:
    """A connection to the scheduler at `address`. Every Dask worker must find `shared_paths` at the same paths."""

    def __init__(self, address: str, handler_factory: Callable[[], Handler], shared_paths: Sequence[Path]) -> None:
        validate_scheduler_address(address)
        try:
            from distributed import Client
        except ImportError as error:
            raise RoomtraceError('A scheduler needs Dask: install Roomtrace with the extra "cluster".') from error
        try:
            self.client: Any = Client(address, timeout=10, set_as_default=False)
        except (OSError, TypeError, ValueError) as error:
            raise RoomtraceError(f"Cannot reach the scheduler {address}: {error}") from error
        self.id = uuid.uuid4().hex
        self.pickled_setup = pickle.dumps((handler_factory, shared_paths, get_versions()))
        self.closed = False
        try:
            thread_count = self.wait_for_threads()
        except RoomtraceError:
            self.client.close()
            raise
        self.workers = [DaskWorker(self) for _ in range(CALLS_PER_THREAD * thread_count)]

    def wait_for_threads(self) -> int:
        """Wait until the cluster has a worker, and return its total number of threads."""
        try:
            self.client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError as error:
            raise RoomtraceError("The scheduler has no workers. Start some, and repeat the command.") from error
        return sum(self.client.nthreads().values())

    def close(self) -> None:
        if not self.closed:
            self.closed = True
            with suppress(OSError, RuntimeError):  # The scheduler is gone.
                self.client.run(_stop_processes, self.id, on_error="ignore")
            self.client.close()


class DaskWorker[Handler]:
    """A `Worker` whose calls run on any thread of the cluster, so consecutive calls may reach different handlers."""

    def __init__(self, session: DaskSession[Handler]) -> None:
        from distributed import Variable

        self._session = session
        self._response: Any = Variable(client=session.client)

    def call_function[*Arguments, Result](
        self, function: Callable[[Handler, *Arguments], Result], *arguments: *Arguments, timeout_seconds: float
    ) -> Result:
        from distributed import KilledWorker

        request = pickle.dumps((function, arguments, timeout_seconds))
        try:
            response = self._send_request(request)
        except KilledWorker:
            raise Unreadable("it brought down several workers of the cluster", reason_code="crash") from None
        except RoomtraceError:
            raise
        except Exception as error:
            raise SystemFaultError(f"The cluster failed: {error!r}") from error
        if isinstance(response, Exception):
            raise response
        return cast(Result, response)

    def close(self) -> None:
        self._session.close()

    def _send_request(self, request: bytes) -> object:
        """Dask repeats a finished task if its worker dies, which may overwrite a later call's response.

        So each response carries its call's id, and the call is sent again if the id is another's.
        """
        session, call_id = self._session, uuid.uuid4().hex
        while True:
            future = session.client.submit(
                _run_request, session.id, session.pickled_setup, call_id, request, self._response.name, pure=False
            )
            while not session.closed:
                with suppress(TimeoutError):
                    future.result(timeout=5)
                    break
                session.wait_for_threads()
            if session.closed:
                raise RoomtraceError(STOPPED_MESSAGE)
            response_id, response = pickle.loads(self._response.get(timeout=WORKER_WAIT_SECONDS))
            if response_id == call_id:
                return response


def validate_scheduler_address(address: str) -> None:
    """Require loopback or TLS: Dask runs the code of whoever can reach it, and here it carries evidence."""
    try:
        url = urlsplit(address if "://" in address else f"tcp://{address}")
        is_private = (
            url.scheme == "tls" or url.hostname == "localhost" or ipaddress.ip_address(url.hostname or "").is_loopback
        )
    except ValueError:
        is_private = False
    if not is_private:
        raise RoomtraceError(
            f"scheduler={address} is not on this machine, so it must use TLS. "
            "Give a tls:// address, with the certificates in Dask's configuration."
        )


# The rest runs on the cluster's workers. Both dictionaries are keyed by session id and thread id.

_processes: dict[tuple[str, int], ProcessWorker[Any]] = {}
_idle_since: dict[tuple[str, int], float] = {}


def _run_request(session_id: str, pickled_setup: bytes, call_id: str, request: bytes, variable_name: str) -> None:
    """The response goes through the scheduler's memory, because a task's result could be spilled to disk."""
    from distributed import Variable, get_client

    for key, idle_since in list(_idle_since.items()):
        if time.monotonic() - idle_since > IDLE_TIMEOUT_SECONDS:
            _stop_processes(*key)
    key = session_id, threading.get_ident()
    _idle_since.pop(key, None)
    function, arguments, timeout_seconds = pickle.loads(request)
    try:
        if key not in _processes:
            _processes[key] = _create_process_worker(*pickle.loads(pickled_setup))
        response = _processes[key].call_function(function, *arguments, timeout_seconds=timeout_seconds)
    except (RoomtraceError, SystemFaultError, Unreadable) as error:
        response = error
    _idle_since[key] = time.monotonic()
    Variable(variable_name, client=get_client()).set(pickle.dumps((call_id, response)))


def _create_process_worker(
    handler_factory: Callable[[], Any], shared_paths: Sequence[Path], client_versions: Versions
) -> ProcessWorker[Any]:
    if get_versions() != client_versions:
        raise RoomtraceError(
            f"A worker has other versions than this machine: {get_versions()}. Install the same on all."
        )
    for path in shared_paths:
        if not path.exists():
            raise RoomtraceError(f"A worker does not see {path}. Mount the shared storage at the same path on all.")
    return ProcessWorker(handler_factory)


def _stop_processes(session_id: str, thread_id: int | None = None) -> None:
    for key in list(_processes):
        if key[0] == session_id and thread_id in (None, key[1]) and (worker := _processes.pop(key, None)):
            _idle_since.pop(key, None)
            worker.close()
