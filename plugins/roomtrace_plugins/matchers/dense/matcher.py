"""The `Matcher` that joins the steps of this package."""

from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from roomtrace import Matcher, PairResult, Picture
from roomtrace_plugins.matchers.dense.decision import choose_orientation, try_orientation
from roomtrace_plugins.matchers.dense.features import DenseFeatures, WorkingImage, build_features, build_working_image
from roomtrace_plugins.matchers.dense.parameters import TAPS, Parameters
from roomtrace_plugins.methods.scene.backbone import TOKEN_WIDTH, Backbone, Tokens
from roomtrace_plugins.methods.scene.checkpoint import CHECKPOINT_FILENAME, find_checkpoint

PARAMETERS_PATH = Path(__file__).with_name("dense.safetensors")
SELF_TEST_OUTPUT = 3, -40, 51, 10, -3, -10, 0, 34, -1, 3, -3, 19, 25, 2, 22, -2, 20, -21, -38, 13, 13, 6, -18, 26


class PictureFeatures:
    """The features of a picture and, on first use, those of its mirror image, which only questioned pictures need."""

    def __init__(self, working: WorkingImage, extract: Callable[[WorkingImage], DenseFeatures]) -> None:
        self._working, self._extract = working, extract
        self.original = extract(working)

    @cached_property
    def mirrored(self) -> DenseFeatures:
        return self._extract(self._working.mirror_image())


class DenseMatcher(Matcher[PictureFeatures]):
    name = "dense"
    explanation = (
        "A published neural network (DINOv2) describes about 600 small patches of each picture, leaving out people "
        "and masked parts. Patches that resemble each other are aligned pixel by pixel, and are kept only if two "
        "cameras that look at one scene could see them all in those positions. A point counts for more the better "
        "its detail and colour agree. Agreement on one object, a watermark or a repeating pattern is not enough. "
        "It compares places. It does not recognise or compare people."
    )
    measured_on = (
        "383 listing photographs of hotels and rentals with simulated damage, each against other photographs of its "
        "own place and of the three other places that it resembles most. Real casework is harder."
    )
    figures: ClassVar[dict[str, float]] = {
        "pictures consistent with a photograph of their own place": 36.0,
        "pictures consistent with one of the three most similar other places": 2.1,
    }
    lookalike_rate = 0.777

    @classmethod
    def select_files(cls, method_files: Mapping[str, Path], model: Path | None) -> Mapping[str, Path]:
        checkpoint_path = method_files.get(CHECKPOINT_FILENAME) or find_checkpoint(model, download=False)
        return {CHECKPOINT_FILENAME: checkpoint_path, PARAMETERS_PATH.name: PARAMETERS_PATH}

    def extract_features(self, picture: Picture) -> PictureFeatures:
        return PictureFeatures(build_working_image(picture.image, picture.mask), self._extract_dense_features)

    def compare_features(self, questioned: PictureFeatures, reference: PictureFeatures) -> PairResult:
        model = self._parameters.evidence
        attempt = try_orientation(questioned.original, reference.original, model)
        if attempt.result.result == "identical":
            return attempt.result
        return choose_orientation(attempt, try_orientation(questioned.mirrored, reference.original, model))

    def compute_tokens(self, working: WorkingImage) -> Tokens:
        """Return the (n, token_length) tokens of the visible cells of `working`. The backbone sees no other cell."""
        visible_cells = working.visible_cells
        if not visible_cells.any():
            return np.zeros((0, len(TAPS) * TOKEN_WIDTH), np.int8)
        _, tokens = self._backbone.run_late_blocks(self._backbone.run_early_blocks(working.image, visible_cells))
        return tokens[visible_cells]

    def _extract_dense_features(self, working: WorkingImage) -> DenseFeatures:
        return build_features(working, self._parameters.projection.compute_descriptors(self.compute_tokens(working)))

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters.read_file(self.files[PARAMETERS_PATH.name])

    @cached_property
    def _backbone(self) -> Backbone:
        backbone = Backbone(self.files[CHECKPOINT_FILENAME], TAPS, early_exit_block=min(TAPS))
        backbone.run_self_test(SELF_TEST_OUTPUT)
        return backbone
