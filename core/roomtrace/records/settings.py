"""The examiner's inputs to a run."""

from typing import Annotated, Literal

from msgspec import Meta

from roomtrace.errors import RoomtraceError
from roomtrace.records.base import Box, Position, Record, validate_record

Options = dict[str, str | int | float | bool | None]


class Case(Record, frozen=True):
    number: str | None = None
    examiner: str | None = None
    organisation: str | None = None


class Narrowing(Record, frozen=True):
    """A filter on the hotels to rank. A hotel must meet every condition that is given."""

    chains: tuple[str, ...] = ()
    hotels: tuple[str, ...] = ()
    near: Position | None = None
    within_km: Annotated[float, Meta(gt=0)] = 50.0


class Query(Record, frozen=True):
    """The parameters of a search with one picture."""

    top: Annotated[int, Meta(ge=1)] = 10
    region: Box | None = None
    rank_all: bool = False
    narrowing: Narrowing | None = None


class Settings(Record, frozen=True):
    """Everything besides the evidence that determines a run's findings."""

    index: str | None = None
    revision: str | None = None  # An index digest. The newest by default.
    method: str | None = None  # By default the index's, or else the default method.
    options: Options = {}  # noqa: RUF012
    model: str | None = None
    masks: str | None = None
    together: bool = False
    query: Query = Query()
    known_hashes: tuple[str, ...] = ()  # Paths of hash lists. A file with a listed hash is skipped.
    analysis_version: Literal[1, 2] = 2  # 1 repeats the analysis of a version 1 report, for `verify`.


def validate_input[RecordType: Record](record: RecordType) -> RecordType:
    """Raise `RoomtraceError` for an invalid field now, and not when the report that stores it is opened."""
    try:
        return validate_record(record)
    except ValueError as error:
        raise RoomtraceError(f"Invalid {type(record).__name__}: {error}.") from None
