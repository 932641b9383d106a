"""Writing the results of an evaluation as CSV and JSON."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec

from roomtrace.errors import RoomtraceError
from roomtrace.utils.csv_escaping import escape_csv_cell
from roomtrace.utils.files import open_atomic


def create_output_directory(output_directory: Path, *input_directories: Path | None) -> None:
    """Create `output_directory`. Raise `RoomtraceError` if it is not empty, or lies in one of `input_directories`."""
    for directory in filter(None, input_directories):
        if output_directory.resolve().is_relative_to(directory.resolve()):
            raise RoomtraceError(f"out={output_directory} is inside {directory}, which is only read. Choose another.")
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise RoomtraceError(
            f"out={output_directory} is in use, and is never overwritten; expected a new or empty directory."
        )
    output_directory.mkdir(parents=True, exist_ok=True)


def write_csv(path: Path, rows: Iterable[Sequence[object]], encoding: str = "utf-8-sig") -> None:
    """Write `rows`, with formulas escaped. The default `encoding` has the byte order mark that Excel needs."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [escape_csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    with open_atomic(path) as file:
        file.write(text.getvalue().encode(encoding))


def write_json(path: Path, value: object) -> None:
    with open_atomic(path) as file:
        file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
