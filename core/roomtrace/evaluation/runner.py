"""`evaluate`: the accuracy of a method on a labelled gallery."""

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from roomtrace.analysis.analyst import Analyst
from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import RoomtraceError
from roomtrace.evaluation.hotels50k import check_scorer_inputs, write_scorer_csv
from roomtrace.evaluation.metrics import Metrics, Outcome, compute_top_k_curve
from roomtrace.evaluation.output import create_output_directory, write_csv, write_json
from roomtrace.evaluation.queries import LabelledQuery, load_gallery_queries, load_queries, read_labels, scan_labels
from roomtrace.evaluation.query_runner import AUGMENTATIONS, MAX_RANK, QueryRunner
from roomtrace.evaluation.stages import ProgressFactory, StageRunner, hide_progress
from roomtrace.evaluation.whitening import find_held_out_hotels
from roomtrace.index.reader import MANIFEST_FILENAME, Index
from roomtrace.indexing.build import build_index
from roomtrace.method_spec import MethodSpec
from roomtrace.plugin_registry import get_methods
from roomtrace.records.base import Record
from roomtrace.records.settings import Settings

LEAVE_ONE_OUT_SAMPLE_SIZE = 2000
QUERY_COLUMNS = Outcome.__struct_fields__[: Outcome.__struct_fields__.index("pictures")]

OutcomesByGallery = Mapping[str, Sequence[Outcome]]


@dataclasses.dataclass(frozen=True)
class Plan:
    """What to evaluate. Without `queries`, each gallery photograph in turn is the query, and is left out."""

    gallery: Path | None = None  # It gets a temporary index, unless `settings.index` names its index.
    settings: Settings = Settings()  # noqa: RUF009  # The index or the method, the masks, and `query.rank_all`.
    hotels: Path | None = None
    queries: Path | None = None
    truth: Path | None = None
    sample: int | None = None  # The maximum number of queries, drawn with a fixed seed.
    damage: str | None = None  # The name of an augmentation.
    compare_cleaning: bool = False
    hotels_50k: bool = False
    encoding: str | None = None  # Of `hotels` and `truth`. UTF-8 by default.
    layout: Layout | None = None  # Of `gallery` and `queries`. Detected by default.


class Evaluation(Record, frozen=True):
    protocol: str
    damage: str | None
    rank_all: bool
    galleries: dict[str, Metrics]  # By "gallery", or by "cleaned" and "uncleaned".


def evaluate(
    plan: Plan, out: Path | None = None, *, jobs: int | None = None, stages: ProgressFactory = hide_progress
) -> Evaluation:
    """Run `plan`. The new directory `out` gets the metrics as JSON, each query's outcome, and the top-K curve."""
    _validate_plan(plan, out)
    queries = _load_held_out_queries(plan, plan.queries) if plan.queries else []
    if out:
        create_output_directory(out, plan.gallery, plan.queries)
    with TemporaryDirectory(prefix="roomtrace-", ignore_cleanup_errors=True) as temporary_directory:
        stage_runner = StageRunner(jobs, stages)
        indexes = _open_indexes(plan, Path(temporary_directory), stage_runner)
        outcomes = _run_queries(plan, queries, indexes, stage_runner)
        metrics = {name: Metrics.from_outcomes(index, outcomes[name]) for name, index in indexes.items()}
        if out and plan.hotels_50k:
            for position, (name, index) in enumerate(indexes.items()):
                path = out / (f"hotels-50k-{name}.csv" if position else "hotels-50k.csv")
                metrics[name] = replace(metrics[name], picture_top_k=write_scorer_csv(path, index, outcomes[name]))
    protocol = "held-out queries" if plan.queries else "leave-one-out"
    evaluation = Evaluation(protocol, plan.damage, plan.settings.query.rank_all, metrics)
    if out:
        _write_outputs(out, evaluation, outcomes)
    return evaluation


def _validate_plan(plan: Plan, output_directory: Path | None) -> None:
    index, masks = plan.settings.index, plan.settings.masks
    errors = {
        "Give a GALLERY, or its index with --index.": not plan.gallery and not index,
        f"{plan.gallery} is an index. Put --index before it.": plan.gallery
        and (plan.gallery / MANIFEST_FILENAME).is_file(),
        "--truth, --masks and --hotels-50k need --queries.": not plan.queries
        and (plan.truth or masks or plan.hotels_50k),
        "--hotels-50k writes a file: give --out.": plan.hotels_50k and not output_directory,
        "--compare-cleaning builds two indexes of a GALLERY: leave out --index.": plan.compare_cleaning and index,
        "An index has its own list of hotels: leave out --hotels.": plan.hotels and index,
        "--damage moves a picture under its mask: leave out one of --damage and --masks.": plan.damage and masks,
        f"damage={plan.damage} is unknown; expected one of {', '.join(AUGMENTATIONS)}.": plan.damage
        and plan.damage not in AUGMENTATIONS,
        f"sample={plan.sample} is invalid; expected 1 or more.": plan.sample is not None and plan.sample < 1,
    }
    for message, applies in errors.items():
        if applies:
            raise RoomtraceError(message)


