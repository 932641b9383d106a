"""What a build must not store, commit or misread under its default settings."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import roomtrace
from roomtrace import Index, RoomtraceError, Settings, add_to_index, build_index, remove_from_index

JPEG_SIGNATURE = b"\xff\xd8\xff\xe0\x00\x10JFIF"
VERSION_1 = Path(__file__).parents[2] / "stored" / "version-1"
COLOUR = {"method": "colour", "keep_all": True, "jobs": 1}


@pytest.fixture
def copy_hotels(gallery, tmp_path):
    """`copy_hotels("a", {"7": "h00"})` makes the gallery `a`, whose directory `7` holds the photographs of h00."""

    def copy_directories(name, sources):
        for directory, source in sources.items():
            shutil.copytree(gallery / source, tmp_path / name / directory)
        return tmp_path / name

    return copy_directories


def find_jpegs(directory):
    return [path.name for path in directory.rglob("*") if path.is_file() and JPEG_SIGNATURE in path.read_bytes()]


def get_names(index):
    return {hotel.id: hotel.name for hotel in index.gallery.hotels}


@pytest.mark.parametrize("method", ["colour", "paper"])
def test_a_method_that_does_not_screen_for_people_stores_no_thumbnails(method, copy_hotels, tmp_path):
    build_index(copy_hotels("gallery", {"a": "h00"}), tmp_path / "index", **COLOUR | {"method": method})
    assert find_jpegs(tmp_path / "index") == []
    add_to_index(copy_hotels("more", {"b": "h01"}), tmp_path / "index", jobs=1)
    assert find_jpegs(tmp_path / "index") == []


def test_unscreened_thumbnails_of_a_version_1_index_reach_no_report(gallery, copy_hotels, tmp_path):
    index = shutil.copytree(VERSION_1 / "colour", tmp_path / "index")
    assert len(find_jpegs(index)) == 1
    for name in "before", "after":
        with roomtrace.match([gallery / "h02" / "0.jpg"], tmp_path / name, Settings(str(index)), jobs=1) as report:
            assert {reference.thumbnail for reference in report.head.references.values()} == {False}
        assert zipfile.ZipFile(tmp_path / name / "references.zip").namelist() == []
        add_to_index(copy_hotels(f"more-{name}", {name: "h09"}), index, jobs=1)
    assert len(find_jpegs(index)) == 1


@pytest.mark.parametrize("is_screened", [False, True])
def test_only_screened_thumbnails_of_a_version_1_report_are_exported(is_screened, tmp_path, monkeypatch):
    directory = shutil.copytree(VERSION_1 / "report", tmp_path / "report")
    used_method = json.loads((directory / "report.json").read_bytes())["method"]["name"]
    monkeypatch.setattr(type(Index(VERSION_1 / used_method, check=False).method), "screens_people", is_screened, False)
    roomtrace.export(directory, "html")
    assert ("data:image/jpeg" in (directory / "report.html").read_text(encoding="utf-8")) == is_screened


def test_a_sensitive_repeat_of_a_killed_build_leaves_no_thumbnail(copy_hotels, model, tmp_path, monkeypatch):
    gallery = copy_hotels("gallery", {"a": "h00"})
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("msgspec.json.format", lambda *_: 1 / 0)  # The manifest is formatted after the shard is stored.
        build_index(gallery, tmp_path / "index", keep_all=True, jobs=1)
    assert any("shard" in name for name in find_jpegs(tmp_path / "index"))

    def assert_no_thumbnails(*_):
        assert find_jpegs(tmp_path / "index") == []

    build_index(gallery, tmp_path / "index", sensitive=True, keep_all=True, jobs=1, progress=assert_no_thumbnails)
    assert_no_thumbnails()
    assert len(list((tmp_path / "index" / "data").glob("*shard*"))) == 1


def test_a_build_whose_gallery_vanishes_stops_and_resumes(gallery, tmp_path):
    directory = shutil.copytree(gallery, tmp_path / "gallery")

    def rename_gallery(*_):
        if directory.exists():
            directory.rename(tmp_path / "renamed")

    with pytest.raises(OSError, match="gallery"):
        build_index(directory, tmp_path / "index", progress=rename_gallery, **COLOUR)
    assert not (tmp_path / "index" / "manifest.json").exists()
    (tmp_path / "renamed").rename(directory)
    index = build_index(directory, tmp_path / "index", **COLOUR)
    assert (len(index.gallery.hotels), index.manifest.contents.left_out) == (24, {})


def test_a_row_that_could_mean_two_hotels_relabels_neither(copy_hotels, tmp_path):
    (hotels := tmp_path / "hotels.csv").write_text("id,name\n7,Seven")
    digest = build_index(copy_hotels("gallery", {"7": "h00"}), tmp_path / "index", hotels=hotels, **COLOUR).digest
    more = copy_hotels("more", {"007": "h01"})
    hotels.write_text("id,name\n7,Bond")
    with pytest.raises(RoomtraceError, match="the id '7' could mean hotel '007' or hotel '7'"):
        add_to_index(more, tmp_path / "index", hotels=hotels, jobs=1)
    assert Index(tmp_path / "index").digest == digest
    hotels.write_text("id,name\n007,Bond")
    assert get_names(add_to_index(more, tmp_path / "index", hotels=hotels, jobs=1)) == {"7": "Seven", "007": "Bond"}


def test_a_new_photograph_does_not_bring_back_a_removed_hotel(copy_hotels, tmp_path):
    index = build_index(copy_hotels("gallery", {"a": "h00", "b": "h01"}), tmp_path / "index", **COLOUR).path
    remove_from_index(index, hotels=["b"])
    more = copy_hotels("more", {"b": "h02"})
    assert add_to_index(more, index, jobs=1).manifest.contents.left_out == {
        "its hotel was removed from the index; `index add --restore` puts it back": 3
    }
    restored = add_to_index(more, index, restore=True, jobs=1)
    assert (restored.gallery.active_hotel_count, restored.removed_hotel_ids) == (2, set())


def test_an_ambiguous_tree_is_refused_until_the_layout_is_given(cli, copy_hotels, tmp_path):
    gallery = copy_hotels("gallery", {"ibis/391": "h00", "ibis/392": "h01", "hilton/7": "h02"})
    build = "index", "build", gallery, "--index", tmp_path / "index", "--method", "colour", "--keep-all", "--jobs", 1
    assert "give --layout chains. If 'hilton' is a hotel" in cli(*build, status=2).stderr
    cli(*build, "--layout", "chains")
    hotel = copy_hotels("391", {"bedroom": "h03", "bathroom": "h04"})
    with pytest.raises(RoomtraceError, match=r"one hotel, '391'.*--layout single-hotel.*--layout hotels"):
        add_to_index(hotel, tmp_path / "index", jobs=1)
    gallery = add_to_index(hotel, tmp_path / "index", layout="single-hotel", jobs=1).gallery
    assert [(hotel.id, hotel.chain) for hotel in gallery.hotels] == [("7", "hilton"), ("391", "ibis"), ("392", "ibis")]
    assert gallery.hotel_indices.tolist().count(1) == 9


def test_a_picture_filed_under_many_hotels_does_not_fill_the_candidates(gallery, tmp_path):
    directory = shutil.copytree(gallery, tmp_path / "gallery")
    for number in range(250):
        (directory / f"stock{number}").mkdir()
        shutil.copy(gallery / "h00" / "0.jpg", directory / f"stock{number}")
    index = build_index(directory, tmp_path / "index", **COLOUR).path
    with roomtrace.match([gallery / "h00" / "0.jpg"], tmp_path / "out", Settings(str(index)), jobs=1) as report:
        hotel_ids = [candidate.hotel_id for candidate in report[0].candidates]
    assert len(hotel_ids) == 10 and "h00" in hotel_ids
    assert sum(hotel_id.startswith("stock") for hotel_id in hotel_ids) <= 3


def test_an_index_accepts_the_options_that_it_was_built_with(copy_hotels, tmp_path):
    options = {"clean": "true", "rarity": "1"}
    gallery = copy_hotels("gallery", {"a": "h00"})
    index = build_index(gallery, tmp_path / "index", method="paper", options=options, keep_all=True, jobs=1).path
    assert roomtrace.Analyst(Settings(str(index), options=options)).method.options.clean is True
    with pytest.raises(RoomtraceError, match="paper"):
        roomtrace.Analyst(Settings(str(index), options={"clean": "false"}))
