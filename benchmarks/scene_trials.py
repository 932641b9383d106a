"""The parts of the accuracy benchmark that search one description in several galleries, in this process."""

from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from itertools import combinations, cycle
from os import process_cpu_count

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.dev_runs import CONDITIONS, CUTS
from benchmarks.tables import print_heading, print_row
from roomtrace import Analyst, Hotel, Picture, Query, Settings
from roomtrace.analysis.clustering import cluster_files
from roomtrace.analysis.lead_classification import classify_lead
from roomtrace.retrieval.quantization import stack_codes

MIDDLE_NINTH = 1 / 3, 1 / 3, 2 / 3, 2 / 3
QUERY = Query(top=100)


def map_in_threads(function, arguments):
    with ThreadPoolExecutor(process_cpu_count()) as executor, threadpool_limits(1):
        return list(executor.map(function, arguments))


def open_image(path):
    return Image.open(path).convert("RGB")


class SceneTrials:
    def __init__(self, runs, profile, with_guests):
        self.runs, self.analyst = runs, Analyst(Settings(str(runs.get_index(profile, with_guests)), query=QUERY))
        self.method, self.gallery = self.analyst.method, self.analyst.index.gallery
        self.hotel_ids = np.array([hotel.id for hotel in self.gallery.hotels])
        directories = (
            [runs.guests / "queries/guest"] if with_guests else [runs.rooms / "queries" / x for x in CONDITIONS]
        )
        self.paths = [path for directory in directories for path in sorted(directory.iterdir())]
        self.true_ids = [runs.truth[path.stem]["hotel_id"] for path in self.paths]

    @cached_property
    def views(self):
        return map_in_threads(lambda path: self.analyst.extract_views(Picture(open_image(path)), QUERY), self.paths)

    def rank_queries(self, select_hotels):
        """Return each query's finding and gallery. `select_hotels` maps its true hotel to a flag for each hotel."""
        galleries = [self.gallery.select_rows(select_hotels(x)[self.gallery.hotel_indices]) for x in self.true_ids]
        pairs = list(zip(self.views, galleries, strict=True))
        # Each gallery caches its vectors once it is searched, so a copy is searched and dropped.
        return map_in_threads(lambda pair: self.analyst.rank_views(pair[0], QUERY, replace(pair[1])), pairs), galleries

    def rank_without_own_hotel(self, hotel_count=None):
        rng = np.random.default_rng(0)

        def select_hotels(true_id):
            drawn = rng.permutation(np.flatnonzero(self.hotel_ids != true_id))[:hotel_count]
            return np.isin(np.arange(len(self.hotel_ids)), drawn)

        return self.rank_queries(select_hotels)

    def rank_visits(self, ranked, galleries):
        """Return the true hotel and the joint ranking of each set of two or more queries of one visit."""
        visits = defaultdict(list)
        for index, path in enumerate(self.paths):
            visits[self.true_ids[index], self.runs.truth[path.stem].get("visit"), path.parent].append(index)
        return [
            (key[0], self.analyst.fuse_findings([[ranked[x][0]] for x in indices], QUERY, galleries[indices[0]]))
            for key, indices in visits.items()
            if len(indices) > 1
        ]

    def print_object_queries(self):
        def search_as_object(path, method=self.method):
            return method.search_region(Picture(open_image(path)), MIDDLE_NINTH, self.gallery, 100)

        def search_as_picture(path):
            description = self.method.describe(Picture(open_image(path)).crop(MIDDLE_NINTH), "evidence", force=True)
            return self.method.rank(description, self.gallery, 100) if description.codes else []

        # A million photographs are above the limit on scanning. The same fraction of this gallery stands in for them.
        limited, manifest = self.analyst.method_spec.create_method(), self.method.manifest
        count = manifest.ranking.max_scanned_count * len(self.gallery.active_rows) // 1_000_000
        limited.manifest = manifest.__replace__(ranking=manifest.ranking.__replace__(max_scanned_count=count))
        paths = [path for path in self.paths if path.parent.name == "phone"]
        print_heading("the middle ninth of the `phone` queries", *(f"top-{cut}" for cut in CUTS[:2]))
        for name, search in (
            ("searched as an object", search_as_object),
            (f"the same, scanning only {count} photographs", lambda path: search_as_object(path, limited)),
            ("cut out and searched as a picture", search_as_picture),
        ):
            rankings = [self.hotel_ids[[match.hotel for match in matches]] for matches in map_in_threads(search, paths)]
            pairs = [(self.runs.truth[path.stem]["hotel_id"], ids) for path, ids in zip(paths, rankings, strict=True)]
            print_row(
                name, *(f"{100 * np.mean([true_id in ids[:cut] for true_id, ids in pairs]):.1f}" for cut in CUTS[:2])
            )

    def print_shared_person(self):
        """Paste one cut-out into the same spot of ten rooms: are they grouped, or do they match its source?"""
        queries = self.runs.rooms / "queries"
        person_paths, room_paths = sorted((queries / "person").iterdir())[::20], sorted((queries / "absent").iterdir())
        grouped_count, leads = 0, []

        def describe_image(image):
            return self.method.describe(Picture(image), "evidence")

        for path, start in zip(person_paths, cycle(range(0, len(room_paths), 10))):
            person, outline = open_image(path), Image.open(self.runs.rooms / "masks" / f"{path.stem}.png").convert("L")
            rooms = [open_image(room_path).resize(person.size) for room_path in room_paths[start : start + 10]]
            pasted = map_in_threads(describe_image, [Image.composite(person, room, outline) for room in rooms])
            pasted = [description for description in pasted if description.codes]
            clusters = cluster_files(self.method, [[x.codes] for x in pasted], [None] * len(pasted))
            grouped_count += sum(len(view) for cluster in clusters for view in cluster.views)
            gallery = replace(
                self.gallery,
                hotels=[*self.gallery.hotels, Hotel("planted")],
                hotel_indices=np.append(self.gallery.hotel_indices, np.int32(len(self.gallery.hotels))),
                blocks=[*self.gallery.blocks, stack_codes([describe_image(person).codes])],
                active_mask=np.append(self.gallery.active_mask, True),
            )
            for matches in (self.method.rank(description, gallery, 100) for description in pasted):
                is_first = gallery.hotels[matches[0].hotel].id == "planted"
                leads.append(classify_lead(self.method, gallery, matches).lead if is_first else None)
        print_heading(f"one person pasted into ten rooms, {len(person_paths)} times", f"of {len(leads)} pictures")
        print_row("grouped", grouped_count)
        print_row("the gallery photograph with that person ranks first", sum(lead is not None for lead in leads))
        print_row("and is a lead", sum(lead in ("strong", "possible") for lead in leads))


def measure_groups(items, get_hotel_id):
    """Return the precision and the recall, in percent, of the pairs of `items` that share a group."""
    pairs = np.array(
        [
            (first.group is not None and first.group == second.group, get_hotel_id(first) == get_hotel_id(second))
            for first, second in combinations(items, 2)
        ]
    )
    return 100 * pairs.all(axis=1).sum() / pairs.sum(axis=0)
