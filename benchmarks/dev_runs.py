"""The indexes and reports of the accuracy benchmark, each made on first use and kept in a work directory."""

import csv
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import roomtrace
from roomtrace import Query, Report, Settings

CONDITIONS = ("as-is", "phone", "redacted", "person")
CUTS = (1, 10, 100)
METHODS = {
    "accurate": ("scene", {}),
    "fast": ("scene", {"profile": "fast"}),
    "colour": ("colour", {}),
    "paper-2": ("paper", {}),
    "paper-20": ("paper", {"colours": 20}),
}


class DevRuns:
    def __init__(self, shared_directory, work_directory):
        self.rooms, self.guests = shared_directory / "rooms" / "dev", shared_directory / "guests" / "dev"
        self.work_directory, self.truth = work_directory, {}
        for split in self.rooms, self.guests:
            with (split / "truth.csv").open(newline="") as file:
                self.truth |= {row["query"]: row for row in csv.DictReader(file)}

    def get_hotel_id(self, item):
        """Return the true hotel of a query. An absent room is its own hotel."""
        stem = Path(item.path).stem
        return self.truth[stem]["hotel_id"] if stem in self.truth else stem

    def is_within(self, item, cut):
        return self.get_hotel_id(item) in [candidate.hotel_id for candidate in item.candidates[:cut]]

    def get_index(self, name, with_guests=False):
        """Return the index of Rooms' gallery for a key of METHODS, `with_guests` of Guests' gallery too."""
        directory = self.work_directory / f"index-{name}{'-guests' * with_guests}"
        if with_guests and not directory.exists():
            copy = shutil.copytree(self.get_index(name), directory.with_suffix(".partial"), dirs_exist_ok=True)
            roomtrace.add_to_index(self.guests / "gallery", copy, hotels=self.guests / "hotels.csv")
            copy.rename(directory)
        elif not (directory / "manifest.json").exists():
            method, options = METHODS[name]
            roomtrace.build_index(self.rooms / "gallery", directory, method=method, options=options)
        return directory

    def get_items(self, evidence, index, rank_all=False):
        """Return the items of a `match` of the directory `evidence`, by the name of their parent directory."""
        name = "-".join(["report", *evidence.parts[-3:], index.name if index else "alone", *["all"] * rank_all])
        if not (self.work_directory / name / "report.json").exists():
            settings = Settings(index and str(index), query=Query(top=100, rank_all=rank_all))
            roomtrace.match([evidence], self.work_directory / name, settings).close()
        items = {}
        with Report(self.work_directory / name) as report:
            for item in report:
                items.setdefault(Path(item.path).parent.name or evidence.name, []).append(item)
        return items

    def get_rooms_items(self, name, rank_all=False):
        return self.get_items(self.rooms / "queries", self.get_index(name), rank_all)

    def get_guests_items(self, name):
        return self.get_items(self.guests / "queries", self.get_index(name, with_guests=True))

    def write_variants(self, name, source_directory, transforms):
        """Return a directory with a subdirectory of transformed copies for each entry of `transforms`."""
        directory, rng = self.work_directory / name, np.random.default_rng(0)
        for variant, transform in transforms.items():
            (directory / variant).mkdir(parents=True, exist_ok=True)
            for path in sorted(source_directory.iterdir()):
                transform(Image.open(path).convert("RGB"), rng).save(directory / variant / path.name, quality=92)
        return directory
