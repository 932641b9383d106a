import csv

import pytest
from PIL import Image, ImageOps

import roomtrace
from roomtrace import RoomtraceError, Settings
from roomtrace.evaluation import Plan, evaluate


def save_image(image, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


def build_striped_image(grey):
    image = Image.new("L", (16, 16), grey)
    image.paste(grey + 1, (0, 0, 16, 4))
    return image


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Hotel N has three pictures, with the ids N0 to N2, of about the grey 6N."""
    root = tmp_path_factory.mktemp("images")
    for hotel in range(1, 41):
        for view in range(3):
            path = root / "train" / "-1" / str(hotel) / "travel_website" / f"{hotel}{view}.png"
            save_image(Image.new("L", (8, 8), 6 * hotel + view), path)
    index = roomtrace.build_index(root / "train", root / "index", method="paper", options={"colours": 1}, jobs=1)
    return Settings(str(index.path))


def test_occlusion_masks_are_applied_and_picture_top_k_matches_the_csv(settings, tmp_path):
    occlusion = Image.new("L", (16, 16))
    occlusion.paste(255, (0, 0, 8, 16))
    for image_id, hotel, grey, mask in (
        (1, 30, 180, occlusion),
        (2, 20, 120, ImageOps.invert(occlusion)),
        (3, 4, 0, None),
    ):
        directory, image = tmp_path / "test" / "-1" / str(hotel) / "traffickcam", build_striped_image(grey)
        image.paste(0, mask=occlusion)
        save_image(image, directory / f"{image_id}.png")
        if mask:
            save_image(mask, directory / "masks" / f"{image_id}.png")
    (directory / "4.jpg").write_bytes(b"\xff\xd8\xff damaged")

    plan = Plan(settings=settings, queries=tmp_path / "test", hotels_50k=True)
    metrics = evaluate(plan, tmp_path / "out", jobs=1).galleries["gallery"]
    with (tmp_path / "out" / "hotels-50k.csv").open(newline="") as file:
        rows = {int(row[0]): list(map(int, row[1:])) for row in csv.reader(file)}
    assert {image_id: len(set(row)) for image_id, row in rows.items()} == dict.fromkeys((1, 2, 3, 4), 100)
    assert (rows[1][0] // 10, rows[2][0] // 10, rows[3][:4]) == (30, 20, [10, 11, 12, 20])
    assert (metrics.hotel_top_k[1].value, metrics.hotel_top_k[5].value) == (0.5, 0.75)
    truth = {1: 30, 2: 20, 3: 4, 4: 4}
    for cutoff, rate in metrics.picture_top_k.items():
        assert (
            rate.value
            == sum(
                truth[image_id] in [gallery_id // 10 for gallery_id in row[:cutoff]] for image_id, row in rows.items()
            )
            / 4
        )


def test_scorer_requires_numeric_image_ids(settings, tmp_path):
    save_image(build_striped_image(9), tmp_path / "test" / "1" / "bed.png")
    with pytest.raises(RoomtraceError, match=r"1/bed\.png has none"):
        evaluate(Plan(settings=settings, queries=tmp_path / "test", hotels_50k=True), tmp_path / "out")
