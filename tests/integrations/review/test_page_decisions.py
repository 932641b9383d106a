"""In Chromium: the custody log receives what the examiner decided, and nothing else."""

import re

import pytest
from playwright.sync_api import expect

from roomtrace import Group
from tests.integrations.review.helpers import (
    EXAMINER,
    hold_requests,
    list_notes,
    list_verdicts,
    open_file,
    press_keys,
    read_review,
)
from tests.plugins.exporters.cases import build_item, build_ranking, write_report

ROWS = "#rows [role=option]"


@pytest.fixture
def ranked_case(tmp_path):
    """Rows a.jpg to e.jpg, with strong leads to hotels 1 to 5. Hotel 39 is second in each ranking."""
    items = [
        build_item(f"{name}.jpg", lead="strong", candidates=build_ranking(hotel, 39))
        for hotel, name in enumerate("abcde", 1)
    ]
    return write_report(tmp_path, items)


def wait_for_entry(page, number):
    expect(page.locator("#custody")).to_contain_text(f"Custody entry {number},")


def test_search_that_ends_during_typing_does_not_split_the_note(open_page, case):
    with open_page(case) as page:
        open_file(page, "IMG_2.jpg")
        page.locator("#chain").select_option("Chain A")
        with hold_requests(page, "**/api/search?"):
            page.locator("#search-button").click()
            page.locator("#note").press_sequentially("Same ")
        expect(page.locator("#contrary-facts")).to_contain_text("The search has finished")
        page.keyboard.type("lamp.")
        page.get_by_role("button", name="Show its ranking").click()
        wait_for_entry(page, 3)
        expect(page.locator("#about")).not_to_contain_text("Hotel 9")
    assert (list_notes(case), list_verdicts(case)) == ([(EXAMINER, "h09", "Same lamp.")], [])


def test_second_examiners_note_is_no_confirmation(open_page, ranked_case):
    with open_page(ranked_case) as page:
        page.locator("#note").fill("Same lamp.")
        page.locator("[data-verdict=confirmed]").click()
        wait_for_entry(page, 2)
    with open_page(ranked_case, examiner="Examiner Two") as page:
        expect(page.locator("#history")).to_contain_text("Same lamp.")
        page.locator("#note").fill("The curtain differs.")
        press_keys(page, "Enter", "ArrowDown")
        wait_for_entry(page, 3)
    assert list_verdicts(ranked_case) == [(EXAMINER, "1", "confirmed", "Same lamp.")]
    assert list_notes(ranked_case) == [("Examiner Two", "1", "The curtain differs.")]


def test_double_click_and_repeated_key_log_once(open_page, ranked_case):
    with open_page(ranked_case) as page:
        page.locator("#note").fill("Same lamp.")
        page.locator("[data-verdict=confirmed]").dblclick()
        press_keys(page, "c", "c", "ArrowDown")
        expect(page.locator("h1")).to_have_text("b.jpg")
        wait_for_entry(page, 2)
    assert list_verdicts(ranked_case) == [(EXAMINER, "1", "confirmed", "Same lamp.")]


def test_second_confirmed_hotel_needs_a_choice_and_is_remarked(open_page, ranked_case):
    with open_page(ranked_case) as page:
        press_keys(page, "c", "ArrowRight", "c")
        expect(page.locator("#conflict-dialog")).to_contain_text(f"{EXAMINER} confirmed Inn 1 in entry 2")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("#error")).to_contain_text("not saved")
        press_keys(page, "c")
        page.get_by_role("button", name="Confirm both").click()
        expect(page.locator("#conflict")).to_have_text("Confirmed for different hotels: Inn 1; Inn 39.")
        expect(page.locator(ROWS).first).to_contain_text("2 confirmed")

        press_keys(page, "ArrowDown", "c", "ArrowRight", "c")
        page.get_by_role("button", name="leave the other open").click()
        wait_for_entry(page, 6)
        expect(page.locator("#conflict")).to_be_hidden()
    expected = [("1", "confirmed"), ("39", "confirmed"), ("2", "open"), ("39", "confirmed")]
    assert [verdict[1:3] for verdict in list_verdicts(ranked_case)] == expected


