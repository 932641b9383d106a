"""Open an index."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from roomtrace.errors import RoomtraceError
from roomtrace.index.manifest import FORMAT_VERSION, Manifest, Stored, ThumbnailPolicy, compute_digest
from roomtrace.index.shard import PHOTOGRAPH_PREFIX, RAGGED_PREFIX, read_path_and_palette, read_ragged_value, read_shard
from roomtrace.index.thumbnails import repaint_thumbnail
from roomtrace.method import Method
from roomtrace.method_spec import MethodSpec, is_screening_method
from roomtrace.records.base import FULL_AREA, Area, unescape_surrogates
from roomtrace.records.findings import Hotel, Reference, Rotation
from roomtrace.retrieval.gallery import Block, Gallery, Rows
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME
from roomtrace.utils.files import compute_sha256

MANIFEST_FILENAME = "manifest.json"
MAX_HASHED_BYTES_ON_OPEN = 128 << 20  # About 0.1 s. It covers the model, and all of a small index.


class _FormatVersion(msgspec.Struct):
    format_version: int


class Index:
    """One revision of the index at `path`: the one whose digest is `revision`, or the newest.

    With `check`, file sizes are verified, and hashes up to `MAX_HASHED_BYTES_ON_OPEN`. Raises `RoomtraceError` if the
    index is missing, unfinished, damaged or of a newer format.
    """

    def __init__(self, path: Path, revision: str | None = None, check: bool = True) -> None:
        self.path = Path(path).resolve()
        self.manifest = self._read_manifest(revision)
        self.digest = self.manifest.digest
        contents = self.manifest.contents
        files = {name: self.get_file_path(stored) for name, stored in contents.files.items()}
        self.method_spec = MethodSpec(contents.method, contents.options, files)
        if check:
            self.verify_files(MAX_HASHED_BYTES_ON_OPEN)

    def get_file_path(self, stored: Stored) -> Path:
        return self.path / "data" / stored.name

    def verify_files(self, max_hashed_bytes: float = float("inf")) -> None:
        """Verify the size of every file, and hashes up to `max_hashed_bytes` in total, starting with the model."""
        for stored in self.manifest.contents.list_files():
            path = self.get_file_path(stored)
            if not path.is_file():
                raise self._build_damage_error(f"data/{stored.name} is missing")
            if path.stat().st_size != stored.size:
                raise self._build_damage_error(f"data/{stored.name} has the wrong size")
            if stored.size <= max_hashed_bytes:
                max_hashed_bytes -= stored.size
                if compute_sha256(path) != stored.sha256:
                    raise self._build_damage_error(f"data/{stored.name} has changed")

    @cached_property
    def method(self) -> Method:
        method, tuning = self.method_spec.create_method(), self.manifest.contents.tuning
        if tuning and tuning.calibration:
            method.calibration = tuning.calibration
        return method

    @cached_property
    def gallery(self) -> Gallery:
        contents, tuning = self.manifest.contents, self.manifest.contents.tuning
        try:
            hotels = msgspec.json.decode(self.get_file_path(contents.hotels).read_bytes(), type=list[Hotel])
            blocks = [
                {name: column for name, column in shard.items() if not name.startswith(RAGGED_PREFIX)}
                for shard in self._shards
            ]
            for block, stored in zip(blocks, tuning.vectors if tuning else (), strict=False):
                block |= read_shard(self.get_file_path(stored))
            hotel_indices = np.concatenate([block[PHOTOGRAPH_PREFIX + "hotel"] for block in blocks])
            if not 0 <= hotel_indices.min() <= hotel_indices.max() < len(hotels):
                raise ValueError("a photograph belongs to no hotel")
            active_mask = np.ones(len(hotel_indices), np.bool_)
            if contents.removed:
                active_mask[np.load(self.get_file_path(contents.removed))] = False
            metric = np.load(self.get_file_path(tuning.metric)) if tuning and tuning.metric else None
        except (ValueError, KeyError, IndexError, TypeError, msgspec.DecodeError) as error:
            raise self._build_damage_error(str(error)) from error
        return Gallery(
            hotels, hotel_indices, blocks, active_mask, metric, {} if self.manifest.format_version > 1 else None
        )

    @cached_property
    def thumbnail_policy(self) -> ThumbnailPolicy:
        """Version 1 stored thumbnails with every method. They are served only if the method screens for people."""
        contents = self.manifest.contents
        if contents.thumbnails:
            return contents.thumbnails
        return "screened" if is_screening_method(contents.method) and not contents.sensitive else "none"

    @cached_property
    def removed_hotel_ids(self) -> frozenset[str]:
        """Version 1 has no list of removed hotels, so there they are the hotels without an active row."""
        if (hotel_ids := self.manifest.contents.removed_hotels) is not None:
            return frozenset(hotel_ids)
        gallery = self.gallery
        inactive = np.setdiff1d(gallery.hotel_indices, gallery.hotel_indices[gallery.active_mask])
        return frozenset(gallery.hotels[index].id for index in inactive.tolist())

    def list_rebuild_advice(self) -> list[str]:
        """Return a sentence for each way in which a new build from the same gallery would improve this index."""
        advice = [self.method.get_rebuild_advice()]
        if self.thumbnail_policy == "none" and any(shard[RAGGED_PREFIX + "thumbnail"].size for shard in self._shards):
            advice.append("Its thumbnails were not screened for people. They are never shown; a rebuild erases them.")
        return list(filter(None, advice))

    def load_excluded_files(self) -> dict[str, str]:
        """Return the reason why each file of the gallery was not indexed, by path."""
        stored = self.manifest.contents.left_out_list
        return msgspec.json.decode(self.get_file_path(stored).read_bytes(), type=dict[str, str]) if stored else {}

    def find_rows(self, sha256: str, active: bool = True) -> Sequence[int]:
        """Return the active rows of a photograph, or the removed ones: one for each hotel that it is filed under."""
        order, prefixes = self._hash_lookup
        prefix = np.frombuffer(bytes.fromhex(sha256), np.uint64)[0]
        rows = sorted(order[prefixes.searchsorted(prefix) : prefixes.searchsorted(prefix, "right")].tolist())
        return [row for row in rows if self.gallery.active_mask[row] == active and self.get_sha256(row) == sha256]

    def find_row(self, sha256: str) -> int | None:
        return next(iter(self.find_rows(sha256)), None)

    def get_hashes_and_areas(self, rows: Rows) -> list[tuple[str, Area]]:
        """Return the SHA-256 of the photograph in each of `rows`, and the part of it that was described."""
        hashes, areas = (self.gallery.codes(PHOTOGRAPH_PREFIX + name, rows) for name in ("sha256", "area"))
        return [(sha256.tobytes().hex(), tuple(area)) for sha256, area in zip(hashes, areas.tolist(), strict=True)]

    def get_sha256(self, row: int) -> str:
        return str(self._get_value("sha256", row).tobytes().hex())

    def get_perceptual_hash(self, row: int) -> NDArray[np.uint8] | None:
        """Return the perceptual hash of the described part of the photograph, or None for a version 1 row."""
        perceptual_hash: NDArray[np.uint8] | None = self._get_value("perceptual_hash", row)
        return perceptual_hash

    def get_rotation(self, row: int) -> Rotation:
        """Return the clockwise degrees that make the photograph and its thumbnail upright."""
        return cast(Rotation, int(self._get_value("rotation", row) or 0))

    def get_reference(self, row: int) -> Reference:
        path, palette = read_path_and_palette(*self._locate_row(row)[1:])
        return Reference(path, palette, bool(self._read_thumbnail(row)), rotation=self.get_rotation(row))

    def get_thumbnail(self, row: int) -> bytes | None:
        """Return a JPEG in the orientation of the photograph's file, or None if the index may not show one."""
        jpeg, area = self._read_thumbnail(row), tuple(self._get_value("area", row).tolist())
        if jpeg and area != FULL_AREA and self.get_perceptual_hash(row) is None:
            return repaint_thumbnail(jpeg, area)
        return jpeg or None

    def get_photograph_path(self, row: int) -> Path:
        """Return where the photograph was when it was indexed. Check the file there against `get_sha256`."""
        gallery_path = self.manifest.galleries[self._locate_row(row)[0]]
        return Path(unescape_surrogates(gallery_path), unescape_surrogates(self.get_reference(row).path))

    @cached_property
    def _shards(self) -> list[Block]:
        _raise_descriptor_limit(len(self.manifest.contents.list_files()))
        return [read_shard(self.get_file_path(stored)) for stored in self.manifest.contents.shards]

    @cached_property
    def _hash_lookup(self) -> tuple[Rows, NDArray[Any]]:
        """The rows sorted by the first 8 bytes of their SHA-256, and those sorted prefixes."""
        columns = (block[PHOTOGRAPH_PREFIX + "sha256"] for block in self.gallery.blocks)
        prefixes = np.concatenate([column.view(np.uint64)[:, 0] for column in columns])
        order = np.argsort(prefixes)
        return order, prefixes[order]

    def _locate_row(self, row: int) -> tuple[int, Block, int]:
        """Return the index of the shard that holds `row`, that shard, and the row's offset in it."""
        shard_index = int(self.gallery.block_offsets.searchsorted(row, "right")) - 1
        return shard_index, self._shards[shard_index], row - int(self.gallery.block_offsets[shard_index])

    def _get_value(self, name: str, row: int) -> Any:
        """Return the photograph column `name` at `row`, or None if that shard is older than the column."""
        _, shard, offset = self._locate_row(row)
        return shard[PHOTOGRAPH_PREFIX + name][offset] if PHOTOGRAPH_PREFIX + name in shard else None

    def _read_thumbnail(self, row: int) -> bytes:
        _, shard, offset = self._locate_row(row)
        return b"" if self.thumbnail_policy == "none" else read_ragged_value(shard, "thumbnail", offset)

    def _read_manifest(self, revision: str | None) -> Manifest:
        if not (self.path / MANIFEST_FILENAME).is_file():
            if (self.path / CHECKPOINT_DIRECTORY_NAME).exists():
                raise RoomtraceError(f"The index {self.path} is unfinished. Repeat its `index build` to resume it.")
            raise RoomtraceError(
                f"There is no index at {self.path}. Make one with `roomtrace index build GALLERY --index DIR`."
            )
        path = self.path / "revisions" / f"{revision}.json" if revision else self.path / MANIFEST_FILENAME
        if not path.is_file():
            raise RoomtraceError(
                f"The index {self.path} has no revision {revision}. It is another index, or a rebuilt one."
            )
        try:
            version = msgspec.json.decode(data := path.read_bytes(), type=_FormatVersion).format_version
            if version > FORMAT_VERSION:
                raise RoomtraceError(
                    f"The index {self.path} has format version {version}, from a newer Roomtrace. Upgrade to open it."
                )
            manifest = msgspec.json.decode(data, type=Manifest)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._build_damage_error(f"{path.name}: {error}") from error
        digest = compute_digest(msgspec.json.decode(data)["contents"])
        if not digest == manifest.digest == (revision or digest):
            raise self._build_damage_error(f"{path.name} does not match its digest")
        return manifest

    def _build_damage_error(self, cause: str) -> RoomtraceError:
        return RoomtraceError(f"The index {self.path} is damaged: {cause}. Copy it again, or rebuild it.")


def _raise_descriptor_limit(file_count: int) -> None:
    """Each memory map keeps a file descriptor, and an index that grew in small steps has many shards."""
    if sys.platform != "win32":
        import resource

        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 < soft_limit < (required := 2 * file_count + 256):
            new_limit = required if hard_limit < 0 else min(required, hard_limit)
            resource.setrlimit(resource.RLIMIT_NOFILE, (new_limit, hard_limit))
