"""Containers through `match` and `verify --evidence`."""

import hashlib
import random
import re
import shutil
from itertools import product

import pytest

from roomtrace import Report, Settings, match, verify
from roomtrace.custody import export
from roomtrace.execution.process_worker import ProcessWorker
from roomtrace.execution.worker_pool import compute_timeout
from tests.plugins.sources.builders import (
    MIB,
    build_tar,
    build_ufdr_report,
    build_zip,
    build_zip_bomb,
    create_e01,
    create_exfat,
    create_ext,
    create_fat,
    create_ntfs,
    create_partitioned_disk,
    make_noise,
    write_file,
)


def compute_md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.fixture(scope="module")
def rooms(evidence):
    return [(evidence / "DCIM" / f"{name}.jpg").read_bytes() for name in ("h01-a", "h02", "h03")]


@pytest.fixture(scope="module")
def evidence_directory(disk_tools, rooms, tmp_path_factory):
    directory, work_directory = tmp_path_factory.mktemp("seized"), tmp_path_factory.mktemp("bench")
    files = {
        "DCIM/kept.jpg": rooms[0],
        "DCIM/gone photo.jpg": rooms[1],
        "gone archive.zip": build_zip({"in.jpg": rooms[2]}),
    }
    card = create_fat(work_directory / "card.dd", files, ["DCIM/gone photo.jpg", "gone archive.zip"])
    shutil.move(
        create_e01(create_partitioned_disk(work_directory / "laptop.dd", "dos", [card.read_bytes()])), directory
    )
    tagged = build_ufdr_report(
        ("/sdcard/DCIM/a.jpg", "Deleted", r"files\Image\a.jpg", compute_md5(rooms[0])),
        ("/sdcard/DCIM/b.jpg", "Intact", r"files\Image\b.jpg", compute_md5(b"other")),
    )
    phone = {"report.xml": tagged, "files/Image/a.jpg": rooms[0], "files/Image/b.jpg": rooms[1]}
    write_file(directory / "phone.ufdr", build_zip(phone))
    write_file(directory / "backup.tgz", build_tar({"inner.zip": build_zip({"deep/room.jpg": rooms[2]})}, "gz"))
    write_file(directory / "bomb.zip", build_zip_bomb(3000))
    write_file(
        directory / "cut.zip",
        build_zip({"first.jpg": rooms[0], "second.jpg": rooms[1]})[: len(rooms[0]) + len(rooms[1]) // 2],
    )
    return directory


@pytest.fixture(scope="module")
def case(cli, evidence_directory, colour_index, tmp_path_factory):
    out = tmp_path_factory.mktemp("containers") / "case"
    cli("match", evidence_directory, "--index", colour_index, "--out", out, "--jobs", 1)
    return out


@pytest.fixture(scope="module")
def items(case):
    with Report(case) as report:
        return {item.path: item for item in report}


def test_every_file_at_every_depth_is_an_item(items):
    assert {path: item.status for path, item in items.items() if item.status != "room"} == {
        "backup.tgz": "skipped",
        "backup.tgz/inner.zip": "skipped",
        "bomb.zip": "skipped",
        "bomb.zip/0": "failed",
        "cut.zip": "failed",
        "laptop.E01": "skipped",
        "laptop.E01/partition1/gone archive.zip": "skipped",
        "phone.ufdr": "skipped",
        "phone.ufdr/report.xml": "skipped",
    }
    assert "decompression bomb" in items["bomb.zip/0"].reason
    assert items["cut.zip/second.jpg"].partial and "could be read" in items["cut.zip/second.jpg"].warnings[0]


@pytest.mark.parametrize(
    ("path", "loose", "formats"),
    [
        ("backup.tgz/inner.zip/deep/room.jpg", "h03", ["tar.gz", "zip"]),
        ("cut.zip/first.jpg", "h01-a", ["zip"]),
        ("laptop.E01/partition1/DCIM/kept.jpg", "h01-a", ["e01"]),
        ("laptop.E01/partition1/DCIM/gone photo.jpg", "h02", ["e01"]),
        ("laptop.E01/partition1/gone archive.zip/in.jpg", "h03", ["e01", "zip"]),
        ("phone.ufdr/files/Image/a.jpg", "h01-a", ["ufdr"]),
    ],
)
def test_a_member_has_the_findings_of_the_loose_file_and_its_containers(items, report_dir, path, loose, formats):
    with Report(report_dir) as report:
        [loose_item] = [item for item in report if item.path == f"DCIM/{loose}.jpg"]
    item = items[path]
    assert (item.hashes, item.candidates) == (loose_item.hashes, loose_item.candidates)
    assert [(step.format, step.hashes) for step in item.containers] == [
        (format, items[step.path].hashes) for format, step in zip(formats, item.containers, strict=True)
    ]


def test_what_is_deleted_says_so_also_inside_a_deleted_archive(items):
    assert sorted(path for path, item in items.items() if item.origin.deleted) == [
        "laptop.E01/partition1/DCIM/gone photo.jpg",
        "laptop.E01/partition1/gone archive.zip",
        "laptop.E01/partition1/gone archive.zip/in.jpg",
        "phone.ufdr/files/Image/a.jpg",
    ]


def test_a_ufdr_gives_paths_on_the_phone_and_its_md5s_are_checked(items, case):
    intact, altered = (items[f"phone.ufdr/files/Image/{name}.jpg"] for name in "ab")
    assert (intact.origin.device_path, intact.warnings) == ("/sdcard/DCIM/a.jpg", ())
    assert altered.warnings == (f"its MD5 differs from the one that its container records, {compute_md5(b'other')}",)
    with Report(case) as report:
        assert "container records: 1." in " ".join(report.head.summary.cautions)
        assert "Unallocated space" in " ".join(report.head.summary.not_searched)


def test_verify_checks_the_acquisition_hash_and_names_the_member_that_changed(
    cli, case, evidence_directory, rooms, tmp_path
):
    moved = shutil.copytree(evidence_directory, tmp_path / "moved")
    assert "laptop.E01 still has its acquisition MD5" in cli("verify", case, "--evidence", moved).stdout
    write_file(moved / "backup.tgz", build_tar({"inner.zip": build_zip({"deep/room.jpg": rooms[0]})}, "gz"))
    image = bytearray((moved / "laptop.E01").read_bytes())
    image[len(image) // 2] ^= 1
    write_file(moved / "laptop.E01", image)
    faults = " ".join(verify(case, evidence=[moved]).faults)
    assert "Evidence changed: backup.tgz/inner.zip/deep/room.jpg" in faults
    assert "the data in laptop.E01 does not have its acquisition MD5" in faults


def test_the_timeout_for_listing_an_image_follows_from_its_medium_not_its_compressed_file(
    disk_tools, tmp_path, monkeypatch
):
    timeouts = {}

    def record_call(worker, function, *arguments, timeout_seconds, call_function=ProcessWorker.call_function):
        timeouts[function.__name__] = timeout_seconds
        return call_function(worker, function, *arguments, timeout_seconds=timeout_seconds)

    monkeypatch.setattr(ProcessWorker, "call_function", record_call)
    image = create_e01(create_fat(tmp_path / "card.dd", {"note.txt": b"hello"}))
    with match([image], tmp_path / "out", Settings(method="colour"), jobs=1) as report:
        assert [item.path for item in report] == ["card.E01", "card.E01/note.txt"]
    assert timeouts["list_entry"] == compute_timeout(image.stat().st_size + 8 * MIB)


def test_a_page_gives_the_acquisition_hash_beside_the_picture(case, items, tmp_path):
    page = export(shutil.copytree(case, tmp_path / "case"), "html").path.read_text("utf-8")
    assert f"Acquisition MD5 {items['laptop.E01/partition1/DCIM/kept.jpg'].containers[0].stored_hashes['md5']}" in page


def test_cut_and_bit_flipped_images_are_all_accounted_for_without_a_crash(disk_tools, tmp_path):
    files, generator = {"kept.txt": make_noise(9000), "gone.txt": make_noise(20_000, 1)}, random.Random(0)
    images = [
        make(tmp_path / f"{make.__name__}.dd", files, ["gone.txt"])
        for make in (create_fat, create_exfat, create_ntfs, create_ext)
    ]
    for image, flips in product([*images, create_e01(images[0])], (0, 10, 300)):
        data = bytearray(image.read_bytes())
        used = [offset for offset in range(0, len(data) - 16, 16) if data[offset : offset + 16].strip(b"\0\xff")]
        for offset in generator.choices(used, k=flips):
            data[offset + generator.randrange(16)] ^= 1 << generator.randrange(8)
        write_file(tmp_path / "damaged" / f"{flips}{image.name}", data if flips else data[: generator.choice(used)])
    with match([tmp_path / "damaged"], tmp_path / "out", Settings(method="colour"), jobs=1) as report:
        assert sum(bool(item.hashes) for item in report if not item.containers) == 15
        assert [item.reason for item in report if re.search("crashed|did not end|Error", item.reason)] == []


def test_an_image_with_no_files_still_gives_its_acquisition_hash(disk_tools, tmp_path):
    raw = write_file(tmp_path / "locked.dd", b"LUKS\xba\xbe".ljust(1 << 20, b"\0"))
    with match([create_e01(raw)], tmp_path / "out", Settings(method="colour"), jobs=1) as report:
        [item] = report
    assert "encrypted with LUKS" in item.reason
    assert item.notes == (f"acquisition MD5: {compute_md5(raw.read_bytes())}",)
