"""Augmentations that simulate the differences between a listing photograph and a piece of evidence.

Each takes an RGB `image` and a NumPy generator `rng`, and returns a new image.
"""

import io
from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

Augmentation = Callable[[Image.Image, Generator], Image.Image]
GAMMA = 2.2
LEVELS = np.linspace(0, 1, 256)


def crop_and_skew(image: Image.Image, rng: Generator) -> Image.Image:
    """Crop to 70% or more of the side, rotate by up to 8 degrees, and skew."""
    size = np.array(image.size)
    angle = np.radians(rng.uniform(-8, 8))
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    corners = np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]]) + rng.uniform(-0.08, 0.08, (4, 2))
    corners = corners * size / 2 @ rotation
    corners *= rng.uniform(0.7, 1) * (size / np.ptp(corners, axis=0)).min()
    corners += rng.random(2) * (size - np.ptp(corners, axis=0)) - corners.min(axis=0)
    return image.transform(image.size, Image.Transform.QUAD, corners.ravel().tolist(), Image.Resampling.BILINEAR)


def simulate_lighting(image: Image.Image, rng: Generator) -> Image.Image:
    """Change exposure, contrast and the colour of the light."""
    warmth, tint = rng.normal(0.1, 0.25), rng.normal(0, 0.06)
    gains = np.exp([warmth, tint, -warmth]) * 2 ** rng.uniform(-2, 0.2)
    curves = (gains[:, None] * LEVELS ** (GAMMA * rng.uniform(0.85, 1.25))) ** (1 / GAMMA)
    return ImageEnhance.Color(_apply_tone_curves(image, curves)).enhance(rng.uniform(0.75, 1.15))


def add_sensor_noise(image: Image.Image, rng: Generator) -> Image.Image:
    """Add a small sensor's blur and noise."""
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.2, 1.2))))
    noise = rng.standard_normal(pixels.shape, dtype=np.float32) * rng.uniform(1, 7)
    return apply_jpeg_compression(_convert_to_image(pixels + noise), int(rng.integers(50, 90)))


def simulate_phone(image: Image.Image, rng: Generator) -> Image.Image:
    """Apply `crop_and_skew`, `simulate_lighting` and `add_sensor_noise`."""
    return add_sensor_noise(simulate_lighting(crop_and_skew(image, rng), rng), rng)


def apply_uneven_lighting(image: Image.Image, rng: Generator) -> Image.Image:
    """Light the room with one coloured lamp or a flash, and leave the rest dim."""
    y, x = np.mgrid[0:1:16j, 0:1:16j]
    lamp = np.exp(-((x - rng.random()) ** 2 + (y - rng.random()) ** 2) / rng.uniform(0.1, 0.5))[..., None]
    lamp_colour, ambient_colour = np.exp(rng.normal(0, 0.1, (2, 1)) * [1, 0, -1] + rng.normal(0, 0.03, (2, 3)))
    light = lamp * lamp_colour * rng.uniform(1, 1.4) + (1 - lamp) * ambient_colour * rng.uniform(0.25, 0.6)
    gains = np.asarray(_convert_to_image(light * 128).resize(image.size, Image.Resampling.BILINEAR), np.float32) / 128
    return _convert_to_image(np.asarray(image) * gains)


def apply_photo_filter(image: Image.Image, rng: Generator) -> Image.Image:
    """Apply a sharing app's colour filter: faded, toned, vivid, sepia or black and white."""
    saturation = 0 if rng.random() < 0.15 else rng.uniform(0.3, 1.8)
    contrast = LEVELS - rng.uniform(-0.05, 0.12) * np.sin(2 * np.pi * LEVELS)
    toned = contrast.clip(0, 1) ** np.exp(rng.normal(0, 0.15, (3, 1)) + rng.normal(0, 0.15))
    fade = rng.uniform(0, 0.15) * rng.uniform(0.5, 1, (3, 1))
    return _apply_tone_curves(ImageEnhance.Color(image).enhance(saturation), fade + (1 - fade) * toned)


def mirror_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Flip left and right, as a front camera does."""
    return ImageOps.mirror(image)


def compress_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Compress heavily, as repeated sharing does."""
    return apply_jpeg_compression(image, int(rng.integers(8, 25)))


