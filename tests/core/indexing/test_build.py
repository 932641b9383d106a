import io
import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

import roomtrace
from roomtrace import Index, RoomtraceError, Settings, add_to_index, build_index, compute_sha256, remove_from_index
from roomtrace.dataset.hotel_metadata import HotelList
from roomtrace.demo.rooms import draw_room
from roomtrace.execution.worker_pool import WorkerPool
from roomtrace.index.update import commit_tuning
from roomtrace.indexing import build
from roomtrace.indexing.index_worker import IndexWorker, WorkerSettings
from roomtrace.indexing.source import open_gallery
from roomtrace.method_spec import MethodSpec

VERSION_1 = Path(__file__).parents[2] / "stored" / "version-1"


@pytest.fixture
def index(colour_index, tmp_path):
    return shutil.copytree(colour_index, tmp_path / "index")


@pytest.fixture
def additions(tmp_path, gallery):
    """One photograph of the hotel `new`, and the three of h00 that the index already holds."""
    (tmp_path / "additions" / "new").mkdir(parents=True)
    draw_room(99, 1).save(tmp_path / "additions" / "new" / "1.jpg")
    shutil.copytree(gallery / "h00", tmp_path / "additions" / "h00")
    return tmp_path / "additions"


add_photographs = partial(add_to_index, jobs=1)


def get_first_hotel(index, path, revision=None):
    analyst = roomtrace.Analyst(Settings(index=str(index), revision=revision))
    with roomtrace.open_path(path) as content:
        return analyst.examine(content, roomtrace.Query(rank_all=True)).candidates[0].hotel_id


def build_colour_index(gallery, index, **options):
    """Use the options of the fixture `colour_index`, but one worker."""
    hotels = gallery.parent / "hotels.csv"
    return build_index(
        gallery, index, method="colour", hotels=hotels, keep_all=True, thumbnails=True, jobs=1, **options
    )


def test_an_index_holds_each_photograph_with_its_hotel(colour_index, gallery):
    index, path = Index(colour_index), gallery / "h05" / "2.jpg"
    row = index.find_row(compute_sha256(path))
    expected = roomtrace.Hotel("h05", "Hotel 5", "Chain B", roomtrace.Position(45, 10))
    assert index.gallery.hotels[index.gallery.hotel_indices[row]] == expected
    assert (index.get_reference(row).path, index.get_photograph_path(row)) == ("h05/2.jpg", path)
    assert index.get_thumbnail(row).startswith(b"\xff\xd8")
    assert (index.gallery.active_hotel_count, len(index.gallery.active_rows)) == (24, 72)


@pytest.mark.parametrize("fixture_name", ["colour_index", "scene_index"])
def test_a_photograph_takes_at_most_12_kb(fixture_name, request):
    index = Index(request.getfixturevalue(fixture_name))
    assert sum(shard.size for shard in index.manifest.contents.shards) <= 12_000 * len(index.gallery.active_rows)


def test_an_interrupted_build_in_another_directory_resumes_to_the_same_digest(colour_index, gallery, tmp_path):
    gallery_copy = shutil.copytree(gallery, tmp_path / "gallery")
    shutil.copy(gallery.parent / "hotels.csv", tmp_path)

    def interrupt_build(done_count, total_count):
        if done_count > 30:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        build_colour_index(gallery_copy, tmp_path / "index", progress=interrupt_build)
    with pytest.raises(RoomtraceError, match="is unfinished"):
        Index(tmp_path / "index")
    counts = []
    resumed = build_colour_index(gallery_copy, tmp_path / "index", progress=lambda count, _: counts.append(count))
    assert resumed.digest == Index(colour_index).digest
    assert counts[0] > 30
    assert sorted(path.name for path in resumed.path.iterdir()) == ["data", "manifest.json", "revisions"]


