import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plugins.sources.builders import make_noise, read_bytes_as_container, read_container

UDF_HEAD = bytes(32768) + b"".join(name.ljust(2048, b"\0") for name in (b"\0BEA01\1", b"\0NSR02\1", b"\0TEA01\1"))


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        (b"Rar!\x1a\x07\x01\0", "RAR archive, which Roomtrace does not open. Unpack"),
        (b"\xeb\x58\x90-FVE-FS-", "BitLocker, which Roomtrace does not open. Decrypt"),
        (bytes(32) + b"NXSB\0\x10\0\0", "APFS file system, which Roomtrace does not open. Export"),
        (UDF_HEAD, "UDF file system, which Roomtrace does not open. Unpack"),
        (b"\xabKTX 11\xbb\r\n\x1a\n", "KTX texture, which Roomtrace does not open. If it is an iOS app snapshot"),
        (rb"{\rtf1\ansi", "RTF document, which Roomtrace does not open. Save"),
    ],
    ids=["RAR", "BitLocker", "APFS", "UDF", "KTX", "RTF"],
)
def test_an_unread_format_is_named_with_the_next_step(tmp_path, head, expected):
    assert expected in read_bytes_as_container(tmp_path, head + make_noise(999)).error


@pytest.mark.parametrize("name", ["a.jpg", "a.img", "a.raw", "a.001", "a.002", "a.E01", "a.zip"])
@pytest.mark.parametrize("start", [b"\xff\xd8\xff\xe1", b"II*\0", b"IIU\0", b"\0\0\0\x18ftypmp42", b"RIFF0000WEBP"])
def test_media_are_never_disk_images_whatever_their_name_and_bytes(tmp_path, name, start):
    table = struct.pack("<B3xB3x2I48x", 0x80, 0x0C, 1, 100) + b"\x55\xaa"
    assert read_bytes_as_container(tmp_path, (start.ljust(446, b"\0") + table).ljust(1 << 16, b"\0"), name) is None


@given(st.integers(1, 5_000), st.sampled_from(["a", "a.tar", "a.img", "a.ab", "a.01", "a.zip", "a.z01"]))
def test_other_files_go_to_the_carver(tmp_path_factory, size, name):
    result = read_bytes_as_container(tmp_path_factory.mktemp("other"), make_noise(size, size), name)
    assert (result.format, result.members, result.error) == ("carved", [], None)


@pytest.mark.parametrize("text", [b"From here on: text\nNote: more", b"Title: a\nAuthor: b\n", b'{"value": [1]}'])
def test_ordinary_text_is_neither_mail_nor_an_export(tmp_path, text):
    assert read_bytes_as_container(tmp_path, text).format == "carved"


def test_real_pictures_and_videos_are_not_containers(shared):
    files = [path for path in (shared / "formats").glob("*/*") if path.is_file()]
    assert len(files) > 60
    assert [path.name for path in files if read_container(path)] == []
