"""Tuning is tested on the example plugin's method, of which the core has no knowledge."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import roomtrace
from roomtrace import Calibration, Gallery, Settings
from roomtrace.evaluation import Plan, evaluate, thresholds, tune, tuning
from roomtrace.evaluation.metrics import Outcome
from roomtrace.evaluation.tuning_criteria import check_joint_leads, check_thresholds
from roomtrace.evaluation.whitening import find_held_out_hotels, fit_metric
from roomtrace.index.update import commit_tuning
from roomtrace.plugin_registry import get_plugin_manager


@pytest.fixture
def build_bands_index(tmp_path, monkeypatch, pytestconfig):
    """Index hotels of five colours each. `clutter_fraction` of each picture has colours that all hotels share."""
    site = shutil.copytree(pytestconfig.rootpath / "examples" / "plugin", tmp_path / "site")
    (metadata := site / "example-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: example\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[roomtrace]\nexample = roomtrace_example\n")
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    get_plugin_manager.cache_clear()

    def build_index(hotels, clutter_fraction):
        rng = np.random.default_rng(0)
        common_colours = rng.integers(256, size=(10, 3))
        for hotel in range(hotels):
            (directory := tmp_path / "gallery" / str(hotel)).mkdir(parents=True)
            own_colours = rng.integers(256, size=(5, 3))
            for view in range(2):
                cells = np.where(
                    rng.random((144, 1)) < clutter_fraction,
                    rng.choice(rng.choice(common_colours, 2), 144),
                    rng.choice(own_colours, 144),
                )
                pixels = cells.reshape(12, 12, 3).repeat(4, 0).repeat(4, 1)
                Image.fromarray(pixels.astype(np.uint8)).save(directory / f"{view}.png")
        return roomtrace.build_index(directory.parent, tmp_path / "index", method="bands", options={"bands": 1}, jobs=1)

    yield build_index
    get_plugin_manager.cache_clear()


@pytest.fixture
def loose_bounds(monkeypatch):
    """Allow so many false leads that 19 rooms bound them."""
    monkeypatch.setitem(thresholds.MAX_FALSE_LEAD_RATES, "strong", 0.15)
    monkeypatch.setitem(thresholds.MAX_FALSE_LEAD_RATES, "possible", 0.4)
    monkeypatch.setattr(tuning, "MIN_ROOM_COUNT", 19)


CALIBRATION = Calibration("Elsewhere.", {}, 100, strong=2.0, possible=1.0, joint_strong=3.0)


def test_better_metric_is_rejected_if_it_would_end_strong_leads(build_bands_index, cli):
    built = commit_tuning(build_bands_index(60, clutter_fraction=0.7), None, CALIBRATION, {})
    stdout = cli("index", "tune", "--index", built.path, "--jobs", 1).stdout
    assert "New metric: not kept: mean reciprocal rank +" in stdout
    assert "cost the index its leads: to bound false leads, each half needs rooms of 299 hotels" in stdout
    index = roomtrace.Index(built.path)
    assert (index.digest, index.method.calibration) == (built.digest, CALIBRATION)


def test_better_metric_is_committed_with_new_thresholds(build_bands_index, loose_bounds):
    built = commit_tuning(build_bands_index(70, clutter_fraction=0.6), None, CALIBRATION, {})
    result = tune(built.path, jobs=1)
    assert (result.metric.kept, result.thresholds.kept) == (True, True)
    calibration = roomtrace.Index(built.path).method.calibration
    assert calibration.possible < calibration.strong != CALIBRATION.strong
    assert calibration.joint_strong == 3


def test_better_metric_is_committed_for_a_method_without_leads(build_bands_index):
    built = build_bands_index(60, clutter_fraction=0.7)
    result = tune(built.path, jobs=1)
    assert (result.metric.kept, result.thresholds.kept) == (True, False)
    index = roomtrace.Index(built.path)
    contents = json.loads((index.path / "manifest.json").read_text())["contents"]
    record = contents["tuning"]["record"]
    assert contents["parent"] == built.digest
    assert record["metric"]["measures"]["map_at_5"]["value"] > record["before"]["map_at_5"]["value"] + 0.1

    before, after = (
        evaluate(Plan(settings=Settings(str(index.path), revision)), jobs=1).galleries["gallery"]
        for revision in (built.digest, None)
    )
    assert after.hotel_top_k[1].low > before.hotel_top_k[1].high
    assert after.queries == 2 * find_held_out_hotels(index.gallery).sum()


def test_metric_without_gain_is_rejected(build_bands_index):
    built = build_bands_index(40, clutter_fraction=0)
    result = tune(built.path, jobs=1)
    assert (result.metric.kept, result.thresholds.kept) == (False, False)
    assert result.metric.measures.queries == result.before.queries > 0
    assert roomtrace.Index(built.path).digest == built.digest


def test_thresholds_are_fitted_once(build_bands_index, loose_bounds, monkeypatch):
    monkeypatch.setattr(tuning, "MAX_QUERY_COUNT", 30)
    built = build_bands_index(70, clutter_fraction=0)
    result = tune(built.path, jobs=1)
    index = roomtrace.Index(built.path)
    calibration = index.method.calibration
    assert (result.thresholds.kept, built.method.calibration) == (True, None)
    assert result.before.queries + result.before.absent_queries == 30
    assert calibration.strong > calibration.possible
    assert 0 < calibration.false_strong_rate < 0.2
    assert (calibration.smallest_gallery, calibration.largest_gallery) == (35, 70)
    assert not tune(built.path, jobs=1).thresholds.kept
    assert roomtrace.Index(built.path).digest == index.digest


def build_outcomes(right, false, rooms=500):
    return [
        Outcome(
            "", str(room), True, lead="strong", right=room < right, absent_lead="strong" if room < false else "none"
        )
        for room in range(rooms)
    ]


@pytest.mark.parametrize(
    ("before", "after", "has_new_metric", "kept"),
    [
        ((100, 0), (150, 5), False, True),  # More leads, within the limit.
        ((100, 0), (200, 6), False, False),  # More leads, past the limit.
        ((100, 6), (80, 1), False, False),  # Fewer, and the old ones are not shown to fail.
        ((100, 20), (80, 1), False, True),
        ((100, 0), (100, 1), True, True),
        ((100, 0), (80, 1), True, False),  # A new metric must not cost right strong leads.
        ((100, 20), (0, 0), False, False),  # Nothing may end them.
    ],
)
def test_threshold_acceptance(before, after, has_new_metric, kept):
    assert check_thresholds(build_outcomes(*before), build_outcomes(*after), has_new_metric)[0] is kept


@pytest.mark.parametrize(("false_count", "expected"), [(2, True), (10, False)])
def test_metric_is_rejected_if_groups_get_more_false_strong_leads(false_count, expected):
    def build_pairs(count):
        scores = [{"a": 5.0 if hotel < count else 1.0, "b": 0.0} for hotel in range(100)]
        return [Outcome("", str(hotel), True, absent_scores=scores[hotel]) for hotel in range(100)] * 2

    method = SimpleNamespace(calibration=CALIBRATION, compute_joint_standing=lambda scores, *_: scores[0] - scores[1])
    assert check_joint_leads(build_pairs(1), build_pairs(false_count), method, 100) == (
        expected,
        f"false strong leads of groups 1 to {false_count} of 100",
    )


def test_metric_is_fitted_on_a_bounded_sample_of_the_training_half(monkeypatch):
    monkeypatch.setattr("roomtrace.evaluation.whitening.MAX_PHOTOGRAPH_COUNT", 100)
    vectors = np.random.default_rng(0).standard_normal((900, 8), np.float32)
    gallery = Gallery.from_codes([str(row // 3) for row in range(900)], [{"vector": vector} for vector in vectors])
    held_out, read_rows, get_vectors = find_held_out_hotels(gallery)[gallery.hotel_indices], [], Gallery.get_vectors
    monkeypatch.setattr(Gallery, "get_vectors", lambda self, rows: read_rows.extend(rows) or get_vectors(self, rows))
    assert fit_metric(gallery.select_rows(~held_out), 0.99).shape == (8, 8)
    assert (len(read_rows), held_out[read_rows].any()) == (100, False)


def test_a_method_without_vectors_is_refused(build_bands_index, tmp_path):
    build_bands_index(2, clutter_fraction=0)
    roomtrace.build_index(tmp_path / "gallery", tmp_path / "paper", method="paper", jobs=1)
    with pytest.raises(roomtrace.RoomtraceError, match="no vectors to tune"):
        tune(tmp_path / "paper")
