"""Reading files by object id from a real case database."""

import pickle
import random
import subprocess

import pytest

from roomtrace import Unreadable
from roomtrace_integrations.autopsy.case_reader import find_case
from tests.integrations.pictures import NON_ASCII_NAME, write_rooms


def read_file(autopsy, name, *search_paths):
    [file] = autopsy.execute_query("SELECT obj_id FROM tsk_files WHERE name = ?", name)
    case = pickle.loads(pickle.dumps(find_case(autopsy.case_directory, search_paths)))
    with case.open(str(file["obj_id"])) as stream:
        content = stream.read()
        stream.seek(len(content) // 3)
        assert stream.read(5000) == content[len(content) // 3 :][:5000]
    return content


@pytest.mark.usefixtures("disk_source")
def test_allocated_deleted_carved_and_derived_files_are_read_from_a_moved_image(autopsy, disk_pictures, tmp_path):
    names = [NON_ASCII_NAME, "Deleted.jpg", "carved.jpg", "unzipped.bmp"]
    expected = [(disk_pictures / name).read_bytes() for name in names]
    assert [read_file(autopsy, name) for name in names] == expected

    moved_directory = (tmp_path / "images").rename(tmp_path / "moved")
    with pytest.raises(Unreadable, match=r"the directory that now holds phone\.E01 as a second --evidence"):
        read_file(autopsy, "carved.jpg")
    for search_path in moved_directory, moved_directory / "phone.E01":
        assert [read_file(autopsy, name, search_path) for name in names] == expected


def test_resident_file_and_alternate_stream_are_read_from_an_ntfs_partition(autopsy, need, tmp_path):
    volume, contents = (
        tmp_path / "volume",
        {"small.txt": b"resident", "small.txt:room": random.Random(0).randbytes(9000)},
    )
    volume.write_bytes(bytes(3 << 20))
    subprocess.run([need("mkntfs"), "-FQq", volume], check=True, capture_output=True)
    for name, content in contents.items():
        (tmp_path / "content").write_bytes(content)
        options = ["-N", "room"] if ":" in name else []
        subprocess.run([need("ntfscp"), *options, volume, tmp_path / "content", "small.txt"], check=True)
    # An MBR with one NTFS partition, from sector 2,048.
    partition = bytes([0, 0, 0, 0, 7, 0, 0, 0]) + (2048).to_bytes(4, "little") + (3 << 11).to_bytes(4, "little")
    boot_sector = (bytes(446) + partition).ljust(510, b"\0") + b"\x55\xaa"
    (tmp_path / "disk.img").write_bytes(boot_sector.ljust(1 << 20, b"\0") + volume.read_bytes())
    source = autopsy.add_image(tmp_path / "disk.img")
    assert {name: read_file(autopsy, name) for name in contents} == contents
    # Autopsy's scheduler never passes streams such as $BadClus:$Bad, which must not make a run partial.
    [message] = autopsy.run_ingest(source, file_filter="NOT (name LIKE '$%:%' AND meta_addr < 32)")["inbox"]
    assert message["subject"].startswith("Examined disk.img: ")

    (tmp_path / "disk.img").write_bytes(boot_sector.ljust(4 << 20, b"\0"))
    with pytest.raises(Unreadable, match=r"does not read APFS, LVM or BitLocker volumes\. In Autopsy, use Extract"):
        read_file(autopsy, "small.txt")


def test_carved_file_is_read_across_segments_without_a_file_system(autopsy, tmp_path):
    content, segments = random.Random(0).randbytes(4096), [tmp_path / "dump.001", tmp_path / "dump.002"]
    segments[0].write_bytes(content[:2048])
    segments[1].write_bytes(content[2048:])
    [source] = autopsy.call_method("addUnallocatedImage", paths=segments)["result"]
    autopsy.call_method("addCarvedFile", source=source, name="carved", ranges=[(1024, 2048), (0, 100)])
    assert read_file(autopsy, "carved") == content[1024:3072] + content[:100]


def test_local_file_is_found_after_it_moved_from_a_windows_path(autopsy, tmp_path):
    (tmp_path / "copy" / "DCIM").mkdir(parents=True)
    [path] = write_rooms(tmp_path / "copy" / "DCIM", "a.jpg")
    (tmp_path / "copy" / "a.jpg").write_text("another file of that name")
    autopsy.add_local_files("Files", [path])
    assert read_file(autopsy, "a.jpg") == path.read_bytes()
    autopsy.execute_query("UPDATE tsk_files_path SET path = ?", r"E:\Phone\DCIM\a.jpg")
    assert read_file(autopsy, "a.jpg", tmp_path / "copy") == path.read_bytes()


@pytest.mark.parametrize(
    ("filename", "expected"),
    [("Case 17.aut", "multi-user case.*use Extract File"), ("autopsy.db", "cannot be read as a case database")],
)
def test_unreadable_case_gives_the_cause(tmp_path, filename, expected):
    assert find_case(tmp_path, []) is None
    (tmp_path / filename).write_text("not a database")
    for path in tmp_path, tmp_path / filename:
        with pytest.raises(Unreadable, match=expected):
            find_case(path, []).open("1")


def test_unknown_object_id_gives_the_cause(autopsy):
    with pytest.raises(Unreadable, match="has no file with object id 999"):
        find_case(autopsy.case_directory, []).open("999")
