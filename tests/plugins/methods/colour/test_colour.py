import itertools
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image, ImageDraw, ImageOps

import roomtrace
from roomtrace import Gallery, Picture
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation as damage
from roomtrace_plugins.methods.colour.method import Colour, Rejection
from training import synthetic_screens

METHOD = Colour(Colour.Options(), Colour.gather(None, download=False))


def describe_evidence(image, mask=None, force=False):
    return METHOD.describe(Picture(image, mask, mask_given=mask is not None), "evidence", force)


def load_images(directory, count):
    return [Image.open(path).convert("RGB").reduce(2) for path in sorted(directory.iterdir())[:count]]


@pytest.fixture(scope="module")
def room():
    return damage.add_sensor_noise(draw_room(5, 0), np.random.default_rng(0))


@pytest.fixture(scope="module")
def queries(shared):
    return shared / "rooms/dev/queries"


@pytest.mark.parametrize(
    "augmentation", [damage.simulate_phone, damage.apply_uneven_lighting, damage.compress_image, damage.downscale_image]
)
def test_an_augmented_new_view_ranks_its_hotel_first(augmentation, gallery):
    paths = sorted(gallery.glob("*/*.jpg"))
    descriptions = [METHOD.describe(Picture(Image.open(path)), "gallery") for path in paths]
    assert [item.not_a_room for item in descriptions] == [None] * len(paths)
    hotels = Gallery.from_codes([path.parent.name for path in paths], [item.codes for item in descriptions])
    rng = np.random.default_rng(0)
    first_hotels = [
        METHOD.rank(describe_evidence(augmentation(draw_room(hotel, 3), rng)), hotels, 1)[0].hotel for hotel in range(6)
    ]
    assert first_hotels == list(range(6))


def test_a_mirror_image_and_another_illuminant_give_similar_vectors(room):
    warm = Image.fromarray((np.asarray(room) * (0.9, 0.8, 0.65)).round().astype(np.uint8))
    original, mirrored, relit = (
        METHOD.describe(Picture(item), "gallery").codes["vector"] for item in (room, ImageOps.mirror(room), warm)
    )
    assert original @ mirrored > 0.999
    assert original @ relit > 0.8


@pytest.mark.parametrize("colour", ["#000000", "#ffffff", "#ff0000", "#1040ff"])
@pytest.mark.parametrize("shape", ["rectangle", "ellipse"])
def test_a_flat_redaction_is_ignored(room, colour, shape):
    redacted, true_mask = room.copy(), Image.new("1", room.size)
    getattr(ImageDraw.Draw(true_mask), shape)((10, 20, 230, 260), 1)
    redacted.paste(colour, mask=true_mask)
    description = describe_evidence(damage.apply_jpeg_compression(redacted, 85))
    covered = np.asarray(true_mask.resize(description.ignored.shape))
    assert description.not_a_room is None
    assert description.ignored[covered].mean() > 0.99
    assert description.ignored[~covered].mean() < 0.07
    assert colour not in [swatch.hex for swatch in description.palette]


def test_a_given_mask_replaces_occlusion_detection_and_excludes_its_pixels(room):
    mask, redacted = Image.new("L", room.size), room.copy()
    mask.paste(255, (0, 0, 112, 336))
    redacted.paste("black", (200, 50, 400, 300))
    first, second = (
        describe_evidence(Image.composite(Image.new("RGB", room.size, item), redacted, mask), mask)
        for item in ("red", "blue")
    )
    assert first.ignored.mean() == 0.25
    assert first.palette == second.palette
    assert first.palette[0].hex == "#000000"
    assert first.codes["vector"] @ second.codes["vector"] == pytest.approx(1, abs=1e-5)


