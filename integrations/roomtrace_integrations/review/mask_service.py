"""Search masks, redactions for print, and the evidence as the page may display it."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from PIL import Image

from roomtrace import FULL_AREA, Report, RoomtraceError, SubjectIndex, compute_sha256
from roomtrace.custody import MASK_FILENAME, REDACTION_FILENAME, LogEntry, Mask, Redaction, RunMasks
from roomtrace_integrations.review import image_encoding
from roomtrace_integrations.review.analyst_provider import AnalystProvider
from roomtrace_integrations.review.evidence_store import EvidencePicture, EvidenceStore
from roomtrace_integrations.review.requests import (
    EvidenceRequest,
    PictureRequest,
    RedactionRequest,
    SaveMaskRequest,
    SaveRedactionRequest,
)
from roomtrace_integrations.review.review_store import ReviewStore

DISPLAY_SIDE, BLUR_DECODE_SIDE = 2000, 64


class MaskService:
    def __init__(
        self,
        report: Report,
        subjects: SubjectIndex,
        store: ReviewStore,
        evidence: EvidenceStore,
        analysts: AnalystProvider,
    ) -> None:
        self._subjects, self._store, self._evidence, self._analysts = subjects, store, evidence, analysts
        self._logged_masks = RunMasks(store.wait_for_log())
        self._mask_directory = report.head.run.settings.masks

    def render_evidence(self, request: EvidenceRequest) -> bytes:
        """Return a JPEG: blurred unless `revealed`, and with the examiner's masks painted in unless `unmasked`.

        Both happen here, so that the browser never holds a pixel that was not requested.
        """
        picture = self._evidence.get_picture(request)
        if not request.revealed:
            image = image_encoding.blur_image(self._evidence.decode_picture(picture, BLUR_DECODE_SIDE))
            return image_encoding.encode_jpeg(image)
        masks = [] if request.unmasked else self._load_display_masks(picture)
        image = self._evidence.decode_picture(picture, DISPLAY_SIDE)
        return image_encoding.encode_jpeg(image_encoding.paint_masks(image, masks))

    def is_masked(self, sha256: str) -> bool:
        """Return whether an examiner masked the file `sha256`, in review or for any copy in the run."""
        return bool(self._store.read_review().find_mask(sha256) or self._list_run_mask_hashes(sha256))

    def read_search_mask(self, picture: EvidencePicture) -> bytes | None:
        """Return the PNG that replaces the automatic mask in a search: the review's mask, or else the run's."""
        review = self._store.read_review()
        entry = review.find_mask(picture.sha256)
        return review.read_mask(entry) if entry else self.read_run_mask(picture.item.mask_sha256)

    def read_run_mask(self, mask_sha256: str | None) -> bytes | None:
        """Return a PNG that `match --masks` used. A version 1 log has no copy, so the directory is searched too."""
        if mask_sha256 is None:
            return None
        if png := self._logged_masks.read_mask(mask_sha256):
            return png
        path = self._mask_paths.get(mask_sha256)
        return path.read_bytes() if path and path.is_file() else None

    def render_mask(self, request: PictureRequest) -> bytes:
        """Return the area that a search would now ignore, as a PNG layer."""
        picture = self._evidence.get_picture(request)
        png = self.read_search_mask(picture)
        return _encode_union(picture, [image_encoding.decode_mask(png)] if png else self._detect_masks(picture))

    def save_mask(self, request: SaveMaskRequest) -> LogEntry[Mask]:
        picture = self._evidence.get_picture(request)
        if request.png is None:
            return self._store.append_event(Mask(picture.sha256, None, 0.0), request.examiner)
        png, fraction = image_encoding.encode_mask(_decode_layer(picture, request.png))
        event = Mask(picture.sha256, hashlib.sha256(png).hexdigest(), fraction)
        return self._store.append_event(event, request.examiner, {MASK_FILENAME: png})

    def render_redaction(self, request: RedactionRequest) -> bytes:
        """Return the approved redaction as a PNG layer, or else a proposal: the union of all masks."""
        picture, review = self._evidence.get_picture(request), self._store.read_review()
        if entry := review.find_redaction(picture.sha256, picture.time, picture.item.get_segment_area(request.segment)):
            return _encode_union(picture, [image_encoding.decode_mask(review.read_redaction(entry))])
        return _encode_union(picture, [*self._load_display_masks(picture), *self._detect_masks(picture)])

    def save_redaction(self, request: SaveRedactionRequest) -> LogEntry[Redaction]:
        """Log an approval to print, or its withdrawal.

        The examiner's masks are added to the redaction: what they cover was not displayed for approval.
        """
        picture = self._evidence.get_picture(request)
        picture.get_segment(request.segment)
        area = picture.item.get_segment_area(request.segment)
        if request.png is None:
            return self._store.append_event(Redaction(picture.sha256, None, 0.0, picture.time, area), request.examiner)
        layer = _decode_layer(picture, request.png)
        with self._store.lock:
            union = image_encoding.merge_masks([layer, *self._load_display_masks(picture)], layer.size)
            png, fraction = image_encoding.encode_mask(union, area or FULL_AREA)
            event = Redaction(picture.sha256, hashlib.sha256(png).hexdigest(), fraction, picture.time, area)
            return self._store.append_event(event, request.examiner, {REDACTION_FILENAME: png})

    def _load_display_masks(self, picture: EvidencePicture) -> list[Image.Image]:
        """Return the review's mask, or else the run's masks of all copies. Raises `RoomtraceError` if one is lost."""
        review = self._store.read_review()
        if entry := review.find_mask(picture.sha256):
            return [image_encoding.decode_mask(review.read_mask(entry))]
        pngs = [self.read_run_mask(mask_sha256) for mask_sha256 in self._list_run_mask_hashes(picture.sha256)]
        if None in pngs:
            raise RoomtraceError(
                f"The mask of {picture.item.path} is no longer in {self._mask_directory}. Put it back, or tick "
                '"Show under it" to see the whole picture and paint a new mask.'
            )
        return [image_encoding.decode_mask(png) for png in pngs if png]

    def _list_run_mask_hashes(self, sha256: str) -> list[str]:
        return [copy.mask_sha256 for copy in self._subjects.by_decision_key.get(sha256, ()) if copy.mask_sha256]

    def _detect_masks(self, picture: EvidencePicture) -> list[Image.Image]:
        """Return the automatic mask in a list, which is empty if the model or the evidence is unavailable."""
        with (
            suppress(RoomtraceError),
            self._analysts.acquire_analyst() as analyst,
            self._evidence.open_item(picture.item) as content,
        ):
            return [analyst.compute_automatic_mask(content, picture.time)]
        return []

    @cached_property
    def _mask_paths(self) -> dict[str, Path]:
        paths = Path(self._mask_directory).rglob("*.png", case_sensitive=False) if self._mask_directory else ()
        return {compute_sha256(path): path for path in paths}


def _encode_union(picture: EvidencePicture, masks: list[Image.Image]) -> bytes:
    size = image_encoding.scale_size(picture.size, image_encoding.MASK_SIDE)
    return image_encoding.encode_layer(image_encoding.merge_masks(masks, size))


def _decode_layer(picture: EvidencePicture, png: bytes) -> Image.Image:
    return image_encoding.decode_layer(png, picture.size[0] / picture.size[1])
