"""Measure `roomtrace compare` on Rooms `dev` and on the look-alike units, and print the tables of `docs/compare.md`.

The features of the gallery stay in memory, which takes up to 7 GB.
"""

import argparse
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.dev_runs import DevRuns
from benchmarks.peers import rootsift
from benchmarks.tables import format_rate, print_heading, print_row
from roomtrace import Analyst, Comparer, Report, Settings, open_path
from roomtrace.evaluation import augmentation

WRONG_PLACE_COUNT = 3
MAX_WRONG_RATE = 0.04
LOOKALIKE_QUERIES_PER_UNIT = 4
LOOKALIKE_REFERENCE_COUNT = 10
WARP_COUNT = 30
MAX_CORNER_SHIFT = 0.2  # Of the side.


def prepare_path(comparer, path):
    with open_path(path) as content:
        return comparer.prepare_content(content)


def read_rankings(runs, report_directory):
    """Return the hotel ids that each `phone` query ranks, by its file name."""
    if report_directory is None:
        items = runs.get_rooms_items("accurate")["phone"]
    else:
        with Report(report_directory) as report:
            items = [item for item in report if Path(item.path).parent.name == "phone"]
    return {Path(item.path).name: [candidate.hotel_id for candidate in item.candidates] for item in items}


def measure_rooms(comparer, runs, arguments):
    """Compare each query with every photograph of its own place, and `phone` also of the best-ranked wrong places."""
    rankings = read_rankings(runs, arguments.report)
    hotel_ids = {name: runs.truth[Path(name).stem]["hotel_id"] for name in sorted(rankings)}
    if arguments.places:
        first_queries = {hotel_id: name for name, hotel_id in reversed(hotel_ids.items())}
        hotel_ids = {name: hotel_ids[name] for name in sorted(first_queries.values())[: arguments.places]}

    def load_picture(path):
        return prepare_path(comparer, path), arguments.peer and rootsift.extract_features(Image.open(path))

    load_reference = cache(load_picture)
    passed, inlier_counts = defaultdict(bool), defaultdict(int)
    for name, own_id in hotel_ids.items():
        wrong_ids = [hotel_id for hotel_id in rankings[name] if hotel_id != own_id][:WRONG_PLACE_COUNT]
        for condition, compared_ids in ("phone", [own_id, *wrong_ids]), ("person", [own_id]):
            query, peer_query = load_picture(runs.rooms / "queries" / condition / name)
            for path in (path for hotel_id in compared_ids for path in (runs.rooms / "gallery" / hotel_id).iterdir()):
                reference, peer_reference = load_reference(path)
                trial = condition, name, "own" if path.parent.name == own_id else "wrong"
                passed[trial] |= comparer.compare_pair(query, reference).result == "consistent"
                if arguments.peer:
                    inlier_counts[trial] = max(inlier_counts[trial], rootsift.count_inliers(peer_query, peer_reference))
    # The peer gets the threshold that suits these very queries best.
    wrong_counts = [inlier_counts["phone", name, "wrong"] for name in hotel_ids]
    peer_threshold = np.quantile(wrong_counts, 1 - MAX_WRONG_RATE, method="higher")
    print_heading(f"of {len(hotel_ids)} queries, %", "compare", f"RootSIFT, over {peer_threshold} inliers")
    for condition, side in ("phone", "own"), ("phone", "wrong"), ("person", "own"):
        keys, clusters = [(condition, name, side) for name in hotel_ids], list(hotel_ids.values())
        peer_rate = format_rate([inlier_counts[key] > peer_threshold for key in keys], clusters)
        own_rate = format_rate([passed[key] for key in keys], clusters)
        print_row(f"`{condition}`, consistent with its {side} place", own_rate, peer_rate if arguments.peer else "")


def measure_lookalikes(comparer, runs, arguments):
    """Compare photographs with the most similar ones of their own unit, and of all other units."""
    paths = sorted((arguments.shared_directory / "lookalikes").glob("*/*.jpg"))
    units = np.array([path.parent.name for path in paths])
    files = [prepare_path(comparer, path) for path in paths]
    vectors = np.array([file.views[0].features.original.descriptors.appearance.sum(axis=0) for file in files])
    vectors -= vectors.mean(axis=0)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    queries = [
        index
        for unit in np.unique(units)
        for index in rng.permutation(np.flatnonzero(units == unit))[:LOOKALIKE_QUERIES_PER_UNIT]
    ]

    def is_consistent(query, is_own_unit):
        order = np.argsort(-vectors @ vectors[query])
        references = [index for index in order if index != query and (units[index] == units[query]) == is_own_unit]
        results = (
            comparer.compare_pair(files[query], files[index]) for index in references[:LOOKALIKE_REFERENCE_COUNT]
        )
        return any(result.result == "consistent" for result in results)

    print_heading(f"of {len(queries)} photographs of look-alike units", "%")
    for name, is_own_unit in ("another unit", False), ("its own unit", True):
        hits = [is_consistent(query, is_own_unit) for query in queries]
        print_row(f"consistent with {name}", format_rate(hits, units[queries]))


def measure_warps(comparer, runs, arguments):
    """Warp, re-light and degrade gallery photographs, and measure correspondences against the known warp."""
    rng, errors, found_count = np.random.default_rng(0), [], 0
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    for path in rng.choice(sorted((runs.rooms / "gallery").glob("*/*")), WARP_COUNT, replace=False):
        image = Image.open(path).convert("RGB")
        quad = np.abs(corners - rng.uniform(0, MAX_CORNER_SHIFT, (4, 2)))
        warped = image.transform(image.size, Image.Transform.QUAD, (quad * image.size).ravel().tolist(), 2)
        warped = augmentation.add_sensor_noise(augmentation.simulate_lighting(warped, rng), rng)
        points = comparer.compare_pair(comparer.prepare_image(warped), comparer.prepare_image(image)).correspondences
        found_count += bool(points)
        for point in points:
            x, y = point.questioned
            expected = np.array([(1 - x) * (1 - y), (1 - x) * y, x * y, x * (1 - y)]) @ quad
            errors.append(np.linalg.norm(expected - point.reference))
    print_heading("under a known warp", "")
    print_row("pairs with correspondences", f"{found_count} of {WARP_COUNT}")
    print_row("median and 95th percentile of the error, % of the side", np.percentile(errors, [50, 95]).round(4) * 100)


PARTS = {"rooms": measure_rooms, "lookalikes": measure_lookalikes, "warps": measure_warps}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared_directory", type=Path)
    parser.add_argument("work_directory", type=Path, help="as for benchmarks.accuracy, whose ranking it reuses")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--report", type=Path, help="take the wrong places from this report of the dev queries")
    parser.add_argument("--index", help="use the model of this index")
    parser.add_argument("--places", type=int, help="use one query of each of so many places, in place of all 383")
    parser.add_argument("--no-peer", dest="peer", action="store_false")
    arguments = parser.parse_args()
    arguments.work_directory.mkdir(parents=True, exist_ok=True)
    runs = DevRuns(arguments.shared_directory.resolve(), arguments.work_directory.resolve())
    comparer = Comparer(Analyst(Settings(arguments.index)))
    with threadpool_limits(1):
        for part in arguments.only:
            PARTS[part](comparer, runs, arguments)


if __name__ == "__main__":
    main()
