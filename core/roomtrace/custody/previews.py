"""Evidence pictures for exports. Pixels are painted out before any scaling or encoding."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from io import BytesIO
from pathlib import Path

from msgspec import Struct
from PIL import Image, ImageFilter

from roomtrace.analysis.analyst import Analyst
from roomtrace.custody.events import MASK_FILENAME, Mask
from roomtrace.custody.evidence_access import EvidenceAccess
from roomtrace.custody.log import CustodyLog
from roomtrace.custody.review_state import Review
from roomtrace.custody.run_masks import RunMasks
from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.method import Method
from roomtrace.picture import Picture
from roomtrace.preprocessing.redaction import redact_picture
from roomtrace.records.base import Area, unescape_surrogates
from roomtrace.records.evidence import Hashes
from roomtrace.records.items import Item
from roomtrace.records.provenance import ReportHeader
from roomtrace.records.settings import Settings
from roomtrace.utils.files import compute_sha256

ASPECT_RATIO_TOLERANCE = 0.01
REDACTION_COLOUR = (0, 0, 0)
BLEED_PIXELS = 3  # A decoder's downscaling filter spreads a covered pixel this far into its neighbours.


class _ItemFields(Struct, gc=False):
    hashes: Hashes | None
    mask_sha256: str | None = None
    group: str | None = None
    width: int | None = None
    height: int | None = None


class Previewer:
    """Renders previews with every mask painted out: the automatic one, the run's, and those of the review.

    A mask on one copy of a file also applies to its identical copies and, in a group with near-duplicates, to every
    member of the same shape, which may be a resized copy. A preview is withheld if a mask is unavailable.
    `masks_directory` and `index_directory` replace the paths that the report records.
    """

    def __init__(
        self,
        evidence: EvidenceAccess,
        log: CustodyLog,
        masks_directory: Path | None = None,
        index_directory: Path | None = None,
    ) -> None:
        self._evidence, self._log = evidence, log
        head = evidence.report.head
        if not any(evidence.locations):
            raise RoomtraceError(
                f"previews=True needs the evidence, which is not at {', '.join(head.run.sources[:3])}. "
                "Give its location with --evidence."
            )
        recorded_masks = head.run.settings.masks
        self._masks_directory = masks_directory or (
            Path(unescape_surrogates(recorded_masks)) if recorded_masks else None
        )
        self.method = self._load_method(index_directory)
        self._review, self._run_masks = Review.from_log(log), RunMasks(log)
        self._run_mask_hashes: dict[str, set[str]] = defaultdict(set)
        self._group_aspect_ratios: dict[str, dict[str, float]] = defaultdict(dict)  # By group id, then by SHA-256.
        groups = head.groups if isinstance(head, ReportHeader) else ()
        duplicate_group_ids = {group.id for group in groups if group.views < len(group.members)}
        for item in evidence.report.iter_as(_ItemFields):  # A continued case has masks that its settings do not name.
            if item.hashes and item.mask_sha256:
                self._run_mask_hashes[item.hashes.sha256].add(item.mask_sha256)
            if item.hashes and item.width and item.height and item.group and item.group in duplicate_group_ids:
                self._group_aspect_ratios[item.group][item.hashes.sha256] = item.width / item.height

    def __call__(self, item: Item, time: float | None, side: int) -> Image.Image | None:
        if item.status not in ("room", "not_a_room") or item.hashes is None:
            return None
        aspect_ratios = self._group_aspect_ratios.get(item.group or "", {})
        sha256s = {item.hashes.sha256} | {
            sha256
            for sha256, aspect_ratio in aspect_ratios.items()
            if math.isclose(aspect_ratio, aspect_ratios.get(item.hashes.sha256, 0), rel_tol=ASPECT_RATIO_TOLERANCE)
        }
        return self._evidence.render_picture(
            item, time, side, lambda picture: redact_picture(self.method, picture, list(self._iter_masks(sha256s)))
        )

    def _load_method(self, index_directory: Path | None) -> Method:
        """Load the run's method, which computes the automatic mask: from its index, or else from installed files."""
        head = self._evidence.report.head
        if index_directory is None and head.index and Path(unescape_surrogates(head.index.path)).is_dir():
            index_directory = Path(unescape_surrogates(head.index.path))
        if index_directory:
            return Analyst(Settings(index=str(index_directory), method=head.method.name)).method
        try:
            settings = Settings(method=head.method.name, options=head.method.options, model=head.run.settings.model)
            return Analyst(settings).method
        except RoomtraceError as error:
            raise RoomtraceError(
                f"previews=True needs method={head.method.name!r} to paint out its automatic mask. "
                f"Give the index with --index, or install the method's files: {error}"
            ) from error

    def _iter_masks(self, sha256s: set[str]) -> Iterator[bytes]:
        for mask_sha256 in set().union(*(self._run_mask_hashes.get(sha256, ()) for sha256 in sha256s)):
            yield self._run_masks.read_mask(mask_sha256) or self._read_mask_file(mask_sha256)
        # Replaced masks count too: a narrower mask for a later search is no consent to print what the first covered.
        for entry in self._log.entries:
            if isinstance(entry.event, Mask) and entry.event.picture in sha256s and entry.event.sha256:
                yield self._log.read_attachment(entry, MASK_FILENAME)
        for redaction in self._review.redactions:
            if redaction.event.picture in sha256s:
                yield self._review.read_redaction(redaction)

    def _read_mask_file(self, mask_sha256: str) -> bytes:
        """Read a run mask from the masks directory, since a version 1 custody log does not store it."""
        if path := self._mask_paths.get(mask_sha256):
            return path.read_bytes()
        raise Unreadable("its mask was not found; give the directory of the run's masks with --masks")

    @cached_property
    def _mask_paths(self) -> dict[str, Path]:
        paths = self._masks_directory.rglob("*.png", case_sensitive=False) if self._masks_directory else ()
        return {compute_sha256(path): path for path in paths if path.is_file()}


def apply_redaction(picture: Picture, redaction_png: bytes, area: Area) -> Image.Image:
    """Return the image of `picture` with an opaque fill outside `area` and where `redaction_png` is white."""
    with Image.open(BytesIO(redaction_png), formats=["PNG"]) as redaction:
        # Resampling floats keeps a covered pixel that 8-bit rounding would lose.
        coverage = redaction.convert("L").convert("F").resize(picture.image.size, Image.Resampling.BOX)
    mask = coverage.point(lambda value: value * 1e6).convert("L").point([0] + [255] * 255)
    image = Image.new("RGB", picture.image.size, REDACTION_COLOUR)
    left, top, right, bottom = (round(fraction * side) for fraction, side in zip(area, 2 * image.size, strict=True))
    image.paste(picture.image.crop((left, top, right, bottom)), (left, top))
    image.paste(REDACTION_COLOUR, mask=mask.filter(ImageFilter.MaxFilter(2 * BLEED_PIXELS + 1)))
    return image
