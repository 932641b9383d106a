import pytest

from tests.plugins.sources.builders import make_noise, read_container, run_command, write_file

FILES = {
    "a/é 東京.jpg": make_noise(300_000, 1),
    "a/empty": b"",
    "b.txt": b"room " * 90_000,
    "c.bin": make_noise(900, 2),
}


@pytest.fixture
def create_archive(need, tmp_path):
    def create_with_options(*options):
        for name, data in FILES.items():
            write_file(tmp_path / "files" / name, data)
        run_command(need("7z"), "a", "-mx=1", *options, tmp_path / "a.7z", ".", cwd=tmp_path / "files")
        return tmp_path / "a.7z"

    return create_with_options


@pytest.mark.parametrize(
    "option", ["-ms=on", "-ms=off", "-m0=LZMA", "-m0=PPMd", "-m0=BZip2", "-m0=Deflate", "-m0=Copy", "-mf=BCJ"]
)
def test_each_method_gives_the_files(create_archive, option):
    result = read_container(create_archive(option))
    assert (result.format, result.files, result.error) == ("7z", FILES, None)


def test_volumes_are_read_from_the_first(create_archive):
    archive = create_archive("-v200k")
    assert read_container(archive.with_suffix(".7z.001")).files == FILES
    assert "later segment" in read_container(archive.with_suffix(".7z.002")).error


def test_encrypted_members_say_what_to_do(create_archive):
    assert (
        "is encrypted. Unpack the archive with its password"
        in read_container(create_archive("-psecret")).files["b.txt"]
    )


def test_an_encrypted_header_says_what_to_do(create_archive):
    assert (
        "is encrypted. Unpack the archive with its password" in read_container(create_archive("-psecret", "-mhe")).error
    )


def test_a_changed_member_fails_its_crc(create_archive):
    archive = create_archive("-m0=Copy")
    result = read_container(write_file(archive, archive.read_bytes().replace(b"room ", b"ROOM ", 1)))
    assert "CRC in the 7z archive" in result.files["b.txt"] and result.files["c.bin"] == FILES["c.bin"]
