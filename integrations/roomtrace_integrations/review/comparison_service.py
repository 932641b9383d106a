"""Comparing an evidence picture with one reference photograph, point by point."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from roomtrace import RESULT_MEANINGS, PairResult, RoomtraceError
from roomtrace.custody import AutomaticComparison, ComparedReference, Comparison, LogEntry
from roomtrace_integrations.review import image_encoding
from roomtrace_integrations.review.analyst_provider import AnalystProvider
from roomtrace_integrations.review.evidence_store import EvidenceStore
from roomtrace_integrations.review.mask_service import MaskService
from roomtrace_integrations.review.photograph import Photograph
from roomtrace_integrations.review.reference_store import DISPLAY_SIDE, ReferenceStore
from roomtrace_integrations.review.requests import (
    ComparisonRequest,
    PictureRequest,
    ReferenceRequest,
    SaveComparisonRequest,
)
from roomtrace_integrations.review.review_store import ReviewStore

if TYPE_CHECKING:
    from roomtrace import Comparer, PreparedFile

EVIDENCE_CACHE_SIZE, REFERENCE_CACHE_SIZE = 4, 64  # Prepared pictures take about 3 MB each.


class ComparisonService:
    def __init__(
        self,
        store: ReviewStore,
        evidence: EvidenceStore,
        masks: MaskService,
        references: ReferenceStore,
        analysts: AnalystProvider,
    ) -> None:
        self._store, self._evidence, self._masks = store, evidence, masks
        self._references, self._analysts = references, analysts
        self._comparer: Comparer | None = None
        self._get_evidence_features = lru_cache(EVIDENCE_CACHE_SIZE)(self._prepare_evidence)
        self._get_reference_features = lru_cache(REFERENCE_CACHE_SIZE)(self._prepare_reference)
        self._get_reference_jpeg = lru_cache(1)(self._encode_reference)

    def describe_comparison(self, request: ComparisonRequest) -> dict[str, Any]:
        """Return the automatic result, with its meaning and the measured look-alike rate. Nothing is logged."""
        comparer, result = self._compare_pair(request)
        texts = {"meaning": RESULT_MEANINGS[result.result], "lookalike_note": comparer.matcher_used.lookalike_note}
        return asdict(result) | texts

    def save_comparison(self, request: SaveComparisonRequest) -> LogEntry[Comparison]:
        """Log a snapshot. The automatic result is computed here, so that a request cannot claim one."""
        picture = self._evidence.get_picture(request)
        picture.get_segment(request.segment)
        photograph = self._references.get_photograph(ReferenceRequest(request.reference))
        jpeg, (width, height) = self._get_reference_jpeg(photograph)
        reference = ComparedReference(
            photograph.kind,
            photograph.sha256,
            photograph.path,
            photograph.directory,
            width,
            height,
            request.reference_rotation,
        )
        try:
            comparer, result = self._compare_pair(request)
            automatic = AutomaticComparison(
                result.result,
                result.mirrored,
                result.score,
                len(result.correspondences),
                comparer.matcher_used.lookalike_note,
                result.symmetric,
            )
        except RoomtraceError:  # The examiner can mark points without the model.
            automatic = None
        comparison = Comparison(
            picture.sha256,
            reference,
            request.hotel_id,
            request.pairs,
            request.conclusion.strip(),
            automatic,
            picture.time,
            request.segment,
            request.rotation,
            request.withdrawn,
        )
        should_attach = (
            not self._store.has_attachment(reference.attachment_name)
            and not photograph.sensitive
            and not (automatic and automatic.result == "identical")  # It would show the evidence unredacted.
            and (photograph.kind == "gallery" or request.reference_approved or not self._needs_approval(photograph))
        )
        attachments = {reference.attachment_name: jpeg} if should_attach else None
        return self._store.append_event(comparison, request.examiner, attachments)

    def _needs_approval(self, photograph: Photograph) -> bool:
        """Screen a visit photograph as `roomtrace compare` does. A gallery's are screened when they are indexed."""
        try:
            with self._acquire_comparer() as comparer:
                return self._get_reference_features(comparer, photograph).shows_person
        except RoomtraceError:
            return True

    @contextmanager
    def _acquire_comparer(self) -> Iterator[Comparer]:
        from roomtrace import Comparer  # It imports the robust estimator, which would delay the server's start.

        with self._analysts.acquire_analyst() as analyst:
            self._comparer = self._comparer or Comparer(analyst)
            yield self._comparer

    def _compare_pair(self, request: ComparisonRequest) -> tuple[Comparer, PairResult]:
        photograph = self._references.get_photograph(ReferenceRequest(request.reference))
        mask = self._masks.read_search_mask(self._evidence.get_picture(request))
        with self._acquire_comparer() as comparer:
            picture_request = PictureRequest(request.item, request.frame)
            questioned = self._get_evidence_features(comparer, picture_request, request.segment, mask)
            return comparer, comparer.compare_pair(questioned, self._get_reference_features(comparer, photograph))

    def _prepare_evidence(
        self, comparer: Comparer, request: PictureRequest, segment_index: int | None, mask: bytes | None
    ) -> PreparedFile:
        picture = self._evidence.get_picture(request)
        segment = picture.get_segment(segment_index)
        with self._evidence.open_item(picture.item) as content:
            return comparer.prepare_content(
                content, mask, frame_time=picture.time, area=segment.area if segment else None
            )

    def _prepare_reference(self, comparer: Comparer, photograph: Photograph) -> PreparedFile:
        return comparer.prepare_image(self._references.decode_photograph(photograph, DISPLAY_SIDE))

    def _encode_reference(self, photograph: Photograph) -> tuple[bytes, tuple[int, int]]:
        """Return the JPEG for the chart, with no side over `DISPLAY_SIDE`, and its size."""
        image = self._references.decode_photograph(photograph, DISPLAY_SIDE)
        image.thumbnail((DISPLAY_SIDE, DISPLAY_SIDE))
        return image_encoding.encode_jpeg(image), image.size
