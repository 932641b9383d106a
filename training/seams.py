"""Fit the seam classifier of `roomtrace.preprocessing.seam_detection` on synthetic collages of Rooms `train`.

usage: python -m training.seams ROOMS_DIRECTORY OUTPUT_DIRECTORY
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from safetensors.numpy import save_file
from sklearn.neural_network import MLPClassifier

from roomtrace.evaluation.augmentation import add_redaction
from roomtrace.evaluation.collages import MAX_PANEL_COUNT, Layout, build_collage
from roomtrace.preprocessing.seam_detection import PARAMETERS_PATH, Pixels, find_seam_candidates

COLLAGE_COUNT = 1200
LAYOUTS: tuple[Layout, ...] = ("borderless grid", "borderless uneven", "borderless uneven", "grid with gutters")
POSITION_TOLERANCE = 2  # Pixels.
SIDEWAYS_PERIOD = 7  # One photograph in so many is transposed, as if it had lost its orientation tag.
REDACTION_PERIOD = 3  # One photograph or collage in so many is redacted. A box has straight edges too.
HIDDEN_UNIT_COUNT = 32

Example = tuple[NDArray[np.float64], bool]


def generate_examples(
    paths: Sequence[Path], people: Sequence[Image.Image], rng: np.random.Generator
) -> Iterator[Example]:
    """Yield the features of each candidate edge, and whether it is a seam. `people` give redactions their outlines."""

    def load_photograph(path: Path, is_redacted: bool) -> Image.Image:
        photograph = Image.open(path).convert("RGB")
        return add_redaction(photograph, rng, people)[0] if is_redacted else photograph

    for index, path in enumerate(paths):
        pixels = np.asarray(load_photograph(path, index % REDACTION_PERIOD == 0).reduce(1 + index % 2))
        yield from label_candidates(pixels if index % SIDEWAYS_PERIOD else pixels.transpose(1, 0, 2), np.empty((0, 4)))
    for index in range(COLLAGE_COUNT):
        # Consecutive files are of one place, which makes the seams between them harder to see.
        first = int(rng.integers(len(paths) - MAX_PANEL_COUNT))
        chosen = first + np.arange(MAX_PANEL_COUNT) if index % 2 else rng.integers(len(paths), size=MAX_PANEL_COUNT)
        photographs = [load_photograph(paths[int(path_index)], index % REDACTION_PERIOD == 0) for path_index in chosen]
        collage, areas = build_collage(photographs, LAYOUTS[index // 2 % len(LAYOUTS)], rng)
        collage = collage.reduce(max(min(collage.size) // int(rng.choice([170, 300, 300])), 1))
        pixels, boxes = np.asarray(collage), np.multiply(areas, collage.size * 2)
        # The recursion meets the hull of each row, of each column, of each single panel and of all panels.
        subsets = [boxes[boxes[:, side] == edge] for side in (0, 1) for edge in np.unique(boxes[:, side])]
        for subset in [boxes, *subsets, *boxes[:2, None]]:
            left, top, right, bottom = np.rint([*subset[:, :2].min(axis=0), *subset[:, 2:].max(axis=0)]).astype(int)
            centres = (boxes[:, :2] + boxes[:, 2:]) / 2
            enclosed = boxes[((centres > (left, top)) & (centres < (right, bottom))).all(axis=1)]
            if len(enclosed) == len(subset):
                yield from label_candidates(pixels[top:bottom, left:right], subset - (left, top, left, top))


def label_candidates(pixels: Pixels, boxes: NDArray[np.float64]) -> Iterator[Example]:
    """A candidate is a seam if it lies on a side of one of `boxes` and passes through none of them."""
    for is_vertical, (starts, ends) in (True, boxes[:, 0::2].T), (False, boxes[:, 1::2].T):
        for position, features in find_seam_candidates(pixels, is_vertical):
            is_inside = (starts + POSITION_TOLERANCE < position + 0.5) & (position + 0.5 < ends - POSITION_TOLERANCE)
            yield features, len(boxes) > 1 and not is_inside.any()


def main(rooms_directory: Path, output_directory: Path) -> None:
    paths = sorted(path for name in ("places", "rentals") for path in (rooms_directory / "train" / name).glob("*/*"))
    people = [Image.open(path).convert("RGBA") for path in sorted((rooms_directory / "train" / "people").iterdir())]
    features, labels = map(np.array, zip(*generate_examples(paths, people, np.random.default_rng(0)), strict=True))
    mean, deviation = features.mean(axis=0), features.std(axis=0)
    model = MLPClassifier(HIDDEN_UNIT_COUNT, alpha=0.03, max_iter=500, random_state=0)
    model.fit((features - mean) / deviation, labels)
    hidden_weights = model.coefs_[0] / deviation[:, None]
    parameters = {
        "hidden_weights": hidden_weights,
        "hidden_bias": model.intercepts_[0] - mean @ hidden_weights,
        "output_weights": model.coefs_[1][:, 0],
        "output_bias": model.intercepts_[1],
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    tensors = {name: np.ascontiguousarray(value, np.float32) for name, value in parameters.items()}
    save_file(tensors, output_directory / PARAMETERS_PATH.name)
    print(f"Fitted on {len(labels):,} edges, of which {labels.sum():,} are seams.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
