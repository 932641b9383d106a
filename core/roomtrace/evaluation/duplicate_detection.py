"""Telling a copy of a photograph from another photograph of the same room, independently of the method."""

from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace.evaluation.queries import get_photograph_path
from roomtrace.index.reader import Index
from roomtrace.ingest.reader import open_path
from roomtrace.preprocessing.extraction import decode_frame
from roomtrace.retrieval.gallery import Rows, Vectors

GRID_SIDE = 16
SOURCE_SIDE = 4 * GRID_SIDE
MIN_COPY_CORRELATION = 0.75
CROPS = [(0.0, 0.0, 1.0, 1.0)] + [
    (left, top, left + width, top + height)
    for width, height in ((0.9, 0.9), (0.8, 0.8), (0.7, 0.7), (1, 0.75), (0.75, 1))
    for left in np.unique(np.linspace(0, 1 - width, 5)).tolist()
    for top in np.unique(np.linspace(0, 1 - height, 5)).tolist()
]

Signature = NDArray[np.float32]


def compute_signature(image: Image.Image) -> Signature:
    """Return unit vectors of coarse gradients, of shape (len(CROPS), 2, length): each crop, plain and mirrored.

    They hardly change with size, compression or lighting.
    """
    grey = image.convert("L").resize((SOURCE_SIDE, SOURCE_SIDE), Image.Resampling.BOX)
    boxes = (np.array(CROPS) * SOURCE_SIDE).tolist()
    crops = np.array([grey.resize((GRID_SIDE, GRID_SIDE), Image.Resampling.BILINEAR, box) for box in boxes], np.float32)
    variants = np.stack([crops, crops[..., ::-1]], axis=1)
    gradients = np.stack([np.gradient(variants, axis=axis) for axis in (2, 3)], axis=2).reshape(len(CROPS), 2, -1)
    gradients = np.tanh(gradients / (np.abs(gradients).mean(axis=2, keepdims=True) + 1e-3))
    signature: Signature = gradients / (np.linalg.norm(gradients, axis=2, keepdims=True) + 1e-6)
    return signature


def is_same_photograph(first: Signature, second: Signature) -> bool:
    """Return whether either picture correlates with a crop of the other, mirrored or not."""
    return bool(max((first @ second[0, 0]).max(), (second @ first[0, 0]).max()) > MIN_COPY_CORRELATION)


class DuplicateDetector:
    """Finds the photographs of `index` that are copies of a query. `gallery` is their directory, if it has moved."""

    def __init__(self, index: Index, gallery: Path | None) -> None:
        self._index, self._gallery_directory = index, gallery
        self._get_signature = lru_cache(256)(self._load_signature)

    def find_copies(self, rows: Rows, image: Image.Image, sha256: str, vector: Vectors | None) -> Rows:
        """Return those of `rows` that have the query's `sha256`, or resemble its `image` or its `vector`."""
        gallery, signature = self._index.gallery, compute_signature(image)
        is_identical = np.isin(rows, self._index.find_rows(sha256))
        is_similar = np.array([is_same_photograph(signature, self._get_signature(row)) for row in rows.tolist()], bool)
        if vector is not None and len(rows):
            stored_vectors = gallery.get_vectors(rows)
            if is_identical.any():  # Its stored vector is free of any augmentation.
                vector = stored_vectors[is_identical.argmax()]
            elif gallery.metric is not None:
                vector = vector @ gallery.metric
            is_similar |= self._index.method.is_duplicate(vector / np.linalg.norm(vector), stored_vectors)
        return rows[is_identical | is_similar]

    def _load_signature(self, row: int) -> Signature:
        if thumbnail := self._index.get_thumbnail(row):
            return compute_signature(Image.open(BytesIO(thumbnail), formats=["JPEG"]))
        path = get_photograph_path(self._index, row, self._gallery_directory)
        if not path.is_file():  # The hash and the vector remain.
            return compute_signature(Image.new("L", (1, 1)))
        with open_path(path) as content:
            return compute_signature(decode_frame(content, SOURCE_SIDE, None).image)
