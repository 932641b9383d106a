import csv
import io
import re

from tests.plugins.exporters import cases


def read_rows(directory):
    return list(csv.DictReader(io.StringIO(cases.run_exporter(directory, "csv").decode("utf-8-sig"), newline="")))


def test_each_file_has_a_row(tmp_path):
    bed, _, _, chain, video, _, gone, _, _, locked = read_rows(cases.write_reviewed_report(tmp_path))
    assert (
        bed.items()
        >= {
            "exhibit": "1",
            "path": "DCIM/bed.jpg",
            "sha256": cases.compute_sha256("DCIM/bed.jpg"),
            "finding": "Strong lead to Inn 1 (hotel 1). This is a lead, not an identification.",
            "hotel_id": "1",
            "hotel_longitude": "-1.0",
            "group": "g1",
            "examiner_decisions": "For group g1: Confirmed by Examiner Two: Inn 1 (hotel 1). Same crack.",
            "run_cut_short": "no",
        }.items()
    )
    assert bed["other_candidates"].startswith("2. Inn 2 (hotel 2), score 0.800 | 3. Inn 3")
    assert chain["finding"].startswith("Possible lead to the chain Sleepwell")
    assert video["examiner_decisions"] == "Rejected by Examiner Two: Inn 5 (hotel 5). The window is on the other side."
    columns = ("partial", "deleted", "containers", "file_longitude")
    assert [gone[column] for column in columns] == ["yes", "yes", "disk.E01", "-6.26"]
    assert (locked["status"], locked["reason"], locked["sha256"]) == ("failed", "permission denied", "")


def test_excel_is_told_the_encoding_even_of_an_empty_report(tmp_path):
    data = cases.run_exporter(cases.write_report(tmp_path, []), "csv")
    assert re.fullmatch(rb"\xef\xbb\xbfexhibit,path,status,[a-z0-9_,]+\r\n", data)


def test_names_come_back_as_they_were(tmp_path):
    names = (*cases.SCRIPTS, 'a "quoted", name', "<script>alert(1)</script>")
    rows = read_rows(cases.write_report_with_names(tmp_path, names))[: len(names)]
    assert [(row["path"], row["hotel_name"], row["make"]) for row in rows] == [(name,) * 3 for name in names]


def test_no_cell_is_a_formula(tmp_path):
    rows = read_rows(cases.write_report_with_names(tmp_path, ["=cmd|' /C calc'!A0", "@SUM(1+1)"]))
    assert rows[0]["path"] == "'=cmd|' /C calc'!A0"
    assert [value for row in rows for value in row.values() if value.startswith(("=", "@"))] == []
