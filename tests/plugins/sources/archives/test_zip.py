import struct
import zipfile
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.plugins.sources.builders import (
    MIB,
    build_zip,
    build_zip_bomb,
    make_noise,
    read_container,
    run_command,
    split_file,
    write_file,
)

FILES = {
    "DCIM/é 東京.jpg": make_noise(3_000, 1),
    "empty": b"",
    "text.txt": b"room " * 900,
    "last.jpg": make_noise(40_000, 2),
}
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA, zipfile.ZIP_ZSTANDARD]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_gives_the_files_and_no_directories(tmp_path, method):
    result = read_container(write_file(tmp_path / "a.bin", build_zip({"DCIM/": b""} | FILES, method)))
    assert (result.format, result.files, result.error) == ("zip", FILES, None)


def test_an_empty_archive(tmp_path):
    result = read_container(write_file(tmp_path / "a.zip", build_zip({})))
    assert (result.files, result.error) == ({}, None)


def test_two_members_of_one_name_are_both_kept(tmp_path):
    result = read_container(
        write_file(tmp_path / "a.zip", build_zip({"name1": b"1", "name2": b"22"}).replace(b"name2", b"name1"))
    )
    assert [(member.path, member.size) for member in result.members] == [("name1", 1), ("name1", 2)]


@pytest.mark.parametrize(("raw", "name"), [(b"caf\xc3\xa9", "café"), (b"/a\\bc", "a/bc")])
def test_names_without_a_declared_encoding(tmp_path, raw, name):
    assert read_container(write_file(tmp_path / "a.zip", build_zip({"XXXXX": b"1"}).replace(b"XXXXX", raw))).files == {
        name: b"1"
    }


def test_a_name_that_is_not_the_utf8_it_claims_costs_no_file(tmp_path):
    data = build_zip({"éé": b"1", "b": b"2"}).replace("éé".encode(), b"\xff\xfe\xff\xfe")
    assert list(read_container(write_file(tmp_path / "a.zip", data)).files.values()) == [b"1", b"2"]


def test_an_encrypted_member_says_what_to_do(tmp_path, need):
    archive = write_file(tmp_path / "a.zip", build_zip({"open.txt": b"open"}))
    run_command(need("zip"), "-j", "-P", "secret", archive, write_file(tmp_path / "shut.jpg", make_noise(500)))
    reason = "is encrypted. Unpack the archive with its password and run again on the result"
    assert read_container(archive).files == {"open.txt": b"open", "shut.jpg": reason}


@pytest.mark.parametrize("zip64", [False, True])
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("method", METHODS[:2])
def test_a_truncated_archive_gives_what_is_left(tmp_path, method, streamed, zip64):
    result = read_container(write_file(tmp_path / "a.zip", build_zip(FILES, method, streamed, zip64)[:-10_000]))
    rest = result.files.pop("last.jpg")
    assert result.files == {name: data for name, data in FILES.items() if name != "last.jpg"}
    assert len(rest) > 29_000 and FILES["last.jpg"].startswith(rest)
    assert "directory is missing" in result.error


def test_the_directory_of_an_inner_archive_is_not_taken_for_a_lost_one(tmp_path):
    files = {"a.jpg": make_noise(900), "inner.zip": build_zip({"b.jpg": make_noise(900, 1)})}
    data = build_zip(files, zipfile.ZIP_STORED)
    assert read_container(write_file(tmp_path / "a.zip", data[: data.rindex(b"PK\5\6", 0, -22) + 22])).files == files


def test_overlapping_members_are_not_read_again_and_again(tmp_path):
    result = read_container(write_file(tmp_path / "a.zip", build_zip_bomb(1, copies=5_000)))
    assert len(result.members) == 1 and "ZIP bomb" in result.error


def test_a_member_never_gives_more_than_it_states(tmp_path):
    assert "CRC" in read_container(write_file(tmp_path / "a.zip", build_zip_bomb(2_000, stated=MIB))).files["0"]


@given(method=st.sampled_from(METHODS), offset=st.integers(4, 10**6), bit=st.integers(0, 7), tail=st.booleans())
def test_a_flipped_bit_never_silently_changes_or_loses_a_file(tmp_path_factory, method, offset, bit, tail):
    files = {f"{index}.jpg": make_noise(200, index) for index in range(3)}
    data = bytearray(build_zip(files, method))
    data[-1 - offset % 180 if tail else 4 + offset % (len(data) - 4)] ^= 1 << bit
    result = read_container(write_file(tmp_path_factory.mktemp("flip") / "a.zip", data))
    assert result.error or len(result.members) == 3
    for member in result.members:
        actual = result.files[member.path]
        assert isinstance(actual, str) or actual in files.values() or len(actual) < member.size


def build_zip_with_name(path, raw_name, extra=b""):
    info = zipfile.ZipInfo("X" * len(raw_name))
    info.extra = extra
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(info, b"1")
    return write_file(path, path.read_bytes().replace(info.filename.encode(), raw_name))


@pytest.mark.parametrize("raw_name", ["חדר.jpg".encode("cp862"), "房间.jpg".encode("gbk")])
def test_a_name_in_an_unstated_encoding_keeps_its_bytes_and_has_a_warning(tmp_path, raw_name):
    [member] = read_container(build_zip_with_name(tmp_path / "a.zip", raw_name)).members
    assert member.path.encode("utf-8", "surrogateescape") == raw_name
    assert "unstated" in member.warnings[0] and raw_name.hex() in member.warnings[0]


@pytest.mark.parametrize("has_directory", [True, False])
@pytest.mark.parametrize("is_stale", [False, True])
def test_the_unicode_path_field_gives_the_name_unless_it_is_stale(tmp_path, is_stale, has_directory):
    raw_name, name = "חדר.jpg".encode("cp862"), "חדר.jpg".encode()
    field = struct.pack("<2HBI", 0x7075, 5 + len(name), 1, zlib.crc32(raw_name) ^ is_stale) + name
    archive = build_zip_with_name(tmp_path / "a.zip", raw_name, field)
    [member] = read_container(archive if has_directory else write_file(archive, archive.read_bytes()[:-30])).members
    assert (member.path == "חדר.jpg", bool(member.warnings)) == (not is_stale, is_stale)


def test_deflate64(tmp_path, need):
    files = {"far.bin": make_noise(40_000) * 20, "zeros.bin": bytes(3 * MIB)}  # Matches beyond deflate's window.
    paths = [write_file(tmp_path / name, data) for name, data in files.items()]
    run_command(need("7z"), "a", "-tzip", "-mm=Deflate64", "-mx=1", tmp_path / "a.zip", *paths)
    assert [info.compress_type for info in zipfile.ZipFile(tmp_path / "a.zip").infolist()] == [9, 9]
    assert read_container(tmp_path / "a.zip").files == files


def test_an_archive_that_is_split_at_arbitrary_bytes(tmp_path):
    first, second = split_file(write_file(tmp_path / "a.zip.bin", build_zip(FILES)), [".001", ".002"])
    assert (read_container(first).files, read_container(first).error) == (FILES, None)
    assert "later segment" in read_container(second).error
