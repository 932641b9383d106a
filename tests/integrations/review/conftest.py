import shutil
from contextlib import contextmanager

import pytest
from msgspec.structs import replace
from PIL import Image, ImageDraw

import roomtrace
from roomtrace.demo.rooms import draw_room
from tests.conftest import BROWSER_TIMEOUT_MS
from tests.integrations.review.helpers import PICTURE_SIZE, create_service
from tests.plugins.exporters import cases


@pytest.fixture(scope="session")
def case_evidence(tmp_path_factory):
    """Items 0 to 4: two new views of hotel h04, one each of h09 and h14, and a receipt. Item 3 has a black bar."""
    directory = tmp_path_factory.mktemp("review") / "evidence"
    directory.mkdir()
    images = [draw_room(hotel, 3 + index, PICTURE_SIZE) for index, hotel in enumerate((4, 4, 9, 14))]
    ImageDraw.Draw(images[3]).rectangle((300, 200, 520, 600), "black")
    images.append(Image.new("RGB", PICTURE_SIZE, "white"))
    ImageDraw.Draw(images[4]).multiline_text((50, 50), "Item 1   3.70\n" * 18, "black", font_size=22)
    for index, image in enumerate(images):
        image.save(directory / f"IMG_{index}.jpg", quality=90)
    return directory


@pytest.fixture(scope="session")
def original_case(case_evidence, colour_index):
    """The report of `case_evidence`. Do not modify it."""
    settings = roomtrace.Settings(str(colour_index))
    with roomtrace.match([case_evidence], case_evidence.parent / "report", settings, jobs=1) as report:
        return report.directory


@pytest.fixture
def write_case(original_case, tmp_path):
    """Return a function that writes the report without groups, with `edit_items` applied and `missing` parts moved."""

    def write_edited_case(edit_items=list, groups=(), missing=(), **fields):
        with roomtrace.Report(original_case) as report:
            header, items = report.head, edit_items([replace(item, group=None) for item in report])
        index = replace(header.index, path=str(tmp_path / "index")) if "index" in missing else header.index
        sources = (str(tmp_path / "evidence"),) if "evidence" in missing else header.run.sources
        return cases.write_report(tmp_path / "edited", items, groups, index=index, sources=sources, **fields)

    return write_edited_case


@pytest.fixture
def case(original_case, tmp_path):
    return shutil.copytree(original_case, tmp_path / "case")


@pytest.fixture
def open_page(browser):
    """Return a context manager that serves a report and opens its page.

    The page must request no other address, violate no policy, and throw only the errors that it displays.
    """
    from roomtrace_integrations.review.server import ReviewServer

    @contextmanager
    def serve_and_open(directory, **options):
        server, urls, problems = ReviewServer(create_service(directory, **options)), [], []
        server.start_thread()
        try:
            with browser.new_page(viewport={"width": 1440, "height": 900}) as page:
                page.on("request", lambda request: urls.append(request.url))
                page.on("response", lambda response: response.status < 500 or problems.append(response.url))
                page.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
                page.on("pageerror", lambda error: error.name == "Error" or problems.append(error.stack))
                page.set_default_timeout(BROWSER_TIMEOUT_MS)
                page.goto(server.url)
                page.wait_for_selector("#workspace[aria-busy=false]")
                page.requested_urls, page.server = urls, server
                yield page
        finally:
            server.stop_thread()
            assert not problems
        assert all(url.startswith(server.url) for url in urls)

    return serve_and_open
