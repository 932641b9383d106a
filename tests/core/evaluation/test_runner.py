import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageOps

import roomtrace
from roomtrace import Calibration, Query, RoomtraceError, Settings
from roomtrace.demo.dataset import draw_receipt
from roomtrace.demo.rooms import draw_room
from roomtrace.evaluation import Plan, evaluate
from roomtrace.index.update import commit_tuning


def test_held_out_queries_rank_as_match_ranks_them(cli, colour_index, evidence, report_dir, tmp_path, read_csv):
    truth = {"h01-a": "h01", "h01-b.jpg": "h05", "DCIM\\h02.jpg": "h02", "absent": "h99", "damaged": "h03"}
    (tmp_path / "truth.csv").write_text("Image;Hotel ID\n" + "".join(f"{q};{hotel}\n" for q, hotel in truth.items()))
    options = "--index", colour_index, "--queries", evidence, "--truth", tmp_path / "truth.csv", "--jobs", 2
    stdout = cli("evaluate", *options, "--out", output_directory := tmp_path / "out").stdout
    assert "never overwritten" in cli("evaluate", *options, "--out", output_directory, status=2).stderr

    rows = {row["query"]: row for row in read_csv(output_directory / "queries.csv")}
    with roomtrace.Report(report_dir) as report:
        items = {item.path: item for item in report}
    for name in "DCIM/h01-a.jpg", "DCIM/h01-b.jpg", "DCIM/h02.jpg":
        assert (rows[name]["first_hotel"], rows[name]["lead"]) == (items[name].candidates[0].hotel_id, items[name].lead)
    assert rows["DCIM/absent.jpg"]["absent_lead"] == items["DCIM/absent.jpg"].lead
    assert rows["damaged.jpg"]["not_ranked"] == items["damaged.jpg"].reason
    metrics = json.loads((output_directory / "evaluation.json").read_text())["galleries"]["gallery"]
    assert (metrics["queries"], metrics["absent_queries"], metrics["not_ranked"]) == (4, 1, 1)
    assert metrics["hotel_top_k"]["1"] == {"value": 0.5, "low": 0.150039, "high": 0.849961, "queries": 4}
    assert "50.0% (15.0 to 85.0)" in stdout
    assert Image.open(output_directory / "top-k.png").format == "PNG"


@pytest.mark.parametrize("method", ["colour", "paper"])
def test_leave_one_out_excludes_copies_of_the_query(method, tmp_path, read_csv):
    """Each hotel holds two unrelated rooms, three times each. Only a copy could put it first."""
    for hotel in range(5):
        (directory := tmp_path / "gallery" / f"={hotel}").mkdir(parents=True)
        for room_id in hotel, (hotel + 1) % 5:
            room = draw_room(room_id, (0, 0, 3, 3, 3)[room_id])
            room.save(directory / f"{room_id}.png")
            ImageOps.mirror(room).resize((300, 225)).save(directory / f"{room_id}-mirrored.jpg", quality=40)
            room.crop((20, 15, 420, 315)).save(directory / f"{room_id}-cropped.jpg")
    plan = Plan(tmp_path / "gallery", Settings(method=method, query=Query(rank_all=True)), sample=10)
    result = evaluate(plan, tmp_path / "out", jobs=1)
    assert result.galleries["gallery"].hotel_top_k[1].value == 0
    rows = read_csv(tmp_path / "out" / "queries.csv")
    assert [row["copies"] for row in rows] == ["3"] * 10
    assert all(row["hotel_id"].startswith("'=") for row in rows)


def test_false_leads_are_counted_with_the_true_hotel_removed(gallery, tmp_path):
    """With its own hotel removed, a room gets a lead to an identically furnished one."""
    shutil.copytree(gallery, tmp_path / "gallery")
    for directory, view in (("gallery/twin", 5), ("queries/h01", 3)):
        (tmp_path / directory).mkdir(parents=True)
        draw_room(1, view).save(tmp_path / directory / "a.jpg")
    index = roomtrace.build_index(tmp_path / "gallery", tmp_path / "index", method="colour", jobs=1)
    commit_tuning(index, None, Calibration("", {}, 100, strong=1.0, possible=1.0), {})
    strong = (
        evaluate(Plan(settings=Settings(str(index.path)), queries=tmp_path / "queries"))
        .galleries["gallery"]
        .leads["strong"]
    )
    assert (strong.false.value, strong.right.value, strong.wrong.value) == (1, 0, 0)


@pytest.mark.parametrize("method", ["colour", "paper"])
def test_a_cleaned_gallery_and_an_uncleaned_one_answer_the_same_queries(method, gallery, tmp_path):
    for hotel in "h01", "h02", "h03":
        shutil.copytree(gallery / hotel, tmp_path / hotel)
        draw_receipt().save(tmp_path / hotel / "receipt.png")
    result = evaluate(Plan(tmp_path, Settings(method=method), compare_cleaning=True), jobs=1).galleries
    assert {name: metrics.photographs for name, metrics in result.items()} == {"cleaned": 9, "uncleaned": 12}
    assert result["cleaned"].queries == result["uncleaned"].queries > 0


