from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont, ImageOps

from roomtrace import Analyst, Comparer, Picture, Settings
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation
from roomtrace_plugins.matchers.dense.decision import LAYOUT, OBJECT, PATTERN, TOO_FEW
from roomtrace_plugins.matchers.dense.features import CELL_SIZE, build_working_image
from roomtrace_plugins.matchers.dense.matcher import DenseMatcher
from roomtrace_plugins.matchers.dense.refinement import correlate_templates

SIZE = (448, 336)
draw_view = cache(draw_room)


@pytest.fixture(scope="module")
def matcher(model):
    return DenseMatcher(DenseMatcher.select_files({}, None))


@pytest.fixture(scope="module")
def compare_images(matcher):
    features = {}

    def extract_features(image, mask=None):
        key = image.size, image.tobytes(), mask and mask.tobytes()
        if key not in features:
            features[key] = matcher.extract_features(Picture(image, mask))
        return features[key]

    return lambda questioned, reference, mask=None: matcher.compare_features(
        extract_features(questioned, mask), extract_features(reference)
    )


def get_points(result):
    """Return the questioned points and the reference points, each of shape (n, 2)."""
    return np.array([(point.questioned, point.reference) for point in result.correspondences]).swapaxes(0, 1)


@cache
def draw_shapes(size, seed):
    rng, image = np.random.default_rng(seed), Image.new("RGB", size, "beige")
    for _ in range(size[0] * size[1] // 150):
        corners = (rng.random(2) * size + rng.normal(0, 9, (3, 2))).ravel().tolist()
        ImageDraw.Draw(image).polygon(corners, tuple(rng.integers(256, size=3).tolist()))
    return image


def paste_layer(image, layer, position=(0, 0)):
    result = image.copy()
    result.paste(layer, position, layer if layer.mode == "RGBA" else None)
    return result


def draw_wallpaper(height, offset):
    tile = np.asarray(draw_shapes((56, 56), seed=1))
    return Image.fromarray(np.tile(tile, (8, 10, 1))[offset : offset + height, offset : offset + SIZE[0]])


def test_another_view_is_consistent_and_an_unrelated_picture_is_not(compare_images):
    result = compare_images(draw_view(4, 4), draw_view(4, 25))
    assert (result.result, result.mirrored, result.reason) == ("consistent", False, None)
    assert result.score > 0
    assert len(set(result.correspondences)) == len(result.correspondences) >= 20
    assert np.ptp(get_points(result)[0][:12], axis=0).min() > 0.3
    other = compare_images(draw_view(4, 4), draw_shapes(SIZE, seed=3))
    assert (other.result, other.reason, other.correspondences) == ("inconclusive", TOO_FEW, ())
    assert other.score < 0


def test_room_with_the_same_layout_in_other_colours_is_inconclusive(compare_images):
    result = compare_images(draw_view(4, 4), draw_view(11, 22))
    assert (result.result, result.reason) == ("inconclusive", LAYOUT)


def test_real_photographs_are_consistent_only_with_their_own_room(compare_images, shared):
    court = shared / "evidence" / "court"
    reference = Image.open(court / "visit" / "room214" / "e7342c27fe.jpg")
    paths = [court / "questioned" / f"{name}.jpg" for name in ("evidence_clean", "other_hotel", "unrelated")]
    results = [compare_images(Image.open(path), reference).result for path in paths]
    assert results == ["consistent", "inconclusive", "inconclusive"]


def test_mirrored_twin_is_flagged_and_scores_below_the_true_room(compare_images):
    true = compare_images(draw_view(4, 4), draw_view(4, 25))
    twin = compare_images(draw_view(4, 4), ImageOps.mirror(draw_view(4, 25)))
    assert (twin.result, twin.mirrored) == ("consistent", True)
    assert twin.score < true.score


@pytest.mark.parametrize(
    ("transform", "map_points", "mirrored"),
    [
        (lambda image: augmentation.apply_jpeg_compression(image.resize((200, 150)), 50), lambda points: points, False),
        (lambda image: ImageOps.grayscale(image).convert("RGB"), lambda points: points, False),
        (lambda image: image.crop((56, 42, 392, 294)), lambda points: 0.125 + 0.75 * points, False),
        (ImageOps.mirror, lambda points: np.abs(points - [1, 0]), True),
    ],
)
def test_copy_is_identical_with_exact_correspondences(compare_images, transform, map_points, mirrored):
    result = compare_images(transform(draw_view(4, 25)), draw_view(4, 25))
    assert (result.result, result.mirrored, result.score) == ("identical", mirrored, 99.5 if mirrored else 100)
    questioned, reference = get_points(result)
    assert np.median(np.linalg.norm(map_points(questioned) - reference, axis=1)) < 0.002


def test_correspondences_follow_a_known_warp(compare_images):
    quad, rng = np.array([[0.15, 0.05], [0.02, 0.9], [0.85, 0.98], [0.97, 0.18]]), np.random.default_rng(0)
    warped = draw_view(4, 25).transform(SIZE, Image.Transform.QUAD, (quad * SIZE).ravel().tolist(), 2)
    degraded = augmentation.add_sensor_noise(augmentation.simulate_lighting(warped, rng), rng)
    questioned, reference = get_points(compare_images(degraded, draw_view(4, 25)))
    x, y = questioned.T
    expected = np.column_stack([(1 - x) * (1 - y), (1 - x) * y, x * y, x * (1 - y)]) @ quad
    assert np.median(np.linalg.norm(expected - reference, axis=1)) < 0.005


def test_one_shared_object_is_inconclusive(compare_images):
    poster = draw_shapes((190, 150), seed=0)
    result = compare_images(
        paste_layer(draw_view(4, 4), poster, (30, 20)), paste_layer(draw_shapes(SIZE, seed=3), poster, (200, 90))
    )
    assert (result.result, result.reason) == ("inconclusive", OBJECT)


@pytest.mark.parametrize(
    "text",
    [
        "BestHotelDeals.com\n+1 555 0134 8892",
        "Visit our website\nfor more great\nrooms & offers\ncall 0800 123456\nBook today!",
    ],
)
def test_shared_watermark_is_inconclusive(compare_images, text):
    layer = Image.new("RGBA", SIZE)
    font, options = ImageFont.load_default(48), {"stroke_width": 2, "stroke_fill": (0, 0, 0, 210)}
    ImageDraw.Draw(layer).text((10, 20), text, (255, 255, 255, 210), font, **options)
    result = compare_images(paste_layer(draw_view(4, 4), layer), paste_layer(draw_shapes(SIZE, seed=3), layer))
    assert (result.result, result.reason) == ("inconclusive", OBJECT)


@pytest.mark.parametrize("reference", ["2dd54ea9ed", "c24fbb0c61"])
def test_logo_in_the_corner_of_two_real_rooms_is_inconclusive(model, shared, reference):
    advert = Image.open(shared / "evidence" / "panels" / "ad_grid_4hotels.png").convert("RGB")
    comparer = Comparer(Analyst(Settings()))
    photograph = Image.open(shared / "rooms" / "dev" / "gallery" / "p0716" / f"{reference}.jpg")
    assert comparer.compare_pair(*map(comparer.prepare_image, (advert, photograph))).result == "inconclusive"


@pytest.mark.parametrize(
    ("questioned", "reference"),
    [
        ("2bcda54068", "p1709/597dbc3158"),
        ("528ff83041", "p1916/52166d4dbb"),
        ("47ac97822e", "p1505/79207c114c"),
        ("076e40b5e7", "p0666/ad0388f8d0"),
        ("0f0c55ab20", "p1496/731a39b303"),
        ("22380f511f", "p0671/7d76db4702"),
        ("9d8b1ad9c3", "p1496/731a39b303"),
        ("e4d733d5b2", "p1209/6762fb1d18"),
    ],
)
def test_translucent_watermark_over_two_real_rooms_is_inconclusive(compare_images, shared, questioned, reference):
    paths = f"queries/phone/{questioned}.jpg", f"gallery/{reference}.jpg"
    result = compare_images(*(Image.open(shared / "rooms" / "dev" / path) for path in paths))
    assert (result.result, result.reason) == ("inconclusive", OBJECT)


@pytest.mark.parametrize("height", [200, 336])
def test_shared_wallpaper_is_inconclusive(compare_images, height):
    questioned = paste_layer(draw_view(4, 4), draw_wallpaper(height, 0))
    result = compare_images(questioned, paste_layer(draw_shapes(SIZE, seed=3), draw_wallpaper(height, 19)))
    assert (result.result, result.reason) == ("inconclusive", PATTERN)


def test_masked_pixels_have_no_effect_and_no_correspondence(compare_images):
    mask = paste_layer(Image.new("L", SIZE), Image.new("L", (130, 200), 255), (150, 136))
    covered = paste_layer(draw_view(4, 4), draw_shapes((130, 200), seed=2), (150, 136))
    result = compare_images(covered, draw_view(4, 25), mask)
    assert result == compare_images(draw_view(4, 4), draw_view(4, 25), mask)
    assert result.result == "consistent"
    assert not any(mask.getpixel((int(x), int(y))) for x, y in get_points(result)[0] * SIZE)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        (Image.new("RGB", (1, 1), "white"), None),
        (Image.new("RGB", (3000, 2), "red"), None),
        (Image.new("RGB", SIZE), Image.new("L", SIZE, 255)),
    ],
)
def test_featureless_picture_is_inconclusive(compare_images, image, mask):
    assert compare_images(image, draw_view(4, 25), mask).result == "inconclusive"
    assert compare_images(image, image, mask).result == "inconclusive"


@given(st.integers(1, 2000), st.integers(1, 2000))
def test_working_image_has_a_bounded_whole_number_of_cells(width, height):
    working = build_working_image(Image.new("RGB", (width, height)), None)
    assert working.image.size[::-1] == tuple(CELL_SIZE * count for count in working.visible_cells.shape)
    assert 520 <= working.visible_cells.sum() <= 660


@given(st.integers(0, 12), st.integers(0, 12))
def test_correlation_peaks_where_the_template_was_cut(row, column):
    window = np.random.default_rng(0).normal(0, 50, (1, 31, 31)).astype(np.float32)
    surface = correlate_templates(window[:, row : row + 19, column : column + 19], window)[0]
    assert np.unravel_index(surface.argmax(), surface.shape) == (row, column)
    assert surface.max() == pytest.approx(1, abs=1e-3)
