"""Detect redactions in a flat colour, of any colour and shape."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace_plugins.methods.image_ops import PixelMask, dilate_mask, resize_to_planes

MASK_SIDE = 128
MIN_AREA_FRACTION = 0.015
MAX_COLOURS = 4


def detect_redactions(image: Image.Image) -> PixelMask | None:
    """Return a mask of shape (MASK_SIDE, MASK_SIDE), or None for a drawing, whose flat shapes are its content."""
    pixels = resize_to_planes(image, MASK_SIDE, Image.Resampling.NEAREST)
    packed = pixels[0].astype(np.int32) << 16 | pixels[1].astype(np.int32) << 8 | pixels[2]
    is_flat = ~dilate_mask(np.pad(packed[1:, 1:] != packed[:-1, :-1], ((1, 0), (1, 0))))
    colours, counts = np.unique(packed[is_flat], return_counts=True)
    mask = np.zeros_like(is_flat)
    for index in np.argsort(-counts, kind="stable")[:MAX_COLOURS]:
        if counts[index] >= MIN_AREA_FRACTION * is_flat.size:
            mask |= _extract_redaction(pixels, is_flat & (packed == colours[index]))
    return None if (~mask).mean() < 0.03 or is_flat[~mask].mean() > 0.5 else mask


def _extract_redaction(pixels: NDArray[np.int16], seed: PixelMask) -> PixelMask:
    """Return the redaction around `seed`, whose pixels have exactly one colour, or an empty mask if it is none."""
    distances = np.abs(pixels - pixels[:, seed][:, :1, None]).max(axis=0)
    region = _expand_region(seed, distances <= 12)
    outline = dilate_mask(region) & ~region
    is_background = np.mean([region[0], region[-1], region[:, 0], region[:, -1]]) > 0.9  # Paper, for example.
    if is_background or not outline.any() or (distances[outline] > 20).mean() < 0.6:  # A wall or a shadow has no edge.
        return np.zeros_like(seed)
    # A leftover fringe would appear in the palette as a small, saturated object.
    return _expand_region(region, distances <= np.median(distances[outline]) / 3)


def _expand_region(region: PixelMask, is_similar: PixelMask) -> PixelMask:
    """Grow `region` by up to 4 pixels within `is_similar`, to cover compression ringing, and then by one more."""
    for _ in range(4):
        region = region | (dilate_mask(region) & is_similar)
    return dilate_mask(region)