def downscale_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Return a JPEG-compressed copy of 96 to 224 pixels on the long side."""
    side = int(rng.integers(96, 225))
    return apply_jpeg_compression(ImageOps.contain(image, (side, side)), 75)


EXTRA_AUGMENTATIONS: dict[str, Augmentation] = {
    "uneven-light": apply_uneven_lighting,
    "filter": apply_photo_filter,
    "mirrored": mirror_image,
    "compressed": compress_image,
    "small": downscale_image,
}


def add_person(
    image: Image.Image, rng: Generator, people: Sequence[Image.Image]
) -> tuple[Image.Image, NDArray[np.bool_]]:
    """Paste one of the RGBA cutouts `people`. Return the image and a (height, width) mask of the covered pixels."""
    layer = _place_cutout(_augment_cutout(people[int(rng.integers(len(people)))], rng), image.size, rng)
    alpha = layer.getchannel("A")
    return Image.composite(layer.convert("RGB"), image, alpha), np.asarray(alpha) > 127


def add_redaction(
    image: Image.Image, rng: Generator, people: Sequence[Image.Image] = ()
) -> tuple[Image.Image, NDArray[np.bool_]]:
    """Hide a box, an oval or a person's outline under paint, blur, pixelation or a sticker. Returns as `add_person`."""
    shape = Image.new("RGBA", (int(rng.integers(50, 130)), 100))
    match rng.integers(3 if people else 2):
        case 0:
            shape.paste("white", (0, 0, *shape.size))
        case 1:
            ImageDraw.Draw(shape).ellipse((0, 0, *shape.size), "white")
        case _:
            shape = _augment_cutout(people[int(rng.integers(len(people)))], rng)
    alpha = _place_cutout(shape, image.size, rng).getchannel("A")
    background = add_person(image, rng, people)[0] if people and rng.random() < 0.5 else image
    fill = (
        _fill_with_paint,
        _fill_with_paint,
        _fill_with_paint,
        _fill_with_blur,
        _fill_with_pixelation,
        _fill_with_sticker,
    )[rng.integers(6)](background, rng)
    return Image.composite(fill, image, alpha), np.asarray(alpha) > 127


def _augment_cutout(person: Image.Image, rng: Generator) -> Image.Image:
    """Randomize the crop, colours, mirroring and rotation of the cutout `person`, since there are few cutouts."""
    person = person.crop((0, 0, person.width, round(person.height * rng.uniform(0.4, 1))))
    if rng.random() < 0.5:
        curves = LEVELS ** (rng.uniform(0.3, 1) * np.exp(rng.normal(0, 0.25, (3, 1))))
        person = Image.merge(
            "RGBA", (*_apply_tone_curves(person.convert("RGB"), curves).split(), person.getchannel("A"))
        )
    if rng.random() < 0.5:
        person = ImageOps.mirror(person)
    if rng.random() < 0.25:
        person = person.rotate(rng.uniform(-90, 90), Image.Resampling.BILINEAR, expand=True)
    return person


def _place_cutout(cutout: Image.Image, size: tuple[int, int], rng: Generator) -> Image.Image:
    """Return a transparent layer of `size` with `cutout` over about 8% to 42% of it."""
    width, height = size
    area = np.asarray(cutout.getchannel("A")).sum() / 255
    scale = min(np.sqrt(rng.uniform(0.08, 0.42) * width * height / max(area, 1)), 1.5 * max(size) / max(cutout.size))
    cutout = cutout.resize((int(cutout.width * scale) + 1, int(cutout.height * scale) + 1))
    left = rng.uniform(0.2, 0.8) * width - cutout.width / 2
    top = max(height - cutout.height * rng.uniform(0.9, 1.25), rng.uniform(0, 0.15) * height)
    layer = Image.new("RGBA", size)
    layer.paste(cutout, (round(left), round(top)))
    return layer


def _fill_with_paint(image: Image.Image, rng: Generator) -> Image.Image:
    colours = ((0, 0, 0), (255, 255, 255), (int(rng.integers(256)),) * 3, _sample_colour(rng), _sample_colour(rng))
    return Image.new("RGB", image.size, colours[rng.integers(len(colours))])


def _fill_with_blur(image: Image.Image, rng: Generator) -> Image.Image:
    return image.filter(ImageFilter.GaussianBlur(max(image.size) * rng.uniform(0.015, 0.05)))


def _fill_with_pixelation(image: Image.Image, rng: Generator) -> Image.Image:
    block_size = max(2, round(max(image.size) * rng.uniform(0.02, 0.07)))
    return image.reduce(block_size).resize(image.size, Image.Resampling.NEAREST)


def _fill_with_sticker(image: Image.Image, rng: Generator) -> Image.Image:
    """Return bright, flat ellipses with dark outlines, as in a cartoon sticker."""
    sticker = Image.new("RGB", image.size, (255, 205, 50) if rng.random() < 0.4 else _sample_colour(rng))
    draw = ImageDraw.Draw(sticker)
    for _ in range(rng.integers(6, 20)):
        centre, radii = rng.random(2) * image.size, rng.uniform(0.02, 0.12, 2) * max(image.size)
        draw.ellipse([*(centre - radii), *(centre + radii)], _sample_colour(rng), "black", int(rng.integers(5)))
    return sticker


def _sample_colour(rng: Generator) -> tuple[int, ...]:
    return tuple(rng.integers(-64, 320, 3).clip(0, 255).tolist())


def _apply_tone_curves(image: Image.Image, curves: NDArray[np.floating]) -> Image.Image:
    """Map each channel through its row of `curves`, of shape (3, 256) with values from 0 to 1."""
    return image.point((curves.clip(0, 1) * 255).round().astype(int).ravel().tolist())


def _convert_to_image(pixels: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def apply_jpeg_compression(image: Image.Image, quality: int) -> Image.Image:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return Image.open(buffer).convert("RGB")
