"""The contract of a matcher: a way to find point correspondences between two pictures, for `compare`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar

from roomtrace.picture import Picture
from roomtrace.records.comparison import PairResult


class Matcher[Features](ABC):
    """Subclass this and offer the class through `roomtrace_matcher`. `Features` never leave their process.

    Each worker process makes one instance and gives it one core. The main process makes one too, so load a model on
    first use.
    """

    name: ClassVar[str]
    explanation: ClassVar[str]  # How it works, for a layperson. Every comparison prints this and the next three.
    measured_on: ClassVar[str]
    figures: ClassVar[dict[str, float]]  # Percentages, each under a name in plain words.
    # The fraction of pictures that are consistent with another unit of their resort. None: it was not measured.
    lookalike_rate: ClassVar[float | None] = None
    side: ClassVar[int] = 448  # Decoders may reduce a picture's short side to this many pixels.

    def __init__(self, files: Mapping[str, Path]) -> None:
        self.files = files

    @classmethod
    def select_files(cls, method_files: Mapping[str, Path], model: Path | None) -> Mapping[str, Path]:
        """Return the files that the matcher needs, by short names, or raise `RoomtraceError`. Never download.

        `method_files` are those of the method in use, which an index carries. `model` is a directory that the user
        named.
        """
        return {}

    @abstractmethod
    def extract_features(self, picture: Picture) -> Features:
        """Describe an upright `picture`. Nothing under `picture.mask` may affect the result."""

    @abstractmethod
    def compare_features(self, questioned: Features, reference: Features) -> PairResult:
        """Compare two pictures. Correspondences are in fractions of the images that `extract_features` was given."""
