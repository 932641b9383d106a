"""Hotels-50K's own benchmark: its occlusion masks, and the CSV for its scorer.

The scorer is `evaluate/retrieval.py` at https://github.com/GWUvision/Hotels-50K. Its top-K counts pictures, not hotels.
"""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from roomtrace.errors import RoomtraceError
from roomtrace.evaluation.metrics import Outcome, compute_top_k
from roomtrace.evaluation.output import write_csv
from roomtrace.evaluation.queries import LabelledQuery
from roomtrace.evaluation.rates import Rate
from roomtrace.index.reader import Index
from roomtrace.preprocessing.extraction import decode_frame
from roomtrace.preprocessing.masks import apply_mask
from roomtrace.records.evidence import Content
from roomtrace.records.findings import Candidate

PICTURE_COUNT = 100  # The scorer's list for each query.
PICTURE_CUTOFFS = 1, 10, 100


def load_occlusion_mask(content: Content, mask_path: Path) -> bytes | None:
    """Return a test picture's mask as a PNG that is white over the occlusion, whichever colour the file uses for it.

    The occlusion is painted into the picture, so it is the side of the mask under which the picture is flat.
    """
    picture = apply_mask(decode_frame(content, 224, None), mask_path.read_bytes())
    is_white, grey = np.asarray(picture.mask) > 0, np.asarray(picture.image.convert("L"))
    if is_white.all() or not is_white.any():
        return None
    Image.fromarray(min(is_white, ~is_white, key=lambda side: grey[side].std())).save(png := BytesIO(), "PNG")
    return png.getvalue()


def rank_pictures(candidates: Sequence[Candidate], index: Index) -> tuple[int, ...]:
    """Return the rows that a report would cite, hotel by hotel, padded to `PICTURE_COUNT` with the gallery's first."""
    gallery = index.gallery
    cited_rows = [
        row
        for candidate in candidates
        for reference in candidate.references
        for row in index.find_rows(reference.sha256)
        if gallery.hotels[gallery.hotel_indices[row]].id == candidate.hotel_id
    ]
    return tuple(dict.fromkeys([*cited_rows, *gallery.active_rows[:PICTURE_COUNT].tolist()]))[:PICTURE_COUNT]


def check_scorer_inputs(index: Index, queries: Sequence[LabelledQuery]) -> None:
    """Raise `RoomtraceError`, before any query is run, if the scorer's CSV could not be written."""
    rows = index.gallery.active_rows
    if len(rows) < PICTURE_COUNT:
        raise RoomtraceError(
            f"Hotels-50K's scorer takes {PICTURE_COUNT} pictures a query; the gallery has {len(rows)}."
        )
    _parse_image_id(index.get_reference(int(rows[0])).path)
    if len({_parse_image_id(query.name) for query in queries}) < len(queries):
        raise RoomtraceError("Two queries have one image id. Give --queries one directory, like test/unoccluded.")


def write_scorer_csv(path: Path, index: Index, outcomes: Sequence[Outcome]) -> dict[int, Rate | None]:
    """Write the scorer's CSV, and return the picture top-K that it will count.

    The scorer skips a query that has no row, so an unranked query gets one too.
    """
    gallery = index.gallery
    rankings = [outcome.pictures or rank_pictures((), index) for outcome in outcomes]
    image_ids = {row: _parse_image_id(index.get_reference(row).path) for row in set().union(*rankings)}
    pairs = list(zip(outcomes, rankings, strict=True))
    write_csv(path, ([_parse_image_id(outcome.query), *map(image_ids.get, rows)] for outcome, rows in pairs), "ascii")
    hotel_ids = np.array([hotel.id for hotel in gallery.hotels])
    hits = (hotel_ids[gallery.hotel_indices[list(rows)]] == outcome.hotel_id for outcome, rows in pairs)
    ranks = [int(is_hit.argmax()) + 1 if is_hit.any() else None for is_hit in hits]
    true_ids = [outcome.hotel_id for outcome in outcomes]
    return {cutoff: compute_top_k(ranks, true_ids, cutoff) for cutoff in PICTURE_CUTOFFS}


def _parse_image_id(path: str) -> int:
    stem = PurePosixPath(path).stem
    if not stem.isdecimal():
        raise RoomtraceError(f"Hotels-50K's scorer knows pictures by number, like 3485.jpg, and {path} has none.")
    return int(stem)
