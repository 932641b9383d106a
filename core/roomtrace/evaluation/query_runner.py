"""Ranking each labelled query twice: with its hotel in the gallery, and with that hotel removed."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from PIL import Image

from roomtrace.analysis.analyst import Analyst
from roomtrace.analysis.lead_classification import RANKING_DEPTH
from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.evaluation import augmentation
from roomtrace.evaluation.duplicate_detection import DuplicateDetector
from roomtrace.evaluation.hotels50k import load_occlusion_mask, rank_pictures
from roomtrace.evaluation.metrics import Outcome
from roomtrace.evaluation.queries import LabelledQuery
from roomtrace.evaluation.stages import StageRunner
from roomtrace.index.reader import Index
from roomtrace.ingest.reader import Reader, open_path
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import ExtractedViews, decode_frame
from roomtrace.records.evidence import Content
from roomtrace.records.findings import Finding
from roomtrace.records.provenance import Calibration
from roomtrace.records.settings import Query, Settings
from roomtrace.retrieval.gallery import Gallery, Rows

CANDIDATE_COUNT = 100
MAX_RANK = 5000  # A query's hotel is not sought further down.
AUGMENTATION_SIDE = 336  # The simulated blur and noise are scaled for about this many pixels.
AUGMENTATIONS: dict[str, augmentation.Augmentation] = {
    "phone": augmentation.simulate_phone,
    "redacted": lambda image, rng: augmentation.add_redaction(augmentation.simulate_phone(image, rng), rng)[0],
    **augmentation.EXTRA_AUGMENTATIONS,
}


@dataclass(frozen=True)
class QueryRunner:
    """Runs queries against one revision of an index."""

    index_path: Path
    revision: str
    gallery_directory: Path | None = None  # If the photographs have moved.
    rank_all: bool = False
    max_rank: int = MAX_RANK
    ranks_pictures: bool = False  # Fill `Outcome.pictures`.
    # `index tune` tries an uncommitted metric and thresholds with these two.
    transform_gallery: Callable[[Gallery], Gallery] | None = None
    calibration: Calibration | None = None

    def run_queries(self, stage_name: str, queries: Sequence[LabelledQuery], stages: StageRunner) -> list[Outcome]:
        """Return the outcome of each of `queries`. One that cannot be read is a miss."""
        hotel_ids = {hotel.id for hotel in Index(self.index_path, self.revision, check=False).gallery.hotels}
        results = stages.run_stage(stage_name, partial(QueryWorker, self), QueryWorker.run_query, queries)
        if results and all(isinstance(result, Unreadable) for result in results):
            raise RoomtraceError(f"No query could be examined. The first is {queries[0].path}: {results[0]}.")
        return [
            Outcome(query.name, query.hotel_id, query.hotel_id in hotel_ids, not_ranked=str(result))
            if isinstance(result, Unreadable)
            else result
            for query, result in zip(queries, results, strict=True)
        ]


class QueryWorker:
    """The handler in a worker process."""

    def __init__(self, runner: QueryRunner) -> None:
        self._runner, self._query = runner, Query(CANDIDATE_COUNT, rank_all=runner.rank_all)
        self._analyst = analyst = Analyst(Settings(str(runner.index_path), runner.revision), check=False)
        assert analyst.index
        self._index, self._duplicates = analyst.index, DuplicateDetector(analyst.index, runner.gallery_directory)
        gallery = analyst.index.gallery
        self._gallery = runner.transform_gallery(gallery) if runner.transform_gallery else gallery
        self._hotel_indices = {hotel.id: index for index, hotel in enumerate(gallery.hotels)}
        analyst.method.calibration = runner.calibration or analyst.method.calibration

    def run_query(self, query: LabelledQuery) -> Outcome:
        hotel_index = self._hotel_indices.get(query.hotel_id)
        own_rows = (
            np.empty(0, np.intp) if hotel_index is None else self._gallery.get_hotel_rows(np.array([hotel_index]))
        )
        with open_path(query.path) as content:
            extracted, original = self._extract_views(content, query)
            sha256, vector = Reader.compute_hashes(content).sha256, extracted.views[0].description.codes.get("vector")
        copy_rows = self._duplicates.find_copies(own_rows, original, sha256, vector)
        outcome = Outcome(query.name, query.hotel_id, len(copy_rows) < len(own_rows), len(copy_rows))

        finding, decision = self._analyst.rank_views(extracted, self._query, self._exclude_rows(own_rows))
        if not finding.candidates:
            return replace(outcome, not_ranked=finding.reason or "no other hotel was ranked")
        scores = {candidate.hotel_id: candidate.score for candidate in finding.candidates[:RANKING_DEPTH]}
        outcome = replace(outcome, absent_lead=finding.lead, absent_standing=decision.standing, absent_scores=scores)
        if hotel_index is not None and outcome.in_gallery:
            gallery = self._exclude_rows(copy_rows)
            finding, _ = self._analyst.rank_views(extracted, self._query, gallery)
            rank = self._find_rank(query.hotel_id, finding, extracted, gallery)
            is_right = finding.lead_chain == gallery.hotels[hotel_index].chain if finding.lead_chain else rank == 1
            first_hotel = finding.candidates[0].hotel_id if finding.candidates else None
            outcome = replace(outcome, rank=rank, first_hotel=first_hotel, lead=finding.lead, right=is_right)
        if self._runner.ranks_pictures:
            return replace(outcome, pictures=rank_pictures(finding.candidates, self._index))
        return outcome

    def _extract_views(self, content: Content, query: LabelledQuery) -> tuple[ExtractedViews, Image.Image]:
        """Return the views of `query`, and its image before any augmentation."""
        if not query.augmentation:
            mask = query.mask or (load_occlusion_mask(content, query.occlusion_path) if query.occlusion_path else None)
            extracted = self._analyst.extract_views(content, self._query, mask)
            return extracted, extracted.decoded.pictures[0].image
        original = decode_frame(content, AUGMENTATION_SIDE, None).image
        augmented = AUGMENTATIONS[query.augmentation](original, np.random.default_rng(zlib.crc32(query.name.encode())))
        return self._analyst.extract_views(Picture(augmented), self._query), original

    def _exclude_rows(self, rows: Rows) -> Gallery:
        is_kept = np.ones_like(self._gallery.active_mask)
        is_kept[rows] = False
        return self._gallery.select_rows(is_kept) if len(rows) else self._gallery

    def _find_rank(self, hotel_id: str, finding: Finding, extracted: ExtractedViews, gallery: Gallery) -> int | None:
        """The first 100 ranks are those of `match --top 100`. A deeper search supplies only the later ones."""
        order = [candidate.hotel_id for candidate in finding.candidates]
        if hotel_id not in order and self._runner.max_rank > CANDIDATE_COUNT:
            deeper, _ = self._analyst.rank_views(extracted, replace(self._query, top=self._runner.max_rank), gallery)
            order = list(dict.fromkeys([*order, *(candidate.hotel_id for candidate in deeper.candidates)]))
        return order.index(hotel_id) + 1 if hotel_id in order else None
