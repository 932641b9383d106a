"""Client side of the worker protocol: the settings file parser and the handle of one worker process.

This file is copied into each host, so it uses only the standard library that Jython 2.7 and CPython 3 share.
"""

from __future__ import unicode_literals

import io
import json
import os
import re
import subprocess
import threading
import time

PROTOCOL_VERSION = 1
SETTINGS_FILENAME = "roomtrace.ini"
# `patience` is the released name of the heartbeat timeout, in seconds.
DEFAULT_SETTINGS = {
    "python": "",
    "index": "",
    "method": "",
    "model": "",
    "candidates": "5",
    "jobs": "",
    "patience": "120",
}
POLL_INTERVAL_SECONDS = 0.1
CANCELLED_TIMEOUT_SECONDS = 5


class WorkerError(Exception):
    """The job cannot continue. `text` is the cause and the remedy, as Unicode (`str()` fails on it in Jython)."""

    def __init__(self, text):
        Exception.__init__(self, text)
        self.text = text


def read_settings(path):
    """Return DEFAULT_SETTINGS updated with the `name = value` lines of the UTF-8 file at `path`.

    Raises WorkerError if the file is unreadable, or has a line that is not a known setting.
    """
    try:
        with io.open(path, encoding="utf-8-sig") as file:
            lines = [line.strip() for line in file]
    except EnvironmentError:
        raise WorkerError("Cannot read %s. Install again with `roomtrace autopsy install` or `iped install`." % path)
    except UnicodeError:
        raise WorkerError("Cannot decode %s. Save it as UTF-8." % path)
    settings = dict(DEFAULT_SETTINGS)
    for line_number, line in enumerate(lines, 1):
        if line and line[0] not in "#;[":
            name, separator, value = line.partition("=")
            name = name.strip().lower()
            if not separator or name not in DEFAULT_SETTINGS:
                raise WorkerError(
                    "%s, line %d: write `%s` as NAME = VALUE, where NAME is one of %s."
                    % (path, line_number, line, ", ".join(sorted(DEFAULT_SETTINGS)))
                )
            settings[name] = value.strip().strip('"') or DEFAULT_SETTINGS[name]
    return settings


def parse_integer_setting(settings, name):
    """Return `settings[name]` as a positive integer, or None if it is empty. Raises WorkerError otherwise."""
    value = settings[name]
    if value and not re.match(r"0*[1-9][0-9]{0,5}$", value):
        raise WorkerError("The setting `%s` must be an integer from 1 to 999999, not `%s`." % (name, value))
    return int(value) if value else None


def build_start_request(settings, output_directory, source_name, case=None):
    """Return the `start` request for `settings`. `case` holds the report's case number and examiner."""
    search_settings = {name: settings[name] or None for name in ("index", "method", "model")}
    search_settings["query"] = {"top": parse_integer_setting(settings, "candidates")}
    return {
        "type": "start",
        "protocol": PROTOCOL_VERSION,
        "out": output_directory,
        "source": source_name,
        "settings": search_settings,
        "case": case or {},
        "jobs": parse_integer_setting(settings, "jobs"),
    }


class SubprocessTransport(object):
    """Pipes to a child process whose standard error goes to `log_path`. Jython uses JavaTransport instead."""

    def __init__(self, command, log_path):
        # These two variables configure the host's own Python, and would break the worker's.
        environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "PYTHONPATH")}
        with io.open(log_path, "ab") as log_file:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log_file, env=environment)

    def write_chunks(self, *chunks):
        for chunk in chunks:
            self._process.stdin.write(chunk)
        self._process.stdin.flush()

    def read_line(self):
        """Return the next line of standard output, or None at end of file."""
        return self._process.stdout.readline().decode("utf-8", "replace") or None

    def kill_process(self):
        self._process.kill()
        self._process.wait()
        try:
            self._process.stdin.close()
        except EnvironmentError:
            pass  # Its buffer held bytes that the process never read.


