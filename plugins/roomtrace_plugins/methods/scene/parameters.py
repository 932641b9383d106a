"""The fitted parameters of a `scene` model, and their file. `python -m training` writes it."""

from pathlib import Path
from typing import Any, NamedTuple, Self

from safetensors.numpy import load, save

from roomtrace_plugins.methods.scene.onnx_graph import FloatArray, QuantizedLinear

# Indexes store these keys, so they never change.
TENSOR_KEYS = {
    "early_room_filter": "glance_filter",
    "room_filter": "room_filter",
    "occlusion_hidden": "masker_hidden",
    "occlusion_output": "masker_output",
    "token_projection": "tokens",
    "second_order_whitening": "pairings",
    "mean_whitening": "means",
    "histogram_whitening": "statistics",
    "pair_weights": "likeness",
    "link_weights": "link",
    "standing_weights": "standing",
    "thresholds": "thresholds",
    "rotation_classifier": "rotation",
    "joint_standing_weights": "joint_standing",
    "joint_thresholds": "joint_thresholds",
}


class Parameters(NamedTuple):
    early_room_filter: QuantizedLinear  # From `EarlyActivations.summary` to a logit for each `NOT_ROOM_REASONS` entry.
    room_filter: QuantizedLinear  # The same, from `summarize_tokens`.
    occlusion_hidden: QuantizedLinear
    occlusion_output: QuantizedLinear
    token_projection: QuantizedLinear  # From tokens to patch descriptors.
    second_order_whitening: QuantizedLinear  # The three parts of a picture's vector.
    mean_whitening: QuantizedLinear
    histogram_whitening: QuantizedLinear
    pair_weights: FloatArray  # Of logistic models, whose features the manifest names.
    link_weights: FloatArray
    standing_weights: FloatArray
    thresholds: FloatArray  # The minimum standing of a strong lead, and of a possible one.
    rotation_classifier: QuantizedLinear | None = None  # From `summarize_tokens` to 0 to 3 clockwise quarter turns.
    joint_standing_weights: FloatArray | None = None
    joint_thresholds: FloatArray | None = None

    @property
    def whitenings(self) -> tuple[QuantizedLinear, ...]:
        return self.second_order_whitening, self.mean_whitening, self.histogram_whitening

    @classmethod
    def load_file(cls, path: Path) -> Self:
        tensors = load(path.read_bytes())
        fields: dict[str, Any] = {
            field: tensors[key] if key in tensors else QuantizedLinear.from_tensors(tensors, key)
            for field, key in TENSOR_KEYS.items()
            if key in tensors or f"{key}.weights" in tensors
        }
        return cls(**fields)

    def save_file(self, path: Path) -> None:
        tensors: dict[str, Any] = {}
        for field, value in self._asdict().items():
            if isinstance(value, QuantizedLinear):
                tensors |= value.to_tensors(TENSOR_KEYS[field])
            elif value is not None:
                tensors[TENSOR_KEYS[field]] = value
        path.write_bytes(save(tensors))
