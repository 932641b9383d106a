"""PDF documents, through PDFium: the images on each page, attachments, and carved pictures that no page shows."""

import hashlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from typing import IO, Any

import pypdfium2 as pdfium

from roomtrace import Container, Content, Member, Origin, Unreadable
from roomtrace_plugins.decoders.limits import check_size
from roomtrace_plugins.sources.embedded.carver import MIN_SIDE_PIXELS, carve_pictures, open_carved
from roomtrace_plugins.sources.streams import open_stream, slice_stream

NATIVE_SUFFIXES = {"DCTDecode": ".jpg", "DCT": ".jpg", "JPXDecode": ".jp2"}  # Filters whose data is a picture file.
BMP_HEADER_BYTES = {"1": 62, "RGB": 54}
MAX_LISTED_PAGES = 10
FINGERPRINT_BYTES = 1 << 16

_pdfium_lock = threading.RLock()  # PDFium is not thread-safe, even across documents.


@dataclass
class _Image:
    """A distinct image, with the pages that show it."""

    page_numbers: list[int]
    number: int  # Among the images of its first page, from 1.
    suffix: str
    size: int

    def build_member(self) -> Member:
        page_number, *other_pages = self.page_numbers
        location = f"page {page_number}, image {self.number}"
        if self.suffix == ".bmp":
            location += ", decoded to BMP"
        if other_pages:
            location += f"; also on page {', '.join(map(str, other_pages[:MAX_LISTED_PAGES]))}"
            location += f" and {more_count} more" if (more_count := len(other_pages[MAX_LISTED_PAGES:])) else ""
        path = f"page{page_number}/image{self.number}{self.suffix}"
        return Member(path, f"image.{page_number}.{self.number}", self.size, Origin(location=location))


