"""`index tune`: refit the metric and the lead thresholds on half of a gallery's hotels, and test them on the rest."""

from dataclasses import replace
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import numpy as np

from roomtrace.errors import RoomtraceError
from roomtrace.evaluation import whitening
from roomtrace.evaluation.metrics import Metrics
from roomtrace.evaluation.queries import LabelledQuery, load_gallery_queries
from roomtrace.evaluation.query_runner import CANDIDATE_COUNT, QueryRunner
from roomtrace.evaluation.stages import ProgressFactory, StageRunner, hide_progress
from roomtrace.evaluation.thresholds import MAX_FALSE_LEAD_RATES, MIN_ROOM_COUNT, fit_threshold
from roomtrace.evaluation.tuning_criteria import (
    Outcomes,
    check_joint_leads,
    check_metric,
    check_thresholds,
    select_independent,
)
from roomtrace.index.reader import Index
from roomtrace.index.update import commit_tuning
from roomtrace.records.base import Record
from roomtrace.records.provenance import Calibration
from roomtrace.retrieval.gallery import Gallery, Vectors

MAX_QUERY_COUNT = 1000  # Of each half.
MAX_QUERIES_PER_HOTEL = 4
AUGMENTATION_CYCLE = (None, "phone", "redacted")


class TuningDecision(Record, frozen=True):
    kept: bool
    reason: str
    measures: Metrics | None = None  # On the held-out hotels, with the refitted part applied.


class TuningResult(Record, frozen=True):
    """What `tune` measured and decided. The manifest holds it, if anything was kept."""

    before: Metrics
    metric: TuningDecision
    thresholds: TuningDecision


def tune(
    index: Path, *, gallery: Path | None = None, jobs: int | None = None, stages: ProgressFactory = hide_progress
) -> TuningResult:
    """Commit a new revision of `index` if that is better. `gallery` is its photographs' directory, if that has moved.

    Lead thresholds hold only for the metric that they were set under. So an index that gives leads gets a new metric
    only together with new thresholds.
    """
    opened = Index(index)
    if "vector" not in opened.gallery.blocks[0]:
        raise RoomtraceError(f"The {opened.method_spec.name} method of {index} has no vectors to tune.")
    tuner, calibration, threshold_decision = _Tuner(opened, gallery, StageRunner(jobs, stages)), None, None
    with TemporaryDirectory(prefix="roomtrace-", ignore_cleanup_errors=True) as temporary_directory:
        metric, runner, metric_decision = tuner.try_metric(Path(temporary_directory))
        if metric_decision.kept:
            calibration, threshold_decision = tuner.try_thresholds(runner)
            if not threshold_decision.kept and _has_thresholds(opened.method.calibration):
                reason = f"{metric_decision.reason}, but it would cost the index its leads: {threshold_decision.reason}"
                metric, metric_decision = None, TuningDecision(False, reason, metric_decision.measures)
    if threshold_decision is None or not metric_decision.kept:
        calibration, threshold_decision = tuner.try_thresholds(tuner.runner)
    result = TuningResult(Metrics.from_outcomes(opened, tuner.baseline), metric_decision, threshold_decision)
    if metric_decision.kept or threshold_decision.kept:
        commit_tuning(opened, metric, calibration, msgspec.json.decode(msgspec.json.encode(result)))
    return result


