"""Generated evidence for the hosts' tests, and the reading of their reports."""

import json

from PIL import Image

from roomtrace.demo.rooms import draw_room

NON_ASCII_NAME = "habitación 部屋.jpg"


def write_rooms(directory, *names):
    """Write a new view of hotel 0, 1 and so on under each of `names`, and return the paths."""
    for hotel, name in enumerate(names):
        draw_room(hotel, 3).save(directory / name)
    return [directory / name for name in names]


def write_advert(path, hotels=(1, 2, 3, 4)):
    """Write a 2 by 2 grid of new views of `hotels`, on white."""
    panels = [draw_room(hotel, 3) for hotel in hotels]
    width, height, margin = *panels[0].size, 16
    advert = Image.new("RGB", (2 * width + 3 * margin, 2 * height + 3 * margin), "white")
    for index, panel in enumerate(panels):
        advert.paste(panel, (margin + index % 2 * (width + margin), margin + index // 2 * (height + margin)))
    advert.save(path)
    return path


def read_report(directory):
    """Return report.json, with its items keyed by lower-case file name."""
    report = json.loads((directory / "report.json").read_bytes())
    return report | {"items": {item["path"].rpartition("/")[2].lower(): item for item in report["items"]}}
