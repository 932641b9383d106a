"""Reading of a report directory, without holding its items in memory."""

import mmap
import zipfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Self, get_args

import msgspec

from roomtrace.errors import RoomtraceError
from roomtrace.method_spec import is_screening_method
from roomtrace.records.items import Item
from roomtrace.records.provenance import ReportHeader, SchemaVersion
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME
from roomtrace.utils.files import extend_path

REPORT_FILENAME = "report.json"
REFERENCES_FILENAME = "references.zip"


class _VersionField(msgspec.Struct):
    schema_version: str


class _MappedReport(ReportHeader, frozen=True, kw_only=True):
    items: list[msgspec.Raw]  # Views into the file's memory map.


class Report:
    """A finished report of any format version: its header, `head`, and its items by iteration or by index."""

    def __init__(
        self, directory: Path, *, item_spans: Sequence[tuple[int, int]] = (), allow_unfinished: bool = False
    ) -> None:
        """`item_spans`, an earlier result of `find_item_spans`, saves scanning the file for its items."""
        self.directory = extend_path(Path(directory))
        self._path = self.directory / REPORT_FILENAME
        self._item_decoder = msgspec.json.Decoder(Item)
        if not allow_unfinished and (self.directory / CHECKPOINT_DIRECTORY_NAME).exists():
            raise RoomtraceError(f"The run in {directory} is unfinished. Repeat its `match` command to resume it.")
        if not self._path.is_file():
            raise RoomtraceError(f"{directory} holds no {REPORT_FILENAME}; expected the output directory of `match`.")
        try:
            with self._path.open("rb") as file:
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            mapped = _decode_report(self._path, data[: item_spans[0][0]] + b"]}" if item_spans else data)
        except (ValueError, msgspec.DecodeError, RecursionError) as error:
            raise RoomtraceError(f"{self._path} is damaged: {error}.") from None
        self._data: bytes | mmap.mmap = data
        view = memoryview(data)
        self._raw_items: Sequence[msgspec.Raw | memoryview] = mapped.items or [
            view[start:end] for start, end in item_spans
        ]
        self.head = ReportHeader(**{field: getattr(mapped, field) for field in ReportHeader.__struct_fields__})

    def __len__(self) -> int:
        return len(self._raw_items)

    def __getitem__(self, index: int) -> Item:
        return self._decode_item(self._item_decoder, index)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def iter_as[ItemType](self, item_type: type[ItemType]) -> Iterator[ItemType]:
        """Yield each item decoded as `item_type`. A struct with few of the fields decodes much faster than `Item`."""
        decoder = msgspec.json.Decoder(item_type)
        return (self._decode_item(decoder, index) for index in range(len(self)))

    @cached_property
    def thumbnails_allowed(self) -> bool:
        """Version 1 stored thumbnails with every method. They may be shown only if the method screened for people."""
        return self.head.schema_version != "1" or is_screening_method(self.head.method.name)

    def find_item_spans(self) -> list[tuple[int, int]]:
        """Return the start and end offset of each item in the file, or [] unless `items` is the file's last field."""
        spans: list[tuple[int, int]] = []
        end = 0
        for raw_item in self._raw_items:
            start = self._data.find(b"{" if spans else raw_item, end)
            spans.append((start, end := start + len(raw_item)))
        return spans if b"".join(self._data[end:].split()) == b"]}" else []

    def read_thumbnail(self, sha256: str) -> bytes | None:
        """Return the JPEG of the cited reference photograph with `sha256`, or None if it has none."""
        reference = self.head.references.get(sha256) if self.thumbnails_allowed else None
        try:
            return self._thumbnail_archive.read(f"{sha256}.jpg") if reference and reference.thumbnail else None
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise RoomtraceError(f"{self.directory / REFERENCES_FILENAME} is missing or damaged: {error}.") from error

    def close(self) -> None:
        """Release the files, which Windows cannot move or delete while they are open."""
        self._raw_items, self._data = [], b""
        if archive := self.__dict__.pop("_thumbnail_archive", None):
            archive.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _decode_item[ItemType](self, decoder: msgspec.json.Decoder[ItemType], index: int) -> ItemType:
        try:
            return decoder.decode(self._raw_items[index])
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise RoomtraceError(f"{self._path} is damaged in item {index + 1}: {error}.") from None

    @cached_property
    def _thumbnail_archive(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(self.directory / REFERENCES_FILENAME)


def _decode_report(path: Path, data: bytes | mmap.mmap) -> _MappedReport:
    try:
        return msgspec.json.decode(data, type=_MappedReport)
    except msgspec.ValidationError:
        version = msgspec.json.decode(data, type=_VersionField).schema_version
        if version not in get_args(SchemaVersion):
            raise RoomtraceError(f"{path} has schema version {version}. Upgrade Roomtrace to read it.") from None
        raise
