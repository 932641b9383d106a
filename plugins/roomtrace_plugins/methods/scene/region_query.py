"""Selecting the patches of one boxed object."""

import numpy as np

from roomtrace import Area
from roomtrace_plugins.methods.scene.patches import Patches

CONTEXT_SCALE = 3  # The backbone is given a window of this many times the box's side.


def compute_context_window(box: Area) -> Area:
    """Return a window around `box` that has the picture's own aspect ratio."""
    low, high = np.reshape(box, (2, 2))
    span = np.clip(CONTEXT_SCALE * np.sqrt(np.prod(high - low)), max(high - low), 1)
    left, top = ((low + high - span) / 2).clip(0, 1 - span).tolist()
    return left, top, min(left + float(span), 1), min(top + float(span), 1)


def select_box_patches(patches: Patches, grid: tuple[int, int], window: Area, box: Area) -> Patches | None:
    """Return the `patches` of `window` that lie in `box`, with centres in the whole picture, or None if none does."""
    (window_low, window_high), (low, high) = np.reshape(window, (2, 2)), np.reshape(box, (2, 2))
    centres = (window_low + patches.centres * (window_high - window_low)).astype(np.float32)
    radii = np.maximum(high - low, (window_high - window_low) / min(grid)) / 2  # A thin box takes a row of patches.
    is_inside = (np.abs(centres - (low + high) / 2) <= radii + 1e-6).all(axis=1)
    selected = Patches(patches.descriptors[is_inside], patches.colours[is_inside], centres[is_inside])
    return selected if is_inside.any() else None
