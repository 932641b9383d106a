"""Fit the parameters of `colour`: its metric, room filter, occlusion detector and lead threshold."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageFilter, ImageOps
from safetensors.numpy import save_file
from scipy.linalg import eigh
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import normalize

from roomtrace import Description, Gallery
from roomtrace.evaluation import augmentation
from roomtrace_plugins.methods.colour.boosted_trees import TREE_DEPTH, BoostedTrees
from roomtrace_plugins.methods.colour.method import PARAMETERS_PATH, Colour
from roomtrace_plugins.methods.colour.occlusion_detection import GRID_SIDE, compute_cell_features, detect_occlusions
from roomtrace_plugins.methods.colour.redaction_detection import detect_redactions
from roomtrace_plugins.methods.colour_histograms import compute_histograms
from training import synthetic_screens

Floats = NDArray[np.float32]
Labels = NDArray[np.intp]
OccludedImage = tuple[Image.Image, NDArray[np.bool_]]

VECTOR_DIMENSION = 256
SHRINKAGE = 0.2
FALSE_REJECTION_RATES = 0.006, 0.001  # The fractions of rooms that may be classified as other photograph, and graphic.
FALSE_LEAD_RATE = 0.04  # The fraction of rooms of absent hotels that may get a possible lead.


def fit_colour(train_directory: Path, output_directory: Path) -> Path:
    """Fit on `places/`, `not-room/` and `people/` of `train_directory`, and return the parameter file's path."""
    rng = np.random.default_rng(0)
    paths = sorted((train_directory / "places").glob("*/*"))
    rooms = [_load_image(path) for path in paths]
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    people = [
        ImageOps.contain(Image.open(path).convert("RGBA"), (256, 256))
        for path in sorted((train_directory / "people").iterdir())
    ]
    augmented = [[_augment_image(room, rng) for room in rooms] for _ in range(3)]
    occluded = [_add_occlusion(room, people, rng) for room in rooms]

    unoccluded = [(room, np.zeros((1, 1), np.bool_)) for room in rooms[::2] + augmented[0][1::2]]
    trees = _fit_occlusion_detector(occluded + unoccluded, rng)

    # Five variants of each photograph: the original, three augmented, and one occluded and then masked.
    masked = [compute_histograms(image, detect_occlusions(image, trees)) for image, _ in occluded]
    variants = np.stack([*map(_extract_histograms, [rooms, *augmented]), masked])
    mean, metric = _fit_metric(variants, labels)

    photographs = [_load_image(path) for path in sorted((train_directory / "not-room").iterdir())]
    graphics = [_generate_graphic(rng) for _ in range(400)]
    room_histograms = np.stack(
        [
            *variants[:2],
            _extract_histograms(image for image, _ in occluded),
            _extract_histograms(_quantize_image(room, rng) for room in rooms),
        ]
    )
    photograph_histograms = np.stack(
        [
            _extract_histograms(photographs),
            *(_extract_histograms(_augment_image(image, rng) for image in photographs) for _ in range(3)),
        ]
    )
    # Redactions are not detected in a gallery photograph, so graphics are also fitted with their flat shapes unmasked.
    graphic_histograms = np.stack([_extract_histograms(graphics), list(map(compute_histograms, graphics))])
    filters = [
        _fit_filter(room_histograms, labels, histograms, rate)
        for histograms, rate in zip((photograph_histograms, graphic_histograms), FALSE_REJECTION_RATES, strict=True)
    ]

    tensors: dict[str, NDArray[Any]] = {
        **trees.to_tensors(),
        "mean": mean,
        "metric": metric.astype(np.float16),
        "filter": np.array([weights for weights, _ in filters], np.float32),
        "filter_bias": np.array([bias for _, bias in filters], np.float32),
        "possible": np.array(_fit_lead_threshold(variants, labels), np.float32),
    }
    output_directory.mkdir(parents=True, exist_ok=True)
    save_file(tensors, output_path := output_directory / PARAMETERS_PATH.name)
    return output_path


