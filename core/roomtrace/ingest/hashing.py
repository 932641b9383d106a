"""Hashing of a file in the same pass in which a parser reads it."""

import hashlib
from typing import IO

from roomtrace.records.evidence import Hashes

CHUNK_BYTES = 1 << 20
MAX_GAP_BYTES = 1 << 26  # A longer seek is random access, as to a ZIP's directory, and is not followed.


class StreamHasher:
    """Computes the MD5, SHA-1 and SHA-256 of `stream`. What is read through `read_at` in order is read only once."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._digests = hashlib.md5(usedforsecurity=False), hashlib.sha1(usedforsecurity=False), hashlib.sha256()
        self._hashes: Hashes | None = None
        self.hashed_size = 0

    def read_at(self, offset: int, count: int) -> bytes:
        """Return `count` bytes of the stream from `offset`, and hash those that continue the hashed prefix."""
        while 0 < (gap_size := offset - self.hashed_size) <= MAX_GAP_BYTES:
            if not self.read_at(self.hashed_size, min(gap_size, CHUNK_BYTES)):
                break
        self._stream.seek(offset)
        data = self._stream.read(count)
        if offset <= self.hashed_size < offset + len(data):
            for digest in self._digests:
                digest.update(memoryview(data)[self.hashed_size - offset :])
            self.hashed_size = offset + len(data)
        return data

    def finish_hashes(self) -> Hashes:
        """Hash the rest of the stream, once, and return the hashes."""
        if self._hashes is None:
            while self.read_at(self.hashed_size, CHUNK_BYTES):
                pass
            self._hashes = Hashes(*(digest.hexdigest() for digest in self._digests))
        return self._hashes
