"""Recognising copies of gallery photographs: in the evidence, and under many hotels of the gallery itself."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace.index.reader import Index
from roomtrace.method import Match, Method
from roomtrace.picture import Picture
from roomtrace.preprocessing.extraction import View
from roomtrace.preprocessing.perceptual_hash import (
    compute_hash_distance,
    compute_perceptual_hash,
    compute_rotated_hashes,
)
from roomtrace.retrieval.gallery import Gallery, Rows

CHECKED_HOTEL_COUNT = 3  # A copy ranks its original first, unless other hotels list the same photograph.
MAX_HASH_DISTANCE = 22  # Of 256 bits. Copies differ in up to about 15, and other photographs in 80 or more.
MIN_UNVERIFIED_COSINE = 0.995  # For a row with neither hash nor thumbnail.
MIN_STOCK_HOTEL_COUNT = 5  # A photograph that ranks so many hotels is a stock picture.
MAX_STOCK_DEPTH = 200  # Matches that are checked for stock pictures.


def find_identical_reference(index: Index, gallery: Gallery, view: View, matches: Sequence[Match]) -> str | None:
    """Return the SHA-256 of the photograph in `matches` of which `view` is a resized, rotated or re-encoded copy."""
    rows = np.array([sighting.row for match in matches[:CHECKED_HOTEL_COUNT] for sighting in match.sightings], np.intp)
    hashes = compute_rotated_hashes(view.picture.image)
    distances: dict[int, int] = {}
    for row in rows.tolist():
        reference_hash = index.get_perceptual_hash(row)
        if reference_hash is not None:
            distances[row] = compute_hash_distance(hashes, reference_hash)
        elif (estimate := _estimate_distance(index, gallery, view, hashes, row)) is not None:
            distances[row] = estimate
    copy_rows = [row for row, distance in distances.items() if distance <= MAX_HASH_DISTANCE]
    return index.get_sha256(min(copy_rows, key=distances.__getitem__)) if copy_rows else None


def _estimate_distance(index: Index, gallery: Gallery, view: View, hashes: NDArray[np.uint8], row: int) -> int | None:
    """A version 1 index stores no hashes: hash the thumbnail of `row` or, failing that, rely on the vectors."""
    rows, cosine = np.array([row]), None
    if (vector := view.description.codes.get("vector")) is not None:
        vector = gallery.apply_metric(vector)
        vector, (reference_vector,) = vector / np.linalg.norm(vector), gallery.get_vectors(rows)
        if not index.method.is_duplicate(vector, reference_vector):
            return None
        cosine = float(vector @ reference_vector)
    if thumbnail := index.get_thumbnail(row):
        ((_, area),) = index.get_hashes_and_areas(rows)
        reference = Picture(Image.open(BytesIO(thumbnail), formats=["JPEG"])).crop(area)
        return compute_hash_distance(hashes, compute_perceptual_hash(reference.image))
    return 0 if cosine is not None and cosine >= MIN_UNVERIFIED_COSINE else None


def find_stock_row(index: Index, gallery: Gallery, matches: Sequence[Match]) -> int | None:
    """Return the row of a photograph whose copies are the best references of many `matches`, if there is one."""
    rows = np.array([match.sightings[0].row for match in matches[:MAX_STOCK_DEPTH] if match.sightings], np.intp)
    if len(rows) < MIN_STOCK_HOTEL_COUNT:
        return None
    if "vector" in gallery.blocks[0]:
        vectors = gallery.get_vectors(rows)
        is_copy = vectors @ vectors.T > _get_copy_cosine(index.method)
    else:
        hashes = np.array([sha256 for sha256, _ in index.get_hashes_and_areas(rows)])
        is_copy = hashes[:, None] == hashes
    stock_rows = rows[is_copy.sum(axis=1) >= MIN_STOCK_HOTEL_COUNT]
    return int(stock_rows[0]) if len(stock_rows) else None


def find_copy_rows(index: Index, gallery: Gallery, row: int) -> Rows:
    """Return the active rows of `gallery` that hold the photograph of `row`, re-encoded or not. It scans them all."""
    if "vector" not in gallery.blocks[0]:
        return np.intersect1d(index.find_rows(index.get_sha256(row)), gallery.active_rows)
    (vector,), min_cosine = gallery.get_vectors(np.array([row])), _get_copy_cosine(index.method)
    chunks = np.array_split(gallery.active_rows, len(gallery.active_rows) // 8192 + 1)
    return np.concatenate([rows[gallery.compute_cosines(rows, vector) > min_cosine] for rows in chunks])


def _get_copy_cosine(method: Method) -> float:
    """Copies are more similar than near-duplicates, which may be distinct photographs of identical rooms."""
    return (1 + method.duplicate) / 2
