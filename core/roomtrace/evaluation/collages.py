"""Synthetic collages, grids and adverts with known panel areas, to fit and measure panel detection."""

from collections.abc import Sequence
from io import BytesIO
from itertools import pairwise
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from roomtrace.records.base import Area

Layout = Literal["borderless grid", "borderless uneven", "grid with gutters", "advert"]
MAX_PANEL_COUNT = 9
MIN_OVERLAP = 0.7
GRID_SHAPES = ((1, 2), (2, 1), (2, 2), (2, 2), (2, 2), (1, 3), (3, 1), (2, 3), (3, 2), (3, 3))  # Rows and columns.
PANEL_ASPECT_RATIOS = (4 / 3, 3 / 2, 1, 3 / 4, 4 / 3, 9 / 16)
BACKGROUND_COLOURS = ("white", "white", "black", "#f0f0f0", "#202124", "#f4c2d7")
TEXT = "New in town, this week only. Call 555-0142. Lorem ipsum dolor sit amet"

PixelBox = tuple[int, int, int, int]


def build_collage(
    photographs: Sequence[Image.Image], layout: Layout, rng: np.random.Generator
) -> tuple[Image.Image, list[Area]]:
    """Return a resized, JPEG-compressed collage of the first few `photographs`, and the area of each panel.

    `photographs` must hold at least `MAX_PANEL_COUNT` pictures.
    """
    width = int(rng.integers(720, 1300))
    if layout == "borderless uneven":
        size, boxes = _build_uneven_boxes(width, rng)
    else:
        gutter = 0 if layout == "borderless grid" else int(rng.choice([2, 4, 6, 10, 16, 24]))
        margin = int(rng.integers(8, 60)) if layout == "advert" else gutter * int(rng.integers(2))
        size, boxes = _build_grid_boxes(width, gutter, margin, rng)
    collage = Image.new("RGB", size, BACKGROUND_COLOURS[rng.integers(len(BACKGROUND_COLOURS))])
    if layout == "advert":
        collage, offset = _draw_page(collage, rng)
        boxes = [(left, top + offset, right, bottom + offset) for left, top, right, bottom in boxes]
    for photograph, (left, top, right, bottom) in zip(photographs, boxes, strict=False):
        collage.paste(ImageOps.fit(photograph, (right - left, bottom - top), Image.Resampling.BILINEAR), (left, top))
    width, height = collage.size
    areas = [(left / width, top / height, right / width, bottom / height) for left, top, right, bottom in boxes]
    if rng.random() < 0.5:
        collage = ImageOps.scale(collage, rng.uniform(0.5, 0.95))
    collage.save(buffer := BytesIO(), "JPEG", quality=int(rng.integers(60, 95)))
    return Image.open(buffer), areas


def _build_grid_boxes(
    width: int, gutter: int, margin: int, rng: np.random.Generator
) -> tuple[tuple[int, int], list[PixelBox]]:
    row_count, column_count = GRID_SHAPES[rng.integers(len(GRID_SHAPES))]
    panel_width = (width - 2 * margin + gutter) // max(column_count, 2) - gutter
    aspect_ratio = PANEL_ASPECT_RATIOS[rng.integers(len(PANEL_ASPECT_RATIOS))]
    panel_height = round(panel_width / (max(aspect_ratio, 1) if row_count == 3 else aspect_ratio))
    boxes = [
        (left, top, left + panel_width, top + panel_height)
        for top in margin + np.arange(row_count) * (panel_height + gutter)
        for left in margin + np.arange(column_count) * (panel_width + gutter)
    ]
    return (int(boxes[-1][2] + margin), int(boxes[-1][3] + margin)), np.array(boxes).tolist()


def _build_uneven_boxes(width: int, rng: np.random.Generator) -> tuple[tuple[int, int], list[PixelBox]]:
    """Return two rows, or two columns, of unequal size that are divided independently into 1 to 3 panels."""
    height, boxes = round(width * rng.uniform(0.7, 1)), []
    for top, bottom in pairwise((0, round(height * rng.uniform(0.35, 0.65)), height)):
        weights = rng.uniform(1, 1.6, rng.integers(1, 4))
        edges = np.rint(np.append(0, np.cumsum(weights)) / weights.sum() * width).astype(int).tolist()
        boxes += [(left, top, right, bottom) for left, right in pairwise(edges)]
    if rng.random() < 0.5:
        return (width, height), boxes
    return (height, width), [(top, left, bottom, right) for left, top, right, bottom in boxes]


def _draw_page(grid: Image.Image, rng: np.random.Generator) -> tuple[Image.Image, int]:
    """Return a page with a header, a title and text, and the y offset at which `grid` belongs."""
    unit = grid.width // 20
    offset = int(rng.integers(5, 9)) * unit
    height = offset + grid.height + int(rng.integers(4, 20)) * unit
    page = Image.new("RGB", (grid.width, height), grid.getpixel((0, 0)))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(unit * 0.8)
    draw.rectangle((0, 0, grid.width, 2.5 * unit), tuple(rng.integers(0, 200, 3).tolist()))
    draw.text((unit, unit), "ads.example / city", "white", font)
    for top in offset - 2 * unit, *range(offset + grid.height + unit, height - unit, 2 * unit):
        draw.text((unit, top), TEXT[rng.integers(30) :], "#808080", font)
    return page, offset


def count_found_panels(expected_areas: Sequence[Area], areas: Sequence[Area]) -> int:
    """Return how many of `expected_areas` overlap one of `areas` with an intersection over union of `MIN_OVERLAP`."""
    expected, found = np.reshape(expected_areas, (-1, 1, 2, 2)), np.reshape(areas, (1, -1, 2, 2))
    sizes = np.minimum(expected[..., 1, :], found[..., 1, :]) - np.maximum(expected[..., 0, :], found[..., 0, :])
    intersections = sizes.clip(0).prod(axis=-1)
    unions = (
        np.diff(expected, axis=-2).prod(axis=(-2, -1)) + np.diff(found, axis=-2).prod(axis=(-2, -1)) - intersections
    )
    return int((intersections >= MIN_OVERLAP * unions).any(axis=1).sum())