def test_draft_note_is_saved_on_moving_to_an_empty_tab(open_page, ranked_case):
    with open_page(ranked_case) as page:
        page.locator("#note").fill("Check the lamp.")
        page.locator("#statuses input[value=failed]").click()
        expect(page.locator("#empty")).to_be_visible()
        wait_for_entry(page, 2)
        page.keyboard.press("c")
    assert (list_notes(ranked_case), list_verdicts(ranked_case)) == ([(EXAMINER, "1", "Check the lamp.")], [])


def test_failed_note_returns_with_its_hotel_and_the_error_clears(open_page, ranked_case):
    with open_page(ranked_case) as page:
        page.route("**/api/note?", lambda route: route.abort())
        page.locator("#note").fill("Check the lamp.")
        press_keys(page, "Enter", "ArrowDown")
        expect(page.locator("h1")).to_have_text("b.jpg")
        expect(page.locator("#error")).to_contain_text("nothing new is saved")
        expect(page.locator("#note")).to_have_value("")
        page.unroute_all()
        press_keys(page, "ArrowUp")
        expect(page.locator("#note")).to_have_value("Check the lamp.")
        expect(page.locator("#error")).to_be_hidden()

        page.route("**/api/decision?", lambda route: route.abort())
        press_keys(page, "c")
        expect(page.locator("#error")).to_contain_text("nothing new is saved")
        expect(page.locator("[data-verdict=confirmed]")).to_have_attribute("aria-pressed", "false")
        page.unroute_all()
        press_keys(page, "c")
        expect(page.locator("#error")).to_be_hidden()
    assert list_verdicts(ranked_case) == [(EXAMINER, "1", "confirmed", "Check the lamp.")]


def test_key_does_not_decide_on_a_subject_that_is_not_displayed_yet(open_page, ranked_case):
    with open_page(ranked_case) as page:
        with hold_requests(page, "**/api/subject?*"):
            press_keys(page, "ArrowDown")
            page.keyboard.press("c")
        press_keys(page, "o")
        wait_for_entry(page, 2)
    assert list_verdicts(ranked_case) == [(EXAMINER, "2", "open", "")]


def test_kept_inputs_join_one_search_and_a_reopened_search_lists_them(open_page, write_case):
    case = write_case()
    with open_page(case) as page:
        open_file(page, "IMG_0.jpg")
        press_keys(page, "t")
        open_file(page, "IMG_1.jpg")
        page.locator("#chain").select_option("Chain A")
        page.locator("#near").fill("46,0; 10,0")
        page.locator("#within").fill("300")
        page.get_by_role("button", name="Search with 2").click()
        expect(page.locator("#candidates b")).to_have_text(["Hotel 4", "Hotel 8"])
        expect(page.locator("#map .pin")).to_have_count(2)

        page.locator("#chain").select_option("")
        page.locator("#near").fill("")
        open_file(page, "IMG_3.jpg")
        press_keys(page, "s")
        wait_for_entry(page, 3)

        open_file(page, "IMG_0.jpg")
        page.locator("#ranking").select_option("2")
        expected = ["IMG_1.jpg", "IMG_0.jpg", "Only the chain Chain A", "Only within 300 km of 46.0000, 10.0000"]
        expect(page.locator("#search-inputs li")).to_have_text(expected)
    assert [len(entry.event.probes) for entry in read_review(case).searches] == [2, 1]


