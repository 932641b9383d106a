"""Measure the splitting of collages on Rooms `dev`: panels found, and ordinary photographs that are split.

usage: python benchmarks/panels.py SHARED_DIRECTORY [COLLAGES_PER_CELL]

Files go through the decoder and `extract_views`, at 168 pixels, the lowest resolution of `scene`. No model is needed:
every part counts as a room, so the room filter does not enter the figures.
"""

import sys
import time
from io import BytesIO
from pathlib import Path
from typing import get_args

import numpy as np
from PIL import Image, ImageOps

from roomtrace import Content, Description, Method, extract_views
from roomtrace.evaluation.collages import MAX_PANEL_COUNT, Layout, build_collage, count_found_panels

CONDITIONS = "as-is", "phone", "person", "redacted"


class AcceptingMethod(Method):
    side = 168

    def describe(self, picture, purpose, force=False):
        return Description(())


def find_segment_areas(data):
    content = Content("picture", len(data), data[:4096], BytesIO(data))
    extracted = extract_views(AcceptingMethod(None, {}), content, "evidence")
    return [view.picture.area for view in extracted.views] if extracted.segment_kind else []


def encode_image(image):
    image.save(buffer := BytesIO(), "JPEG", quality=92)
    return buffer.getvalue()


def measure_collages(queries, collage_count):
    print(f"| panels found, of photographs that are | {' | '.join(CONDITIONS)} | all |\n| --- |{' ---: |' * 5}")
    rng = np.random.default_rng(0)
    layouts = get_args(Layout)
    counts = np.zeros((len(layouts), len(CONDITIONS), 2), int)  # Panels that were found, and all panels.
    for layout_index, condition_index in np.ndindex(counts.shape[:2]):
        paths = sorted((queries / CONDITIONS[condition_index]).iterdir())
        for _ in range(collage_count):
            photographs = [Image.open(path) for path in rng.choice(paths, MAX_PANEL_COUNT, replace=False)]
            collage, expected_areas = build_collage(photographs, layouts[layout_index], rng)
            found_count = count_found_panels(expected_areas, find_segment_areas(encode_image(collage)))
            counts[layout_index, condition_index] += found_count, len(expected_areas)
    for name, row in *zip(layouts, counts, strict=True), (f"all {counts[..., 1].sum():,} panels", counts.sum(axis=0)):
        print(f"| {name} |", *(f"{found / total:.1%} |" for found, total in (*row, row.sum(axis=0))))


def measure_photographs(shared):
    print("\n| single photographs | files | split | CPU ms each, with decoding |\n| --- | ---: | ---: | ---: |")
    queries = shared / "rooms/dev/queries"
    directories = {path.name: path for path in sorted(queries.iterdir()) if path.is_dir()}
    directories["Guests"] = shared / "guests/dev/queries/guest"
    file_sets = {
        name: [path.read_bytes() for path in sorted(directory.iterdir())] for name, directory in directories.items()
    }
    originals = [Image.open(BytesIO(data)) for data in file_sets["as-is"]]
    file_sets["as-is, sideways"] = [encode_image(image.rotate(90, expand=True)) for image in originals]
    file_sets["as-is, cropped to 2:1"] = [encode_image(ImageOps.fit(image, (800, 400))) for image in originals]
    for name, files in file_sets.items():
        start = time.process_time()
        split_count = sum(bool(find_segment_areas(data)) for data in files)
        milliseconds = 1000 * (time.process_time() - start) / len(files)
        print(f"| {name} | {len(files)} | {split_count} ({split_count / len(files):.1%}) | {milliseconds:.1f} |")


if __name__ == "__main__":
    shared_directory = Path(sys.argv[1])
    measure_collages(shared_directory / "rooms/dev/queries", int(sys.argv[2]) if sys.argv[2:] else 30)
    measure_photographs(shared_directory)
