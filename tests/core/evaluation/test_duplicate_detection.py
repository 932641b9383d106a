import numpy as np
import pytest
from PIL import Image

from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation, compute_signature, is_same_photograph


def crop_image(image, rng):
    return image.crop((30, 40, 400, 320))


@pytest.mark.parametrize(
    "transform",
    [
        augmentation.simulate_lighting,
        augmentation.mirror_image,
        augmentation.compress_image,
        augmentation.downscale_image,
        crop_image,
    ],
)
def test_transformed_copy_is_detected_in_both_directions(transform):
    image = draw_room(3, 0)
    original, copy = compute_signature(image), compute_signature(transform(image, np.random.default_rng(0)))
    assert is_same_photograph(original, copy)
    assert is_same_photograph(copy, original)


@pytest.mark.parametrize("other", [draw_room(1, 2), Image.new("RGB", (1, 1))])
def test_another_view_and_a_blank_image_are_no_copies(other):
    assert not is_same_photograph(compute_signature(draw_room(1, 0)), compute_signature(other))
