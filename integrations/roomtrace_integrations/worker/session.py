"""The worker's side of one job: buffers the host's files, and passes them to the core's `Run`."""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from roomtrace import (
    Entry,
    Item,
    Origin,
    RoomtraceError,
    Run,
    custody,
    escape_surrogates,
    get_signatures,
    unescape_surrogates,
)
from roomtrace_integrations.worker import protocol
from roomtrace_integrations.worker.spool import Spool

PENDING_FILES_PER_CORE = 3  # One being examined, and enough queued that no core waits for the host.


class JobSession:
    """Opens the job of `start` and sends `ready`. Its resources are released with `resources`.

    `send_response` may be called from any thread.
    """

    def __init__(
        self, start: protocol.Start, send_response: Callable[[protocol.Response], None], resources: ExitStack
    ) -> None:
        self._send_response, self._output_directory = send_response, Path(start.out).absolute()
        self._incomplete_spools: dict[str, Spool] = {}  # By file id: pieces whose `file` request has not arrived.
        self._pending_spools: dict[str, Spool] = {}  # By file id: files whose `item` has not been sent.
        self._spool_directory = self._output_directory / ".spool"
        case, key = custody.load_user_config(start.case)
        self.run = Run(
            self._output_directory,
            [escape_surrogates(start.source)],
            start.settings,
            case=case,
            key=key,
            jobs=start.jobs,
            on_item=self._send_item,
            keep_items=True,  # A host may be unable to send a file again once it has its item.
        )
        self._delete_spools()  # Left by a worker that was killed.
        resources.callback(self._delete_spools)
        resources.enter_context(self.run)
        window = PENDING_FILES_PER_CORE * self.run.jobs
        self._pending_semaphore = threading.Semaphore(window)
        signature = b"|".join(b"(?:%b)" % pattern for pattern in get_signatures()).decode("latin-1")
        method, revision = str(self.run.settings.method), self.run.settings.revision
        send_response(protocol.Ready(protocol.PROTOCOL_VERSION, method, revision, window, signature))

    def append_piece(self, file_id: str, data: bytes) -> None:
        if file_id not in self._incomplete_spools:
            self._incomplete_spools[file_id] = Spool(self._spool_directory)
        self._incomplete_spools[file_id].write(data)

    def submit_file(self, file: protocol.File) -> None:
        """Queue `file` with its pieces. Blocks while the window of pending files is full."""
        if file.id in self._pending_spools:
            raise RoomtraceError(f"Two files have id={file.id!r}; expected an id that is unique in the job.")
        self._pending_semaphore.acquire()
        self.append_piece(file.id, file.data)
        spool = self._pending_spools[file.id] = self._incomplete_spools.pop(file.id)
        device_path = file.origin.device_path and escape_surrogates(file.origin.device_path)
        entry = Entry(
            path=escape_surrogates(file.path),
            size=spool.size if file.size is None else file.size,
            opener=None if file.failure else spool.create_opener(),
            origin=replace(file.origin, host_id=escape_surrogates(file.id), device_path=device_path),
            failure_reason=file.failure and escape_surrogates(file.failure),
        )
        self.run.add_entries([entry])

    def finish(self, request: protocol.Finish) -> None:
        self._submit_incomplete_files(request.cut_short)
        file_ids = defaultdict(list)
        with self.run.finish(
            cut_short=request.cut_short,
            not_searched=[escape_surrogates(sentence) for sentence in request.not_searched],
            cautions=[escape_surrogates(sentence) for sentence in request.cautions],
        ) as report:
            self._delete_spools()
            for item in report:
                if item.group:
                    file_ids[item.group].append(get_file_id(item))
        for group in report.head.groups:
            self._send_response(protocol.Grouped(group, tuple(file_ids[group.id])))
        custody_hash = custody.read_custody_hash(self._output_directory)
        self._send_response(protocol.Finished(str(self._output_directory), report.head.summary, custody_hash))

    def _submit_incomplete_files(self, is_cut_short: bool) -> None:
        """List each file that has pieces but no `file` request. Its path is unknown, so its id stands in."""
        for file_id, spool in self._incomplete_spools.items():
            reason = f"the host sent {spool.size:,} bytes as `piece` requests with this id, but no `file` request"
            entry = Entry(
                path=escape_surrogates(file_id),
                size=spool.size,
                origin=Origin(host_id=escape_surrogates(file_id)),
                skip_reason="the run was cut short while the host was sending it" if is_cut_short else None,
                failure_reason=None if is_cut_short else reason,
            )
            self.run.add_entries([entry])

    def _send_item(self, item: Item) -> None:
        file_id = get_file_id(item)
        if spool := self._pending_spools.pop(file_id, None):  # An incomplete file has none.
            spool.delete_file()
            self._pending_semaphore.release()
        self._send_response(protocol.Examined(file_id, item))

    def _delete_spools(self) -> None:
        shutil.rmtree(self._spool_directory, ignore_errors=True)


def get_file_id(item: Item) -> str:
    """Return the id that the host gave the file of `item`."""
    return unescape_surrogates(str(item.origin.host_id))
