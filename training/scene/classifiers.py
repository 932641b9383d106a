"""Fitting the room filters, the rotation classifier and the occlusion classifier."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neural_network import MLPClassifier

from roomtrace_plugins.methods.scene.backbone import TOKEN_SCALE
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray, QuantizedLinear
from training.scene.dataset import Versions

SummaryName = Literal["early_summary", "summary"]

# For each category of other pictures, the fraction of rooms, augmented ones included, that a filter may set aside.
MAX_FALSE_RATES: dict[SummaryName, dict[str, float]] = {
    "early_summary": {"not-room": 0.0005, "graphic": 0.0},
    "summary": {"not-room": 0.002, "graphic": 0.0},
}
CLEAR_SAMPLE_SIZE, OCCLUDED_SAMPLE_SIZE = 10, 64  # Patches of one example that the occlusion classifier learns from.
MIN_LOGIT = 3  # Odds of about 20 to 1. When in doubt, a picture is kept.


def fit_room_filter(pictures: Sequence[Versions], summary_name: SummaryName) -> QuantizedLinear:
    """Return one logistic model for each category of other pictures.

    Its threshold is set on places that it was not fitted on, and is never below MIN_LOGIT.
    """
    weights, biases = [], []
    for category, max_false_rate in MAX_FALSE_RATES[summary_name].items():
        selected = [picture for picture in pictures if picture.source.category in ("places", category)]
        rows = [(picture.source, example) for picture in selected for example in picture.whole + picture.others]
        features, mean, scale = _standardize_features([getattr(example, summary_name) for _, example in rows])
        is_other = np.array([source.category == category for source, _ in rows])
        model = LogisticRegression(alpha=20, class_weight="balanced", max_iter=300)
        groups = [source.group for source, _ in rows]
        logits = cross_val_predict(
            model, features, is_other, groups=groups, cv=GroupKFold(), method="decision_function"
        )
        threshold = max(np.quantile(logits[~is_other], 1 - max_false_rate), MIN_LOGIT)
        weights.append(model.fit(features, is_other).coef_[0] / scale)
        biases.append(model.intercept_[0] - weights[-1] @ mean - threshold)
    return QuantizedLinear.quantize_weights(np.stack(weights, axis=1), np.array(biases))


def fit_rotation_classifier(pictures: Sequence[Versions]) -> QuantizedLinear:
    rooms = [picture for picture in pictures if picture.source.category == "places"]
    examples = [example for room in rooms for example in room.whole + room.others]
    features, mean, scale = _standardize_features([example.summary for example in examples])
    model = LogisticRegression(alpha=20, class_weight="balanced", max_iter=300)
    weights = (model.fit(features, [example.turn_count for example in examples]).coef_ / scale).T
    return QuantizedLinear.quantize_weights(weights, model.intercept_ - mean @ weights)


def fit_occlusion_classifier(pictures: Sequence[Versions]) -> tuple[QuantizedLinear, QuantizedLinear]:
    """Return the two layers of a perceptron. Rentals are left out: some show people that carry no label."""
    examples = [example for picture in pictures if picture.source.category == "places" for example in picture.whole]
    rng, samples = np.random.default_rng(0), []
    for example in examples:
        sample_size = OCCLUDED_SAMPLE_SIZE if example.classes.any() else CLEAR_SAMPLE_SIZE
        cells = np.unravel_index(rng.choice(example.classes.size, sample_size, replace=False), example.classes.shape)
        samples.append((example.features.tokens[cells], example.classes[cells]))
    tokens, classes = map(np.concatenate, zip(*samples, strict=True))
    model = MLPClassifier(64, alpha=0.3, learning_rate_init=5e-4, random_state=0)
    for _ in range(4):
        for batch in np.array_split(rng.permutation(len(classes)), 8):
            model.partial_fit(tokens[batch] / np.float32(TOKEN_SCALE), classes[batch], classes=np.unique(classes))
    hidden = QuantizedLinear.quantize_weights(model.coefs_[0] / TOKEN_SCALE, model.intercepts_[0])
    return hidden, QuantizedLinear.quantize_weights(model.coefs_[1], model.intercepts_[1])


def _standardize_features(rows: Sequence[FloatArray]) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the standardized rows, their mean, and the scale, which is shrunk towards the mean deviation."""
    features = np.stack(rows)
    mean, deviations = features.mean(axis=0), features.std(axis=0)
    scale = deviations + deviations.mean()
    return (features - mean) / scale, mean, scale
