import hashlib
import os
import shutil
import subprocess
import sys
import time

import pytest
from PIL import Image

from roomtrace import (
    Case,
    Entry,
    Hashes,
    Narrowing,
    Position,
    Query,
    Report,
    RoomtraceError,
    Run,
    Settings,
    compute_sha256,
    match,
)


def index_by_path(report):
    return {item.path: item for item in report}


@pytest.fixture
def settings(colour_index):
    return Settings(index=str(colour_index))


def test_every_file_is_an_item(report_dir, evidence):
    items = index_by_path(Report(report_dir))
    assert {path: item.status for path, item in items.items()} == {
        **{f"DCIM/{name}.jpg": "room" for name in ("absent", "h01-a", "h01-b", "h02", "h03")},
        "damaged.jpg": "failed",
        "note.txt": "skipped",
    }
    item, data = items["DCIM/h02.jpg"], (evidence / "DCIM" / "h02.jpg").read_bytes()
    assert item.hashes == Hashes(*(hashlib.new(name, data).hexdigest() for name in ("md5", "sha1", "sha256")))
    assert (item.width, item.height, item.size, item.format) == (448, 336, len(data), "JPEG")
    assert sum(swatch.share for swatch in item.palette) == pytest.approx(1, abs=0.002)
    assert [candidate.rank for candidate in item.candidates] == list(range(1, 11))
    assert (item.candidates[0].hotel_id, item.candidates[0].name) == ("h02", "Hotel 2")


def test_a_report_keeps_the_thumbnails_that_it_cites(report_dir, gallery):
    report = Report(report_dir)
    cited = index_by_path(report)["DCIM/h02.jpg"].candidates[0].references[0].sha256
    assert compute_sha256(gallery / report.head.references[cited].path) == cited
    assert report.read_thumbnail(cited).startswith(b"\xff\xd8")


def test_findings_depend_on_neither_names_nor_jobs(report_dir, evidence, settings, tmp_path):
    (tmp_path / "renamed").mkdir()
    for index, file in enumerate(sorted(evidence.rglob("*.*"), reverse=True)):
        shutil.copy(file, tmp_path / "renamed" / f"{index}.bin")
    renamed_report = match([tmp_path / "renamed"], tmp_path / "out", settings, jobs=1)
    assert renamed_report.head.findings_digest == Report(report_dir).head.findings_digest
    assert renamed_report[-1].warnings == ("its name does not end in .jpg, as its content would suggest",)
    single_report = match([evidence / "DCIM" / "h02.jpg"], tmp_path / "alone", settings)
    assert (single_report[0].path, single_report[0].candidates) == (
        "h02.jpg",
        index_by_path(Report(report_dir))["DCIM/h02.jpg"].candidates,
    )
    assert single_report.head.findings_digest != renamed_report.head.findings_digest


def test_without_an_index_there_are_still_hashes_and_palettes(evidence, tmp_path):
    report = match([evidence / "DCIM"], tmp_path, Settings(method="colour"))
    assert [(bool(item.palette), item.candidates, item.lead) for item in report] == [(True, (), "none")] * 5
    assert report.head.summary.cautions == ("No index was given, so no hotels were ranked.",)


def test_masked_pixels_do_not_count(tmp_path):
    picture = Image.new("RGB", (200, 100), "#204080")
    picture.paste("#ff0000", (0, 0, 100, 100))
    mask = Image.new("1", (400, 200))
    mask.paste(1, (0, 0, 200, 200))
    for directory in "evidence", "masks":
        (tmp_path / directory).mkdir()
    for name in "a", "b", "c":
        picture.save(tmp_path / "evidence" / f"{name}.bmp")
    mask.save(tmp_path / "masks" / "A.PNG")
    mask.rotate(90, expand=True).save(tmp_path / "masks" / "c.bmp.png")
    mask.save(tmp_path / "masks" / "unused.png")
    report = match([tmp_path / "evidence"], tmp_path / "out", Settings(method="paper", masks=str(tmp_path / "masks")))
    masked, plain, sideways = report
    assert (masked.mask_sha256, masked.ignored) == (compute_sha256(tmp_path / "masks" / "A.PNG"), 0.5)
    assert max(swatch.rgb[0] for swatch in masked.palette) < 50 < 250 < max(swatch.rgb[0] for swatch in plain.palette)
    assert sideways.reason == "its mask, 200 by 400, does not have the shape of the upright picture"
    assert report.head.summary.cautions[-1] == "Masks that were not used, because their paths mirror no file's: 1."


