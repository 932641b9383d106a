"""Detect people, blur, pixelation and stickers with boosted trees.

The trees have no model of bodies or faces. They look for an area whose colours and texture occur nowhere else in the
picture and that lacks a room's straight edges, so they miss parts of most people and some people altogether.
"""

import numpy as np
from PIL import Image

from roomtrace_plugins.methods.colour.boosted_trees import BoostedTrees
from roomtrace_plugins.methods.colour.redaction_detection import MASK_SIDE
from roomtrace_plugins.methods.image_ops import (
    PixelMask,
    Planes,
    blur_planes,
    convert_to_opponent,
    dilate_mask,
    pool_planes,
    quantize_signed,
    quantize_uniform,
    resize_to_planes,
)

GRID_SIDE = 32
MIN_PROBABILITY = 0.4
MIN_AREA_FRACTION = 0.04


def detect_occlusions(image: Image.Image, trees: BoostedTrees) -> PixelMask:
    """Return a mask of shape (MASK_SIDE, MASK_SIDE) of what seems to occlude the room."""
    probabilities = trees.predict_probabilities(compute_cell_features(image)).reshape(GRID_SIDE, GRID_SIDE)
    mask = blur_planes(probabilities, 1) > MIN_PROBABILITY
    mask &= mask.mean() >= MIN_AREA_FRACTION
    return dilate_mask(mask.repeat(MASK_SIDE // GRID_SIDE, axis=0).repeat(MASK_SIDE // GRID_SIDE, axis=1))


def compute_cell_features(image: Image.Image) -> Planes:
    """Return the features of each grid cell, of shape (feature_count, GRID_SIDE**2)."""
    levels = resize_to_planes(image, MASK_SIDE, Image.Resampling.NEAREST).astype(np.float32) + 8
    levels /= levels.mean(axis=(1, 2), keepdims=True)
    lightness, red, yellow = convert_to_opponent(pool_planes(levels, GRID_SIDE))
    colours = np.stack([np.log(lightness), red / lightness, yellow / lightness])
    y, x = np.mgrid[0 : 1 : GRID_SIDE * 1j, -1 : 1 : GRID_SIDE * 1j].astype(np.float32)
    texture = _compute_texture_features(np.log(levels.mean(axis=0)))
    local = np.concatenate([colours, texture, _compute_layout_features(colours, y, x)])
    mean, near, far = local.mean(axis=(1, 2), keepdims=True), blur_planes(local, 1.5), blur_planes(local, 4)
    foreground = np.broadcast_to(far[:, GRID_SIDE * 5 // 8, GRID_SIDE // 2, None, None] - mean, local.shape)
    return np.concatenate([[y, np.abs(x)], local, near - mean, far, foreground]).reshape(-1, GRID_SIDE * GRID_SIDE)


def _compute_texture_features(lightness: Planes) -> Planes:
    """Return each cell's edge strength, edge coherence from the structure tensor, fine detail and flatness."""
    gradient_y, gradient_x = np.gradient(lightness)
    steps = np.abs(np.diff(lightness, axis=1, prepend=lightness[:, :1]))
    high_pass = np.abs(lightness - blur_planes(lightness, 1))
    magnitude = np.sqrt(gradient_y * gradient_y + gradient_x * gradient_x) + 1e-3
    anisotropy = (gradient_x * gradient_x - gradient_y * gradient_y) / magnitude
    tensor = np.stack([anisotropy, 2 * gradient_x * gradient_y / magnitude, magnitude])
    axial, diagonal, strength = blur_planes(pool_planes(tensor, GRID_SIDE), 0.7)
    detail = np.log(pool_planes(np.stack([high_pass, np.minimum(high_pass, 0.01)]), GRID_SIDE) + 1e-3)
    flatness = pool_planes((steps < 0.002).astype(np.float32), GRID_SIDE)
    return np.stack([np.log(strength), axial / strength, np.hypot(axial, diagonal) / strength, *detail, flatness])


def _compute_layout_features(colours: Planes, y: Planes, x: Planes) -> Planes:
    """Return where the cells of each cell's colour lie: a wall's reach the borders, while a coat's are compact."""
    bins = quantize_uniform(colours[0] / 3 + 0.65, 6) * 5 + quantize_signed(colours[1] * 6, 5)
    bins = bins * 5 + quantize_signed(colours[2] * 4, 5)
    counts = np.bincount(bins.ravel())[bins]

    def compute_bin_means(values: Planes) -> Planes:
        return np.asarray(np.bincount(bins.ravel(), values.ravel())[bins] / counts, np.float32)

    is_border = ((np.abs(x) > 0.75) | (y < 0.1)).astype(np.float32)
    deviation = np.abs(x - compute_bin_means(x))
    means = map(compute_bin_means, (is_border, y, np.abs(x), deviation))
    return np.stack([np.log(counts, dtype=np.float32), *means, deviation])
