"""Files that hold several photographs, through `Analyst` and `match`."""

import numpy as np
import pytest
from PIL import ExifTags, Image

import roomtrace
from roomtrace import Analyst, Query, Settings, open_path
from tests.core.samples import build_content, build_grid, render_photograph
from tests.plugins.decoders.samples import encode_video

HOTELS = 1, 2, 3, 5
QUADRANTS = [(0, 0, 0.5, 0.5), (0.5, 0, 1, 0.5), (0, 0.5, 0.5, 1), (0.5, 0.5, 1, 1)]


def get_first_hotels(finding):
    return [segment.candidates[0].hotel_id for segment in finding.segments]


@pytest.fixture(scope="module")
def collage():
    return build_grid([render_photograph(hotel) for hotel in HOTELS], 2)


def test_each_panel_has_its_own_ranking_and_the_file_has_the_strongest(analyst, collage):
    finding = analyst.examine(build_content(collage), Query(top=3))
    assert get_first_hotels(finding) == ["h01", "h02", "h03", "h05"]
    assert [segment.area for segment in finding.segments] == [pytest.approx(area, abs=0.01) for area in QUADRANTS]
    assert {(segment.kind, len(segment.candidates)) for segment in finding.segments} == {("panel", 3)}
    strongest = max(finding.segments, key=lambda segment: (segment.lead == "strong", segment.candidates[0].score))
    assert finding.segments[finding.get_strongest_segment_index()] == strongest
    assert (finding.lead, finding.candidates, finding.area) == ("strong", strongest.candidates, strongest.area)


def test_one_segment_can_be_searched_again(analyst, collage):
    segment = analyst.examine(build_content(collage)).segments[2]
    finding = analyst.analyse_content(build_content(collage), Query(), None, area=segment.area).finding
    assert (finding.segments, finding.lead, finding.candidates[:10]) == ((), segment.lead, segment.candidates)


def test_a_collage_is_grouped_by_its_strongest_panel_alone_with_or_without_ranking(analyst, collage):
    ranked, unranked = (analyst.analyse_content(build_content(collage), Query(), None, rank) for rank in (True, False))
    (codes,), (unranked_codes,) = ranked.codes, unranked.codes
    assert np.array_equal(codes["vector"], unranked_codes["vector"])


def test_analysis_version_1_splits_nothing(colour_index, collage):
    analyst = Analyst(Settings(index=str(colour_index), analysis_version=1))
    assert analyst.examine(build_content(collage), Query(rank_all=True)).segments == ()


def test_a_video_is_split_where_the_hotel_changes(analyst):
    shots = (1, 3), (1, 4), (2, 3), (3, 3)
    video = encode_video([render_photograph(*shot) for shot in shots for _ in range(10)])
    finding = analyst.examine(build_content(video))
    assert get_first_hotels(finding) == ["h01", "h02", "h03"]
    assert [(segment.start_time, segment.end_time) for segment in finding.segments] == [(0, 1.9), (2, 2.9), (3, 3.9)]
    assert [sorted(segment.frame_indices) for segment in finding.segments] == [[0, 1], [2], [3]]
    assert finding.segments[0].lead == "strong"


def test_a_room_that_shows_for_five_seconds_in_an_hour_is_found(analyst):
    rng = np.random.default_rng(0)
    slides = [Image.fromarray(rng.integers(0, 255, (2, 3, 3), np.uint8)).resize((128, 96), 0) for _ in range(120)]
    images = [slide for slide in slides for _ in range(30)]
    images[2007:2012] = [render_photograph(2).resize((128, 96))] * 5
    content = build_content(encode_video(images, rate=1, options={"x264-params": "keyint=250:scenecut=0"}))
    finding = analyst.examine(content)
    (frame,) = [frame for frame in finding.frames if 2007 <= frame.time < 2012]
    assert (finding.candidates[0].hotel_id, frame.hotel_id) == ("h02", "h02")
    assert sum(frame.status != "room" for frame in finding.frames) <= 32
    assert analyst.analyse_content(content, Query(), None, frame_time=frame.time).finding.palette == frame.palette


def test_metadata_makes_a_group_but_changes_no_ranking(analyst, colour_index, tmp_path):
    (evidence := tmp_path / "evidence").mkdir()
    for hotel, captured in (97, "22:10:00"), (98, "22:14:00"), (99, "23:30:00"):
        exif = Image.Exif()
        exif[ExifTags.Base.Model] = "X1"
        exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: f"2026:11:01 {captured}"}
        render_photograph(hotel).save(evidence / f"{hotel}.jpg", exif=exif)
    with roomtrace.match([evidence], tmp_path / "report", Settings(index=str(colour_index)), jobs=1) as report:
        assert [item.group for item in report] == ["g1", "g1", None]
        assert [group.reasons for group in report.head.groups] == [("capture_time_and_camera",)]
        alone = analyst.examine(build_content(render_photograph(97)))
        assert [hotel.hotel_id for hotel in report[0].candidates] == [hotel.hotel_id for hotel in alone.candidates]


def test_real_adverts_collages_panoramas_and_videos(shared, model, tmp_path):
    (gallery := tmp_path / "gallery").mkdir()
    four_hotels = ["p0593", "p0716", "p0648", "p0498"]
    for hotel in "p0001", *four_hotels:
        (shared / "rooms/dev/gallery" / hotel).copy(gallery / hotel)
    analyst = Analyst(Settings(index=str(roomtrace.build_index(gallery, tmp_path / "index", jobs=1).path)))
    expected_hotels = {
        "ad_grid_4hotels.png": four_hotels,
        "collage_4hotels.jpg": four_hotels,
        "ad_grid_1hotel.png": ["p0593"] * 4,
        "VID_three_hotels.mp4": ["p0593", "p0716", "p0498"],
        "panorama-p0001.jpg": ["p0001"] * 7,
    }
    for name, hotels in expected_hotels.items():
        with open_path(shared / "evidence/panels" / name) as content:
            assert get_first_hotels(analyst.examine(content)) == hotels
