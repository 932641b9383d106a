from hypothesis import given
from hypothesis import strategies as st

import roomtrace as rt
from tests.plugins.exporters.cases import build_collage, build_group, build_item, build_ranking, write_report


def list_entries(directory, items, groups=()):
    with rt.Report(write_report(directory, items, groups)) as report:
        return [(entry.key, entry.best.lead, entry.best.target) for entry in rt.SubjectIndex(report).entries]


def test_identical_files_are_one_subject_for_each_mask(tmp_path):
    unmasked = build_item("a.jpg", candidates=build_ranking(2))
    masked = build_item("a.jpg", mask_sha256="3" * 64, lead="strong", candidates=build_ranking(1))
    assert list_entries(tmp_path, [unmasked, masked, unmasked]) == [
        ("1", "strong", ("hotel", "1")),
        ("0", "none", None),
    ]


def test_group_takes_a_members_lead_only_to_its_own_first_hotel(tmp_path):
    items = [
        build_item("a.jpg", lead="strong", candidates=build_ranking(2), group="g1"),
        build_item("b.jpg", lead="possible", candidates=build_ranking(1), group="g1"),
    ]
    entries = list_entries(tmp_path, items, [build_group("g1", items, "none", build_ranking(1, 2))])
    assert entries == [("0", "strong", ("hotel", "2")), ("g1", "possible", ("hotel", "1"))]


def test_gallery_copy_follows_every_lead_and_segment_is_listed_for_its_own_lead(tmp_path):
    copy = build_item("saved.jpg", lead="strong", candidates=build_ranking(7), identical_reference="5" * 64)
    entries = list_entries(tmp_path, [build_item("plain.jpg"), copy, build_collage()])
    assert [key for key, _, _ in entries] == ["2", "2:1", "1", "0"]


RANKINGS = st.tuples(st.sampled_from(["strong", "possible", "none"]), st.integers(1, 3))


@given(st.lists(st.tuples(RANKINGS, st.booleans()), min_size=1, max_size=6), RANKINGS)
def test_no_lead_is_hidden_or_weakened(tmp_path_factory, files, group_ranking):
    items = [
        build_item(f"{index}.jpg", lead=lead, candidates=build_ranking(hotel), group="g1" if is_grouped else None)
        for index, ((lead, hotel), is_grouped) in enumerate(files)
    ]
    group = build_group("g1", [item for item in items if item.group], group_ranking[0], build_ranking(group_ranking[1]))
    displayed = {(lead, target) for _, lead, target in list_entries(tmp_path_factory.mktemp("report"), items, [group])}
    for item in items:
        target = "hotel", item.candidates[0].hotel_id
        assert item.lead == "none" or displayed & {(item.lead, target), ("strong", target)}
