import hashlib
import shutil

import pytest
from PIL import Image, ImageOps

import roomtrace
from roomtrace import Analyst, Narrowing, Query, RoomtraceError, Settings
from roomtrace.demo.rooms import draw_room
from tests.core.samples import build_content, build_grid, render_photograph


@pytest.fixture(scope="module")
def listing(gallery):
    path = gallery / "h04" / "1.jpg"
    return Image.open(path), hashlib.sha256(path.read_bytes()).hexdigest()


@pytest.mark.parametrize(
    ("edit", "options"),
    [
        (lambda image: image, {"format": "PNG"}),
        (lambda image: image, {"quality": 30}),
        (lambda image: ImageOps.scale(image, 0.37), {"format": "WebP"}),
        (lambda image: ImageOps.scale(image, 2.5), {}),
        (lambda image: ImageOps.expand(image, (0, 120)), {}),
    ],
)
def test_a_copy_of_a_gallery_photograph_is_marked(analyst, listing, edit, options):
    image, sha256 = listing
    assert analyst.examine(build_content(edit(image), **options)).identical_reference == sha256


def test_a_copy_is_marked_even_if_the_narrowing_hides_its_hotel(analyst, listing):
    finding = analyst.examine(build_content(listing[0]), Query(narrowing=Narrowing(hotels=("h01", "h02"))))
    assert (finding.identical_reference, finding.lead_rule) == (listing[1], "narrowed_out")


def test_other_views_and_a_mirrored_twin_room_are_not_marked(analyst, listing):
    images = [ImageOps.mirror(listing[0]), *(draw_room(hotel, view) for hotel in range(6) for view in (3, 4))]
    assert {analyst.examine(build_content(image)).identical_reference for image in images} == {None}


def test_a_copy_is_not_the_strongest_segment(analyst, listing):
    finding = analyst.examine(build_content(build_grid([listing[0], render_photograph(2, size=listing[0].size)], 2, 8)))
    assert [segment.identical_reference for segment in finding.segments] == [listing[1], None]
    assert (finding.candidates[0].hotel_id, finding.identical_reference) == ("h02", None)


@pytest.mark.parametrize("is_chain", [False, True])
def test_a_picture_filed_under_many_hotels_does_not_fill_the_candidates(gallery, tmp_path, is_chain):
    for hotel in "h01", "h02", "h03":
        shutil.copytree(gallery / hotel, tmp_path / "gallery" / hotel)
    stock_ids = [f"stock{index:02}" for index in range(35)]
    for index, hotel in enumerate(stock_ids):
        (tmp_path / "gallery" / hotel).mkdir()
        render_photograph(2).save(tmp_path / "gallery" / hotel / "a.jpg", quality=80 + index % 3 * 5)
    rows = [f"{hotel},Inn {hotel},{'Chain' if is_chain else hotel}" for hotel in stock_ids]
    (hotels := tmp_path / "hotels.csv").write_text("\n".join(["hotel_id,hotel_name,chain_name", *rows]))
    index = roomtrace.build_index(
        tmp_path / "gallery", tmp_path / "index", method="colour", hotels=hotels, keep_all=True, jobs=1
    )

    content = build_content(render_photograph(2).crop((20, 10, 380, 290)))
    finding = Analyst(Settings(index=str(index.path))).examine(content)
    hotel_ids = [candidate.hotel_id for candidate in finding.candidates]
    assert sorted(hotel_ids) == ["h01", "h02", "h03", *stock_ids[: 2 * is_chain]]
    assert hotel_ids[2 * is_chain] == "h02"
    assert "is filed under 35 hotels" in finding.notes[0]


def test_options_are_compared_once_parsed(gallery, tmp_path):
    shutil.copytree(gallery / "h01", tmp_path / "gallery" / "h01")
    options = {"clean": "true"}
    index = roomtrace.build_index(
        tmp_path / "gallery", tmp_path / "index", method="paper", options=options, keep_all=True, jobs=1
    )
    assert Analyst(Settings(index=str(index.path), options=options)).method.options.clean is True
    with pytest.raises(RoomtraceError, match="was built with the paper method and its options"):
        Analyst(Settings(index=str(index.path), options={"clean": "false"}))