class PdfDocument(Container):
    """A member's key is `image.page.number`, `attachment.index` or a `CarvedPicture.key`.

    A JPEG or JPEG 2000 image is its stored bytes. Any other image is decoded to an uncompressed BMP, whose bytes do not
    depend on a compressor's version.
    """

    format = "pdf"

    def __init__(self, content: Content) -> None:
        self._read_at, self._size = slice_stream(content.stream, content.size), content.size
        self._page: tuple[int, Any, list[Any]] | None = None  # The open page's number, the page, and its images.

    def members(self) -> Iterator[Member]:
        members: list[Member] = []
        fingerprints: set[bytes] = set()
        error = None
        with _pdfium_lock:
            try:
                damaged_pages = self._list_images(members, fingerprints)
                self._list_attachments(members, fingerprints)
                if damaged_pages:
                    error = Unreadable(
                        f"is a PDF document with pages that cannot be read: {len(damaged_pages)}, from page "
                        f"{damaged_pages[0]}. Look for a complete copy"
                    )
            except Unreadable as open_error:
                error = open_error
        yield from members
        # Annotations, patterns, earlier revisions and damaged pages hold images that no page lists.
        for picture in carve_pictures(self._read_at, 0, self._size):
            if (
                _compute_fingerprint(open_carved(self._read_at, picture.key).read(FINGERPRINT_BYTES))
                not in fingerprints
            ):
                yield picture.build_member()
        if error:
            raise error

    def open(self, key: str) -> IO[bytes]:
        kind, *numbers = key.split(".")
        with _pdfium_lock:
            try:
                if kind == "image":
                    return BytesIO(_extract_image(self._load_images(int(numbers[0]))[int(numbers[1]) - 1]))
                if kind == "attachment":
                    return BytesIO(self._document.get_attachment(int(numbers[0])).get_data())
            except (pdfium.PdfiumError, IndexError, UnicodeError) as error:
                raise Unreadable(f"is an {kind} in a PDF document that cannot be decoded") from error
        return open_carved(self._read_at, key)

    def close(self) -> None:
        with _pdfium_lock:
            self._page = None
            if document := vars(self).pop("_document", None):
                document.close()

    @cached_property
    def _document(self) -> Any:
        try:
            return pdfium.PdfDocument(open_stream(self._read_at, self._size))
        except pdfium.PdfiumError as error:
            if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
                raise Unreadable(
                    "is an encrypted PDF document. Decrypt it with its password and run again on the result",
                    format_name="encrypted PDF document",
                ) from error
            raise Unreadable("is a damaged PDF document, so it was only carved. Look for a complete copy") from error

    def _load_images(self, page_number: int) -> list[Any]:
        """Return the images of a page in drawing order, those in form XObjects included."""
        if self._page is None or self._page[0] != page_number:
            if self._page:
                self._page[1].close()
                self._page = None
            page = self._document[page_number - 1]
            self._page = page_number, page, list(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
        return self._page[2]

    def _list_images(self, members: list[Member], fingerprints: set[bytes]) -> list[int]:
        """Add each distinct image to `members` and `fingerprints`. Return the numbers of the pages that fail."""
        images: dict[bytes, _Image] = {}
        damaged_pages = []
        for page_number in range(1, len(self._document) + 1):
            try:
                for number, image in enumerate(self._load_images(page_number), 1):
                    if min(image.get_px_size()) < MIN_SIDE_PIXELS:
                        continue
                    digest = hashlib.sha256(image.get_data()).digest()
                    if known_image := images.get(digest):
                        if known_image.page_numbers[-1] != page_number:
                            known_image.page_numbers.append(page_number)
                    elif suffix := _get_native_suffix(image):
                        data = bytes(image.get_data(decode_simple=True))
                        fingerprints.update(_list_fingerprints(data))
                        images[digest] = _Image([page_number], number, suffix, len(data))
                    else:
                        images[digest] = _Image([page_number], number, ".bmp", _compute_bmp_size(image))
            except pdfium.PdfiumError, UnicodeError:  # A filter's name may be invalid.
                damaged_pages.append(page_number)
        members += (image.build_member() for image in images.values())
        return damaged_pages

    def _list_attachments(self, members: list[Member], fingerprints: set[bytes]) -> None:
        for index in range(self._document.count_attachments()):
            origin, key = Origin(location=f"attachment {index + 1}"), f"attachment.{index}"
            try:
                attachment = self._document.get_attachment(index)
                name, data = attachment.get_name().replace("\\", "/").rpartition("/")[2], bytes(attachment.get_data())
            except pdfium.PdfiumError, UnicodeError:
                reason = "is an attachment of a PDF document that cannot be read"
                members.append(Member(f"attachment{index + 1}", key, 0, origin, failure_reason=reason))
                continue
            fingerprints.update(_list_fingerprints(data))
            members.append(Member(f"attachment{index + 1}/{name or 'unnamed'}", key, len(data), origin))


def _list_fingerprints(data: bytes) -> Iterator[bytes]:
    """Yield a fingerprint of each picture that the carver would find again in `data`, if it is stored uncompressed."""
    for picture in carve_pictures(read_at := slice_stream(BytesIO(data), len(data)), 0, len(data)):
        yield _compute_fingerprint(open_carved(read_at, picture.key).read(FINGERPRINT_BYTES))


def _compute_fingerprint(head: bytes) -> bytes:
    return hashlib.sha256(head).digest()


def _get_native_suffix(image: Any) -> str | None:
    return next((NATIVE_SUFFIXES[name] for name in image.get_filters() if name in NATIVE_SUFFIXES), None)


def _get_bmp_mode(image: Any) -> str:
    """A bilevel scan stays bilevel: in RGB, a few dozen pages would exceed the expansion limit."""
    metadata = image.get_metadata()
    return "1" if metadata.bits_per_pixel == 1 and metadata.colorspace != pdfium.raw.FPDF_COLORSPACE_INDEXED else "RGB"


def _compute_bmp_size(image: Any) -> int:
    (width, height), mode = image.get_px_size(), _get_bmp_mode(image)
    row_bytes = 4 * -(-width * (1 if mode == "1" else 24) // 32)
    return int(BMP_HEADER_BYTES[mode] + row_bytes * height)


def _extract_image(image: Any) -> bytes:
    if _get_native_suffix(image):
        return bytes(image.get_data(decode_simple=True))
    check_size(*image.get_px_size())
    file = BytesIO()
    image.get_bitmap().to_pil().convert(_get_bmp_mode(image)).save(file, "BMP")
    return file.getvalue()
