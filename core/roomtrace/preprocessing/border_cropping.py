"""Detection of the photograph in a picture that has bars, or a whole screen, around it.

The picture is cut recursively along its uniform rows and columns: the XY-cut of page layout analysis. Bare walls are
uniform too, so a box counts as a photograph only if its sides are sharp, straight edges.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace.picture import MASK_FILL, Picture
from roomtrace.records.base import Area

GreyPixels = NDArray[np.float32]

MAX_WORKING_SIDE = 640  # Larger pictures are reduced for the search.
# Mean absolute deviations up to which a line is uniform, in grey levels: from exact to faintly patterned.
DEVIATION_TOLERANCES = (0.7, 2, 4, 6, 9)
MIN_BOX_SIDE = 24
MIN_BOX_FRACTION = 0.03  # Of the picture's pixels.
MIN_PRESENT_FRACTION = 0.4  # In the strip that a truncated file leaves, any door frame looks like an edge or a seam.
MIN_FRACTION_OF_PRESENT_PART = 0.2  # In the top of a room alone, a cabinet on a bare wall looks like a photograph.
MIN_EDGE_STEP = 8  # Grey levels.
MIN_SHARPNESS = 0.55  # The fraction of a side that must be an edge.
MAX_VIEW_COUNT = 3


class PixelBox(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def pixel_count(self) -> int:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def crop_array[Scalar: np.generic](self, pixels: NDArray[Scalar]) -> NDArray[Scalar]:
        return pixels[self.top : self.bottom, self.left : self.right]

    def slice_along(self, is_vertical: bool, start: int, end: int) -> PixelBox:
        """Return this box's columns from `start` to `end` if `is_vertical`, else its rows."""
        if is_vertical:
            return self._replace(left=self.left + start, right=self.left + end)
        return self._replace(top=self.top + start, bottom=self.top + end)

    def has_overlap(self, other: PixelBox) -> bool:
        corners = *map(max, self[:2], other[:2], strict=True), *map(min, self[2:], other[2:], strict=True)
        return PixelBox(*corners).pixel_count > 0

    def to_area(self, width: int, height: int) -> Area:
        return self.left / width, self.top / height, self.right / width, self.bottom / height


def crop_borders(picture: Picture) -> Sequence[Picture]:
    """Return the crops of `picture` to try, best first. Callers use the first that shows a room, or else the last."""
    present_part = trim_missing_margins(picture)
    if present_part is picture:
        return _find_crops(picture)
    if present_part is None:
        return (picture,)
    min_pixel_count = MIN_FRACTION_OF_PRESENT_PART * math.prod(present_part.image.size)
    crops = (crop for crop in _find_crops(present_part) if math.prod(crop.image.size) >= min_pixel_count)
    return [picture if crop is present_part else crop for crop in crops] or [picture]


def trim_missing_margins(picture: Picture) -> Picture | None:
    """Return `picture` without its missing or transparent margins, or None if too little is left to analyse its layout.

    The missing rows of a truncated file are uniform and have a sharp edge, so they would pass for a background.
    """
    if picture.mask is None:
        return picture
    is_present = (np.asarray(picture.mask) == 0) | (np.asarray(picture.image) != MASK_FILL).any(axis=2)
    box = PixelBox(*Image.fromarray(is_present).getbbox() or (0, 0, 0, 0))
    if box.pixel_count < MIN_PRESENT_FRACTION * is_present.size:
        return None
    return picture if box.pixel_count == is_present.size else picture.crop(box.to_area(*picture.image.size))


