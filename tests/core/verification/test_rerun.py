import json
import shutil

import pytest
from msgspec.structs import replace

from roomtrace import Candidate, Case, Metadata, Report, RoomtraceError, Settings, match, remove_from_index, verify
from roomtrace.custody import record_run
from roomtrace.report.digest import compute_findings_digest
from roomtrace.verification.finding_comparison import compare_findings, is_same_ranking


def build_ranking(**scores):
    return [Candidate(rank, hotel, score) for rank, (hotel, score) in enumerate(scores.items(), 1)]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (build_ranking(a=5.09, b=3.0, c=2.95), True),
        (build_ranking(a=5.0, c=3.0, b=2.95), True),
        (build_ranking(a=5.0, b=3.0, d=2.96), True),
        (build_ranking(a=5.11, b=3.0, c=2.95), False),
        (build_ranking(d=5.0, b=3.0, c=2.95), False),
        (build_ranking(a=5.0, b=3.0), False),
        ([], False),
    ],
)
def test_near_ties_may_swap_and_nothing_else(other, expected):
    assert is_same_ranking(build_ranking(a=5.0, b=3.0, c=2.95), other) == expected


def test_a_rerun_uses_the_cited_revision_of_an_index_that_has_moved(evidence, colour_index, tmp_path, snapshot):
    index, case = shutil.copytree(colour_index, tmp_path / "index"), tmp_path / "case"
    match([evidence], case, Settings(index=str(index)), jobs=1).close()
    remove_from_index(index, hotels=["h01"])
    moved_index, before = index.rename(tmp_path / "moved"), snapshot(case)
    assert "could not be repeated" in verify(case, rerun=True).faults[0]
    result = verify(case, rerun=True, index=moved_index, jobs=1)
    assert result and result.notes[-1] == "The rerun gave the same findings, digit for digit."
    assert snapshot(case) == before


@pytest.mark.parametrize(("factor", "faults"), [(1.01, []), (1.5, ["Rerun: DCIM/h02.jpg differs in candidates."])])
def test_a_rerun_catches_a_score_that_was_forged_with_its_digest_and_log(case, factor, faults):
    path = case / "report.json"
    forged = json.loads(path.read_bytes())
    next(item for item in forged["items"] if item["path"] == "DCIM/h02.jpg")["candidates"][0]["score"] *= factor
    forged["findings_digest"] = compute_findings_digest(forged["items"], forged["groups"])
    path.write_text(json.dumps(forged))
    shutil.rmtree(case / "custody")
    record_run(case, Case())
    assert verify(case)
    assert verify(case, rerun=True, jobs=1).faults == faults


def test_a_report_records_its_time_limit(evidence, tmp_path):
    with match([evidence / "note.txt"], tmp_path / "case", Settings(method="colour"), time_limit=600) as report:
        assert report.head.run.time_limit == 600


@pytest.mark.parametrize("arguments", [{"rerun": True, "index": "nowhere"}, {"expect": "abc"}])
def test_an_invalid_argument_is_no_failed_verification(case, arguments):
    with pytest.raises(RoomtraceError):
        verify(case, **arguments)


class InMemoryReport(list):
    def __init__(self, header, items, digest):
        super().__init__(items)
        self.head = replace(header, schema_version="1", groups=(), findings_digest=digest)


@pytest.mark.parametrize(
    ("stored_fields", "faults"),
    [
        ({"notes": ("worded otherwise",), "lead_note": "worded otherwise"}, []),
        ({"status": "skipped", "format": None, "candidates": ()}, []),  # A format that is read only now.
        ({"partial": True, "candidates": ()}, []),
        ({"metadata": Metadata(make="Forged")}, ["Rerun: DCIM/absent.jpg differs in metadata."]),
        ({"status": "not_a_room"}, ["Rerun: DCIM/absent.jpg differs in status."]),
    ],
)
def test_a_version_1_report_may_differ_only_in_texts_and_in_what_is_newly_read(report_dir, stored_fields, faults):
    with Report(report_dir) as report:
        item, new_item = report[0], report[1]
        stored = InMemoryReport(report.head, [replace(item, **stored_fields)], "0" * 64)
        repeated = InMemoryReport(report.head, [replace(item, metadata=Metadata(model="XMP")), new_item], "1" * 64)
    assert compare_findings(stored, repeated).faults == faults
