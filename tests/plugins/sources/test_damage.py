"""Property tests: a truncated or bit-flipped file gives members or a reason, and never another exception."""

import base64
from contextlib import closing
from io import BytesIO

import inflate64
import py7zr
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plugins.sources.builders import build_ufdr_report, build_zip, encode_picture, read_bytes_as_container
from tests.plugins.sources.embedded.test_mail import build_message
from tests.plugins.sources.embedded.test_pdf import build_image, build_pdf
from tests.plugins.sources.embedded.test_sqlite import PICTURES, TABLE, create_database, list_rows
from tests.plugins.sources.test_vics import MEDIA, write_export

FORMATS = ["pdf", "sqlite", "wal", "eml", "mbox", "html", "7z", "deflate64", "ufdr", "vics"]
OFFSETS = st.integers(0, 400) | st.integers(-400, -1) | st.integers(0, 1 << 20)  # Often in a header or a trailer.


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory, picture = tmp_path_factory.mktemp("samples"), encode_picture()
    script = f"PRAGMA page_size = 512; PRAGMA journal_mode = WAL; {TABLE}"
    with closing(create_database(directory / "db", script, list_rows(PICTURES[:2]))):
        log = (directory / "db-wal").read_bytes()
    message = build_message([("é.jpg", picture)])
    message.add_attachment(build_message([("b.jpg", picture)]))
    with py7zr.SevenZipFile(seven_zip := BytesIO(), "w", filters=[{"id": py7zr.FILTER_LZMA2, "preset": 1}]) as archive:
        archive.writestr(picture, "a.jpg")
    deflater = inflate64.Deflater()
    deflate64 = bytearray(build_zip({"a": deflater.deflate(picture) + deflater.flush()}, method=0))
    deflate64[8] = 9
    report = build_ufdr_report(("/a&#x1;.jpg", "Deleted", "a.jpg", "0" * 32))
    return {
        "pdf": build_pdf([build_image(picture), build_image(picture, b"[]", (32, 32))], [[0], [1]]),
        "sqlite": (directory / "db").read_bytes(),
        "wal": log,
        "eml": message.as_bytes(),
        "mbox": (b"From a Thu Jan  1 00:00:00 2026\n" + message.as_bytes()) * 2,
        "html": b'<html><img src="data:image/jpeg;base64,%b">' % base64.b64encode(picture),
        "7z": seven_zip.getvalue(),
        "deflate64": bytes(deflate64),
        "ufdr": build_zip({"report.xml": report, "a.jpg": picture}, method=0),
        "vics": write_export(directory, MEDIA).read_bytes(),
    }


@pytest.mark.parametrize("format", FORMATS)
@given(size=st.none() | OFFSETS, flips=st.lists(st.tuples(OFFSETS, st.integers(0, 7)), max_size=8))
def test_damage_gives_members_or_a_reason(samples, tmp_path_factory, format, size, flips):
    data = bytearray(samples[format])
    for offset, bit in flips:
        data[offset % len(data)] ^= 1 << bit
    result = read_bytes_as_container(tmp_path_factory.getbasetemp(), data if size is None else data[: size % len(data)])
    for member in result.members if result else ():
        assert member.path and member.key.isascii() and member.size >= 0
