"""Painting out people and masks in a picture that is to be shown or printed."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from roomtrace.method import Method
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import View, extract_views
from roomtrace.preprocessing.masks import apply_mask
from roomtrace.records.base import FULL_AREA

PAINT_COLOUR = (96, 96, 96)
# The automatic mask has cells of about a sixteenth of the long side, and hair and hands reach beyond them.
DILATION_FRACTION = 1 / 16
DILATION_GRID_SIDE = 64


def compute_automatic_mask(method: Method, picture: Picture) -> Image.Image:
    """Return a mask of mode L over `picture`: 255 where `method` ignores it, or outside the parts that it describes."""
    return _build_mask(_extract_unmasked_views(method, picture), picture.image.size, dilate=False)


def redact_picture(method: Method, picture: Picture, masks: Iterable[bytes] = ()) -> Image.Image:
    """Return `picture.image` with opaque paint over its own mask, the PNG `masks` and the dilated automatic mask.

    A picture that `method` does not take for a room is painted over entirely: it may not have been searched for people.
    """
    views = [view for view in _extract_unmasked_views(method, picture) if not view.description.not_a_room]
    mask = _build_mask(views, picture.image.size, dilate=True)
    for png in masks:
        picture = apply_mask(picture, png)
    if picture.mask:
        mask = ImageChops.lighter(mask, picture.mask.filter(ImageFilter.MaxFilter(3)))  # Scaling blurs its outline.
    return Image.composite(Image.new("RGB", mask.size, PAINT_COLOUR), picture.image, mask.point([0] + [255] * 255))


def _extract_unmasked_views(method: Method, picture: Picture) -> Sequence[View]:
    """An examiner's mask would switch off the detection of people, so it is removed."""
    still = Picture(picture.image) if picture.mask_given else replace(picture, area=FULL_AREA, time=None)
    return extract_views(method, still, "evidence", force=True).views


def _build_mask(views: Iterable[View], size: tuple[int, int], dilate: bool) -> Image.Image:
    width, height = size
    is_described, is_ignored = np.zeros((2, height, width), np.bool_)
    for picture, description in views:
        left, top, right, bottom = (round(value) for value in np.multiply(picture.area, size * 2).tolist())
        grid = picture.ignored(64, 64) if description.ignored is None else description.ignored
        cells = Image.fromarray(grid).convert("L")
        if dilate:
            cells = cells.resize((DILATION_GRID_SIDE, DILATION_GRID_SIDE), Image.Resampling.BOX)
            cells = cells.filter(ImageFilter.MaxFilter(2 * math.ceil(DILATION_FRACTION * DILATION_GRID_SIDE) + 1))
        if right > left and bottom > top:
            pixels = cells.resize((right - left, bottom - top), Image.Resampling.NEAREST)
            is_described[top:bottom, left:right] = True
            is_ignored[top:bottom, left:right] |= np.asarray(pixels) > 0
    return Image.fromarray(is_ignored | ~is_described).convert("L")