def test_down_skips_no_undecided_row(open_page, ranked_case):
    with open_page(ranked_case) as page:
        page.locator("#filter [name=decision]").select_option("undecided")
        press_keys(page, "x")
        expect(page.locator("#position")).to_contain_text("of 4")
        press_keys(page, "ArrowDown")
        expect(page.locator("h1")).to_have_text("b.jpg")
        with hold_requests(page, "**/api/decision?"):  # Down arrives before the decision is saved.
            press_keys(page, "c", "ArrowDown")
        expect(page.locator("h1")).to_have_text("c.jpg")
        press_keys(page, "x")
        expect(page.locator("#position")).to_contain_text("of 2")
        press_keys(page, "ArrowDown")
        expect(page.locator("h1")).to_have_text("d.jpg")


def test_filter_finds_a_confirmed_hotel_and_keeps_its_text_on_escape(open_page, ranked_case):
    with open_page(ranked_case) as page:
        press_keys(page, "ArrowDown", "ArrowRight", "c", "/")
        page.keyboard.type("inn 39")
        # The lead's badge is beside the lead's hotel, and the verdict is beside the confirmed hotel.
        expect(page.locator(ROWS)).to_have_text(["b.jpgInn 2StrongInn 39Confirmed"])
        page.keyboard.press("Escape")
        expect(page.locator("#filter [name=text]")).to_have_value("inn 39")
        expect(page.locator(ROWS)).to_have_count(1)


@pytest.mark.parametrize("reveals_every_picture", [False, True])
def test_confirming_a_group_asks_about_pictures_that_were_never_revealed(open_page, tmp_path, reveals_every_picture):
    items = [
        build_item("bed.jpg", lead="possible", candidates=build_ranking(1, 2), group="g1"),
        build_item("desk.jpg", candidates=build_ranking(1, 2), group="g1"),
        build_item("other-hotel.jpg", lead="possible", candidates=build_ranking(2, 1), group="g1"),
    ]
    group = Group("g1", tuple(item.hashes.sha256 for item in items), 3, False, "strong", build_ranking(1, 2))
    case = write_report(tmp_path, items, [group])
    with open_page(case) as page:
        press_keys(page, "r", "n")
        page.keyboard.type("Same lamp.\n")
        for choice in "Escape", "Enter":
            press_keys(page, "c")
            expect(page.locator("#group-dialog[open] p")).to_contain_text("Not yet revealed: 1 picture (desk.jpg).")
            expect(page.locator("#note")).to_have_value("Same lamp.")
            page.keyboard.press(choice)
        expect(page.locator("h1")).to_have_text("desk.jpg")
        assert list_verdicts(case) == []
        if reveals_every_picture:
            press_keys(page, "r", "c")
        else:
            press_keys(page, "c")
            page.get_by_role("button", name="Confirm the group anyway").click()
        expect(page.locator("#saved")).to_contain_text("Saved as entry")
    assert [(entry.event.subject, entry.event.verdict) for entry in read_review(case).decisions] == [
        ("g1", "confirmed")
    ]
    assert "Same lamp." in [row[-1] for row in (*list_notes(case), *list_verdicts(case))]


def test_group_row_shows_neither_another_hotels_lead_nor_one_files_verdict_as_its_own(open_page, tmp_path):
    items = [
        build_item("bed.jpg", lead="possible", candidates=build_ranking(1, 2), group="g1"),
        build_item("desk.jpg", candidates=build_ranking(1, 2), group="g1"),
        build_item("bath.jpg", lead="strong", candidates=build_ranking(2, 1), group="g1"),
    ]
    group = Group("g1", tuple(item.hashes.sha256 for item in items), 3, False, "possible", build_ranking(1, 2))
    with open_page(write_report(tmp_path, items, [group])) as page:
        expect(page.locator(ROWS)).to_have_text(["bath.jpgInn 2Strong", "Group g1 · 3 picturesInn 1Possible"])
        press_keys(page, "ArrowDown")
        expect(page.locator("#about")).to_have_text("Inn 1, for group g1, not only this picture")
        page.get_by_role("button", name="Picture", exact=True).click()
        press_keys(page, "c")
        expect(page.locator(ROWS).last).to_have_text(re.compile("Inn 1Confirmed in part$"))
