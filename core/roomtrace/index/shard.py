"""A shard: the columns of up to 16,384 photographs in one safetensors file, read through a memory map.

The format is at https://github.com/huggingface/safetensors#format. The library's loader copies, so it only writes.
"""

import mmap
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from roomtrace.records.base import Area, Record
from roomtrace.records.findings import Reference, Swatch
from roomtrace.retrieval.quantization import Block, Vectors, stack_codes

MAX_SHARD_ROWS = 16384
PHOTOGRAPH_PREFIX = "photograph."  # Of the columns that are not a method's codes.
RAGGED_PREFIX = "ragged."  # Of variable-length columns: the concatenated bytes, and the end offset of each row.


class EncodedArray(Record, frozen=True, array_like=True):
    dtype: str
    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def from_array(cls, array: NDArray[Any]) -> EncodedArray:
        return cls(array.dtype.str, array.shape, array.tobytes())

    def to_array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class ShardRow(Record, frozen=True, array_like=True):
    """A described gallery photograph."""

    sha256: bytes
    perceptual_hash: bytes
    area: Area  # The part that was described.
    reference: Reference
    thumbnail: bytes
    codes: dict[str, EncodedArray]


class _TensorHeader(msgspec.Struct):
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]

    def create_view(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        dtype = "?" if self.dtype == "BOOL" else f"<{self.dtype[0].lower()}{int(self.dtype[1:]) // 8}"
        return data[slice(*self.data_offsets)].view(dtype).reshape(self.shape)


def build_columns(rows: Sequence[ShardRow], hotel_indices: Sequence[int], metric: Vectors | None) -> Block:
    """Return the columns of a shard that holds `rows`, with their vectors multiplied by `metric`."""
    columns: dict[str, NDArray[Any]] = {
        "sha256": _stack_bytes([row.sha256 for row in rows]),
        "perceptual_hash": _stack_bytes([row.perceptual_hash for row in rows]),
        "hotel": np.array(hotel_indices, np.int32),
        "area": np.array([row.area for row in rows], np.float64),
        "rotation": np.array([row.reference.rotation for row in rows], np.int16),
    }
    return (
        stack_codes([{name: array.to_array() for name, array in row.codes.items()} for row in rows], metric)
        | pack_ragged_column("reference", [_encode_reference(row.reference) for row in rows])
        | pack_ragged_column("thumbnail", [row.thumbnail for row in rows])
        | {PHOTOGRAPH_PREFIX + name: column for name, column in columns.items()}
    )


def read_shard(path: Path) -> Block:
    with path.open("rb") as file:
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    data_offset = 8 + int.from_bytes(mapped[:8], "little")
    headers = msgspec.json.decode(mapped[8:data_offset], type=dict[str, _TensorHeader])
    data = np.frombuffer(mapped, np.uint8, offset=data_offset)
    return {name: header.create_view(data) for name, header in headers.items()}


def read_ragged_value(shard: Block, name: str, row: int) -> bytes:
    start, end = shard[f"{RAGGED_PREFIX}{name}_ends"][row : row + 2]
    return shard[RAGGED_PREFIX + name][start:end].tobytes()


def pack_ragged_column(name: str, values: Sequence[bytes]) -> dict[str, NDArray[Any]]:
    ends = np.cumsum([0, *map(len, values)], dtype=np.int64)
    return {RAGGED_PREFIX + name: np.frombuffer(b"".join(values), np.uint8), f"{RAGGED_PREFIX}{name}_ends": ends}


def read_path_and_palette(shard: Block, row: int) -> tuple[str, tuple[Swatch, ...]]:
    path, colours = msgspec.msgpack.decode(read_ragged_value(shard, "reference", row))
    return path, tuple(Swatch.of(*colour) for colour in colours)


def _encode_reference(reference: Reference) -> bytes:
    return msgspec.msgpack.encode([reference.path, [[*swatch.rgb, swatch.share] for swatch in reference.palette]])


def _stack_bytes(values: Sequence[bytes]) -> NDArray[np.uint8]:
    return np.frombuffer(b"".join(values), np.uint8).reshape(len(values), -1)
