"""Describe gallery photographs in a worker process."""

import hashlib
import logging
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import NamedTuple, cast

import msgspec
from PIL import Image

from roomtrace.dataset.directory_scan import Photograph
from roomtrace.errors import SystemFaultError, Unreadable, Unsupported, convert_to_file_error
from roomtrace.index.manifest import ThumbnailPolicy
from roomtrace.index.reader import Index
from roomtrace.index.shard import EncodedArray, ShardRow
from roomtrace.index.thumbnails import encode_thumbnail
from roomtrace.indexing.source import PhotographLoader
from roomtrace.ingest.reader import Reader
from roomtrace.method import Codes
from roomtrace.method_spec import MethodSpec
from roomtrace.preprocessing.extraction import extract_views
from roomtrace.preprocessing.perceptual_hash import compute_perceptual_hash
from roomtrace.records.base import escape_surrogates
from roomtrace.records.findings import Reference

logger = logging.getLogger(__name__)

CODE_AND_THUMBNAIL_BYTES = 11_200  # The hashes, path, palette and binary codes take the rest of 12 kB.
MIN_THUMBNAIL_BYTES, MAX_THUMBNAIL_BYTES = 1500, 7000

RowResult = bytes | str | None
"""An encoded `ShardRow`, the reason why the photograph is excluded, or None if the index already holds it."""


class WorkerSettings(NamedTuple):
    method_spec: MethodSpec
    thumbnails: ThumbnailPolicy
    keep_all: bool
    index_path: Path | None = None  # The index that is being added to.
    restore: bool = False


class PhotographBatch(NamedTuple):
    photographs: Sequence[Photograph]
    output_path: Path  # Results travel by file, so that no thumbnail crosses a cluster's connections.


class IndexWorker:
    def __init__(self, settings: WorkerSettings, loader: PhotographLoader) -> None:
        self._loader = loader
        self._settings, self._method, self._reader = settings, settings.method_spec.create_method(), Reader()
        self._index = Index(settings.index_path, check=False) if settings.index_path else None

    def process_batch(self, batch: PhotographBatch) -> None:
        """Write the stamp and the `RowResult` of each photograph to `batch.output_path`, as a MessagePack list."""
        results = [
            (self._loader.get_stamp(photograph), self._get_result(photograph)) for photograph in batch.photographs
        ]
        try:
            batch.output_path.write_bytes(msgspec.msgpack.encode(results))
        except OSError as error:
            raise SystemFaultError(f"Cannot write {batch.output_path}: {error.strerror}") from error

    def _get_result(self, photograph: Photograph) -> RowResult:
        try:
            row = self._build_row(photograph)
        except Exception as error:
            if not isinstance(file_error := convert_to_file_error(error), Unreadable):
                raise
            logger.debug("Excluding %r", photograph.path, exc_info=not isinstance(error, Unreadable))
            return escape_surrogates(str(file_error))
        return msgspec.msgpack.encode(row) if row else None

    def _build_row(self, photograph: Photograph) -> ShardRow | None:
        settings, hotel_id, path = (
            self._settings,
            escape_surrogates(photograph.hotel),
            escape_surrogates(photograph.path),
        )
        if self._index and not settings.restore and hotel_id in self._index.removed_hotel_ids:
            raise Unsupported("its hotel was removed from the index; `index add --restore` puts it back")
        with self._loader.open_content(photograph, self._reader) as content:
            content.stream.seek(0)
            sha256 = hashlib.file_digest(cast(BytesIO, content.stream), "sha256")
            if self._has_row(hotel_id, sha256.hexdigest(), active=True):
                return None
            if not settings.restore and self._has_row(hotel_id, sha256.hexdigest(), active=False):
                raise Unsupported("removed from the index earlier; `index add --restore` puts it back")
            picture = self._loader.decode_picture(photograph, content, self._method)
        if _is_mask(picture.image):
            raise Unsupported("a mask")
        view, description = extract_views(self._method, picture, "gallery", force=settings.keep_all).views[0]
        if not description.codes or (description.not_a_room and not settings.keep_all):
            raise Unsupported(f"not a room: {description.not_a_room}")
        thumbnail = b""
        if settings.thumbnails != "none" and not description.person:
            thumbnail = encode_thumbnail(picture.image, view.area, _compute_thumbnail_budget(description.codes))
        return ShardRow(
            sha256.digest(),
            compute_perceptual_hash(view.image).tobytes(),
            view.area,
            Reference(path, description.palette, bool(thumbnail), rotation=description.rotation),
            thumbnail,
            {name: EncodedArray.from_array(code) for name, code in description.codes.items()},
        )

    def _has_row(self, hotel_id: str, sha256: str, active: bool) -> bool:
        if self._index is None:
            return False
        gallery, rows = self._index.gallery, self._index.find_rows(sha256, active)
        return any(gallery.hotels[gallery.hotel_indices[row]].id == hotel_id for row in rows)


def _compute_thumbnail_budget(codes: Codes) -> int:
    code_bytes = sum(code.size if name == "vector" else code.nbytes for name, code in codes.items())
    return min(max(CODE_AND_THUMBNAIL_BYTES - code_bytes, MIN_THUMBNAIL_BYTES), MAX_THUMBNAIL_BYTES)


def _is_mask(image: Image.Image) -> bool:
    """Return whether `image` is only black and white, apart from edges that scaling has softened."""
    histogram = image.resize((64, 64), Image.Resampling.NEAREST).convert("L").histogram()
    black_count, white_count = sum(histogram[:8]), sum(histogram[-8:])
    return min(black_count, white_count) > 0 and black_count + white_count > 0.95 * sum(histogram)
