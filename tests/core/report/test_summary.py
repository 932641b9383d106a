from roomtrace import Frame, Item, Report
from roomtrace.report.summary import SummaryBuilder
from tests.plugins.exporters import cases


def summarise_items(report_dir, *field_sets):
    builder = SummaryBuilder()
    for fields in field_sets:
        builder.add_item(Item(path="a", source=0, size=1, hashes=None, **fields))
    with Report(report_dir) as report:
        return builder.build_summary(report.head.run, None, None, (), ())


def test_nothing_is_listed_as_unsearched_that_the_run_did_not_meet(report_dir):
    container = {"status": "skipped", "reason_code": "container", "format": "zip"}
    assert summarise_items(report_dir, {"status": "room"}, container).not_searched == ()


def test_unsearched_files_are_counted_by_cause(report_dir):
    unsupported = {"status": "skipped", "reason_code": "unsupported_format", "format": "KTX"}
    video = {"status": "room", "frames": (Frame(0, "room", None, (), 0, None),)}
    known = {"status": "skipped", "reason_code": "known_hash"}
    assert summarise_items(report_dir, unsupported, unsupported, video, known, {"status": "failed"}).not_searched == (
        "Files in a format that is not read, KTX: 2.",
        "Files that could not be read: 1.",
        "Files on the list of known hashes: 1.",
        "Video between the sampled frames, in files: 1.",
    )


def test_a_copy_of_a_gallery_photograph_is_not_counted_among_the_leads():
    builder, copy = SummaryBuilder(), {"lead": "strong", "identical_reference": "0" * 64}
    builder.add_item(cases.build_item("listing.jpg", candidates=cases.build_ranking(1), **copy))
    builder.add_item(cases.build_item("exhibit.jpg", candidates=cases.build_link_ranking(), **copy))
    summary = builder.build_summary(cases.build_provenance(), cases.CALIBRATION, cases.INDEX, (), ())
    assert summary.leads == {"strong": 1, "possible": 0, "none": 1}
    assert summary.expected_false_leads["strong"] == round(cases.CALIBRATION.false_strong_rate, 2) > 0
