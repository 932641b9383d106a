"""Labelled queries: pictures held out in a directory, or the gallery's own photographs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from roomtrace.dataset.csv_reader import read_table
from roomtrace.dataset.directory_scan import scan_gallery
from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import RoomtraceError
from roomtrace.index.reader import Index
from roomtrace.ingest.traversal import walk_evidence
from roomtrace.preprocessing.masks import MaskDirectory
from roomtrace.records.base import escape_surrogates, unescape_surrogates
from roomtrace.utils.files import compute_sha256

TRUTH_COLUMNS = {
    "query": ("query", "path", "file", "filename", "picture", "image", "imageid"),
    "hotel_id": ("hotelid", "hotel", "place"),
}
OCCLUSION_DIRECTORY_NAME = "masks"  # Beside the pictures, in Hotels-50K's test set.

Label = tuple[str, str]
"""A query's path inside its directory, and its hotel id."""


@dataclass(frozen=True)
class LabelledQuery:
    name: str
    path: Path
    hotel_id: str
    mask: bytes | None = None  # The user's PNG, as `match --masks` takes it.
    occlusion_path: Path | None = None  # A mask of Hotels-50K.
    augmentation: str | None = None  # A key of `query_runner.AUGMENTATIONS`.


def load_queries(directory: Path, labels: Sequence[Label], masks: Path | None) -> list[LabelledQuery]:
    """Return the queries that `labels` name in `directory`, each with its mask from the directory `masks`."""
    mask_directory, queries = MaskDirectory(masks) if masks else None, []
    for name, hotel_id in labels:
        path = directory / unescape_surrogates(name)
        occlusion_path = path.parent / OCCLUSION_DIRECTORY_NAME / f"{path.stem}.png"
        mask = mask_directory.read_mask(name, compute_sha256(path)) if mask_directory else None
        queries.append(LabelledQuery(name, path, hotel_id, mask, occlusion_path if occlusion_path.is_file() else None))
    if masks and not any(query.mask for query in queries):
        raise RoomtraceError(f"No mask in {masks} fits a query. {queries[0].name} would take {queries[0].name}.png.")
    return queries


def load_gallery_queries(index: Index, rows: Iterable[int], gallery: Path | None) -> list[LabelledQuery]:
    """Return `rows` of `index` as queries. `gallery` is the directory of the photographs, if it has moved."""
    queries = []
    for row in rows:
        path = get_photograph_path(index, row, gallery)
        if not path.is_file():
            raise RoomtraceError(
                f"The indexed photograph {path} is missing. Name the directory where the gallery is now."
            )
        hotel = index.gallery.hotels[index.gallery.hotel_indices[row]]
        queries.append(LabelledQuery(index.get_reference(row).path, path, hotel.id))
    return queries


def get_photograph_path(index: Index, row: int, gallery: Path | None) -> Path:
    return gallery / unescape_surrogates(index.get_reference(row).path) if gallery else index.get_photograph_path(row)


def scan_labels(directory: Path, layout: Layout | None) -> list[Label]:
    """Return the labels of a `directory` that is laid out as a gallery."""
    try:
        photographs = scan_gallery(directory, layout).photographs
    except RoomtraceError as error:
        raise RoomtraceError(f"Lay the queries out as a gallery, or give their hotels with --truth. {error}") from error
    return [(escape_surrogates(photograph.path), escape_surrogates(photograph.hotel)) for photograph in photographs]


def read_labels(directory: Path, truth: Path, encoding: str | None) -> list[Label]:
    """Return the labels in the CSV `truth`. A row names a picture by its path or its name, with or without suffix."""
    hotel_ids: dict[str, str] = {}
    for row in read_table(truth, TRUTH_COLUMNS, required=tuple(TRUTH_COLUMNS), encoding=encoding):
        if hotel_ids.setdefault(row["query"].replace("\\", "/").casefold(), row["hotel_id"]) != row["hotel_id"]:
            raise row.build_error(f"{row['query']} has another hotel further up. Keep one.")
    if not directory.is_dir():
        raise RoomtraceError(f"queries={directory} is not a directory.")
    labels, unused_keys = [], set(hotel_ids)
    for entry in walk_evidence([directory]):
        path = PurePosixPath(entry.path.casefold())
        keys = (str(path), str(path.parent / path.stem), path.name, path.stem)
        is_query = entry.local and path.parent.name != OCCLUSION_DIRECTORY_NAME
        if is_query and (key := next(filter(hotel_ids.get, keys), None)):
            labels.append((entry.path, hotel_ids[key]))
            unused_keys.discard(key)
    if unused_keys or not labels:
        example = f", such as {min(unused_keys)}" if unused_keys else ""
        raise RoomtraceError(
            f"{truth} lists {len(hotel_ids):,} queries, and {len(unused_keys):,} are not in {directory}{example}. "
            "Give the directory that holds them, or delete their rows."
        )
    return sorted(labels)
