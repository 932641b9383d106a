import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageOps

from roomtrace import FULL_AREA, MASK_FILL, Picture
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation
from roomtrace.preprocessing.border_cropping import crop_borders
from roomtrace.preprocessing.splitting import split_picture
from tests.plugins.decoders.samples import decode_bytes
from training import synthetic_screens


def get_crop_areas(image, **picture_fields):
    return [view.area for view in crop_borders(Picture(image, **picture_fields))]


@pytest.fixture(scope="module")
def room():
    return augmentation.add_sensor_noise(draw_room(5, 0, (400, 300)), np.random.default_rng(0))


@pytest.mark.parametrize("colour", ["black", "white", "#2050c0"])
@pytest.mark.parametrize("bars", [(0, 100, 0, 100), (200, 0, 200, 0), (50, 50, 50, 50), (0, 0, 0, 100)])
def test_bars_are_cropped_exactly(room, colour, bars):
    (view,) = crop_borders(Picture(ImageOps.expand(room, bars, colour).reduce(2)))
    assert view.image == room.reduce(2)


def test_compressed_bars_are_cropped(room):
    assert get_crop_areas(augmentation.apply_jpeg_compression(ImageOps.expand(room, (0, 100)), 30)) == [
        pytest.approx((0, 0.2, 1, 0.8), abs=0.01)
    ]


@pytest.mark.parametrize("seed", range(12))
def test_a_screenshot_offers_its_photograph_and_then_itself(room, seed):
    screen, area = synthetic_screens.draw_screenshot(room, np.random.default_rng(seed))
    areas = get_crop_areas(screen)
    assert areas[0] == pytest.approx(area, abs=0.02)
    assert areas[-1] == FULL_AREA


def test_several_photographs_are_offered_largest_first(room):
    screen = Image.new("RGB", (400, 600), "white")
    screen.paste(room.resize((200, 150)), (20, 30))
    screen.paste(room.resize((320, 240)), (40, 300))
    assert get_crop_areas(screen) == [(0.1, 0.5, 0.9, 0.9), (0.05, 0.05, 0.55, 0.3), FULL_AREA]


@pytest.mark.parametrize("level", [0, 255])
def test_a_room_that_fades_into_white_or_black_is_not_cropped(room, level):
    fade = Image.radial_gradient("L").point(lambda distance: 3 * distance - 200).resize(room.size)
    assert get_crop_areas(Image.composite(Image.new("RGB", room.size, (level,) * 3), room, fade)) == [FULL_AREA]


@pytest.mark.parametrize("box", [(120, 0, 280, 300), (0, 100, 400, 220), (30, 20, 370, 300), (0, 0, 250, 250)])
def test_a_large_redaction_is_not_a_bar(room, box):
    redacted = room.copy()
    redacted.paste("black", box)
    assert get_crop_areas(redacted) == [FULL_AREA]


def test_a_drawing_is_not_cropped():
    drawing = Image.new("RGB", (400, 300), "white")
    for left, colour in (100, "red"), (160, "green"), (220, "blue"):
        ImageDraw.Draw(drawing).rectangle((left, 100 + left // 50, left + 60, 220 - left // 50), colour)
    assert get_crop_areas(drawing) == [FULL_AREA]


def test_a_missing_part_is_not_a_bar_but_a_given_mask_is_cropped_with_the_picture(room):
    frame, mask = ImageOps.expand(room, (0, 0, 0, 100), "grey"), Image.new("L", (400, 400))
    mask.paste(255, (0, 300, 400, 400))
    assert get_crop_areas(frame, mask=mask) == [FULL_AREA]
    assert get_crop_areas(frame, mask=mask, mask_given=True) == [FULL_AREA]
    (view,) = crop_borders(Picture(ImageOps.expand(room, (0, 0, 0, 100), "black"), mask, mask_given=True))
    assert view.mask.size == (400, 300)


@pytest.mark.parametrize("kept_fraction", [0.3, 0.5, 0.7])
def test_truncated_photographs_are_neither_cropped_nor_split(shared, kept_fraction):
    for hotel in "p0021", "p0091", "p0125", "p0242", "p0255", "p0479", "p0581":
        for path in (shared / "rooms/dev/gallery" / hotel).iterdir():
            data = path.read_bytes()
            (picture,) = decode_bytes(data[: int(len(data) * kept_fraction)]).pictures
            assert [crop.area for crop in crop_borders(picture)] == [FULL_AREA]
            assert split_picture(picture, lambda _, picture=picture: picture, picture.image.width, 168) is None


def test_a_truncated_screenshot_is_still_cropped(room):
    frame, mask = ImageOps.expand(room, (50, 100, 50, 300), "black"), Image.new("L", (500, 700))
    frame.paste(MASK_FILL, (0, 500, 500, 700))
    mask.paste(255, (0, 500, 500, 700))
    assert get_crop_areas(frame, mask=mask) == [pytest.approx((0.1, 1 / 7, 0.9, 4 / 7), abs=1e-4)]


@given(st.tuples(st.integers(1, 90), st.integers(1, 90)), st.tuples(*[st.integers(0, 700)] * 4))
def test_any_picture_has_crops_that_lie_within_it(room, size, bars):
    for left, top, right, bottom in get_crop_areas(ImageOps.expand(room.resize(size), bars)):
        assert 0 <= left < right <= 1
        assert 0 <= top < bottom <= 1


def test_real_photographs_are_not_cropped_and_are_found_in_screenshots(shared):
    queries, rng = shared / "rooms/dev/queries", np.random.default_rng(0)
    photographs = [Image.open(path) for kind in ("phone", "redacted") for path in sorted((queries / kind).iterdir())]
    assert {area for photograph in photographs for area in get_crop_areas(photograph)} == {FULL_AREA}
    screenshots = [synthetic_screens.draw_screenshot(photograph, rng) for photograph in photographs[:40]]
    assert sum(get_crop_areas(screen)[0] == pytest.approx(area, abs=0.03) for screen, area in screenshots) >= 34
