"""Download a gallery from a list of links."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import compress
from pathlib import Path
from typing import Literal, NamedTuple

from PIL import Image, ImageOps

from roomtrace.dataset.hotel_filter import match_hotels
from roomtrace.dataset.hotel_metadata import HotelList, read_hotels
from roomtrace.dataset.http_client import (
    DownloadError,
    DownloadLimits,
    HttpClient,
    PermanentDownloadError,
    TransientDownloadError,
)
from roomtrace.dataset.layout_detection import NO_CHAIN
from roomtrace.dataset.link_list import HOTELS_FILENAME, Link, LinkList, open_lists
from roomtrace.errors import RoomtraceError
from roomtrace.records.settings import Narrowing
from roomtrace.utils.csv_escaping import escape_csv_cell
from roomtrace.utils.files import open_atomic

FAILURE_LOG_FILENAME = "dead-links.csv"
FAILURE_LOG_HEADER = ["image_id", "hotel_id", "image_url", "state", "reason"]
DEFAULT_MAX_SIDE = 640  # The long side of Hotels-50K's pictures.
IMAGE_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "AVIF", "BMP")
MAX_PIXELS = 80_000_000
LINKS_PER_CONNECTION = 256  # Submitted ahead, so that one slow link does not leave the other connections idle.
SAFE_FILENAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))[\w-]([\w .-]{0,58}[\w-])?", re.IGNORECASE)

Outcome = Literal["fetched", "present", "placeholder", "dead", "unavailable"]


class DownloadSummary(NamedTuple):
    outcomes: Counter[Outcome]
    hotels_path: Path | None  # The hotel list, for `index build --hotels`.


def download_gallery(
    links_path: Path,
    gallery: Path,
    limits: DownloadLimits,
    *,
    hotels: Path | None = None,
    encoding: str | None = None,
    narrowing: Narrowing | None = None,
    max_side: int | None = DEFAULT_MAX_SIDE,
    retry_dead: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> DownloadSummary:
    """Download the pictures that `gallery` lacks to `<chain>/<hotel>/<source>/<image>.jpg`, and log the failures.

    `links_path` is a CSV file or Hotels-50K's `dataset.tar.gz`. `narrowing` selects hotels by the list `hotels`, which
    defaults to the `hotel_info.csv` that comes with the links. Pictures are reduced to `max_side` unless it is None.
    """
    if gallery.is_file():
        raise RoomtraceError(f"The gallery {gallery} is a file; expected a directory.")
    with open_lists(links_path, gallery) as (csv_path, default_hotels_path):
        hotels = hotels or default_hotels_path
        hotel_list = read_hotels(hotels, encoding) if hotels else HotelList()
        links = LinkList(csv_path, encoding, _select_hotel_ids(hotel_list, narrowing) if narrowing else None)
        if not links.link_count:
            raise RoomtraceError(f"{links_path} has no links for the selected hotels. Widen the selection.")
        gallery.mkdir(parents=True, exist_ok=True)
        failure_log, client = _FailureLog(gallery / FAILURE_LOG_FILENAME, retry_dead), HttpClient(limits)

        def download_link(link: Link) -> tuple[Link, Outcome | DownloadError]:
            names = (hotel_list.chain_ids.get(link.hotel_id) or NO_CHAIN, link.hotel_id, link.source or "unknown")
            if not all(map(SAFE_FILENAME.fullmatch, (*names, link.image_id))):
                return link, PermanentDownloadError("an id or the source is not a plain file name")
            path = gallery.joinpath(*names, f"{link.image_id}.jpg")
            if path.is_file():
                return link, "present"
            if links.is_placeholder(link) or link in failure_log:
                return link, "placeholder" if links.is_placeholder(link) else "dead"
            try:
                jpeg = _convert_to_jpeg(client.fetch_url(link.url), max_side)
            except DownloadError as error:
                return link, error
            path.parent.mkdir(parents=True, exist_ok=True)
            with open_atomic(path) as file:
                file.write(jpeg)
            return link, "fetched"

        outcomes: Counter[Outcome] = Counter()
        pool = ThreadPoolExecutor(limits.connection_count)
        try:
            buffer_size = LINKS_PER_CONNECTION * limits.connection_count
            for link, result in pool.map(download_link, links, buffersize=buffer_size):
                outcomes[failure_log.record_error(link, result) if isinstance(result, DownloadError) else result] += 1
                if progress:
                    progress(outcomes.total(), links.link_count)
        finally:
            client.cancel_requests()
            pool.shutdown(cancel_futures=True)
    return DownloadSummary(outcomes, hotels)


def _select_hotel_ids(hotel_list: HotelList, narrowing: Narrowing) -> set[str]:
    if hotel_list.path is None:
        raise RoomtraceError(
            f"--near and --chain need a hotel list. Give --hotels, or put {HOTELS_FILENAME} beside the links."
        )
    matches = match_hotels(list(hotel_list.hotels.values()), narrowing, str(hotel_list.path))
    if not any(matches):
        raise RoomtraceError(f"No hotel in {hotel_list.path} meets all of --near, --within and --chain. Widen them.")
    return set(compress(hotel_list.hotels, matches))


def _convert_to_jpeg(data: bytes, max_side: int | None) -> bytes:
    """Return a JPEG within `max_side` unchanged. It is still decoded: dead links often answer with a web page."""
    try:
        image = Image.open(io.BytesIO(data), formats=IMAGE_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise PermanentDownloadError(f"more than {MAX_PIXELS:,} pixels")
        max_side = max_side or max(image.size)
        is_within_limit = max(image.size) <= max_side
        image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
        image.load()
        if is_within_limit and image.format == "JPEG":
            return data
        profile = image.info.get("icc_profile") if image.mode.startswith("RGB") else None
        buffer = io.BytesIO()
        ImageOps.exif_transpose(image).convert("RGB").save(buffer, "JPEG", quality=92, icc_profile=profile)
    except DownloadError, MemoryError:
        raise
    except Exception as error:  # Pillow raises nearly every type for a damaged file.
        raise PermanentDownloadError("not a picture") from error
    return buffer.getvalue()


class _FailureLog:
    """The CSV file of failed links. A later run keeps its permanent failures and retries the others."""

    def __init__(self, path: Path, retry_dead: bool) -> None:
        self._path = path
        lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() and not retry_dead else []
        dead_rows = [row for row in csv.reader(lines) if row[3:4] == ["dead"]]
        self._dead_links = {tuple(row[:3]) for row in dead_rows}
        csv.writer(text := io.StringIO()).writerows([FAILURE_LOG_HEADER, *dead_rows])
        with open_atomic(path) as file:
            file.write(text.getvalue().encode("utf-8-sig"))

    def __contains__(self, link: Link) -> bool:
        return _format_cells(link) in self._dead_links

    def record_error(self, link: Link, error: DownloadError) -> Outcome:
        outcome: Outcome = "unavailable" if isinstance(error, TransientDownloadError) else "dead"
        if link not in self:
            with self._path.open("a", encoding="utf-8", newline="") as file:
                csv.writer(file).writerow([*_format_cells(link), outcome, str(error)])
        return outcome


def _format_cells(link: Link) -> tuple[str, ...]:
    return tuple(map(escape_csv_cell, (link.image_id, link.hotel_id, link.url)))
