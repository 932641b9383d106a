import pytest

from roomtrace import Origin
from roomtrace_plugins.sources.archives import ufdr_report
from tests.plugins.sources.builders import (
    build_ufdr_report,
    build_zip,
    make_noise,
    read_container,
    run_command,
    write_file,
)

MD5 = "0cc175b9c0f1b6a831c399e269772661"


def read_ufdr(tmp_path, report):
    return read_container(
        write_file(tmp_path / "phone.zip", build_zip({"files/Image/a.jpg": b"a", "report.xml": report}))
    )


def test_each_file_has_its_path_on_the_phone_its_deleted_flag_and_its_md5(tmp_path):
    report = build_ufdr_report(
        ("/sdcard/DCIM/é.jpg", "Deleted", "files\\Image\\a.jpg", MD5.upper()),
        ("/sdcard/copy.jpg", "Intact", "files\\image\\A.jpg", ""),
        ("/sdcard/lost.jpg", "Unknown", "files\\Image\\lost.jpg", "N/A"),
    )
    result = read_ufdr(tmp_path, report)
    assert (result.format, result.error) == ("ufdr", None)
    assert [(member.path, member.origin) for member in result.members] == [
        ("sdcard/lost.jpg", Origin(device_path="/sdcard/lost.jpg")),
        ("files/Image/a.jpg", Origin(deleted=True, device_path="/sdcard/DCIM/é.jpg", recorded_md5=MD5)),
        ("files/Image/a.jpg", Origin(deleted=False, device_path="/sdcard/copy.jpg")),
        ("report.xml", Origin()),
    ]
    assert result.files["files/Image/a.jpg"] == b"a" and "does not hold it" in result.files["sdcard/lost.jpg"]


def test_another_report_xml_makes_no_ufdr(tmp_path):
    assert read_ufdr(tmp_path, b"<testsuite/>").format == "zip"


@pytest.mark.parametrize(
    ("report", "cause"),
    [
        (b'<!DOCTYPE p [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]><project>&b;</project>', "document type"),
        (b"<project><taggedFiles><file", "unclosed token"),
        (b"<project>" + b" " * 20_000_000, "expands"),
    ],
    ids=["entities", "cut", "bomb"],
)
def test_a_bad_report_costs_no_file(tmp_path, report, cause):
    result = read_ufdr(tmp_path, report)
    assert result.files["files/Image/a.jpg"] == b"a" and cause in result.error


@pytest.mark.parametrize("chunk_size", [7, 1 << 20])
@pytest.mark.parametrize(
    ("stored", "expected"),
    [(b"&#x1;", "\x01"), (b"&#0;", "\0"), (b"\x1b", "\x1b"), (b"\xe9", "\udce9"), (b"&#xD83D;&#xDE00;&amp;", "😀&")],
)
def test_a_character_that_xml_forbids_loses_no_device_path(tmp_path, monkeypatch, stored, expected, chunk_size):
    monkeypatch.setattr(ufdr_report, "CHUNK_CHARACTERS", chunk_size)
    report = build_ufdr_report(*((path, "Intact", "files/Image/a.jpg", MD5) for path in ("/a@.jpg", "/b.jpg")))
    result = read_ufdr(tmp_path, report.replace(b"@", stored))
    assert result.error is None
    assert [member.origin.device_path for member in result.members] == [f"/a{expected}.jpg", "/b.jpg", None]


def test_a_copy_that_is_stored_once_is_found_by_its_md5(tmp_path):
    report = build_ufdr_report(
        ("/sdcard/copy.jpg", "Deleted", "files/Image/a_1.jpg", MD5),
        ("/sdcard/a.jpg", "Intact", "files/Image/a.jpg", MD5),
        ("/sdcard/no local path.jpg", "Intact", "", MD5),
    )
    members = read_ufdr(tmp_path, report).members[:-1]
    assert [(member.path, member.skip_reason) for member in members] == [("files/Image/a.jpg", None)] * 3
    assert [(member.origin.device_path, member.origin.deleted) for member in members] == [
        ("/sdcard/a.jpg", False),
        ("/sdcard/copy.jpg", True),
        ("/sdcard/no local path.jpg", False),
    ]


@pytest.mark.parametrize("options", [(), ("-fz",)], ids=["ZIP", "ZIP64"])
def test_a_split_ufdr_is_read_from_its_last_part(tmp_path, need, options):
    files = {"report.xml": build_ufdr_report(("/sdcard/b.jpg", "Deleted", "b.jpg", ""))}
    files |= {"a.jpg": make_noise(100_000, 1), "b.jpg": make_noise(100_000, 2)}
    paths = [write_file(tmp_path / name, data) for name, data in files.items()]
    run_command(need("zip"), "-j", "-s", "64k", *options, tmp_path / "phone.zip", *paths)
    last_part = (tmp_path / "phone.zip").rename(tmp_path / "phone.ufdr")
    result = read_container(last_part)
    assert (result.format, result.files, result.error) == ("ufdr", files, None)
    assert result.origins["b.jpg"] == Origin(deleted=True, device_path="/sdcard/b.jpg")
    for suffix in ".z01", ".z02":
        assert "listed under its last part" in read_container(last_part.with_suffix(suffix)).error
    last_part.with_suffix(".z02").unlink()
    assert "part .z02 is missing" in read_container(last_part).error
