"""Build an index and add to it. Every change is a new revision, and earlier revisions stay intact."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from roomtrace.dataset.hotel_metadata import HotelList, read_hotels
from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_pool import ProgressCallback
from roomtrace.index.manifest import FORMAT_VERSION, Contents, ThumbnailPolicy
from roomtrace.index.reader import MANIFEST_FILENAME, Index
from roomtrace.index.writer import commit_revision, derive_contents, lock_index, store_file
from roomtrace.indexing.build_checkpoint import BuildCheckpoint, ExecutionOptions
from roomtrace.indexing.index_worker import WorkerSettings
from roomtrace.indexing.shard_builder import ShardBuilder
from roomtrace.indexing.source import PhotographSource, find_reports, open_gallery
from roomtrace.method_spec import MethodSpec, is_screening_method
from roomtrace.records.base import escape_surrogates
from roomtrace.records.findings import Hotel
from roomtrace.records.settings import Options
from roomtrace.utils.checkpoint_store import CHECKPOINT_DIRECTORY_NAME


def build_index(
    gallery: Path,
    index: Path,
    *,
    method: str | None = None,
    options: Options | None = None,
    hotels: Path | None = None,
    encoding: str | None = None,
    layout: Layout | None = None,
    model: Path | None = None,
    sensitive: bool = False,
    thumbnails: bool = False,
    keep_all: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> Index:
    """Index the directory `gallery` into the new directory `index`. An interrupted build resumes when called again.

    `hotels` is a hotel list in `encoding` (UTF-8 if None). `layout` is detected if None. The method's model is
    downloaded unless `model` holds it. `sensitive` marks the photographs as evidence and stores no thumbnails.
    `thumbnails` stores them even if the method does not screen for people. `keep_all` turns the room filter off.
    """
    index = validate_new_index(index)
    if sensitive and thumbnails:
        raise RoomtraceError("A sensitive index holds no thumbnails. Give either --sensitive or --thumbnails.")
    source = _open_gallery(gallery, index, hotels, encoding, layout, ())
    method_spec = MethodSpec.resolve_method(method, options or {}, model, download=True)
    policy: ThumbnailPolicy = "requested" if thumbnails else "none"
    if is_screening_method(method_spec.name) and not sensitive:
        policy = "screened"
    settings = WorkerSettings(method_spec, policy, keep_all)
    return create_index(source, index, settings, sensitive, ExecutionOptions(jobs, scheduler, progress))


def add_to_index(
    gallery: Path,
    index: Path,
    *,
    hotels: Path | None = None,
    encoding: str | None = None,
    layout: Layout | None = None,
    restore: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> Index:
    """Add the photographs of `gallery` that `index` lacks. `hotels` also updates the hotels that it already has.

    Removed photographs, and all photographs of removed hotels, stay excluded unless `restore` is true.
    """
    index = Index(index).path
    return extend_index(
        lambda parent: _open_gallery(gallery, index, hotels, encoding, layout, parent.gallery.hotels),
        index,
        restore,
        ExecutionOptions(jobs, scheduler, progress),
    )


def validate_new_index(index: Path) -> Path:
    """Return `index` resolved. Raises `RoomtraceError` unless it is new, empty or holds an interrupted build."""
    index = Path(index).resolve()
    if (index / MANIFEST_FILENAME).exists():
        raise RoomtraceError(f"{index} holds an index already. Use `index add`, or give --index a new directory.")
    names = {path.name for path in index.iterdir()} if index.is_dir() else set()
    is_interrupted_build = CHECKPOINT_DIRECTORY_NAME in names
    if index.is_file() or (names and not is_interrupted_build):
        raise RoomtraceError(f"The index path {index} is in use for something else; expected a new or empty directory.")
    return index


def create_index(
    source: PhotographSource, index: Path, settings: WorkerSettings, sensitive: bool, options: ExecutionOptions
) -> Index:
    """Commit the first revision of `index`. The workers use the index's own copies of the method's files."""
    spec = settings.method_spec
    with lock_index(index) as store:
        validate_new_index(index)  # Another build may have finished before the lock was taken.
        files = {name: store_file(index, name, path.read_bytes()) for name, path in sorted(spec.files.items())}
        copies = {name: index / "data" / stored.name for name, stored in files.items()}
        parameters = FORMAT_VERSION, spec.name, spec.options, files, settings.thumbnails, settings.keep_all
        checkpoint = BuildCheckpoint(store, source, parameters)
        checkpoint.describe_photographs(settings._replace(method_spec=dataclasses.replace(spec, files=copies)), options)
        builder = ShardBuilder(index, None, source)
        if not (shards := builder.store_shards(checkpoint.iter_results())):
            reasons = "; ".join(f"{reason}: {count}" for reason, count in builder.count_reasons().most_common(3))
            raise RoomtraceError(f"No file in {source.directory} could be indexed ({reasons}).")
        contents = Contents(
            *(spec.name, spec.options, files, sensitive, settings.keep_all, builder.store_hotels(), shards),
            thumbnails=settings.thumbnails,
            removed_hotels=(),
        )
        galleries = [escape_surrogates(str(source.directory))] * len(shards)
        return commit_revision(index, builder.store_excluded_files(contents), galleries)


def extend_index(
    open_source: Callable[[Index], PhotographSource], index: Path, restore: bool, options: ExecutionOptions
) -> Index:
    """Commit a revision of `index` with the photographs of `open_source(newest_revision)`, if that changes anything."""
    with lock_index(index) as store:
        parent = Index(index, check=False)
        source, contents = open_source(parent), derive_contents(parent)
        checkpoint = BuildCheckpoint(store, source, (FORMAT_VERSION, parent.digest, restore))
        settings = WorkerSettings(parent.method_spec, parent.thumbnail_policy, contents.keep_all, index, restore)
        checkpoint.describe_photographs(settings, options)
        builder = ShardBuilder(index, parent, source)
        shards = builder.store_shards(checkpoint.iter_results())
        has_same_tables = (builder.hotels, builder.excluded_files) == (
            parent.gallery.hotels,
            parent.load_excluded_files(),
        )
        if has_same_tables and not shards:
            return parent
        contents = replace(
            builder.store_excluded_files(contents),
            hotels=builder.store_hotels(),
            shards=contents.shards + shards,
            removed_hotels=tuple(sorted(parent.removed_hotel_ids - builder.added_hotel_ids)),
        )
        galleries = [*parent.manifest.galleries, *[escape_surrogates(str(source.directory))] * len(shards)]
        return commit_revision(index, contents, galleries)


def _open_gallery(
    gallery: Path,
    index: Path,
    hotels: Path | None,
    encoding: str | None,
    layout: Layout | None,
    indexed_hotels: Sequence[Hotel],
) -> PhotographSource:
    gallery = Path(gallery).resolve()
    if reports := find_reports(gallery):
        raise RoomtraceError(f"{reports[0]} is a report, not a gallery. Index it with `index_reports`.")
    if index.is_relative_to(gallery):
        raise RoomtraceError(f"The index {index} is inside the gallery {gallery}. Put it beside the gallery.")
    return open_gallery(gallery, read_hotels(Path(hotels), encoding) if hotels else HotelList(), layout, indexed_hotels)
