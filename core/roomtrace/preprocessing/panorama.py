"""Detection of panoramas, and cutting them into views of an ordinary shape."""

import math
from dataclasses import replace
from itertools import product

import numpy as np
from PIL import Image

from roomtrace.picture import Picture
from roomtrace.records.base import Area, compose_areas

MIN_PANORAMA_WIDTH = 800  # Pixels at full size. Narrower strips are banners and thumbnails.
MIN_WIDE_ASPECT_RATIO = 2.5  # Above a phone's 20:9 and cinema's 2.39:1.
VIEW_ASPECT_RATIO = 4 / 3
MAX_VIEW_COUNT = 12
MAX_POLAR_DETAIL = 0.3  # Of the detail at the equator.
MAX_BAR_DEVIATION = 3  # Grey levels.
MAX_WRAP_STEP = 0.25  # Of the mean difference between unrelated columns.
# Views are 90 degrees wide and overlap by half. None crosses the picture's edge, which an area cannot express.
YAW_DEGREES = range(-135, 136, 45)
MESH_CELL_COUNT = 12  # Along each side of a view. Within a cell, the projection is interpolated linearly.


def is_equirectangular(image: Image.Image) -> bool:
    """Return whether `image` is a spherical panorama: 2:1, and closed at its sides or stretched at its poles."""
    if abs(image.width - 2 * image.height) > 0.01 * image.width:
        return False
    grey = np.asarray(image.convert("L").resize((192, 96), Image.Resampling.BOX), np.float32)
    unrelated_step = np.abs(grey - np.roll(grey, 48, axis=1)).mean()
    edge_variation = grey[:, 0].std()  # Bars on both sides would meet without a step too.
    if np.abs(grey[:, 0] - grey[:, -1]).mean() < MAX_WRAP_STEP * min(unrelated_step, edge_variation):
        return True
    if min(grey[:10].std(), grey[-10:].std()) < MAX_BAR_DEVIATION:
        return False
    # The mixed second derivative vanishes where the picture is stretched along either axis.
    row_details = np.abs(np.diff(np.diff(grey, axis=0), axis=1)).mean(axis=1)
    polar_detail = max(row_details[:20].mean(), row_details[-20:].mean())
    return bool(polar_detail < MAX_POLAR_DETAIL * row_details[36:60].mean())


def project_views(picture: Picture) -> list[Picture]:
    """Return perspective views along the equator of an equirectangular `picture`, each with its bounding `area`."""
    width = round(picture.image.width / math.pi)  # The same resolution at the centre of a view.
    size = width, round(width / VIEW_ASPECT_RATIO)
    half_height = math.atan(1 / VIEW_ASPECT_RATIO) / math.pi
    views = []
    for yaw in YAW_DEGREES:
        centre = 0.5 + yaw / 360
        mesh = _build_mesh(centre, size, picture.image.size)
        image = picture.image.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)
        mask = picture.mask.transform(size, Image.Transform.MESH, mesh) if picture.mask else None
        area = centre - 1 / 8, 0.5 - half_height, centre + 1 / 8, 0.5 + half_height
        views.append(replace(picture, image=image, mask=mask, area=compose_areas(picture.area, area)))
    return views


def compute_window_areas(width: int, height: int) -> list[Area]:
    """Return windows that cover a wide picture and overlap by about half, or none if it has an ordinary shape."""
    if width < max(MIN_WIDE_ASPECT_RATIO * height, MIN_PANORAMA_WIDTH):
        return []
    window_width = max(VIEW_ASPECT_RATIO * height / width, 1 / MAX_VIEW_COUNT)
    window_count = min(math.ceil(2 / window_width) - 1, MAX_VIEW_COUNT)
    lefts = np.linspace(0, 1 - window_width, window_count).tolist()
    return [(left, 0.0, min(left + window_width, 1.0), 1.0) for left in lefts]


def _build_mesh(
    centre: float, view_size: tuple[int, int], source_size: tuple[int, int]
) -> list[tuple[tuple[int, int, int, int], list[float]]]:
    """Return Pillow's mesh for a gnomonic projection about `centre`, a fraction of the source's width."""
    xs, ys = (np.linspace(0, length, MESH_CELL_COUNT + 1).round().astype(int).tolist() for length in view_size)

    def project_point(x: int, y: int) -> tuple[float, float]:
        right, down = (2 * x - view_size[0]) / view_size[0], (2 * y - view_size[1]) / view_size[0]
        longitude, latitude = math.atan(right), math.atan2(down, math.hypot(right, 1))
        return (centre + longitude / math.tau) * source_size[0], (0.5 + latitude / math.pi) * source_size[1]

    mesh = []
    for column, row in product(range(MESH_CELL_COUNT), repeat=2):
        left, top, right, bottom = box = xs[column], ys[row], xs[column + 1], ys[row + 1]
        corners = (left, top), (left, bottom), (right, bottom), (right, top)
        if right > left and bottom > top:
            mesh.append((box, [value for corner in corners for value in project_point(*corner)]))
    return mesh
