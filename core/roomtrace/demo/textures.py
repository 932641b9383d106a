"""Seeded textures for the synthetic rooms: fabrics, wood, pictures and the view from a window."""

import colorsys

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageOps

Colour = NDArray[np.floating]
FloatImage = NDArray[np.floating]

SIDE = 128
Y, X = (np.mgrid[:SIDE, :SIDE].astype(np.float32) + 0.5) / SIDE
TAU = 2 * np.pi
WHITE = np.array([240, 238, 234], np.float32)


def convert_hsv(hue: float, saturation: float, value: float) -> Colour:
    return np.array(colorsys.hsv_to_rgb(hue % 1, saturation, value), np.float32) * 255


def build_texture(colours: ArrayLike, shade: ArrayLike = 1, alpha: ArrayLike = True) -> Image.Image:
    pixels = np.empty((SIDE, SIDE, 4), np.uint8)
    pixels[..., :3] = (np.asarray(colours) * np.asarray(shade, np.float32)[..., None]).clip(0, 255)
    pixels[..., 3] = np.asarray(alpha) * 255
    return Image.fromarray(pixels)


def generate_noise(rng: Generator, column_count: int, row_count: int) -> FloatImage:
    """Return zero-mean value noise, interpolated from a grid of `column_count` by `row_count` samples."""
    samples = Image.fromarray(rng.standard_normal((row_count, column_count), np.float32))
    return np.asarray(samples.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def generate_pattern(rng: Generator, background: Colour, foreground: Colour, repeat_count: int = 2) -> FloatImage:
    """Return stripes, checks, zigzags, rings, a trellis or a damask, in a square that tiles."""
    x, y = X * repeat_count * TAU, Y * repeat_count * TAU
    match rng.integers(6):
        case 0:
            wave = np.sin(x) + rng.random() * np.sin(3 * x + rng.random() * TAU)
        case 1:
            wave = 0.15 * (np.sign(np.sin(x) - 0.3) + np.sign(np.sin(y) - 0.3)) + 0.25
        case 2:
            wave = np.sin(2 * y + 2 * np.arcsin(np.sin(x)))
        case 3:
            wave = np.sin(rng.uniform(2, 5) * np.hypot(x % TAU - np.pi, y % TAU - np.pi))
        case 4:
            wave = 0.7 - 2 * np.abs(np.cos(x) + np.cos(y + rng.random() * np.sin(2 * y)))
        case _:
            counts = rng.integers(1, 4, (4, 2))
            wave = np.sum([np.cos(a * x) * np.cos(b * y + rng.random() * TAU) for a, b in counts], axis=0)
    mixed: FloatImage = background + (foreground - background) * (2.5 * wave).clip(0, 1)[..., None]
    return mixed * (1 + 0.035 * generate_noise(rng, SIDE, SIDE))[..., None]


def generate_grain(rng: Generator) -> FloatImage:
    return np.asarray(1 + 0.07 * generate_noise(rng, 3, 70) + 0.05 * generate_noise(rng, 2, 9))


def generate_creases(rng: Generator) -> FloatImage:
    return 0.97 + 0.03 * generate_noise(rng, 5, 7) - 0.035 * np.abs(generate_noise(rng, 5, 18))


def generate_folds(rng: Generator, fold_count: int) -> FloatImage:
    """Return the shading of hanging cloth."""
    return np.asarray(0.62 + 0.45 * np.abs(np.sin(np.pi * fold_count * X + 0.9 * generate_noise(rng, fold_count, 2))))


def generate_panels(column_count: int, row_count: int) -> FloatImage:
    """Return the shading of a surface that is divided by grooves."""
    return np.asarray(0.45 + 0.55 * np.abs(np.sin(np.pi * column_count * X) * np.sin(np.pi * row_count * Y)) ** 0.2)


def draw_cushion(rng: Generator, cloth: FloatImage) -> Image.Image:
    x, y = 2 * X - 1, 2 * Y - 1
    edge = np.abs(x * (1.07 - 0.07 * y * y)) ** 7 + np.abs(y * (1.1 - 0.1 * x * x)) ** 7
    return build_texture(cloth, generate_creases(rng) * (1.05 - 0.22 * edge - 0.12 * y - 0.1 * x * x), edge < 1)


def draw_lamp_shade(rng: Generator) -> Image.Image:
    x = (2 * X - 1) / (1 - rng.uniform(0, 0.45) * (1 - Y))
    alpha = (np.abs(x) < 1) & (np.abs(2 * Y - 1) < 1 - 0.08 * x * x)
    return build_texture(convert_hsv(0.11, rng.uniform(0.15, 0.45), 1), 1 - 0.35 * x * x - 0.6 * (Y - 0.6) ** 2, alpha)


def draw_vase(rng: Generator, colour: Colour) -> Image.Image:
    """Return a solid of revolution with a highlight: a lamp's base or a pot."""
    x = (2 * X - 1) / (0.15 + 0.8 * Y**0.7 * np.sin(Y * rng.uniform(2, 9)) ** 2 + 0.4 * (Y > 0.94))
    return build_texture(colour, 0.9 - 0.45 * x * x + 0.6 * np.exp(-20 * (x + 0.3) ** 2), np.abs(x) < 1)


def draw_painting(rng: Generator, hue: float, frame_colour: Colour) -> Image.Image:
    """Return hills under a sky, or abstract shapes, in a mount and a frame."""
    canvas = build_texture(convert_hsv(hue + 0.5, 0.25, 0.95), 0.8 + 0.3 * Y + 0.04 * generate_noise(rng, 6, 14))
    draw, is_abstract = ImageDraw.Draw(canvas), rng.random() < 0.5
    for layer in range(7):
        colour = _convert_to_rgb(
            convert_hsv(hue + rng.normal(0, 0.1), rng.uniform(0.15, 0.6), rng.uniform(0.85, 1) - 0.09 * layer)
        )
        if is_abstract:
            centre, radii = rng.random(2) * SIDE, rng.uniform(10, 40, 2)
            (draw.ellipse if layer % 2 else draw.rectangle)([*(centre - radii), *(centre + radii)], colour)
        else:
            ridge = 45 + 12 * layer + 8 * generate_noise(rng, 6, 1)[0]
            draw.polygon([(0, SIDE), *enumerate(ridge.tolist()), (SIDE, SIDE)], colour)
    return ImageOps.expand(
        ImageOps.expand(canvas, int(rng.integers(20)), _convert_to_rgb(WHITE)), 7, _convert_to_rgb(frame_colour)
    )


def draw_window(rng: Generator) -> Image.Image:
    """Return sky over trees, behind glazing bars."""
    is_tree = (0.62 + 0.05 * generate_noise(rng, 14, 14) < Y)[..., None]
    view = (
        np.where(is_tree, convert_hsv(0.27, 0.3, 0.55), convert_hsv(0.58, 0.22, 0.95))
        * (1 + 0.05 * generate_noise(rng, 9, 20))[..., None]
    )
    is_bar = (np.abs(X * rng.integers(2, 4) % 1 - 0.5) > 0.45) | (np.abs(Y * rng.integers(1, 3) % 1 - 0.5) > 0.47)
    return build_texture(np.where(is_bar[..., None], WHITE * 0.5, view))


def _convert_to_rgb(colour: Colour) -> tuple[int, ...]:
    return tuple(colour.astype(int).tolist())
