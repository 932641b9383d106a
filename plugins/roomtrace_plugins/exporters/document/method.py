"""The method in plain words, its measured error rates, and its limits."""

from collections.abc import Mapping

from roomtrace import BenchmarkResult, Calibration, Lead, MeasuredRate, ReportHeader
from roomtrace_plugins.exporters.document.blocks import Bullets, Content, Heading, Table, Text
from roomtrace_plugins.exporters.document.components import BADGE_STYLES
from roomtrace_plugins.exporters.document.view_model import ViewModel
from roomtrace_plugins.exporters.formatting import LEAD_LABELS, capitalize_first, format_count, format_percent
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_prose

PROCESSING_EXPLANATION = (
    "Roomtrace read each file without changing it, and took its fingerprints (hashes) from the very bytes that it "
    "examined. It picked out the pictures that seem to show a room, and put together those that seem to show one place."
)
RANKING_EXPLANATION = (
    "It then compared each room with a gallery of reference photographs, and put each {noun} of the gallery in order "
    "of likeness. Something always comes first, even when the right place is not in the gallery. So the first is "
    "called a lead only if it stands well apart from the rest. Names, dates and positions inside a file play no part "
    "in that picture's ranking."
)
CASE_LINK_EXPLANATION = (
    "This gallery holds pictures from earlier cases. A lead to one is called a link: the two cases may show one room. "
    "A link names no hotel, and says nothing about who was there."
)
INTERVAL_EXPLANATION = (
    "The interval is the range in which the rate would probably lie (95%) with many more pictures of that kind."
)
LEAD_MEANINGS: dict[Lead, str] = {
    "strong": "The first stands far apart from the rest. Check it first.",
    "possible": "The first, or its chain, stands somewhat apart. Such a lead can well be wrong.",
    "none": "Nothing in this gallery stands out. Those listed are merely the nearest.",
}
LIMITS = [
    "A lead says that pictures look alike. It does not establish where a picture was taken, when, or by whom, and it "
    "is not a probability or a likelihood ratio. It needs checking by eye and by other evidence.",
    "Hotels of one chain can be furnished identically, so a lead may be to the right design in the wrong building. "
    "A lead never singles out one room of a hotel.",
    "Only a place that is in the gallery can be found, and rooms are refurbished. Having no lead rules nothing out.",
    "Dark, blurred, filtered or mostly covered pictures are matched less well, and may not be taken for rooms.",
    "Pictures that are put together can be of rooms that merely look alike, and a view of the same room can be missed.",
    "Dates and positions that a file records are shown as found. They can be wrong, or altered.",
    "Roomtrace recognises places. It never recognises or compares people.",
]


def build_section(view: ViewModel) -> Content:
    head, calibration = view.head, view.head.method.calibration
    unmeasured = (
        "a region"
        if calibration and calibration.joint_possible is not None
        else "several pictures together, a video or a region"
    )
    scope = (
        f"An error rate holds only for the kind of picture that it was measured on. None was measured for {unmeasured}."
    )
    return [
        PROCESSING_EXPLANATION,
        RANKING_EXPLANATION.format(noun=view.target_noun) if head.index else [],
        CASE_LINK_EXPLANATION if view.has_case_links else [],
        Heading(f"The method used: {escape_name(head.method.name)}"),
        build_explanation(head.method.explanation),
        Heading("Measured error rates"),
        _build_measurements(view, calibration)
        if calibration
        else "None has been measured for this method with these settings. Its rankings have no known error rate.",
        Heading("Limits"),
        Bullets([*LIMITS, scope]),
    ]


def build_explanation(explanation: str) -> Content:
    paragraphs = [escape_prose(" ".join(paragraph.split())) for paragraph in explanation.split("\n\n")]
    return [paragraph for paragraph in paragraphs if paragraph] or "Its author gives no explanation of it."


def build_percentage_table(percentages: Mapping[str, float]) -> Content:
    rows: list[list[Content]] = [
        [escape_name(capitalize_first(name)), f"{percent:.1f}%"] for name, percent in percentages.items()
    ]
    return Table({"Measurement": 85, "Result": 15}, rows) if rows else []


def get_false_lead_rates(head: ReportHeader) -> dict[Lead, float]:
    """Return the false-lead rate of each lead that this run could give."""
    calibration = head.method.calibration
    if not (head.index and calibration) or head.run.settings.query.region:
        return {}
    return calibration.get_false_lead_rates(head.index.hotels)


