"""Comparison of two files in this process: their views are prepared once, and then matched pair by pair."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace
from PIL import Image, ImageChops

from roomtrace.analysis.analyst import Analyst
from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_main import restart_timeout
from roomtrace.matcher import Matcher
from roomtrace.picture import Picture
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.preprocessing.extraction import ExtractedViews, View, decode_frame, extract_views
from roomtrace.preprocessing.masks import apply_mask
from roomtrace.records.base import FULL_AREA, Area
from roomtrace.records.comparison import Correspondence, MatcherUsed, PairResult
from roomtrace.records.evidence import Content
from roomtrace.records.findings import Finding, Rotation
from roomtrace.utils.files import compute_sha256

COORDINATE_DIGITS = 4


class PreparedView(NamedTuple):
    """The matcher's features of one frame or panel, and where that lies in its file."""

    features: Any
    area: Area
    rotation: Rotation
    time: float | None

    def map_point(self, point: tuple[float, float]) -> tuple[float, float]:
        """Convert `point` from fractions of the upright view to fractions of the whole decoded picture."""
        x, y = point
        for _ in range(self.rotation // 90):
            x, y = y, 1 - x
        left, top, right, bottom = self.area
        return round(left + x * (right - left), COORDINATE_DIGITS), round(top + y * (bottom - top), COORDINATE_DIGITS)


@dataclass(frozen=True)
class PreparedFile:
    """A file that is ready for `Comparer.compare_pair`. It holds pixels, about 3 MB for each view: never store it."""

    views: Sequence[PreparedView]
    finding: Finding  # Without a ranking.
    width: int
    height: int
    shows_person: bool  # Or may show one: it was not screened, or not all of it.

    @property
    def rotation(self) -> Rotation:
        return self.finding.rotation


class Comparer:
    """Compares pictures with the installed matcher. Not thread-safe.

    The method of `analyst` finds people, borders, panels and the upright orientation, exactly as for `match`. `model`
    is the directory of the matcher's model, for a method that does not carry it. Raises `RoomtraceError` if the model
    is not on this machine.
    """

    def __init__(self, analyst: Analyst, model: Path | None = None) -> None:
        matcher_class: type[Matcher[Any]] | None = get_plugin_manager().hook.roomtrace_matcher()
        if matcher_class is None:
            raise RoomtraceError("No plugin offers a matcher. Reinstall Roomtrace.")
        self._analyst = analyst
        self.matcher = matcher_class(matcher_class.select_files(analyst.method_spec.files, model))

    @cached_property
    def matcher_used(self) -> MatcherUsed:
        matcher = self.matcher
        note = "Rooms that are furnished alike can be consistent with each other. " + (
            "How often has not been measured."
            if matcher.lookalike_rate is None
            else f"In a test on the units of one resort, {matcher.lookalike_rate:.0%} of photographs were consistent "
            "with a photograph of at least one other unit."
        )
        files = {name: compute_sha256(path) for name, path in matcher.files.items()}
        return MatcherUsed(
            matcher.name, matcher.explanation, files, matcher.measured_on, matcher.figures, matcher.lookalike_rate, note
        )

    def prepare_content(
        self, content: Content, mask: bytes | None = None, *, frame_time: float | None = None, area: Area | None = None
    ) -> PreparedFile:
        """Prepare every frame or panel of a file. Raises `Unreadable`.

        `mask` is the examiner's PNG, which replaces the detection of people. `frame_time` selects one frame of a
        video, and `area` one segment of a still picture.
        """
        extracted = extract_views(
            self._analyst.method, content, "evidence", mask=mask, force=True, frame_time=frame_time, segment_area=area
        )
        views = []
        for view in extracted.views:
            left, top, right, bottom = view.picture.area
            side = math.ceil(self.matcher.side / min(right - left, bottom - top))
            time = view.picture.time if frame_time is None else frame_time
            views.append(self._prepare_view(view, apply_mask(decode_frame(content, side, time), mask), time))
        return self._build_file(extracted, views)

    def prepare_image(self, image: Image.Image, mask: bytes | None = None) -> PreparedFile:
        """Prepare an sRGB `image` that is in memory. `mask` is as for `prepare_content`."""
        picture = apply_mask(Picture(image.convert("RGB")), mask)
        extracted = extract_views(self._analyst.method, Picture(picture.image), "evidence", mask=mask, force=True)
        return self._build_file(extracted, [self._prepare_view(view, picture, None) for view in extracted.views])

    def compare_pair(self, questioned: PreparedFile, reference: PreparedFile) -> PairResult:
        """Return the best result over all pairs of views of the two files."""
        results = (self._compare_views(*views) for views in product(questioned.views, reference.views))
        return max(results, key=lambda result: result.score)

    def _prepare_view(self, view: View, whole_picture: Picture, time: float | None) -> PreparedView:
        """Cut `view` from `whole_picture`, which has more pixels than the method needed; mask it and rotate it."""
        restart_timeout()
        picture, description = whole_picture.crop(view.picture.area), view.description
        mask = picture.mask or Image.new("L", picture.image.size)
        if description.ignored is not None and not picture.mask_given:
            detected = Image.fromarray(description.ignored).convert("L").resize(mask.size, Image.Resampling.NEAREST)
            mask = ImageChops.lighter(mask, detected)
        image, mask = (layer.rotate(-description.rotation, expand=True) for layer in (picture.image, mask))
        features = self.matcher.extract_features(Picture(image, mask))
        return PreparedView(features, picture.area, description.rotation, time)

    def _build_file(self, extracted: ExtractedViews, views: Sequence[PreparedView]) -> PreparedFile:
        finding, _ = self._analyst.rank_views(extracted, self._analyst.query, None)
        picture, description = extracted.views[0]
        is_screened = self._analyst.method.screens_people and not (picture.mask_given or description.not_a_room)
        is_whole = picture.area == FULL_AREA and views[0].time is None
        shows_person = description.person or not (is_screened and is_whole)
        return PreparedFile(views, finding, extracted.decoded.width, extracted.decoded.height, shows_person)

    def _compare_views(self, questioned: PreparedView, reference: PreparedView) -> PairResult:
        restart_timeout()
        result = self.matcher.compare_features(questioned.features, reference.features)
        correspondences = tuple(
            Correspondence(questioned.map_point(point.questioned), reference.map_point(point.reference))
            for point in result.correspondences
        )
        return replace(
            result, correspondences=correspondences, questioned_time=questioned.time, reference_time=reference.time
        )
