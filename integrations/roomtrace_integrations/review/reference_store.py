"""Reference photographs of the gallery and of visits, each at the best size that is still available."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from roomtrace import (
    Content,
    Index,
    Reference,
    Report,
    RoomtraceError,
    SubjectIndex,
    compute_sha256,
    decode_frame,
    open_path,
    unescape_surrogates,
)
from roomtrace.custody import Comparison, LogEntry
from roomtrace_integrations.review import image_encoding
from roomtrace_integrations.review.photograph import THUMBNAIL_SIDE, Photograph
from roomtrace_integrations.review.requests import (
    EmptyRequest,
    HotelRequest,
    NotFoundError,
    ReferenceRequest,
    VisitRequest,
)
from roomtrace_integrations.review.review_store import ReviewStore
from roomtrace_integrations.review.visit_store import Visit, VisitStore, list_visit_files

DISPLAY_SIDE = 2000
MAX_HOTEL_PHOTOGRAPHS = 200
RELOCATION_ADVICE = "Start the review again with --gallery DIR."


class ReferenceStore:
    def __init__(
        self,
        report: Report,
        subjects: SubjectIndex,
        store: ReviewStore,
        index: Index | None,
        gallery_directory: Path | None,
        visit_directory: Path | None,
    ) -> None:
        if gallery_directory and not gallery_directory.is_dir():
            raise RoomtraceError(
                f"--gallery {gallery_directory} is not a directory. Give the one that the index was built from."
            )
        if visit_directory:
            list_visit_files(visit_directory)
        self._report, self._store, self._index = report, store, index
        self._gallery_directory, self._visit_directory = gallery_directory, visit_directory
        self._visits = VisitStore(subjects.by_decision_key)
        self._hotels = index.gallery.hotels if index else ()
        self.cautions: list[str] = []
        recorded = dict.fromkeys(index.manifest.galleries) if index and not gallery_directory else {}
        if missing := [path for path in recorded if not Path(unescape_surrogates(path)).is_dir()]:
            self.cautions.append(
                f"The gallery is no longer at {', '.join(missing)}, so thumbnails are shown. {RELOCATION_ADVICE}"
            )

    def list_chains(self) -> list[str]:
        return sorted({hotel.chain for hotel in self._hotels if hotel.chain})

    def list_photographs(self, request: HotelRequest) -> list[Photograph]:
        """Return the cited photographs of a hotel, then its others."""
        hashes = [sha256 for sha256 in request.cited.split(",") if sha256]
        if self._index and request.hotel_id in self._hotel_indices:
            rows = self._index.gallery.get_hotel_rows(np.array([self._hotel_indices[request.hotel_id]]))
            hashes += [sha256 for sha256, _ in self._index.get_hashes_and_areas(rows[:MAX_HOTEL_PHOTOGRAPHS])]
        return [photograph for sha256 in dict.fromkeys(hashes) if (photograph := self._find_gallery_photograph(sha256))]

    def open_visit(self, request: VisitRequest) -> Visit:
        """List a directory as typed or pasted: Windows' "Copy as path" adds quotation marks."""
        directory = Path(request.directory.strip().strip('"'))
        visit = self._visits.open_directory(directory)
        self._visit_directory = directory
        return visit

    def get_last_visit(self, request: EmptyRequest) -> Visit:
        """List the directory that was opened last or was given with `--visit`, if there is one."""
        return self._visits.open_directory(self._visit_directory) if self._visit_directory else Visit([], [])

    def get_photograph(self, request: ReferenceRequest) -> Photograph:
        """Return a photograph of the gallery, of a visit or of a logged comparison, or raise `NotFoundError`."""
        sha256 = request.sha256
        if visit_file := self._visits.files.get(sha256):
            return visit_file.photograph
        if photograph := self._find_gallery_photograph(sha256):
            return photograph
        if entry := self._find_comparison(sha256):
            logged = entry.event.reference
            is_sensitive = not self._store.has_attachment(logged.attachment_name)
            return Photograph(sha256, logged.kind, logged.path, is_sensitive, logged.directory, logged.rotation)
        raise NotFoundError(f"Neither the index nor a visit has the photograph {sha256}.")

    def render_photograph(self, request: ReferenceRequest) -> bytes:
        """Return a JPEG, which is blurred if the photograph is sensitive and not `revealed`."""
        photograph = self.get_photograph(request)
        if request.small and (thumbnail := self._read_thumbnail(request.sha256)):
            return thumbnail
        is_blurred = photograph.sensitive and not request.revealed
        image = self.decode_photograph(photograph, THUMBNAIL_SIDE if request.small or is_blurred else DISPLAY_SIDE)
        return image_encoding.encode_jpeg(image_encoding.blur_image(image) if is_blurred else image)

    def decode_photograph(self, photograph: Photograph, side: int) -> Image.Image:
        """Decode the original file at a short side of about `side`, or else the copy in the custody log."""
        try:
            with self._open_original(photograph) as content:
                return decode_frame(content, side, None).image
        except NotFoundError:
            entry = self._find_comparison(photograph.sha256)
            if entry and (jpeg := self._store.read_review().read_reference(entry)):
                return Image.open(BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
            raise

    def collect_uncited_thumbnails(self, hashes: Iterable[str]) -> dict[str, bytes]:
        """Return, by file name, the thumbnails that the report lacks, so that exports can show a searched hotel."""
        uncited = (sha256 for sha256 in hashes if sha256 not in self._report.head.references)
        return {f"{sha256}.jpg": thumbnail for sha256 in uncited if (thumbnail := self._read_thumbnail(sha256))}

    @contextmanager
    def _open_original(self, photograph: Photograph) -> Iterator[Content]:
        for path in self._list_original_paths(photograph):
            if path.is_file() and compute_sha256(path) == photograph.sha256:
                with open_path(path) as content:
                    yield content
                return
        advice = RELOCATION_ADVICE if photograph.kind == "gallery" else "Open the visit's directory again."
        raise NotFoundError(f"The photograph {photograph.path} has moved or changed. {advice}")

    def _list_original_paths(self, photograph: Photograph) -> Iterator[Path]:
        # A directory that a log names is not read unasked: logs travel, and it could be a network share.
        if visit_file := self._visits.files.get(photograph.sha256):
            yield visit_file.path
        if self._gallery_directory:
            yield self._gallery_directory / unescape_surrogates(photograph.path)
        if self._index and (row := self._index.find_row(photograph.sha256)) is not None:
            yield self._index.get_photograph_path(row)

    def _find_gallery_photograph(self, sha256: str) -> Photograph | None:
        """Only a photograph that was screened for people, or whose owner asked for thumbnails, has a thumbnail."""
        reference: Reference | None
        if self._index and (row := self._index.find_row(sha256)) is not None:
            reference, allows_thumbnail = self._index.get_reference(row), True
        else:
            reference, allows_thumbnail = self._report.head.references.get(sha256), self._report.thumbnails_allowed
        if reference is None:
            return None
        is_sensitive = not (reference.thumbnail and allows_thumbnail)
        return Photograph(sha256, "gallery", reference.path, is_sensitive, None, reference.rotation, reference.palette)

    def _find_comparison(self, sha256: str) -> LogEntry[Comparison] | None:
        comparisons = self._store.read_review().comparisons
        return next((entry for entry in comparisons if entry.event.reference.sha256 == sha256), None)

    def _read_thumbnail(self, sha256: str) -> bytes | None:
        if visit_file := self._visits.files.get(sha256):
            return visit_file.thumbnail
        row = self._index.find_row(sha256) if self._index else None
        return (
            self._index.get_thumbnail(row) if self._index and row is not None else self._report.read_thumbnail(sha256)
        )

    @cached_property
    def _hotel_indices(self) -> dict[str, int]:
        return {hotel.id: index for index, hotel in enumerate(self._hotels)}