class _Tuner:
    """`runner` queries the index as it is, and `baseline` holds its outcomes on the held-out hotels."""

    def __init__(self, index: Index, gallery_directory: Path | None, stages: StageRunner) -> None:
        self._index, self._gallery_directory, self._stages = index, gallery_directory, stages
        is_held_out = whitening.find_held_out_hotels(index.gallery)[index.gallery.hotel_indices]
        self._training_gallery = index.gallery.select_rows(~is_held_out)
        self._queries = self._sample_queries(index.gallery.select_rows(is_held_out), MAX_QUERIES_PER_HOTEL)
        self.runner = QueryRunner(index.path, index.digest, gallery_directory, max_rank=CANDIDATE_COUNT)
        self.baseline = self.runner.run_queries("Measuring as it is", self._queries, stages)

    def try_metric(self, temporary_directory: Path) -> tuple[Vectors | None, QueryRunner, TuningDecision]:
        """Return the new metric if it is kept, a runner that applies it, and the decision."""
        method, gallery = self._index.method, self._index.gallery
        hotel_count = len({outcome.hotel_id for outcome in self.baseline if outcome.in_gallery})
        is_testable = hotel_count >= whitening.MIN_HOTEL_COUNT
        metric = whitening.fit_metric(self._training_gallery, method.duplicate) if is_testable else None
        if metric is None:
            reason = f"each half needs {whitening.MIN_HOTEL_COUNT} hotels with two different photographs"
            return None, self.runner, TuningDecision(False, reason)
        whitening.write_transformed_vectors(gallery, metric, temporary_directory)
        runner = replace(
            self.runner, transform_gallery=partial(whitening.load_transformed_gallery, temporary_directory)
        )
        outcomes = runner.run_queries("Measuring a new metric", self._queries, self._stages)
        is_kept, reason = check_metric(self.baseline, outcomes)
        is_safe, joint_reason = check_joint_leads(self.baseline, outcomes, method, gallery.active_hotel_count)
        if is_kept and not is_safe:
            is_kept, reason = False, f"{reason}, but {joint_reason}"
        decision = TuningDecision(is_kept, reason, Metrics.from_outcomes(self._index, outcomes))
        return metric if is_kept else None, runner, decision

    def try_thresholds(self, runner: QueryRunner) -> tuple[Calibration | None, TuningDecision]:
        """Return the new calibration for the metric of `runner` if it is kept, and the decision."""
        rooms = select_independent(self.baseline)
        if len(rooms) >= MIN_ROOM_COUNT:
            queries = self._sample_queries(self._training_gallery, 1)
            rooms = select_independent(runner.run_queries("Setting thresholds", queries, self._stages))
        if len(rooms) < MIN_ROOM_COUNT:
            reason = f"to bound false leads, each half needs rooms of {MIN_ROOM_COUNT} hotels, and one has {len(rooms)}"
            return None, TuningDecision(False, reason)
        standings = [outcome.absent_standing for outcome in rooms]
        strong, possible = (fit_threshold(standings, rate) for rate in MAX_FALSE_LEAD_RATES.values())
        hotel_count, old = self._index.gallery.active_hotel_count, self._index.method.calibration
        candidate = Calibration("", {}, hotel_count, hotel_count // 2, strong, possible)
        if old:
            candidate = msgspec.structs.replace(
                candidate, joint_strong=old.joint_strong, joint_possible=old.joint_possible
            )
        calibrated_runner = replace(runner, calibration=candidate)
        outcomes = calibrated_runner.run_queries("Measuring the thresholds", self._queries, self._stages)
        metrics = Metrics.from_outcomes(self._index, outcomes, calibrated=True)
        is_kept, reason = check_thresholds(self.baseline, outcomes, has_new_metric=runner is not self.runner)
        calibration = _add_measured_rates(candidate, metrics, select_independent(outcomes)) if is_kept else None
        return calibration, TuningDecision(is_kept, reason, metrics)

    def _sample_queries(self, gallery: Gallery, max_per_hotel: int) -> list[LabelledQuery]:
        """Return at most `MAX_QUERY_COUNT` photographs, from as many hotels as possible, two in three augmented."""
        rng = np.random.default_rng(0)
        hotels = rng.permutation(np.unique(gallery.hotel_indices[gallery.active_mask]))[:MAX_QUERY_COUNT]
        groups = [rng.permutation(gallery.get_hotel_rows(hotel)).tolist() for hotel in hotels[:, None]]
        rows = [group[index] for index in range(max_per_hotel) for group in groups if index < len(group)]
        queries = load_gallery_queries(self._index, rows[:MAX_QUERY_COUNT], self._gallery_directory)
        return [
            replace(query, augmentation=name) for query, name in zip(queries, cycle(AUGMENTATION_CYCLE), strict=False)
        ]


def _has_thresholds(calibration: Calibration | None) -> bool:
    return calibration is not None and (calibration.strong, calibration.possible) != (None, None)


def _add_measured_rates(calibration: Calibration, metrics: Metrics, rooms: Outcomes) -> Calibration:
    rates = {
        "right hotel first": metrics.hotel_top_k[1],
        "right hotel among the first 10": metrics.hotel_top_k[10],
        "strong leads that are right": metrics.leads["strong"].precision,
        "rooms of no gallery hotel given a strong lead": metrics.leads["strong"].false,
    }
    # Add-one smoothing, so that a report never predicts zero false leads.
    false_rates = {
        lead: (sum(room.absent_lead == lead for room in rooms) + 1) / (len(rooms) + 1) for lead in MAX_FALSE_LEAD_RATES
    }
    return msgspec.structs.replace(
        calibration,
        measured_on=(
            f"Photographs of {len(rooms):,} hotels of this gallery that were held out from tuning, two thirds of them "
            "with simulated damage. Real casework is harder."
        ),
        figures={name: round(100 * rate.value, 1) for name, rate in rates.items() if rate},
        false_strong_rate=false_rates["strong"],
        false_possible_rate=false_rates["possible"],
    )
