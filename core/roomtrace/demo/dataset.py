"""The demo's gallery, evidence and visit photographs, with their ground truth."""

import csv
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import augmentation

HOTEL_COUNT, VIEW_COUNT = 24, 3
BRANDS = (("Example Inn", "Example Inns"), ("Sample Suites", "Sample Suites"), ("Hotel Imaginary", ""))
PHOTOGRAPH_SIZE = (800, 600)


class Exhibit(NamedTuple):
    filename: str
    hotel: int | None  # None: it shows no room.
    redacted: bool = False

    @property
    def truth(self) -> str:
        if self.hotel is None:
            return "no room"
        return get_hotel_name(self.hotel) if self.hotel <= HOTEL_COUNT else "a hotel that the gallery lacks"


EXHIBITS = (
    Exhibit("IMG_0001.jpg", 4),
    Exhibit("IMG_0002.jpg", 4, redacted=True),
    Exhibit("IMG_0003.jpg", 9),
    Exhibit("IMG_0004.jpg", 14, redacted=True),
    Exhibit("IMG_0005.jpg", 18),
    Exhibit("IMG_0006.jpg", HOTEL_COUNT + 1),
    Exhibit("IMG_0007.jpg", None),
)
COMPARED_EXHIBIT = EXHIBITS[1]
VISITED_ROOMS = {"room-214": (4, (20, 22, 25)), "another-hotel": (6, (23,))}  # The hotel and its views.


def get_hotel_name(hotel: int) -> str:
    return f"{BRANDS[hotel % len(BRANDS)][0]} {hotel}"


def draw_gallery(directory: Path) -> None:
    for hotel in range(1, HOTEL_COUNT + 1):
        (directory / str(hotel)).mkdir(parents=True, exist_ok=True)
        for view in range(VIEW_COUNT):
            draw_room(hotel, view).save(directory / str(hotel) / f"view-{view + 1}.jpg", quality=90)


def write_hotel_list(path: Path) -> None:
    """Write the CSV of hotels. Their positions are in the open Atlantic, so that none is a real location."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(("hotel_id", "hotel_name", "chain", "latitude", "longitude"))
        for hotel in range(1, HOTEL_COUNT + 1):
            writer.writerow(
                (hotel, get_hotel_name(hotel), BRANDS[hotel % len(BRANDS)][1], 30 + hotel % 5, -45 + hotel // 5)
            )


def draw_evidence(directory: Path) -> None:
    """Write `EXHIBITS`: views that the gallery lacks, with simulated phone damage."""
    directory.mkdir(parents=True, exist_ok=True)
    for index, exhibit in enumerate(EXHIBITS):
        rng = np.random.default_rng(index)
        image = (
            draw_receipt()
            if exhibit.hotel is None
            else augmentation.simulate_phone(draw_room(exhibit.hotel, VIEW_COUNT + index, PHOTOGRAPH_SIZE), rng)
        )
        if exhibit.redacted:
            left = rng.uniform(150, 450)
            ImageDraw.Draw(image).rounded_rectangle((left, 190, left + 210, 700), 60, "black")
        image.save(directory / exhibit.filename, quality=88)


def draw_visit(directory: Path) -> None:
    """Write the photographs of an examiner's visit: one subdirectory for each of `VISITED_ROOMS`."""
    for name, (hotel, views) in VISITED_ROOMS.items():
        (directory / name).mkdir(parents=True, exist_ok=True)
        for view in views:
            draw_room(hotel, view, PHOTOGRAPH_SIZE).save(directory / name / f"DSC_{view:04}.jpg", quality=92)


def draw_receipt() -> Image.Image:
    page = Image.new("RGB", PHOTOGRAPH_SIZE[::-1], "white")
    lines = (f"Item {number:02}   An entry of a synthetic receipt   {3.7 * number:.2f}" for number in range(1, 19))
    text = "\n".join(("RECEIPT", "", *lines))
    ImageDraw.Draw(page).multiline_text((50, 50), text, "black", ImageFont.load_default(22), spacing=13)
    return page