def test_together_ranks_all_as_one_and_counts_copies_once(evidence, colour_index, tmp_path):
    Image.open(evidence / "DCIM" / "h01-a.jpg").save(tmp_path / "copy.jpg", quality=85)
    files = [evidence / "DCIM" / "h01-a.jpg", evidence / "DCIM" / "h01-b.jpg", tmp_path / "copy.jpg"]
    report = match(files, tmp_path / "out", Settings(index=str(colour_index), together=True))
    [group] = report.head.groups
    assert (len(group.members), group.views, group.given, group.candidates[0].hotel_id) == (3, 2, True, "h01")
    assert [item.group for item in report] == ["g1"] * 3


@pytest.mark.parametrize(
    ("narrowing", "hotels"),
    [
        (Narrowing(chains=("chain a",)), {"h00", "h04", "h08", "h12", "h16", "h20"}),
        (Narrowing(hotels=("h05", "h07")), {"h05", "h07"}),
        (Narrowing(near=Position(50, 10), within_km=120), {"h09", "h10", "h11"}),
    ],
)
def test_narrowing_the_true_hotel_out_makes_no_lead(evidence, scene_index, tmp_path, narrowing, hotels):
    settings = Settings(index=str(scene_index), query=Query(narrowing=narrowing))
    [item] = match([evidence / "DCIM" / "h02.jpg"], tmp_path, settings)
    assert ({candidate.hotel_id for candidate in item.candidates}, item.lead) == (hotels, "none")


@pytest.mark.skipif(sys.platform != "linux", reason="needs pipes, links and names that are not Unicode")
def test_special_files_are_listed(evidence, tmp_path):
    directory = tmp_path / "case #1"
    directory.mkdir()
    os.mkfifo(directory / "pipe")
    (directory / "loop").symlink_to(directory)
    shutil.copy(evidence / "DCIM" / "h02.jpg", directory / os.fsdecode(b"caf\xe9.jpg"))
    report = match([directory], tmp_path / "out #1", Settings(method="colour"))
    assert [(item.path, item.status) for item in report] == [
        ("caf\\udce9.jpg", "room"),
        ("loop", "skipped"),
        ("pipe", "skipped"),
    ]


def test_a_crash_or_hang_costs_one_file_and_copies_are_analysed_once(cli, plugin, evidence, tmp_path):
    env = plugin("""
        import os, re

        @roomtrace.hookimpl
        def roomtrace_ingest(content):
            if content.head == b"archive":
                os.abort()

        @roomtrace.hookimpl(tryfirst=True)
        def roomtrace_decode(content):
            with open(os.environ["DECODED"], "a") as log:
                print(content.size, file=log)
            if content.head == b"crash":
                os.abort()
            if content.head == b"hang":
                re.match("(a+)+b", "a" * 99)  # It holds the GIL.
            if content.head == b"memory":
                bytearray(1 << 50)
            if content.head == b"divides":
                1 / 0
    """)
    (tmp_path / "case").mkdir()
    for name in "archive", "crash", "hang", "memory", "divides":
        (tmp_path / "case" / name).write_text(name)
    for name in "x.jpg", "y.jpg", "z.jpg":
        shutil.copy(evidence / "DCIM" / "h02.jpg", tmp_path / "case" / name)
    options = "--out", tmp_path / "out", "--method", "colour", "--time-limit", 4
    cli("match", tmp_path / "case", *options, env=env | {"DECODED": str(tmp_path / "log")})
    archive, crash, divides, hang, memory, *copies = Report(tmp_path / "out")
    assert crash.reason.startswith("the process that read it crashed or ran out of memory")
    assert (archive.reason, archive.hashes.md5) == (crash.reason, hashlib.md5(b"archive").hexdigest())
    assert crash.hashes.md5 == hashlib.md5(b"crash").hexdigest()
    assert (divides.reason, memory.reason) == ("ZeroDivisionError: division by zero", "reading it ran out of memory")
    assert hang.reason == "reading it did not end within 4 seconds"
    assert [copy.status for copy in copies] == ["room"] * 3
    assert len((tmp_path / "log").read_text().split()) == 7  # The crash and the hang were retried once.


