"""Reading the directory that `compare` writes."""

import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

import msgspec

from roomtrace.errors import RoomtraceError
from roomtrace.records.comparison import ComparedPair, ComparisonDocument, ComparisonHeader
from roomtrace.records.items import Item
from roomtrace.report.reader import REFERENCES_FILENAME
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME

COMPARISON_FILENAME = "comparison.json"


def is_comparison_directory(directory: Path) -> bool:
    return (Path(directory) / COMPARISON_FILENAME).is_file()


class ComparisonReport:
    """A finished comparison: its `head` and `pairs`. Like `Report`, it is a sequence of items, the questioned first."""

    def __init__(self, directory: Path) -> None:
        self.directory = Path(directory)
        path = self.directory / COMPARISON_FILENAME
        if (self.directory / CHECKPOINT_DIRECTORY_NAME).exists():
            raise RoomtraceError(f"The comparison in {directory} is unfinished. Repeat its `compare` command.")
        if not path.is_file():
            raise RoomtraceError(f"{directory} holds no {COMPARISON_FILENAME}; expected the output of `compare`.")
        try:
            document = msgspec.json.decode(path.read_bytes(), type=ComparisonDocument)
        except (ValueError, RecursionError) as error:
            raise RoomtraceError(f"{path} is damaged, or is from a later version of Roomtrace: {error}.") from None
        self.head = ComparisonHeader(*(getattr(document, name) for name in ComparisonHeader.__struct_fields__))
        self.pairs = document.pairs
        self._items = document.questioned + document.references
        for pair in self.pairs:
            if pair.questioned_index >= len(document.questioned) or pair.reference_index >= len(document.references):
                raise RoomtraceError(f"{path} is damaged: a pair of {pair.questioned} cites a file that is not listed.")

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Item:
        return self._items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def iter_as[Value](self, value_type: type[Value]) -> Iterator[Value]:
        """Yield each item converted to `value_type`, as `Report.iter_as` does."""
        return (msgspec.json.decode(msgspec.json.encode(item), type=value_type) for item in self)

    def get_items(self, pair: ComparedPair) -> tuple[Item, Item]:
        """Return the questioned item and the reference item of `pair`."""
        return self.head.questioned[pair.questioned_index], self.head.references[pair.reference_index]

    def find_segments(self, pair: ComparedPair) -> tuple[int | None, int | None]:
        """Return the index of the panel or panorama view that holds the points of `pair`, in each of its items."""
        questioned, reference = self.get_items(pair)
        return (
            _find_segment(questioned, [point.questioned for point in pair.correspondences]),
            _find_segment(reference, [point.reference for point in pair.correspondences]),
        )

    def read_thumbnail(self, sha256: str) -> bytes | None:
        """Return the stored JPEG of the reference with the hash `sha256`, or None if none was stored."""
        path = self.directory / REFERENCES_FILENAME
        try:
            with zipfile.ZipFile(path) as archive:
                return archive.read(f"{sha256}.jpg")
        except FileNotFoundError, KeyError:
            return None
        except zipfile.BadZipFile as error:
            raise RoomtraceError(f"{path} is damaged: {error}.") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        """Do nothing: no file stays open."""


def _find_segment(item: Item, points: Sequence[tuple[float, float]]) -> int | None:
    if not points or not item.segments or item.frames:
        return None
    areas = (segment.area for segment in item.segments)
    counts = [sum(left <= x <= right and top <= y <= bottom for x, y in points) for left, top, right, bottom in areas]
    return counts.index(max(counts))
