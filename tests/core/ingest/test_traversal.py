import errno
import os
import shutil

import pytest

from roomtrace import RoomtraceError, SystemFaultError
from roomtrace.ingest.traversal import walk_evidence


@pytest.fixture
def phone(tmp_path):
    for name in "phone/.hidden", "phone/DCIM/a.jpg", "phone/locked/b.jpg", "single.jpg":
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path / "phone"


@pytest.mark.parametrize(("error_number", "reason_code"), [(errno.EACCES, None), (errno.EIO, "read_fault")])
def test_every_file_is_listed_and_so_is_an_unreadable_directory(phone, monkeypatch, error_number, reason_code):
    def scan_directory(directory, real_scandir=os.scandir):
        if directory.endswith("locked"):
            raise OSError(error_number, "No access")
        return real_scandir(directory)

    monkeypatch.setattr(os, "scandir", scan_directory)
    entries = list(walk_evidence([phone, phone.parent / "single.jpg"]))
    assert sorted((entry.source, entry.path, entry.size, entry.failure_reason) for entry in entries) == [
        (0, ".hidden", 13, None),
        (0, "DCIM/a.jpg", 16, None),
        (0, "locked", 0, "this directory could not be read: No access"),
        (1, "single.jpg", 10, None),
    ]
    assert [entry.reason_code for entry in entries if entry.failure_reason] == [reason_code]


def test_missing_evidence_is_named(tmp_path):
    with pytest.raises(RoomtraceError, match="nowhere does not exist"):
        list(walk_evidence([tmp_path / "nowhere"]))


def test_evidence_that_vanishes_during_the_listing_is_a_fault_of_the_system(phone):
    entries = walk_evidence([phone])
    next(entries)
    shutil.rmtree(phone)
    with pytest.raises(SystemFaultError, match="vanished"):
        list(entries)
