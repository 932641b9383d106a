"""Conversion to sRGB, from an ICC profile or from the code points (ITU-T H.273) of video, HEIC and AVIF."""

from functools import cache, lru_cache
from io import BytesIO
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageFilter

Floats = NDArray[np.float64]

LINEAR, PQ, HLG = 8, 16, 18
ADOBE = -1  # Adobe RGB has no code point, and cameras name it in EXIF without a profile.
SRGB_PRIMARIES = ((0.64, 0.33), (0.3, 0.6), (0.15, 0.06))
WIDE_PRIMARIES = {
    9: ((0.708, 0.292), (0.17, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)),  # Display P3
    ADOBE: ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06)),
}
D65 = (0.3127, 0.329)
DIFFUSE_WHITE_NITS = 203  # The nits of diffuse white in HDR (ITU-R BT.2408).
TONE_MAP_KNEE = 0.5  # HDR light above this fraction of diffuse white is compressed, not clipped.
TABLE_SIZE = 33


class CodePoints(NamedTuple):
    primaries: int
    transfer: int


ColourSpace = bytes | CodePoints | None
"""An ICC profile, code points, or None for sRGB."""


def choose_colour_space(profile: bytes | None, code_points: CodePoints | None) -> ColourSpace:
    """Prefer `profile`, unless `code_points` state HDR, which a profile cannot describe."""
    return code_points if get_hdr_notes(code_points) else profile or code_points


def get_hdr_notes(colour_space: ColourSpace) -> tuple[str, ...]:
    return (
        ("converted from HDR",) if isinstance(colour_space, CodePoints) and colour_space.transfer in (PQ, HLG) else ()
    )


def convert_to_srgb(image: Image.Image, colour_space: ColourSpace) -> Image.Image:
    if isinstance(colour_space, bytes) and (transform := _build_transform(colour_space, image.mode)):
        return transform.apply(image)
    if image.mode != "RGB":
        image = image.convert("RGB")
    if not isinstance(colour_space, CodePoints):
        return image
    if colour_space.transfer == LINEAR:  # Too steep near black for the table.
        image = image.point((255 * _encode_srgb(np.linspace(0, 1, 256))).round().tolist() * 3)
    return (
        image.filter(_build_lookup_table(colour_space))
        if colour_space.primaries in WIDE_PRIMARIES or get_hdr_notes(colour_space)
        else image
    )


@lru_cache(32)
def _build_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if `profile` is invalid or changes no colour, as the many sRGB profiles do."""
    try:
        transform = ImageCms.buildTransform(BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    test_image = Image.frombytes(mode, (256, 1), np.random.default_rng(0).bytes(1024))
    change = np.asarray(transform.apply(test_image), int) - np.asarray(test_image.convert("RGB"))
    return transform if np.abs(change).max() > 2 else None


@cache
def _build_lookup_table(code_points: CodePoints) -> ImageFilter.Color3DLUT:
    signal = np.indices((TABLE_SIZE,) * 3).reshape(3, -1)[::-1].T / (TABLE_SIZE - 1)
    primaries = WIDE_PRIMARIES.get(code_points.primaries, SRGB_PRIMARIES)
    light = (
        _decode_transfer(signal, code_points.transfer)
        @ np.linalg.solve(_compute_xyz_matrix(SRGB_PRIMARIES), _compute_xyz_matrix(primaries)).T
    )
    if get_hdr_notes(code_points):
        peak = np.maximum(light.max(axis=1, keepdims=True), TONE_MAP_KNEE)
        light *= (1 - (1 - TONE_MAP_KNEE) ** 2 / (peak + 1 - 2 * TONE_MAP_KNEE)) / peak
    return ImageFilter.Color3DLUT(TABLE_SIZE, _encode_srgb(light.clip(0, 1)).astype(np.float32))


def _encode_srgb(light: Floats) -> Floats:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _decode_transfer(signal: Floats, transfer: int) -> Floats:
    """Return linear light, with diffuse white at 1. HDR curves follow ITU-R BT.2100; an unknown one is sRGB's."""
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        return (
            (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
            * 1e4
            / DIFFUSE_WHITE_NITS
        )
    if transfer == HLG:
        scene = np.where(signal <= 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        return np.asarray(scene * (scene @ [[0.2627], [0.678], [0.0593]]) ** 0.2 * 1000 / DIFFUSE_WHITE_NITS)
    if transfer == ADOBE:
        return signal**2.2
    return np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _compute_xyz_matrix(primaries: tuple[tuple[float, float], ...]) -> Floats:
    columns = np.array([(x / y, 1, (1 - x - y) / y) for x, y in (*primaries, D65)]).T
    # Named, because mypy takes minutes over the two steps as one expression.
    scales: Floats = np.linalg.solve(columns[:, :3], columns[:, 3])
    return np.asarray(columns[:, :3] * scales)
