import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import roomtrace
from roomtrace import Match, Picture, Settings, Sighting
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation
from roomtrace_plugins.methods.scene.feature_extraction import GRAPHIC_REASON, OCCLUDED_REASON, TOO_SMALL_REASON
from training import synthetic_screens

REDACTIONS = {
    "paint": lambda image: Image.new("RGB", image.size, "black"),
    "blur": lambda image: image.filter(ImageFilter.GaussianBlur(15)),
    "pixelation": lambda image: image.reduce(20).resize(image.size, Image.Resampling.NEAREST),
}


def describe_image(scene, image, **options):
    return scene.describe(Picture(image.convert("RGB"), **options), "evidence")


def get_first_hotel(index, matches):
    return index.gallery.hotels[matches[0].hotel].id


@pytest.fixture(scope="module")
def rooms(shared):
    return [Image.open(path).convert("RGB") for path in sorted((shared / "rooms/dev/queries/absent").iterdir())[:8]]


def test_case_from_evidence_to_report(evidence, scene_index, tmp_path):
    with roomtrace.match([evidence], tmp_path / "out", Settings(str(scene_index))) as report:
        items = {item.path.removeprefix("DCIM/"): item for item in report}
    for name in "h01-a", "h01-b", "h02", "h03":
        best = items[f"{name}.jpg"].candidates[0]
        assert (best.hotel_id, list(best.parts)) == (name[:3], ["whole picture", "regions"])
        assert best.score == pytest.approx(sum(best.parts.values()), abs=1e-3) and best.references[0].regions
    assert items["absent.jpg"].lead != "strong"
    assert {name: item.group for name, item in items.items() if item.group} == {"h01-a.jpg": "g1", "h01-b.jpg": "g1"}


@pytest.mark.parametrize("name", augmentation.EXTRA_AUGMENTATIONS)
def test_augmented_view_finds_its_hotel(index, scene, name):
    image = augmentation.EXTRA_AUGMENTATIONS[name](draw_room(5, 3), np.random.default_rng(0))
    assert get_first_hotel(index, scene.rank(describe_image(scene, image), index.gallery, 3)) == "h05"


@pytest.mark.parametrize("name", REDACTIONS)
def test_redaction_is_detected_unless_mask_is_given(scene, rooms, name):
    image = rooms[1].resize((448, 336))
    image.paste(REDACTIONS[name](image).crop((112, 84, 336, 336)), (112, 84))
    ignored = describe_image(scene, image).ignored
    row_count, column_count = ignored.shape
    assert ignored[row_count // 3 :, column_count // 3 : -column_count // 3].mean() > 0.8 and ignored.mean() < 0.55
    assert not describe_image(scene, image, mask_given=True).ignored.any()


def test_one_person_in_different_rooms_links_none_of_them(scene, rooms, shared):
    for path in sorted((shared / "rooms/dev/queries/person").iterdir())[:2]:
        person, outline = Image.open(path), Image.open(shared / "rooms/dev/masks" / f"{path.stem}.png").convert("L")
        pasted = [describe_image(scene, Image.composite(person, room.resize(person.size), outline)) for room in rooms]
        assert all(description.person for description in pasted)
        first, *others = (description.codes for description in pasted if description.codes)
        assert len(others) >= 5 and scene.link(first, others).max() < 0.5


def test_mostly_masked_picture_is_set_aside(scene):
    room = draw_room(1, 0)
    mask = Image.new("L", room.size, 255)
    assert describe_image(scene, room, mask=mask).not_a_room == OCCLUDED_REASON
    ImageDraw.Draw(mask).rectangle((0, 0, room.width // 10, room.height), 0)
    assert describe_image(scene, room, mask=mask).not_a_room


def test_graphics_are_set_aside_unless_forced(scene):
    rng = np.random.default_rng(5)
    document, (screen, _) = synthetic_screens.draw_document(rng), synthetic_screens.draw_screenshot(None, rng)
    for graphic in document, screen, Image.new("RGB", (99, 99), "teal"):
        description = describe_image(scene, graphic)
        assert (description.not_a_room, description.codes) == (GRAPHIC_REASON, {}) and description.palette
        assert scene.describe(Picture(graphic), "evidence", force=True).codes


def test_thumbnail_is_described_and_icon_is_not(scene, rooms):
    assert describe_image(scene, rooms[1].resize((96, 72))).not_a_room is None
    assert describe_image(scene, rooms[1].resize((48, 48))).not_a_room == TOO_SMALL_REASON


def test_object_query_finds_its_hotel_with_boxes_inside_the_box(index, scene):
    matches = scene.search_region(Picture(draw_room(7, 1)), (0.3, 0.4, 0.7, 0.8), index.gallery, 5)
    assert get_first_hotel(index, matches) == "h07"
    boxes = np.array([region.evidence for region in matches[0].sightings[0].regions])
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    assert (np.abs(centres - (0.5, 0.6)) <= 0.201).all()


def test_gallery_of_one_photograph_is_ranked(index, scene):
    gallery = index.gallery.select_rows(index.gallery.active_rows == 0)
    [match] = scene.rank(describe_image(scene, draw_room(0, 3)), gallery, 10)
    assert (match.hotel, match.score) == (index.gallery.hotel_indices[0], 0)


@pytest.mark.parametrize("rotation", [90, 180, 270])
def test_rotated_picture_is_turned_upright_and_keeps_its_coordinates(scene, rooms, rotation):
    image, mask = rooms[1].resize((448, 336)), Image.new("L", (448, 336))
    mask.paste(255, (0, 0, 112, 84))
    upright = describe_image(scene, image, mask=mask)
    rotated = describe_image(scene, image.rotate(rotation, expand=True), mask=mask.rotate(rotation, expand=True))
    assert (upright.rotation, rotated.rotation) == (0, rotation)
    assert rotated.codes["vector"] @ upright.codes["vector"] > 0.98
    assert (rotated.ignored == np.rot90(upright.ignored, rotation // 90)).all()


def test_only_a_lead_gains_standing_in_a_small_gallery(scene):
    def compute_gain(pair_logit, part_score):
        parts = {"whole picture": part_score, "regions": part_score}
        matches = [Match(0, 2 * part_score, parts, (Sighting(0, pair_logit),)), Match(1, 2, {}, (Sighting(1, -3),))]
        return scene.standing(matches, 24) - scene.standing(matches, 1000)

    assert compute_gain(5, 6) == pytest.approx(1.3 - 0.905, abs=0.001)  # The chosen and the fitted threshold.
    assert compute_gain(-3, 1) == 0
