"""The training pictures, their augmented copies, and what the int8 backbone makes of each."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image

from roomtrace.evaluation import augmentation
from roomtrace_plugins.methods.scene.backbone import Backbone, PatchMask
from roomtrace_plugins.methods.scene.encoder import Features
from roomtrace_plugins.methods.scene.feature_extraction import (
    build_features,
    orient_grid,
    rotate_image,
    summarize_tokens,
)
from roomtrace_plugins.methods.scene.occlusion_detection import PatchClass
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray
from training import synthetic_screens

GRAPHIC_COUNT = 400
HOLDOUT_INTERVAL = 6  # Every so-many-th place is left out of the metrics, for calibration.
MAX_ROOM_COVERAGE = 0.25  # A patch with more of a person or a redaction in it is to be ignored.

# The photographs of `rentals` were not screened, so about one in six shows no room.
Category = Literal["places", "rentals", "not-room", "graphic"]


class Source(NamedTuple):
    """One picture of the training set."""

    category: Category
    group: int  # A room's place. For another picture, its index.
    path: Path | None  # None for a graphic, which is generated.

    @property
    def is_room(self) -> bool:
        return self.category in ("places", "rentals")

    @property
    def is_held_out(self) -> bool:
        return self.group % HOLDOUT_INTERVAL == 0


class Example(NamedTuple):
    """One version of a source, on one grid."""

    early_summary: FloatArray
    summary: FloatArray
    turn_count: int  # Clockwise quarter turns that make it upright.
    classes: Array  # The `PatchClass` of each patch.
    features: Features


class Versions(NamedTuple):
    source: Source
    whole: list[Example]  # Upright, whole views. The first is the picture as it is.
    others: list[Example]  # Rotated and close views, for the room filters and the rotation classifier.


def list_rooms(train_directory: Path) -> list[Source]:
    categories: tuple[Category, ...] = "places", "rentals"
    places = [(name, directory) for name in categories for directory in sorted((train_directory / name).iterdir())]
    return [
        Source(category, index, path)
        for index, (category, directory) in enumerate(places)
        for path in sorted(directory.iterdir())
    ]


def list_other_pictures(train_directory: Path) -> list[Source]:
    paths = sorted((train_directory / "not-room").iterdir())
    photographs = [Source("not-room", index, path) for index, path in enumerate(paths)]
    return photographs + [Source("graphic", index, None) for index in range(GRAPHIC_COUNT)]


def describe_sources(
    backbone: Backbone, grid: tuple[int, int], sources: Sequence[Source], people_directory: Path
) -> list[Versions]:
    """Run `backbone` on `sources` and on augmented copies of them."""
    people = [Image.open(path).convert("RGBA") for path in sorted(people_directory.iterdir())]
    describe_image = partial(build_example, backbone, grid)

    def build_versions(source: Source, seed: int) -> Versions:
        rng = np.random.default_rng(seed)
        image = Image.open(source.path).convert("RGB") if source.path else synthetic_screens.draw_graphic(rng)
        whole, others = [describe_image(image)], []
        if source.category == "not-room":
            others += [describe_image(_degrade_image(image, rng)), describe_image(_crop_close_view(image, rng))]
        elif source.category != "graphic":
            degrade = augmentation.simulate_phone if rng.random() < 0.5 else _degrade_image
            whole.append(describe_image(degrade(image, rng)))
            if source.category == "places":
                whole.append(describe_image(*_occlude_image(image, people, rng)))
        if source.category == "places":
            view = _crop_close_view(image, rng) if seed % 3 == 0 else augmentation.simulate_phone(image, rng)
            turn_count = 0 if seed % 6 == 0 else int(rng.integers(1, 4))
            others.append(describe_image(rotate_image(view, -turn_count % 4), turn_count=turn_count))
        return Versions(source, whole, others)

    with ThreadPoolExecutor(os.process_cpu_count()) as executor:
        return list(executor.map(build_versions, sources, range(len(sources))))


def build_example(
    backbone: Backbone,
    grid: tuple[int, int],
    image: Image.Image,
    outline: PatchMask | None = None,
    patch_class: PatchClass = PatchClass.ROOM,
    turn_count: int = 0,
) -> Example:
    """`outline` marks the pixels that are of `patch_class`."""
    visible = np.ones(orient_grid(grid, image), np.bool_)
    classes = np.full(visible.shape, PatchClass.ROOM)
    if outline is not None:
        coverage = Image.fromarray(outline.astype(np.float32)).resize(visible.shape[::-1], Image.Resampling.BOX)
        classes[np.asarray(coverage) > MAX_ROOM_COVERAGE] = patch_class
    activations = backbone.run_early_blocks(image, visible)
    class_token, tokens = backbone.run_late_blocks(activations)
    summary, features = summarize_tokens(class_token, tokens, visible), build_features(image, tokens, classes > 0)
    return Example(activations.summary, summary, turn_count, classes, features)


def _crop_close_view(image: Image.Image, rng: Generator) -> Image.Image:
    fractions = rng.uniform(0.35, 0.7, 2)
    corner = rng.uniform(0, 1 - fractions) * image.size
    return augmentation.simulate_lighting(image.crop((*corner, *(corner + fractions * image.size))), rng)


def _degrade_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Apply one of the extra augmentations, after a change of view."""
    extras = list(augmentation.EXTRA_AUGMENTATIONS.values())
    first = (augmentation.crop_and_skew, augmentation.simulate_phone, augmentation.mirror_image)[rng.integers(3)]
    return extras[rng.integers(len(extras))](first(image, rng), rng)


def _occlude_image(
    image: Image.Image, people: Sequence[Image.Image], rng: Generator
) -> tuple[Image.Image, PatchMask, PatchClass]:
    """Add a person, who is in the room's light, or a redaction, which comes after it."""
    if rng.random() < 0.5:
        patch_class = PatchClass.PERSON
        image, outline = augmentation.add_person(augmentation.crop_and_skew(image, rng), rng, people)
        if rng.random() < 0.7:
            image = augmentation.add_sensor_noise(augmentation.simulate_lighting(image, rng), rng)
    else:
        patch_class = PatchClass.REDACTION
        image = augmentation.simulate_phone(image, rng) if rng.random() < 0.7 else image
        image, outline = augmentation.add_redaction(image, rng, people)
    last = (augmentation.compress_image, augmentation.downscale_image, augmentation.apply_photo_filter)[rng.integers(3)]
    image = last(image, rng) if rng.random() < 0.2 else augmentation.apply_jpeg_compression(image, 85)
    return image, outline, patch_class
