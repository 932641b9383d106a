import hashlib
import json
import shutil

import pytest

import roomtrace as rt
from roomtrace.custody import Decision
from tests.plugins.exporters import cases

MARKERS = {
    "1.3": {"odata.metadata": "http://github.com/ICMEC/ProjectVic/DataModels/1.3.xml#Cases"},
    "2.0": {"@odata.context": "http://github.com/VICSDATAMODEL/ProjectVic/DataModels/2.0.xml/UK/$metadata#Cases"},
}
OWN_ROW = {"MD5": "x", "PropertyName": "Reviewed", "PropertyValue": "yes"}


def get_properties(record):
    return {row["PropertyName"]: row["PropertyValue"] for row in record["MediaMetadata"]}


def match_and_confirm(document_path, output_directory, colour_index):
    with rt.match([document_path], output_directory, rt.Settings(index=str(colour_index)), jobs=1) as report:
        item = next(item for item in report if item.status == "room")
    return cases.append_events(
        output_directory, Decision(item.hashes.sha256, "confirmed", item.candidates[0], "Same lamp.")
    )


@pytest.mark.parametrize(("version", "encoding"), [("1.3", "utf-16"), ("2.0", "utf-8-sig")])
def test_round_trip_adds_only_annotations_and_never_twice(tmp_path, evidence, colour_index, version, encoding):
    (tmp_path / "export/Files").mkdir(parents=True)
    picture = shutil.copy(evidence / "DCIM/h02.jpg", tmp_path / "export/Files/a.jpg")
    missing = {"MediaID": 1, "MD5": "0" * 32, "Category": 1, "RelativeFilePath": "Files\\missing.jpg"}
    unchanged_fields = {
        "MediaID": 1,
        "MD5": hashlib.md5(picture.read_bytes()).hexdigest().upper(),
        "Category": 3,
        "VictimIdentified": "true",
        "RelativeFilePath": "Files\\a.jpg",
        "Exifs": [],
        "Vendor": {"big": 2**70, "name": "חדר"},
    }
    record = {**unchanged_fields, "Comments": "Seen by DC X", "Tags": "bedroom", "MediaMetadata": [OWN_ROW]}
    cases_before = [{"CaseID": "a", "Media": [missing]}, {"CaseID": "b"}, {"CaseID": "c", "Odd": 1, "Media": [record]}]
    document_path = tmp_path / "export/case.json"
    document_path.write_text(json.dumps({**MARKERS[version], "value": cases_before, "extra": None}), encoding)

    result = rt.export(match_and_confirm(document_path, tmp_path / "first", colour_index), "vics")
    assert result.path.name == "report.vics.json"
    document = json.loads(result.path.read_bytes())
    (annotated,) = document["value"][2]["Media"]
    assert document == {
        **MARKERS[version],
        "value": [*cases_before[:2], {**cases_before[2], "Media": [annotated]}],
        "extra": None,
    }
    assert annotated.keys() == record.keys()
    assert annotated.items() >= unchanged_fields.items()
    assert annotated["Comments"].startswith("Seen by DC X\nRoomtrace: ")
    assert annotated["Comments"].endswith("Roomtrace: Confirmed by Examiner Two: Hotel 2 (hotel h02). Same lamp.")
    assert annotated["Tags"].startswith("bedroom,Roomtrace-")
    assert annotated["MediaMetadata"][0] == OWN_ROW

    shutil.copy(result.path, document_path)
    second_result = rt.export(match_and_confirm(document_path, tmp_path / "second", colour_index), "vics")
    assert json.loads(second_result.path.read_bytes()) == document
    with pytest.raises(
        rt.RoomtraceError, match=r"needs the imported document case\.json: the evidence file has changed"
    ):
        rt.export(tmp_path / "first", "vics")


def test_records_without_a_case_and_other_evidence_share_one_document(tmp_path, evidence, colour_index):
    shutil.copy(evidence / "DCIM/h02.jpg", tmp_path)
    marker = {"odata.metadata": "http://github.com/ICMEC/ProjectVic/DataModels/1.3.xml#Media"}
    (tmp_path / "case.json").write_text(
        json.dumps({**marker, "value": [{"MediaID": 1, "RelativeFilePath": "h02.jpg"}]})
    )
    sources = [tmp_path / "case.json", evidence / "DCIM/h03.jpg"]
    rt.match(sources, tmp_path / "report", rt.Settings(index=str(colour_index)), jobs=1).close()
    imported, added = json.loads(rt.export(tmp_path / "report", "vics").path.read_bytes())["value"]
    assert (imported["MediaID"], get_properties(imported)["Roomtrace Exhibit"]) == (1, "2")
    assert (added.get("MediaID"), added["MediaFiles"][0]["FileName"]) == (None, "h03.jpg")


def test_a_directory_gives_each_record_once_and_only_a_missing_file_keeps_earlier_additions(
    tmp_path, evidence, colour_index
):
    (tmp_path / "export").mkdir()
    shutil.copy(evidence / "DCIM/h02.jpg", tmp_path / "export")
    (tmp_path / "export/note.txt").write_text("no picture")
    tags = "seen,Roomtrace-examiner-confirmed"
    records = [{"RelativeFilePath": name, "Tags": tags} for name in ("h02.jpg", "note.txt", "missing.jpg")]
    (tmp_path / "export/case.json").write_text(json.dumps({**MARKERS["2.0"], "value": [{"Media": records}]}))
    rt.match([tmp_path / "export"], tmp_path / "report", rt.Settings(index=str(colour_index)), jobs=1).close()
    (case,) = json.loads(rt.export(tmp_path / "report", "vics").path.read_bytes())["value"]
    assert [record["Tags"] for record in case["Media"][1:]] == ["seen", tags]


def test_other_evidence_gets_a_new_document_without_categories_or_positions(tmp_path):
    output = cases.run_exporter(cases.write_reviewed_report(tmp_path), "vics")
    (case,) = json.loads(output)["value"]
    assert (case["CaseNumber"], case["TotalMediaFiles"]) == ("27/0113", 7)
    bed, _, _, chain, video, deleted, cat = case["Media"]
    assert bed["MD5"] == cases.compute_hashes("DCIM/bed.jpg").md5.upper()
    assert bed["Tags"] == "Roomtrace-strong-lead,Roomtrace-group-possible-lead,Roomtrace-examiner-confirmed"
    expected = {"Roomtrace Lead": "strong", "Roomtrace Hotel": "Inn 1 (hotel 1)", "Roomtrace Score": "0.900"}
    assert get_properties(bed).items() >= expected.items()
    assert get_properties(chain) == {
        "Roomtrace Exhibit": "4; 8",
        "Roomtrace Lead": "possible",
        "Roomtrace Chain": "Sleepwell",
    }
    assert [file["FileName"] for file in chain["MediaFiles"]] == ["chain.jpg", "copy of chain.jpg"]
    assert "Rejected by Examiner Two" in video["Comments"]
    assert (deleted["MediaFiles"][0]["Deleted"], get_properties(deleted)["Roomtrace Lead"]) == (True, "none")
    assert cat.keys().isdisjoint({"Comments", "Tags", "MediaMetadata"})
    assert {record["Category"] for record in case["Media"]} == {None}
    assert b"Exifs" not in output
