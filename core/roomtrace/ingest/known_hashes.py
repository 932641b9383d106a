"""Lists of the hashes of files that a lab knows to be harmless."""

import codecs
import hashlib
import re
from binascii import unhexlify
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from roomtrace.errors import RoomtraceError
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Hashes
from roomtrace.records.provenance import HashListUsed
from roomtrace.utils.files import extend_path

DIGEST_SIZES = (16, 20, 32)  # In bytes: MD5, SHA-1 and SHA-256.
CHUNK_BYTES = 1 << 20
MAX_LINE_BYTES = 1 << 20
MAX_HEADER_LINES = 50
# A hash in the first column, perhaps quoted. `md5sum` puts a backslash before it if it has escaped the file's name.
HASH_LINE_PATTERN = re.compile(rb"""[\s"'\\]*([0-9a-fA-F]{64}|[0-9a-fA-F]{40}|[0-9a-fA-F]{32})(?:[\s"',;|]|$)""")
IGNORED_LINE_PATTERN = re.compile(rb"""[\s"',;]*(?:#|$)""")


class _DigestTable:
    """Digests of one size, searched by their first 8 bytes, which sort many times faster than whole digests."""

    def __init__(self, data: bytearray, digest_size: int) -> None:
        self._digests = np.frombuffer(data, np.uint8).reshape(-1, digest_size)
        prefixes = np.ascontiguousarray(self._digests[:, :8]).view("<u8").ravel()
        self._order = np.argsort(prefixes).astype(np.uint32)
        self._sorted_prefixes = np.sort(prefixes)

    def __contains__(self, digest: bytes) -> bool:
        prefix = np.uint64(int.from_bytes(digest[:8], "little"))
        index = self._sorted_prefixes.searchsorted(prefix)
        while index < len(self._order) and self._sorted_prefixes[index] == prefix:
            if self._digests[self._order[index]].tobytes() == digest:
                return True
            index += 1
        return False


class KnownHashes:
    """A set of MD5, SHA-1 and SHA-256 digests. The main process holds it once, for all workers.

    `digests` maps each digest size to the concatenated digests. `lists` records the files that they came from.
    """

    def __init__(self, digests: dict[int, bytearray], lists: Sequence[HashListUsed] = ()) -> None:
        self._tables = {size: _DigestTable(data, size) for size, data in digests.items() if data}
        self.lists = tuple(lists)

    @classmethod
    def from_files(cls, paths: Iterable[Path]) -> KnownHashes:
        """Read text files with a hash at the start of each line. Raises `RoomtraceError`, naming a line without one."""
        digests = {size: bytearray() for size in DIGEST_SIZES}
        return cls(digests, [_read_hash_list(path, digests) for path in paths])

    def __contains__(self, hashes: Hashes) -> bool:
        hex_digests = dict(zip(DIGEST_SIZES, (hashes.md5, hashes.sha1, hashes.sha256), strict=True))
        return any(bytes.fromhex(hex_digests[size]) in table for size, table in self._tables.items())


def _read_hash_list(path: Path, digests: dict[int, bytearray]) -> HashListUsed:
    """Append the hashes of `path` to `digests`. Lines before the first hash are a title or column headings."""
    file_digest, hash_count, line_count = hashlib.sha256(), 0, 0
    try:
        with extend_path(path).open("rb") as file:
            while chunk := file.read(CHUNK_BYTES) + file.readline(MAX_LINE_BYTES):
                file_digest.update(chunk)
                lines = chunk.removeprefix(codecs.BOM_UTF8).splitlines()
                if _append_uniform_lines(lines, digests):
                    hash_count += len(lines)
                else:
                    hash_count = _append_mixed_lines(path, lines, line_count + 1, hash_count, digests)
                line_count += len(lines)
    except OSError as error:
        raise RoomtraceError(f"Cannot read known_hashes={path}: {error.strerror}.") from error
    if not hash_count:
        raise _build_format_error(path, "holds no hash")
    return HashListUsed(escape_surrogates(str(path)), file_digest.hexdigest(), hash_count)


def _append_uniform_lines(lines: list[bytes], digests: dict[int, bytearray]) -> bool:
    """The fast path: if every line is a bare hash of one algorithm, append them all and return True."""
    lengths = set(map(len, lines))
    if len(lengths) == 1 and (length := lengths.pop()) / 2 in digests:
        with suppress(ValueError):
            digests[length // 2] += unhexlify(b"".join(lines))
            return True
    return False


def _append_mixed_lines(
    path: Path, lines: list[bytes], first_line_number: int, hash_count: int, digests: dict[int, bytearray]
) -> int:
    """Append the hash of each line, and return `hash_count` plus their number."""
    for line_number, line in enumerate(lines, first_line_number):
        if match := HASH_LINE_PATTERN.match(line):
            digest = unhexlify(match[1])
            digests[len(digest)] += digest
            hash_count += 1
        elif not IGNORED_LINE_PATTERN.match(line):
            if hash_count:
                raise _build_format_error(path, f"has no hash in line {line_number:,}: {line[:80].decode('latin-1')!r}")
            if line_number > MAX_HEADER_LINES:
                raise _build_format_error(path, f"has no hash in its first {MAX_HEADER_LINES} lines")
    return hash_count


def _build_format_error(path: Path, problem: str) -> RoomtraceError:
    return RoomtraceError(
        f"known_hashes={path} {problem}; expected UTF-8 or ASCII text with a hexadecimal MD5, SHA-1 or SHA-256 at the "
        "start of each line."
    )