def test_a_picture_that_is_mostly_redacted_is_rejected(room):
    redacted = room.copy()
    redacted.paste("black", (0, 0, 448, 305))
    assert (describe_evidence(redacted).not_a_room, describe_evidence(redacted).codes) == (Rejection.MOSTLY_IGNORED, {})
    assert describe_evidence(redacted, force=True).codes
    assert not describe_evidence(room, Image.new("L", room.size, 255), force=True).codes


def test_the_flat_shapes_of_a_drawing_stay_in_its_palette():
    drawing = Image.new("RGB", (320, 320), "#e6e1d7")
    drawing.paste("#283c96", (0, 160, 160, 320))
    assert [(item.hex, item.share) for item in describe_evidence(drawing).palette] == [
        ("#e6e1d7", 0.75),
        ("#283c96", 0.25),
    ]


def test_screens_documents_and_blank_pictures_are_rejected():
    rng = np.random.default_rng(1)
    graphics = [
        *(synthetic_screens.draw_screenshot(None, rng)[0] for _ in range(6)),
        synthetic_screens.draw_document(rng),
        Image.new("RGB", (99, 99)),
    ]
    assert [describe_evidence(item).not_a_room for item in graphics] == [Rejection.GRAPHIC] * 8


@given(arrays(np.uint8, st.tuples(st.integers(1, 30), st.integers(1, 30), st.just(3))))
def test_any_picture_can_be_forced_into_a_unit_vector(pixels):
    assert np.linalg.norm(describe_evidence(Image.fromarray(pixels), force=True).codes["vector"]) == pytest.approx(
        1, abs=1e-4
    )


def test_it_gives_no_strong_lead_and_loads_no_network_or_opencv():
    assert METHOD.calibration.strong is None
    assert METHOD.calibration.possible > 0
    script = (
        "import sys, roomtrace, PIL.Image; colour = roomtrace.get_methods()['colour'];"
        "picture = roomtrace.Picture(PIL.Image.new('RGB', (9, 9)));"
        "colour(None, colour.gather(None, False)).describe(picture, 'evidence');"
        "print(sys.modules.keys() & {'cv2', 'pylette', 'onnxruntime', 'sklearn', 'scipy'})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_real_rooms_are_kept_and_other_photographs_rejected(queries):
    assert sum(describe_evidence(item).not_a_room is None for item in load_images(queries / "phone", 200)) >= 194
    assert sum(describe_evidence(item).not_a_room is not None for item in load_images(queries / "not-room", 100)) >= 85


def test_most_of_a_real_person_is_ignored_and_little_of_an_empty_room(queries):
    ignored = np.array([describe_evidence(item).ignored for item in load_images(queries / "person", 60)])
    true_masks = np.array(
        [item.convert("1").resize(ignored.shape[1:]) for item in load_images(queries.parent / "masks", 60)]
    )
    assert ignored[true_masks].mean() > 0.6
    assert ignored[~true_masks].mean() < 0.06
    assert np.mean([describe_evidence(item).ignored for item in load_images(queries / "as-is", 60)]) < 0.03


def test_one_person_in_different_rooms_never_links_them(shared, queries):
    rooms = [item.resize((224, 168)) for item in load_images(queries / "absent", 6)]
    for path in sorted((shared / "rooms/train/people").iterdir()):
        person = ImageOps.fit(Image.open(path).convert("RGBA"), (170, 168), centering=(0.5, 0.2))
        pictures = [room.copy() for room in rooms]
        for picture in pictures:
            picture.paste(person, (27, 0), person)
        codes = [describe_evidence(picture, force=True).codes for picture in pictures]
        assert max(METHOD.link(first, [second])[0] for first, second in itertools.combinations(codes, 2)) < 0.5


def test_a_report_leads_with_the_accuracy_on_guests_photographs(report_dir, tmp_path):
    page = roomtrace.export(shutil.copytree(report_dir, tmp_path / "report"), "html").path.read_text("utf-8")
    opening = page[page.index("Measured accuracy.") :][:400]
    assert "hotel guests took" in opening
    assert "Right place ranked first: 5.7%" in opening
