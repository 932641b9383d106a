"""Classifying patches as room, person or redaction. It detects where a person is, never who."""

from enum import IntEnum

import numpy as np

from roomtrace_plugins.methods.scene.backbone import PatchMask, Tokens
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray, LinearLayer, QuantizedLinear

CENTRE_WEIGHT = 0.6  # In a patch's smoothed logits. Its neighbours give the rest, so specks vanish and holes close.
MIN_PATCH_COUNT = 3  # Fewer detections are a cushion or a reflection.


class PatchClass(IntEnum):
    ROOM = 0
    PERSON = 1
    REDACTION = 2


class OcclusionDetector:
    def __init__(self, hidden: QuantizedLinear, output: QuantizedLinear) -> None:
        self._hidden, self._output = LinearLayer(hidden), LinearLayer(output)

    def detect_occlusion(self, tokens: Tokens, visible: PatchMask) -> tuple[PatchMask, bool]:
        """Return the patches to ignore, and whether a person is among them."""
        logits = _smooth_logits(self._output(np.maximum(self._hidden(tokens), 0)) * visible[..., None])
        classes = np.where(visible, logits.argmax(axis=2), PatchClass.ROOM)
        occluded = classes != PatchClass.ROOM
        has_person = bool((classes == PatchClass.PERSON).sum() >= MIN_PATCH_COUNT)
        return occluded & (occluded.sum() >= MIN_PATCH_COUNT), has_person


def _smooth_logits(logits: FloatArray) -> FloatArray:
    padded = np.pad(logits, ((1, 1), (1, 1), (0, 0)), mode="edge")
    neighbour_mean = (padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]) / 4
    return CENTRE_WEIGHT * logits + (1 - CENTRE_WEIGHT) * neighbour_mean
