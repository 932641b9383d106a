import pytest
from PIL import Image

import roomtrace
from roomtrace import Analyst, Picture, RoomtraceError, Settings
from roomtrace_plugins.methods.scene.feature_extraction import GRAPHIC_REASON
from roomtrace_plugins.methods.scene.manifest import MANIFEST_FILENAME, load_manifest


@pytest.fixture(scope="module")
def fast_index(gallery, model, tmp_path_factory):
    return roomtrace.build_index(gallery, tmp_path_factory.mktemp("fast") / "index", options={"profile": "fast"})


def test_fast_index_carries_its_model_and_its_own_rates(fast_index, scene, evidence, tmp_path):
    with roomtrace.match([evidence / "DCIM" / "h02.jpg"], tmp_path, Settings(str(fast_index.path)), jobs=1) as report:
        assert report[0].candidates[0].hotel_id == "h02"
        method = report.head.method
    assert method.options == {"profile": "fast"}
    assert [benchmark.name for benchmark in method.calibration.benchmarks] == ["Guests", "Rooms"]
    assert method.calibration.benchmarks != scene.calibration.benchmarks
    assert fast_index.list_rebuild_advice() == []


def test_index_refuses_another_profile(fast_index):
    with pytest.raises(RoomtraceError, match="only that can search it"):
        Analyst(Settings(str(fast_index.path), options={"profile": "accurate"}))


def test_fast_profile_sets_flat_graphics_aside_unless_forced(fast_index):
    icon = Image.new("RGB", (96, 96), "teal")
    icon.paste("white", (20, 20, 70, 70))
    assert fast_index.method.describe(Picture(icon), "evidence").not_a_room == GRAPHIC_REASON
    assert fast_index.method.describe(Picture(icon), "evidence", force=True).codes


def test_invalid_manifest_is_named(tmp_path):
    (path := tmp_path / MANIFEST_FILENAME).write_text('{"name": 1}')
    with pytest.raises(RoomtraceError, match=r"scene\.json is not a model manifest"):
        load_manifest({MANIFEST_FILENAME: path})
