"""Read lists of links in Hotels-50K's layout, as CSV files or inside its `dataset.tar.gz`."""

import shutil
import tarfile
import zlib
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from roomtrace.dataset.csv_reader import MAX_FILE_BYTES, read_table
from roomtrace.dataset.hotel_metadata import CHAINS_FILENAME
from roomtrace.errors import RoomtraceError
from roomtrace.utils.files import open_atomic

LINK_COLUMNS = {
    "image_id": ("imageid", "id"),
    "hotel_id": ("hotelid", "hotel"),
    "image_url": ("imageurl", "url", "link"),
    "image_source": ("imagesource", "source"),
    "upload_timestamp": ("uploadtimestamp",),
}
HOTELS_FILENAME, LINKS_FILENAME = "hotel_info.csv", "train_set.csv"
# A link that is listed under this many hotels is a placeholder. Hotels-50K lists 15 of them under 4,563 hotels.
MIN_PLACEHOLDER_HOTELS = 100


class Link(NamedTuple):
    image_id: str
    hotel_id: str
    url: str
    source: str


class LinkList:
    """A list of links. It is read in full on creation, so that a faulty row is reported before any download."""

    def __init__(self, path: Path, encoding: str | None, hotel_ids: set[str] | None) -> None:
        """Iteration yields only the links of `hotel_ids`, or all if that is None."""
        self._path, self._encoding, self._hotel_ids = path, encoding, hotel_ids
        self.link_count, has_urls = 0, False
        url_hashes, pair_hashes = array("q"), array("q")  # A million URLs as strings would take 200 MB.
        for link in self._read_links():
            has_urls = has_urls or "://" in link.url
            self.link_count += hotel_ids is None or link.hotel_id in hotel_ids
            url_hashes.append(hash(link.url))
            pair_hashes.append(hash((link.url, link.hotel_id)))
        if not has_urls:
            raise RoomtraceError(f"{path} holds no links. Its columns should be {','.join(LINK_COLUMNS)}.")
        distinct_pairs = np.unique(pair_hashes, return_index=True)[1]
        hashes, hotel_counts = np.unique(np.asarray(url_hashes)[distinct_pairs], return_counts=True)
        self._placeholder_hashes = set(hashes[hotel_counts >= MIN_PLACEHOLDER_HOTELS].tolist())

    def __iter__(self) -> Iterator[Link]:
        return (link for link in self._read_links() if self._hotel_ids is None or link.hotel_id in self._hotel_ids)

    def is_placeholder(self, link: Link) -> bool:
        return bool(link.url) and hash(link.url) in self._placeholder_hashes

    def _read_links(self) -> Iterator[Link]:
        for row in read_table(self._path, LINK_COLUMNS, ["image_id", "hotel_id"], list(LINK_COLUMNS), self._encoding):
            yield Link(row["image_id"], row["hotel_id"], row["image_url"], row["image_source"])


@contextmanager
def open_lists(path: Path, gallery: Path) -> Iterator[tuple[Path, Path | None]]:
    """Yield the paths of the list of links and of the hotel list that comes with it, if any.

    If `path` is a TAR archive, its hotel and chain lists are written to `gallery`, where `index build --hotels` can
    read them, and its links to a temporary directory.
    """
    if not (path.is_file() and path.name.lower().endswith((".tar", ".gz", ".tgz"))):
        hotels_path = path.with_name(HOTELS_FILENAME)
        yield path, hotels_path if hotels_path.is_file() else None
        return
    with TemporaryDirectory(prefix="roomtrace-") as temporary_directory:
        links_path, hotels_path = Path(temporary_directory, LINKS_FILENAME), gallery / HOTELS_FILENAME
        extracted_paths = _extract_files(path, [links_path, hotels_path, gallery / CHAINS_FILENAME])
        if links_path not in extracted_paths:
            raise RoomtraceError(f"{path} holds no {LINKS_FILENAME}; expected Hotels-50K's dataset.tar.gz.")
        yield links_path, hotels_path if hotels_path in extracted_paths else None


def _extract_files(archive_path: Path, destinations: list[Path]) -> list[Path]:
    """Write each member that has the file name of one of `destinations` there, and return those that were written."""
    by_name, extracted_paths = {path.name: path for path in destinations}, []
    try:
        with tarfile.open(archive_path) as archive:
            for member in archive:
                if not member.isfile() or not (destination := by_name.pop(PurePosixPath(member.name).name, None)):
                    continue
                if member.size > MAX_FILE_BYTES:
                    raise RoomtraceError(f"{archive_path}: {member.name} is larger than 1 GiB, the limit for a list.")
                source = archive.extractfile(member)
                assert source is not None
                destination.parent.mkdir(parents=True, exist_ok=True)
                with open_atomic(destination) as file:
                    shutil.copyfileobj(source, file)
                extracted_paths.append(destination)
    except (tarfile.TarError, EOFError, zlib.error, BadGzipFile) as error:
        raise RoomtraceError(
            f"{archive_path} is not a complete TAR archive. Download the raw file again, not the page that shows it."
        ) from error
    return extracted_paths
