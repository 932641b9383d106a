"""The custody log: a numbered directory for each entry, whose manifest covers the outputs and the previous manifest.

An entry is written to a staging directory and renamed into the log, so it appears atomically. Its manifest is derived
from the entries alone, never from the files as they now are: appending is quick, and cannot approve an edit.
"""

import hashlib
import io
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, Self

import msgspec
from filelock import FileLock
from msgspec.structs import replace

from roomtrace.custody import keys
from roomtrace.custody.events import Event, ExportEvent, LogEntry, RunEvent
from roomtrace.custody.user_config import UserConfig
from roomtrace.errors import RoomtraceError
from roomtrace.records.settings import Case
from roomtrace.report.comparison_reader import COMPARISON_FILENAME
from roomtrace.report.reader import REFERENCES_FILENAME, REPORT_FILENAME
from roomtrace.report.subject_table import SUBJECT_TABLE_FILENAME, build_subject_table
from roomtrace.utils.files import compute_sha256, extend_path, move_path, open_atomic
from roomtrace.versions import get_versions

LOG_DIRECTORY_NAME = "custody"
ENTRY_FILENAME, MANIFEST_FILENAME = "entry.json", "manifest.sha256"
SIGNATURE_FILENAME, PUBLIC_KEY_FILENAME = "manifest.sig", "public.pem"
RESULT_FILENAMES = (REPORT_FILENAME, COMPARISON_FILENAME)  # A run writes one of these.
RUN_OUTPUTS = (*RESULT_FILENAMES, REFERENCES_FILENAME)

Attachments = Mapping[str, bytes | IO[bytes]]

_ENTRY_DECODER = msgspec.json.Decoder(LogEntry[Event])


class CustodyLogError(RoomtraceError):
    """The log, or a file that it covers, was edited or damaged. The message names the file."""


def get_entry_path(number: int, name: str) -> str:
    """Return the path, relative to the report directory, of the file `name` of entry `number`."""
    return f"{LOG_DIRECTORY_NAME}/{number:06}/{name}"


