"""Re-ranking a shortlist of hotels by late interaction between a query's patches and their photographs' regions."""

from typing import NamedTuple

import numpy as np

from roomtrace import Gallery, Match, Shortlist, Sighting, nearest
from roomtrace_plugins.methods.scene.manifest import ModelManifest, RankingConfig
from roomtrace_plugins.methods.scene.onnx_graph import FloatArray
from roomtrace_plugins.methods.scene.patches import Patches, normalize_l2
from roomtrace_plugins.methods.scene.regions import (
    compute_best_matches,
    find_matched_boxes,
    match_patches,
    merge_patches,
)
from roomtrace_plugins.methods.scene.scoring_features import (
    OBJECT_PART,
    REGION_PART,
    VECTOR_PART,
    compute_pair_features,
    stack_features,
)

CITED_PHOTOGRAPH_COUNT = 3
BOXED_HOTEL_COUNT = 5  # The first hotels, for which matched regions are reported.
OBJECT_PROBE_COUNT = 16


class RegionReranker(NamedTuple):
    gallery: Gallery
    manifest: ModelManifest
    pair_weights: FloatArray

    def rank_by_picture(self, vector: FloatArray, patches: Patches, top: int) -> list[Match]:
        config = self.manifest.ranking
        shortlist = nearest(self.gallery, vector, max(config.hotel_count, top), config.photographs_per_hotel)
        cosines = self.gallery.compute_cosines(shortlist.rows, normalize_l2(self.gallery.apply_metric(vector)))
        return self._rerank_shortlist(shortlist, cosines, VECTOR_PART, patches, top)

    def rank_by_object(self, vector: FloatArray, patches: Patches, top: int) -> list[Match]:
        """Shortlist by regions, since a photograph's vector says little of one object in it.

        `vector`, of the object, only selects the photographs to scan in a gallery above `max_scanned_count`.
        """
        gallery, config = self.gallery, self.manifest.ranking
        if config.max_scanned_count and len(gallery.active_rows) > config.max_scanned_count:
            is_scanned = np.zeros_like(gallery.active_mask)
            scanned_hotel_count = config.max_scanned_count // config.photographs_per_hotel
            is_scanned[nearest(gallery, vector, scanned_hotel_count, config.photographs_per_hotel).rows] = True
            gallery = gallery.select_rows(is_scanned)
        probes = merge_patches(patches, OBJECT_PROBE_COUNT).build_probes()
        probes = probes[np.arange(OBJECT_PROBE_COUNT) % len(probes)]
        batches = [compute_best_matches(probes, codes).mean(axis=1) for _, codes in gallery.iter_codes("regions")]
        scores = _standardize_scores(np.concatenate(batches))
        hotel_count = max(config.hotel_count, top)
        shortlist = Shortlist.from_scores(
            gallery, gallery.active_rows, scores, hotel_count, config.photographs_per_hotel
        )
        return self._rerank_shortlist(shortlist, np.zeros_like(shortlist.scores), OBJECT_PART, patches, top)

    def _rerank_shortlist(
        self, shortlist: Shortlist, cosines: FloatArray, first_part: str, patches: Patches, top: int
    ) -> list[Match]:
        config, region_codes = self.manifest.ranking, self.gallery.codes("regions", shortlist.rows)
        weights = patches.compute_weights(config.burstiness_power)
        best_matches = match_patches(patches, region_codes, config.probe_count)
        first_scores = shortlist.scores[shortlist.starts]
        sigma = config.context_sigma
        context_matches = best_matches @ patches.build_context_kernel(sigma) if sigma else best_matches
        region_scores = _compute_region_scores(context_matches, shortlist, weights, config)
        pair_features = compute_pair_features(cosines, best_matches, weights)
        pair_logits = (stack_features(pair_features, self.manifest.features.pair) @ self.pair_weights).tolist()
        bounds, mean_matches = [*shortlist.starts.tolist(), len(best_matches)], best_matches.mean(axis=0)
        matches: list[Match] = []
        for hotel_index in np.argsort(-(first_scores + region_scores), kind="stable")[:top].tolist():
            indices = range(bounds[hotel_index], bounds[hotel_index + 1])
            sightings = []
            for index in sorted(indices, key=pair_logits.__getitem__, reverse=True)[:CITED_PHOTOGRAPH_COUNT]:
                sighting = Sighting(int(shortlist.rows[index]), pair_logits[index])
                if len(matches) < BOXED_HOTEL_COUNT:
                    (centres,) = self.gallery.codes("centres", shortlist.rows[index : index + 1])
                    distinctiveness = best_matches[index] - mean_matches
                    boxes = find_matched_boxes(patches, distinctiveness, region_codes[index], centres)
                    sighting = Sighting(sighting.row, sighting.score, boxes)
                sightings.append(sighting)
            parts = {first_part: float(first_scores[hotel_index]), REGION_PART: float(region_scores[hotel_index])}
            matches.append(Match(int(shortlist.hotels[hotel_index]), sum(parts.values()), parts, tuple(sightings)))
        return matches


def _compute_region_scores(
    best_matches: FloatArray, shortlist: Shortlist, weights: FloatArray, config: RankingConfig
) -> FloatArray:
    """Each patch divides one vote among the hotels by a softmax, so a rare match counts and a white wall does not."""
    photograph_means = best_matches.mean(axis=1, keepdims=True)
    hotel_matches = np.maximum.reduceat(best_matches - config.mean_discount * photograph_means, shortlist.starts)
    odds = np.exp(config.sharpness * _standardize_scores(hotel_matches))
    return config.region_weight * _standardize_scores((odds / odds.sum(axis=0)) ** config.power @ weights)


def _standardize_scores(scores: FloatArray) -> FloatArray:
    standardized: FloatArray = (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), np.float32(1e-6))
    return standardized
