"""Read hotel lists (`--hotels`) and lists of hotel ids (`--only-hotels`)."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from roomtrace.dataset.csv_reader import CsvRow, read_table
from roomtrace.dataset.layout_detection import NO_CHAIN
from roomtrace.errors import RoomtraceError
from roomtrace.records.base import Position
from roomtrace.records.findings import Hotel

HOTEL_COLUMNS = {
    "hotel_id": ("hotelid", "id", "folder", "directory", "hotel"),
    "hotel_name": ("hotelname", "name", "hotel"),
    "chain": ("chainname", "chain", "brand"),
    "chain_id": ("chainid",),
    "latitude": ("latitude", "lat"),
    "longitude": ("longitude", "lon", "lng", "long"),
}
ATTRIBUTE_FIELDS = {"name": {"hotel_name"}, "chain": {"chain", "chain_id"}, "position": {"latitude", "longitude"}}
CHAIN_COLUMNS = {"chain_id": ("chainid", "id"), "chain_name": ("chainname", "name", "chain")}
CHAINS_FILENAME = "chain_info.csv"
NULL_VALUES = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "unknown"}

DEGREES = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:E[+-]?\d+)?)\s*°?\s*([NSEW]?)")
NUMBER_TRANSLATION = str.maketrans({",": ".", "\N{MINUS SIGN}": "-", "\N{EN DASH}": "-"})


@dataclass
class HotelList:
    """The rows of a hotel list, by id."""

    path: Path | None = None
    hotels: dict[str, Hotel] = field(default_factory=dict)
    chain_ids: dict[str, str] = field(default_factory=dict)  # By hotel id; empty text if the list gives none.
    fields: set[str] = field(default_factory=set)  # The keys of `HOTEL_COLUMNS` that the list has a column for.
    extra_headings: set[str] = field(default_factory=set)  # Case-folded.

    def match_rows(self, hotel_ids: Iterable[str]) -> dict[str, Hotel]:
        """Return the row of each of `hotel_ids` that has one.

        Without an exact match, a row also matches if a spreadsheet or a typist could have made its id from the hotel's:
        leading zeros dropped, another letter case or another Unicode normal form. Raises `RoomtraceError` if such a row
        matches two hotels, since it would give one of them the other's name.
        """
        row_ids: dict[str, list[str]] = defaultdict(list)
        for row_id in self.hotels:
            row_ids[_normalize_id(row_id)].append(row_id)
        matched_ids: dict[str, str] = {}  # Hotel id by row id.
        for hotel_id in sorted(set(hotel_ids)):
            normalized = _normalize_id(hotel_id)
            unpadded = normalized.lstrip("0") or "0" if normalized.isdecimal() else normalized
            candidates = [hotel_id] if hotel_id in self.hotels else row_ids.get(normalized) or row_ids.get(unpadded, [])
            if len(candidates) != 1:
                continue
            if (other_id := matched_ids.setdefault(candidates[0], hotel_id)) != hotel_id:
                raise RoomtraceError(
                    f"{self.path}: the row with the id '{candidates[0]}' could mean hotel '{other_id}' or hotel "
                    f"'{hotel_id}'. Give each its own row with its exact id. A spreadsheet drops leading zeros unless "
                    "the column is formatted as text."
                )
        return {hotel_id: self.hotels[row_id] for row_id, hotel_id in matched_ids.items()}

    def update_hotel(self, hotel: Hotel, row: Hotel) -> Hotel:
        """Return `hotel` with the values of `row`. Attributes that the list has no column for are unchanged."""
        attributes = {name: getattr(row, name) for name, fields in ATTRIBUTE_FIELDS.items() if fields & self.fields}
        details = {name: text for name, text in hotel.details.items() if name.casefold() not in self.extra_headings}
        return replace(hotel, details=details | row.details, **attributes)


def read_hotels(path: Path, encoding: str | None = None) -> HotelList:
    """Read the hotel list at `path`. A `chain_info.csv` in the same directory names the values of `chain_id`."""
    chain_names = dict(_read_chain_names(path.with_name(CHAINS_FILENAME), encoding))
    hotel_list = HotelList(path)
    row_numbers: dict[str, int] = {}
    for row in read_table(path, HOTEL_COLUMNS, required=["hotel_id"], encoding=encoding):
        hotel_id = row["hotel_id"]
        if row_numbers.setdefault(hotel_id, row.number) != row.number:
            raise row.build_error(
                f"duplicate id: '{hotel_id}' is also in row {row_numbers[hotel_id]}. Keep one of the two."
            )
        hotel_list.fields.update(row.cells)
        hotel_list.extra_headings.update(map(str.casefold, row.extra_cells))
        chain = row["chain"] or chain_names.get(row["chain_id"], row["chain_id"])
        has_chain = NO_CHAIN not in (chain, row["chain_id"]) and chain.lower() not in NULL_VALUES
        hotel_list.chain_ids[hotel_id] = row["chain_id"]
        hotel_list.hotels[hotel_id] = Hotel(
            hotel_id,
            row["hotel_name"] or None,
            chain if has_chain else None,
            _parse_position(row),
            details={heading: text for heading, text in row.extra_cells.items() if text},
        )
    if not hotel_list.hotels:
        raise RoomtraceError(f"{path} lists no hotels. Add a row for each below the header.")
    return hotel_list


def read_hotel_ids(path: Path, encoding: str | None = None) -> tuple[str, ...]:
    """Return the distinct ids in a hotel list, or in a file with one id a line."""
    rows = read_table(path, HOTEL_COLUMNS, ["hotel_id"], headerless_fields=["hotel_id"], encoding=encoding)
    if hotel_ids := tuple(dict.fromkeys(row["hotel_id"] for row in rows)):
        return hotel_ids
    raise RoomtraceError(f"{path} lists no hotels. Write one id a line.")


def _normalize_id(hotel_id: str) -> str:
    return " ".join(unicodedata.normalize("NFC", hotel_id).casefold().split())


def _read_chain_names(path: Path, encoding: str | None) -> Iterator[tuple[str, str]]:
    if path.is_file():
        for row in read_table(path, CHAIN_COLUMNS, required=list(CHAIN_COLUMNS), encoding=encoding):
            yield row["chain_id"], row["chain_name"]


def _parse_position(row: CsvRow) -> Position | None:
    if {row["latitude"].lower(), row["longitude"].lower()} <= NULL_VALUES:
        return None
    return Position(_parse_degrees(row, "latitude", 90, "NS"), _parse_degrees(row, "longitude", 180, "EW"))


def _parse_degrees(row: CsvRow, field_name: str, max_degrees: int, hemispheres: str) -> float:
    """Parse decimal degrees with a sign or a letter of `hemispheres`, whose second letter is the negative one."""
    match = DEGREES.fullmatch(unicodedata.normalize("NFKC", row[field_name]).upper().translate(NUMBER_TRANSLATION))
    if not match or match[2] not in hemispheres or abs(degrees := float(match[1])) > max_degrees:
        raise row.build_error(
            f"the {field_name} '{row[field_name]}' is not a number of degrees from -{max_degrees} to {max_degrees}. "
            "Correct it, or leave both coordinates empty."
        )
    return -abs(degrees) if match[2] == hemispheres[1] else degrees
