"""The `paper` method, from Herrmann, Bamigbade, Sheppard and Scanlon, "Perceptual Colour-based Geolocation of Human
Trafficking Images for Digital Forensic Investigation".

The publication does not say how the distances of a picture's colours are combined: here, by their unweighted mean.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray
from PIL import ImageOps

from roomtrace import (
    Calibration,
    Description,
    Gallery,
    Match,
    Method,
    Picture,
    Purpose,
    Record,
    RoomtraceError,
    Sighting,
    Swatch,
)
from roomtrace_plugins.methods.colour.method import Colour
from roomtrace_plugins.methods.measured import MEASURED_ON, RANKS

if TYPE_CHECKING:
    from roomtrace.evaluation import ProtocolResult, StageRunner

MAX_DISTANCES_PER_BATCH = 2**20
TOP_K_ACCURACY = {2: (2.3, 10.6, 46.5), 20: (6.8, 23.8, 69.5)}  # Top-1, top-10 and top-100, by the number of colours.


class PaperOptions(Record, frozen=True):
    colours: Annotated[int, Meta(ge=1, le=256)] = 2
    space: Literal["rgb", "hsv", "hls"] = "rgb"
    rarity: Annotated[float, Meta(ge=0, le=4)] = 0.0  # The exponent of the weight of a colour that few hotels have.
    clean: bool = False  # Exclude pictures that show no room from an index, with the filter of `colour`.


class Paper(Method):
    name = "paper"
    explanation = (
        "Each picture is reduced to a few average colours, and the colours of all of a hotel's photographs are pooled. "
        "The hotel whose pool comes nearest to the picture's colours ranks first. This is a published method, offered "
        "for comparison. It allows for neither lighting nor people, and it gives no leads."
    )
    Options = PaperOptions
    options: PaperOptions
    room_filter_options: ClassVar[Mapping[str, bool]] = {"clean": True}
    protocol_option_names = "colours", "clean"
    side = None
    crops = False

    def __init__(self, options: PaperOptions, files: Mapping[str, Path]) -> None:
        super().__init__(options, files)
        if options in map(PaperOptions, TOP_K_ACCURACY):
            figures = dict(zip(RANKS, TOP_K_ACCURACY[options.colours], strict=True))
            self.calibration = Calibration(MEASURED_ON, figures, 1000)

    def describe(self, picture: Picture, purpose: Purpose, force: bool = False) -> Description:
        colours = _extract_median_cut(picture, self.options.colours)
        swatches = tuple(map(_convert_to_swatch, colours))
        ignored = picture.ignored(64, 64)
        if not colours:
            return Description(swatches, not_a_room="all of the picture is masked or missing", ignored=ignored)
        reason = (
            self._room_filter.describe(picture, purpose).not_a_room
            if self.options.clean and purpose == "gallery"
            else None
        )
        if reason and not force:
            return Description(swatches, not_a_room=reason, ignored=ignored)
        points = np.array([_convert_to_point(colour, self.options.space) for colour in colours], np.float32)
        codes = {"colours": np.resize(points, (self.options.colours, 3))}  # Duplicates do not change a pool.
        return Description(swatches, codes, reason, ignored, detail=points)

    def rank(self, description: Description, gallery: Gallery, top: int) -> list[Match]:
        points = description.detail
        pool_distances = np.full((len(gallery.hotels), len(points)), np.inf)
        for rows, colours in gallery.iter_codes("colours", MAX_DISTANCES_PER_BATCH // self.options.colours**2):
            np.minimum.at(pool_distances, gallery.hotel_indices[rows], _compute_distances(colours, points))
        hotels = np.flatnonzero(np.isfinite(pool_distances[:, 0]))
        # A rare colour is far from most pools.
        weights = (1 + pool_distances[hotels].mean(axis=0)) ** self.options.rarity
        weights /= weights.sum()
        scores = -(pool_distances[hotels] * weights).sum(axis=1)
        best = np.argsort(-scores, kind="stable")[:top]

        def build_match(hotel: int, score: float) -> Match:
            rows = gallery.get_hotel_rows(np.array([hotel]))
            row_scores = -_compute_distances(gallery.codes("colours", rows), points) @ weights
            order = np.argsort(-row_scores, kind="stable")[:3]
            return Match(
                hotel,
                score,
                {self.name: score},
                tuple(map(Sighting, rows[order].tolist(), row_scores[order].tolist(), strict=True)),
            )

        return list(map(build_match, hotels[best].tolist(), scores[best].tolist(), strict=True))

    def run_protocol(
        self, gallery: Path, hotel_ids: Mapping[str, str], output_directory: Path, stages: StageRunner
    ) -> list[ProtocolResult]:
        """Repeat the publication's experiment, for `reproduce_publication`."""
        from roomtrace_plugins.methods.publication import output, protocol  # They import Matplotlib.

        return output.write_results(protocol.run_protocol(gallery, hotel_ids, self, stages), gallery, output_directory)

    @cached_property
    def _room_filter(self) -> Colour:
        return Colour(Colour.Options(), Colour.gather(None, download=False))


def _extract_median_cut(picture: Picture, colour_count: int) -> list[Any]:
    """Return Pylette's colours, most frequent first. It gets pixels, never a path: it downloads any URL-like text."""
    pylette, image = _import_pylette(), picture.image
    if picture.mask:
        image = image.convert("RGBA")
        image.putalpha(ImageOps.invert(picture.mask))
    try:
        return list(pylette.extract_colors(image, colour_count, mode="MC", alpha_mask_threshold=127).colors)
    except pylette.NoValidPixelsError:
        return []


def _import_pylette() -> Any:
    try:
        import pylette
    except ImportError as error:
        raise RoomtraceError(
            f"The paper method needs Pylette, which does not load: {error}. Pylette uses desktop OpenCV, so a server "
            "needs libGL (on Debian or Ubuntu: apt install libgl1 libglib2.0-0). The other methods do without it."
        ) from error
    return pylette


def _convert_to_swatch(colour: Any) -> Swatch:
    red, green, blue = colour.rgb
    return Swatch.of(red, green, blue, colour.frequency)


def _convert_to_point(colour: Any, space: str) -> tuple[float, ...]:
    """Return the coordinates of `colour` in `space`, 255 units across. HSV and HLS are cylinders."""
    if space == "rgb":
        return tuple(colour.rgb)
    hue, second, third = colour.to(space)
    saturation, height = (second, third) if space == "hsv" else (third, second)
    return 127.5 * saturation * math.cos(hue * math.tau), 127.5 * saturation * math.sin(hue * math.tau), 255 * height


def _compute_distances(palettes: NDArray[np.float32], points: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return the Euclidean distance from each point to each palette's nearest colour: (palette_count, point_count)."""
    pool, query = palettes.astype(np.float64), points.astype(np.float64)
    squares = (np.square(pool).sum(axis=2, keepdims=True) - 2 * pool @ query.T).min(axis=1)
    return np.asarray(np.sqrt(np.maximum(squares + np.square(query).sum(axis=1), 0)))
