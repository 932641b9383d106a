"""Streaming output of `report.json`, and of the thumbnails that it cites."""

import shutil
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Self

import msgspec
from msgspec.structs import asdict

from roomtrace.records.findings import Group, Reference, Segment
from roomtrace.records.items import Item
from roomtrace.records.provenance import ReportHeader
from roomtrace.report.digest import FindingsDigest
from roomtrace.report.reader import REFERENCES_FILENAME, REPORT_FILENAME
from roomtrace.report.summary import SummaryBuilder
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME
from roomtrace.utils.files import move_path, open_atomic

ReferenceLookup = Callable[[str], tuple[Reference, bytes | None] | None]
"""Returns the record and the JPEG thumbnail of the gallery photograph with a SHA-256, or None if it is unknown."""

LEADING_FIELDS = ("schema_version", "notice", "updates", "previous")
SINGLE_LINE_FIELDS = ("groups", "references", "updates")  # These grow with the case.


class ReportWriter:
    """Writes a report into `output_directory`, whose checkpoint directory holds the files until they are complete.

    The header comes first in the file, for a person who opens it, but it sums up the items. So call `add_item` for
    each item, then `write_references`, and build the header for `write_report` from `summary` and `digest`.
    """

    def __init__(self, output_directory: Path) -> None:
        self._output_directory = output_directory
        self._staging_directory = output_directory / CHECKPOINT_DIRECTORY_NAME
        self._items_file = (self._staging_directory / "items").open("w+b")
        self._item_separator = b"\n"
        self._cited_hashes: set[str] = set()
        self.summary, self.digest = SummaryBuilder(), FindingsDigest()

    def add_item(self, item: Item) -> None:
        self.summary.add_item(item)
        self.digest.add_item(item)
        rankings: list[Item | Segment] = [item, *item.segments]
        for ranked in rankings:
            self._cited_hashes.update(_iter_cited_hashes(ranked))
        self._items_file.write(self._item_separator + msgspec.json.encode(item))
        self._item_separator = b",\n"

    def write_references(
        self, groups: Iterable[Group], other_hashes: Iterable[str], find_reference: ReferenceLookup
    ) -> dict[str, Reference]:
        """Write the thumbnails that the items and `groups` cite, and those of `other_hashes`. Return their records."""
        group_hashes = (sha256 for group in groups for sha256 in _iter_cited_hashes(group))
        references = {}
        with open_atomic(self._staging_directory / REFERENCES_FILENAME) as file, zipfile.ZipFile(file, "w") as archive:
            for sha256 in sorted(self._cited_hashes.union(group_hashes, other_hashes)):
                if found := find_reference(sha256):
                    references[sha256], thumbnail = found
                    if thumbnail:
                        archive.writestr(zipfile.ZipInfo(f"{sha256}.jpg"), thumbnail)
        return references

    def write_report(self, header: ReportHeader) -> None:
        """Write `header` and the items, and move both files into the output directory."""
        self._items_file.seek(0)
        with open_atomic(self._staging_directory / REPORT_FILENAME) as file:
            values = dict.fromkeys(LEADING_FIELDS) | asdict(header)
            fields = b"".join(_format_field(name, value) for name, value in values.items())
            file.write(b"{\n" + fields + b'"items": [')
            shutil.copyfileobj(self._items_file, file)
            file.write(b"\n]}\n")
        for name in REFERENCES_FILENAME, REPORT_FILENAME:
            move_path(self._staging_directory / name, self._output_directory / name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._items_file.close()


def _format_field(name: str, value: object) -> bytes:
    encoded = msgspec.json.encode(value)
    return b'"%b": %b,\n' % (name.encode(), encoded if name in SINGLE_LINE_FIELDS else msgspec.json.format(encoded))


def _iter_cited_hashes(ranked: Item | Segment | Group) -> Iterator[str]:
    if ranked.identical_reference:
        yield ranked.identical_reference
    yield from (reference.sha256 for candidate in ranked.candidates for reference in candidate.references)
