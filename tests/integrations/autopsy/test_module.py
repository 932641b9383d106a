"""The installed ingest module under real Jython, on a real case database, against the real worker."""

import re
from collections import Counter
from importlib import metadata

import pillow_heif
import pytest

from roomtrace.demo.rooms import draw_room
from tests.integrations.pictures import NON_ASCII_NAME, read_report, write_advert, write_rooms

NOTICE = "A rank is a lead, not an identification."


def test_autopsy_loads_every_module(host):
    assert host.load_modules() == ["Roomtrace", metadata.version("roomtrace"), ["Roomtrace", "Roomtrace Review"], True]


def test_disk_image_results_equal_match_and_are_posted_once(
    autopsy, disk_source, disk_pictures, calibrated_index, cli, tmp_path
):
    calls = autopsy.run_ingest(disk_source)
    cli("match", disk_pictures, "--index", calibrated_index, "--top", 5, "--jobs", 1, "--out", tmp_path / "match")

    [directory] = autopsy.list_report_directories(disk_source)
    report, expected = read_report(directory), read_report(tmp_path / "match")
    items, index_digest = report["items"], report["index"]["digest"]
    assert report["summary"]["files"] == 9
    assert items.keys() == expected["items"].keys()
    for name, item in items.items():
        assert item | {"path": "", "origin": ""} == expected["items"][name] | {"path": "", "origin": ""}
    assert report["groups"] == expected["groups"]
    assert report["summary"]["cautions"] == expected["summary"]["cautions"]
    assert (report["case"]["number"], report["case"]["examiner"]) == ("2027-014", "Examiner 1")
    assert "Files that a hash set knows to be harmless: 1." in report["summary"]["not_searched"]
    slack_count = len(autopsy.execute_query("SELECT 1 FROM tsk_files WHERE name LIKE '%-slack'"))
    assert f"Slack space: {slack_count}." in report["summary"]["not_searched"]
    assert [name for name, item in items.items() if item["origin"]["deleted"]] == ["carved.jpg", "deleted.jpg"]
    [file] = autopsy.execute_query("SELECT obj_id FROM tsk_files WHERE name = ?", NON_ASCII_NAME)
    assert items[NON_ASCII_NAME]["origin"]["host_id"] == str(file["obj_id"])
    assert items[NON_ASCII_NAME]["origin"]["device_path"] == f"/img_phone.E01/DCIM/{NON_ASCII_NAME}"

    columns = ("Rank", "Hotel ID", "Match Score", "justification", "Lead", "Palette", "SHA-256", "Index Digest")
    rows = sorted((row["file"].lower(), *map(row.get, columns)) for row in autopsy.list_results("ROOMTRACE_ROOM"))
    assert len(rows) >= 25
    assert rows == sorted(
        (
            name,
            *map(hotel.get, ("rank", "hotel_id", "score")),
            f"{hotel['name']} (ID {hotel['hotel_id']}), {hotel['chain']}. {NOTICE}",
            item["lead"] + " (chain)" * bool(item["lead_chain"]) if hotel["rank"] == 1 else "none",
            " ".join(swatch["hex"] for swatch in item["palette"]),
            item["hashes"]["sha256"],
            index_digest,
        )
        for name, item in items.items()
        for hotel in item["candidates"]
    )
    strong_names = {name for name, item in items.items() if item["lead"] == "strong"}
    interesting_items = {row["file"].lower(): row for row in autopsy.list_results("TSK_INTERESTING_ITEM")}
    assert interesting_items.keys() == strong_names
    assert interesting_items["same-a.jpg"]["Set Name"] == "Roomtrace Strong Leads"
    assert interesting_items["same-a.jpg"]["conclusion"] == "Strong lead to Hotel 1"
    query = "SELECT name FROM tsk_aggregate_score JOIN tsk_files USING (obj_id) WHERE significance > 0"
    assert {row["name"].lower() for row in autopsy.execute_query(query)} == strong_names
    groups = {row["file"].lower(): row["Group"] for row in autopsy.list_results("ROOMTRACE_GROUP")}
    assert groups == {name: f"{item['group']} of {directory.name}" for name, item in items.items() if item["group"]}
    assert groups["same-a.jpg"] == groups["same-b.jpg"]
    [failure] = autopsy.list_results("ROOMTRACE_FAILURE")
    assert (failure["file"], failure["Reason"]) == ("damaged.jpg", items["damaged.jpg"]["reason"])
    query = "SELECT type_name FROM blackboard_artifacts JOIN blackboard_artifact_types USING (artifact_type_id)"
    artifacts = autopsy.execute_query(query)
    assert not [row for row in artifacts if "GPS" in row["type_name"]]
    assert len(calls["posted"]) == len(artifacts)
    assert autopsy.list_tags() == []

    [message] = calls["inbox"]
    assert message["type"] == "WARNING"
    counts = f"9 files, {len(rows) // 5} rooms, {len(strong_names)} strong"
    assert message["subject"].startswith(f"Examined phone.E01: {counts}")
    assert message["subject"].endswith(" 1 failed")
    assert "Failed: DCIM/damaged.jpg" in message["details"]
    assert "expect 0.0 strong and 0.0 possible leads" in message["details"]
    [log_record] = calls["log"]  # A command-line ingest has no inbox.
    assert log_record.startswith(f"WARNING {message['subject']}\n")
    cli("verify", directory, "--expect", re.search(r"Custody hash: (\w{64})", log_record)[1])
    [registered_report] = autopsy.execute_query("SELECT path FROM reports")
    assert autopsy.case_directory / registered_report["path"] == directory / "report.html"

    assert autopsy.run_ingest(disk_source)["posted"] == []
    assert autopsy.execute_query(query) == artifacts