def test_damage_is_seeded_and_a_moved_gallery_can_be_named(gallery, tmp_path):
    for hotel in "h01", "h02", "h03":
        shutil.copytree(gallery / hotel, tmp_path / "here" / hotel)
    index = roomtrace.build_index(tmp_path / "here", tmp_path / "index", method="colour", keep_all=True, jobs=1)
    settings = Settings(str(index.path), query=Query(rank_all=True))
    (tmp_path / "here").rename(tmp_path / "there")
    with pytest.raises(RoomtraceError, match="where the gallery is now"):
        evaluate(Plan(settings=settings))
    for name, damage, jobs in ("a", "redacted", 1), ("b", "redacted", 2), ("c", None, 1):
        evaluate(Plan(tmp_path / "there", settings, damage=damage), tmp_path / name, jobs=jobs)
    a, b, c = ((tmp_path / name / "queries.csv").read_bytes() for name in "abc")
    assert a == b != c


def test_a_hotel_beyond_the_first_hundred_is_still_ranked(tmp_path):
    for grey in range(120):
        (tmp_path / "gallery" / f"{grey:03}").mkdir(parents=True)
        Image.new("L", (8, 8), grey).save(tmp_path / "gallery" / f"{grey:03}" / "a.png")
    (tmp_path / "queries" / "109").mkdir(parents=True)
    Image.fromarray(np.zeros((9, 9), np.uint8)).save(tmp_path / "queries" / "109" / "black.png")
    plan = Plan(tmp_path / "gallery", Settings(method="paper", options={"colours": 1}), queries=tmp_path / "queries")
    metrics = evaluate(plan, jobs=1).galleries["gallery"]
    assert (metrics.hotel_top_k[100].value, metrics.hotels_for_95_recall, metrics.leads) == (0, 110, {})


def test_invalid_plans_raise_errors_that_name_the_cure(gallery, colour_index, evidence, tmp_path):
    indexed = Settings(str(colour_index))
    (truth := tmp_path / "truth.csv").write_text("query,hotel_id\nh02,h02\nlost,h03\n")
    (unknown_ids := tmp_path / "strangers.csv").write_text("query,hotel_id\nh02,2\n")
    (conflicting := tmp_path / "twice.csv").write_text("query,hotel_id\nh02,h02\nh02,h03\n")
    (notes := tmp_path / "notes.csv").write_text("query,hotel_id\nnote,h02\n")
    for plan, message in [
        (Plan(settings=indexed, queries=evidence, truth=notes), "No query could be examined"),
        (Plan(), "Give a GALLERY"),
        (Plan(colour_index), "Put --index before it"),
        (Plan(gallery, truth=truth), "need --queries"),
        (Plan(gallery, sample=0), "sample=0 is invalid"),
        (Plan(gallery, damage="fire"), "one of phone, redacted"),
        (Plan(gallery, indexed, compare_cleaning=True), "leave out --index"),
        (Plan(settings=indexed, queries=evidence / "DCIM"), "--truth"),
        (Plan(settings=indexed, queries=evidence, truth=truth), "1 are not in .* such as lost"),
        (Plan(settings=indexed, queries=evidence, truth=conflicting), "row 3: h02 has another hotel"),
        (Plan(settings=indexed, queries=evidence, truth=unknown_ids), "under the same ids"),
    ]:
        with pytest.raises(RoomtraceError, match=message):
            evaluate(plan, jobs=1)
    with pytest.raises(RoomtraceError, match="only read"):
        evaluate(Plan(gallery), gallery / "figures")


def test_truth_file_is_decoded_as_encoding_says(colour_index, tmp_path):
    draw_room(2, 3).save(tmp_path / "čiurlionis.jpg")
    (truth := tmp_path / "truth.csv").write_bytes("query,hotel_id\nčiurlionis,h02\n".encode("cp1257"))
    plan = Plan(settings=Settings(str(colour_index)), queries=tmp_path, truth=truth)
    with pytest.raises(RoomtraceError, match="--encoding"):
        evaluate(plan, jobs=1)
    assert evaluate(replace(plan, encoding="cp1257"), jobs=1).galleries["gallery"].hotel_top_k[1].value == 1


def test_copies_are_detected_in_a_moved_gallery_without_thumbnails(tmp_path):
    for hotel in 1, 2:
        (directory := tmp_path / "here" / str(hotel)).mkdir(parents=True)
        draw_room(hotel, 0).save(directory / "a.png")
        draw_room(hotel, 0).save(directory / "copy.jpg")
        draw_room(hotel + 10, 3).save(directory / "other.png")
    index = roomtrace.build_index(tmp_path / "here", tmp_path / "index", method="paper", jobs=1)
    (tmp_path / "here").rename(tmp_path / "there")
    metrics = evaluate(Plan(tmp_path / "there", Settings(str(index.path))), jobs=1).galleries["gallery"]
    assert metrics.copies_held_out == 2 * (2 + 2 + 1)
