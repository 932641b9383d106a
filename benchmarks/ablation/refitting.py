"""Fitting the metrics of `fast` on another backbone's tokens, from every second place of `train`."""

import numpy as np

from benchmarks.ablation.evaluation import DevFeatures, Evaluation
from benchmarks.scene_trials import map_in_threads, open_image
from roomtrace.evaluation.augmentation import simulate_phone
from roomtrace_plugins.methods.scene.backbone import Backbone
from roomtrace_plugins.methods.scene.encoder import Encoder, pool_features
from roomtrace_plugins.methods.scene.manifest import PARAMETERS_FILENAME, get_model_files, load_manifest
from roomtrace_plugins.methods.scene.onnx_graph import QuantizedLinear
from roomtrace_plugins.methods.scene.parameters import Parameters
from training.scene.dataset import Versions, build_example, list_rooms
from training.scene.projections import fit_token_projection, fit_whitenings

MANIFEST = load_manifest(get_model_files("fast"))
PARAMETERS = Parameters.load_file(get_model_files("fast")[PARAMETERS_FILENAME])
RIDGE_PENALTY = 0.01  # Relative to the mean variance of a token's numbers.


class Refit:
    """Each training photograph is described as it is and as `phone`, the same for every checkpoint."""

    def __init__(self, runs, checkpoint_path):
        config = MANIFEST.backbone
        backbone = Backbone(checkpoint_path, config.taps, config.early_exit_block)

        def build_versions(numbered_source):
            seed, source = numbered_source
            images = (image := open_image(source.path)), simulate_phone(image, np.random.default_rng(seed))
            return Versions(source, [build_example(backbone, config.grid, version) for version in images], [])

        sources = [source for source in list_rooms(runs.rooms.with_name("train")) if source.group % 2]
        rooms = map_in_threads(build_versions, enumerate(sources))
        self.dev = DevFeatures(runs, backbone)
        self.features = [example.features for room in rooms for example in room.whole]
        self.labels = np.array([room.source.group for room in rooms for _ in room.whole])
        self.projection = fit_token_projection(rooms)

    def iter_patches(self, projection):
        return map(Encoder(MANIFEST.ranking, projection, ()).encode_patches, self.features)

    def create_evaluation(self, projection=None, pool_parts=pool_features):
        projection = projection or self.projection
        parts = list(map(pool_parts, self.features, self.iter_patches(projection), strict=True))
        second_order, means, histograms = fit_whitenings(parts, self.labels)
        parameters = PARAMETERS._replace(
            token_projection=projection,
            second_order_whitening=second_order,
            mean_whitening=means,
            histogram_whitening=histograms,
        )
        return Evaluation(self.dev, MANIFEST, parameters, pool_parts)

    def distil_projection(self, teacher):
        """Return the ridge regression of the descriptors of the `Refit` `teacher` on this backbone's tokens."""
        mean = np.mean([features.tokens.mean(axis=(0, 1), dtype=np.float32) for features in self.features], axis=0)
        moments, products = 0, 0
        for features, patches in zip(self.features, teacher.iter_patches(teacher.projection), strict=True):
            tokens = features.tokens[features.visible] - mean
            moments += tokens.T @ tokens
            products += tokens.T @ patches.descriptors
        weights = np.linalg.solve(moments + RIDGE_PENALTY * moments.diagonal().mean() * np.eye(len(mean)), products)
        return QuantizedLinear.quantize_weights(weights, np.zeros(weights.shape[1])).subtract_mean(mean)
