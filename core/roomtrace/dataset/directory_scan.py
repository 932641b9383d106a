"""List the photographs of a gallery directory, each with its hotel and chain."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from roomtrace.dataset.layout_detection import LAYOUT_HELP, NO_CHAIN, Layout, PathParts, detect_layout
from roomtrace.errors import RoomtraceError
from roomtrace.utils.files import extend_path

SYSTEM_FILENAMES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin"}
DOCUMENT_SUFFIXES = (
    *(".txt", ".md", ".csv", ".tsv", ".json", ".xml", ".xmp"),
    *(".html", ".htm", ".pdf", ".docx", ".xlsx", ".log"),
)
PARTIAL_DOWNLOAD_SUFFIXES = (".part", ".crdownload", ".tmp")
MASK_SUFFIXES = ("_mask.png", "-mask.png", ".mask.png")

FileSizes = dict[str, int]


class Photograph(NamedTuple):
    path: str  # Relative to the gallery, with forward slashes.
    hotel: str
    chain: str | None  # The name of the chain's directory, if the layout has one.
    size: int


@dataclass(frozen=True)
class GalleryTree:
    photographs: list[Photograph]  # Sorted by path. Only decoding shows whether each is a picture.
    excluded_files: dict[str, str]  # The reason for each other file, by path.


def scan_gallery(root: Path, layout: Layout | None = None, known_ids: Collection[str] = ()) -> GalleryTree:
    """List the gallery at `root`. If `layout` is None it is detected, with the help of the hotel ids `known_ids`.

    Raises `RoomtraceError` if `root` holds no photographs, is the wrong level of a gallery or has an ambiguous layout.
    """
    if not root.is_dir():
        raise RoomtraceError(f"The gallery {root} {'is not a directory' if root.exists() else 'is missing'}.")
    excluded_files: dict[str, str] = {}
    try:
        directories = dict(_walk_directory(extend_path(root, always=True), (), frozenset(), excluded_files))
    except PermissionError as error:
        raise RoomtraceError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.") from error
    if not directories:
        raise RoomtraceError(f"The gallery {root} holds no photographs. {LAYOUT_HELP}")
    layout = layout or detect_layout(root, {parts: len(sizes) for parts, sizes in directories.items()}, known_ids)

    hotel_depth = {"single-hotel": 0, "hotels": 1, "chains": 2}[layout]
    photographs = []
    for parts, sizes in directories.items():
        paths = {"/".join((*parts, name)): size for name, size in sizes.items()}
        if len(parts) < hotel_depth:
            excluded_files |= dict.fromkeys(paths, "not in a hotel's directory")
            continue
        hotel = (root.name, *parts)[hotel_depth]
        chain = parts[0] if layout == "chains" and parts[0] != NO_CHAIN else None
        photographs += [Photograph(path, hotel, chain, size) for path, size in paths.items()]
    photographs.sort()
    _validate_chains(root, photographs)
    return GalleryTree(photographs, excluded_files)


def _validate_chains(root: Path, photographs: list[Photograph]) -> None:
    """Refuse one directory name under two chains: `ibis/paris` and `hilton/paris` would be merged into one hotel."""
    chains: dict[str, str] = {}
    for _, hotel, chain, _ in photographs:
        if chain and chains.setdefault(hotel, chain) != chain:
            raise RoomtraceError(
                f"{root} has {chains[hotel]}/{hotel} and {chain}/{hotel}, but a hotel's id is its directory's name. "
                "Rename one of them, or merge them if they are one hotel."
            )


def _walk_directory(
    path: Path, parts: PathParts, ancestors: frozenset[tuple[int, int]], excluded_files: dict[str, str]
) -> Iterator[tuple[PathParts, FileSizes]]:
    """Yield each directory that may hold photographs, and add the other files to `excluded_files`.

    Symbolic links are followed, since galleries are often assembled from them. `ancestors` detects cycles.
    """
    status = path.stat()
    identity = (status.st_dev, status.st_ino)
    if status.st_ino and identity in ancestors:
        excluded_files["/".join(parts)] = "a link to a directory above it"
        return
    directory_reason = next(filter(None, map(_classify_directory, parts)), None)
    sizes = {}
    for entry in list(os.scandir(path)):
        try:
            is_directory, size = entry.is_dir(), entry.stat().st_size
        except OSError:
            if not entry.is_symlink():
                raise
            excluded_files["/".join((*parts, entry.name))] = "a broken link"
            continue
        if is_directory:
            yield from _walk_directory(path / entry.name, (*parts, entry.name), ancestors | {identity}, excluded_files)
        elif reason := directory_reason or _classify_file(entry.name.lower(), size):
            excluded_files["/".join((*parts, entry.name))] = reason
        else:
            sizes[entry.name] = size
    if sizes:
        yield parts, sizes


def _classify_directory(name: str) -> str | None:
    """Return why all files under the directory `name` are excluded, or None."""
    if name.startswith(".") or name.lower() in SYSTEM_FILENAMES:
        return "a hidden or system file"
    return "a mask" if name.lower() in ("mask", "masks") else None


def _classify_file(name: str, size: int) -> str | None:
    """Return why the file with the lower-case `name` is excluded, or None."""
    if name.startswith(".") or name in SYSTEM_FILENAMES:
        return "a hidden or system file"
    if name.endswith(MASK_SUFFIXES):
        return "a mask"
    if name.endswith(DOCUMENT_SUFFIXES):
        return "a document"
    if name.endswith(PARTIAL_DOWNLOAD_SUFFIXES):
        return "an unfinished download"
    return None if size else "an empty file"
