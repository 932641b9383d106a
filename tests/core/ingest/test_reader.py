import sys
from contextlib import suppress

import pytest
from msgspec.structs import replace

from roomtrace import Entry, EvidenceUnavailableError, Reader, ReadFaultError, Report, SystemFaultError, open_path


def test_a_missing_file_is_a_fault_of_the_system(tmp_path):
    with pytest.raises(SystemFaultError, match="vanished"), open_path(tmp_path / "a.jpg"):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file whose reads fail")
def test_a_failed_read_is_raised_even_if_a_parser_swallows_it(tmp_path):
    (tmp_path / "disk.001").write_bytes(b"first segment")
    (tmp_path / "disk.002").symlink_to("/proc/self/mem")  # Reading its first page fails with EIO.
    entry = Entry("disk.001", 13, local=str(tmp_path / "disk.001"))
    with (
        pytest.raises(ReadFaultError, match=r"disk\.002: Input/output error"),
        Reader().open(entry) as content,
        suppress(OSError),
        content.open_sibling("disk.002") as segment,
    ):
        segment.read(1)


def test_an_item_opens_only_with_its_own_bytes_and_only_inside_the_evidence(report_dir, evidence):
    with Report(report_dir) as report, Reader() as reader:
        item = report[0]
        with reader.open_item(item, evidence) as content:
            assert content.read() == (evidence / item.path).read_bytes()
        for path, message in [
            ("note.txt", "has changed"),
            ("missing.jpg", "is not there"),
            (f"../evidence/{item.path}", "is not there"),
            (str(evidence / item.path), "is not there"),
        ]:
            with (
                pytest.raises(EvidenceUnavailableError, match=message),
                reader.open_item(replace(item, path=path), evidence),
            ):
                pass
