"""Read CSV files as spreadsheets save them: any delimiter, a title above the header, empty rows and totals."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from roomtrace.errors import RoomtraceError

DELIMITERS = ",;\t|"
MAX_HEADER_ROW = 50
MAX_FILE_BYTES = 1 << 30
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
TOTAL_LABEL = re.compile(
    r"((grand|sub)[ -]?)?total(s|e|t|en| général| general| geral)?|totaal|sum(me|ma)?|gesamt(ergebnis)?|count"
    r"|razem|celkem|итого|合计|总计|合計|総計",
    re.IGNORECASE,
)
NUMERIC_CELL = re.compile(r"[\W\d]*")

Columns = Mapping[str, Sequence[str]]
"""Maps each field to its accepted headings, in order of preference, in lower case without spaces or punctuation."""


@dataclass(frozen=True, slots=True)
class CsvRow:
    path: Path
    number: int  # From 1, as a spreadsheet shows it.
    cells: Mapping[str, str]  # By field.
    extra_cells: Mapping[str, str]  # By heading, for the columns that are no field.

    def __getitem__(self, field: str) -> str:
        return self.cells.get(field, "")

    def build_error(self, message: str) -> RoomtraceError:
        return RoomtraceError(f"{self.path}, row {self.number}: {message}")


class _Header(NamedTuple):
    row_number: int  # 0 if the file has no header.
    delimiter: str
    cells: list[str]


def read_table(
    path: Path,
    columns: Columns,
    required: Sequence[str],
    headerless_fields: Sequence[str] = (),
    encoding: str | None = None,
) -> Iterator[CsvRow]:
    """Yield the data rows of the CSV file at `path`, decoded as `encoding` (UTF-8 if None).

    Every row must have a value for the `required` fields. `headerless_fields` gives the column order of a file that
    has no header; if it is empty, a header is required. Raises `RoomtraceError` with the path and the row number.
    """
    text = _read_text(path, encoding)
    header = _find_header(path, text[: csv.field_size_limit() - 1], columns, required)
    fields = _map_columns(header.cells, columns) or {field: index for index, field in enumerate(headerless_fields)}
    if not fields:
        raise RoomtraceError(
            f"{path} has no header row that names {' and '.join(required)}. Add one, such as: {','.join(columns)}"
        )
    extras = _map_extra_columns(header.cells, set(fields.values()))
    column_count = len(header.cells) or len(headerless_fields)
    in_title = len(headerless_fields) > 1 and not header.cells  # Without a header, a title row has a single cell.
    rows = islice(_parse_rows(path, text, header.delimiter), header.row_number, None)
    for number, cells in enumerate(rows, header.row_number + 1):
        in_title = in_title and not any(cells[1:])
        if in_title or not any(cells) or cells == header.cells or _is_total_row(cells):
            continue
        if cells == ["```"]:  # The end of a code block, where the list was pasted from a chat or a wiki.
            continue
        cells += [""] * (column_count - len(cells))
        row = CsvRow(path, number, _select_cells(cells, fields), _select_cells(cells, extras))
        if any(cells[column_count:]):
            raise row.build_error(
                f"it has more than {column_count} cells. Put quotes around any value that holds '{header.delimiter}'."
            )
        if _has_unclosed_quote(cells, list(fields.values()), header.delimiter):
            raise row.build_error("a quote is opened and not closed, so the next rows run into it. Remove or close it.")
        if missing_fields := [field for field in required if not row[field]]:
            raise row.build_error(f"it has no {missing_fields[0]}. Fill it in or delete the row.")
        yield row


def _read_text(path: Path, encoding: str | None) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise RoomtraceError(f"{path} is larger than 1 GiB, the limit for a list. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise RoomtraceError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if data.startswith(WORKBOOK_SIGNATURES):
        raise RoomtraceError(f"{path} is not text. If it is a workbook, save it as 'CSV UTF-8'.")
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise RoomtraceError(f"The encoding {encoding!r} is unknown; expected a name such as cp1252.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:  # UTF-16 can be valid UTF-8, but no list holds a null character.
        raise RoomtraceError(
            f"{path} is not valid {encoding or 'UTF-8'} text. Save it as 'CSV UTF-8', or name its encoding with "
            "--encoding (cp1252 for Western Europe, cp1257 for the Baltic states, utf-16 for 'Unicode Text')."
        )
    return text.removeprefix("\ufeff")


def _parse_rows(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        yield from ([cell.strip() for cell in cells] for cells in reader)
    except csv.Error as error:
        raise RoomtraceError(
            f"{path}: a quote above line {reader.line_num} is not closed. Remove or close it."
        ) from error


def _find_header(path: Path, text: str, columns: Columns, required: Sequence[str]) -> _Header:
    """Return the first row, under any delimiter, that names all `required` fields and the most `columns`."""
    header, max_field_count = _Header(0, max(DELIMITERS, key=text.count), []), 0
    for delimiter in DELIMITERS:
        for number, cells in enumerate(islice(_parse_rows(path, text, delimiter), MAX_HEADER_ROW), 1):
            fields = _map_columns(cells, columns)
            if len(fields) > max_field_count and all(field in fields for field in required):
                header, max_field_count = _Header(number, delimiter, cells), len(fields)
    return header


def _map_columns(headings: Sequence[str], columns: Columns) -> dict[str, int]:
    """Return the column index of each field that `headings` name."""
    normalized = [re.sub(r"\(.*\)|[\W_]", "", heading.casefold()) for heading in headings]
    matches = {field: [name for name in names if name in normalized] for field, names in columns.items()}
    return {field: normalized.index(names[0]) for field, names in matches.items() if names}


def _map_extra_columns(headings: Sequence[str], field_indices: set[int]) -> dict[str, int]:
    """Return the index of each other column that has a heading. A repeated heading gets its column number."""
    extras: dict[str, int] = {}
    for index, heading in enumerate(" ".join(heading.split()) for heading in headings):
        if heading and index not in field_indices:
            extras[f"{heading} ({index + 1})" if heading in extras else heading] = index
    return extras


def _select_cells(cells: Sequence[str], indices: Mapping[str, int]) -> dict[str, str]:
    return {name: " ".join(cells[index].split()) for name, index in indices.items()}


def _is_total_row(cells: Sequence[str]) -> bool:
    """Return whether the first non-empty cell is a label such as "Total" and the others hold only numbers."""
    label, *values = filter(None, cells)
    return bool(TOTAL_LABEL.fullmatch(label.partition(":")[0].strip())) and all(map(NUMERIC_CELL.fullmatch, values))


def _has_unclosed_quote(cells: Sequence[str], field_indices: Sequence[int], delimiter: str) -> bool:
    """Return whether a cell has absorbed later rows. An extra column may hold an address of several lines."""
    return any(
        delimiter in cell
        if index in field_indices
        else any(line.count(delimiter) >= len(cells) - 1 for line in cell.split("\n")[1:])
        for index, cell in enumerate(cells)
        if "\n" in cell
    )