class CustodyLog:
    """The log in a report's `directory`. Several processes may append to it; an instance is not thread-safe."""

    def __init__(self, directory: Path) -> None:
        self.directory = extend_path(Path(directory))
        self.entries: list[LogEntry[Event]] = []
        self.hashes: list[str] = []  # The custody hash after each entry: the SHA-256 of its manifest.
        self.outputs: dict[str, str] = {}  # The SHA-256 of the run's files and of every export, by relative path.
        self.archive_paths: dict[str, str] = {}  # For each export name, where its file moves when it is superseded.

    @property
    def latest_hash(self) -> str | None:
        return self.hashes[-1] if self.hashes else None

    @property
    def result_filename(self) -> str:
        """The file that the run wrote: `report.json`, or `comparison.json` for `compare`."""
        return COMPARISON_FILENAME if COMPARISON_FILENAME in self.outputs else REPORT_FILENAME

    def create_lock(self) -> FileLock:
        """Return the inter-process lock that `append_entry` holds while it changes the directory."""
        return FileLock(self.directory / LOG_DIRECTORY_NAME / ".lock")

    def read_entries(self) -> Self:
        """Read the entries added since the last call, and check their chain and signatures. It writes nothing.

        Raises `CustodyLogError`.
        """
        known_count = len(self.entries)
        if known_count and _hash_bytes(self._read_file(known_count, MANIFEST_FILENAME)) != self.hashes[-1]:
            raise CustodyLogError(f"{get_entry_path(known_count, MANIFEST_FILENAME)} was changed.")
        last_number = 0
        with (
            suppress(FileNotFoundError, NotADirectoryError),
            os.scandir(self.directory / LOG_DIRECTORY_NAME) as listing,
        ):
            last_number = max((int(child.name) for child in listing if re.fullmatch("[0-9]{6}", child.name)), default=0)
        for number in range(known_count + 1, last_number + 1):
            self._read_entry(number)
        return self

    def append_entry[E: Event](self, event: E, config: UserConfig, files: Attachments | None = None) -> LogEntry[E]:
        """Append `event`, with `files` stored in its directory. It is on the disk when this returns."""
        return self._write_entry(_build_entry(event, config), config.key, files or {})

    def append_run(self, config: UserConfig, files: Attachments, previous_hash: str | None = None) -> None:
        """Begin the log with the run's outputs. `previous_hash` chains it to the log of an earlier report."""
        if table := build_subject_table(self.directory):
            files = {**files, SUBJECT_TABLE_FILENAME: table}
        self._write_entry(replace(_build_entry(RunEvent(), config), previous=previous_hash), config.key, files)

    def append_copy[E: Event](self, entry: LogEntry[E], key: Path | None, files: Attachments) -> LogEntry[E]:
        """Append an `entry` of another log with its own time and examiner, signed anew with `key`."""
        return self._write_entry(entry, key, files)

    def list_files(self) -> dict[str, str]:
        """Return the SHA-256 of every output and attachment, by the relative path where it should now be."""
        files = self.outputs.copy()
        for entry in self.entries:
            files |= _list_attachments(entry)
        for name, archive_path in self.archive_paths.items():
            if (self.directory / archive_path).exists():  # An export was stopped between two renames.
                files[archive_path] = files.pop(name)
        return files

    def list_preview_exports(self) -> list[str]:
        """Return the paths of the exports, superseded ones too, that still exist and hold evidence pictures."""
        names = {path: name for name, path in self.archive_paths.items() if not (self.directory / path).exists()}
        exports = ((entry.number, entry.event) for entry in self.entries if isinstance(entry.event, ExportEvent))
        paths = (get_entry_path(number, export.file) for number, export in exports if export.previews)
        return [name for path in paths if (self.directory / (name := names.get(path, path))).exists()]

    def read_attachment(self, entry: LogEntry[Any], name: str) -> bytes:
        """Return the file `name` of `entry`, checked against its hash."""
        data = self._read_file(entry.number, name)
        if _hash_bytes(data) != entry.files[name]:
            raise CustodyLogError(f"{get_entry_path(entry.number, name)} was changed.")
        return data

    def _write_entry[E: Event](self, entry: LogEntry[E], key_path: Path | None, files: Attachments) -> LogEntry[E]:
        staging_directory = self.directory / LOG_DIRECTORY_NAME / ".draft"
        staging_directory.parent.mkdir(exist_ok=True)
        with self.create_lock():
            self.read_entries()
            shutil.rmtree(staging_directory, ignore_errors=True)  # Left by a killed process.
            staging_directory.mkdir()
            try:
                entry = self._stage_entry(staging_directory, entry, key_path, files)
                if isinstance(entry.event, ExportEvent) and entry.event.file in self.archive_paths:
                    self._move_export(entry.event.file, self.archive_paths[entry.event.file])
                move_path(staging_directory, self.directory / get_entry_path(entry.number, ""))
                self.read_entries()
            finally:
                shutil.rmtree(staging_directory, ignore_errors=True)
                for name, archive_path in self.archive_paths.items():  # The newest exports lie beside the log.
                    self._move_export(archive_path, name)
        return entry

    def _stage_entry[E: Event](
        self, directory: Path, entry: LogEntry[E], key_path: Path | None, files: Attachments
    ) -> LogEntry[E]:
        """Write `entry` into `directory` as the next one, and return it with its number, key and files filled in."""
        key = keys.load_private_key(key_path) if key_path else None
        file_hashes = {name: _write_file(directory / name, content) for name, content in files.items()}
        if isinstance(entry.event, RunEvent):
            paths = (self.directory / name for name in RUN_OUTPUTS)
            file_hashes |= {path.name: compute_sha256(path) for path in paths if path.exists()}
        if key:
            public_key = keys.encode_public_key(key.public_key())
            file_hashes[PUBLIC_KEY_FILENAME] = _write_file(directory / PUBLIC_KEY_FILENAME, public_key)
        entry = replace(
            entry,
            number=len(self.entries) + 1,
            previous=self.latest_hash or entry.previous,
            key=keys.compute_fingerprint(key.public_key()) if key else None,
            files=file_hashes,
        )
        text = msgspec.json.format(msgspec.json.encode(entry)) + b"\n"
        if not _is_well_formed(_ENTRY_DECODER.decode(text)):  # An entry that cannot be read would end the log for good.
            raise CustodyLogError(
                f"The log in {directory.parent} must begin with its run, which no later entry may replace."
            )
        manifest = self._build_manifest(entry, _write_file(directory / ENTRY_FILENAME, text))
        _write_file(directory / MANIFEST_FILENAME, manifest)
        if key:
            _write_file(directory / SIGNATURE_FILENAME, key.sign(manifest))
        return entry

    def _read_entry(self, number: int) -> None:
        text, manifest = self._read_file(number, ENTRY_FILENAME), self._read_file(number, MANIFEST_FILENAME)
        entry_path, manifest_path = get_entry_path(number, ENTRY_FILENAME), get_entry_path(number, MANIFEST_FILENAME)
        try:
            entry = _ENTRY_DECODER.decode(text)
        except ValueError as error:
            raise CustodyLogError(
                f"{entry_path} was changed, or is from a later version of Roomtrace: {error}."
            ) from error
        is_chained = number == 1 or entry.previous == self.latest_hash
        if entry.number != number or not is_chained or not _is_well_formed(entry):
            raise CustodyLogError(f"{entry_path} does not follow from the entry before it: the log was changed.")
        if manifest != self._build_manifest(entry, _hash_bytes(text)):
            raise CustodyLogError(f"{entry_path} and {manifest_path} do not agree: one of them was changed.")
        if entry.key:
            self.read_attachment(entry, PUBLIC_KEY_FILENAME)
            key = keys.load_public_key(self.directory / get_entry_path(number, PUBLIC_KEY_FILENAME))
            signature = self._read_file(number, SIGNATURE_FILENAME)
            if keys.compute_fingerprint(key) != entry.key or not keys.verify_signature(key, signature, manifest):
                signature_path = get_entry_path(number, SIGNATURE_FILENAME)
                raise CustodyLogError(f"{signature_path} is not a signature of {manifest_path}.")
        self.outputs = self._get_outputs_after(entry)
        if isinstance(entry.event, ExportEvent):
            self.archive_paths[entry.event.file] = get_entry_path(number, entry.event.file)
        self.entries.append(entry)
        self.hashes.append(_hash_bytes(manifest))

    def _get_outputs_after(self, entry: LogEntry[Any]) -> dict[str, str]:
        outputs = self.outputs.copy()
        if isinstance(entry.event, ExportEvent) and entry.event.file in self.archive_paths:
            outputs[self.archive_paths[entry.event.file]] = outputs[entry.event.file]
        return outputs | {name: entry.files[name] for name in _list_output_names(entry)}

    def _build_manifest(self, entry: LogEntry[Any], entry_sha256: str) -> bytes:
        """Return the manifest of `entry`, in the format that `sha256sum --check` reads."""
        hashes = self._get_outputs_after(entry) | _list_attachments(entry)
        hashes[get_entry_path(entry.number, ENTRY_FILENAME)] = entry_sha256
        if entry.previous and entry.number > 1:
            hashes[get_entry_path(entry.number - 1, MANIFEST_FILENAME)] = entry.previous
        return "".join(f"{sha256}  {path}\n" for path, sha256 in sorted(hashes.items())).encode()

    def _read_file(self, number: int, name: str) -> bytes:
        try:
            return (self.directory / get_entry_path(number, name)).read_bytes()
        except OSError as error:
            raise CustodyLogError(f"{get_entry_path(number, name)} cannot be read: {error.strerror}.") from error

    def _move_export(self, source: str, target: str) -> None:
        if (self.directory / source).exists() and not (self.directory / target).exists():
            move_path(self.directory / source, self.directory / target)


