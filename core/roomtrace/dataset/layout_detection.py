"""Decide from directory names which level of a gallery names the hotels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Literal

from roomtrace.errors import RoomtraceError

Layout = Literal["hotels", "chains", "single-hotel"]
"""`<hotel>/...`, `<chain>/<hotel>/...`, or the photographs of the one hotel that the gallery directory is named for."""
PathParts = tuple[str, ...]

NO_CHAIN = "-1"
HOTELS_50K_SOURCES = {"travel_website", "traffickcam"}
MAX_HOTEL_SUBDIRECTORIES = 100  # A directory with more holds hotels.
GALLERY_NAMES = {"gallery", "hotels", "images", "photos", "train", "test"}
LAYOUT_HELP = "A gallery has a directory for each hotel, or is the Hotels-50K tree <chain>/<hotel>/<source>/<image>."

# Names that divide one hotel's photographs: a kind of room, a source or a date, with an optional number.
SUBDIVISION_NAME = re.compile(
    r"(?:(?:(?:(?:bed|bath|guest|living|dining|shower)?[ _-]?room|bed|bath|suite|single|double|twin|king|queen|family"
    r"|standard|deluxe|superior|kitchen|toilet|wc|lobby|reception|corridor|hallway|exterior|interior|pool|view|floor"
    r"|balcony|chambre|zimmer|bad|visit|listing|guest|web|website|phone|photo|picture|image|original|other|misc|dcim"
    r"|traffickcam|travel)s?[\d _-]*)+|\d{4}[-_.]\d\d([-_.]\d\d)?)",
    re.IGNORECASE,
)
YEAR = re.compile(r"20[0-4]\d")


def detect_layout(root: Path, file_counts: Mapping[PathParts, int], known_ids: Collection[str]) -> Layout:
    """Return the layout of `root`, given the number of photographs in each of its directories.

    `known_ids` are the hotel ids of the hotel list and of the index. Raises `RoomtraceError` if `root` is above or
    below a gallery, or if two layouts are plausible.
    """
    directories = [parts for parts in file_counts if parts]
    source_directories = [parts for parts in directories if parts[-1] in HOTELS_50K_SOURCES]
    source_depth = None
    if 2 * len(source_directories) > len(file_counts):
        source_depth = Counter(map(len, source_directories)).most_common(1)[0][0]

    if source_depth == 1 or 2 * file_counts.get((), 0) > sum(file_counts.values()):
        raise RoomtraceError(
            f"{root} is the wrong level of a gallery: it holds photographs, as one hotel's directory does, not hotels. "
            f"{LAYOUT_HELP} Give the directory above it, or --layout single-hotel to index it as hotel '{root.name}'."
        )
    if source_depth is not None:
        if source_depth > 3:
            raise _build_level_error(root, {parts[:-3] for parts in source_directories if len(parts) > 3})
        return "chains" if source_depth == 3 else "hotels"

    top_names = {parts[0] for parts in directories}
    has_known_subdirectories = _has_known_subdirectories(directories, known_ids)
    is_known_hotel = root.name in known_ids and root.name not in top_names  # Room numbers can be hotel ids too.
    if _has_majority(name in known_ids for name in top_names) and not has_known_subdirectories and not is_known_hotel:
        return "hotels"
    if _is_hotels_50k_tree(directories):
        return "chains"
    if nested_galleries := _find_nested_galleries(directories, known_ids):
        raise _build_level_error(root, nested_galleries)
    if has_known_subdirectories and top_names.isdisjoint(known_ids):
        return "chains"

    if is_known_hotel or not _has_majority(not SUBDIVISION_NAME.fullmatch(name) for name in top_names):
        raise RoomtraceError(
            f"The layout of {root} is ambiguous. If it is one hotel, '{root.name}', with subdirectories such as "
            f"'{min(top_names)}', give --layout single-hotel. If '{min(top_names)}' is a hotel, give --layout hotels."
        )
    candidates = _find_hotel_like_subdirectories(file_counts)
    chain_names = {chain for chain, _ in candidates}
    named_count = sum(not name.isdigit() for _, name in candidates)  # Numbers could as well be rooms.
    if max(len(chain_names), named_count) > len(top_names - chain_names):
        chain, hotel = min(candidates)
        raise RoomtraceError(
            f"The layout of {root} is ambiguous. If '{chain}' is a chain and '{hotel}' one of its hotels, give "
            f"--layout chains. If '{chain}' is a hotel with subdirectories, give --layout hotels."
        )
    return "hotels"


def _has_majority(values: Iterable[object]) -> bool:
    counts = Counter(map(bool, values))
    return counts[True] > counts[False]


def _has_known_subdirectories(directories: Iterable[PathParts], known_ids: Collection[str]) -> bool:
    """Return whether most second-level directories have the name of a known hotel."""
    return _has_majority(parts[-1] in known_ids and len(parts) == 2 for parts in {parts[:2] for parts in directories})


def _is_hotels_50k_tree(directories: list[PathParts]) -> bool:
    """Detect Hotels-50K's tree with other source names: each hotel is in one chain, and sources are not dates."""
    if any(len(parts) != 3 for parts in directories):
        return False
    chains, hotels, sources = map(set, zip(*directories, strict=True))
    if NO_CHAIN in chains:
        return True
    if any(map(str.isdigit, sources)) or len(hotels) < len({parts[:2] for parts in directories}):
        return False
    if _has_majority(map(SUBDIVISION_NAME.fullmatch, hotels)):
        return False
    return len(sources) < len(hotels) or all(map(str.isdigit, chains | hotels))


def _find_nested_galleries(directories: list[PathParts], known_ids: Collection[str]) -> set[PathParts]:
    """Return the top-level directories that look like galleries, not like hotels with subdirectories."""
    children = defaultdict(set)
    for parts in directories:
        if len(parts) > 1 and not SUBDIVISION_NAME.fullmatch(parts[1]):
            children[parts[0]].add(parts[1])
    top_names = {parts[0] for parts in directories}
    return {
        (name,)
        for name, child_names in children.items()
        if name.lower() in GALLERY_NAMES
        or (len(child_names) > max(MAX_HOTEL_SUBDIRECTORIES, len(top_names)) and child_names.isdisjoint(known_ids))
        or (top_names == {name} and len(child_names) > 1 and (name,) not in directories)
    }


def _find_hotel_like_subdirectories(file_counts: Mapping[PathParts, int]) -> list[tuple[str, str]]:
    """Return the second-level directories that could be hotels, where they hold most of their parent's photographs."""
    balance: Counter[str] = Counter()
    candidates = set()
    for parts, count in file_counts.items():
        if len(parts) > 1 and not SUBDIVISION_NAME.fullmatch(parts[1]) and not YEAR.fullmatch(parts[1]):
            candidates.add((parts[0], parts[1]))
            balance[parts[0]] += count
        elif parts:
            balance[parts[0]] -= count
    return [(parent, name) for parent, name in candidates if balance[parent] > 0]


def _build_level_error(root: Path, galleries: set[PathParts]) -> RoomtraceError:
    choices = " or ".join(str(root.joinpath(*parts)) for parts in sorted(galleries)[:5])
    return RoomtraceError(
        f"{root} is the wrong level of a gallery: the hotels seem to lie further down. {LAYOUT_HELP} Give {choices}. "
        "If that is a chain, give --layout chains; if it is one hotel, give --layout hotels."
    )
