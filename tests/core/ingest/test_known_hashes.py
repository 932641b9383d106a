import hashlib
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace import Hashes, Report, RoomtraceError, verify
from roomtrace.ingest import known_hashes
from roomtrace.ingest.known_hashes import KnownHashes


def compute_hashes(data):
    return Hashes(*(hashlib.new(name, data).hexdigest() for name in ("md5", "sha1", "sha256")))


A, B, C = map(compute_hashes, (b"a", b"b", b"c"))


def load_list(directory, data):
    (directory / "known.txt").write_bytes(data)
    return KnownHashes.from_files([directory / "known.txt"])


@pytest.mark.parametrize(
    "text",
    [
        f"{A.md5}\n{B.md5}\n",
        f"\ufeff{A.sha1.upper()}\r\n{B.sha1.upper()}",
        f"{A.md5}\r{B.sha256}\r",
        f"Known files of the lab\n\nMD5\n# System files\n  {A.md5} \n\n{B.md5}\n,,\n",
        f"{A.sha256}  C:\\a b.jpg\n\\{B.sha256} *b\\nc.jpg\n",
        f'"SHA-1","MD5","FileName"\n"{A.sha1}","{A.md5}","a"\n"{B.sha1}","{C.md5}","{C.md5}"\n',
        f"hash;name\n{A.md5};a\n{B.md5}\tb\n",
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, text):
    known = load_list(tmp_path, text.encode())
    assert [hashes in known for hashes in (A, B, C)] == [True, True, False]
    assert (known.lists[0].hash_count, known.lists[0].sha256) == (2, hashlib.sha256(text.encode()).hexdigest())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{A.md5}\n{B.md5[:-1]}\n".encode(), "no hash in line 2"),
        (f"{A.md5}\n{'g' * 32}\n".encode(), "no hash in line 2"),
        (f"{A.md5}\n".encode("utf-16"), "expected UTF-8"),
        (f'{{"MD5": "{A.md5}"}}\n'.encode() * 60, "no hash in its first 50 lines"),
        (b"", "holds no hash"),
    ],
)
def test_a_malformed_list_is_refused_with_its_line(tmp_path, data, message):
    with pytest.raises(RoomtraceError, match=message) as raised:
        load_list(tmp_path, data)
    assert "known.txt" in str(raised.value)


def test_line_numbers_and_hashes_survive_chunk_boundaries(tmp_path, monkeypatch):
    monkeypatch.setattr(known_hashes, "CHUNK_BYTES", 50)
    files = [compute_hashes(bytes([index])) for index in range(30)]
    text = "".join(f"{hashes.md5}\r\n" for hashes in files)
    known = load_list(tmp_path, text.encode())
    assert all(hashes in known for hashes in files)
    with pytest.raises(RoomtraceError, match="line 31: 'Total'"):
        load_list(tmp_path, f"{text}Total".encode())


@given(st.sets(st.integers(0, 15)), st.integers(0, 15))
def test_digests_with_a_common_prefix_are_told_apart(listed, queried):
    def build_digest(number):
        return bytes([number // 4]) * 8 + bytes([number % 4]) * 8

    known = KnownHashes({16: bytearray(b"".join(map(build_digest, listed)))})
    assert (Hashes(build_digest(queried).hex(), A.sha1, A.sha256) in known) == (queried in listed)


def test_known_files_are_skipped_and_counted_and_a_rerun_needs_no_list(cli, evidence, tmp_path):
    picture = (evidence / "DCIM" / "h02.jpg").read_bytes()
    with zipfile.ZipFile(tmp_path / "phone.zip", "w") as archive:
        archive.writestr("wallpaper.jpg", picture)
        archive.write(evidence / "DCIM" / "h03.jpg", "room.jpg")
    load_list(tmp_path, compute_hashes(picture).sha1.encode())
    arguments = "phone.zip", "--known-hashes", "known.txt", "--method", "colour", "--out", "out", "--jobs", 1
    assert "Files on the list of known hashes: 1." in cli("match", *arguments, cwd=tmp_path).stdout
    with Report(tmp_path / "out") as report:
        assert [(item.status, item.reason_code) for item in report][1:] == [("room", None), ("skipped", "known_hash")]
        assert report[2].hashes == compute_hashes(picture)
        assert (report.head.summary.known_file_count, report.head.known_hashes[0].hash_count) == (1, 1)
    (tmp_path / "known.txt").unlink()
    assert (
        verify(tmp_path / "out", rerun=True, jobs=1).notes[-1] == "The rerun gave the same findings, digit for digit."
    )