def format_gallery_size(view: ViewModel) -> str:
    assert view.head.index
    if not view.has_case_links:
        return format_count(view.head.index.hotels, "hotel")
    return (
        f"{format_count(view.head.index.hotels, 'place')} from {'hotel galleries and ' * view.has_hotels}earlier cases"
    )


def list_headline_rates(view: ViewModel) -> list[str]:
    """Return the sentences of the first page: accuracy on the benchmark closest to casework, then false leads."""
    benchmark, sentences = next(iter(_get_benchmarks(view.head)), None), []
    if view.head.index and benchmark and benchmark.rates:
        rate = benchmark.rates[0]
        interval = f" (95% interval {_format_interval(rate)})" if rate.interval else ""
        result = f"{escape_name(capitalize_first(rate.name))}: {rate.percent:.1f}%{interval}."
        sentences.append(f"Measured accuracy. {escape_prose(benchmark.description)} {result}")
    return sentences + _list_false_leads(view.head)


def _get_benchmarks(head: ReportHeader) -> tuple[BenchmarkResult, ...]:
    """A version 1 report of `scene` records only the easier benchmark, so those of its model's manifest are used."""
    if head.schema_version == "1" and head.method.name == "scene" and head.method.calibration:
        from roomtrace_plugins.methods.scene.manifest import load_manifest

        return load_manifest({}).calibration.benchmarks
    return head.method.calibration.benchmarks if head.method.calibration else ()


def _list_false_leads(head: ReportHeader) -> list[str]:
    if not (rates := get_false_lead_rates(head)) or not head.summary.statuses.get("room"):
        return []
    expected_counts = dict(head.summary.expected_false_leads)
    if "strong" not in rates:  # A version 1 summary counts strong leads even where they are demoted to possible.
        expected_counts["possible"] = round(sum(expected_counts.values()), 2)
    measured = " and ".join(f"a {lead} lead for {format_percent(rate)}" for lead, rate in rates.items())
    expected = " and ".join(f"{max(expected_counts.get(lead, 0), 0.01):,g} {lead}" for lead in rates)
    return [
        f"In tests on rooms whose place was not in the gallery, this method wrongly gave {measured} of them. Were none "
        f"of this case's rooms in the gallery, chance alone would give its pictures about {expected} leads."
    ]


def _build_measurements(view: ViewModel, calibration: Calibration) -> Content:
    head, rates = view.head, get_false_lead_rates(view.head)
    benchmarks = _get_benchmarks(head)
    largest_count = max([calibration.largest_gallery, *(benchmark.hotel_count for benchmark in benchmarks)])
    leads: list[Lead] = [*rates, "none"]
    meanings: list[list[Content]] = [
        [Text(LEAD_LABELS[lead], BADGE_STYLES[lead]), LEAD_MEANINGS[lead]] for lead in leads
    ]
    results: list[Content] = [_build_benchmark(benchmark) for benchmark in benchmarks]
    if results:
        results.append(INTERVAL_EXPLANATION)
    else:
        results = [f"Measured on: {escape_prose(calibration.measured_on)}", build_percentage_table(calibration.figures)]
    return [
        results,
        _list_false_leads(head),
        f"The largest gallery in those tests held {format_count(largest_count, 'place')}"
        + (f"; this case's holds {head.index.hotels:,}. " if head.index else ". ")
        + "On other kinds of picture, or in a larger gallery, the rates may be worse.",
        Table({"Label": 18, "What it means": 82}, meanings) if rates else [],
    ]


def _build_benchmark(benchmark: BenchmarkResult) -> Content:
    rows: list[list[Content]] = [
        [escape_name(capitalize_first(rate.name)), f"{rate.percent:.1f}%", _format_interval(rate)]
        for rate in benchmark.rates
    ]
    size = f"{benchmark.query_count:,} pictures, searched among {benchmark.hotel_count:,} places."
    return [
        Text(f"The test set “{escape_name(benchmark.name)}”", "bold"),
        f"{escape_prose(benchmark.description)} {size}",
        Table({"Measurement": 68, "Result": 12, "95% interval": 20}, rows),
    ]


def _format_interval(rate: MeasuredRate) -> str:
    return f"{rate.interval[0]:.1f}% to {rate.interval[1]:.1f}%" if rate.interval else ""
