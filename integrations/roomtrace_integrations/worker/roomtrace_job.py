"""A host's job: sends files to a worker process, and restarts it after a crash or a hang. For Jython and CPython."""

from __future__ import unicode_literals

import re
import threading
from collections import OrderedDict

from roomtrace_client import SubprocessTransport, WorkerError, WorkerProcess, build_start_request

PIECE_BYTES = 2**20


class FileReadError(Exception):
    """Raised by a file's `read_pieces`, with the host's message."""


class Job(object):
    """One report, to which any number of threads submit files. After one WorkerError, every call raises it.

    A file has the attributes `id`, `path`, `size` and `origin`, and two methods. `read_pieces()` yields its bytes in
    Base64, and is called again after a restart. `on_item(item)` is called on another thread, and must not raise.
    `can_reread` says that a file can still be read after its `on_item`.
    """

    def __init__(
        self,
        settings,
        output_directory,
        source_name,
        case=None,
        transport_class=SubprocessTransport,
        is_cancelled=lambda: False,
        can_reread=False,
    ):
        self._settings, self._log_path, self._transport_class = settings, output_directory + ".log", transport_class
        self._start_request = build_start_request(settings, output_directory, source_name, case)
        self._is_cancelled, self._can_reread = is_cancelled, can_reread
        self._submit_lock, self._error = threading.Lock(), None
        self._pending_files, self._pending_lock = OrderedDict(), threading.Lock()
        self._room_files = []  # Rooms that the current process examined.
        self._stale_room_files = []  # Rooms that an earlier process examined.
        self.restart_count = 0
        self._start_worker()
        self._signature = re.compile(self.ready["signature"], re.DOTALL)

    def matches_signature(self, header):
        """Return whether `header`, a file's first bytes decoded as Latin-1, starts a picture or a video."""
        return bool(self._signature.match(header))

    def submit_file(self, file):
        """Send `file`. Blocks only while the worker's window of pending files is full."""
        with self._submit_lock:
            self._submit_file(file)

    def restart_if_stopped(self):
        """Restart the worker if it has exited. A host that blocks on a response calls this periodically."""
        with self._submit_lock:
            self._wait_until(lambda: True)

    def finish(self, not_searched=(), cautions=()):
        """Write the report, with the sentences `not_searched` and `cautions` in its summary.

        Returns the list of `grouped` responses and the `finished` response.
        """
        with self._submit_lock:
            for _ in range(2):
                cut_short = not self._drain_pending_files()
                responses = self.worker.try_request(
                    "finished", type="finish", cut_short=cut_short, not_searched=not_searched, cautions=cautions
                )
                if responses:
                    return responses[:-1], responses[-1]
                self._restart_worker()
            raise self.worker.build_exit_error()

    def close(self):
        self.worker.close()

    def _start_worker(self):
        self.worker = WorkerProcess(
            self._settings, self._log_path, self._transport_class, self._on_item, self._is_cancelled
        )
        self.ready = self.worker.send_request("ready", **self._start_request)
        # Pin the revision for restarts: the index may be updated while the job runs.
        self._start_request["settings"]["revision"] = self.ready["index"]

    def _restart_worker(self):
        if self.worker.error_message:
            raise WorkerError(self.worker.error_message)
        self.restart_count += 1
        self._room_files, self._stale_room_files = [], self._stale_room_files + self._room_files
        self._start_worker()

    def _submit_file(self, file):
        if self._wait_until(lambda: len(self._pending_files) < self.ready["window"]):
            self._send_file(file)

    def _drain_pending_files(self):
        """Wait for every response, and return False if the job is cancelled first.

        The features used for grouping are never stored, so a restarted worker is sent the earlier rooms again.
        """
        self._wait_until(lambda: not self._pending_files)
        stale_files, self._stale_room_files = self._stale_room_files, []
        for file in stale_files:
            self._submit_file(file)
        return self._wait_until(lambda: not self._pending_files)

    def _wait_until(self, condition):
        """Keep a worker running until `condition()` is true, and return False if the job is cancelled first."""
        while not self._error:
            if self._is_cancelled():
                return False
            if self.worker.has_exited:
                try:
                    self._recover_pending_files()
                except WorkerError as error:
                    self._error = error
            elif condition():
                return True
            else:
                self.worker.wait_for_change()
        raise self._error

    def _recover_pending_files(self):
        """Send the pending files to a new worker one at a time, so that only a file that crashes it again fails."""
        with self._pending_lock:
            files = list(self._pending_files.values())
        self._restart_worker()
        for file in files:
            if not self._try_file(file):
                self._restart_worker()
                if not self._try_file(file, "Roomtrace's worker stopped twice while it had this file"):
                    raise self.worker.build_exit_error()
            if self.worker.has_exited:
                return

    def _try_file(self, file, failure=None):
        """Send `file` alone and wait. Returns False if the worker exits without a response for it."""
        self._send_file(file, failure)
        while file.id in self._pending_files and not self._is_cancelled():
            if self.worker.has_exited:
                return file.id not in self._pending_files
            self.worker.wait_for_change()
        return True

    def _send_file(self, file, failure=None):
        with self._pending_lock:
            self._pending_files[file.id] = file
        piece_count = 0
        try:
            for piece in () if failure else file.read_pieces():
                if self.worker.has_exited or self._is_cancelled():
                    return
                self.worker.send_piece(file.id, piece)
                piece_count += 1
        except FileReadError as error:
            if not piece_count:  # Otherwise the bytes that were read are examined, and the item is marked as short.
                failure = "the host could not read it: %s" % error.args[0]
        self.worker.send_message(
            type="file", id=file.id, path=file.path, size=file.size, origin=file.origin, failure=failure
        )

    def _on_item(self, file_id, item):
        file = self._pending_files[file_id]
        file.on_item(item)
        if self._can_reread and item["status"] == "room":
            self._room_files.append(file)
        with self._pending_lock:
            del self._pending_files[file_id]
