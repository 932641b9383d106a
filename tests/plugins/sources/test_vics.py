import hashlib
import json

import pytest

from roomtrace import Origin, Settings, match, verify
from tests.plugins.sources.builders import build_zip, encode_picture, read_container, write_file

PICTURE = encode_picture()
MD5 = hashlib.md5(PICTURE).hexdigest()
MARKERS = {
    "1.3": {"odata.metadata": "http://github.com/ICMEC/ProjectVic/DataModels/1.3.xml#Cases"},
    "2.0": {"@odata.context": "http://github.com/VICSDATAMODEL/ProjectVic/DataModels/2.0.xml/UK/$metadata#Cases"},
}
MEDIA = {
    "MediaID": 7,
    "MD5": MD5.upper(),
    "RelativeFilePath": ".\\Files\\é 1.jpg",
    "MediaFiles": [
        {"FileName": "a.jpg", "FilePath": "/sdcard/a.jpg", "Deleted": "false", "SourceID": "JD/1"},
        {"FileName": "b.jpg", "FilePath": "C:\\Users\\", "Unallocated": True, "SourceID": 2},
    ],
}


def write_export(directory, *media, version="2.0", encoding="utf-8"):
    write_file(directory / "Files" / "é 1.jpg", PICTURE)
    document = MARKERS[version] | {"value": [{"CaseID": "1", "Media": [record]} for record in media]}
    return write_file(directory / "case.json", json.dumps(document, ensure_ascii=False).encode(encoding))


@pytest.mark.parametrize(("version", "encoding"), [("1.3", "utf-8-sig"), ("2.0", "utf-8"), ("2.0", "utf-16")])
def test_each_location_of_a_media_file_is_a_member(tmp_path, version, encoding):
    result = read_container(write_export(tmp_path, MEDIA, version=version, encoding=encoding))
    assert (result.format, result.files, result.error) == ("vics", {"Files/é 1.jpg": PICTURE}, None)
    common = {"recorded_md5": MD5, "media_id": 7}
    assert [member.origin for member in result.members] == [
        Origin(deleted=False, device_path="/sdcard/a.jpg", source_id="JD/1", **common),
        Origin(deleted=True, unallocated=True, device_path="C:\\Users\\b.jpg", source_id="2", **common),
    ]


@pytest.mark.parametrize(
    "path",
    [
        "..\\outside.jpg",
        "Files/../../outside.jpg",
        "C:outside.jpg",
        "{root}/outside.jpg",
        "link/outside.jpg",
        "link.jpg",
    ],
)
def test_a_path_that_leaves_the_export_is_refused(tmp_path, path):
    write_file(tmp_path / "outside.jpg", PICTURE)
    export = write_export(tmp_path / "export", {"MediaID": 1, "RelativeFilePath": path.format(root=tmp_path)})
    (tmp_path / "export" / "link").symlink_to(tmp_path)
    (tmp_path / "export" / "link.jpg").symlink_to(tmp_path / "outside.jpg")
    [member] = read_container(export).members
    assert "leaves the" in member.failure_reason


def test_a_hash_set_and_a_truncated_export_say_what_they_are(tmp_path):
    hash_set = {"odata.metadata": MARKERS["1.3"]["odata.metadata"].replace("Cases", "Media"), "value": [{"MD5": MD5}]}
    assert "hash set" in read_container(write_file(tmp_path / "set.json", json.dumps(hash_set).encode())).error
    export = write_export(tmp_path, MEDIA, MEDIA)
    for data in export.read_bytes()[:-50], b"// comment\n" + export.read_bytes():
        assert "truncated or invalid" in read_container(write_file(export, data)).error


def test_match_lists_a_missing_file_and_verify_notices_a_changed_one(tmp_path):
    export = write_export(tmp_path / "export", MEDIA, {"MediaID": 8.0, "RelativeFilePath": "Files\\lost.jpg"})
    files = {"x/case.json": export.read_bytes(), "x/Files/é 1.jpg": PICTURE}
    evidence = [export, write_file(tmp_path / "export.zip", build_zip(files))]
    with match(evidence, tmp_path / "out", Settings(method="colour"), jobs=1) as report:
        items = {item.path: item for item in report}
    for prefix in "case.json", "export.zip/x/case.json":
        assert items[f"{prefix}/Files/é 1.jpg"].hashes.md5 == MD5
        missing = items[f"{prefix}/Files/lost.jpg"]
        assert (missing.status, missing.origin.media_id, "is missing" in missing.reason) == ("failed", 8, True)
    assert not verify(tmp_path / "out", evidence=evidence).faults
    (tmp_path / "export" / "Files" / "é 1.jpg").unlink()
    assert "case.json/Files/é 1.jpg" in " ".join(verify(tmp_path / "out", evidence=evidence).faults)
