"""Pictures and files for the tests of preprocessing and analysis."""

from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image

from roomtrace import Candidate, Content, Finding
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation.augmentation import add_sensor_noise


@cache
def render_photograph(hotel, view=3, size=(400, 300)):
    return add_sensor_noise(draw_room(hotel, view, size), np.random.default_rng(hotel))


def build_grid(images, column_count, gutter=0, colour="white"):
    width, height = (length + gutter for length in images[0].size)
    grid = Image.new("RGB", (column_count * width - gutter, len(images) // column_count * height - gutter), colour)
    for index, image in enumerate(images):
        grid.paste(image, (index % column_count * width, index // column_count * height))
    return grid


def build_content(source, format="JPEG", **options):
    """Return `source`, an image or the bytes of a file, as a plugin gets it."""
    if isinstance(source, Image.Image):
        source.save(buffer := BytesIO(), format, **options)
        source = buffer.getvalue()
    return Content("evidence", len(source), source[:4096], BytesIO(source))


def build_finding(lead="none", scores=None, **fields):
    candidates = tuple(Candidate(rank, *item) for rank, item in enumerate((scores or {}).items(), 1))
    return Finding(**{"status": "room", "lead": lead, "candidates": candidates} | fields)
