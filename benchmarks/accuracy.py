"""Measure every method on Guests and Rooms `dev`, and print the tables of `docs/validation.md`.

Indexes and reports are kept in the work directory: empty it after a change to a method.
"""

import argparse
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.dev_runs import CONDITIONS, CUTS, METHODS, DevRuns
from benchmarks.scene_trials import SceneTrials, measure_groups
from benchmarks.tables import format_rate, print_heading, print_row
from roomtrace import BenchmarkResult, MeasuredRate
from roomtrace.evaluation import augmentation
from roomtrace.evaluation.rates import Rate
from roomtrace_plugins.methods.measured import GUESTS_DESCRIPTION
from roomtrace_plugins.methods.scene.manifest import MANIFEST_FILENAME, get_model_files, load_manifest, save_manifest
from training import synthetic_screens

PROFILES = "accurate", "fast"
AUGMENTATIONS = {
    **augmentation.EXTRA_AUGMENTATIONS,
    "in a chat or an advert": lambda image, rng: synthetic_screens.draw_screenshot(image, rng)[0],
}
DESCRIPTIONS = {
    "Guests": GUESTS_DESCRIPTION,
    "Rooms": "The easier case: listing photographs, each as it is and with three kinds of simulated damage, searched "
    "against other photographs of the same listing, mostly from one shoot.",
}
RANK_NAMES = "right hotel ranked first", "right hotel among the first 10", "right hotel among the first 100"
FALSE_RATE_NAMES = {
    lead: f"{lead} lead when the room's hotel is removed from the gallery" for lead in ("strong", "possible")
}
SMALL_GALLERY_SIZES = 20, 100, 300, 600


@cache
def get_trials(runs, profile, benchmark):
    return SceneTrials(runs, profile, with_guests=benchmark == "Guests")


@cache
def collect_outcomes(runs, profile, benchmark):
    """Return, for each rate that a report quotes, its (hit, true hotel) pairs."""
    items = runs.get_guests_items(profile) if benchmark == "Guests" else runs.get_rooms_items(profile)
    queries = [item for name in ("guest", *CONDITIONS) for item in items.get(name, ())]
    trials = get_trials(runs, profile, benchmark)

    def score_items(selected, is_hit):
        return [(is_hit(item), runs.get_hotel_id(item)) for item in selected]

    def is_right_strong(item):
        return item.lead == "strong" and runs.is_within(item, 1)

    outcomes = {
        name: score_items(queries, lambda item, cut=cut: runs.is_within(item, cut))
        for name, cut in zip(RANK_NAMES, CUTS, strict=True)
    }
    outcomes["rooms with a right strong lead"] = score_items(queries, is_right_strong)
    outcomes["strong leads that are right"] = score_items([x for x in queries if x.lead == "strong"], is_right_strong)
    outcomes["possible leads that are right"] = score_items(
        [item for item in queries if item.lead == "possible"], lambda item: runs.is_within(item, 1)
    )
    ranked, galleries = trials.rank_without_own_hotel()
    for lead, name in FALSE_RATE_NAMES.items():
        outcomes[name] = [(finding.lead == lead, x) for (finding, _), x in zip(ranked, trials.true_ids, strict=True)]
    outcomes["strong lead for a room of a hotel that was never in the gallery"] = score_items(
        items["absent"], lambda item: item.lead == "strong"
    )
    visits = trials.rank_visits([(item, None) for item in queries], [trials.gallery] * len(queries))
    hits = [(true_id, joint.lead, [x.hotel_id for x in joint.candidates[:1]] == [true_id]) for true_id, joint in visits]
    outcomes["several pictures together: right hotel ranked first"] = [(hit, x) for x, _, hit in hits]
    outcomes["several pictures together: a right strong lead"] = [(hit and y == "strong", x) for x, y, hit in hits]
    outcomes["several pictures together: strong lead when their hotel is removed"] = [
        (joint.lead == "strong", true_id) for true_id, joint in trials.rank_visits(ranked, galleries)
    ]
    outcomes["rooms kept"] = score_items(queries, lambda item: item.status == "room")
    if "not-room" in items:
        outcomes["other pictures set aside"] = score_items(items["not-room"], lambda item: item.status == "not_a_room")
    return outcomes