def test_a_killed_run_resumes_to_the_findings_of_a_clean_one(cli, plugin, gallery, colour_index, tmp_path):
    env = plugin("""
        import os, pathlib, time

        @roomtrace.hookimpl
        def roomtrace_match(finding):
            with open(os.environ["RANKED"], "a") as log:
                print(file=log)
            if os.environ.get("STALL") and len(pathlib.Path(os.environ["RANKED"]).read_text()) > 30:
                time.sleep(5)
    """)
    log = tmp_path / "ranked"
    log.touch()
    env["RANKED"] = str(log)
    arguments = ["match", gallery, "--index", colour_index, "--out", tmp_path / "out"]
    with subprocess.Popen([sys.executable, "-m", "roomtrace", *arguments], env=env | {"STALL": "1"}) as process:
        while len(log.read_text()) <= 30:
            assert process.poll() is None
            time.sleep(0.05)
        process.kill()
    assert not (tmp_path / "out" / "report.json").exists()
    with pytest.raises(RoomtraceError, match="is unfinished"):
        Report(tmp_path / "out")
    assert "other evidence, settings or versions" in cli(*arguments, "--top", 3, env=env, status=2).stderr
    log.write_text("")
    cli(*arguments, env=env)
    assert len(log.read_text()) < 50
    resumed = Report(tmp_path / "out").head
    clean = match([gallery], tmp_path / "clean", Settings(index=str(colour_index))).head
    assert (resumed.findings_digest, resumed.run.resumed, clean.run.resumed) == (clean.findings_digest, 1, 0)


def test_a_plugin_that_changes_a_ranking_is_named(cli, plugin, evidence, colour_index, tmp_path):
    env = plugin("""
        @roomtrace.hookimpl
        def roomtrace_match(finding):
            return finding.candidates[1:]
    """)
    cli("match", evidence / "DCIM" / "h02.jpg", "--index", colour_index, "--out", tmp_path / "out", env=env)
    report = Report(tmp_path / "out")
    [change] = report[0].changes
    assert (change.plugin, change.removed, change.reordered, report[0].lead) == ("trial", ("h02",), False, "none")
    assert [candidate.rank for candidate in report[0].candidates] == list(range(1, 11))
    assert report.head.run.plugins["trial"] == "trial 1.0"


def test_a_run_that_is_cut_short_says_so_and_lists_what_waited(gallery, tmp_path):
    entries = [
        Entry(str(index), file.stat().st_size, local=str(file)) for index, file in enumerate(gallery.rglob("*.jpg"))
    ]
    with Run(tmp_path, ["host"], Settings(method="colour")) as run:
        run.add_entries(entries)
        report = run.finish(cut_short=True)
    assert (len(report), report.head.run.cut_short) == (72, True)
    assert "the run was cut short before it was examined" in {item.reason for item in report}


def test_a_mask_that_fits_two_files_is_refused_until_it_names_one(evidence, tmp_path):
    for phone, picture in ("one", "h02.jpg"), ("other", "h03.jpg"):
        (tmp_path / phone).mkdir()
        shutil.copy(evidence / "DCIM" / picture, tmp_path / phone / "a.jpg")
    (masks := tmp_path / "masks").mkdir()
    Image.new("1", Image.open(tmp_path / "one" / "a.jpg").size).save(masks / "a.png")
    call = [tmp_path / "one", tmp_path / "other"], tmp_path / "out", Settings(method="colour", masks=str(masks))
    with pytest.raises(RoomtraceError, match="fits two different files"):
        match(*call)
    mask = (masks / "a.png").rename(masks / f"{compute_sha256(tmp_path / 'other' / 'a.jpg')}.png")
    assert [item.mask_sha256 for item in match(*call)] == [None, compute_sha256(mask)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"settings": Settings(method="colour", query=Query(top=0))}, "query.top"),
        ({"case": Case(17)}, "number"),
        ({"jobs": -1}, "1 or more"),
    ],
)
def test_an_invalid_value_is_refused_before_any_work(evidence, tmp_path, arguments, message):
    with pytest.raises(RoomtraceError, match=message):
        match([evidence], tmp_path / "out", **{"settings": Settings(method="colour")} | arguments)
    assert not (tmp_path / "out").exists()


def test_the_summary_counts_the_leads_that_a_narrowing_hides(gallery, scene_index, tmp_path):
    settings = Settings(index=str(scene_index), query=Query(narrowing=Narrowing(hotels=("h05", "h07"))))
    summary = match([gallery / "h01" / "0.jpg"], tmp_path / "out", settings).head.summary
    assert summary.cautions == ("Pictures with a lead to another hotel that the narrowing hides: 1.",)
