"""The manifest, which describes one revision of an index."""

import hashlib
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from roomtrace.records.base import Count, Record, Sha256
from roomtrace.records.provenance import Calibration, Timestamp
from roomtrace.records.settings import Options

FORMAT_VERSION: Literal[2] = 2

ThumbnailPolicy = Literal["screened", "requested", "none"]
"""Which photographs have a thumbnail: those in which the method found no person, all at the user's request, or none."""


class Stored(Record, frozen=True):
    """An immutable file under `data/`, named after its hash."""

    name: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}-[A-Za-z0-9_.-]+$")]
    size: Count
    sha256: Sha256


class Tuning(Record, frozen=True):
    """What `index tune` refitted and measured."""

    metric: Stored | None
    vectors: tuple[Stored, ...]  # Multiplied by `metric`. They replace the vectors of the first shards.
    calibration: Calibration | None
    record: dict[str, Any]


class Contents(Record, frozen=True):
    """Everything that the digest covers. It holds no time and no machine-specific path."""

    method: str
    options: Options
    files: dict[str, Stored]  # The method's model and parameters.
    sensitive: bool  # The photographs are evidence.
    keep_all: bool  # The room filter was not applied.
    hotels: Stored
    shards: tuple[Stored, ...]
    removed: Stored | None = None  # The rows that are no longer searched.
    left_out: dict[str, Count] = {}  # noqa: RUF012  # The number of excluded files, by reason.
    left_out_list: Stored | None = None  # The reason for each excluded file, by path.
    tuning: Tuning | None = None
    parent: Sha256 | None = None  # The digest of the previous revision.
    thumbnails: ThumbnailPolicy | None = None  # Null in version 1: see `Index.thumbnail_policy`.
    removed_hotels: tuple[str, ...] | None = None  # Null in version 1: see `Index.removed_hotel_ids`.

    def list_files(self) -> list[Stored]:
        tuning_files = (self.tuning.metric, *self.tuning.vectors) if self.tuning else ()
        optional_files = self.removed, self.left_out_list, *tuning_files
        return [*self.files.values(), self.hotels, *self.shards, *filter(None, optional_files)]


class Manifest(Record, frozen=True):
    format_version: Literal[1, 2]
    digest: Sha256
    created: Timestamp
    galleries: tuple[str, ...]  # For each shard, the directory that its photographs were read from.
    contents: Contents


def compute_digest(contents: object) -> str:
    """Return the SHA-256 of `contents` as compact JSON with sorted keys.

    To check a manifest, pass the decoded JSON and not a `Contents`, whose newer fields would change the digest.
    """
    return hashlib.sha256(msgspec.json.encode(contents, order="sorted")).hexdigest()
