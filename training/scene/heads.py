"""Fitting a model's classifiers and metrics, and calibrating it."""

from collections.abc import Sequence

import numpy as np

from roomtrace import Gallery
from roomtrace_plugins.methods.scene.encoder import Encoder, pool_features
from roomtrace_plugins.methods.scene.manifest import ModelManifest, RankingConfig
from roomtrace_plugins.methods.scene.parameters import Parameters
from roomtrace_plugins.methods.scene.reranking import RegionReranker
from training.scene import calibration, classifiers
from training.scene.dataset import Versions
from training.scene.projections import fit_token_projection, fit_whitenings


def fit_parameters(pictures: Sequence[Versions], config: RankingConfig) -> Parameters:
    """Return the classifiers and the metrics. The logistic models are empty until `calibrate_profile` fits them."""
    rooms = [picture for picture in pictures if picture.source.is_room and not picture.source.is_held_out]
    projection = fit_token_projection(rooms)
    encoder = Encoder(config, projection, ())
    features = [example.features for room in rooms for example in room.whole]
    second_order_whitening, mean_whitening, histogram_whitening = fit_whitenings(
        [pool_features(item, encoder.encode_patches(item)) for item in features],
        np.array([room.source.group for room in rooms for _ in room.whole]),
    )
    empty = np.zeros(0, np.float32)
    return Parameters(
        classifiers.fit_room_filter(pictures, "early_summary"),
        classifiers.fit_room_filter(pictures, "summary"),
        *classifiers.fit_occlusion_classifier(pictures),
        token_projection=projection,
        second_order_whitening=second_order_whitening,
        mean_whitening=mean_whitening,
        histogram_whitening=histogram_whitening,
        pair_weights=empty,
        link_weights=empty,
        standing_weights=empty,
        thresholds=empty,
    )


def calibrate_profile(pictures: Sequence[Versions], parameters: Parameters, manifest: ModelManifest) -> Parameters:
    """Fit every logistic model and threshold by searching the held-out places among all rooms of `pictures`."""
    gallery, queries = _encode_rooms(pictures, parameters, manifest)
    pair_weights = calibration.fit_pair_weights(gallery, queries, manifest)
    reranker = RegionReranker(gallery, manifest, pair_weights)
    standing_weights, thresholds = calibration.fit_standing(reranker, queries)
    joint_standing_weights, joint_thresholds = calibration.fit_joint_standing(reranker, queries)
    return parameters._replace(
        pair_weights=pair_weights,
        link_weights=calibration.fit_link_weights(gallery, queries, manifest),
        standing_weights=standing_weights,
        thresholds=thresholds,
        joint_standing_weights=joint_standing_weights,
        joint_thresholds=joint_thresholds,
    )


def _encode_rooms(
    pictures: Sequence[Versions], parameters: Parameters, manifest: ModelManifest
) -> tuple[Gallery, list[calibration.Query]]:
    """Return a gallery of all rooms, and every version of the held-out ones."""
    rooms = [picture for picture in pictures if picture.source.is_room]
    encoder = Encoder(manifest.ranking, parameters.token_projection, parameters.whitenings)
    codes = [encoder.encode_features(room.whole[0].features)[0] for room in rooms]
    queries = [
        calibration.Query(row, *encoder.encode_features(example.features))
        for row, room in enumerate(rooms)
        if room.source.is_held_out
        for example in room.whole
    ]
    return Gallery.from_codes([str(room.source.group) for room in rooms], codes), queries
