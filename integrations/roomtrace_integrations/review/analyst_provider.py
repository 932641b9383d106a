"""The index and the method that searches, automatic masks and comparisons share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock

from PIL import Image

from roomtrace import Analyst, Picture, Report, RoomtraceError, Settings


class AnalystProvider:
    def __init__(self, report: Report, index_path: Path | None) -> None:
        """Open the report's index revision, at `index_path` if that is given, or else another index there."""
        self._header = report.head
        self.cautions: list[str] = []
        self._analyst = self._open_index(index_path)
        self.index = self._analyst.index if self._analyst else None
        self._lock = Lock()

    @contextmanager
    def acquire_analyst(self) -> Iterator[Analyst]:
        """Lock the analyst, because a method serves one thread at a time.

        Without an index it has the report's method alone. Raises `RoomtraceError` if that method's model is missing.
        """
        with self._lock:
            if self._analyst is None:
                self._analyst = Analyst(
                    Settings(method=self._header.method.name, model=self._header.run.settings.model)
                )
            yield self._analyst

    def preload_model(self) -> None:
        """Load the model and the gallery's codes, so that the first search is as fast as later ones."""
        if self.index is None:
            return
        noise = Picture(Image.effect_noise((320, 240), 40).convert("RGB"))
        with suppress(RoomtraceError), self.acquire_analyst() as analyst:  # A real search reports the error.
            if (description := analyst.method.describe(noise, "evidence", force=True)).codes:
                analyst.method.rank(description, self.index.gallery, 1)

    def _open_index(self, index_path: Path | None) -> Analyst | None:
        if cited := self._header.index:
            try:
                return Analyst(Settings(str(index_path or cited.path), cited.digest))
            except RoomtraceError as error:
                if index_path is None:
                    cause = error if Path(cited.path).exists() else f"The index is no longer at {cited.path}."
                    self.cautions.append(f"{cause} Searching is off until you start the review with --index DIR.")
                    return None
        if index_path is None:
            self.cautions.append("This report was made without an index. To search one, give it with --index DIR.")
            return None
        analyst = Analyst(Settings(str(index_path)))
        self.cautions.append(f"Searches use {index_path}, which is not the index that the report was made with.")
        return analyst
