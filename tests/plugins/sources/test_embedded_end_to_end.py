"""Embedded pictures through `match`, `verify` and `Reader.open_item`."""

import base64
import hashlib
import shutil

import pytest

from roomtrace import Content, Entry, Reader, Report, Settings, hookimpl, match, verify
from roomtrace.ingest import reader as reader_module
from roomtrace.pipeline.evidence_worker import EvidenceWorker
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace_plugins.sources.streams import open_stream
from tests.plugins.decoders.samples import decode_bytes
from tests.plugins.sources.builders import MIB, build_zip, encode_picture, make_noise, write_file
from tests.plugins.sources.embedded.test_mail import build_message
from tests.plugins.sources.embedded.test_pdf import build_image, build_pdf
from tests.plugins.sources.embedded.test_sqlite import TABLE, create_database, list_rows

PICTURE = encode_picture(5, size=(320, 240))


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    directory = tmp_path_factory.mktemp("embedded")
    document = build_pdf([build_image(PICTURE, size=(320, 240))], [[0]])
    files = {
        "mail.zip": build_zip({"a.eml": build_message([("booking.pdf", document)]).as_bytes()}),
        "page.html": b'<html><img src="data:image/jpeg;base64,%b">' % base64.b64encode(PICTURE),
        "cache": b"head" + PICTURE + PICTURE[: len(PICTURE) // 2],
        "a.rar": b"Rar!\x1a\x07\0" + PICTURE,
        "b.rar": b"Rar!\x1a\x07\0",
        "snapshot": b"\xabKTX 11\xbb",
        "note.txt": b"no picture",
    }
    for name, data in files.items():
        write_file(directory / "evidence" / name, data)
    create_database(directory / "evidence" / "chat.db", TABLE, list_rows([PICTURE])).close()
    match([directory / "evidence"], directory / "report", Settings(method="colour"), jobs=1).close()
    return directory


def test_each_embedded_picture_is_an_item_that_opens_again(case):
    with Report(case / "report") as report, Reader() as reader:
        items = [item for item in report if item.hashes.sha256 == hashlib.sha256(PICTURE).hexdigest()]
        for item in items:
            with reader.open_item(item, case / "evidence") as content:
                assert content.read() == PICTURE
    assert {item.path: (item.origin.location, item.origin.carved, item.partial) for item in items} == {
        "a.rar/offset7.jpg": ("byte offset 7", True, False),
        "cache/offset4.jpg": ("byte offset 4", True, False),
        "chat.db/thumbs/1/data.jpg": ("table thumbs, row 1, column data", None, False),
        "mail.zip/a.eml/booking.pdf/page1/image1.jpg": ("page 1, image 1", None, False),
        "page.html/offset39.jpg": ("Base64 data at byte offset 39", None, False),
    }


def test_the_report_marks_partial_pictures_and_counts_unread_formats(case):
    with Report(case / "report") as report:
        items, not_searched = {item.path: item for item in report}, report.head.summary.not_searched
    assert items[f"cache/offset{4 + len(PICTURE)}.jpg"].partial
    assert (items["note.txt"].status, items["note.txt"].format) == ("skipped", None)
    assert [line.rpartition(", ")[2] for line in not_searched] == ["KTX texture: 1.", "RAR archive: 2."]


def test_verify_reruns_and_names_a_changed_picture(case, tmp_path):
    evidence = shutil.copytree(case / "evidence", tmp_path / "evidence")
    assert not verify(case / "report", evidence=[evidence], rerun=True, jobs=1).faults
    write_file(evidence / "chat.db", (evidence / "chat.db").read_bytes().replace(PICTURE[-40:-20], bytes(20)))
    assert "chat.db/thumbs/1/data.jpg" in " ".join(verify(case / "report", evidence=[evidence]).faults)


def test_nested_archives_are_refused_at_the_member_limit(tmp_path):
    data = b"x"
    for _ in range(4):
        data = build_zip({f"{index}.zip": data for index in range(16)})
    flat = build_zip(dict.fromkeys(map(str, range(5000)), b""))
    assert len(read_entry(write_file(tmp_path / "flat.zip", flat)).listing.members) == 5000
    with match([write_file(tmp_path / "a.zip", data)], tmp_path / "out", Settings(method="colour"), jobs=1) as report:
        reasons = [item.reason for item in report if item.status == "failed"]
        assert report.head.summary.files == 1 + 16 + 256
    assert len(reasons) == 256 and "limit on members" in reasons[0]


def read_entry(path):
    return EvidenceWorker(Settings(method="colour")).read_entry(Entry(path.name, path.stat().st_size, local=str(path)))


def test_a_decoder_plugin_takes_precedence_over_the_carver(tmp_path):
    class FramePlugin:
        @hookimpl
        def roomtrace_decode(self, content: Content):
            return decode_bytes(content.read()[5:]) if content.head.startswith(b"FRAME") else None

    path = write_file(tmp_path / "a", b"FRAME" + PICTURE)
    assert len(read_entry(path).listing.members) == 1
    get_plugin_manager().register(plugin := FramePlugin())
    try:
        assert read_entry(path).listing is None
    finally:
        get_plugin_manager().unregister(plugin)


def test_a_large_file_is_hashed_and_carved_in_one_pass(tmp_path, monkeypatch):
    data, read_sizes = (make_noise(2 * MIB) + PICTURE) * 4, []

    def read_at(offset, count):
        read_sizes.append(count)
        return data[offset : offset + count]

    monkeypatch.setattr(reader_module, "MAX_IN_MEMORY_BYTES", MIB)
    monkeypatch.setattr(reader_module, "open_local_file", lambda path, faults: open_stream(read_at, len(data)))
    result = read_entry(write_file(tmp_path / "a", data))
    assert (result.hashes.sha256, len(result.listing.members)) == (hashlib.sha256(data).hexdigest(), 4)
    assert sum(read_sizes) < 1.2 * len(data)
