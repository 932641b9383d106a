from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from roomtrace import Picture
from roomtrace.evaluation.collages import Layout, build_collage, count_found_panels
from roomtrace.preprocessing.panel_detection import detect_panels
from roomtrace.preprocessing.panorama import project_views
from roomtrace.preprocessing.splitting import split_picture
from tests.core.samples import build_grid, render_photograph


def split_image(image):
    picture = Picture(image)
    return split_picture(picture, lambda side: picture, image.width, 168)


@pytest.mark.parametrize(("gutter", "colour"), [(0, "white"), (2, "white"), (12, "white"), (12, "black"), (8, "pink")])
@pytest.mark.parametrize(("column_count", "row_count"), [(2, 1), (1, 2), (2, 2), (3, 2)])
def test_the_panels_of_a_grid_are_found_in_reading_order(gutter, colour, column_count, row_count):
    grid = build_grid(
        [render_photograph(hotel) for hotel in range(column_count * row_count)], column_count, gutter, colour
    )
    assert detect_panels(grid) == [
        pytest.approx((x / column_count, y / row_count, (x + 1) / column_count, (y + 1) / row_count), abs=0.02)
        for y in range(row_count)
        for x in range(column_count)
    ]


@pytest.mark.parametrize("shape", ["rectangle", "ellipse"])
@pytest.mark.parametrize("colour", ["black", "white", "red"])
def test_a_redaction_across_a_photograph_is_not_a_gutter(shape, colour):
    image = render_photograph(1).copy()
    getattr(ImageDraw.Draw(image), shape)((140, -10, 260, 310), colour)
    assert split_image(image) is None


def test_photographs_across_the_full_width_of_a_feed_are_found():
    page = Image.new("RGB", (400, 900), "white")
    for hotel, top in (1, 100), (2, 520):
        page.paste(render_photograph(hotel), (0, top))
        ImageDraw.Draw(page).text((10, top - 60), "New in town, this week only", "black", font_size=22)
    assert detect_panels(page) == [pytest.approx((0, top / 900, 1, (top + 300) / 900), abs=0.01) for top in (100, 520)]


def test_bars_around_one_photograph_make_no_panels():
    assert split_image(ImageOps.expand(render_photograph(1), (0, 150), "black")) is None
    assert split_image(ImageOps.expand(render_photograph(1), (250, 75), "black")) is None  # 2:1, like a panorama.


def test_a_wide_panorama_is_cut_into_overlapping_windows():
    kind, pictures = split_image(render_photograph(1, size=(1200, 300)))
    assert kind == "panorama_view"
    assert [picture.area[0] for picture in pictures] == pytest.approx([0, 1 / 6, 2 / 6, 3 / 6, 4 / 6], abs=0.001)
    assert {picture.image.size for picture in pictures} == {(400, 300)}


def test_only_a_closed_picture_of_two_to_one_is_a_spherical_panorama():
    half = render_photograph(1, size=(450, 450))
    kind, pictures = split_image(build_grid([half, ImageOps.mirror(half)], 2))
    assert (kind, len(pictures)) == ("panorama_view", 7)
    assert split_image(render_photograph(1, size=(900, 450))) is None


def test_a_straight_line_of_the_room_is_straight_in_a_projected_view():
    longitude, latitude = np.meshgrid(np.linspace(-np.pi, np.pi, 1200), np.linspace(-np.pi / 2, np.pi / 2, 600))
    is_floor = np.tan(latitude) > 0.375 * np.cos(longitude)  # Below the foot of a wall that faces the camera.
    view = project_views(Picture(Image.fromarray(is_floor).convert("RGB")))[3]
    floor_fractions = np.asarray(view.image.convert("L")).mean(axis=0) / 255
    assert floor_fractions == pytest.approx(0.25, abs=0.01)


@given(st.integers(1, 900), st.integers(1, 500), st.integers(0, 99))
def test_parts_lie_within_any_picture(width, height, seed):
    blocks = np.random.default_rng(seed).integers(0, 256, (seed % 3 + 1, seed % 4 + 1, 3), np.uint8)
    image = Image.blend(
        Image.fromarray(blocks).resize((width, height), 0), render_photograph(1).resize((width, height)), 0.3
    )
    split = split_image(image)
    for left, top, right, bottom in (picture.area for picture in split.pictures) if split else ():
        assert 0 <= left < right <= 1
        assert 0 <= top < bottom <= 1


def test_real_panels_are_found_and_real_photographs_are_not_split(shared):
    queries, rng = shared / "rooms/dev/queries", np.random.default_rng(0)
    paths = [path for kind in ("as-is", "redacted") for path in sorted((queries / kind).iterdir())[:150]]
    photographs = [Image.open(path).convert("RGB") for path in paths]
    assert sum(split_image(photograph) is not None for photograph in photographs) < 3
    collages = [
        build_collage(photographs[start:], layout, rng) for start in range(0, 90, 9) for layout in get_args(Layout)
    ]
    found_count = sum(count_found_panels(areas, detect_panels(collage)) for collage, areas in collages)
    assert found_count >= 0.9 * sum(len(areas) for _, areas in collages)
