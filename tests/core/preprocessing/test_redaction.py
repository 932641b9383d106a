from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageOps

from roomtrace import Description, Method, Picture, apply_mask, compute_automatic_mask, redact_picture
from tests.core.samples import build_grid, render_photograph

PERSON, SECRET = (255, 0, 255), (0, 255, 0)


class ColourKeyMethod(Method):
    """Takes magenta for a person, on a coarse grid and only without an examiner's mask, as real methods do."""

    name = "colour key"

    def describe(self, picture, purpose, force=False):
        if self.options == "no room":
            return Description((), not_a_room="a portrait")
        is_person = Image.fromarray((np.asarray(picture.image) == PERSON).all(axis=2)).convert("L")
        ignored = np.asarray(is_person.resize((16, 12), Image.Resampling.BOX)) > 128
        return Description((), ignored=picture.ignored(16, 12) if picture.mask_given else ignored)


def count_pixels(image, colour):
    return int((np.asarray(image) == colour).all(axis=2).sum())


@pytest.fixture
def image():
    image = render_photograph(1).copy()
    image.paste(PERSON, (143, 92, 235, 258))
    return image


def test_the_automatic_mask_and_every_given_mask_are_painted_out(image):
    image.paste(SECRET, (21, 21, 61, 61))
    mask = Image.new("L", (200, 150))
    mask.paste(255, (11, 11, 30, 30))
    mask.save(png := BytesIO(), "PNG")
    method = ColourKeyMethod(None, {})
    for picture, masks in (Picture(image), [png.getvalue()]), (apply_mask(Picture(image), png.getvalue()), []):
        redacted = redact_picture(method, picture, masks)
        assert (count_pixels(redacted, PERSON), count_pixels(redacted, SECRET)) == (0, 0)
        assert redacted.crop((300, 0, 400, 300)) == image.crop((300, 0, 400, 300))


def test_people_are_painted_out_in_each_panel_and_outside_the_panels(image):
    page = ImageOps.expand(build_grid([render_photograph(2), image], 2, 10), (20, 100), "white")
    page.paste(PERSON, (30, 20, 60, 50))  # A profile picture.
    redacted = redact_picture(ColourKeyMethod(None, {}), Picture(page))
    assert count_pixels(redacted, PERSON) == 0
    assert redacted.crop((30, 110, 410, 390)) == page.crop((30, 110, 410, 390))


def test_a_picture_that_was_set_aside_is_painted_over_entirely(image):
    assert len(redact_picture(ColourKeyMethod("no room", {}), Picture(image)).getcolors()) == 1


def test_the_automatic_mask_is_not_dilated(image):
    assert compute_automatic_mask(ColourKeyMethod(None, {}), Picture(image)).getbbox() == (150, 100, 225, 250)
