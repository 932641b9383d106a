"""The geometry of a comparison chart: the two plates, their markers and the enlarged insets.

Numbers stand in the left and right margins, so that only a thin leader line and an open ring lie on a picture.
"""

import math
from collections.abc import Sequence
from itertools import batched
from statistics import pvariance
from typing import NamedTuple

from PIL import Image

from roomtrace_plugins.exporters.document.blocks import Chart, Content, Inset, Marker, Plate, Point
from roomtrace_plugins.exporters.document.viewport import Viewport, decode_jpeg, encode_jpeg

PLATE_WIDTH_MM, MAX_PLATE_HEIGHT_MM = 131.0, 78.0
LABEL_MARGIN_MM, LABEL_PITCH_MM, RING_RADIUS_MM = 7.0, 5.6, 1.9
MAX_POINTS_PER_SHEET = 12
PLATE_SIDE, INSET_SIDE = 1600, 240  # Pixels: about 350 and 300 to the inch.
INSET_FRACTION, MIN_INSET_PIXELS = 0.08, 48  # Of the longer side of a picture, which enlarges a feature about twofold.


class ChartPoint(NamedTuple):
    number: int
    positions: tuple[
        Point | None, Point | None
    ]  # In the evidence and the reference, as fractions of each decoded picture.
    label: str = ""
    is_difference: bool = False


class ChartSide(NamedTuple):
    heading: str
    caption: Content
    image: Image.Image | None  # As decoded, and already redacted.
    placeholder: str  # Shown without `image`.
    size: tuple[int | None, int | None]  # Of the decoded picture, in pixels.
    viewport: Viewport


def build_chart_sheets(
    anchor: str, title: str, sides: tuple[ChartSide, ChartSide], points: Sequence[ChartPoint], body: Content
) -> list[Chart]:
    """Return one sheet for every `MAX_POINTS_PER_SHEET` of `points`. Each sheet repeats the pictures and `body`."""
    images = [side.viewport.transform_image(side.image) if side.image else None for side in sides]
    jpegs = [encode_jpeg(image, PLATE_SIDE, quality=92) if image else None for image in images]
    points = [point._replace(positions=_transform_positions(point, sides)) for point in points]
    inset_sides = _compute_inset_sides(images, points)
    batches = list(batched(points, MAX_POINTS_PER_SHEET, strict=False)) or [()]
    sheets = []
    for sheet_number, batch in enumerate(batches, 1):
        height = max(*(_compute_picture_size(side)[1] for side in sides), len(batch) * LABEL_PITCH_MM)
        left, right = (_build_plate(sides[index], jpegs[index], batch, index, height) for index in (0, 1))
        insets = [_build_inset(point, images, inset_sides) for point in batch]
        sheets.append(
            Chart(
                anchor if sheet_number == 1 else f"{anchor}-{sheet_number}",
                f"{title} (sheet {sheet_number} of {len(batches)})" if len(batches) > 1 else title,
                (left, right),
                [inset for inset in insets if inset.label or any(inset.jpegs)],
                body,
            )
        )
    return sheets


def load_reference(jpeg: bytes | None) -> Image.Image | None:
    return decode_jpeg(jpeg) if jpeg else None


def _spread_labels(preferred_positions: Sequence[float], plate_height: float) -> list[float]:
    """Move the ascending `preferred_positions` at least `LABEL_PITCH_MM` apart, within `plate_height`."""
    positions, lower_bound = [], LABEL_PITCH_MM / 2
    for preferred in preferred_positions:
        positions.append(max(preferred, lower_bound))
        lower_bound = positions[-1] + LABEL_PITCH_MM
    upper_bound = plate_height - LABEL_PITCH_MM / 2
    for index in reversed(range(len(positions))):
        positions[index] = min(positions[index], upper_bound)
        upper_bound = positions[index] - LABEL_PITCH_MM
    return positions


def _transform_positions(point: ChartPoint, sides: tuple[ChartSide, ChartSide]) -> tuple[Point | None, Point | None]:
    evidence, reference = (
        side.viewport.transform_point(position) if position else None
        for side, position in zip(sides, point.positions, strict=True)
    )
    return evidence, reference