def print_headline(runs):
    for benchmark in DESCRIPTIONS:
        columns = [collect_outcomes(runs, profile, benchmark) for profile in PROFILES]
        print_heading(f"{benchmark}, in percent", *(f"`{profile}`" for profile in PROFILES))
        for name in columns[0]:
            print_row(name, *(format_rate(*(zip(*column[name], strict=True))) for column in columns))


def print_guest_controls(runs):
    """Looking like a guest's picture must not count, so rank among Guests' hotels alone. Also sweep the threshold."""
    print_heading("Guests", "top-1 among its hotels alone", "right strong leads at 95% precision, any threshold")
    for profile in PROFILES:
        trials = get_trials(runs, profile, "Guests")
        is_guest_hotel = np.isin(trials.hotel_ids, [path.name for path in (runs.guests / "gallery").iterdir()])
        columns = []
        for selected in is_guest_hotel, np.ones_like(is_guest_hotel):
            ranked, _ = trials.rank_queries(lambda _, selected=selected: selected)
            first_ids = [finding.candidates[0].hotel_id if finding.candidates else "" for finding, _ in ranked]
            columns.append(np.array(first_ids) == trials.true_ids)
        right_counts = columns[1][np.argsort([-decision.standing for _, decision in ranked])].cumsum()
        best_count = right_counts[right_counts >= 0.95 * np.arange(1, len(ranked) + 1)].max(initial=0)
        print_row(f"`{profile}`", format_rate(columns[0], trials.true_ids), f"{100 * best_count / len(ranked):.1f}")


def format_top(runs, items, cut):
    return format_rate([runs.is_within(item, cut) for item in items], list(map(runs.get_hotel_id, items)))


def format_percent(flags):
    return f"{100 * np.mean(list(flags)):.1f}"


def print_methods(runs):
    print_heading("Rooms", *(f"top-{cut}" for cut in CUTS), *(f"`{condition}` top-1" for condition in CONDITIONS))
    for name in METHODS:
        items = runs.get_rooms_items(name, rank_all=name == "colour")
        queries = [item for condition in CONDITIONS for item in items[condition]]
        firsts = (format_percent(runs.is_within(item, 1) for item in items[condition]) for condition in CONDITIONS)
        print_row(f"`{name}`", *(format_top(runs, queries, cut) for cut in CUTS), *firsts)
    items = runs.get_rooms_items("colour")
    queries = [item for condition in CONDITIONS for item in items[condition]]
    print_heading("`colour`", "percent")
    print_row("rooms kept", format_percent(item.status == "room" for item in queries))
    print_row("other pictures set aside", format_percent(item.status != "room" for item in items["not-room"]))
    print_row("possible leads that are right", format_top(runs, [x for x in queries if x.lead == "possible"], 1))
    print_row("absent rooms with a possible lead", format_percent(x.lead == "possible" for x in items["absent"]))
    for cut in CUTS:
        print_row(f"Guests top-{cut}", format_top(runs, runs.get_guests_items("colour")["guest"], cut))


def print_rotation(runs):
    turns = {"turned": lambda image, rng: image.rotate(90 * int(rng.integers(1, 4)), expand=True)}
    print_heading("top-1", "upright", "turned by 90, 180 or 270 degrees", "upright pictures reported as rotated")
    for split, name in (runs.guests, "guest"), (runs.rooms, "phone"):
        index = runs.get_index("accurate", with_guests=name == "guest")
        turned = runs.get_items(runs.write_variants(f"turned-{name}", split / "queries" / name, turns), index)["turned"]
        upright = runs.get_items(split / "queries", index)[name]
        rotated_percent = format_percent(item.rotation != 0 for item in upright)
        print_row(f"`{name}`", format_top(runs, upright, 1), format_top(runs, turned, 1), rotated_percent)


def print_augmentations(runs):
    directory = runs.write_variants("augmented", runs.rooms / "queries" / "as-is", AUGMENTATIONS)
    print_heading("change to `as-is`", "kept as a room", "top-1", "top-10")
    for name, items in runs.get_items(directory, runs.get_index("accurate")).items():
        kept_percent = format_percent(item.status == "room" for item in items)
        print_row(name, kept_percent, format_top(runs, items, 1), format_top(runs, items, 10))


