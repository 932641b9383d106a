"""From ingest through the review page to tags and the report, on a real case database."""

import base64
import io
import json
import re
import shutil
import time
import urllib.request
from urllib.parse import urlencode

import pypdf
from PIL import Image

import roomtrace
from roomtrace import custody
from tests.integrations.pictures import read_report, write_rooms

DEADLINE_SECONDS = 300
CONFIRMED, REJECTED = "Roomtrace Confirmed", "Roomtrace Rejected"


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


class ReviewPage:
    """Chooses Roomtrace Review in Autopsy, follows the address that the browser was given, and acts as the page."""

    def __init__(self, autopsy, **panel_values):
        autopsy.browser_history.write_text("")
        assert autopsy.generate_report("Roomtrace Review", **panel_values)["completed"] == [["COMPLETE", ""]]
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with self._opener.open(wait_until(autopsy.browser_history.read_text).strip()) as response:
            self.url = response.url

    def get_bytes(self, route, **parameters):
        with self._opener.open(f"{self.url}api/{route}?{urlencode(parameters)}") as response:
            return response.read()

    def post_json(self, route, **body):
        data = json.dumps(body | {"examiner": "Examiner 2"}).encode()
        self._opener.open(f"{self.url}api/{route}", data).close()

    def is_listening(self):
        try:
            return bool(self.get_bytes("case"))
        except OSError:
            return False


def list_tag_names(autopsy):
    return [(name, tag) for name, tag, _ in autopsy.list_tags()]


