"""The result of a verification."""

from dataclasses import dataclass, field


@dataclass
class Verification:
    """It is true if there are no faults."""

    faults: list[str] = field(default_factory=list)  # Each names a file.
    notes: list[str] = field(default_factory=list)  # What was checked, and what the checks do not cover.
    custody_hash: str | None = None  # The newest, if the log's chain is intact.

    def __bool__(self) -> bool:
        return not self.faults

    def merge_result(self, other: Verification) -> None:
        """Append the faults and notes of `other`."""
        self.faults += other.faults
        self.notes += other.notes