def test_keyword_search_can_index_no_guessed_name(autopsy, write_settings, gallery, cli, tmp_path):
    """Keyword Search indexes the attributes of a result, and nothing else."""
    (tmp_path / "gallery").mkdir()
    for directory_name, hotel_id in ("h00", "Seaview Inn"), ("h01", "h01"):
        (gallery / directory_name).copy(tmp_path / "gallery" / hotel_id)
    (tmp_path / "hotels.csv").write_text("hotel_id,hotel_name,chain_name\nh01,Seaview Lodge,Seaview Group\n")
    index_options = ("--index", tmp_path / "index", "--method", "colour", "--hotels", tmp_path / "hotels.csv")
    cli("index", "build", tmp_path / "gallery", *index_options, "--keep-all", "--jobs", 1)
    source = autopsy.add_local_files("Files", write_rooms(tmp_path, "0.jpg", "1.jpg"))
    autopsy.run_ingest(source)
    write_settings(index=tmp_path / "index")
    autopsy.run_ingest(source)

    texts = [row["value_text"] or "" for row in autopsy.execute_query("SELECT value_text FROM blackboard_attributes")]
    assert [text for text in texts if re.search("Seaview|Hotel|Chain", text)] == []
    justifications = {row["justification"] for row in autopsy.list_results("ROOMTRACE_ROOM")}
    assert {f"hotel Seaview Inn. {NOTICE}", f"Seaview Lodge (ID h01), Seaview Group. {NOTICE}"} <= justifications


def test_start_up_failure_of_another_module_leaves_no_report(autopsy, tmp_path):
    source = autopsy.add_local_files("Files", write_rooms(tmp_path, "1.jpg"))
    [message] = autopsy.run_ingest(source, fail_start_up=True)["inbox"]
    assert not (autopsy.case_directory / "ModuleOutput").exists()
    assert autopsy.execute_query("SELECT path FROM reports") == []
    assert message["subject"] == "Roomtrace received no file of Files, and wrote no report"


def test_filtered_run_claims_only_part_of_the_source(autopsy, tmp_path):
    source = autopsy.add_local_files("Files", write_rooms(tmp_path, "a.jpg", "b.png", "c.png"))
    [message] = autopsy.run_ingest(source, file_filter="name LIKE '%.jpg'")["inbox"]
    summary = read_report(*autopsy.list_report_directories(source))["summary"]
    assert (message["type"], message["subject"].partition(":")[0]) == ("WARNING", "Examined part of Files")
    assert "This report covers only part of Files: Autopsy passed 1 of its 3 files" in " ".join(summary["cautions"])
    assert "Files of the data source that Autopsy did not pass to Roomtrace: 2." in summary["not_searched"]
    assert autopsy.execute_query("SELECT report_name FROM reports") == [{"report_name": "Roomtrace: part of Files"}]


