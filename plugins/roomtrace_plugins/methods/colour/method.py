"""Colour and texture histograms under a learned linear metric."""

import math
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray
from safetensors.numpy import load

from roomtrace import BenchmarkResult, Calibration, Description, Match, MeasuredRate, Method, Picture, Purpose
from roomtrace_plugins.methods.colour.boosted_trees import BoostedTrees
from roomtrace_plugins.methods.colour.occlusion_detection import detect_occlusions
from roomtrace_plugins.methods.colour.redaction_detection import MASK_SIDE, detect_redactions
from roomtrace_plugins.methods.colour_histograms import compute_histograms
from roomtrace_plugins.methods.image_ops import PixelMask, Planes
from roomtrace_plugins.methods.measured import GUESTS_DESCRIPTION, MEASURED_ON, RANKS
from roomtrace_plugins.methods.palette import extract_palette

PARAMETERS_PATH = Path(__file__).with_name("colour.safetensors")
LARGE_REDACTION_FRACTION = 0.15  # A larger redaction is assumed to cover the picture's people.
MAX_IGNORED_FRACTION = 0.85

GUESTS_RATES = (5.7, (2.3, 13.3)), (17.8, (11.5, 26.6)), (42.7, (33.9, 52.0))
ROOMS_FIGURES = dict(zip(RANKS, (38.6, 62.5, 84.9), strict=True)) | {
    "possible leads that are right": 90.2,
    "rooms kept": 98.8,
    "other pictures set aside": 85.0,
}
CALIBRATION = Calibration(
    MEASURED_ON,
    ROOMS_FIGURES,
    largest_gallery=1000,
    false_possible_rate=0.041,  # 4 of the 98 rooms of absent hotels that it ranked.
    benchmarks=(
        BenchmarkResult(
            "Guests",
            GUESTS_DESCRIPTION,
            157,
            1119,
            tuple(MeasuredRate(name, *rate) for name, rate in zip(RANKS, GUESTS_RATES, strict=True)),
        ),
        BenchmarkResult("Rooms", MEASURED_ON, 383, 1000, tuple(MeasuredRate(*rate) for rate in ROOMS_FIGURES.items())),
    ),
)


class Rejection(StrEnum):
    """Why a picture is not a room. The value is the reason that a report gives."""

    MOSTLY_IGNORED = "too little of the room is left to compare"
    OTHER_PHOTOGRAPH = "its colours and textures are more like an outdoor scene, food or an object than a room"
    GRAPHIC = "it looks like a screen, a document or a blank picture"


class Colour(Method):
    name = "colour"
    explanation = (
        "Each picture is summed up by its colours, by which colours lie side by side and by its textures, after "
        "allowing for the light in which it was taken. Redactions are left out, and so are people where they can be "
        "told from the room. The hotel with the most similar photograph ranks first. No neural network is used. Many "
        "rooms have similar colours, so it gives no strong lead unless it was tuned on the gallery."
    )
    side = 112
    duplicate = 0.9

    @classmethod
    def gather(cls, model: Path | None, download: bool) -> Mapping[str, Path]:
        return {PARAMETERS_PATH.name: PARAMETERS_PATH}

    def describe(self, picture: Picture, purpose: Purpose, force: bool = False) -> Description:
        image, parameters = picture.image, self._parameters
        given_mask = picture.ignored(MASK_SIDE, MASK_SIDE)
        redactions = detect_redactions(image) if purpose == "evidence" and not picture.mask_given else None
        ignored = given_mask if redactions is None else given_mask | redactions
        histograms = compute_histograms(image, ignored)
        rejection = _check_coverage(given_mask) or self._classify_picture(histograms)
        if rejection is Rejection.GRAPHIC:
            ignored = given_mask  # Its flat shapes are not redactions.
        elif _check_coverage(ignored):
            rejection = Rejection.MOSTLY_IGNORED
        elif not rejection and redactions is not None and redactions.mean() < LARGE_REDACTION_FRACTION:
            occlusions = detect_occlusions(image, BoostedTrees.from_tensors(parameters))
            if occlusions.any():
                ignored = ignored | occlusions
                histograms, rejection = compute_histograms(image, ignored), _check_coverage(ignored)
        codes = {}
        if not rejection or (force and not ignored.all()):
            vector = parameters["metric"] @ (histograms - parameters["mean"])
            codes["vector"] = vector / np.linalg.norm(vector)
        return Description(extract_palette(image, ignored), codes, rejection.value if rejection else None, ignored)

    def standing(self, matches: Sequence[Match], hotels: int) -> float:
        """Return the margin, scaled so that false leads are about as frequent in a small gallery as in a large one."""
        return super().standing(matches, hotels) * math.pow(math.log(hotels), 0.3)

    @cached_property
    def calibration(self) -> Calibration:  # type: ignore[override]
        return replace(CALIBRATION, possible=round(float(self._parameters["possible"]), 3))

    @cached_property
    def _parameters(self) -> dict[str, NDArray[Any]]:
        tensors = load(self.files[PARAMETERS_PATH.name].read_bytes())
        return tensors | {"metric": tensors["metric"].astype(np.float32)}

    def _classify_picture(self, histograms: Planes) -> Rejection | None:
        photograph_logit, graphic_logit = self._parameters["filter"] @ histograms + self._parameters["filter_bias"]
        if graphic_logit > max(photograph_logit, 0):
            return Rejection.GRAPHIC
        return Rejection.OTHER_PHOTOGRAPH if photograph_logit > 0 else None


def _check_coverage(ignored: PixelMask) -> Rejection | None:
    return Rejection.MOSTLY_IGNORED if np.count_nonzero(ignored) > MAX_IGNORED_FRACTION * ignored.size else None
