"""Helpers for the service and the page tests."""

import io
from contextlib import contextmanager

import numpy as np
from PIL import Image, ImageDraw

from roomtrace import Case
from roomtrace.custody import CustodyLog, Review, UserConfig
from roomtrace_integrations.review.review_store import ReviewStore
from roomtrace_integrations.review.service import ReviewService

EXAMINER = "Examiner One"
PICTURE_SIZE = (800, 600)


def create_service(directory, examiner=EXAMINER, key=None, **options):
    return ReviewService(ReviewStore(directory, UserConfig(Case(examiner=examiner), key)), **options)


def read_review(directory):
    return Review.from_log(CustodyLog(directory).read_entries())


def list_verdicts(directory):
    """Return the examiner, hotel, verdict and note of each current decision."""
    entries = read_review(directory).decisions
    return [(entry.examiner, entry.event.hotel_id, entry.event.verdict, entry.event.note) for entry in entries]


def list_notes(directory):
    return [(entry.examiner, entry.event.hotel_id, entry.event.text) for entry in read_review(directory).notes]


def decode_pixels(data):
    return np.asarray(Image.open(io.BytesIO(data)), float)


def encode_left_half_layer(size=(400, 300)):
    layer = Image.new("RGBA", size)
    ImageDraw.Draw(layer).rectangle((0, 0, size[0] // 2 - 1, size[1]), "white")
    layer.save(buffer := io.BytesIO(), "PNG")
    return buffer.getvalue()


def press_keys(page, *keys):
    for key in keys:
        page.wait_for_selector("#workspace[aria-busy=false]")
        page.keyboard.press(key)


def move_pointer(page, side, x, y):
    """Move to the fractions `x` and `y` of the displayed picture of `side`."""
    stage = page.locator(f"#{side} .stage").bounding_box()
    page.mouse.move(stage["x"] + x * stage["width"], stage["y"] + y * stage["height"])


def drag_pointer(page, start, end, side="evidence"):
    move_pointer(page, side, *start)
    page.mouse.down()
    move_pointer(page, side, *end)
    page.mouse.up()


def click_point(page, side, x, y):
    drag_pointer(page, (x, y), (x, y), side)


def open_file(page, name):
    page.locator("#rows").get_by_text(name).first.click()
    page.locator("#workspace[aria-busy=false] h1", has_text=name).wait_for()


def wait_for_picture(page, side="evidence", query="revealed=true"):
    """Wait until the picture of `side` whose URL contains `query` has loaded."""
    image = page.locator(f"#{side} .stage img[src*='{query}']")
    image.evaluate("image => image.decode()")
    return image


def reveal_evidence(page):
    press_keys(page, "r")
    wait_for_picture(page)


def is_revealed(page, side="evidence"):
    return page.locator(f"#{side} .stage img[src*='revealed=true']").count() > 0


@contextmanager
def hold_requests(page, pattern):
    """Delay the requests that match `pattern` until the block ends. Yields the list of held routes."""
    routes = []
    page.route(pattern, lambda route: routes.append(route))
    yield routes
    while not routes:
        page.wait_for_timeout(10)
    for route in routes:
        route.continue_()
    page.unroute(pattern)
