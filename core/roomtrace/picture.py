"""Decoded pixels. They are held in memory only."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from roomtrace.records.base import FULL_AREA, Area, compose_areas
from roomtrace.records.findings import Metadata

MASK_FILL = (128, 128, 128)  # Decoders paint it over missing and transparent pixels, so that those reach no method.


@dataclass(frozen=True)
class Picture:
    """A picture in sRGB with its orientation tag applied, usually smaller than the file's."""

    image: Image.Image  # Mode RGB.
    mask: Image.Image | None = None  # Mode L, of the same size. 255 is ignored: transparent, missing or masked.
    mask_given: bool = False  # The examiner gave a mask, which replaces a method's detection of people and redactions.
    area: Area = FULL_AREA  # The part of the file's picture that `image` shows.
    time: float | None = None  # Seconds into a video.
    # Start and end of the footage that a frame represents. Ranges that touch or overlap have no cut between them.
    time_range: tuple[float, float] | None = None

    def crop(self, area: Area) -> Self:
        """Return the part `area`, given in fractions of `image`. It is at least one pixel wide and high."""
        width, height = self.image.size
        left, top = min(round(area[0] * width), width - 1), min(round(area[1] * height), height - 1)
        box = left, top, max(round(area[2] * width), left + 1), max(round(area[3] * height), top + 1)
        mask = self.mask.crop(box) if self.mask else None
        return replace(self, image=self.image.crop(box), mask=mask, area=compose_areas(self.area, area))

    def ignored(self, width: int, height: int) -> NDArray[np.bool_]:
        """Return a grid of shape (`height`, `width`) that is true where `mask` covers over a tenth of the cell."""
        if self.mask is None:
            return np.zeros((height, width), np.bool_)
        return np.asarray(self.mask.resize((width, height), Image.Resampling.BOX)) > 25


@dataclass(frozen=True)
class Decoded:
    """The result of a `roomtrace_decode` plugin."""

    format: str
    width: int  # At full size, with the orientation tag applied.
    height: int
    pictures: tuple[Picture, ...]  # One, or a bounded sample of a video's frames, each with its `time`.
    metadata: Metadata = field(default_factory=Metadata)
    partial: bool = False
    notes: tuple[str, ...] = ()  # For the report: "only the preview was read", "converted from HDR".
    suffixes: tuple[str, ...] = ()  # The format's usual ones, like ".jpg". The report notes a name with another.
    # Set if `pictures` may miss a location of a video. It streams a frame of every view, while the content is open.
    scan_frames: Callable[[], Iterator[Picture]] | None = None
