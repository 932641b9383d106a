import shutil

import pytest
from PIL import Image

import roomtrace
from roomtrace import Case, Index, RoomtraceError, Settings, compute_sha256, index_reports
from roomtrace.demo.rooms import draw_room

COLOUR = Settings(method="colour")


@pytest.fixture
def create_case(tmp_path):
    """Write `{file name: (hotel, view)}` as evidence, and return the directory of its report."""

    def run_match(name, rooms, number=None, settings=COLOUR):
        (evidence := tmp_path / f"{name}-evidence").mkdir(exist_ok=True)
        for file_name, room in rooms.items():
            (room if isinstance(room, Image.Image) else draw_room(*room)).save(evidence / file_name, quality=90)
        with roomtrace.match([evidence], tmp_path / name, settings, case=Case(number), jobs=1) as report:
            return report.directory

    return run_match


def list_entries(index):
    return {entry.id: entry.name for entry in index.gallery.hotels}


def test_a_match_links_to_the_case_and_exhibit_that_show_the_room(cli, create_case, tmp_path):
    first = create_case("first", {"a.jpg": (1, 0), "b.jpg": (2, 0), "c.png": (2, 0)}, "2024-17")
    second = create_case("second", {"a.jpg": (3, 0)})
    build = "index", "build", first, "--index", tmp_path / "index", "--method", "colour", "--jobs", 1
    assert "give --sensitive" in cli(*build, status=2).stderr
    cli(*build, "--sensitive")
    moved = (tmp_path / "second-evidence").rename(tmp_path / "moved")
    add = "index", "add", second, "--index", tmp_path / "index", "--jobs", 1
    assert "--evidence" in cli(*add, status=2).stderr
    output = cli(*add, "--evidence", moved).stdout
    assert "Cases:       2 (rooms: 3)\nPhotographs: 4\nThumbnails:  none\n" in output and "Hotel" not in output
    assert list_entries(Index(tmp_path / "index")) == {
        "2024-17/exhibit-1": "Case 2024-17, exhibit 1",
        "2024-17/exhibit-2": "Case 2024-17, exhibits 2, 3",
        "second/exhibit-1": "Case second, exhibit 1",
    }
    with roomtrace.Report(create_case("new", {"x.jpg": (1, 3)}, settings=Settings(str(tmp_path / "index")))) as report:
        link = report[0].candidates[0].case_link
        assert report.head.index.sensitive
    exhibits = {compute_sha256(tmp_path / "first-evidence" / "a.jpg"): 1}
    assert link == roomtrace.CaseLink("2024-17", compute_sha256(first / "report.json"), exhibits)


def test_another_report_with_the_same_case_number_keeps_its_own_exhibit_numbers(create_case, tmp_path):
    reports = create_case("phone", {"a.jpg": (1, 0)}, "17"), create_case("laptop", {"a.jpg": (2, 0)}, "17")
    index = index_reports(reports, tmp_path / "index", method="colour", jobs=1)
    assert list(list_entries(index).values()) == ["Case 17, exhibit 1", "Case 17 (laptop), exhibit 1"]
    assert index_reports(reports[::-1], index.path, jobs=1).digest == index.digest


def test_missing_and_changed_evidence_is_listed_and_can_be_added_later(create_case, tmp_path):
    report = create_case("case", {"a.jpg": (1, 0), "b.jpg": (2, 0), "c.jpg": (3, 0)})
    backup = shutil.copytree(tmp_path / "case-evidence", tmp_path / "backup")
    (tmp_path / "case-evidence" / "b.jpg").unlink()
    shutil.copy(backup / "a.jpg", tmp_path / "case-evidence" / "c.jpg")
    assert index_reports([report], tmp_path / "index", method="colour", jobs=1).load_excluded_files() == {
        "case/exhibit-2/b.jpg": "the evidence file is not there",
        "case/exhibit-3/c.jpg": "the evidence file has changed: its hash is not the one in the report",
    }
    index = index_reports([report], tmp_path / "index", evidence=[backup], jobs=1)
    assert (len(index.gallery.active_rows), index.load_excluded_files()) == (3, {})


def test_nothing_under_the_examiners_mask_enters_the_index(create_case, tmp_path):
    room, mask = draw_room(1, 0), Image.new("L", draw_room(1, 0).size)
    room.paste(Image.merge("RGB", [Image.effect_noise(room.size, 40)] + [mask] * 2).crop((0, 0, 150, 336)))
    mask.paste(255, (0, 0, 160, 336))
    (tmp_path / "masks").mkdir()
    mask.save(tmp_path / "masks" / "a.png.png")
    report = create_case("case", {"a.png": room}, settings=Settings(method="colour", masks=str(tmp_path / "masks")))
    shutil.rmtree(tmp_path / "masks")
    palette = index_reports([report], tmp_path / "index", method="colour", jobs=1).get_reference(0).palette
    assert palette == roomtrace.Report(report)[0].palette
    assert [swatch for swatch in palette if swatch.rgb[1:] == (0, 0)] == []


def test_each_panel_of_a_collage_is_its_own_entry(create_case, tmp_path):
    collage = Image.new("RGB", (2 * 448 + 30, 336 + 20), "white")
    for column, hotel in enumerate((1, 2)):
        collage.paste(draw_room(hotel, 0), (10 + 458 * column, 10))
    index = index_reports([create_case("case", {"a.png": collage})], tmp_path / "index", method="colour", jobs=1)
    assert list(list_entries(index).values()) == ["Case case, exhibit 1"] * 2
    areas = [area for _, area in index.get_hashes_and_areas(index.gallery.active_rows)]
    assert [round(area[0], 1) for area in areas] == [0, 0.5]


def test_an_altered_report_or_an_ordinary_index_is_refused(report_dir, colour_index, tmp_path):
    with pytest.raises(RoomtraceError, match="not marked as sensitive"):
        index_reports([report_dir], shutil.copytree(colour_index, tmp_path / "hotels"))
    altered = shutil.copytree(report_dir, tmp_path / "altered")
    (altered / "report.json").write_bytes((altered / "report.json").read_bytes() + b"\n")
    with pytest.raises(RoomtraceError, match=r"report\.json"):
        index_reports([altered], tmp_path / "index", method="colour")
    assert not (tmp_path / "index").exists()
