"""A z-buffer rasterizer for textured rectangles, with a pinhole camera and point lights.

Positions are in metres: x runs to the right, y up, and z out of the wall behind the bed.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageFilter

Point = tuple[float, float, float]
FloatImage = NDArray[np.float32]

OVERSAMPLING = 1.5
LIGHT_STEP = 3  # Light varies slowly, so it is computed for every third pixel.
NEAR_DISTANCE = 0.05
KEY_LIGHT = np.array([0.3, 0.85, 0.45])


@dataclass(frozen=True)
class Face:
    """A rectangle, by its texture's top left corner and two edges. Its back face is culled."""

    corner: Point
    u_edge: Point
    v_edge: Point
    texture: Image.Image  # Mode RGBA; transparent parts are cut out.
    tile_size: float | None = None  # The texture repeats at this size. None: it is stretched over the face.
    is_emissive: bool = False


@dataclass(frozen=True)
class Light:
    position: Point
    colour: Point
    radius: float


@dataclass(frozen=True)
class Camera:
    position: Point
    target: Point
    roll: float
    focal: float  # In picture widths.

    def compute_ray_matrix(self, width: int, height: int) -> NDArray[np.float64]:
        """Return the matrix that maps a pixel (x, y, 1) to its viewing ray, at a depth of one metre."""
        forward = _normalize_vector(np.subtract(self.target, self.position))
        right = _normalize_vector(np.cross(forward, (self.roll, 1, 0)))
        step = 1 / (self.focal * width)
        pixel = np.array([[step, 0, -step * width / 2], [0, step, -step * height / 2], [0, 0, 1]])
        return np.asarray(np.column_stack([right, np.cross(forward, right), forward]) @ pixel)


def render_scene(faces: Sequence[Face], lights: Sequence[Light], camera: Camera, size: tuple[int, int]) -> Image.Image:
    width, height = round(size[0] * OVERSAMPLING), round(size[1] * OVERSAMPLING)
    ray_matrix = camera.compute_ray_matrix(width, height)
    colours, inverse_depth = np.zeros((height, width), np.uint32), np.zeros((height, width), np.float32)
    for face in faces:
        _draw_face(face, np.array(camera.position), ray_matrix, colours, inverse_depth)
    surfaces = Image.frombytes("RGBX", (width, height), colours.tobytes()).convert("RGB")
    coarse = np.s_[LIGHT_STEP // 2 :: LIGHT_STEP, LIGHT_STEP // 2 :: LIGHT_STEP]
    light = _compute_lighting(
        lights, camera, 1 / inverse_depth[coarse].clip(0.1), is_emissive=colours[coarse] >> 24 == 0
    )
    resampling = Image.Resampling.BILINEAR
    lit = ImageChops.multiply(
        surfaces.resize(size, resampling), light.filter(ImageFilter.BoxBlur(1)).resize(size, resampling)
    )
    return lit.point(np.rint(255 * np.tanh(np.linspace(0, 2, 256) ** 1.15 * 1.2)).tolist() * 3)


def _draw_face(
    face: Face,
    camera_position: NDArray[np.float64],
    ray_matrix: NDArray[np.float64],
    colours: NDArray[np.uint32],
    inverse_depth: FloatImage,
) -> None:
    """Draw `face` into `colours` where it passes the depth test. The top byte of an emissive pixel is zero."""
    basis = np.column_stack([face.u_edge, face.v_edge, face.corner - camera_position])
    if np.linalg.det(basis) < 1e-9:
        return
    to_face = np.linalg.solve(basis, ray_matrix)  # A pixel becomes (u, v, 1) / depth.
    left, top, right, bottom = _compute_bounds(np.linalg.inv(to_face), *colours.shape[::-1])
    x, y = np.arange(left, right, dtype=np.float32), np.arange(top, bottom, dtype=np.float32)[:, None]
    u, v, face_inverse_depth = (a * x + (b * y + c) for a, b, c in to_face.astype(np.float32))
    window = np.s_[top:bottom, left:right]
    is_visible = (
        (face_inverse_depth > inverse_depth[window])
        & (u >= 0)
        & (u < face_inverse_depth)
        & (v >= 0)
        & (v < face_inverse_depth)
    )
    face_inverse_depth = face_inverse_depth[is_visible]
    texture = face.texture
    repeats = np.linalg.norm(basis[:, :2], axis=0) / face.tile_size if face.tile_size else np.ones(2)
    columns, rows = (
        (coordinate[is_visible] / face_inverse_depth * float(repeat_count * side)).astype(np.int32) % side
        for coordinate, repeat_count, side in zip((u, v), repeats, texture.size, strict=True)
    )
    shade = 1 if face.is_emissive else 0.8 + 0.2 * _normalize_vector(np.cross(face.v_edge, face.u_edge)) @ KEY_LIGHT
    shaded = np.asarray(texture) * np.array([shade, shade, shade, 1], np.float32)
    texels = shaded.astype(np.uint8).view("<u4").ravel().take(rows * texture.width + columns)
    is_opaque = texels >= 1 << 31
    is_visible[is_visible] = is_opaque
    colours[window][is_visible] = texels[is_opaque] & (0xFFFFFF if face.is_emissive else 0xFFFFFFFF)
    inverse_depth[window][is_visible] = face_inverse_depth[is_opaque]


def _compute_bounds(to_image: NDArray[np.float64], width: int, height: int) -> list[int]:
    """Return the bounding box of a face in pixels: the whole image if it crosses the near plane."""
    corners = to_image @ [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
    if corners[2].min() < NEAR_DISTANCE:
        return [0, 0, width, height]
    points = (corners[:2] / corners[2]).clip(0, [[width - 1], [height - 1]]).astype(int)
    return [*points.min(axis=1).tolist(), *(points.max(axis=1) + 1).tolist()]


def _compute_lighting(
    lights: Sequence[Light], camera: Camera, depth: FloatImage, is_emissive: NDArray[np.bool_]
) -> Image.Image:
    """Return the irradiance of each pixel, with 128 for normal: that of `lights`, less ambient occlusion."""
    height, width = depth.shape
    y, x = np.mgrid[:height, :width] + 0.5
    points = np.tensordot(camera.compute_ray_matrix(width, height), [x * depth, y * depth, depth], 1)
    points += np.reshape(camera.position, (3, 1, 1))
    light = np.full((3, height, width), 0.78)
    for lamp in lights:
        distance = np.square(points - np.reshape(lamp.position, (3, 1, 1))).sum(axis=0)
        light += np.reshape(lamp.colour, (3, 1, 1)) / (1 + distance / lamp.radius**2)
    # On a plane the inverse depth equals its local mean. Where it is lower, there is an occluder nearby.
    inverse_depth = Image.fromarray((255 / depth).clip(0, 255).astype(np.uint8))
    concavity = np.asarray(inverse_depth.filter(ImageFilter.GaussianBlur(width / 40)), np.float32) / 255 * depth - 1
    light *= (1 - 0.4 * np.tanh(9 * concavity.clip(0))) * (1 - 0.3 * np.exp(-points[1].clip(0) / 0.25))
    light[:, is_emissive] = 1.5
    return Image.fromarray((light * 128).clip(0, 255).astype(np.uint8).transpose(1, 2, 0))


def _normalize_vector(vector: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(vector / np.linalg.norm(vector))
