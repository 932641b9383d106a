"""Ranking Guests and Rooms' `phone` queries under one design of `scene`.

Pictures are ranked as they are decoded: without cropping, the room filter, the occlusion classifier or rotation, and
with every gallery photograph.
"""

from functools import cache

import numpy as np
from msgspec.structs import replace

from benchmarks.dev_runs import CUTS
from benchmarks.scene_trials import map_in_threads, open_image
from roomtrace import Gallery
from roomtrace_plugins.methods.scene.encoder import Encoder, pool_features
from roomtrace_plugins.methods.scene.patches import Patches
from roomtrace_plugins.methods.scene.regions import encode_regions, merge_patches
from roomtrace_plugins.methods.scene.reranking import RegionReranker
from training.scene.dataset import build_example


class DevFeatures:
    """What `backbone` makes of the `dev` pictures, computed once for each grid."""

    def __init__(self, runs, backbone):
        self.runs, self.backbone = runs, backbone
        self.gallery_paths = [path for split in (runs.rooms, runs.guests) for path in sorted(split.glob("gallery/*/*"))]
        self.query_paths = [*sorted(runs.guests.glob("queries/guest/*")), *sorted(runs.rooms.glob("queries/phone/*"))]
        self.get_features = cache(self.extract_features)

    def extract_features(self, grid):
        paths = self.gallery_paths + self.query_paths
        features = map_in_threads(lambda path: build_example(self.backbone, grid, open_image(path)).features, paths)
        return dict(zip(paths, features, strict=True))


class Evaluation:
    """`pool_parts` stands in for `pool_features`."""

    def __init__(self, dev, manifest, parameters, pool_parts=pool_features):
        self.dev, self.manifest, self.parameters, self.pool_parts = dev, manifest, parameters, pool_parts
        self.encoder = Encoder(manifest.ranking, parameters.token_projection, parameters.whitenings)
        self.get_gallery = cache(self.encode_gallery)

    def encode_picture(self, path, grid):
        features = self.dev.get_features(grid)[path]
        patches = self.encoder.encode_patches(features)
        return self.encoder.encode_vector(self.pool_parts(features, patches)), patches

    def encode_gallery(self, grids, region_count):
        def encode_photograph(path):
            vectors, scales = zip(*(self.encode_picture(path, grid) for grid in grids), strict=True)
            fields = zip(*((scale.descriptors, scale.colours, scale.centres) for scale in scales), strict=True)
            regions = merge_patches(Patches(*map(np.concatenate, fields)), region_count)
            return {"vector": vectors[0], **encode_regions(regions, region_count)}

        for grid in grids:
            self.dev.get_features(grid)  # Before the threads start, or each would compute it.
        codes = map_in_threads(encode_photograph, self.dev.gallery_paths)
        return Gallery.from_codes([path.parent.name for path in self.dev.gallery_paths], codes)

    def measure_variant(self, gallery_grids=None, query_grid=None, **changes):
        """Return top-1, top-10 and top-100 on Guests, and then on Rooms, whose gallery lacks Guests' hotels."""
        dev, runs = self.dev, self.dev.runs
        manifest = replace(self.manifest, ranking=replace(self.manifest.ranking, **changes))
        gallery_grids, query_grid = gallery_grids or (manifest.backbone.grid,), query_grid or manifest.backbone.grid
        gallery = self.get_gallery(gallery_grids, manifest.ranking.region_count)
        rooms_gallery = gallery.select_rows(np.array([path.is_relative_to(runs.rooms) for path in dev.gallery_paths]))
        dev.get_features(query_grid)

        def find_rank(path):
            searched = rooms_gallery if path.is_relative_to(runs.rooms) else gallery
            reranker = RegionReranker(searched, manifest, self.parameters.pair_weights)
            matches = reranker.rank_by_picture(*self.encode_picture(path, query_grid), max(CUTS))
            true_id = runs.truth[path.stem]["hotel_id"]
            return [*(gallery.hotels[match.hotel].id for match in matches), true_id].index(true_id)

        ranks = np.array(map_in_threads(find_rank, dev.query_paths))
        is_guest = np.array([path.is_relative_to(runs.guests) for path in dev.query_paths])
        return [f"{100 * np.mean(ranks[flags] < cut):.1f}" for flags in (is_guest, ~is_guest) for cut in CUTS]
