import shutil
import subprocess
import zipfile
from importlib.util import find_spec

import pytest

from roomtrace import Entry, Run, Settings, match, verify


def match_evidence(output_directory, *evidence):
    match(evidence, output_directory, Settings(method="colour"), jobs=1).close()
    return output_directory


def list_faults(case, *evidence):
    return [fault.partition(" (in ")[0] for fault in verify(case, evidence=evidence).faults]


def test_changed_missing_and_added_files_are_named_wherever_the_evidence_is(case, evidence, tmp_path, flip):
    moved = shutil.copytree(evidence, tmp_path / "élsewhere")
    assert list_faults(case, moved) == []
    flip(moved / "DCIM/h02.jpg")
    (moved / "note.txt").rename(moved / "other.txt")
    assert list_faults(case, moved) == [
        "Evidence changed: DCIM/h02.jpg",
        "Evidence missing: note.txt",
        "Evidence added: other.txt",
    ]


def test_several_sources_are_found_in_any_order_renamed_or_by_their_parent(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for name, text in ("one/a.txt", "1"), ("two/a.txt", "22"), ("single.txt", "333"):
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        (old / name).write_text(text)
    case = match_evidence(tmp_path / "case", old / "one", old / "two", old / "single.txt")
    old.rename(new)
    assert list_faults(case, new) == []
    renamed = [
        (new / name).rename(tmp_path / f"exhibit-{len(name)}-{name[0]}") for name in ("single.txt", "two", "one")
    ]
    assert list_faults(case, *renamed) == []
    assert list_faults(case, renamed[0], renamed[2])[0].startswith(f"Evidence missing: {old / 'two'}.")


def test_the_changed_member_of_an_archive_is_named(tmp_path):
    def write_archive(**members):
        with zipfile.ZipFile(tmp_path / "phone.zip", "w") as archive:
            for name, text in members.items():
                archive.writestr(name, text)
        return tmp_path / "phone.zip"

    case = match_evidence(tmp_path / "case", write_archive(same="1", edited="2", gone="3"))
    assert list_faults(case, write_archive(same="1", edited="X", new="4")) == [
        "Evidence changed: phone.zip",
        "Evidence changed: phone.zip/edited",
        "Evidence missing: phone.zip/gone",
        "Evidence added: phone.zip/new",
    ]


@pytest.mark.parametrize("image", ["disk.E01", "disk.001"])
def test_a_change_in_a_later_segment_of_an_image_is_found(image, tmp_path, need, flip):
    need(find_spec("pyewf"), "the disk extra")
    (tmp_path / "files").mkdir()
    (tmp_path / "files/large.bin").write_bytes(bytes(range(251)) * 8000)
    subprocess.run([need("mke2fs"), "-q", "-d", "files", "disk.img", "3M"], cwd=tmp_path, check=True)
    if image == "disk.E01":
        acquire = [
            need("ewfacquire"),
            "-u",
            "-q",
            "-c",
            "none",
            "-f",
            "encase6",
            "-S",
            "1MiB",
            "-t",
            "disk",
            "disk.img",
        ]
        subprocess.run(acquire, cwd=tmp_path, check=True, capture_output=True)
    else:
        for index in range(3):
            (tmp_path / f"disk.00{index + 1}").write_bytes(
                (tmp_path / "disk.img").read_bytes()[index << 20 :][: 1 << 20]
            )
    case = match_evidence(tmp_path / "case", tmp_path / image)
    result = verify(case, evidence=[tmp_path / image])
    assert result and any("still has its acquisition MD5" in note for note in result.notes) == (image == "disk.E01")
    flip(tmp_path / f"{image[:-1]}2")
    faults_text = " ".join(list_faults(case, tmp_path / image))
    assert "large.bin" in faults_text and ("acquisition" in faults_text) == (image == "disk.E01")


def test_a_file_that_was_never_read_is_never_called_examined(tmp_path):
    (tmp_path / "phone").mkdir()
    (tmp_path / "phone" / "a.txt").write_text("a")
    entries = [
        Entry("a.txt", 1, local=str(tmp_path / "phone" / "a.txt")),
        Entry("locked", 9, failure_reason="it could not be read: Permission denied"),
    ]
    with Run(tmp_path / "case", [str(tmp_path / "phone")], Settings(method="colour"), jobs=1) as run:
        run.add_entries(entries)
        run.finish().close()
    (tmp_path / "phone" / "locked").write_text("replaced")
    result = verify(tmp_path / "case", evidence=[tmp_path / "phone"])
    assert result.faults[0].startswith("Evidence never examined, so there is no hash to compare: locked")
    assert "is what was examined" not in " ".join(result.notes)


def test_only_the_source_that_moved_need_be_named_but_a_path_that_holds_none_fails(tmp_path):
    for name in "phone", "laptop", "card", "unrelated":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.txt").write_text(name)
    case = match_evidence(tmp_path / "case", tmp_path / "phone", tmp_path / "laptop", tmp_path / "card")
    assert list_faults(case, tmp_path / "unrelated")[0].startswith("Evidence missing")
    assert list_faults(case, (tmp_path / "phone").rename(tmp_path / "moved")) == []
