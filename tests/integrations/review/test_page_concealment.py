"""In Chromium: the page displays no evidence, masked area or sensitive reference that was not asked for."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import roomtrace
from roomtrace import MASK_FILL
from roomtrace_integrations.review.requests import SaveMaskRequest
from tests.integrations.review.helpers import (
    EXAMINER,
    create_service,
    decode_pixels,
    drag_pointer,
    encode_left_half_layer,
    hold_requests,
    is_revealed,
    open_file,
    press_keys,
    reveal_evidence,
    wait_for_picture,
)
from tests.plugins.decoders.samples import encode_video


def is_left_half_filled(jpeg):
    pixels = decode_pixels(jpeg)
    return np.abs(pixels[:, : pixels.shape[1] // 2 - 16] - MASK_FILL).max() <= 2


def record_revealed_pictures(page):
    responses = []
    page.on(
        "response",
        lambda response: "evidence?" in response.url and "revealed=true" in response.url and responses.append(response),
    )
    return responses


def test_masked_pixels_never_reach_the_browser_on_reveal_or_frame_change(open_page, gallery, colour_index, tmp_path):
    rooms = [Image.open(gallery / "h03" / f"{view}.jpg") for view in (0, 1)]
    (tmp_path / "walk.mp4").write_bytes(encode_video([rooms[0]] * 10 + [rooms[1]] * 10))
    roomtrace.match([tmp_path / "walk.mp4"], tmp_path / "case", roomtrace.Settings(str(colour_index)), jobs=1).close()
    create_service(tmp_path / "case").masks.save_mask(
        SaveMaskRequest(0, examiner=EXAMINER, png=encode_left_half_layer())
    )
    with open_page(tmp_path / "case") as page:
        responses = record_revealed_pictures(page)
        if page.get_by_label("Segment of the file").count():
            page.get_by_label("Segment of the file").select_option("0")
            expect(page.locator("#about")).to_contain_text("for this file")
        reveal_evidence(page)
        page.locator("#frame").select_option("1")
        wait_for_picture(page, query="frame=1&revealed=true")
        page.locator("#frame").blur()
        press_keys(page, "p")
        assert [is_left_half_filled(response.body()) for response in responses] == [True, True]

        page.locator("#unmasked").check()
        wait_for_picture(page, query="unmasked=true")
        assert not is_left_half_filled(responses[-1].body())
        press_keys(page, "Escape")
        reveal_evidence(page)
        expect(page.locator("#unmasked")).not_to_be_checked()


def test_reveal_waits_for_a_stroke_that_is_not_saved_yet(open_page, case):
    with open_page(case) as page:
        reveal_evidence(page)
        expect(page.locator("canvas.mask")).to_be_visible()
        press_keys(page, "p")
        with hold_requests(page, "**/api/mask?"):
            drag_pointer(page, (0.2, 0.2), (0.2, 0.8))
            press_keys(page, "Escape", "r")
            assert not is_revealed(page)
        wait_for_picture(page, query="revealed=true&unmasked=false&mask_entry=2")


def test_sensitive_reference_has_its_own_reveal(open_page, case, gallery, tmp_path):
    for hotel in "h04", "h09":
        (tmp_path / "gallery" / hotel).mkdir(parents=True)
        for view in range(2):
            Image.open(gallery / hotel / f"{view}.jpg").save(tmp_path / "gallery" / hotel / f"{view}.png")
    index = roomtrace.build_index(tmp_path / "gallery", tmp_path / "index", method="colour", sensitive=True, jobs=1)
    with open_page(case, index_path=index.path) as page:
        press_keys(page, "s")
        expect(page.locator("#candidates [role=option]")).to_have_count(2)
        expect(page.locator("#reference .message")).to_contain_text("May show a person")
        reveal_evidence(page)
        assert not [url for url in page.requested_urls if "reference?" in url and "revealed=true" in url]
        for concealing_key in "]", "ArrowRight", "h":
            expect(page.locator("#reference .message")).to_contain_text("May show a person")
            press_keys(page, "g")
            wait_for_picture(page, "reference")
            press_keys(page, concealing_key)
            assert not is_revealed(page, "reference")


@pytest.mark.parametrize("key", ["Escape", "h"])
def test_hiding_works_with_an_open_list_or_dialog_and_from_the_slider(open_page, case, key):
    with open_page(case) as page:
        open_file(page, "IMG_2.jpg")
        reveal_evidence(page)
        press_keys(page, "p")
        page.locator("#brush input").focus()
        page.keyboard.press(key)
        assert not is_revealed(page)

        reveal_evidence(page)
        page.locator("#help").click()
        assert not is_revealed(page)
        page.get_by_role("button", name="Close", exact=True).click()

        reveal_evidence(page)
        page.locator("#chain").click()
        expect(page.locator("#chain:open")).to_have_count(1)
        page.keyboard.press(key)
        assert not is_revealed(page)
        assert not page.locator("canvas.mask").is_visible()