@pytest.mark.parametrize("file_filter", ["1 = 1", "name LIKE '%.jpg'"])
def test_heic_is_examined_in_place_of_autopsys_jpeg_copy(autopsy, tmp_path, file_filter):
    pillow_heif.from_pillow(draw_room(1, 3)).save(tmp_path / "room.heic", enc_params={"preset": "ultrafast"})
    draw_room(1, 3).save(tmp_path / "converted.jpg")
    source = autopsy.add_local_files("Files", [tmp_path / "room.heic"])
    [heic] = autopsy.execute_query("SELECT obj_id FROM tsk_files WHERE name = 'room.heic'")
    path = f"ModuleOutput/HEIC/{heic['obj_id']}/room.jpg"
    autopsy.call_method(
        "addDerivedFile", parent="room.heic", content=tmp_path / "converted.jpg", path=path, encoding="NONE"
    )
    autopsy.run_ingest(source, file_filter=file_filter)
    report = read_report(*autopsy.list_report_directories(source))
    assert (list(report["items"]), report["groups"]) == (["room.heic"], [])
    expected = "JPEG copies that Autopsy made of HEIC files (the HEIC files were searched): 1."
    assert expected in report["summary"]["not_searched"]


def test_each_segment_has_its_own_rows(autopsy, tmp_path):
    source = autopsy.add_local_files("Files", [write_advert(tmp_path / "advert.png")])
    autopsy.run_ingest(source)
    segments = read_report(*autopsy.list_report_directories(source))["items"]["advert.png"]["segments"]
    rows = autopsy.list_results("ROOMTRACE_ROOM")
    assert len(segments) == 4
    assert [(row["Segment"][:12], row["Rank"], row["Hotel ID"], row["Match Score"]) for row in rows] == [
        (f"Panel {number} of 4", hotel["rank"], hotel["hotel_id"], hotel["score"])
        for number, segment in enumerate(segments, 1)
        for hotel in segment["candidates"]
    ]
    assert [row["Lead"].partition(" ")[0] for row in rows[::5]] == [segment["lead"] for segment in segments]
    strong_labels = [row["Segment"] for row in rows if row["Lead"].startswith("strong")]
    assert [row["Comment"] for row in autopsy.list_results("TSK_INTERESTING_ITEM")] == strong_labels


def test_copy_of_a_gallery_photograph_is_no_interesting_item(autopsy, gallery):
    autopsy.run_ingest(autopsy.add_local_files("Files", [gallery / "h01" / "0.jpg"]))
    row = autopsy.list_results("ROOMTRACE_ROOM")[0]
    assert (row["Lead"], row["conclusion"][:28]) == ("strong (copy)", "Copy of a gallery photograph")
    assert autopsy.list_results("TSK_INTERESTING_ITEM") == []


def test_concurrent_jobs_are_separate_and_each_can_be_exported(autopsy, tmp_path, cli):
    files = write_rooms(tmp_path, "a1.jpg", "a2.jpg", "b1.jpg", "b2.jpg", "b3.jpg")
    first_source, second_source = autopsy.add_local_files("A", files[:2]), autopsy.add_local_files("B <i>", files[2:])
    expected = [["ERROR", "Roomtrace has not finished with these data sources. Run its ingest module first."]]
    assert (
        autopsy.generate_report()["completed"] == autopsy.generate_report("Roomtrace Review")["completed"] == expected
    )

    calls = autopsy.run_ingest(first_source, second_source)
    assert list(read_report(*autopsy.list_report_directories(first_source))["items"]) == ["a1.jpg", "a2.jpg"]
    assert list(read_report(*autopsy.list_report_directories(second_source))["items"]) == ["b1.jpg", "b2.jpg", "b3.jpg"]
    query = "SELECT count(*) AS result_count FROM blackboard_artifacts GROUP BY data_source_obj_id"
    result_counts = [row["result_count"] for row in autopsy.execute_query(query)]
    assert sorted(Counter(calls["posted"]).values()) == sorted(result_counts)

    assert autopsy.generate_report(sources=[second_source])["completed"] == [["COMPLETE", ""]]
    [copy] = (autopsy.case_directory / "Reports" / "Roomtrace").iterdir()
    rows = autopsy.execute_query("SELECT path FROM reports WHERE path LIKE 'Reports/%'")
    expected_paths = [copy / f"report.{suffix}" for suffix in ("csv", "html", "jsonld", "kml", "pdf")]
    assert sorted(autopsy.case_directory / row["path"] for row in rows) == expected_paths
    assert "b3.jpg" in (copy / "report.csv").read_text(encoding="utf-8")
    cli("verify", copy)


