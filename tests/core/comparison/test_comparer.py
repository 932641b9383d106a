import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from roomtrace import Analyst, Comparer, Settings, open_path
from roomtrace.comparison.comparer import PreparedView
from roomtrace.demo.dataset import draw_receipt
from roomtrace.demo.rooms import draw_room


@pytest.fixture(scope="module")
def comparer(model):
    return Comparer(Analyst(Settings()))


@pytest.fixture(scope="module")
def reference(comparer):
    return comparer.prepare_image(draw_room(4, 25))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_point_of_an_upright_view_maps_back_to_the_decoded_picture(rotation):
    crop = Image.new("L", (50, 20))
    crop.putpixel((7, 3), 255)
    upright = crop.rotate(-rotation, expand=True)
    point = (np.argwhere(np.asarray(upright))[0, ::-1] + 0.5) / upright.size
    view = PreparedView(None, (0.5, 0.2, 1.0, 0.4), rotation, None)
    assert view.map_point(tuple(point)) == pytest.approx((0.575, 0.235))


def test_points_of_a_letterboxed_copy_are_fractions_of_the_whole_picture(comparer, reference):
    result = comparer.compare_pair(comparer.prepare_image(ImageOps.expand(draw_room(4, 25), (0, 168))), reference)
    assert result.result == "identical"
    errors = [
        np.subtract(point.questioned, (point.reference[0], 0.25 + point.reference[1] / 2))
        for point in result.correspondences
    ]
    assert np.median(np.abs(errors)) < 0.002


def test_video_is_compared_by_its_best_frame(comparer, reference, tmp_path):
    with av.open(tmp_path / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", rate=1, width=448, height=336, bit_rate=2_000_000)
        for image in draw_receipt().resize((448, 336)), draw_room(4, 4):
            container.mux(stream.encode(av.VideoFrame.from_image(image)))
        container.mux(stream.encode())
    with open_path(tmp_path / "clip.mp4") as content:
        video, first_frame = comparer.prepare_content(content), comparer.prepare_content(content, frame_time=0.0)
    result = comparer.compare_pair(video, reference)
    assert (result.result, result.questioned_time, result.reference_time) == ("consistent", 1, None)
    assert comparer.compare_pair(first_frame, reference).result == "inconclusive"
    assert (video.shows_person, reference.shows_person) == (True, False)  # Not every frame was screened.


def test_a_shared_person_gives_no_correspondence(comparer, shared):
    person = Image.open(min((shared / "rooms" / "train" / "people").iterdir())).convert("RGBA")
    person = ImageOps.contain(person, (260, 320))
    images = [
        draw_room(4, 4),
        Image.open(shared / "evidence" / "court" / "questioned" / "unrelated.jpg").resize((448, 336)),
    ]
    for image in images:
        image.paste(person, (120, 16), person)
    questioned, reference = map(comparer.prepare_image, images)
    assert (questioned.shows_person, questioned.finding.ignored > 0.05) == (True, True)
    assert comparer.compare_pair(questioned, reference).result == "inconclusive"
