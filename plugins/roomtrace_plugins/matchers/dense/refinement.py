"""Pixel-level evidence: normalised cross-correlation (NCC) of affine-rectified windows."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from roomtrace_plugins.matchers.dense.features import DenseFeatures, Floats, sample_image

STEP = 1.4  # Pixels between the samples of a window.
TEMPLATE_RADIUS = 9  # In steps.
SEARCH_RADIUS = 6
PEAK_RADIUS = 2.5  # Shifts further than this from the best one are its rivals.
NOISE_LEVEL = 0.7  # Grey levels. Added to each window's deviation, so that flat windows correlate with nothing.


class Alignment(NamedTuple):
    targets: Floats  # (n, 2) refined positions in the reference.
    correlations: Floats  # (n,) NCC at those positions.
    sharpness: Floats  # (n,) lead of that NCC over its best rival. It is near zero along a straight edge.


def build_offsets(radius: int) -> Floats:
    """Return the (x, y) sample offsets of a square window, of shape (2 * radius + 1, 2 * radius + 1, 2)."""
    steps = np.arange(-radius, radius + 1, dtype=np.float32) * STEP
    return np.stack(np.meshgrid(steps, steps), axis=2)


def align_windows(
    questioned: DenseFeatures, reference: DenseFeatures, sources: Floats, targets: Floats, affines: Floats
) -> Alignment:
    """Search around each of `targets` for the window at `sources`, whose offsets `affines` map to the reference."""
    templates = sample_image(questioned.band_image, sources[:, None, None] + build_offsets(TEMPLATE_RADIUS))
    offsets = build_offsets(TEMPLATE_RADIUS + SEARCH_RADIUS)
    windows = sample_image(reference.band_image, targets[:, None] + offsets.reshape(-1, 2) @ affines.mT)
    surfaces = correlate_templates(templates, windows.reshape(-1, *offsets.shape[:2]))
    count, side = surfaces.shape[:2]
    rows, columns = np.divmod(surfaces[:, 1:-1, 1:-1].reshape(count, (side - 2) ** 2).argmax(axis=1), side - 2)
    indices, rows, columns = np.arange(count), rows + 1, columns + 1
    peaks = surfaces[indices, rows, columns]
    x = columns + _interpolate_peak(surfaces[indices, rows, columns - 1], peaks, surfaces[indices, rows, columns + 1])
    y = rows + _interpolate_peak(surfaces[indices, rows - 1, columns], peaks, surfaces[indices, rows + 1, columns])
    shifts = (np.column_stack([x, y]) - SEARCH_RADIUS) * STEP
    steps = np.arange(side)
    is_rival = np.hypot(steps - columns[:, None, None], steps[:, None] - rows[:, None, None]) > PEAK_RADIUS
    rivals = np.where(is_rival, surfaces, -1).max(axis=(1, 2))
    return Alignment(targets + np.matvec(affines, shifts), peaks, (peaks - rivals).clip(0))


def correlate_templates(templates: Floats, windows: Floats) -> Floats:
    """Return the NCC of each (n, t, t) template at every position inside its window, of shape (n or 1, height, width).

    Both are band-passed, so their means are taken as zero.
    """
    side, (height, width) = templates.shape[1], windows.shape[1:]
    shape = fft.next_fast_len(height, real=True), fft.next_fast_len(width, real=True)
    products = fft.irfft2(fft.rfft2(windows, shape) * fft.rfft2(templates, shape).conj(), shape)
    sums = np.pad(np.square(windows, dtype=np.float64), ((0, 0), (1, 0), (1, 0))).cumsum(axis=1).cumsum(axis=2)
    energies = sums[:, side:, side:] - sums[:, side:, :-side] - sums[:, :-side, side:] + sums[:, :-side, :-side]
    noise = (NOISE_LEVEL * side) ** 2
    template_norms = np.sqrt(np.square(templates).sum(axis=(1, 2), keepdims=True) + noise)
    window_norms = np.sqrt(energies + noise).astype(np.float32)
    return np.asarray(products[:, : height - side + 1, : width - side + 1] / window_norms / template_norms)


def _interpolate_peak(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Return the offset of a parabola's vertex from the middle of three samples."""
    return np.asarray(((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-6)).clip(-0.5, 0.5))