def test_worker_crash_fails_one_file(autopsy, write_settings, faulty_python, tmp_path):
    write_settings(python=faulty_python)
    files = write_rooms(tmp_path, "1.jpg", "crash-once.jpg", "2.jpg", "crash-always.jpg", "3.jpg")
    draw_room(0, 3).save(files[-1], quality=70)
    source = autopsy.add_local_files("Files", files)
    [message] = autopsy.run_ingest(source, thread_count=1)["inbox"]

    items = read_report(*autopsy.list_report_directories(source))["items"]
    assert sorted(items) == ["1.jpg", "2.jpg", "3.jpg", "crash-always.jpg", "crash-once.jpg"]
    assert [name for name, item in items.items() if item["status"] == "failed"] == ["crash-always.jpg"]
    assert items["1.jpg"]["group"] == items["3.jpg"]["group"] is not None
    assert len(autopsy.list_results("ROOMTRACE_ROOM")) == sum(len(item["candidates"]) for item in items.values())
    assert "Failed: crash-always.jpg: Roomtrace's worker stopped twice" in message["details"]


def test_cancellation_does_not_wait_for_a_hung_worker(autopsy, write_settings, faulty_python, tmp_path):
    write_settings(python=faulty_python, patience="999999")
    source = autopsy.add_local_files("Files", write_rooms(tmp_path, "hang.jpg", "1.jpg", "2.jpg", "3.jpg"))
    [message] = autopsy.run_ingest(source, thread_count=1, cancel_marker=tmp_path / "fault-marker")["inbox"]
    assert message["subject"].startswith("Cancelled before the end of Files")
    assert read_report(*autopsy.list_report_directories(source))["run"]["cut_short"]


def test_full_disk_stops_the_module_with_one_message(autopsy, write_settings, faulty_python, tmp_path):
    write_settings(python=faulty_python)
    files = write_rooms(tmp_path, "disk-full.jpg", *(f"{number}.jpg" for number in range(8)))
    [message] = autopsy.run_ingest(autopsy.add_local_files("Files", files), thread_count=1)["inbox"]
    assert (message["type"], message["subject"]) == ("ERROR", "Roomtrace stopped, and did not examine all of Files")
    assert "Check the disk's space" in message["details"]


def test_unreadable_file_is_listed_as_failed(autopsy, tmp_path):
    files = write_rooms(tmp_path, "missing <b>.jpg", "present.jpg")
    source = autopsy.add_local_files("Files", files)
    files[0].unlink()
    [message] = autopsy.run_ingest(source)["inbox"]
    items = read_report(*autopsy.list_report_directories(source))["items"]
    assert items["missing <b>.jpg"]["reason"].startswith("the host could not read it: ")
    assert items["present.jpg"]["palette"]
    assert "Failed: missing &lt;b&gt;.jpg" in message["details"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        (None, "roomtrace autopsy install"),
        ({"python": "/no/such/python"}, "set `python` to the Python that Roomtrace is installed in"),
        ({"index": "/no/such/índice"}, "/no/such/índice"),
        ({"candidates": "many"}, "`candidates` must be an integer"),
    ],
)
def test_invalid_settings_give_one_message_and_no_exception(autopsy, write_settings, tmp_path, settings, expected):
    write_settings(**settings or {})
    if settings is None:
        (autopsy.modules_directory / "roomtrace" / "roomtrace.ini").unlink()
    autopsy.call_method("editJobSettings")
    [message] = autopsy.run_ingest(autopsy.add_local_files("Files", write_rooms(tmp_path, "1.jpg", "2.jpg")))["inbox"]
    assert (message["type"], message["subject"]) == ("ERROR", "Roomtrace is not set up, and will examine nothing")
    assert expected in message["details"]


def test_panel_overrides_the_file_only_where_it_differs(autopsy, write_settings, calibrated_index, tmp_path):
    write_settings(index="/old/index")
    [values] = autopsy.call_method("editJobSettings", Candidates=2, Method="colour")["result"]
    assert (values["Index"], values["Method"], values["Candidates"]) == ("/old/index", "(the index's own)", 5)
    write_settings()
    [values] = autopsy.call_method("editJobSettings")["result"]
    assert (values["Index"], values["Method"], values["Candidates"]) == (str(calibrated_index), "colour", 2)

    source = autopsy.add_local_files("Files", write_rooms(tmp_path, "1.jpg"))
    autopsy.run_ingest(source)
    assert [row["Rank"] for row in autopsy.list_results("ROOMTRACE_ROOM")] == [1, 2]

    autopsy.call_method("editJobSettings", Index="")
    autopsy.run_ingest(source)
    unranked_row = autopsy.list_results("ROOMTRACE_ROOM")[-1]
    assert (unranked_row["conclusion"], "Rank" in unranked_row) == ("Shows a room", False)
    assert read_report(autopsy.list_report_directories(source)[-1])["index"] is None
