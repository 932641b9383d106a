"""Detection of seams: straight, axis-aligned boundaries between two photographs that touch or nearly touch.

A door frame is a straight edge too, but it seldom spans the whole picture exactly, and one of its sides is uniform. A
small perceptron over such features tells the two apart. `python -m training.seams` fits it.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

Pixels = NDArray[np.uint8]

SAMPLED_ROW_COUNT = 96
MIN_PART_FRACTION = 0.17  # Of the width, on either side of a seam.
MIN_PART_PIXELS = 20
MIN_CONTRAST = 0.4  # Mean log ratio of the step across a column to the steps beside it.
MAX_CANDIDATE_COUNT = 3
NOISE_LEVEL = 6  # Added to both terms of a ratio, in levels summed over RGB.
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
REGULAR_POSITIONS = np.array([1 / 2, 1 / 3, 2 / 3, 1 / 4, 3 / 4])

PARAMETERS_PATH = Path(__file__).with_name("seam_classifier.safetensors")


class SeamCandidate(NamedTuple):
    position: int  # The index of the column or row.
    features: NDArray[np.float64]

    @property
    def logit(self) -> float:
        """The log odds that the edge is a seam."""
        parameters = _load_parameters()
        hidden = np.maximum(self.features @ parameters["hidden_weights"] + parameters["hidden_bias"], 0)
        return float(hidden @ parameters["output_weights"] + parameters["output_bias"][0])


def find_seam_candidates(pixels: Pixels, is_vertical: bool) -> list[SeamCandidate]:
    """Return the columns of `pixels`, shape (height, width, 3), that may be seams if `is_vertical`, else the rows."""
    pixels = pixels if is_vertical else pixels.transpose(1, 0, 2)
    height, width, _ = pixels.shape
    margin = max(round(width * MIN_PART_FRACTION), MIN_PART_PIXELS)
    if width <= 2 * margin or height < MIN_PART_PIXELS:
        return []
    rows = np.linspace(0, height - 1, SAMPLED_ROW_COUNT).astype(np.intp)
    sample = np.ascontiguousarray(pixels[rows, margin - 3 : width - margin + 3].transpose(2, 0, 1), np.int16)
    steps = np.abs(sample[:, :, 2:] - sample[:, :, :-2]).sum(axis=0, dtype=np.float32) + NOISE_LEVEL
    contrast = np.log(2 * steps[:, 2:-2] / (steps[:, :-4] + steps[:, 4:])).clip(-0.5, 2)
    profile = contrast.mean(axis=0)
    candidates: list[SeamCandidate] = []
    while len(candidates) < MAX_CANDIDATE_COUNT and profile.max() >= MIN_CONTRAST:
        peak = int(profile.argmax())
        profile[max(peak - 2, 0) : peak + 3] = 0
        features = _compute_features(pixels, margin + peak, contrast[:, peak])
        candidates.append(SeamCandidate(margin + peak, np.append(features, is_vertical)))
    return candidates


def _compute_features(pixels: Pixels, column: int, contrast: NDArray[np.float32]) -> NDArray[np.float64]:
    """Describe the edge at `column`. `contrast` holds its log ratio in each sampled row."""
    height, width, _ = pixels.shape
    strip = pixels[:, column - 4 : column + 5].astype(np.float32)
    grey = strip @ LUMA_WEIGHTS  # JPEG keeps luma at full resolution, but not chroma.
    step = strip[:, 6] - strip[:, 2]
    section_contrasts = np.sort(contrast.reshape(12, -1).mean(axis=1))

    # Structures that meet a seam end there, so the derivatives along it are uncorrelated across it.
    slopes = np.tanh((grey[3:] - grey[:-3]) / 8)
    across, left, right = (_compute_cosine(slopes[:, i], slopes[:, j]) for i, j in ((3, 5), (1, 3), (5, 7)))
    activities = np.sort(np.log(np.abs(slopes[:, [2, 6]]).mean(axis=0) + 0.02))

    # A seam has the same profile in every row: the pixels across it are a fixed blend of its two sides.
    grey_step = grey[:, 6:7] - grey[:, 2:3]
    blend = ((grey[:, 3:6] - grey[:, 2:3]) * grey_step / (grey_step**2 + 10)).clip(-0.5, 1.5)
    weights = np.minimum(np.abs(grey_step[:, 0]), 30) + 1e-3
    weights /= weights.sum()
    blend_error = weights @ np.abs(blend - weights @ blend).clip(max=0.5).mean(axis=1)

    # Nothing photographed is as sharp as a seam, nor as precisely aligned with the pixel grid.
    pixel_steps = np.abs(np.diff(grey, axis=1)) + 1.5
    peak_steps = pixel_steps[:, 3:5].sum(axis=1) / (pixel_steps[:, 2] + pixel_steps[:, 5])
    sharpness = np.log(peak_steps).clip(-0.5, 2)

    distances = np.maximum(np.abs(REGULAR_POSITIONS * width - (column + 0.5)) - 1, 0) / width
    return np.array(
        [
            contrast.mean(),
            section_contrasts[:2].mean(),
            section_contrasts[:6].mean(),
            (contrast > 0.2).mean(),
            min(contrast[:6].mean(), contrast[-6:].mean()),
            sharpness.mean(),
            (sharpness < -0.1).mean(),
            across,
            min(left, right),
            *activities,
            np.log(blend_error + 0.01),
            np.abs(np.tanh(step / 8).mean(axis=0)).mean(),
            distances[0] < 0.006,
            distances[1:].min() < 0.006,
            np.log(np.abs(grey - np.median(grey, axis=0)).mean(axis=0).min() + 1),  # A hairline gutter is uniform.
            np.abs(np.tanh((grey[:, 8] - grey[:, 0]) / 8).mean()),
            _compute_cosine(slopes[:, 0], slopes[:, 8]),
            np.log(height),
            np.log(min(column, width - column) / height),
        ]
    )


def _compute_cosine(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    return float(first @ second / np.sqrt((first @ first + 1) * (second @ second + 1)))


@cache
def _load_parameters() -> dict[str, NDArray[np.float32]]:
    return load(PARAMETERS_PATH.read_bytes())
