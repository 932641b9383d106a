"""Detection of the panels of a grid, an advert or a borderless collage.

The picture is cut recursively along gutters (uniform rows or columns) and seams (`seam_detection`). Each cut has a
score in log odds. A single straight edge is weak evidence, so a picture is split only if the sum over its cuts is high.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from PIL import Image

from roomtrace.preprocessing.border_cropping import GreyPixels, PixelBox, compute_row_deviations, find_runs, is_graphic
from roomtrace.preprocessing.seam_detection import Pixels, find_seam_candidates
from roomtrace.records.base import Area

WORKING_SIDE = 300  # A picture is reduced by an integer factor while its short side stays at least this.
MIN_SPLIT_SCORE = 3.0
MIN_SEAM_LOGIT = -3.0  # A weaker candidate is not explored.
GUTTER_SCORE_SLOPE = 12.0
MAX_GUTTER_DEVIATION = 2.5  # Mean absolute deviation of a gutter's line, in grey levels.
EXACT_DEVIATION = 0.8  # A line below it is drawn rather than photographed.
MIN_EDGE_STEP = 8  # Grey levels.
MIN_EDGE_FRACTION = 0.6  # Of a panel's side that must differ from the gutter by `MIN_EDGE_STEP`.
MIN_PANEL_FRACTION = 0.13  # Of the picture's short side.
MIN_PANEL_PIXELS = 20
MAX_PANEL_ASPECT_RATIO = 4.5
MAX_PANEL_COUNT = 36
MAX_GUTTER_FRACTION = 0.1  # Of the box that it divides, unless it has the page's background level.
MIN_BACKGROUND_FRACTION = 0.2  # Of a box's height. In a feed, the photographs reach both sides.
MAX_DARK_LEVEL, MIN_LIGHT_LEVEL = 24, 232  # A gutter that is not exactly uniform must be black or white.


class Partition(NamedTuple):
    score: float
    boxes: list[PixelBox]


def detect_panels(image: Image.Image, min_score: float = MIN_SPLIT_SCORE) -> list[Area]:
    """Return the areas of two or more photographs in `image` in reading order, or an empty list."""
    factor = max(min(image.size) // WORKING_SIDE, 1)
    reduced = image.reduce(factor)
    score, boxes = _Partitioner(reduced).split_box(PixelBox(0, 0, *reduced.size))
    if len(boxes) < 2 or score < min_score:
        return []
    largest = sorted(boxes, key=lambda box: -box.pixel_count)[:MAX_PANEL_COUNT]
    return [box.to_area(*reduced.size) for box in _sort_boxes(largest)]


def _compute_gap(before: Partition, after: Partition, is_vertical: bool) -> int:
    """Return the width in pixels of the band between two partitions."""
    if is_vertical:
        return min(box.left for box in after.boxes) - max(box.right for box in before.boxes)
    return min(box.top for box in after.boxes) - max(box.bottom for box in before.boxes)


def _sort_boxes(boxes: list[PixelBox]) -> list[PixelBox]:
    """Return `boxes` in reading order. A row holds the boxes that start in the upper half of its first box."""
    rows: list[list[PixelBox]] = []
    for box in sorted(boxes, key=lambda box: (box.top, box.bottom)):
        if not rows or box.top >= (rows[-1][0].top + rows[-1][0].bottom) / 2:
            rows.append([])
        rows[-1].append(box)
    return [box for row in rows for box in sorted(row)]


class _Partitioner:
    def __init__(self, image: Image.Image) -> None:
        self._pixels: Pixels = np.asarray(image)
        self._grey = np.asarray(image.convert("L"), np.float32)
        self._min_side = max(MIN_PANEL_FRACTION * min(image.size), MIN_PANEL_PIXELS)
        self._partitions: dict[PixelBox, Partition] = {}
        self._background_levels: set[float] = set()

    def split_box(self, box: PixelBox) -> Partition:
        """Return the best partition of `box` into photographs. It has no boxes if `box` holds none."""
        if box not in self._partitions:
            self._partitions[box] = self._compute_partition(box)
        return self._partitions[box]

    def _compute_partition(self, box: PixelBox) -> Partition:
        grey = box.crop_array(self._grey)
        if min(grey.shape) < self._min_side:
            return Partition(0, [])
        self._record_background(grey)
        for is_vertical in False, True:
            if partition := self._split_at_gutters(box, is_vertical):
                return partition
        if is_graphic(grey):
            return Partition(0, [])
        is_photograph = max(grey.shape) < MAX_PANEL_ASPECT_RATIO * min(grey.shape)
        return max((Partition(0, [box] if is_photograph else []), *self._split_at_seams(box)), key=lambda p: p.score)

    def _split_at_gutters(self, box: PixelBox, is_vertical: bool) -> Partition | None:
        """Return the partition along the gutters of one direction, or None if `box` has neither gutter nor margin."""
        lines = box.crop_array(self._grey).T if is_vertical else box.crop_array(self._grey)
        deviations = compute_row_deviations(lines)
        is_content = np.ones(len(lines), np.bool_)
        for start, end in find_runs(deviations <= MAX_GUTTER_DEVIATION):
            is_content[start:end] = not self._is_gutter(lines, deviations, start, end)
        if is_content.all():
            return None
        runs = find_runs(is_content)
        parts = [self.split_box(box.slice_along(is_vertical, start, end)) for start, end in runs]
        score = sum(part.score for part in parts)
        for first, second in pairwise(index for index, part in enumerate(parts) if part.boxes):
            level = float(np.median(lines[runs[first][1] : runs[first + 1][0]]))
            score += max(self._score_gutter(parts[first].boxes, parts[second].boxes, is_vertical, level), 0)
        return Partition(score, [panel for part in parts for panel in part.boxes])

    def _is_gutter(self, lines: GreyPixels, deviations: GreyPixels, start: int, end: int) -> bool:
        """Return whether the uniform `lines[start:end]` are background, rather than a bare wall or a redaction."""
        flattest = start + int(deviations[start:end].argmin())
        level, is_exact = float(np.median(lines[flattest])), deviations[flattest] <= EXACT_DEVIATION
        is_margin = start == 0 or end == len(lines)
        if is_exact and (is_margin or any(abs(level - known) < MIN_EDGE_STEP for known in self._background_levels)):
            return True
        if not is_exact and MAX_DARK_LEVEL < level < MIN_LIGHT_LEVEL:
            return False
        if not is_margin and end - start > MAX_GUTTER_FRACTION * len(lines):
            return False
        neighbours = [lines[index] for index in (start - 2, end + 1) if 0 <= index < len(lines)]
        edge_fractions = [(np.abs(line - level) >= MIN_EDGE_STEP).mean() for line in neighbours]
        return not neighbours or bool(np.mean(edge_fractions) >= MIN_EDGE_FRACTION)

    def _record_background(self, grey: GreyPixels) -> None:
        """Remember the grey level of a page or a card: one that lies along both the left and the right of `grey`."""
        sides = grey[:, [0, -1]]
        level = float(np.bincount(sides.astype(np.uint8).ravel()).argmax())
        if (np.abs(sides - level) <= MAX_GUTTER_DEVIATION).all(axis=1).mean() > MIN_BACKGROUND_FRACTION:
            self._background_levels.add(level)

    def _score_gutter(self, before: list[PixelBox], after: list[PixelBox], is_vertical: bool, level: float) -> float:
        """Score a gutter of grey `level` by how much of the adjoining sides of the panels differs from it."""
        sides = []
        for boxes, index in (before, -2), (after, 1):
            crops = (box.crop_array(self._grey) for box in boxes)
            sides.append(np.concatenate([crop[:, index] if is_vertical else crop[index] for crop in crops]))
        edge_fraction = np.mean([(np.abs(side - level) >= MIN_EDGE_STEP).mean() for side in sides])
        return GUTTER_SCORE_SLOPE * float(edge_fraction - MIN_EDGE_FRACTION)

    def _split_at_seams(self, box: PixelBox) -> Iterator[Partition]:
        pixels = box.crop_array(self._pixels)
        for is_vertical in False, True:
            seam = max(find_seam_candidates(pixels, is_vertical), key=lambda seam: seam.logit, default=None)
            if seam and seam.logit > MIN_SEAM_LOGIT:
                length = pixels.shape[1 if is_vertical else 0]
                first = self.split_box(box.slice_along(is_vertical, 0, seam.position))
                second = self.split_box(box.slice_along(is_vertical, seam.position + 1, length))
                # If a wide uniform band was trimmed beside the edge, it is the side of a redaction.
                if (
                    first.boxes
                    and second.boxes
                    and _compute_gap(first, second, is_vertical) <= MAX_GUTTER_FRACTION * length
                ):
                    yield Partition(seam.logit + first.score + second.score, first.boxes + second.boxes)
