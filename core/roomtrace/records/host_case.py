"""The interface through which evidence is read from a forensic suite's case."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import IO


class HostCase(ABC):
    """A case of a host such as Autopsy. It is pickled for worker processes, so it must hold no open handle."""

    directory: Path

    @abstractmethod
    def open(self, host_id: str) -> IO[bytes]:
        """Return a seekable stream of the file with `host_id`, or raise `Unreadable` with the cause and the remedy."""

    def __str__(self) -> str:
        return str(self.directory)


type EvidenceLocation = Path | HostCase
"""Where one of a report's sources now is. Pass it to `Reader.open_item`."""