def test_adding_and_removing_keep_the_earlier_revisions(index, additions):
    photograph, first_digest = additions / "new" / "1.jpg", Index(index).digest
    extended = add_photographs(additions, index)
    assert (len(extended.gallery.active_rows), extended.manifest.contents.parent) == (73, first_digest)
    assert remove_from_index(index, hotels=["new"]).gallery.active_hotel_count == 24
    assert get_first_hotel(index, photograph) == get_first_hotel(index, photograph, first_digest) != "new"
    assert get_first_hotel(index, photograph, extended.digest) == "new"
    reduced = remove_from_index(index, photographs=[compute_sha256(additions / "h00" / "0.jpg")])
    assert len(reduced.gallery.active_rows) == 71
    repeated = add_photographs(additions, index)
    assert (len(repeated.gallery.active_rows), list(repeated.load_excluded_files())) == (71, ["h00/0.jpg", "new/1.jpg"])
    restored = add_photographs(additions, index, restore=True)
    assert (len(restored.gallery.active_rows), restored.load_excluded_files()) == (73, {})
    Index(index, first_digest).verify_files()


def test_adding_again_changes_nothing_and_counts_nothing_twice(index, additions):
    (additions / "new" / "dead.jpg").write_text("<html>404</html>")
    (additions / "new" / "notes.txt").write_text("a document")
    extended = add_photographs(additions, index)
    assert sum(extended.manifest.contents.left_out.values()) == 2
    assert add_photographs(additions, index).digest == extended.digest


def test_a_version_1_index_grows_into_version_2_with_its_rows_unchanged(cli, additions, tmp_path):
    old = Index(shutil.copytree(VERSION_1 / "colour", tmp_path / "index"))
    new = add_photographs(additions, old.path)
    rows = old.gallery.active_rows
    assert (old.manifest.format_version, new.manifest.format_version) == (1, 2)
    assert np.array_equal(new.gallery.get_vectors(rows), old.gallery.get_vectors(rows))
    assert (new.get_perceptual_hash(0), new.get_perceptual_hash(len(rows)).shape) == (None, (32,))
    assert Index(old.path, old.digest).gallery.hotels == old.gallery.hotels
    assert "Rebuild:     Its thumbnails were not screened" in cli("index", "info", old.path).stdout


def test_a_hotel_list_changes_only_what_it_has_columns_for(gallery, tmp_path):
    shutil.copytree(gallery / "h01", tmp_path / "tree" / "7" / "1" / "traffickcam")
    position, details = roomtrace.Position(2, 3), {"Phone": "0113"}
    for text, change_index, expected in [
        ("id,name,Phone\n1,Astra,0113", partial(build_index, method="colour", keep_all=True), ("Astra", "7", None)),
        ("id,lat,lon\n1,2,3", add_to_index, ("Astra", "7", position)),
        ("id,chain\n1,unknown", add_to_index, ("Astra", None, position)),
    ]:
        (tmp_path / "hotels.csv").write_text(text)
        revision = change_index(tmp_path / "tree", tmp_path / "index", hotels=tmp_path / "hotels.csv", jobs=1)
        assert revision.gallery.hotels == [roomtrace.Hotel("1", *expected, details=details)]


def test_an_interrupted_change_leaves_the_index_valid_and_no_orphan_file(index, additions, monkeypatch):
    digest, data_paths = Index(index).digest, set((index / "data").iterdir())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(build, "commit_revision", lambda *_: 1 / 0)
        add_photographs(additions, index)
    Index(index).verify_files()
    assert Index(index).digest == digest
    revision = remove_from_index(index, hotels=["h01"])
    assert set((index / "data").iterdir()) - data_paths == {revision.get_file_path(revision.manifest.contents.removed)}


def test_a_tuned_metric_applies_to_old_rows_new_rows_and_queries(index, additions, gallery):
    original = Index(index).gallery.sample
    metric = np.eye(original.shape[1], dtype=np.float32)[::-1]
    commit_tuning(Index(index), metric, roomtrace.Calibration("nothing", {}, 9, possible=1), {})
    assert np.allclose(add_photographs(additions, index).gallery.sample[:72], original[:, ::-1], atol=1e-6)
    assert get_first_hotel(index, additions / "new" / "1.jpg") == "new"
    assert get_first_hotel(index, gallery / "h07" / "0.jpg") == "h07"


