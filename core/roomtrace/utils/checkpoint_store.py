"""The SQLite database in which a run or an index build checkpoints its work, so that the same command resumes it."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roomtrace.errors import RoomtraceError
from roomtrace.utils.files import extend_path

CHECKPOINT_DIRECTORY_NAME = ".unfinished"


class CheckpointStore:
    """A thread-safe database in `<output_directory>/.unfinished/`, locked against other processes while it is open.

    `schema` holds idempotent `CREATE TABLE` statements. Raises `RoomtraceError` if the database is in use or damaged.
    """

    def __init__(self, output_directory: Path, schema: str) -> None:
        self.directory = extend_path(output_directory) / CHECKPOINT_DIRECTORY_NAME
        self._lock = threading.Lock()
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise RoomtraceError(
                f"Cannot write to {output_directory}: {error.strerror}. Choose another directory."
            ) from error
        self._connection = sqlite3.connect(
            self.directory / "work.db", timeout=0, isolation_level=None, check_same_thread=False
        )
        try:
            self._connection.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"BEGIN EXCLUSIVE; {schema} COMMIT;"
            )
        except sqlite3.DatabaseError as error:
            self._connection.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise RoomtraceError(
                    f"Another Roomtrace is working in {output_directory}. Wait for it to end."
                ) from error
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                raise RoomtraceError(
                    f"The checkpoint in {self.directory} is damaged. Delete that directory."
                ) from error
            raise

    def execute_query(self, statement: str, *parameters: Any) -> list[Any]:
        """Execute and commit one statement, and return its rows."""
        with self._lock:
            return self._connection.execute(statement, parameters).fetchall()

    def execute_batch(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        """Execute `statement` for each of `rows`, in one transaction."""
        with self._lock, self._connection:
            self._connection.execute("BEGIN")
            self._connection.executemany(statement, rows)

    def stream_rows(self, statement: str) -> Iterator[Any]:
        """Yield rows lazily. It takes no lock, so call it only while no other thread uses the store."""
        return self._connection.execute(statement)

    def close(self) -> None:
        self._connection.close()

    def delete_directory(self) -> None:
        """Close the database and delete the checkpoint, which marks the output as finished."""
        self.close()
        shutil.rmtree(self.directory, onexc=_ignore_missing_file)


def _ignore_missing_file(function: object, path: str, error: BaseException) -> None:
    """A second process that was refused the directory may be deleting it too."""
    if not isinstance(error, FileNotFoundError):
        raise error