def record_run(directory: Path, case: Case, key: Path | None = None, files: Attachments | None = None) -> str:
    """Begin the log in `directory` with the run's outputs and the attachments `files`. Return the custody hash."""
    log = CustodyLog(directory)
    log.append_run(UserConfig(case, key), files or {})
    return log.hashes[-1]


def read_custody_hash(directory: Path) -> str:
    """Return the newest custody hash of the finished report in `directory`."""
    return CustodyLog(directory).read_entries().hashes[-1]


def _build_entry[E: Event](event: E, config: UserConfig) -> LogEntry[E]:
    return LogEntry(
        format_version=1,
        number=0,
        previous=None,
        time=datetime.now(UTC).replace(microsecond=0),
        examiner=config.case.examiner,
        organisation=config.case.organisation,
        version=get_versions().libraries["roomtrace"],
        key=None,
        event=event,
        files={},
    )


def _list_output_names(entry: LogEntry[Any]) -> list[str]:
    """Return those of an entry's files that lie beside the log, and not in the entry's directory."""
    if isinstance(entry.event, ExportEvent):
        return [entry.event.file]
    return [name for name in RUN_OUTPUTS if name in entry.files] if isinstance(entry.event, RunEvent) else []


def _list_attachments(entry: LogEntry[Any]) -> dict[str, str]:
    outputs = _list_output_names(entry)
    return {get_entry_path(entry.number, name): sha256 for name, sha256 in entry.files.items() if name not in outputs}


def _is_well_formed(entry: LogEntry[Event]) -> bool:
    """Above all, no later entry may replace the run's outputs."""
    if entry.key and PUBLIC_KEY_FILENAME not in entry.files:
        return False
    if isinstance(entry.event, RunEvent):
        return entry.number == 1 and len(entry.files.keys() & RESULT_FILENAMES) == 1
    if isinstance(entry.event, ExportEvent) and entry.event.file not in entry.files.keys() - RUN_OUTPUTS:
        return False
    return entry.number > 1


def _write_file(path: Path, content: bytes | IO[bytes]) -> str:
    """Write `content` durably, and return its SHA-256."""
    with open_atomic(path) as file:
        shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, file)
    return compute_sha256(path)


def _hash_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