class WorkerProcess(object):
    """One `roomtrace worker` process, killed when it misses its heartbeat timeout.

    `on_item(file_id, item)` is called on the reader thread for each `item` response. While `is_cancelled()` is true,
    the timeout is CANCELLED_TIMEOUT_SECONDS.
    """

    def __init__(self, settings, log_path, transport_class=SubprocessTransport, on_item=None, is_cancelled=None):
        self.heartbeat_timeout_seconds = parse_integer_setting(settings, "patience")
        self.log_path, self.has_exited, self.error_message = log_path, False, None
        self._on_item, self._is_cancelled = on_item, is_cancelled or (lambda: False)
        self._responses, self._state_changed = [], threading.Event()
        self._line_count, self._is_reading = 0, False
        # -P keeps the host's working directory out of sys.path.
        command = [settings["python"], "-P", "-m", "roomtrace"] if settings["python"] else ["roomtrace"]
        try:
            self._transport = transport_class(command + ["worker"], log_path)
        except EnvironmentError:
            raise WorkerError(
                "Cannot start %s. In %s, set `python` to the Python that Roomtrace is installed in, "
                "or run Roomtrace's install command again." % (command[0], SETTINGS_FILENAME)
            )
        start_daemon_thread(self._read_responses)
        start_daemon_thread(self._watch_heartbeat)

    def send_message(self, **message):
        self._write_chunks(json.dumps(message).encode("ascii"), b"\n")

    def send_piece(self, file_id, base64_data):
        """Send a `piece` request without copying `base64_data`, which in Jython is a Java byte array."""
        prefix = '{"type": "piece", "id": %s, "data": "' % json.dumps(file_id)
        self._write_chunks(prefix.encode("ascii"), base64_data, b'"}\n')

    def wait_for_change(self):
        """Block until a response arrives or the process exits, for at most POLL_INTERVAL_SECONDS."""
        self._state_changed.wait(POLL_INTERVAL_SECONDS)
        self._state_changed.clear()

    def try_request(self, final_type, **message):
        """Send `message` and return its responses, up to the one of `final_type`; None if the process died first.

        Raises WorkerError if the worker responds with `error`.
        """
        self._responses = responses = []
        self.send_message(**message)
        while True:
            has_exited = self.has_exited
            if responses and responses[-1]["type"] == final_type:
                return responses
            if has_exited and self.error_message:
                raise WorkerError(self.error_message)
            if has_exited:
                return None
            self.wait_for_change()

    def send_request(self, response_type, **message):
        """Send `message` and return its response of `response_type`. Raises WorkerError if none arrives."""
        responses = self.try_request(response_type, **message)
        if not responses:
            raise self.build_exit_error()
        return responses[-1]

    def build_exit_error(self):
        return WorkerError("Roomtrace's worker stopped. Run `roomtrace doctor`, and see %s." % self.log_path)

    def close(self):
        self._transport.kill_process()

    def _write_chunks(self, *chunks):
        try:
            self._transport.write_chunks(*chunks)
        except (EnvironmentError, ValueError):
            pass  # The process has exited. `_read_responses` reads its remaining output and sets `has_exited`.

    def _read_responses(self):
        try:
            while True:
                self._is_reading = True
                line = self._transport.read_line()
                self._line_count, self._is_reading = self._line_count + 1, False
                if line is None:
                    break
                self._dispatch_response(line)
                self._state_changed.set()
        finally:
            self.close()
            self.has_exited = True
            self._state_changed.set()

    def _dispatch_response(self, line):
        try:
            response = json.loads(line)
        except ValueError:
            return  # Truncated by the death of the process, or printed by a plugin at import.
        if response["type"] == "item":
            self._on_item(response["id"], response["item"])
        elif response["type"] == "error":
            self.error_message = response["message"]
        elif response["type"] != "alive":
            self._responses.append(response)

    def _watch_heartbeat(self):
        # Counts one-second sleeps instead of reading the clock, which jumps when the machine is suspended.
        line_count, idle_seconds = 0, 0
        while not self.has_exited:
            time.sleep(1)
            idle_seconds = idle_seconds + 1 if self._is_reading and line_count == self._line_count else 0
            line_count = self._line_count
            is_abandoned = line_count and idle_seconds >= CANCELLED_TIMEOUT_SECONDS and self._is_cancelled()
            if is_abandoned or idle_seconds >= self.heartbeat_timeout_seconds:
                self.close()


def start_daemon_thread(target):
    thread = threading.Thread(target=target, name="roomtrace")
    thread.daemon = True
    thread.start()
