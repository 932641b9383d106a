"""Exclusive use of an output directory by one run, from its start until it is sealed."""

import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec

from roomtrace.custody.log import LOG_DIRECTORY_NAME, RESULT_FILENAMES, RUN_OUTPUTS, Attachments, record_run
from roomtrace.custody.user_config import UserConfig
from roomtrace.errors import RoomtraceError
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME, CheckpointStore
from roomtrace.utils.files import extend_path

SCHEMA = "CREATE TABLE IF NOT EXISTS run (task BLOB, started TEXT);"


class RunDirectory:
    """Locks `output_directory` for a run, or for the resumption of an unfinished one with an equal `fingerprint`.

    `fingerprint` is any JSON-serializable value, and `schema` adds tables to the checkpoint `store`. Outputs that a
    killed attempt left are deleted, so that only what this attempt writes is sealed. Raises `RoomtraceError` if the
    directory is in use, holds a finished run or other files, or belongs to another fingerprint.
    """

    def __init__(self, output_directory: Path, fingerprint: object = None, schema: str = "") -> None:
        self.path = extend_path(Path(output_directory))
        check_output_directory(output_directory)
        self.store = CheckpointStore(output_directory, SCHEMA + schema)
        try:
            attempts = self.store.execute_query("SELECT task, started FROM run ORDER BY rowid")
            encoded_fingerprint = msgspec.json.encode(fingerprint, order="deterministic")
            if not attempts and any(path.name != CHECKPOINT_DIRECTORY_NAME for path in self.path.iterdir()):
                with suppress(OSError):  # Another run finished here since the check above.
                    self.store.delete_directory()
                raise _build_occupied_error(output_directory)
            if attempts and attempts[0][0] != encoded_fingerprint:
                raise RoomtraceError(
                    f"out={output_directory} holds an unfinished run with other evidence, settings or versions. "
                    "Repeat that command to finish it, or choose another directory."
                )
            self._delete_outputs()
            now = datetime.now(UTC).replace(microsecond=0).isoformat()
            self.store.execute_query("INSERT INTO run VALUES (?, ?)", encoded_fingerprint, now)
        except BaseException:
            self.store.close()
            raise
        self.start_time = datetime.fromisoformat(attempts[0][1] if attempts else now)
        self.resume_count = len(attempts)

    def seal(self, config: UserConfig, attachments: Attachments | None = None) -> str:
        """Begin the custody log with the outputs and `attachments`, mark the run finished, and return the hash."""
        custody_hash = record_run(self.path, config.case, config.key, attachments)
        self.mark_finished()
        return custody_hash

    def mark_finished(self) -> None:
        """Delete the checkpoint. Call it only once the custody log is complete."""
        # The lock ends before the checkpoint is deleted. A process that takes it then must find no run to resume.
        self.store.execute_query("DELETE FROM run")
        self.store.delete_directory()

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _delete_outputs(self) -> None:
        if (self.path / LOG_DIRECTORY_NAME).exists():
            shutil.rmtree(self.path / LOG_DIRECTORY_NAME)
        for name in RUN_OUTPUTS:
            (self.path / name).unlink(missing_ok=True)


def check_output_directory(output_directory: Path) -> None:
    """Raise `RoomtraceError` unless `output_directory` is new, empty or an unfinished run. It writes nothing."""
    path = extend_path(Path(output_directory))
    if path.exists() and not path.is_dir():
        raise RoomtraceError(f"out={output_directory} is a file; expected a new or empty directory.")
    if path.is_dir() and not (path / CHECKPOINT_DIRECTORY_NAME).is_dir() and any(path.iterdir()):
        raise _build_occupied_error(output_directory)


def _build_occupied_error(output_directory: Path) -> RoomtraceError:
    has_result = any(extend_path(Path(output_directory, name)).exists() for name in RESULT_FILENAMES)
    content = "an earlier report, which is never overwritten" if has_result else "other files"
    return RoomtraceError(f"out={output_directory} holds {content}; expected a new or empty directory.")
