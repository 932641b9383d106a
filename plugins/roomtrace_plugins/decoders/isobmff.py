"""The boxes of ISO media files (ISO/IEC 14496-12), and the picture items of HEIC and AVIF (ISO/IEC 23008-12)."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from roomtrace_plugins.decoders.colour_space import CodePoints
from roomtrace_plugins.decoders.conversion import combine_orientations


class Box(NamedTuple):
    box_type: bytes
    body: memoryview
    missing_size: int  # Bytes by which it runs past the end of the data.


def iter_boxes(data: bytes | memoryview) -> Iterator[Box]:
    remainder = memoryview(data)
    while len(remainder) >= 8:
        size, box_type = struct.unpack_from(">I4s", remainder)
        start, size = (16, int.from_bytes(remainder[8:16])) if size == 1 else (8, size or len(remainder))
        if size < start:
            return
        yield Box(box_type, remainder[start:size], max(size - len(remainder), 0))
        remainder = remainder[size:]


def find_box(data: bytes | memoryview, box_type: bytes) -> memoryview:
    """Return the body of the first box of `box_type`, or an empty view if there is none."""
    return next((box.body for box in iter_boxes(data) if box.box_type == box_type), memoryview(b""))


def count_missing_bytes(data: bytes) -> int:
    """Return the number of bytes that truncation removed from the `mdat` boxes."""
    return sum(box.missing_size for box in iter_boxes(data) if box.box_type == b"mdat")


@dataclass
class HeifItem:
    properties: list[Box] = field(default_factory=list)  # In the order in which they apply.
    tile_ids: tuple[int, ...] = ()  # The items of its grid, in row-major order.

    def unpack_property(self, box_type: bytes, layout: str, prefix: bytes = b"") -> tuple[int, ...] | None:
        """Unpack, with the `struct` format `layout`, the first property of `box_type` that starts with `prefix`."""
        size = len(prefix) + struct.calcsize(layout)
        matches = (
            body
            for property_type, body, _ in self.properties
            if property_type == box_type and body[: len(prefix)] == prefix
        )
        return next((struct.unpack_from(layout, body, len(prefix)) for body in matches if len(body) >= size), None)

    def get_orientation(self) -> int:
        """Return the EXIF orientation that is equivalent to its rotation and mirror properties."""
        steps = {(b"irot", 1): 8, (b"irot", 2): 3, (b"irot", 3): 6, (b"imir", 0): 4, (b"imir", 1): 2}
        return combine_orientations(steps.get((box_type, body[0]), 1) for box_type, body, _ in self.properties if body)

    def get_code_points(self) -> CodePoints | None:
        matches = self.unpack_property(b"colr", ">HH", b"nclx")
        return CodePoints(*matches) if matches else None


def read_primary_item(data: bytes) -> HeifItem:
    """Return the primary item, with as much of it as can be parsed."""
    item, meta = HeifItem(), find_box(data, b"meta")[4:]
    primary_id = int.from_bytes(find_box(meta, b"pitm")[4:])
    with suppress(IndexError, struct.error):
        properties = list(iter_boxes(find_box(find_box(meta, b"iprp"), b"ipco")))
        item.properties = [properties[index - 1] for index in _read_associations(meta, primary_id) if index]
        references = find_box(meta, b"iref")
        code = "I" if references[0] else "H"
        for box_type, body, _ in iter_boxes(references[4:]):
            owner_id, count = struct.unpack_from(f">{code}H", body)
            if box_type == b"dimg" and owner_id == primary_id:
                item.tile_ids = struct.unpack_from(f">{code}H{count}{code}", body)[2:]
    return item


def _read_associations(meta: memoryview, item_id: int) -> list[int]:
    """Return the 1-based indices of the properties of `item_id`."""
    table = find_box(find_box(meta, b"iprp"), b"ipma")
    head = struct.Struct(">IB" if table[0] else ">HB")
    code, index_mask = ("H", 0x7FFF) if table[3] & 1 else ("B", 0x7F)
    position = 8
    while position < len(table):
        owner_id, count = head.unpack_from(table, position)
        indices = struct.Struct(f">{count}{code}")
        if owner_id == item_id:
            return [index & index_mask for index in indices.unpack_from(table, position + head.size)]
        position += head.size + indices.size
    return []
