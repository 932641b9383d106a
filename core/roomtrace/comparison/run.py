"""`compare`: questioned pictures and reference photographs in, a sealed comparison directory out."""

import hashlib
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from os import PathLike
from pathlib import Path

import msgspec

from roomtrace.comparison.pairing import ComparedSide, PairComparison
from roomtrace.comparison.worker import ComparisonWorker, create_comparer
from roomtrace.custody.keys import check_key
from roomtrace.custody.run_directory import RunDirectory, check_output_directory
from roomtrace.custody.run_masks import pack_masks
from roomtrace.custody.user_config import load_user_config
from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_pool import DEFAULT_TIMEOUT_SECONDS, ProgressCallback, WorkerPool
from roomtrace.ingest.traversal import walk_evidence
from roomtrace.preprocessing.masks import MaskDirectory
from roomtrace.records.base import escape_surrogates
from roomtrace.records.comparison import COMPARISON_NOTICE, ComparedPair, ComparisonDocument
from roomtrace.records.evidence import Entry
from roomtrace.records.items import Item
from roomtrace.records.settings import Case, Settings, validate_input
from roomtrace.report import provenance
from roomtrace.report.comparison_reader import COMPARISON_FILENAME, ComparisonReport
from roomtrace.report.reader import REFERENCES_FILENAME
from roomtrace.utils.files import open_atomic, resolve_path

RUN_FINGERPRINT = "compare"  # Nothing is checkpointed, so any comparison may replace one that was interrupted.


def compare(
    questioned: Path | Sequence[Path],
    reference: Path | Sequence[Path],
    out: Path,
    *,
    masks: Path | None = None,
    index: Path | None = None,
    model: Path | None = None,
    case: Case | None = None,
    key: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float = DEFAULT_TIMEOUT_SECONDS,
    progress: ProgressCallback | None = None,
) -> ComparisonReport:
    """Compare each picture in `questioned` with each in `reference`, and write the comparison directory `out`.

    Both take files, directories and containers. `masks` mirrors the questioned files. The model is that of `index`,
    else the one in the directory `model`, else the downloaded one. `progress` counts pairs; the other parameters are
    those of `match`. Raises `RoomtraceError` for an invalid argument, and `OSError` for a fault of the system.
    """
    config = load_user_config(case and validate_input(case), key)
    check_key(config.key)
    questioned_sources, reference_sources = _resolve_sources(questioned, out), _resolve_sources(reference, out)
    sources = questioned_sources + reference_sources
    entries = list(walk_evidence(sources))
    check_output_directory(out)
    index_path, model_path, masks_path = (str(path) if path else None for path in (index, model, masks))
    settings = Settings(index=index_path, model=model_path, masks=masks_path)
    analyst, comparer = create_comparer(settings)
    settings = provenance.resolve_settings(settings, analyst)
    mask_directory = MaskDirectory(Path(masks)) if masks else None

    def find_mask(entry: Entry, sha256: str) -> bytes | None:
        """A reference takes a mask by its hash alone: both sides often have an IMG_0001.jpg."""
        name = entry.path if entry.source < len(questioned_sources) else sha256
        return mask_directory.read_mask(name, sha256) if mask_directory else None

    with WorkerPool(partial(ComparisonWorker, settings), jobs, scheduler, sources) as pool:
        comparison = PairComparison(pool, find_mask, time_limit, progress)
        questioned_side = comparison.list_side([entry for entry in entries if entry.source < len(questioned_sources)])
        reference_side = comparison.list_side([entry for entry in entries if entry.source >= len(questioned_sources)])
        comparison.check_sides(questioned_side, reference_side)
        with RunDirectory(Path(out), RUN_FINGERPRINT) as directory:
            pairs = comparison.compare_sides(questioned_side, reference_side)
            _write_references(directory.path / REFERENCES_FILENAME, comparison, reference_side, pairs)
            questioned_items, reference_items = questioned_side.build_items(), reference_side.build_items()
            source_names = tuple(escape_surrogates(str(source)) for source in sources)
            document = ComparisonDocument(
                schema_version="1",
                notice=COMPARISON_NOTICE,
                case=config.case,
                run=provenance.describe_run(
                    directory.start_time, 0, source_names, settings, len(pool.workers), time_limit, cut_short=False
                ),
                method=provenance.describe_method(analyst),
                matcher=comparer.matcher_used,
                index=provenance.describe_index(analyst.index) if analyst.index else None,
                cautions=tuple(_iter_cautions(questioned_items, reference_items, pairs, mask_directory)),
                questioned=questioned_items,
                references=reference_items,
                pairs=pairs,
            )
            with open_atomic(directory.path / COMPARISON_FILENAME) as file:
                file.write(msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")
            used_masks = {file.mask for file in questioned_side.files + reference_side.files if file.mask}
            directory.seal(config, pack_masks(sorted((hashlib.sha256(png).hexdigest(), png) for png in used_masks)))
    return ComparisonReport(out)


def _resolve_sources(paths: Path | Sequence[Path], output_directory: Path) -> list[Path]:
    sources = list(dict.fromkeys(map(resolve_path, [paths] if isinstance(paths, str | PathLike) else paths)))
    for source in sources:
        if resolve_path(output_directory).is_relative_to(source):
            raise RoomtraceError(f"out={output_directory} is inside {source}, which is only read. Choose another.")
    return sources


def _write_references(
    path: Path, comparison: PairComparison, references: ComparedSide, pairs: Sequence[ComparedPair]
) -> None:
    """Store the references that a chart may print: consistent, free of people, and no copy of a questioned picture."""
    consistent, identical = (
        {pair.reference_index for pair in pairs if pair.result == result} for result in ("consistent", "identical")
    )
    indices = sorted((consistent - identical) & comparison.person_free_references)
    files = {file.hashes.sha256: file for index in indices if (file := references.files[index]).hashes}
    if not files:
        return
    jpegs = comparison.pool.map_tasks(
        ComparisonWorker.encode_reference,
        list(files.values()),
        lambda file: comparison.compute_file_timeout(file.entry),
    )
    with open_atomic(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for sha256, (_, jpeg) in zip(files, jpegs, strict=True):
            if isinstance(jpeg, bytes):
                archive.writestr(zipfile.ZipInfo(f"{sha256}.jpg"), jpeg)


def _iter_cautions(
    questioned: Sequence[Item], references: Sequence[Item], pairs: Sequence[ComparedPair], masks: MaskDirectory | None
) -> Iterator[str]:
    for name, items in ("Questioned", questioned), ("Reference", references):
        if count := sum(item.status in ("skipped", "failed") and item.reason_code != "container" for item in items):
            yield f"{name} files that could not be compared, each listed with its reason: {count:,}."
    if masks and masks.unused_paths:
        yield f"Masks that were not used, because their paths mirror no questioned file's: {len(masks.unused_paths):,}."
    if any(pair.mirrored and pair.result == "consistent" for pair in pairs):
        yield (
            "A mirrored pair fits only after one picture is flipped. Front cameras flip pictures, but neighbouring "
            "rooms are often built as mirror images of each other too."
        )
    if count := sum(pair.symmetric for pair in pairs):
        yield (
            f"Pairs that fit both with and without mirroring: {count:,}. What they share is symmetric, as a bed "
            "between two lamps is, so their scores cannot tell a room from its mirror image. Check the doors and "
            "windows."
        )
