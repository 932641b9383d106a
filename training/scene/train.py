"""Training both profiles of the `scene` method, from the pretrained checkpoint to a copy of its `models/` directory."""

import logging
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from roomtrace_plugins.methods.scene.backbone import Backbone
from roomtrace_plugins.methods.scene.checkpoint import find_checkpoint
from roomtrace_plugins.methods.scene.manifest import (
    MANIFEST_FILENAME,
    PARAMETERS_FILENAME,
    ModelManifest,
    Profile,
    get_model_files,
    load_manifest,
    save_manifest,
)
from roomtrace_plugins.methods.scene.parameters import Parameters
from training.scene.classifiers import fit_rotation_classifier
from training.scene.dataset import describe_sources, list_other_pictures, list_rooms
from training.scene.heads import calibrate_profile, fit_parameters

PROFILES: tuple[Profile, ...] = "fast", "accurate"

logger = logging.getLogger(__name__)


def train_scene(train_directory: Path, output_directory: Path) -> None:
    """Each profile's shipped manifest gives its design. Its measured rates are copied, and must be measured again."""
    sources = list_rooms(train_directory) + list_other_pictures(train_directory)
    rotation_classifier = None
    for profile in PROFILES:
        logger.info("%s: describing the pictures and their augmented copies, and fitting everything", profile)
        manifest = load_manifest(get_model_files(profile))
        config = manifest.backbone
        backbone = Backbone(find_checkpoint(None, download=True), config.taps, config.early_exit_block)
        pictures = describe_sources(backbone, config.grid, sources, train_directory / "people")
        # Both profiles read the rotation from block 9, which is the last one of `fast`.
        rotation_classifier = rotation_classifier or fit_rotation_classifier(pictures)
        parameters = fit_parameters(pictures, manifest.ranking)._replace(rotation_classifier=rotation_classifier)
        save_model(output_directory, backbone, manifest, calibrate_profile(pictures, parameters, manifest))


def save_model(output_directory: Path, backbone: Backbone, manifest: ModelManifest, parameters: Parameters) -> None:
    self_test_output = tuple(np.rint(backbone.compute_self_test_output()).astype(int).tolist())
    (directory := output_directory / manifest.name).mkdir(parents=True, exist_ok=True)
    config = replace(manifest.backbone, self_test_output=self_test_output)
    save_manifest(directory / MANIFEST_FILENAME, replace(manifest, backbone=config))
    parameters.save_file(directory / PARAMETERS_FILENAME)
