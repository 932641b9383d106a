"""The named inputs of the logistic models. A model's manifest says which of them each one weighs."""

from collections.abc import Mapping, Sequence

import numpy as np

from roomtrace import Codes, Match
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray
from roomtrace_plugins.methods.scene.regions import compute_best_matches, decode_probes

VECTOR_PART, OBJECT_PART, REGION_PART = "whole picture", "object", "regions"  # Keys of `Match.parts`, in reports.
CHANCE_MATCH = 0.25  # Unrelated patches seldom match better.
MAX_JOINT_COUNT = 3  # Joint leads are calibrated on visits of two and three pictures.
UNRELATED_LOGIT = -4  # The logit of a link between neighbours of different places is usually below this.
MAX_STYLE_DISCOUNT = 6

NamedFeatures = Mapping[str, Array | float]


def stack_features(features: NamedFeatures, names: Sequence[str]) -> FloatArray:
    """Return the features of `names` along the last axis. The feature `bias` is always 1."""
    columns = np.broadcast_arrays(*(1 if name == "bias" else features[name] for name in names))
    return np.stack(columns, axis=-1).astype(np.float32)


def compute_pair_features(cosines: FloatArray, best_matches: FloatArray, weights: FloatArray) -> NamedFeatures:
    """Describe a query against each of some photographs, independently of the rest of the gallery.

    `cosines` are of their vectors, `best_matches` is from `compute_best_matches`, and `weights` are the probes'.
    """
    return {
        "cosine": cosines,
        "mean_match": best_matches @ weights,
        "mean_excess": np.maximum(best_matches - CHANCE_MATCH, 0) @ weights,
    }


def compute_link_features(codes: Codes, other_codes: Sequence[Codes]) -> NamedFeatures:
    """Return the pair features of two pictures of a case, of which only the codes are kept."""
    cosines = np.stack([other["vector"] for other in other_codes]) @ codes["vector"]
    probes = decode_probes(codes["regions"])
    best_matches = compute_best_matches(probes, np.stack([other["regions"] for other in other_codes]))
    return compute_pair_features(cosines, best_matches, np.full(len(probes), 1 / len(probes), np.float32))


def compute_standing_features(matches: Sequence[Match], hotel_count: int) -> NamedFeatures:
    """Describe how far the first of two or more `matches` stands out in a gallery of `hotel_count` hotels."""
    pair_logits = [match.sightings[0].score for match in matches]
    return {
        "pair_logit": pair_logits[0],
        "rival_pair_logit": max(pair_logits[1:]),
        "vector_score": matches[0].parts[VECTOR_PART],
        "region_score": matches[0].parts[REGION_PART],
        **compute_score_features([match.score for match in matches], 1, hotel_count),
    }


def compute_score_features(scores: Sequence[float], picture_count: int, hotel_count: int) -> NamedFeatures:
    """Describe two or more hotel `scores`, best first, which are means over `picture_count` pictures."""
    return {
        "first_score": scores[0],
        "second_score": scores[1],
        "log_picture_count": float(np.log(min(picture_count, MAX_JOINT_COUNT))),
        "log_hotel_count": float(np.log(hotel_count)),
    }


def compute_link_probabilities(logits: FloatArray) -> FloatArray:
    """Return the sigmoid of one picture's link `logits`, discounted if even its least likely neighbour resembles it.

    Rooms of one chain, or drawings in one style, all look alike. So do many views of one room, hence the limit.
    """
    discount = float(np.clip(logits.min() - UNRELATED_LOGIT, 0, MAX_STYLE_DISCOUNT)) if len(logits) > 2 else 0.0
    return np.asarray(0.5 + np.tanh((logits - discount) / 2) / 2)