def test_excluded_files_are_counted_and_listed(cli, additions, tmp_path):
    (additions / "new" / "dead.jpg").write_text("<html>404</html>")
    shutil.copy(additions / "new" / "1.jpg", additions / "new" / "2.jpg")
    mask = Image.new("1", (1280, 960))
    ImageDraw.Draw(mask).ellipse((300, 100, 800, 900), 1)
    mask.save(additions / "new" / "3.png")
    build_index(additions, tmp_path / "index", method="colour", keep_all=True, jobs=1)
    output = cli("index", "info", "--index", tmp_path / "index", "--left-out", "--check").stdout
    assert "Photographs: 4\nThumbnails:  none\n" in output
    assert "new/2.jpg: a copy of another photograph of its hotel\n" in output
    assert "new/3.png: a mask\n" in output
    assert "new/dead.jpg: not a picture, video or container of a known format\n" in output


def test_the_rotation_of_a_photograph_is_stored(additions, tmp_path, monkeypatch):
    """A worker process would not see the patch, so the checkpoint is filled in this one."""
    method_class = roomtrace.get_methods()["colour"]
    describe = method_class.describe
    monkeypatch.setattr(method_class, "describe", lambda *arguments: replace(describe(*arguments), rotation=270))
    monkeypatch.setattr(
        WorkerPool,
        "map_tasks",
        lambda _, function, tasks, *__: ((task, function(worker, task)) for task in tasks),
    )
    source = open_gallery(additions, HotelList(), None, ())
    worker = IndexWorker(WorkerSettings(MethodSpec.resolve_method("colour", {}, None), "none", True), source.loader)
    index = build_index(additions, tmp_path / "index", method="colour", keep_all=True, jobs=1)
    assert (index.get_rotation(0), index.get_reference(3).rotation) == (270, 270)
    assert Index(VERSION_1 / "colour").get_reference(0).rotation == 0


def test_a_thumbnail_shows_only_the_part_that_was_screened(tmp_path):
    (tmp_path / "gallery" / "a").mkdir(parents=True)
    ImageOps.expand(draw_room(1, 0), (0, 150), "#ff0000").save(tmp_path / "gallery" / "a" / "1.png")
    index = build_index(tmp_path / "gallery", tmp_path / "index", method="colour", thumbnails=True, jobs=1)
    assert Image.open(io.BytesIO(index.get_thumbnail(0))).getpixel((5, 5)) == (128, 128, 128)


@pytest.mark.parametrize(
    ("pattern", "corrupt_data", "message"),
    [
        ("data/*shard*", lambda data: data[:-1], "has the wrong size"),
        ("data/*shard*", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "has changed"),
        ("data/*hotels*", lambda data: data.replace(b"h01", b"h0X"), "has changed"),
        ("manifest.json", lambda data: data[:50], "is damaged: manifest.json"),
        ("manifest.json", lambda data: data.replace(b'"sensitive": false', b'"sensitive": true'), "match its digest"),
        ("manifest.json", lambda data: json.dumps({"format_version": 3}).encode(), "from a newer Roomtrace"),
    ],
)
def test_a_damaged_or_newer_index_is_refused(index, pattern, corrupt_data, message):
    path = next(index.glob(pattern))
    path.write_bytes(corrupt_data(path.read_bytes()))
    with pytest.raises(RoomtraceError, match=message):
        Index(index)


def test_an_invalid_call_changes_nothing(index, gallery, additions, tmp_path):
    paths = sorted(index.rglob("*"))
    for invalid_call, message in [
        (lambda: build_colour_index(gallery, index), "holds an index already"),
        (lambda: build_colour_index(gallery, additions), "in use for something else"),
        (lambda: build_colour_index(gallery, gallery / "index"), "inside the gallery"),
        (lambda: build_colour_index(gallery, tmp_path / "other", sensitive=True), "either --sensitive or --thumbnails"),
        (lambda: add_photographs(tmp_path / "missing", index), "is missing"),
        (lambda: remove_from_index(index, hotels=["h00", "nowhere"]), "has no hotel 'nowhere'"),
        (lambda: remove_from_index(index, hotels=[f"h{number:02}" for number in range(24)]), "empty"),
        (lambda: Index(index, "0" * 64), "has no revision"),
    ]:
        with pytest.raises(RoomtraceError, match=message):
            invalid_call()
    assert sorted(index.rglob("*")) == paths
