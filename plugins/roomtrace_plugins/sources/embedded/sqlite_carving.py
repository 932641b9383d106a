"""Carving SQLite pages that no table refers to: deleted rows, and the frames of a write-ahead log.

A value larger than a page is not contiguous: its cell ends in the number of an overflow page, and each overflow page
starts with the number of the next. Deletion overwrites the cell's size, so each number that could be the first link is
tried until the picture is complete.
"""

import re
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from roomtrace_plugins.sources.embedded.carver import MIN_SIDE_PIXELS, find_signatures
from roomtrace_plugins.sources.embedded.picture_extent import PictureExtent, ReadBuffer, measure_picture
from roomtrace_plugins.sources.embedded.sqlite_format import PageFile
from roomtrace_plugins.sources.streams import Extent, join_extents

MAX_CHAIN_BYTES = 1 << 26
MAX_LINK_CANDIDATES = 64
PAGE_NUMBER = re.compile(rb"(?=(\0...))", re.DOTALL)  # Below 2**24: 64 GiB at the default page size.
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"RIFF")


class RecoveredPicture(NamedTuple):
    first_extent: Extent
    overflow_page: int  # The page that continues `first_extent`, or 0.
    extent: PictureExtent  # In the reassembled data.
    is_complete: bool


def carve_pages(
    pages: PageFile, is_free: Callable[[int], bool], is_free_page: Callable[[int], bool]
) -> Iterator[RecoveredPicture]:
    """Yield the pictures that start at a file offset that `is_free`, and continue where `is_free_page`."""
    buffer = ReadBuffer(pages.read_at, pages.size)
    recovered_ends: dict[int, int] = {}  # By page start: where the complete picture in that page ends.
    for offset in find_signatures(buffer, 0):
        page_start = pages.get_page_start(offset)
        if offset < max(page_start, recovered_ends.get(page_start, 0)) or not buffer.read(offset, 4).startswith(
            SIGNATURES
        ):
            continue
        if is_free(offset) and (picture := _reassemble_picture(pages, offset, is_free_page)):
            if picture.is_complete:  # Its EXIF thumbnail is not a separate picture.
                first_extent = offset, min(picture.first_extent[1], picture.extent.size)
                for start, size in pages.follow_chain(first_extent, picture.overflow_page, picture.extent.size):
                    recovered_ends[pages.get_page_start(start)] = start + size
            if picture.extent.short_side >= MIN_SIDE_PIXELS:
                yield picture


def _reassemble_picture(pages: PageFile, offset: int, is_free_page: Callable[[int], bool]) -> RecoveredPicture | None:
    """Return the first complete reassembly of the picture at `offset`, or else the longest incomplete one."""
    page_start = pages.get_page_start(offset)
    page = pages.read_at(page_start, pages.usable_size)
    start = offset - page_start
    # The picture ends in this page; or its cell does; or this page is itself an overflow page.
    cell_links = [(match.start() - start, int.from_bytes(match[1])) for match in PAGE_NUMBER.finditer(page, start + 1)]
    links = [*cell_links, (len(page) - start, int.from_bytes(page[:4]))]
    valid_links = [link for link in links if pages.locate_page(link[1], offset) not in (None, page_start)]
    best_picture = None
    for local_size, overflow_page in [(len(page) - start, 0), *valid_links[-MAX_LINK_CANDIDATES:]]:
        extents = pages.follow_chain((offset, local_size), overflow_page, MAX_CHAIN_BYTES)
        # A page that is in use again holds another value, and one that starts with a b-tree header is no overflow page.
        extents[1:] = takewhile(
            lambda extent: is_free_page(extent[0]) and pages.read_at(extent[0] - 4, 1) == b"\0", extents[1:]
        )
        buffer = ReadBuffer(join_extents(pages.read_at, extents), sum(size for _, size in extents))
        if measurement := measure_picture(buffer, 0):
            picture = RecoveredPicture((offset, local_size), overflow_page, *measurement)
            if picture.is_complete:
                return picture
            if best_picture is None or picture.extent.size > best_picture.extent.size:
                best_picture = picture
    return best_picture
