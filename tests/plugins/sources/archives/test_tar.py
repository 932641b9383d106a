import bz2
import gzip
import io
import lzma
import tarfile
from compression import zstd

import pytest

from roomtrace_plugins.sources.archives import tar
from tests.plugins.sources.builders import MIB, build_tar, make_noise, read_container, run_command, write_file

FILES = {
    "PK\3\4": make_noise(3_000, 1),
    "long/" * 40 + "caf\udce9.jpg": b"odd",
    "empty": b"",
    "last.jpg": make_noise(400_000, 2),
}
CODECS = {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("codec", ["", *CODECS])
def test_each_compression_gives_the_files(tmp_path, codec, format):
    result = read_container(write_file(tmp_path / "backup", build_tar(FILES, codec, format)))
    assert (result.format, result.files, result.error) == (f"tar.{codec}".rstrip("."), FILES, None)


@pytest.mark.parametrize("codec", CODECS)
def test_a_compressed_file_of_several_streams_is_one_member(tmp_path, codec):
    data = CODECS[codec].compress(b"first ") + CODECS[codec].compress(b"second") + bytes(8)
    result = read_container(write_file(tmp_path / f"a.jpg.{codec}", data))
    assert (result.format, result.files, result.error) == (codec, {"a.jpg": b"first second"}, None)


def test_links_and_pipes_are_only_listed(tmp_path):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, kind in {"./dir": tarfile.DIRTYPE, "./link": tarfile.SYMTYPE, "/pipe": tarfile.FIFOTYPE}.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, "link"
            archive.addfile(info)
    assert read_container(write_file(tmp_path / "a.tar", buffer.getvalue())).files == {
        "link": "is a link to 'link', which is not followed",
        "pipe": "is a device or a pipe, not a file",
    }


@pytest.mark.parametrize("option", ["--sparse", "--format=v7"])
def test_sparse_members_and_the_oldest_format(tmp_path, need, option):
    with (tmp_path / "holes").open("wb") as file:
        file.seek(MIB)
        file.write(b"end")
    run_command(need("tar"), "-cf", "a.tar", option, "holes", cwd=tmp_path)
    assert read_container(tmp_path / "a.tar").files == {"holes": bytes(MIB) + b"end"}


@pytest.mark.parametrize("codec", ["", "gz", "xz", "zst"])
def test_a_truncated_archive_gives_what_is_left(tmp_path, codec):
    result = read_container(write_file(tmp_path / "a", build_tar(FILES, codec)[:-100_000]))
    assert list(result.files) == list(FILES) and "truncated" in result.error
    assert result.files["last.jpg"].startswith(FILES["last.jpg"][:250_000])


def test_files_after_a_damaged_header_are_found(tmp_path):
    data = build_tar({"a": b"1", "bbbb": make_noise(5_000), "c": b"3"}).replace(b"bbbb", b"bbbc")
    result = read_container(write_file(tmp_path / "a.tar", data))
    assert result.files == {"a": b"1", "c": b"3"} and "headers are damaged" in result.error


def test_archives_joined_end_to_end_give_all_their_files(tmp_path):
    result = read_container(write_file(tmp_path / "a.tar", build_tar({"a": b"1"}) + build_tar({"b": b"2"})))
    assert (result.files, result.error) == ({"a": b"1", "b": b"2"}, None)


def test_a_name_of_gigabytes_is_not_read(tmp_path):
    info = tarfile.TarInfo("././@LongLink")
    info.type, info.size = tarfile.GNUTYPE_LONGNAME, 1 << 40
    result = read_container(write_file(tmp_path / "a.tar", info.tobuf(tarfile.GNU_FORMAT) + build_tar({"a": b"1"})))
    assert result.files == {"a": b"1"} and "damaged" in result.error


@pytest.mark.parametrize("head", [b"", build_tar({"a": b"1"})])
def test_a_bomb_is_refused_at_the_limit(tmp_path, monkeypatch, head):
    monkeypatch.setattr(tar, "compute_expansion_limit", lambda size_bytes: 4 * MIB)
    result = read_container(
        write_file(tmp_path / "a.bz2", bz2.compress(head + bytes(MIB)) + bz2.compress(bytes(MIB)) * 100)
    )
    assert "decompression bomb" in result.error
