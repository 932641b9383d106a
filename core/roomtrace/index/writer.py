"""Write a new revision. Its files are stored first, under new names; one rename of the manifest makes it current."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors.numpy
from msgspec.structs import replace
from numpy.typing import NDArray

from roomtrace.errors import RoomtraceError
from roomtrace.index.manifest import FORMAT_VERSION, Contents, Manifest, Stored, compute_digest
from roomtrace.index.reader import MANIFEST_FILENAME, Index
from roomtrace.retrieval.quantization import Block
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME, CheckpointStore
from roomtrace.utils.files import move_path, open_atomic

CHECKPOINT_SCHEMA = """
    CREATE TABLE IF NOT EXISTS task (fingerprint BLOB);
    CREATE TABLE IF NOT EXISTS rows (path TEXT PRIMARY KEY, stamp TEXT, result);
"""


@contextmanager
def lock_index(index: Path) -> Iterator[CheckpointStore]:
    """Lock the directory `index` for one change. If the change is interrupted, its checkpoint is kept."""
    store = CheckpointStore(index, CHECKPOINT_SCHEMA)
    try:
        _delete_orphan_files(index)
        yield store
    except RoomtraceError:
        if (index / MANIFEST_FILENAME).exists() and not store.execute_query("SELECT 1 FROM rows LIMIT 1"):
            store.delete_directory()
        raise
    else:
        store.delete_directory()
    finally:
        store.close()


def store_file(index: Path, name: str, data: bytes) -> Stored:
    sha256 = hashlib.sha256(data).hexdigest()
    stored = Stored(f"{sha256[:16]}-{name}", len(data), sha256)
    _write_file(index, index / "data" / stored.name, data)
    return stored


def store_array(index: Path, name: str, array: NDArray[Any]) -> Stored:
    np.save(buffer := BytesIO(), array, allow_pickle=False)
    return store_file(index, f"{name}.npy", buffer.getvalue())


def store_shard(index: Path, columns: Block) -> Stored:
    return store_file(index, "shard.safetensors", safetensors.numpy.save(dict(columns)))


def derive_contents(parent: Index) -> Contents:
    """Return the contents of `parent` as the start of its next revision, in the current format version."""
    return replace(
        parent.manifest.contents,
        parent=parent.digest,
        thumbnails=parent.thumbnail_policy,
        removed_hotels=tuple(sorted(parent.removed_hotel_ids)),
    )


def commit_revision(index: Path, contents: Contents, galleries: Sequence[str]) -> Index:
    created = datetime.now(UTC).replace(microsecond=0)
    manifest = Manifest(FORMAT_VERSION, compute_digest(contents), created, tuple(galleries), contents)
    data = msgspec.json.format(msgspec.json.encode(manifest))
    _write_file(index, index / "revisions" / f"{manifest.digest}.json", data)
    _write_file(index, index / MANIFEST_FILENAME, data)
    return Index(index, check=False)


def _delete_orphan_files(index: Path) -> None:
    """Delete what an interrupted change stored but never committed. It may hold thumbnails that its repeat must not."""
    revision_paths = list((index / "revisions").glob("[0-9a-f]" * 64 + ".json"))
    referenced_names: set[str] = set()
    if (index / MANIFEST_FILENAME).exists():
        for revision in None, *(path.stem for path in revision_paths):
            contents = Index(index, revision, check=False).manifest.contents
            referenced_names.update(stored.name for stored in contents.list_files())
    else:
        for path in revision_paths:
            path.unlink()
    for path in (index / "data").glob("[0-9a-f]" * 16 + "-*"):
        if path.name not in referenced_names:
            path.unlink()


def _write_file(index: Path, path: Path, data: bytes) -> None:
    """Write through the checkpoint directory, so that a killed process leaves no partial file among the data."""
    if path.name != MANIFEST_FILENAME and path.exists():
        return  # It has the same bytes, and a reader on Windows may hold it open.
    temporary_path = index / CHECKPOINT_DIRECTORY_NAME / "draft"
    with open_atomic(temporary_path) as file:
        file.write(data)
    path.parent.mkdir(exist_ok=True)
    move_path(temporary_path, path)
