"""The examiner's work, stored in the custody log and nowhere else."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import RLock
from typing import cast

from msgspec.structs import replace

from roomtrace.custody import (
    CustodyLog,
    CustodyState,
    LogEntry,
    Review,
    ReviewEvent,
    UserConfig,
    check_key,
    load_verified_log,
)


class ReviewStore:
    """A thread-safe view of a report's custody log. Another process may append to the same log."""

    def __init__(self, directory: Path, user_config: UserConfig) -> None:
        """Start the custody check on a thread, so that hashing a large report overlaps the rest of the start."""
        check_key(user_config.key)
        self.directory, self.user_config = directory, user_config
        executor = ThreadPoolExecutor(1)
        self._pending_log = executor.submit(load_verified_log, directory)
        executor.shutdown(wait=False)
        self.lock = RLock()  # Hold it across a read and the append that depends on it.
        self._review: Review | None = None
        self._review_entry_count = 0

    def wait_for_log(self) -> CustodyLog:
        """Return the log once its check has ended. Raises `CustodyLogError` if the directory failed the check."""
        return self._pending_log.result()

    def append_event[E: ReviewEvent](
        self, event: E, examiner: str, attachments: Mapping[str, bytes] | None = None
    ) -> LogEntry[E]:
        """Log `event` under the name `examiner`, and return its entry.

        If the latest entry has the same event, examiner and attachments, as after a double click, it is returned.
        """
        case = replace(self.user_config.case, examiner=examiner.strip())
        with self.lock:
            latest = self.wait_for_log().read_entries().entries[-1]
            is_repeated = (latest.event, latest.examiner) == (event, case.examiner)
            if is_repeated and latest.files.keys() >= set(attachments or ()):
                return cast(LogEntry[E], latest)
            return self.wait_for_log().append_entry(event, self.user_config._replace(case=case), attachments)

    def read_review(self) -> Review:
        """Return the current review. It is the same object until the log grows."""
        with self.lock:
            entry_count = len(self.wait_for_log().read_entries().entries)
            if self._review is None or entry_count != self._review_entry_count:
                self._review, self._review_entry_count = Review.from_log(self.wait_for_log()), entry_count
            return self._review

    def read_custody(self) -> CustodyState:
        with self.lock:
            return CustodyState.from_log(self.wait_for_log().read_entries())

    def has_attachment(self, name: str) -> bool:
        with self.lock:
            return any(name in entry.files for entry in self.wait_for_log().entries)
