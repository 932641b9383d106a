"""Splitting a still picture that holds several photographs, or a panorama, into pictures of their own."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from roomtrace.picture import Picture
from roomtrace.preprocessing import panorama
from roomtrace.preprocessing.border_cropping import trim_missing_margins
from roomtrace.preprocessing.panel_detection import MIN_PANEL_PIXELS, WORKING_SIDE, detect_panels
from roomtrace.records.base import Area
from roomtrace.records.findings import SegmentKind

MIN_LONG_SIDE = 256  # Pixels at full size. Most smaller pictures are icons, and their panels would show too little.
AREA_TOLERANCE = 0.01
SCREENING_SCORE = -1.0  # A split that scores above it at low resolution is checked at `WORKING_SIDE`.

PictureLoader = Callable[[float], Picture]
"""Returns the whole picture with a short side of at least so many pixels, or at full size."""


class Split(NamedTuple):
    kind: SegmentKind
    pictures: list[Picture]


def split_picture(picture: Picture, load_picture: PictureLoader, full_width: int, side: int) -> Split | None:
    """Return the parts of `picture`, each with a short side of about `side` pixels, or None for a single photograph.

    `full_width` is the width of the file's picture, of which `picture` may be a reduced copy.
    """
    width, height = picture.image.size
    full_height = round(full_width * height / width)
    if max(full_width, full_height) < MIN_LONG_SIDE or min(width, height) < MIN_PANEL_PIXELS:
        return None
    if trim_missing_margins(picture) is None:
        return None
    if full_width >= panorama.MIN_PANORAMA_WIDTH and panorama.is_equirectangular(picture.image):
        source = load_picture(side * panorama.VIEW_ASPECT_RATIO * math.pi / 2)
        return Split("panorama_view", panorama.project_views(source))
    kind: SegmentKind = "panel"
    areas = detect_panels(picture.image, SCREENING_SCORE) and detect_panels(load_picture(WORKING_SIDE).image)
    if not areas:
        kind, areas = "panorama_view", panorama.compute_window_areas(full_width, full_height)
    return Split(kind, _crop_areas(picture, load_picture, side, areas)) if areas else None


def select_part(picture: Picture, load_picture: PictureLoader, full_width: int, side: int, area: Area) -> Picture:
    """Return the part that `split_picture` gives for `area`, or else a plain crop of it."""
    split = split_picture(picture, load_picture, full_width, side)
    matches = (part for part in split.pictures if math.dist(part.area, area) < AREA_TOLERANCE) if split else ()
    return next(iter(matches), None) or _crop_areas(picture, load_picture, side, [area])[0]


def _crop_areas(picture: Picture, load_picture: PictureLoader, side: int, areas: Sequence[Area]) -> list[Picture]:
    width, height = picture.image.size
    smallest_side = min(min((right - left) * width, (bottom - top) * height) for left, top, right, bottom in areas)
    source = load_picture(side * min(width, height) / max(smallest_side, 1))
    return [source.crop(area) for area in areas]
