"""The interface of a method: a way to describe pictures and to compare them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from roomtrace.picture import Picture
from roomtrace.records.base import FULL_AREA, Area, Record, compose_areas
from roomtrace.records.findings import Region, Rotation, Swatch
from roomtrace.records.provenance import Calibration
from roomtrace.retrieval.gallery import Gallery
from roomtrace.retrieval.search import nearest

Purpose = Literal["gallery", "evidence"]
Codes = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Description:
    """The features that a method extracts from one picture.

    `codes` are arrays whose shape and dtype are the same for every picture of a purpose. An index stores those of a
    gallery photograph; those of evidence stay in memory, for `Method.link`. The code named `vector` is a float32
    embedding of unit length. The core stores it in one byte a dimension, searches it (`nearest`), and uses it to find
    near-duplicates and likely members of a group.
    """

    palette: tuple[Swatch, ...]  # Largest share first.
    codes: Codes = field(default_factory=dict)  # Empty when the picture is set aside.
    not_a_room: str | None = None  # The reason why it is set aside.
    ignored: NDArray[np.bool_] | None = None  # A grid of any size over the picture: cells left out, mask included.
    person: bool = False  # A gallery photograph that shows a person gets no thumbnail. See `Method.screens_people`.
    detail: Any = None  # Whatever else `rank` needs. It never leaves the process.
    rotation: Rotation = 0  # `ignored` and all regions stay in the coordinates of the picture as it was given.


class Sighting(Record, frozen=True):
    """A gallery photograph that resembles the evidence."""

    row: int
    score: float
    regions: tuple[Region, ...] = ()  # In fractions of the two `Picture`s that were described.

    def map_regions(self, evidence_area: Area, reference_area: Area = FULL_AREA) -> Sighting:
        """Return a copy with `regions` in fractions of two larger pictures, of which these areas were described."""
        if evidence_area == reference_area == FULL_AREA:
            return self
        regions = (
            Region(
                compose_areas(evidence_area, region.evidence),
                compose_areas(reference_area, region.reference),
                region.score,
            )
            for region in self.regions
        )
        return replace(self, regions=tuple(regions))


class Match(Record, frozen=True):
    """A hotel that resembles the evidence. Every number is a Python `int` or `float`."""

    hotel: int  # Its index in `Gallery.hotels`.
    score: float  # On a scale on which the scores of several pictures can be added.
    parts: dict[str, float]
    sightings: tuple[Sighting, ...]  # Its best few photographs, best first.


class Method(ABC):
    """Subclass this and offer the class through `roomtrace_methods`. Only `describe` is required.

    Each worker process creates one instance and gives it one core. The main process creates one too, only to call
    `link` and `compute_joint_standing`, so load a model on first use.
    """

    name: ClassVar[str]
    explanation: ClassVar[str] = ""  # How it works, for a layperson. Reports print it.
    Options: ClassVar[type[Record]] = Record  # Fields with defaults, which users set with `--set NAME=VALUE`.
    # Whether `describe` sets `Description.person` for gallery photographs. Only then does an index keep thumbnails.
    screens_people: ClassVar[bool] = False
    # The options that turn the room filter on for a gallery, if it is off by default. For `--compare-cleaning`.
    room_filter_options: ClassVar[Mapping[str, bool]] = {}

    side: int | None = 224  # Decoders may reduce a picture's short side to this many pixels. None: never.
    crops: bool = True  # Whether borders are cropped, and collages and panoramas split, before `describe`.
    duplicate: float = 0.95  # Vectors with a larger cosine are near-duplicates.
    calibration: Calibration | None = None  # Without one the method gives no leads.

    def __init__(self, options: Any, files: Mapping[str, Path]) -> None:
        """`options` is an instance of `Options`; `files` are those of `select_files`, or an index's copies of them."""
        self.options = options
        self.files = files

    @classmethod
    def gather(cls, model: Path | None, download: bool) -> Mapping[str, Path]:
        """Return the paths of the files that the method needs, by short names. An index keeps a copy of each.

        `model` is a directory that the user named; `download` permits network access. Raise `RoomtraceError`, saying
        how to get the file, if one is missing.
        """
        return {}

    @classmethod
    def select_files(cls, options: Any, model: Path | None, download: bool) -> Mapping[str, Path]:
        """Override this in place of `gather` if the files depend on `options`, an instance of `Options`."""
        return cls.gather(model, download)

    def get_rebuild_advice(self) -> str | None:
        """Return one sentence for `index info` if an index with `self.files` would gain from a rebuild."""
        return None

    @abstractmethod
    def describe(self, picture: Picture, purpose: Purpose, force: bool = False) -> Description:
        """Describe `picture`. With `force`, return codes even if it is no room, unless all of it is ignored."""

    def rank(self, description: Description, gallery: Gallery, top: int) -> list[Match]:
        """Return the `top` best of the hotels that have a row in `gallery.active_mask`, best first."""
        matches = []
        for hotel_index, rows, scores in nearest(gallery, description.codes["vector"], top, 3):
            sightings = tuple(map(Sighting, rows.tolist(), scores.tolist(), strict=True))
            matches.append(Match(hotel_index, sightings[0].score, {self.name: sightings[0].score}, sightings))
        return matches

    def search_region(self, picture: Picture, area: Area, gallery: Gallery, top: int) -> list[Match]:
        """Rank hotels by the object in `area` alone. Regions are in fractions of the whole `picture`."""
        description = self.describe(picture.crop(area), "evidence", force=True)
        matches = self.rank(description, gallery, top) if description.codes else []
        return [
            replace(match, sightings=tuple(sighting.map_regions(area) for sighting in match.sightings))
            for match in matches
        ]

    def standing(self, matches: Sequence[Match], hotels: int) -> float:
        """Return how far the first of 2 to 30 `matches` stands out in a gallery of `hotels` hotels.

        `calibration` turns it into a lead. To test for a lead to a chain, the core also calls it with the other hotels
        of that chain left out.
        """
        return matches[0].score - matches[1].score

    def compute_joint_standing(self, scores: Sequence[float], picture_count: int, hotel_count: int) -> float:
        """Return `standing` for a joint ranking, to be compared with `Calibration.joint_strong` and `joint_possible`.

        `scores` are 2 to 30 hotels' mean scores over `picture_count` distinct pictures, best first.
        """
        return scores[0] - scores[1]

    def is_duplicate(self, vector: NDArray[np.floating], others: NDArray[np.floating]) -> NDArray[np.bool_]:
        """Return whether `vector` is a near-duplicate of each of `others`, of shape (..., len(vector))."""
        return np.asarray(others @ vector > self.duplicate)

    def link(self, codes: Codes, others: Sequence[Codes]) -> NDArray[np.floating]:
        """Return the probability that each of `others`, a picture's few nearest neighbours, shows the same place.

        Groups form where the mean over the pairs between two sets of pictures is above a half. Several threads may
        call it at once.
        """
        return self.is_duplicate(codes["vector"], np.stack([other["vector"] for other in others])).astype(float)