def _extract_histograms(images: Iterable[Image.Image]) -> Floats:
    return np.stack([compute_histograms(image, detect_redactions(image)) for image in images])


def _load_image(path: Path) -> Image.Image:
    image = Image.open(path)
    image.draft("RGB", (112, 112))
    return image.convert("RGB")


def _augment_image(image: Image.Image, rng: Generator) -> Image.Image:
    """Simulate another photograph of the same view, with a further degradation 60% of the time."""
    image = augmentation.simulate_lighting(augmentation.crop_and_skew(image, rng), rng)
    degradations = (
        augmentation.add_sensor_noise,
        augmentation.add_sensor_noise,
        augmentation.apply_uneven_lighting,
        augmentation.apply_uneven_lighting,
        augmentation.apply_photo_filter,
        augmentation.compress_image,
        augmentation.downscale_image,
    )
    return degradations[rng.integers(len(degradations))](image, rng) if rng.random() < 0.6 else image


def _add_occlusion(image: Image.Image, people: Sequence[Image.Image], rng: Generator) -> OccludedImage:
    """Add a person, before the lighting changes, or a redaction, after it. Return the image and the true mask."""
    image = augmentation.crop_and_skew(image, rng)
    if rng.random() < 0.6:
        image, mask = augmentation.add_person(image, rng, people)
        image = augmentation.simulate_lighting(image, rng)
        return augmentation.add_sensor_noise(image, rng) if rng.random() < 0.5 else image, mask
    image, mask = augmentation.add_redaction(augmentation.simulate_lighting(image, rng), rng, people)
    return augmentation.add_sensor_noise(image, rng) if rng.random() < 0.2 else image, mask


def _quantize_image(room: Image.Image, rng: Generator) -> Image.Image:
    """Reduce `room` to a few flat colours, so that flatness alone does not make the filter reject a picture."""
    quantized = room.quantize(int(rng.integers(5, 40)), Image.Quantize.FASTOCTREE)
    return quantized.filter(ImageFilter.ModeFilter(5)).convert("RGB")


def _generate_graphic(rng: Generator) -> Image.Image:
    choice = rng.random()
    if choice < 0.05:
        return Image.new("RGB", (64, 64), tuple(rng.integers(256, size=3).tolist()))
    image = synthetic_screens.draw_document(rng) if choice < 0.35 else synthetic_screens.draw_screenshot(None, rng)[0]
    width_fraction, height_fraction = rng.uniform(0.5, 1.5, 2).clip(0, 1).tolist()
    return image.crop((0, 0, image.width * width_fraction, image.height * height_fraction))


def _fit_metric(variants: Floats, labels: Labels) -> tuple[Floats, Floats]:
    """Return the mean and the projection of a linear discriminant analysis with shrinkage.

    `variants` has shape (variant_count, photograph_count, feature_count), and `labels` gives each photograph's hotel.
    """
    mean = variants.mean(axis=(0, 1))
    centroids = np.stack([variants[:, labels == label].mean(axis=(0, 1)) for label in range(labels.max() + 1)])
    centred, residuals = ((variants - centre).reshape(-1, len(mean)) for centre in (mean, centroids[labels]))
    within_scatter = residuals.T @ residuals
    within_scatter[np.diag_indices_from(within_scatter)] += SHRINKAGE * within_scatter.diagonal().mean()
    largest = len(mean) - VECTOR_DIMENSION, len(mean) - 1
    eigenvalues, eigenvectors = eigh(centred.T @ centred, within_scatter, subset_by_index=largest)
    metric = (eigenvectors * eigenvalues**0.25).T
    return mean, np.ascontiguousarray(metric / np.abs(metric).max())