def _find_crops(picture: Picture) -> Sequence[Picture]:
    if not _has_uniform_margin(picture.image):
        return (picture,)
    image = picture.image.convert("L")
    grey = np.asarray(image.reduce(-(-max(image.size) // MAX_WORKING_SIDE)), np.float32)
    boxes = _find_photograph_boxes(grey)
    crops = [picture.crop(box.to_area(*grey.shape[::-1])) for box in boxes]
    if len(boxes) != 1 or not _has_uniform_surround(grey, boxes[0]):
        return [*crops, picture]
    return crops


def find_runs(flags: NDArray[np.bool_]) -> list[list[int]]:
    """Return the start and end index of each run of true values in `flags`."""
    padded = np.zeros(len(flags) + 2, np.bool_)  # Several times faster than `np.diff` with `prepend`.
    padded[1:-1] = flags
    runs: list[list[int]] = (padded[1:] != padded[:-1]).nonzero()[0].reshape(-1, 2).tolist()
    return runs


def compute_row_deviations(grey: GreyPixels) -> GreyPixels:
    """Return the mean absolute deviation of each row of `grey`."""
    corner_width = grey.shape[1] // 16  # Chat bubbles and photographs have rounded corners.
    middle = grey[:, corner_width : grey.shape[1] - corner_width]
    return np.asarray(np.abs(middle - middle.mean(axis=1, keepdims=True)).mean(axis=1))


def is_graphic(grey: GreyPixels) -> bool:
    """Return whether `grey` is mostly one level, or made of flat shapes, as text and drawings are."""
    return _compute_mode_fraction(grey) > 0.6 or bool((grey[1:, 1:] == grey[:-1, :-1]).mean() > 0.75)


def _has_uniform_margin(image: Image.Image) -> bool:
    """Return whether any line near the border is uniform: a quick test that nearly every photograph fails."""
    sample = np.asarray(image.resize((48, 48), Image.Resampling.NEAREST).getchannel("G"))
    lines = np.sort([*sample[:4], *sample[-4:], sample[:, 0], sample[:, -1]])
    return bool((lines[:, -4] - lines[:, 3]).min() <= 2)


def _find_photograph_boxes(grey: GreyPixels) -> list[PixelBox]:
    """Return the largest boxes that are photographs. Of overlapping boxes, the one with the best score is kept."""
    full_box = PixelBox(0, 0, *grey.shape[::-1])
    leaves = _find_leaves(grey, full_box) - {full_box}
    boxes: list[PixelBox] = []
    for score, box in sorted((_score_box(grey, leaf) for leaf in leaves), reverse=True):
        if score and not any(map(box.has_overlap, boxes)):
            boxes.append(box)
    return sorted(boxes, key=lambda box: -box.pixel_count)[:MAX_VIEW_COUNT]


def _find_leaves(grey: GreyPixels, root: PixelBox) -> set[PixelBox]:
    """Return the leaves of the XY-cuts of `root` at every tolerance."""

    @cache  # The cuts at different tolerances meet mostly the same boxes.
    def compute_deviations(box: PixelBox, is_vertical: bool) -> GreyPixels:
        return compute_row_deviations(box.crop_array(grey).T if is_vertical else box.crop_array(grey))

    def split_box(box: PixelBox, tolerance: float) -> Iterator[PixelBox]:
        if (
            min(box.right - box.left, box.bottom - box.top) < MIN_BOX_SIDE
            or box.pixel_count < MIN_BOX_FRACTION * grey.size
        ):
            return
        for is_vertical in False, True:
            runs = find_runs(compute_deviations(box, is_vertical) > tolerance)
            parts = [box.slice_along(is_vertical, start, end) for start, end in runs]
            if parts != [box]:
                for part in parts:
                    yield from split_box(part, tolerance)
                return
        yield box

    return {leaf for tolerance in DEVIATION_TOLERANCES for leaf in split_box(root, tolerance)}


def _score_box(grey: GreyPixels, box: PixelBox) -> tuple[float, PixelBox]:
    """Return how much `box` resembles a photograph (0: not at all), and `box` snapped to the nearest edges."""
    height, width = grey.shape
    columns, rows = grey[box.top : box.bottom].T, grey[:, box.left : box.right]
    margins = box.left, box.top, width - box.right, height - box.bottom
    edges = map(_locate_edge, (columns, rows, columns[::-1], rows[::-1]), margins, strict=True)
    (left, top, right, bottom), sharpnesses = zip(*edges, strict=True)
    box = PixelBox(left, top, width - right, height - bottom)
    inner_sharpnesses = sorted(sharpness for sharpness, margin in zip(sharpnesses, margins, strict=True) if margin)
    pixels = box.crop_array(grey)
    has_two_edges = len(inner_sharpnesses) > 1 and inner_sharpnesses[-2] >= MIN_SHARPNESS
    if (
        is_graphic(pixels)
        or not (has_two_edges or _has_uniform_surround(grey, box))
        or np.mean(inner_sharpnesses) < MIN_SHARPNESS
        or not 1 / 4 < pixels.shape[0] / pixels.shape[1] < 4
    ):
        return 0.0, box
    return float(np.mean(inner_sharpnesses) + inner_sharpnesses[0]) * (1 - _compute_mode_fraction(pixels)), box


def _locate_edge(lines: GreyPixels, start: int) -> tuple[int, float]:
    """Return the index at which a photograph begins, `start` or just past compression ringing, and its sharpness."""
    if start == 0:
        return 0, 0.0
    indices = np.arange(start, start + 8)
    outside = lines[np.maximum(indices - 2, 0)]
    is_uniform = np.abs(outside - np.median(outside, axis=1, keepdims=True)) < MIN_EDGE_STEP
    steps, inner_steps = np.abs(lines[indices + 1] - outside), np.abs(lines[indices + 4] - lines[indices + 1])
    sharpnesses = (is_uniform & (steps >= MIN_EDGE_STEP) & (steps > inner_steps)).mean(axis=1)
    offset = int(np.argmax(sharpnesses >= 0.9 * sharpnesses.max()))
    return start + (offset and offset + 1), float(sharpnesses[offset])


def _compute_mode_fraction(grey: GreyPixels) -> float:
    """Return the fraction of pixels within three levels of the most frequent grey level."""
    return float(np.convolve(np.bincount(grey.astype(np.uint8).ravel()), np.ones(7)).max() / grey.size)


def _has_uniform_surround(grey: GreyPixels, box: PixelBox) -> bool:
    """Return whether everything outside `box` is bars of one colour."""
    is_outside = np.ones(grey.shape, np.bool_)
    box.crop_array(is_outside)[:] = False
    return _compute_mode_fraction(grey[is_outside]) > 0.9