def encode_redaction(size):
    mask, png = Image.new("RGBA", size), io.BytesIO()
    mask.paste("white", (0, 0, size[0] // 4, size[1] // 4))
    mask.save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


def test_ingest_review_decision_tag_and_report_extract_no_file(autopsy, disk_source, disk_pictures, cli, tmp_path):
    autopsy.run_ingest(disk_source)
    [directory] = autopsy.list_report_directories(disk_source)
    items = read_report(directory)["items"]
    indices = {name: index for index, name in enumerate(items)}
    first_hotels = {name: item["candidates"][0] for name, item in items.items() if item["candidates"]}
    page = ReviewPage(autopsy)
    for name in "deleted.jpg", "carved.jpg", "unzipped.bmp":
        shown = Image.open(io.BytesIO(page.get_bytes("evidence", item=indices[name], revealed="true")))
        assert shown.size == (items[name]["width"], items[name]["height"])

    def post_decision(name, verdict, **fields):
        hotel_id = first_hotels[name]["hotel_id"]
        page.post_json("decision", key=str(indices[name]), hotel_id=hotel_id, verdict=verdict, **fields)

    page.post_json("note", key=str(indices["bad.jpg"]), text="A note alone is no decision.")
    post_decision("deleted.jpg", "confirmed", note="Même tête de lit")
    post_decision("carved.jpg", "rejected")
    post_decision("unzipped.bmp", "confirmed")
    page.post_json("decision", key=items["same-a.jpg"]["group"], hotel_id="h01", verdict="confirmed")
    group_tags = [("same-a.jpg", CONFIRMED), ("same-b.jpg", CONFIRMED)]
    expected = [("Deleted.jpg", CONFIRMED), ("carved.jpg", REJECTED), *group_tags, ("unzipped.bmp", CONFIRMED)]
    wait_until(lambda: list_tag_names(autopsy) == expected)
    hotel = first_hotels["deleted.jpg"]
    assert re.fullmatch(
        rf"Confirmed: {hotel['name']} \(ID {hotel['hotel_id']}\), {hotel['chain']}\. Decided by Examiner 2 at \S+Z\. "
        rf'Note by Examiner 2: "Même tête de lit" \[Roomtrace report {directory.name}, custody entries 4\]',
        autopsy.list_tags()[0][2],
    )

    # A revision replaces its tag, a withdrawal deletes it, and the examiner's own tag stays.
    autopsy.call_method("addTag", name="bad.jpg", tag=CONFIRMED, comment="by hand")
    post_decision("carved.jpg", "confirmed")
    post_decision("unzipped.bmp", "open")
    page.post_json("note", key=str(indices["carved.jpg"]), hotel_id=first_hotels["carved.jpg"]["hotel_id"], text="Lamp")
    expected = [("Deleted.jpg", CONFIRMED), ("bad.jpg", CONFIRMED), ("carved.jpg", CONFIRMED), *group_tags]
    wait_until(lambda: list_tag_names(autopsy) == expected and '"Lamp"' in autopsy.list_tags()[2][2])
    tag_rows = autopsy.execute_query("SELECT * FROM content_tags")

    deleted_item = items["deleted.jpg"]
    page.post_json(
        "comparison",
        item=indices["deleted.jpg"],
        reference=hotel["references"][0]["sha256"],
        hotel_id=hotel["hotel_id"],
        pairs=[{"number": 1, "evidence": [0.5, 0.5], "reference": [0.5, 0.5], "label": "Chipped tile"}],
    )
    redaction = encode_redaction((deleted_item["width"], deleted_item["height"]))
    page.post_json("redaction", item=indices["deleted.jpg"], png=redaction)
    assert ReviewPage(autopsy).url == page.url
    assert autopsy.generate_report()["completed"] == [["COMPLETE", ""]]
    assert autopsy.execute_query("SELECT * FROM content_tags") == tag_rows
    [copy] = (autopsy.case_directory / "Reports" / "Roomtrace").iterdir()
    for filename in "report.pdf", "report.confirmed.pdf":
        texts = [pdf_page.extract_text() for pdf_page in pypdf.PdfReader(copy / filename).pages]
        assert "Même tête de lit" in " ".join(" ".join(texts).split())
        [chart_page] = (pypdf.PdfReader(copy / filename).pages[i] for i, text in enumerate(texts) if "Chipped" in text)
        assert len(chart_page.images) >= 2
    assert autopsy.execute_query("SELECT 1 FROM reports WHERE path LIKE '%/report.confirmed.pdf'")

    autopsy.call_method("closeCase")
    wait_until(lambda: not page.is_listening())
    database_bytes = (autopsy.case_directory / "autopsy.db").read_bytes()
    received_copy = shutil.move(copy, tmp_path / "received")
    (tmp_path / "images").rename(tmp_path / "moved")
    evidence_options = ("--evidence", autopsy.case_directory, "--evidence", tmp_path / "moved")
    assert "digit for digit" in cli("verify", received_copy, *evidence_options, "--rerun", "--jobs", 1).stdout
    assert (autopsy.case_directory / "autopsy.db").read_bytes() == database_bytes

    samples = [path.read_bytes()[2000:2064] for path in disk_pictures.glob("*.jpg") if path.name != "damaged.jpg"]
    for path in (
        *autopsy.case_directory.rglob("*"),
        *received_copy.rglob("*"),
        *autopsy.temporary_directory.rglob("*"),
    ):
        content = path.read_bytes() if path.is_file() else b""
        assert not any(sample in content for sample in samples), path


def test_panel_selects_the_job_and_offline_decisions_are_tagged_by_generate_report(autopsy, tmp_path):
    files = write_rooms(tmp_path, "a.jpg", "b.jpg")
    sources = [autopsy.add_local_files(name, [file]) for name, file in zip("AB", files, strict=True)]
    for source in sources:
        autopsy.run_ingest(source)
    [first_directory], [second_directory] = map(autopsy.list_report_directories, sources)
    page = ReviewPage(autopsy, Job=f"{first_directory.name}: A")
    assert b"a.jpg" in page.get_bytes("queue")

    sha256 = read_report(second_directory)["items"]["b.jpg"]["hashes"]["sha256"]
    log = custody.load_verified_log(second_directory)
    log.append_entry(custody.Decision(sha256, "rejected", None), custody.load_user_config())
    assert autopsy.generate_report(sources=sources[1:])["completed"] == [["COMPLETE", ""]]
    [(name, tag, comment)] = autopsy.list_tags()
    assert (name, tag) == ("b.jpg", REJECTED)
    assert comment.startswith("Rejected: no particular hotel. Decided by an unnamed examiner")


def test_verify_detects_a_changed_file_in_the_case(autopsy, tmp_path):
    [file] = write_rooms(tmp_path, "a.jpg")
    source = autopsy.add_local_files("Files", [file])
    autopsy.run_ingest(source)
    [directory] = autopsy.list_report_directories(source)
    assert not roomtrace.verify(directory, evidence=[autopsy.case_directory]).faults
    file.write_bytes(file.read_bytes()[::-1])
    [fault] = roomtrace.verify(directory, evidence=[autopsy.case_directory]).faults
    assert "a.jpg" in fault
