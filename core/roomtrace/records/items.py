"""The items of a report: a finding, joined with the file occurrence that it belongs to."""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import asdict

from roomtrace.records.base import Count, Record
from roomtrace.records.evidence import ContainerStep, Entry, Hashes, Origin
from roomtrace.records.findings import Finding

FileAddress = tuple[int, str, str | None, tuple[str, ...]]
"""Source index, path of the outermost file, host id and member keys. Unlike a path, it is unique in a report."""


class FileOccurrence(Record, frozen=True, kw_only=True):
    """Where a file was seen, and which bytes it held."""

    path: str
    source: Count  # An index into the run's `sources`.
    size: Count
    hashes: Hashes | None  # Null when the bytes could not be read.
    containers: tuple[ContainerStep, ...] = ()
    origin: Origin = Origin()
    warnings: tuple[str, ...] = ()  # About this copy of the file: a misleading name, a recorded hash that differs.
    group: str | None = None
    carried_over: bool = False  # Copied from the previous report, because the file was no longer available.


if TYPE_CHECKING:

    class Item(FileOccurrence, Finding, frozen=True, kw_only=True): ...

else:  # A struct can inherit fields from one base only.
    Item = msgspec.defstruct(
        "Item",
        [
            (field.name, field.type) if field.required else (field.name, field.type, field.default)
            for field in msgspec.structs.fields(FileOccurrence)
        ],
        bases=(Finding,),
        module=__name__,
        namespace={"__doc__": "One file of the evidence: the fields of its `Finding` and of its `FileOccurrence`."},
        frozen=True,
        kw_only=True,
    )


def build_item(occurrence: FileOccurrence, finding: Finding) -> Item:
    return Item(**asdict(occurrence), **asdict(finding))


def split_item(item: Item) -> tuple[FileOccurrence, Finding]:
    """Invert `build_item`."""
    fields = asdict(item)
    return FileOccurrence(**{name: fields.pop(name) for name in FileOccurrence.__struct_fields__}), Finding(**fields)


def get_file_address(file: FileOccurrence | Entry) -> FileAddress:
    outermost_path = file.containers[0].path if file.containers else file.path
    return file.source, outermost_path, file.origin.host_id, tuple(step.member for step in file.containers)
