import sys

import numpy as np
import pytest
from PIL import Image

from roomtrace import Gallery, Picture, RoomtraceError
from roomtrace.demo.rooms import draw_room
from roomtrace_plugins.methods import paper
from roomtrace_plugins.methods.paper import Paper, PaperOptions
from training.synthetic_screens import draw_document


def create_method(**options):
    return Paper(PaperOptions(**options), {})


def draw_halves(left, right=None):
    image = Image.new("RGB", (256, 256), left)
    image.paste(right or left, (128, 0, 256, 256))
    return Picture(image)


def build_gallery(paper_method, photographs):
    return Gallery.from_codes(
        [hotel for hotel, _ in photographs], [paper_method.describe(item, "gallery").codes for _, item in photographs]
    )


def rank_hotels(paper_method, photographs, query):
    gallery = build_gallery(paper_method, photographs)
    matches = paper_method.rank(paper_method.describe(query, "evidence"), gallery, 10)
    return {gallery.hotels[match.hotel].id: match.score for match in matches}


@pytest.mark.parametrize("colours", [1, 2, 20])
def test_the_palette_is_pylettes_median_cut(colours):
    import pylette

    room = draw_room(1, 0)
    expected = pylette.extract_colors(room, palette_size=colours, mode="MC").colors
    swatches = create_method(colours=colours).describe(Picture(room), "evidence").palette
    assert [(item.rgb, item.share) for item in swatches] == [(item.rgb, round(item.frequency, 4)) for item in expected]


def test_a_hotel_scores_the_mean_distance_to_the_pool_of_all_its_photographs():
    photographs = [
        ("pool", draw_halves((103, 4, 0))),
        ("pool", draw_halves((0, 0, 210))),
        ("one", draw_halves((100, 0, 0), (0, 0, 180))),
    ]
    scores = rank_hotels(create_method(), photographs, draw_halves((100, 0, 0), (0, 0, 200)))
    assert list(scores.items()) == [("pool", -7.5), ("one", -10)]


def test_batched_scanning_agrees_with_the_definition_and_skips_inactive_rows(monkeypatch):
    monkeypatch.setattr(paper, "MAX_DISTANCES_PER_BATCH", 4 * 7)
    rng = np.random.default_rng(0)
    palettes, hotels = rng.integers(256, size=(60, 2, 3)).astype(np.float32), np.arange(60) % 10
    active_mask = (hotels != 4) & (np.arange(60) > 12)
    gallery = Gallery.from_codes(hotels.astype(str).tolist(), [{"colours": item} for item in palettes]).select_rows(
        active_mask
    )
    query = np.array([[10, 200, 30], [90, 90, 250]])
    matches = create_method().rank(
        create_method().describe(draw_halves(*map(tuple, query.tolist())), "evidence"), gallery, 20
    )
    pools = {
        hotel: palettes[active_mask & (hotels == hotel)].reshape(-1, 1, 3)
        for hotel in set(hotels[active_mask].tolist())
    }
    expected = {hotel: -np.linalg.norm(pool - query, axis=2).min(axis=0).mean() for hotel, pool in pools.items()}
    assert {match.hotel: match.score for match in matches} == pytest.approx(expected)
    assert all(
        active_mask[result.row] and hotels[result.row] == match.hotel for match in matches for result in match.sightings
    )


@pytest.mark.parametrize("space", ["hsv", "hls"])
def test_hue_wraps_around(space):
    photographs = [("crimson", draw_halves((255, 0, 20))), ("orange", draw_halves((255, 90, 0)))]
    scores = rank_hotels(create_method(space=space), photographs, draw_halves((255, 20, 0)))
    assert list(scores) == ["crimson", "orange"]
    assert scores["crimson"] == pytest.approx(-255 * np.sin(np.radians(60 * 20 / 255)))


def test_rarity_prefers_the_hotel_with_the_rare_colour():
    photographs = [
        ("rare", draw_halves((200, 200, 200), (200, 0, 0))),
        ("common", draw_halves((250, 250, 250), (200, 60, 0))),
    ]
    photographs += [(f"white{number}", draw_halves((250, 250, 250))) for number in range(8)]
    query = draw_halves((250, 250, 250), (200, 0, 0))
    assert [next(iter(rank_hotels(create_method(rarity=rarity), photographs, query))) for rarity in (0, 1)] == [
        "common",
        "rare",
    ]


def test_a_given_mask_is_honoured_and_a_redaction_is_otherwise_a_colour():
    redacted = draw_halves((200, 100, 50), "black")
    mask = draw_halves("black", "white").image.convert("L")
    assert {item.hex for item in create_method().describe(redacted, "evidence").palette} == {"#c86432", "#000000"}
    assert {item.hex for item in create_method().describe(Picture(redacted.image, mask), "evidence").palette} == {
        "#c86432"
    }


def test_a_fully_masked_picture_is_rejected():
    result = create_method().describe(
        Picture(draw_halves("red").image, Image.new("L", (256, 256), 255)), "evidence", force=True
    )
    assert (result.not_a_room, result.codes) == ("all of the picture is masked or missing", {})


def test_only_a_gallery_is_cleaned_and_only_on_request():
    page, room = Picture(draw_document(np.random.default_rng(0))), Picture(draw_room(1, 0))
    assert "document" in create_method(clean=True).describe(page, "gallery").not_a_room
    assert create_method(clean=True).describe(room, "gallery").not_a_room is None
    assert create_method(clean=True).describe(page, "evidence").not_a_room is None
    assert create_method().describe(page, "gallery").not_a_room is None


def test_only_the_options_that_were_measured_carry_figures_and_none_gives_leads():
    for colours in 2, 20:
        calibration = create_method(colours=colours).calibration
        assert (len(calibration.figures), calibration.strong, calibration.possible) == (3, None, None)
    assert create_method(colours=5).calibration is create_method(space="hsv").calibration is None


def test_the_error_names_the_package_when_pylette_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylette", None)
    with pytest.raises(RoomtraceError, match="apt install libgl1"):
        create_method().describe(draw_halves("red"), "evidence")