def _compute_picture_size(side: ChartSide) -> Point:
    aspect_ratio = side.viewport.compute_aspect_ratio(*(side.image.size if side.image else side.size))
    width = min(PLATE_WIDTH_MM - 2 * LABEL_MARGIN_MM, MAX_PLATE_HEIGHT_MM * aspect_ratio)
    return width, width / aspect_ratio


def _build_plate(
    side: ChartSide, jpeg: bytes | None, points: Sequence[ChartPoint], side_index: int, plate_height: float
) -> Plate:
    width, height = _compute_picture_size(side)
    left, top = (PLATE_WIDTH_MM - width) / 2, (plate_height - height) / 2
    located = [
        (point, (left + position[0] * width, top + position[1] * height))
        for point in points
        if (position := point.positions[side_index])
    ]
    markers = []
    for is_right, label_x in (False, left - LABEL_MARGIN_MM / 2), (True, left + width + LABEL_MARGIN_MM / 2):
        if column := [(point, centre) for point, centre in located if (centre[0] > PLATE_WIDTH_MM / 2) == is_right]:
            markers += _build_markers(column, label_x, plate_height)
    size, box = (PLATE_WIDTH_MM, plate_height), (left, top, width, height)
    return Plate(side.heading, side.caption, jpeg, side.placeholder, size, box, RING_RADIUS_MM, markers)


def _build_markers(column: Sequence[tuple[ChartPoint, Point]], label_x: float, plate_height: float) -> list[Marker]:
    """Assign the points of `column` to labels by minimum total line length, which leaves no two lines crossing."""
    from scipy.optimize import linear_sum_assignment  # Slow to import, and only charts need it.

    labels = [(label_x, y) for y in _spread_labels(sorted(centre[1] for _, centre in column), plate_height)]
    _, label_indices = linear_sum_assignment([[math.dist(centre, label) for label in labels] for _, centre in column])
    markers = []
    for (point, (x, y)), label_index in zip(column, label_indices, strict=True):
        label = labels[label_index]
        ratio = RING_RADIUS_MM / math.dist((x, y), label)
        line_end = x + (label[0] - x) * ratio, y + (label[1] - y) * ratio
        markers.append(Marker(point.number, (x, y), line_end, label, point.is_difference))
    return markers


def _compute_inset_sides(images: Sequence[Image.Image | None], points: Sequence[ChartPoint]) -> list[float]:
    """Return the side of an inset in pixels of each image, so that both show a feature at about the same size."""
    sides = [max(INSET_FRACTION * max(image.size), MIN_INSET_PIXELS) if image else 0.0 for image in images]
    evidence, reference = images
    pairs = [(first, second) for first, second in (point.positions for point in points) if first and second]
    if evidence and reference and len(pairs) >= 3:
        spreads = [
            math.sqrt(sum(pvariance(pair[index][axis] * image.size[axis] for pair in pairs) for axis in (0, 1)))
            for index, image in enumerate((evidence, reference))
        ]
        if all(spreads):
            sides[1] = min(max(sides[0] * spreads[1] / spreads[0], sides[1] / 3), sides[1] * 3)
    return sides


def _build_inset(point: ChartPoint, images: Sequence[Image.Image | None], sides: Sequence[float]) -> Inset:
    evidence, reference = (
        _crop_inset(image, position, side) if image and position else None
        for image, position, side in zip(images, point.positions, sides, strict=True)
    )
    label = f"Differs{': ' if point.label else ''}{point.label}" if point.is_difference else point.label
    return Inset(point.number, label, point.is_difference, (evidence, reference))


def _crop_inset(image: Image.Image, position: Point, side: float) -> bytes:
    """Return a square of `side` pixels centred on `position`. What lies outside `image` is white."""
    x, y, radius = position[0] * image.width, position[1] * image.height, max(round(side / 2), 4)
    canvas = Image.new("RGB", (2 * radius, 2 * radius), "white")
    canvas.paste(image, (radius - round(x), radius - round(y)))
    return encode_jpeg(canvas.resize((INSET_SIDE, INSET_SIDE), Image.Resampling.LANCZOS), INSET_SIDE, quality=92)
