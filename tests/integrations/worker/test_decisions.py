from roomtrace import Origin
from roomtrace.custody import Decision
from roomtrace_integrations.worker.decisions import list_decisions
from tests.plugins.exporters.cases import append_events, build_group, build_item, build_ranking, write_report


def test_a_group_decision_reaches_only_the_files_that_it_covers(tmp_path):
    items = [
        build_item(name, lead="strong", candidates=build_ranking(hotel, 9), group="g1", origin=Origin(host_id=name))
        for name, hotel in (("covered", 1), ("other lead", 2), ("other verdict", 1))
    ]
    group = build_group("g1", items, "strong", build_ranking(1, 2))
    append_events(
        write_report(tmp_path, items, [group]),
        Decision("g1", "confirmed", group.candidates[0]),
        Decision(items[2].hashes.sha256, "rejected", items[2].candidates[0]),
    )
    assert [(x.verdict, x.group, x.ids) for x in list_decisions(tmp_path, None).decisions] == [
        ("confirmed", "g1", ("covered",)),
        ("rejected", None, ("other verdict",)),
    ]
