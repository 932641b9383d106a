"""The input of `index build` and `index add`."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from roomtrace.dataset.directory_scan import Photograph, scan_gallery
from roomtrace.dataset.hotel_metadata import HotelList
from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import Unsupported
from roomtrace.ingest.reader import Reader
from roomtrace.method import Method
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import decode_content
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Content, Entry
from roomtrace.records.findings import Hotel
from roomtrace.utils.files import extend_path

logger = logging.getLogger(__name__)


class PhotographLoader(ABC):
    """Reads the photographs of a source. It is pickled once for each worker process."""

    @abstractmethod
    def get_stamp(self, photograph: Photograph) -> str:
        """Return a text that changes when `photograph` does, so that a resumed build describes it again."""

    @abstractmethod
    def open_content(self, photograph: Photograph, reader: Reader) -> AbstractContextManager[Content]: ...

    @abstractmethod
    def decode_picture(self, photograph: Photograph, content: Content, method: Method) -> Picture: ...


@dataclass(frozen=True)
class PhotographSource:
    directory: Path  # The manifest records it, so that the photographs can be found again.
    shared_paths: Sequence[Path]  # What the workers of a cluster must be able to read.
    photographs: Sequence[Photograph]  # With unique paths.
    excluded_files: Mapping[str, str]  # The reason for each other file, by path.
    hotels: Mapping[str, Hotel]  # By id: the hotel of each photograph, and each updated hotel of the index.
    loader: PhotographLoader


class _DirectoryLoader(PhotographLoader):
    def __init__(self, directory: Path) -> None:
        self._directory = extend_path(directory, always=True)

    def get_stamp(self, photograph: Photograph) -> str:
        try:
            return f"{photograph.size} {(self._directory / photograph.path).stat().st_mtime_ns}"
        except OSError:
            return ""  # `open_content` reports the cause.

    def open_content(self, photograph: Photograph, reader: Reader) -> AbstractContextManager[Content]:
        local_path = str(self._directory / photograph.path)
        return reader.open(Entry(escape_surrogates(photograph.path), photograph.size, local=local_path))

    def decode_picture(self, photograph: Photograph, content: Content, method: Method) -> Picture:
        picture = decode_content(content, method.side).pictures[0]
        if picture.time is not None:
            raise Unsupported("a video, not a photograph")
        return picture


def find_reports(path: Path) -> list[Path]:
    """Return the output directories of `match` that `path` is, directly contains, or is the `report.json` of."""
    candidates = [path, *sorted(path.iterdir())] if path.is_dir() else [path.parent] * (path.name == "report.json")
    return [
        directory
        for directory in candidates
        if (directory / "report.json").is_file() and (directory / "custody").is_dir()
    ]


def open_gallery(
    directory: Path, hotel_list: HotelList, layout: Layout | None, indexed_hotels: Sequence[Hotel]
) -> PhotographSource:
    """Scan the gallery `directory`, and apply `hotel_list` to its hotels and to those that the index already has."""
    hotels = {hotel.id: hotel for hotel in indexed_hotels}
    indexed_ids = set(hotels)
    tree = scan_gallery(directory, layout, indexed_ids | hotel_list.hotels.keys())
    for name, chain in dict.fromkeys((photograph.hotel, photograph.chain) for photograph in tree.photographs):
        hotel = Hotel(escape_surrogates(name), chain=chain and escape_surrogates(chain))
        hotels.setdefault(hotel.id, hotel)
    rows = hotel_list.match_rows(hotels)
    hotels |= {hotel_id: hotel_list.update_hotel(hotels[hotel_id], row) for hotel_id, row in rows.items()}
    if hotel_list.path and (unlisted_ids := sorted(hotels.keys() - rows.keys() - indexed_ids)):
        logger.warning(
            "Hotels with no row in %s: %d, such as %s. An id must be its directory's name. "
            "`index add --hotels` takes a corrected list.",
            hotel_list.path,
            len(unlisted_ids),
            ", ".join(map(repr, unlisted_ids[:3])),
        )
    loader = _DirectoryLoader(directory)
    return PhotographSource(directory, [directory], tree.photographs, tree.excluded_files, hotels, loader)
