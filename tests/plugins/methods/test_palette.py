import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from roomtrace.demo.rooms import draw_room
from roomtrace_plugins.methods.palette import extract_palette

colours = st.tuples(*[st.integers(0, 255)] * 3)


def list_shares(swatches):
    return [(swatch.hex, swatch.share) for swatch in swatches]


@given(colours, st.integers(1, 300), st.integers(1, 300))
def test_a_flat_colour_is_exact_at_any_size(colour, width, height):
    (swatch,) = extract_palette(Image.new("RGB", (width, height), colour))
    assert (swatch.rgb, swatch.share) == (colour, 1)


def test_flat_colours_come_with_their_shares_largest_first():
    image = Image.new("RGB", (400, 320), "#1e5aa0")
    image.paste("#c81e28", (0, 0, 100, 320))
    image.paste("#f0ebe1", (100, 0, 150, 320))
    assert list_shares(extract_palette(image)) == [("#1e5aa0", 0.625), ("#c81e28", 0.25), ("#f0ebe1", 0.125)]


def test_a_red_cushion_on_shaded_off_white_stays_red():
    pixels = np.ones((300, 400, 3)) * (238, 232, 220) * np.linspace(0.35, 1, 400)[:, None]
    pixels[200:230, 100:140] = 190, 25, 35
    pixels += np.random.default_rng(0).normal(0, 5, pixels.shape)
    swatches = extract_palette(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
    (red,) = (swatch for swatch in swatches if swatch.rgb[0] > 2 * swatch.rgb[1])
    assert red.rgb == pytest.approx((190, 25, 35), abs=4)
    assert red.share == pytest.approx(0.01, abs=0.003)


def test_a_small_object_keeps_its_colour_in_a_busy_room():
    room = draw_room(3, 0)
    room.paste("#ff00c8", (200, 150, 245, 184))
    assert "#ff00c8" in dict(list_shares(extract_palette(room)))


def test_a_fine_pattern_gives_its_colours_and_not_their_blend():
    stripes = np.zeros((333, 333, 3), np.uint8)
    stripes[::2, :, 0] = stripes[1::2, :, 2] = 255
    assert set(dict(list_shares(extract_palette(Image.fromarray(stripes))))) == {"#ff0000", "#0000ff"}


def test_ignored_pixels_do_not_count():
    image = Image.new("RGB", (300, 200), "#336699")
    image.paste("black", (200, 0, 300, 100))
    assert list_shares(extract_palette(image, np.array([[False, False, True], [False, False, False]]))) == [
        ("#336699", 1)
    ]
    assert extract_palette(image, np.ones((5, 7), np.bool_)) == ()


@given(arrays(np.uint8, st.tuples(st.integers(1, 40), st.integers(1, 40), st.just(3))))
def test_shares_are_sorted_and_add_up_to_one(pixels):
    shares = [swatch.share for swatch in extract_palette(Image.fromarray(pixels))]
    assert 1 <= len(shares) <= 8
    assert shares == sorted(shares, reverse=True)
    assert sum(shares) == pytest.approx(1, abs=0.001)