def _fit_lead_threshold(variants: Floats, labels: Labels) -> float:
    """Return the margin that `FALSE_LEAD_RATE` of rooms reach when their hotel is absent, cross-validated by hotel."""
    method, margins = Colour(Colour.Options(), {}), []
    for is_held_out in (labels % 3 == fold for fold in range(3)):
        mean, metric = _fit_metric(variants[:, ~is_held_out], np.unique(labels[~is_held_out], return_inverse=True)[1])
        vectors = normalize((variants[:, is_held_out] - mean).reshape(-1, len(mean)) @ metric.T)
        fold_labels = labels[is_held_out]
        codes = [{"vector": vector} for vector in vectors[: len(fold_labels)]]
        gallery = Gallery.from_codes(fold_labels.astype(str).tolist(), codes)
        for vector, label in zip(vectors, cycle(fold_labels)):
            matches = method.rank(Description((), {"vector": vector}), gallery.select_rows(fold_labels != label), 5)
            margins.append(method.standing(matches, gallery.active_hotel_count))
    return float(np.quantile(margins, 1 - FALSE_LEAD_RATE))


def _fit_filter(rooms: Floats, labels: Labels, others: Floats, false_rejection_rate: float) -> tuple[Floats, float]:
    """Return weights and a bias whose logit is positive for `others` and for `false_rejection_rate` of unseen rooms."""
    groups = np.concatenate([np.tile(labels, len(rooms)), np.tile(np.arange(others.shape[1]), len(others))])
    samples = np.concatenate([*rooms, *others])
    is_other = np.arange(len(samples)) >= len(rooms) * len(labels)
    mean = samples.mean(axis=0)
    samples -= mean
    model = LogisticRegression(C=4, class_weight="balanced", max_iter=500)
    logits = cross_val_predict(model, samples, is_other, groups=groups, cv=GroupKFold(4), method="decision_function")
    model.fit(samples, is_other)
    threshold = np.quantile(logits[~is_other], 1 - false_rejection_rate)
    return model.coef_[0], model.intercept_[0] - model.coef_[0] @ mean - threshold


def _fit_occlusion_detector(examples: Sequence[OccludedImage], rng: Generator) -> BoostedTrees:
    features, targets = [], []
    for image, mask in examples:
        cells = rng.choice(GRID_SIDE**2, 64, replace=False)
        features.append(compute_cell_features(image).T[cells])
        targets.append(np.asarray(Image.fromarray(mask).resize((GRID_SIDE, GRID_SIDE))).ravel()[cells])
    classifier = HistGradientBoostingClassifier(
        learning_rate=0.2,
        max_iter=80,
        max_depth=TREE_DEPTH,
        max_leaf_nodes=None,
        min_samples_leaf=200,
        max_features=0.3,
        early_stopping=False,
        random_state=0,
    ).fit(np.concatenate(features), np.concatenate(targets))

    shape = classifier.n_iter_, 1 << TREE_DEPTH
    trees = BoostedTrees(np.zeros(shape, np.int32), np.zeros(shape, np.float32), np.zeros(shape, np.float32))
    for tree_index, (tree,) in enumerate(classifier._predictors):
        nodes = tree.nodes[:1]
        for depth in range(TREE_DEPTH):  # A leaf above the last level becomes both of its own children.
            trees.feature_indices[tree_index, 1 << depth : 2 << depth] = nodes["feature_idx"]
            trees.thresholds[tree_index, 1 << depth : 2 << depth] = nodes["num_threshold"]
            children = tree.nodes[np.column_stack([nodes["left"], nodes["right"]])]
            nodes = np.where(nodes["is_leaf"][:, None], nodes[:, None], children).ravel()
        trees.leaf_values[tree_index] = nodes["value"]
    trees.leaf_values[0] += classifier._baseline_prediction.item()
    # The trees were read from scikit-learn's private attributes, which may change.
    expected = classifier.predict_proba(features[0])[:, 1]
    np.testing.assert_allclose(trees.predict_probabilities(features[0].T), expected, atol=0.02)
    return trees
