import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import roomtrace
from roomtrace.demo.rooms import draw_room

ROOT = Path(__file__).parent.parent
BROWSER_TIMEOUT_MS = 60_000  # For a busy machine.

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def need():
    """Skip the test unless a dependency is present. In CI it fails instead.

    Call it with a truth value and a description, or with the name of a program on PATH, whose path it returns.
    """

    def require_dependency(dependency, description=None):
        if description is None:
            dependency, description = shutil.which(dependency), f"the program {dependency}"
        if not dependency:
            abort_test = pytest.fail if os.environ.get("ROOMTRACE_NO_SKIPS") else pytest.skip
            abort_test(f"needs {description}")
        return dependency

    return require_dependency


@pytest.fixture(scope="module")
def browser(need):
    """Playwright runs an event loop in this thread, so only one may exist at a time."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"), args=["--disable-gpu"])


@pytest.fixture(scope="session")
def shared(need):
    directory = ROOT.parent / "shared"
    need(directory.is_dir(), "the sample data in ../shared")
    return directory


@pytest.fixture(scope="session", autouse=True)
def empty_user_config(tmp_path_factory):
    os.environ["ROOMTRACE_SETTINGS"] = str(tmp_path_factory.mktemp("settings") / "settings.toml")
    Path(os.environ["ROOMTRACE_SETTINGS"]).touch()


@pytest.fixture(scope="session")
def cli():
    """Run the real command line, assert its exit status, and return the completed process."""

    def run_command(*arguments, status=0, **options):
        command = [sys.executable, "-m", "roomtrace", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
        assert "--verbose" in command or "Traceback" not in process.stderr, process.stderr
        assert process.returncode == status, process.stderr
        return process

    return run_command


@pytest.fixture(scope="session")
def gallery(tmp_path_factory):
    """Hotels h00 to h23, with views 0.jpg to 2.jpg of each. `hotels.csv` is in the parent directory."""
    directory = tmp_path_factory.mktemp("reference") / "gallery"
    rows = ["hotel_id,hotel_name,chain_name,latitude,longitude"]
    for hotel in range(24):
        (directory / f"h{hotel:02}").mkdir(parents=True)
        for view in range(3):
            draw_room(hotel, view).save(directory / f"h{hotel:02}" / f"{view}.jpg", quality=90)
        rows.append(f"h{hotel:02},Hotel {hotel},Chain {'ABCD'[hotel % 4]},{40 + hotel},10")
    (directory.parent / "hotels.csv").write_text("\n".join(rows))
    return directory


@pytest.fixture(scope="session")
def colour_index(gallery):
    hotels = gallery.parent / "hotels.csv"
    return roomtrace.build_index(
        gallery, gallery.parent / "colour", method="colour", hotels=hotels, keep_all=True, thumbnails=True
    ).path


@pytest.fixture(scope="session")
def model(need):
    try:
        roomtrace.get_methods()["scene"].gather(None, download=True)
    except roomtrace.RoomtraceError as error:
        need(False, f"the scene model ({error})")


@pytest.fixture(scope="session")
def scene_index(gallery, model):
    return roomtrace.build_index(gallery, gallery.parent / "scene", hotels=gallery.parent / "hotels.csv").path


@pytest.fixture(scope="session")
def evidence(tmp_path_factory):
    """New views of three gallery hotels (two of h01), a room of none, a note and a damaged picture."""
    directory = tmp_path_factory.mktemp("case") / "evidence"
    (directory / "DCIM").mkdir(parents=True)
    for name, hotel, view in ("h01-a", 1, 3), ("h01-b", 1, 4), ("h02", 2, 3), ("h03", 3, 3), ("absent", 99, 0):
        draw_room(hotel, view).save(directory / "DCIM" / f"{name}.jpg", quality=90)
    (directory / "note.txt").write_text("not a picture")
    (directory / "damaged.jpg").write_bytes((directory / "DCIM" / "h02.jpg").read_bytes()[:100])
    return directory


@pytest.fixture(scope="session")
def report_dir(evidence, colour_index):
    """The report of `evidence` against `colour_index`. Copy it before you change it."""
    settings = roomtrace.Settings(index=str(colour_index))
    with roomtrace.match([evidence], evidence.parent / "report", settings) as report:
        return report.directory