@cache
def measure_small_galleries(runs, profile):
    """Return, for each number of hotels, the lead of each Rooms query in a random gallery without its own hotel."""
    trials = get_trials(runs, profile, "Rooms")
    return {
        hotel_count: np.array([finding.lead for finding, _ in trials.rank_without_own_hotel(hotel_count)[0]])
        for hotel_count in SMALL_GALLERY_SIZES
    }


def print_small_galleries(runs):
    columns = list(product(PROFILES, FALSE_RATE_NAMES))
    true_ids = get_trials(runs, PROFILES[0], "Rooms").true_ids
    print_heading("hotels in the gallery", *(f"`{profile}`, {lead}" for profile, lead in columns))
    for size in SMALL_GALLERY_SIZES:
        flags = (measure_small_galleries(runs, profile)[size] == lead for profile, lead in columns)
        print_row(size, *(format_rate(column, true_ids) for column in flags))


def print_gallery_depth(runs):
    queries = runs.get_guests_items("accurate")["guest"]
    counts = [len(list((runs.guests / "gallery" / runs.get_hotel_id(item)).iterdir())) for item in queries]
    print_heading("gallery photographs of the right hotel", "queries", "right hotel among the first 10")
    for name, count_range in ("one", range(1, 2)), ("two or three", range(2, 4)), ("four or more", range(4, 1000)):
        selected = [item for item, count in zip(queries, counts, strict=True) if count in count_range]
        print_row(name, len(selected), format_top(runs, selected, 10))


def print_groups(runs):
    print_heading(
        "groups among the `phone` queries", "grouped pairs that are of one place", "such pairs that are grouped"
    )
    for name, index in ("with an index", runs.get_index("accurate")), ("without", None):
        items = runs.get_items(runs.rooms / "queries" / "phone", index)["phone"]
        print_row(name, *(f"{percent:.1f}" for percent in measure_groups(items, runs.get_hotel_id)))


def write_rates(runs):
    """Put the headline rates into each profile's manifest, from which reports quote them.

    The false leads that a report expects are the most frequent of any benchmark and size of gallery.
    """
    for profile in PROFILES:
        benchmarks, small_galleries = [], measure_small_galleries(runs, profile).values()
        false_rates = {lead: [float(np.mean(leads == lead)) for leads in small_galleries] for lead in FALSE_RATE_NAMES}
        for benchmark, description in DESCRIPTIONS.items():
            outcomes, trials = collect_outcomes(runs, profile, benchmark), get_trials(runs, profile, benchmark)
            rates = {name: Rate.from_scores(*zip(*pairs, strict=True)) for name, pairs in outcomes.items()}
            measured = tuple(
                MeasuredRate(name, round(100 * x.value, 1), (round(100 * x.low, 1), round(100 * x.high, 1)))
                for name, x in rates.items()
            )
            query_count = len({path.stem for path in trials.paths})
            benchmarks.append(BenchmarkResult(benchmark, description, query_count, len(trials.hotel_ids), measured))
            for lead, name in FALSE_RATE_NAMES.items():
                false_rates[lead].append(rates[name].value)
        files = get_model_files(profile)
        manifest = load_manifest(files)
        calibration = replace(
            manifest.calibration,
            measured_on=benchmarks[0].description,
            figures={rate.name: rate.percent for rate in benchmarks[0].rates},
            benchmarks=tuple(benchmarks),
            false_strong_rate=round(max(false_rates["strong"]), 3),
            false_possible_rate=round(max(false_rates["possible"]), 3),
        )
        save_manifest(files[MANIFEST_FILENAME], replace(manifest, calibration=calibration))


PARTS = {
    "headline": print_headline,
    "controls": print_guest_controls,
    "rotation": print_rotation,
    "groups": print_groups,
    "methods": print_methods,
    "small-galleries": print_small_galleries,
    "gallery-depth": print_gallery_depth,
    "person": lambda runs: get_trials(runs, "accurate", "Rooms").print_shared_person(),
    "objects": lambda runs: get_trials(runs, "accurate", "Rooms").print_object_queries(),
    "augmentations": print_augmentations,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--write-rates", action="store_true", help=write_rates.__doc__)
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    runs = DevRuns(arguments.shared_directory.resolve(), arguments.work_directory.resolve())
    if arguments.write_rates:
        write_rates(runs)
    for part in arguments.only:
        PARTS[part](runs)


if __name__ == "__main__":
    main()
