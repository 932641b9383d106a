"""Running the backbone on a picture: its tokens, its rotation, what to ignore in it, and whether it shows a room."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from roomtrace import Picture, Purpose, Rotation
from roomtrace_plugins.methods.colour_histograms import compute_histograms
from roomtrace_plugins.methods.scene.backbone import TOKEN_WIDTH, Backbone, PatchMask, Tokens
from roomtrace_plugins.methods.scene.encoder import Features
from roomtrace_plugins.methods.scene.manifest import BackboneConfig
from roomtrace_plugins.methods.scene.occlusion_detection import OcclusionDetector
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray, LinearLayer
from roomtrace_plugins.methods.scene.parameters import Parameters
from roomtrace_plugins.methods.scene.patches import compute_patch_colours

MIN_VISIBLE_FRACTION = 0.15
MIN_LONG_SIDE = 56  # In pixels. Most pictures on a device are icons below it.
TOO_SMALL_REASON = f"it is under {MIN_LONG_SIDE} pixels on its long side, too small to show a room"
OCCLUDED_REASON = "too little of a room is left once people and hidden parts are ignored"
OTHER_SUBJECT_REASON = "it looks like an outdoor scene, food or another subject, not a room"
GRAPHIC_REASON = "it looks like a screen, a document, a drawing or a blank picture"
NOT_ROOM_REASONS = OTHER_SUBJECT_REASON, GRAPHIC_REASON  # In the order of the room filters' logits.
# Subtracted from those logits. A hotel's terrace shares materials and a view with its rooms, so a gallery keeps it.
LOGIT_OFFSETS = {"evidence": np.zeros(2, np.float32), "gallery": np.array([3, 0], np.float32)}

ROTATIONS: tuple[Rotation, ...] = 0, 90, 180, 270
MIN_ROTATION_MARGIN = 3  # In logits, over both runs. Most pictures are upright, so in doubt one is left as it is.
MAX_RETRIED_LOGIT = 3  # A picture that is less like a room than this is not run again in another orientation.


class ExtractionResult(NamedTuple):
    ignored: PatchMask
    not_room_reason: str | None
    features: Features | None = None  # None if the picture was set aside, unless forced, or if no patch is left.
    has_person: bool = False
    rotation: Rotation = 0  # Grids are in the orientation of the given picture, whatever this is.


class FeatureExtractor:
    def __init__(self, backbone: Backbone, config: BackboneConfig, parameters: Parameters) -> None:
        self._backbone, self._config = backbone, config
        self._detector = OcclusionDetector(parameters.occlusion_hidden, parameters.occlusion_output)
        self._early_room_filter = LinearLayer(parameters.early_room_filter)
        self._room_filter = LinearLayer(parameters.room_filter)
        classifier = parameters.rotation_classifier
        self._rotation_classifier = LinearLayer(classifier) if classifier else None

    def extract_features(self, picture: Picture, purpose: Purpose, force: bool) -> ExtractionResult:
        """With `force`, return features even for a picture that shows no room."""
        row_count, column_count = orient_grid(self._config.grid, picture.image)
        ignored, offsets = picture.ignored(column_count, row_count), LOGIT_OFFSETS[purpose]
        if ignored.all():
            return ExtractionResult(ignored, OCCLUDED_REASON)
        if max(picture.image.size) < MIN_LONG_SIDE and not force:
            return ExtractionResult(ignored, TOO_SMALL_REASON)
        max_flat_fraction = self._config.max_flat_fraction
        if max_flat_fraction and not force and _compute_flat_fraction(picture.image) > max_flat_fraction:
            return ExtractionResult(ignored, GRAPHIC_REASON)
        activations = self._backbone.run_early_blocks(_fill_mask(picture), ~ignored)
        reason = _select_reason(self._early_room_filter(activations.summary) - offsets)
        if reason and not force:
            return ExtractionResult(ignored, reason)

        class_token, tokens = self._backbone.run_late_blocks(activations)
        logits, turn_count = self._room_filter(summarize_tokens(class_token, tokens, ~ignored)) - offsets, 0
        if not reason and logits.max() < MAX_RETRIED_LOGIT:
            turn_count, class_token, tokens = self._find_upright(picture, ~ignored, class_token, tokens)
        if turn_count:
            logits = self._room_filter(summarize_tokens(class_token, tokens, ~ignored)) - offsets
        reason = reason or _select_reason(logits)
        occluded, has_person = self._detector.detect_occlusion(tokens, ~ignored)
        # To the detector a flat graphic is one large redaction, and its colours are all that a report can say of it.
        if not picture.mask_given and reason != GRAPHIC_REASON:
            ignored = ignored | occluded
        if not reason and 1 - ignored.mean() < MIN_VISIBLE_FRACTION:
            reason = OCCLUDED_REASON
        if (reason and not force) or ignored.all():
            return ExtractionResult(ignored, reason, None, has_person)
        features = build_features(picture.image, tokens, ignored, turn_count)
        return ExtractionResult(ignored, reason, features, has_person, ROTATIONS[turn_count])

    def _find_upright(
        self, picture: Picture, visible: PatchMask, class_token: Tokens, tokens: Tokens
    ) -> tuple[int, Tokens, Tokens]:
        """Return the clockwise quarter turns that make `picture` upright, and its tokens in that orientation.

        A picture that seems rotated is run again. The patch tokens are returned on the given picture's grid.
        """
        unchanged = 0, class_token, tokens
        if not self._rotation_classifier or self._config.rotation_tap is None:
            return unchanged
        tap_index = self._config.taps.index(self._config.rotation_tap)
        logits = self._rotation_classifier(summarize_tokens(class_token, tokens, visible, tap_index))
        if not (turn_count := int(logits.argmax())):
            return unchanged
        visible = np.rot90(visible, -turn_count)
        activations = self._backbone.run_early_blocks(rotate_image(_fill_mask(picture), turn_count), visible)
        class_token, tokens = self._backbone.run_late_blocks(activations)
        # The second run is another vote on the same two orientations.
        rotated_logits = self._rotation_classifier(summarize_tokens(class_token, tokens, visible, tap_index))
        margin = logits[turn_count] - logits[0] + rotated_logits[0] - rotated_logits[-turn_count]
        return (turn_count, class_token, np.rot90(tokens, turn_count)) if margin > MIN_ROTATION_MARGIN else unchanged


def orient_grid(grid: tuple[int, int], image: Image.Image) -> tuple[int, int]:
    """Return the landscape `grid` of rows and columns, transposed for a portrait `image`."""
    return grid[::-1] if image.height > image.width else grid


def rotate_image(image: Image.Image, turn_count: int) -> Image.Image:
    """Return `image` after `turn_count` clockwise quarter turns."""
    return image.rotate(-90 * turn_count, expand=True) if turn_count else image


def build_features(image: Image.Image, tokens: Tokens, ignored: PatchMask, turn_count: int = 0) -> Features:
    """Histograms tell ceiling from floor, so they are taken after `turn_count` clockwise quarter turns."""
    histograms = compute_histograms(rotate_image(image, turn_count), np.rot90(ignored, -turn_count))
    return Features(tokens, ~ignored, compute_patch_colours(image, ignored.shape), histograms)


def summarize_tokens(class_token: Tokens, tokens: Tokens, visible: PatchMask, tap_index: int = -1) -> FloatArray:
    """Return one tapped block's class token and mean patch token, of shape (2 * TOKEN_WIDTH,)."""
    patch_tokens = tokens.reshape(*visible.shape, -1, TOKEN_WIDTH)[visible, tap_index]
    return np.concatenate(
        [class_token.reshape(-1, TOKEN_WIDTH)[tap_index], patch_tokens.mean(axis=0, dtype=np.float32)]
    )


def _compute_flat_fraction(image: Image.Image) -> float:
    """Return the fraction of channel values that equal those of the pixel to their left."""
    pixels = np.asarray(image)
    return float(np.count_nonzero(pixels[:, 1:] == pixels[:, :-1]) / pixels.size)


def _fill_mask(picture: Picture) -> Image.Image:
    """Paint the mask grey, because its rim reaches into visible patches."""
    if not picture.mask:
        return picture.image
    return Image.composite(Image.new("RGB", picture.image.size, "grey"), picture.image, picture.mask)


def _select_reason(logits: FloatArray) -> str | None:
    return NOT_ROOM_REASONS[logits.argmax()] if logits.max() > 0 else None
