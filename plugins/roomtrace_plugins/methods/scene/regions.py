"""Regions: a picture's patches merged by clustering, coded in bits, and matched with another picture's patches."""

from functools import cache

import numpy as np

from roomtrace import Area, Codes, Region
from roomtrace_plugins.methods.scene.onnx_graph import Array, FloatArray, GraphBuilder, Session
from roomtrace_plugins.methods.scene.patches import COLOUR_BIT_COUNT, COLOUR_BIT_WEIGHT, Patches, normalize_l2

REGIONS_PER_BATCH = 1024  # Few enough that their products stay in the processor's cache.
PROBE_SCALE = 500  # A unit vector of some hundreds of numbers, times this, fits int8.
MAX_BOX_COUNT = 5  # Pairs of boxes for one photograph.
BOX_RADIUS = 0.07  # Half the side of a box, in fractions of the picture.


def merge_patches(patches: Patches, region_count: int) -> Patches:
    """Return at most `region_count` regions, each the mean of a cluster of `patches`."""
    membership = _cluster_patches(patches, region_count)
    means, sizes = normalize_l2(membership @ patches.descriptors), membership.sum(axis=1)
    medoids = ((means @ patches.descriptors.T + 2) * membership).argmax(axis=1)
    return Patches(means, membership @ patches.colours / sizes[:, None], patches.centres[medoids])


def encode_regions(regions: Patches, region_count: int) -> Codes:
    """Return sign and colour bits, and centres, for exactly `region_count` regions: fewer are repeated."""
    indices = np.arange(region_count) % len(regions.descriptors)
    return {
        "regions": np.packbits(np.hstack([regions.descriptors > 0, regions.encode_colours()]), axis=1)[indices],
        "centres": np.rint(regions.centres * 255).astype(np.uint8)[indices],
    }


def decode_probes(region_codes: Array) -> FloatArray:
    """Return one picture's stored regions in the form of `Patches.build_probes`."""
    probes: FloatArray = np.unpackbits(region_codes, axis=1) * np.float32(2) - 1
    probes[:, :-COLOUR_BIT_COUNT] /= np.sqrt(probes.shape[1] - COLOUR_BIT_COUNT)
    probes[:, -COLOUR_BIT_COUNT:] *= COLOUR_BIT_WEIGHT
    return probes


def match_patches(patches: Patches, region_codes: Array, probe_count: int | None) -> FloatArray:
    """Return `compute_best_matches` for each patch. With `probe_count`, similar patches share their mean's match."""
    probes = patches.build_probes()
    if probe_count is None:
        return compute_best_matches(probes, region_codes)
    membership = _cluster_patches(patches, probe_count)
    mean_probes = membership @ probes / membership.sum(axis=1, keepdims=True)
    return compute_best_matches(mean_probes, region_codes)[:, membership.argmax(axis=0)]


def compute_best_matches(probes: FloatArray, region_codes: Array) -> FloatArray:
    """Return each probe's best cosine in each photograph, less the colour distance: (photograph_count, probe_count).

    `region_codes` has the shape (photograph_count, region_count, byte_count). This is late interaction's MaxSim.
    """
    levels = np.rint(probes.T * PROBE_SCALE).clip(-127, 127).astype(np.int8, order="C")
    batch_size, session = max(REGIONS_PER_BATCH // region_codes.shape[1], 1), _create_max_product_session()
    batches = (region_codes[start : start + batch_size] for start in range(0, len(region_codes), batch_size))
    products = np.concatenate([session(bits=np.unpackbits(batch, axis=2), levels=levels)[0] for batch in batches])
    # A bit stands for 1 or -1, not for 1 or 0, and an equal colour costs nothing.
    offsets = levels.sum(axis=0, dtype=np.int32) + round(COLOUR_BIT_COUNT * COLOUR_BIT_WEIGHT * PROBE_SCALE)
    signed: Array = 2 * products - offsets
    return signed.astype(np.float32) / np.float32(PROBE_SCALE * np.sqrt(len(levels) - COLOUR_BIT_COUNT))


def find_matched_boxes(patches: Patches, scores: FloatArray, region_codes: Array, centres: Array) -> tuple[Region, ...]:
    """Return boxes around the patches with the highest `scores`, each with its nearest region of one photograph."""
    remaining, (xs, ys) = scores.copy(), patches.centres.T.copy()
    selected: list[np.intp] = []
    while len(selected) < MAX_BOX_COUNT and remaining[best := remaining.argmax()] > -np.inf:  # Non-maximum suppression.
        selected.append(best)
        remaining[np.maximum(np.abs(xs - xs[best]), np.abs(ys - ys[best])) <= 2 * BOX_RADIUS] = -np.inf
    cosines = patches.descriptors[selected] @ decode_probes(region_codes)[:, :-COLOUR_BIT_COUNT].T
    evidence_boxes = _build_boxes(patches.centres[selected])
    reference_boxes = _build_boxes(centres[cosines.argmax(axis=1)] / 255)
    best_cosines = cosines.max(axis=1).astype(float).round(3).tolist()
    return tuple(map(Region, evidence_boxes, reference_boxes, best_cosines, strict=True))


def _cluster_patches(patches: Patches, cluster_count: int) -> FloatArray:
    """Return a one-hot matrix of up to `cluster_count` clusters by patches.

    With average linkage a wall takes one cluster, and a lamp keeps its own.
    """
    from scipy.cluster import hierarchy  # Slow to import, and every command lists the methods.
    from scipy.spatial.distance import squareform

    labels = np.arange(len(patches.descriptors))
    if len(labels) > cluster_count:
        distances = squareform(np.sqrt(np.maximum(1 - patches.cosines, 0)), checks=False)
        labels = hierarchy.fcluster(hierarchy.average(distances), cluster_count, "maxclust")
    return np.asarray(np.unique(labels)[:, None] == labels, np.float32)


def _build_boxes(centres: Array) -> list[Area]:
    corners = np.hstack([centres - BOX_RADIUS, centres + BOX_RADIUS], dtype=float).clip(0, 1).round(3)
    return [(left, top, right, bottom) for left, top, right, bottom in corners.tolist()]


@cache
def _create_max_product_session() -> Session:
    graph = GraphBuilder(bits=np.uint8, levels=np.int8)
    products = graph.add_node("MatMulInteger", "bits", "levels")
    return graph.create_session(graph.add_node("ReduceMax", products, np.array([1]), keepdims=0))
