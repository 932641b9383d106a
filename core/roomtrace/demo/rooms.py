"""Synthetic hotel rooms. A hotel's number seeds its furnishings, and a view's number the camera's pose."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np
from PIL import Image

from roomtrace.demo import textures
from roomtrace.demo.renderer import Camera, Face, Light, Point, render_scene

HEIGHT, DEPTH = 2.6, 5.0
MATTRESS_HEIGHT, BED_LENGTH = 0.58, 2.05


def draw_room(hotel: int, view: int, size: tuple[int, int] = (448, 336)) -> Image.Image:
    """Render `view` of the room of `hotel` at `size`. The result depends on the arguments alone."""
    room, rng = _get_room(hotel), np.random.default_rng([hotel, view, 1])
    side = np.sin(2.4 * view + hotel)  # The golden angle keeps a room's views apart.
    position = (side * (room.half_width - 0.75), rng.uniform(1.3, 1.65), rng.uniform(3.3, 4.1))
    target = (rng.uniform(-0.3, 0.3) - 0.3 * side, rng.uniform(0.85, 1.1), 0.6)
    camera = Camera(position, target, roll=rng.normal(0, 0.012), focal=rng.uniform(0.7, 0.85))
    return render_scene(room.faces, room.lights, camera, size)


class Room:
    """A bed against the back wall, between lamps; a window on one side, and a chest and a door on the other."""

    def __init__(self, hotel: int) -> None:
        self.rng = rng = np.random.default_rng([hotel, 0])
        self.half_width, self.bed_half_width = rng.uniform(1.9, 2.4), rng.uniform(0.72, 1)
        self.window_side = int(rng.choice([-1, 1]))
        self.hue = 0.618 * hotel + rng.normal(0, 0.03)
        self.accent = textures.convert_hsv(self.hue, rng.uniform(0.25, 0.65), rng.uniform(0.35, 0.6))
        self.secondary = textures.convert_hsv(
            self.hue + rng.choice([0.08, 0.5]), rng.uniform(0.1, 0.35), rng.uniform(0.55, 0.85)
        )
        self.cream = textures.convert_hsv(rng.uniform(0.07, 0.14), rng.uniform(0.04, 0.25), rng.uniform(0.8, 0.92))
        self.wood = textures.convert_hsv(rng.uniform(0.04, 0.09), rng.uniform(0.4, 0.65), rng.uniform(0.25, 0.7))
        self.lights = [Light((0, 2.3, 2.4), (0.4, 0.38, 0.34), 1.8)]
        # Near things first, so that there is less overdraw.
        self.faces = [
            *self._build_bed(),
            *self._build_nightstands(),
            *self._build_window(),
            *self._build_chest(),
            *self._build_paintings(),
            *self._build_walls_and_floor(),
        ]

    def _build_walls_and_floor(self) -> Iterator[Face]:
        rng, half_width = self.rng, self.half_width
        paint, skirting = (
            textures.build_texture(self.cream, 1 + 0.012 * textures.generate_noise(rng, 64, 64)),
            textures.build_texture(self.wood),
        )
        tint = self.cream + (self.secondary - self.cream) * rng.uniform(0, 0.8)
        paper = textures.build_texture(textures.generate_pattern(rng, tint, tint * rng.choice([0.86, 1, 1.1])))
        yield _build_front_face(0, 0, 0.01, 2 * half_width, 0.1, skirting)
        yield Face(
            (-half_width, HEIGHT, 0), (2 * half_width, 0, 0), (0, -HEIGHT, 0), paper, tile_size=rng.uniform(0.5, 0.9)
        )
        for side in (-1, 1):
            yield self._build_wall_face(side, (0, DEPTH), (0, 0.1), skirting, 0.01)
            yield self._build_wall_face(side, (0, DEPTH), (0, HEIGHT), paint, 0)
        if rng.random() < 0.2:
            floor = textures.build_texture(
                self.wood * 1.2, textures.generate_grain(rng) * textures.generate_panels(1, 6)
            )
        else:
            ground = (self.accent + self.wood + self.cream * rng.random()) / 2.3
            floor = textures.build_texture(textures.generate_pattern(rng, ground, (ground + self.secondary) / 2))
        yield Face((-half_width, 0, 0), (2 * half_width, 0, 0), (0, 0, DEPTH), floor, tile_size=rng.uniform(0.6, 1.1))
        yield Face(
            (-half_width, HEIGHT, DEPTH), (2 * half_width, 0, 0), (0, 0, -DEPTH), textures.build_texture(textures.WHITE)
        )

    def _build_bed(self) -> Iterator[Face]:
        rng, half_width = self.rng, self.bed_half_width
        throw = textures.generate_pattern(rng, self.accent, self.secondary, repeat_count=int(rng.integers(2, 5)))
        pillow, cushion = (
            textures.draw_cushion(rng, textures.WHITE),
            textures.draw_cushion(rng, textures.generate_pattern(rng, self.accent, self.cream)),
        )
        for x in (-half_width / 2, half_width / 2):
            yield Face((x * 0.8 - 0.22, 0.96, 0.42), (0.44, 0.01, 0), (0, -0.41, 0.2), cushion)
            yield Face((x - half_width * 0.48, 1.03, 0.14), (half_width * 0.96, 0, 0), (0, -0.48, 0.3), pillow)
        start = rng.uniform(0.8, 1.45)
        yield from _build_draped_cloth(
            half_width + 0.015,
            (start, 1.85),
            (0.2, MATTRESS_HEIGHT + 0.015),
            textures.build_texture(throw, textures.generate_creases(rng)),
            0.7,
        )
        cover = (
            textures.WHITE
            if rng.random() < 0.65
            else textures.generate_pattern(rng, self.cream, self.secondary, repeat_count=6)
        )
        sheet = textures.build_texture(cover, textures.generate_creases(rng))
        yield from _build_draped_cloth(half_width, (0.1, BED_LENGTH), (0.25, MATTRESS_HEIGHT), sheet)
        yield Face(
            (-half_width + 0.05, MATTRESS_HEIGHT, BED_LENGTH), (2 * half_width - 0.1, 0, 0), (0, -0.05, 0.05), sheet
        )
        hem = textures.build_texture(
            cover,
            1 - (1 - textures.generate_folds(rng, 6)) * textures.Y,
            0.93 + 0.025 * textures.generate_noise(rng, 9, 1) > textures.Y,
        )
        yield Face(
            (-half_width, MATTRESS_HEIGHT - 0.05, BED_LENGTH + 0.05), (2 * half_width, 0, 0), (0, -0.33, 0.02), hem
        )
        yield _build_front_face(0, 0.25, BED_LENGTH, 2 * half_width, MATTRESS_HEIGHT - 0.27, sheet)
        yield from _build_box(
            (-half_width + 0.04, 0, 0.1),
            (half_width - 0.04, 0.3, BED_LENGTH),
            textures.build_texture(self.accent * 0.6),
        )
        padding = self.wood if rng.random() < 0.55 else self.accent * 0.8
        grooves = textures.generate_panels(int(rng.integers(1, 9)), int(rng.integers(1, 5)))
        arch = rng.choice([0, 0.2]) * (2 * textures.X - 1) ** 2 < textures.Y
        board = textures.build_texture(padding, textures.generate_grain(rng) * grooves, arch)
        yield _build_front_face(0, 0.3, 0.08, 2 * half_width + rng.uniform(0.05, 0.4), rng.uniform(0.9, 1.15), board)

    def _build_nightstands(self) -> Iterator[Face]:
        rng = self.rng
        shade, lamp_base, drawers = (
            textures.draw_lamp_shade(rng),
            textures.draw_vase(rng, self.secondary * rng.uniform(0.3, 1)),
            self._draw_drawers(1),
        )
        lamp_height, lamp_width = rng.uniform(0.25, 0.42), rng.uniform(0.28, 0.4)
        for x in (-self.bed_half_width - 0.42, self.bed_half_width + 0.42):
            yield Face(
                (x - lamp_width / 2, 0.8 + lamp_height, 0.27),
                (lamp_width, 0, 0),
                (0, -0.25, 0),
                shade,
                is_emissive=True,
            )
            yield _build_front_face(x, 0.56, 0.26, 0.2, lamp_height + 0.02, lamp_base)
            yield _build_front_face(x, 0.04, 0.475, 0.46, 0.49, drawers)
            yield from _build_box(
                (x - 0.26, 0, 0),
                (x + 0.26, 0.56, 0.47),
                textures.build_texture(self.wood, textures.generate_grain(rng)),
            )
            self.lights.append(Light((x, 0.75 + lamp_height, 0.22), (0.95, 0.72, 0.38), 0.4))

    def _build_window(self) -> Iterator[Face]:
        rng, side = self.rng, self.window_side
        start, end = rng.uniform(0.55, 0.8), rng.uniform(1.9, 2.4)
        cloth = textures.generate_pattern(
            rng, self.accent * 1.15, self.secondary if rng.random() < 0.6 else self.accent, repeat_count=4
        )
        curtain = textures.build_texture(cloth, textures.generate_folds(rng, 6))
        for z in (start, end):
            yield self._build_wall_face(side, (z - 0.4, z + 0.25), (0.06, 2.42), curtain, 0.1)
        yield self._build_wall_face(
            side, (start - 0.5, end + 0.35), (2.4, 2.45), textures.build_texture(self.wood * 0.6), 0.11
        )
        glass = self._build_wall_face(side, (start, end), (0.8, 2.25), textures.draw_window(rng), 0.01)
        yield Face(glass.corner, glass.u_edge, glass.v_edge, glass.texture, is_emissive=True)
        self.lights.append(Light((side * (self.half_width - 0.7), 1.2, 1.5), (0.26, 0.3, 0.36), 1.2))

    def _build_chest(self) -> Iterator[Face]:
        rng, side = self.rng, -self.window_side
        start, height = rng.uniform(0.8, 1.1), rng.uniform(0.7, 0.95)
        left, right = sorted((side * self.half_width, side * (self.half_width - 0.4)))
        yield self._build_wall_face(
            side, (start + 0.03, start + 0.97), (0.05, height - 0.04), self._draw_drawers(2), 0.405
        )
        yield from _build_box(
            (left, 0, start),
            (right, height, start + 1),
            textures.build_texture(self.wood, textures.generate_grain(rng)),
        )
        yield _build_front_face(
            (left + right) / 2, height, start + 0.25, 0.2, 0.3, textures.draw_vase(rng, self.accent)
        )
        yield self._build_wall_face(
            side, (start + 0.1, start + 0.9), (1.3, 1.95), textures.draw_painting(rng, self.hue, self.wood), 0.03
        )
        yield self._build_wall_face(
            side,
            (2.5, 3.35),
            (0, 2.05),
            textures.build_texture(self.wood, textures.generate_grain(rng).T * textures.generate_panels(2, 3)),
            0.02,
        )

    def _build_paintings(self) -> Iterator[Face]:
        rng = self.rng
        painting_count, height = int(rng.integers(1, 4)), rng.uniform(0.45, 0.65)
        width, frame = min(rng.uniform(0.9, 1.5) / painting_count, 1.1), self.wood * rng.uniform(0.3, 1.2)
        for index in range(painting_count):
            x = (index - (painting_count - 1) / 2) * (width + 0.12)
            yield _build_front_face(
                x, 1.58, 0.04, width, height, textures.draw_painting(rng, self.hue + rng.normal(0, 0.15), frame)
            )

    def _draw_drawers(self, column_count: int) -> Image.Image:
        row_count = int(self.rng.integers(2, 4))
        handles = (np.abs(textures.X * column_count % 1 - 0.5) < 0.12) & (
            np.abs(textures.Y * row_count % 1 - 0.45) < 0.04
        )
        return textures.build_texture(
            np.where(handles[..., None], self.cream, self.wood),
            textures.generate_grain(self.rng) * textures.generate_panels(column_count, row_count),
        )

    def _build_wall_face(
        self, side: int, z: tuple[float, float], y: tuple[float, float], texture: Image.Image, gap: float
    ) -> Face:
        return _build_side_face(side * (self.half_width - gap), -side, z, y, texture)


_get_room = lru_cache(maxsize=4)(Room)


def _build_front_face(x: float, y: float, z: float, width: float, height: float, texture: Image.Image) -> Face:
    """Return a face parallel to the back wall. (`x`, `y`, `z`) is the middle of its lower edge."""
    return Face((x - width / 2, y + height, z), (width, 0, 0), (0, -height, 0), texture)


def _build_side_face(
    x: float, facing: int, z: tuple[float, float], y: tuple[float, float], texture: Image.Image
) -> Face:
    """Return a face parallel to the side walls, `facing` right (1) or left (-1). `z` and `y` are its ranges."""
    start, end = z[::-facing]
    return Face((x, y[1], start), (0, 0, end - start), (0, y[0] - y[1], 0), texture)


def _build_box(low: Point, high: Point, texture: Image.Image) -> Iterator[Face]:
    (left, bottom, back), (right, top, front) = low, high
    yield Face((left, top, back), (right - left, 0, 0), (0, 0, front - back), texture)
    yield _build_front_face((left + right) / 2, bottom, front, right - left, top - bottom, texture)
    yield _build_side_face(left, -1, (back, front), (bottom, top), texture)
    yield _build_side_face(right, 1, (back, front), (bottom, top), texture)


def _build_draped_cloth(
    half_width: float,
    z: tuple[float, float],
    y: tuple[float, float],
    cloth: Image.Image,
    tile_size: float | None = None,
) -> Iterator[Face]:
    """Yield the faces of a cloth that lies across the bed and hangs down over its rounded edges."""
    hem, top = y
    right = [
        (half_width - 0.07, top),
        (half_width - 0.02, top - 0.02),
        (half_width, top - 0.07),
        (half_width + 0.01, hem),
    ]
    profile = [*((-x, height) for x, height in reversed(right)), *right]
    for (x, height), (next_x, next_height) in pairwise(profile):
        yield Face((x, height, z[0]), (next_x - x, next_height - height, 0), (0, 0, z[1] - z[0]), cloth, tile_size)
