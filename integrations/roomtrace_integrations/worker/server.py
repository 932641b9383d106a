"""`roomtrace worker`: reads requests on standard input, and writes responses on standard output."""

import json
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec

from roomtrace import ExitCode, RoomtraceError, custody, escape_surrogates
from roomtrace_integrations.review import start_review
from roomtrace_integrations.worker import protocol
from roomtrace_integrations.worker.decisions import list_decisions
from roomtrace_integrations.worker.session import JobSession

HEARTBEAT_INTERVAL_SECONDS = 1
REPORTED_EXCEPTIONS = (RoomtraceError, OSError, sqlite3.OperationalError)

logger = logging.getLogger(__name__)


class Server:
    def __init__(self, response_stream: BinaryIO) -> None:
        self._response_stream, self._response_lock = response_stream, threading.Lock()
        self._session: JobSession | None = None
        self._browser_launchers: dict[Path, Callable[[], object]] = {}  # By the report directory under review.

    def serve_requests(self, request_stream: BinaryIO) -> ExitCode:
        """Handle requests until `request_stream` ends. A job that is still open then can be resumed."""
        threading.Thread(target=self._send_heartbeats, daemon=True).start()
        try:
            with ExitStack() as job_resources:
                while line := request_stream.readline(protocol.MAX_LINE_BYTES):
                    if line not in (b"\n", b"\r\n"):
                        self._handle_request(parse_request(line), job_resources)
        except REPORTED_EXCEPTIONS as error:
            return self._report_error(error)
        return ExitCode.OK

    def _handle_request(self, request: protocol.Request, job_resources: ExitStack) -> None:
        match request, self._session:
            case protocol.Export() as export, _:
                self._send_response(export_report(export))
            case protocol.Review() as review, _:
                self._open_review(review)
            case protocol.Decisions(report, since), _:
                self._send_response(list_decisions(Path(report), since))
            case protocol.Start() as start, None:
                self._session = JobSession(start, self._send_response, job_resources)
            case protocol.Piece(file_id, data), JobSession() as session:
                session.append_piece(file_id, data)
            case protocol.File() as file, JobSession() as session:
                session.submit_file(file)
            case protocol.Finish() as finish, JobSession() as session:
                session.finish(finish)
                self._session = None
                job_resources.close()
            case _:
                raise RoomtraceError("Send `start`, then the job's files, then `finish`, in that order.")

    def _open_review(self, request: protocol.Review) -> None:
        directory = Path(request.report).resolve()
        if directory not in self._browser_launchers:
            review_server = start_review(directory, [Path(path) for path in request.evidence], request.examiner)
            self._browser_launchers[directory] = review_server.open_browser
        self._browser_launchers[directory]()
        self._send_response(protocol.Reviewing())

    def _send_response(self, response: protocol.Response) -> None:
        """Write `response` as one line of ASCII. Thread-safe."""
        line = json.dumps(msgspec.to_builtins(response), separators=(",", ":")).encode() + b"\n"
        with self._response_lock, suppress(OSError):  # The host has exited: the end of the input stops the worker.
            self._response_stream.write(line)
            self._response_stream.flush()

    def _send_heartbeats(self) -> None:
        """Also polls the run for an error, which the main thread cannot see while it blocks on the host."""
        while True:
            time.sleep(HEARTBEAT_INTERVAL_SECONDS)
            try:
                if session := self._session:
                    session.run.add_entries([])
            except Exception as error:
                os._exit(self._report_error(error))
            self._send_response(protocol.Alive())

    def _report_error(self, error: Exception) -> ExitCode:
        logger.debug("The worker exits after an error.", exc_info=error)
        if isinstance(error, RoomtraceError):
            message, exit_code = str(error), ExitCode.WRONG_CALL
        else:
            message = f"The worker cannot continue: {error}. Check the disk's space and your permissions."
            exit_code = ExitCode.SYSTEM_FAULT
        self._send_response(protocol.Error(escape_surrogates(message)))
        return exit_code


def parse_request(line: bytes) -> protocol.Request:
    if len(line) == protocol.MAX_LINE_BYTES:
        raise RoomtraceError(f"A line is over {protocol.MAX_LINE_BYTES >> 20} MiB. Send a large file as `piece` lines.")
    try:
        # Unlike msgspec's parser, `json` accepts the lone surrogates that a file name may hold.
        request: protocol.Request = msgspec.convert(json.loads(line), protocol.Request)
    except (ValueError, RecursionError) as error:
        raise RoomtraceError(
            f"That line is no request of protocol {protocol.PROTOCOL_VERSION}: {error}. See docs/worker.md, or install "
            "the host's module again if Roomtrace was updated."
        ) from error
    return request


def export_report(request: protocol.Export) -> protocol.Exported:
    result = custody.export(
        Path(request.report),
        request.format,
        evidence=[Path(path) for path in request.evidence],
        confirmed_only=request.confirmed_only,
        label="confirmed" if request.confirmed_only else None,
    )
    return protocol.Exported(str(result.path))


def serve_standard_streams() -> ExitCode:
    """Serve on private duplicates of the standard streams, so that nothing a library prints reaches the host."""
    request_stream, response_stream = os.fdopen(os.dup(0), "rb", 2**20), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    # On Windows, a library that inspects standard input at import would block until the pending read returns.
    with Path(os.devnull).open("rb") as null_device:
        os.dup2(null_device.fileno(), 0)
    return Server(response_stream).serve_requests(request_stream)