def _load_held_out_queries(plan: Plan, directory: Path) -> list[LabelledQuery]:
    labels = read_labels(directory, plan.truth, plan.encoding) if plan.truth else scan_labels(directory, plan.layout)
    queries = load_queries(directory, labels, Path(plan.settings.masks) if plan.settings.masks else None)
    return [queries[index] for index in _sample_indices(len(queries), plan.sample)]


def _load_leave_one_out_queries(plan: Plan, index: Index) -> list[LabelledQuery]:
    gallery = index.gallery
    if gallery.metric is not None:  # The photographs that it was fitted on would overstate its accuracy.
        gallery = gallery.select_rows(find_held_out_hotels(gallery)[gallery.hotel_indices])
    rows = gallery.active_rows[_sample_indices(len(gallery.active_rows), plan.sample or LEAVE_ONE_OUT_SAMPLE_SIZE)]
    return load_gallery_queries(index, rows.tolist(), plan.gallery)


def _sample_indices(count: int, max_count: int | None) -> list[int]:
    return sorted(np.random.default_rng(0).permutation(count)[:max_count].tolist())


def _open_indexes(plan: Plan, temporary_directory: Path, stages: StageRunner) -> dict[str, Index]:
    """Return the index of `plan`, or build one or two in `temporary_directory`."""
    settings = plan.settings
    if settings.index and (index := Analyst(settings).index):
        return {"gallery": index}
    model, options = Path(settings.model) if settings.model else None, dict(settings.options)
    if plan.compare_cleaning:
        method_name = MethodSpec.resolve_method(settings.method, options, model, download=True).name
        options |= get_methods()[method_name].room_filter_options
    assert plan.gallery
    indexes = {}
    for name in ("cleaned", "uncleaned") if plan.compare_cleaning else ("gallery",):
        with stages.show_progress(f"Indexing ({name})") as progress:
            indexes[name] = build_index(
                plan.gallery,
                temporary_directory / name,
                method=settings.method,
                options=options,
                hotels=plan.hotels,
                encoding=plan.encoding,
                layout=plan.layout,
                model=model,
                keep_all=name == "uncleaned",
                jobs=stages.jobs,
                progress=progress,
            )
    return indexes


def _run_queries(
    plan: Plan, queries: Sequence[LabelledQuery], indexes: Mapping[str, Index], stages: StageRunner
) -> OutcomesByGallery:
    first_index = next(iter(indexes.values()))
    queries = queries or _load_leave_one_out_queries(plan, first_index)
    queries = [dataclasses.replace(query, augmentation=plan.damage) for query in queries]
    if plan.hotels_50k:
        check_scorer_inputs(first_index, queries)
    outcomes = {}
    for name, index in indexes.items():
        rank_all = plan.settings.query.rank_all
        runner = QueryRunner(index.path, index.digest, plan.gallery, rank_all, ranks_pictures=plan.hotels_50k)
        outcomes[name] = runner.run_queries(f"Ranking ({name})", queries, stages)
    # A hotel that cleaning emptied is a miss, so that both galleries answer the same queries.
    in_any_gallery = [any(outcome.in_gallery for outcome in row) for row in zip(*outcomes.values(), strict=True)]
    if not any(in_any_gallery):
        raise RoomtraceError(
            f"No query's hotel, such as {queries[0].hotel_id}, has another photograph in the gallery, copies aside. "
            "Give --queries of the gallery's hotels, under the same ids, or a gallery with several views of each."
        )
    return {
        name: [replace(outcome, in_gallery=flag) for outcome, flag in zip(column, in_any_gallery, strict=True)]
        for name, column in outcomes.items()
    }


def _write_outputs(output_directory: Path, evaluation: Evaluation, outcomes: OutcomesByGallery) -> None:
    from roomtrace.evaluation.plots import plot_top_k_curves  # Matplotlib is slow to import.

    write_json(output_directory / "evaluation.json", evaluation)
    rows = (
        (name, *(getattr(outcome, column) for column in QUERY_COLUMNS))
        for name in outcomes
        for outcome in outcomes[name]
    )
    write_csv(output_directory / "queries.csv", [("gallery", *QUERY_COLUMNS), *rows])
    hotel_count = max(metrics.hotels for metrics in evaluation.galleries.values())
    curves = {
        f"{evaluation.galleries[name].method}, {name}": compute_top_k_curve(
            [outcome.rank for outcome in column if outcome.in_gallery], min(hotel_count, MAX_RANK)
        )
        for name, column in outcomes.items()
    }
    plot_top_k_curves(output_directory / "top-k.png", curves, hotel_count)
