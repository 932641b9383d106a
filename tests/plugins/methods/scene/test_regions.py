import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace_plugins.methods.scene.patches import Patches
from roomtrace_plugins.methods.scene.region_query import compute_context_window, select_box_patches
from roomtrace_plugins.methods.scene.regions import (
    compute_best_matches,
    decode_probes,
    encode_regions,
    match_patches,
    merge_patches,
)

GRID = 12, 16
REGION_COUNT = 64
SPANS = st.lists(st.integers(0, 1000), min_size=2, max_size=2, unique=True).map(sorted)


def build_patches(vectors):
    colours = np.random.default_rng(0).uniform(0.2, 1, (*GRID, 3)).astype(np.float32)
    return Patches.from_grid(vectors.astype(np.float32), colours, np.arange(np.prod(GRID)).reshape(GRID) < len(vectors))


def encode_vectors(vectors):
    return encode_regions(merge_patches(build_patches(vectors), REGION_COUNT), REGION_COUNT)


@given(st.integers(1, 192))
def test_code_shapes_do_not_depend_on_patch_count(patch_count):
    codes = encode_vectors(np.random.default_rng(patch_count).standard_normal((patch_count, 384)))
    assert {name: code.shape for name, code in codes.items()} == {"regions": (64, 54), "centres": (64, 2)}


def test_small_object_keeps_region_and_weighs_as_much_as_wall():
    wall, lamp, *noise = np.random.default_rng(0).standard_normal((193, 384))
    patches = build_patches(np.vstack([lamp, wall + 0.01 * np.array(noise)]))
    regions = merge_patches(patches, 2)
    assert (regions.descriptors @ patches.descriptors[0]).max() == pytest.approx(1)
    assert patches.compute_weights(1)[0] == pytest.approx(0.5, abs=0.06)


def test_context_keeps_an_object_s_match_and_dilutes_a_lone_one():
    patches = build_patches(np.random.default_rng(0).standard_normal((192, 384)))
    matches = np.zeros((2, *GRID), np.float32)
    matches[0, 5, 8] = matches[1, 3:8, 6:11] = 1
    kernel = patches.build_context_kernel(0.07)
    assert kernel.sum(axis=0) == pytest.approx(1, abs=1e-5)
    lone, whole = (matches.reshape(2, -1) @ kernel).reshape(2, *GRID)[:, 5, 8]
    assert (lone, whole) == pytest.approx((0.36, 0.98), abs=0.02)


def test_integer_products_equal_float_formula():
    rng = np.random.default_rng(0)
    photographs = np.stack([encode_vectors(rng.standard_normal((192, 384)))["regions"] for _ in range(11)])
    probes = decode_probes(photographs[3])
    targets = np.stack([decode_probes(codes) for codes in photographs])
    cosines = targets[..., :384] @ probes[:, :384].T
    colour_distances = (np.sign(targets[:, :, None, 384:]) != np.sign(probes[:, 384:])).sum(axis=3)
    best_matches = compute_best_matches(probes, photographs)
    assert best_matches == pytest.approx((cosines - colour_distances * 0.1 / 384**0.5).max(axis=1), abs=0.025)
    assert best_matches[3] == pytest.approx(1, abs=0.025)


@given(st.integers(1, 48))
def test_repeated_patches_match_as_one_probe_what_they_match_one_by_one(distinct_count):
    rng = np.random.default_rng(distinct_count)
    photographs = np.stack([encode_vectors(rng.standard_normal((192, 384)))["regions"] for _ in range(3)])
    distinct, indices = build_patches(rng.standard_normal((distinct_count, 384))), rng.permutation(192) % distinct_count
    patches = Patches(distinct.descriptors[indices], distinct.colours[indices], distinct.centres[indices])
    expected = match_patches(patches, photographs, None)
    assert match_patches(patches, photographs, 48) == pytest.approx(expected, abs=0.002)


@given(SPANS, SPANS)
def test_every_box_lies_in_its_window_and_gets_a_patch(x_span, y_span):
    box = x_span[0] / 1000, y_span[0] / 1000, x_span[1] / 1000, y_span[1] / 1000
    window = compute_context_window(box)
    assert min(window) >= 0 and max(window) <= 1
    assert (np.subtract(box, window) * [1, 1, -1, -1] > -1e-9).all()
    assert select_box_patches(build_patches(np.ones((192, 384))), GRID, window, box)


def test_middle_ninth_selects_its_own_patches():
    box = 1 / 3, 1 / 3, 2 / 3, 2 / 3
    selected = select_box_patches(build_patches(np.ones((192, 384))), GRID, compute_context_window(box), box)
    assert len(selected.descriptors) == 4 * 6
