"""No masked pixel reaches a preview. The pixels to hide are magenta, which no drawn room contains."""

import base64
import re
import shutil
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import roomtrace
from roomtrace.custody import CustodyLog, Mask, UserConfig, record_run
from roomtrace.demo.rooms import draw_room
from roomtrace.preprocessing.redaction import PAINT_COLOUR

MAGENTA = (255, 0, 255)
LEFT_BOX, RIGHT_BOX = (40, 100, 70, 130), (340, 100, 370, 130)


def encode_mask(size, box):
    mask = Image.new("L", size)
    mask.paste(255, box)
    mask.save(png := BytesIO(), "PNG")
    return png.getvalue()


def read_previews(export_result):
    jpegs = set(re.findall(rb'alt="Exhibit[^"]*" src="data:image/jpeg;base64,([^"]*)', export_result.path.read_bytes()))
    return [np.asarray(Image.open(BytesIO(base64.b64decode(jpeg))), int) for jpeg in jpegs]


def count_magenta(pixels, box):
    left, top, right, bottom = box
    return int((np.abs(pixels[top:bottom, left:right] - MAGENTA).max(axis=2) < 60).sum())


@pytest.fixture(scope="module")
def masked_run(tmp_path_factory, colour_index):
    """Two identical files with two magenta squares. `match --masks` covers the left square of `a.png` only."""
    root = tmp_path_factory.mktemp("previews")
    for name in "evidence", "masks":
        (root / name).mkdir()
    image = draw_room(2, 3)
    for box in LEFT_BOX, RIGHT_BOX:
        image.paste(MAGENTA, box)
    for name in "a.png", "b.png":
        image.save(root / "evidence" / name)
    (root / "masks/a.png").write_bytes(encode_mask(image.size, LEFT_BOX))
    settings = roomtrace.Settings(index=str(colour_index), masks=str(root / "masks"))
    roomtrace.match([root / "evidence"], root / "report", settings, jobs=1).close()
    return root


@pytest.fixture
def report_directory(masked_run, tmp_path):
    return shutil.copytree(masked_run / "report", tmp_path / "report")


def test_run_mask_is_painted_out_of_every_identical_copy(report_directory):
    previews = read_previews(roomtrace.export(report_directory, "html", previews=True))
    assert {count_magenta(pixels, LEFT_BOX) for pixels in previews} == {0}
    assert min(count_magenta(pixels, RIGHT_BOX) for pixels in previews) > 600


def test_review_mask_is_painted_out_together_with_run_mask(report_directory):
    with roomtrace.Report(report_directory) as report:
        item = report[0]
    png = encode_mask((item.width, item.height), RIGHT_BOX)
    CustodyLog(report_directory).append_entry(Mask(item.hashes.sha256, "3" * 64, 0.01), UserConfig(), {"mask.png": png})
    previews = read_previews(roomtrace.export(report_directory, "html", previews=True))
    assert {count_magenta(pixels, box) for pixels in previews for box in (LEFT_BOX, RIGHT_BOX)} == {0}


def test_mask_of_the_previous_run_is_painted_out_in_a_continued_case(masked_run, tmp_path, colour_index):
    settings = roomtrace.Settings(index=str(colour_index))
    roomtrace.match([], tmp_path / "second", settings, previous=masked_run / "report", jobs=1).close()
    previews = read_previews(roomtrace.export(tmp_path / "second", "html", previews=True))
    assert {count_magenta(pixels, LEFT_BOX) for pixels in previews} == {0}


def test_mask_is_painted_out_of_a_reencoded_copy(masked_run, tmp_path, colour_index):
    evidence = shutil.copytree(masked_run / "evidence", tmp_path / "evidence", ignore=shutil.ignore_patterns("b.*"))
    Image.open(evidence / "a.png").save(evidence / "forwarded.jpg", quality=90)
    settings = roomtrace.Settings(index=str(colour_index), masks=str(masked_run / "masks"))
    roomtrace.match([evidence], tmp_path / "report", settings, jobs=1).close()
    previews = read_previews(roomtrace.export(tmp_path / "report", "html", previews=True))
    assert [count_magenta(pixels, LEFT_BOX) for pixels in previews] == [0, 0]


def test_preview_is_withheld_when_the_log_does_not_store_its_mask(masked_run, tmp_path):
    """A version 1 log stores no masks, so they are read from their directory."""
    directory = shutil.copytree(masked_run / "report", tmp_path / "report", ignore=shutil.ignore_patterns("custody"))
    record_run(directory, roomtrace.Case())
    moved_masks = (masked_run / "masks").rename(tmp_path / "masks")
    try:
        result = roomtrace.export(directory, "html", previews=True)
        assert read_previews(result) == []
        assert "--masks" in result.cautions[0]
        previews = read_previews(roomtrace.export(directory, "html", previews=True, masks=moved_masks))
        assert {count_magenta(pixels, LEFT_BOX) for pixels in previews} == {0}
    finally:
        moved_masks.rename(masked_run / "masks")


def test_unresolvable_path_withholds_only_its_own_preview(report_dir, evidence, tmp_path):
    moved = shutil.copytree(evidence, tmp_path / "moved")
    (moved / "DCIM/h03.jpg").unlink()
    (moved / "DCIM/h03.jpg").symlink_to("h03.jpg")
    result = roomtrace.export(shutil.copytree(report_dir, tmp_path / "report"), "html", previews=True, evidence=[moved])
    assert len(read_previews(result)) == 4
    assert result.cautions[0].startswith("No picture of DCIM/h03.jpg: ")
    assert "Pictures that could not be reproduced" in result.path.read_text("utf-8")


def test_automatic_mask_is_painted_out_despite_a_given_mask(shared, scene_index, tmp_path):
    court = shared / "evidence/court/masked"
    (path,) = (court / "ev").iterdir()
    with Image.open(court / "masks" / f"{path.stem}.png") as person_mask:
        (tmp_path / "masks").mkdir()
        (tmp_path / "masks" / f"{path.stem}.png").write_bytes(encode_mask(person_mask.size, (0, 0, 9, 9)))
        settings = roomtrace.Settings(
            index=str(scene_index), masks=str(tmp_path / "masks"), query=roomtrace.Query(rank_all=True)
        )
        roomtrace.match([court / "ev"], tmp_path / "report", settings, jobs=1).close()
        (pixels,) = read_previews(roomtrace.export(tmp_path / "report", "html", previews=True))
        is_person = np.asarray(person_mask.convert("L").resize(pixels.shape[1::-1])) > 127
    assert (np.abs(pixels[is_person] - PAINT_COLOUR).max(axis=1) < 8).mean() > 0.9
