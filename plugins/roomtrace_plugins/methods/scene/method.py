"""The `scene` method: it joins the extractor, the encoder and the re-ranker of the model that its files describe."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from roomtrace import Area, Codes, Description, Gallery, Match, Method, Picture, Purpose, Record
from roomtrace_plugins.methods.palette import extract_palette
from roomtrace_plugins.methods.scene.backbone import PATCH_SIDE, Backbone
from roomtrace_plugins.methods.scene.checkpoint import CHECKPOINT_FILENAME, find_checkpoint
from roomtrace_plugins.methods.scene.encoder import Encoder, pool_features
from roomtrace_plugins.methods.scene.feature_extraction import FeatureExtractor
from roomtrace_plugins.methods.scene.manifest import (
    MODELS_DIRECTORY,
    PARAMETERS_FILENAME,
    VERSION_1_MODEL,
    Profile,
    get_model_files,
    load_manifest,
)
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray
from roomtrace_plugins.methods.scene.parameters import Parameters
from roomtrace_plugins.methods.scene.region_query import compute_context_window, select_box_patches
from roomtrace_plugins.methods.scene.reranking import RegionReranker
from roomtrace_plugins.methods.scene.scoring_features import (
    compute_link_features,
    compute_link_probabilities,
    compute_score_features,
    compute_standing_features,
    stack_features,
)

SMALL_GALLERY_HOTEL_COUNT = 50


class SceneOptions(Record, frozen=True):
    profile: Profile = "accurate"


class Scene(Method):
    name = "scene"
    explanation = (
        "A published neural network (DINOv2) describes each small patch of a picture: its materials, patterns and "
        "shapes. Patches that show a person or a redaction are left out. The rest, with the picture's colours, pick "
        "the most similar hotels of the gallery. Each patch is then looked for in those hotels' photographs, and "
        "counts for more the fewer hotels have anything like it: a patterned curtain counts, a white wall does not. "
        "It compares places. It does not recognise or compare people."
    )
    Options = SceneOptions
    screens_people = True

    def __init__(self, options: Any, files: Mapping[str, Path]) -> None:
        super().__init__(options, files)
        self.manifest = load_manifest(files)
        self.parameters = Parameters.load_file(files[PARAMETERS_FILENAME])
        self.side = min(self.manifest.backbone.grid) * PATCH_SIDE
        self.duplicate = self.manifest.duplicate_cosine
        calibration, joint_thresholds = self.manifest.calibration, self.parameters.joint_thresholds
        fitted = dict(zip(("strong", "possible"), self.parameters.thresholds.tolist(), strict=True))
        if joint_thresholds is not None:
            fitted |= zip(("joint_strong", "joint_possible"), joint_thresholds.tolist(), strict=True)
        missing = {name: round(value, 3) for name, value in fitted.items() if getattr(calibration, name) is None}
        self.calibration = replace(calibration, **missing)

    @classmethod
    def select_files(cls, options: SceneOptions, model: Path | None, download: bool) -> Mapping[str, Path]:
        return {CHECKPOINT_FILENAME: find_checkpoint(model, download), **get_model_files(options.profile)}

    @classmethod
    def gather(cls, model: Path | None, download: bool) -> Mapping[str, Path]:
        """Return the files of the first model, with which a version 1 report without an index is rerun."""
        parameters_path = MODELS_DIRECTORY / VERSION_1_MODEL / PARAMETERS_FILENAME
        return {CHECKPOINT_FILENAME: find_checkpoint(model, download), PARAMETERS_FILENAME: parameters_path}

    def get_rebuild_advice(self) -> str | None:
        if self.manifest.name != VERSION_1_MODEL:
            return None
        return (
            "It uses the first model. A rebuild would turn rotated pictures upright, give fewer false strong leads, "
            "and give strong leads to several pictures together."
        )

    def describe(self, picture: Picture, purpose: Purpose, force: bool = False) -> Description:
        result = self._extractor.extract_features(picture, purpose, force)
        codes, patches = self._encoder.encode_features(result.features) if result.features else ({}, None)
        return Description(
            palette=extract_palette(picture.image, result.ignored),
            codes=codes,
            not_a_room=result.not_room_reason,
            ignored=result.ignored,
            person=result.has_person,
            detail=patches,
            rotation=result.rotation,
        )

    def rank(self, description: Description, gallery: Gallery, top: int) -> list[Match]:
        reranker = RegionReranker(gallery, self.manifest, self.parameters.pair_weights)
        return reranker.rank_by_picture(description.codes["vector"], description.detail, top)

    def search_region(self, picture: Picture, area: Area, gallery: Gallery, top: int) -> list[Match]:
        """The backbone describes a bare crop poorly, so it is given context. Only the object's patches are compared."""
        window = compute_context_window(area)
        features = self._extractor.extract_features(picture.crop(window), "evidence", force=True).features
        if not features:
            return []
        patches = select_box_patches(self._encoder.encode_patches(features), self.manifest.backbone.grid, window, area)
        if not patches:
            return []
        reranker = RegionReranker(gallery, self.manifest, self.parameters.pair_weights)
        return reranker.rank_by_object(self._encoder.encode_vector(pool_features(features, patches)), patches, top)

    def standing(self, matches: Sequence[Match], hotels: int) -> float:
        features = compute_standing_features(matches, self._clamp_hotel_count(hotels))
        standing = float(stack_features(features, self.manifest.features.standing) @ self.parameters.standing_weights)
        return self._relax_standing(standing, hotels, self.parameters.thresholds, self.manifest.calibration.strong)

    def compute_joint_standing(self, scores: Sequence[float], picture_count: int, hotel_count: int) -> float:
        if (weights := self.parameters.joint_standing_weights) is None:
            return super().compute_joint_standing(scores, picture_count, hotel_count)
        features = compute_score_features(scores, picture_count, self._clamp_hotel_count(hotel_count))
        standing = float(stack_features(features, self.manifest.features.joint_standing) @ weights)
        thresholds = self.parameters.joint_thresholds
        return self._relax_standing(standing, hotel_count, thresholds, self.manifest.calibration.joint_strong)

    def link(self, codes: Codes, others: Sequence[Codes]) -> NDArray[np.floating]:
        features = stack_features(compute_link_features(codes, others), self.manifest.features.link)
        return compute_link_probabilities(features @ self.parameters.link_weights)

    def _clamp_hotel_count(self, hotel_count: int) -> int:
        """Any hotel stands out more easily among few, so a small gallery is held to the measured one's standard."""
        return max(hotel_count, self.manifest.calibration.largest_gallery)

    def _relax_standing(
        self, standing: float, hotel_count: int, fitted: FloatArray | None, strong_threshold: float | None
    ) -> float:
        """Raise the `standing` of a lead in a small gallery, which holds fewer look-alikes and gives lower scores.

        The strong threshold in effect falls from the manifest's to the `fitted` one, linearly in log(`hotel_count`).
        """
        if fitted is None or strong_threshold is None or standing < fitted[1]:
            return standing
        counts = np.log([SMALL_GALLERY_HOTEL_COUNT, self.manifest.calibration.largest_gallery])
        return standing + float(np.interp(np.log(hotel_count), counts, [strong_threshold - fitted[0], 0]))

    @cached_property
    def _extractor(self) -> FeatureExtractor:
        config = self.manifest.backbone
        backbone = Backbone(self.files[config.checkpoint], config.taps, config.early_exit_block)
        backbone.run_self_test(config.self_test_output)
        return FeatureExtractor(backbone, config, self.parameters)

    @cached_property
    def _encoder(self) -> Encoder:
        return Encoder(self.manifest.ranking, self.parameters.token_projection, self.parameters.whitenings)
