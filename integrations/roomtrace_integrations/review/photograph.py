"""The record of a reference photograph that the page lists."""

from typing import Literal

from roomtrace import Record, Swatch
from roomtrace.custody import DisplayRotation

THUMBNAIL_SIDE = 96


class Photograph(Record, frozen=True):
    sha256: str
    kind: Literal["gallery", "visit"]
    path: str  # Relative to the gallery or to `directory`.
    sensitive: bool  # It may show a person: it is blurred until it is revealed, and is never copied into the log.
    directory: str | None = None  # Of a visit.
    rotation: DisplayRotation = 0
    palette: tuple[Swatch, ...] = ()
