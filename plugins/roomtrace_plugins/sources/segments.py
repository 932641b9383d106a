"""Evidence that is split into several files: x.E01, x.E02; x.001, x.002; x.aa, x.ab; x.z01, x.z02, x.zip."""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, count, product
from string import ascii_lowercase, ascii_uppercase
from typing import IO

from roomtrace import Content, SystemFaultError, Unreadable, Unsupported
from roomtrace_plugins.sources.signatures import detect_container, is_disk
from roomtrace_plugins.sources.streams import slice_stream

RAW_SEGMENT_NAME = re.compile(r"(.+\.)(\d{2,4}|[a-f][a-z])", re.ASCII)
FIRST_EWF_NAME = re.compile(r"(.+\.)([Ees])([Xx]?)01")
ZIP_PART_NAME = re.compile(r"(.+\.)([Zz])\d{2,5}", re.ASCII)
LAST_ZIP_PART_SUFFIXES = ("zip", "ufdr", "ZIP", "UFDR")
ZIP_SPANNING_SIGNATURE = b"PK\x07\x08"
ZIP_END_RECORD = re.compile(rb"PK\x05\x06(?P<disk_number>..).{16}", re.DOTALL)
MAX_ZIP_END_BYTES = (1 << 16) + 128  # The end record, its comment and the ZIP64 records before it.


class Segments:
    """Files in one directory, read as one. Only one sibling is open at a time: an image may have thousands."""

    def __init__(self, content: Content, names: Iterable[str]) -> None:
        """`names` are in order, and include `content.name`. The first name that is missing ends the sequence."""
        self._content = content
        self._open_segment: tuple[int, IO[bytes]] | None = None
        self.names: list[str] = []
        self.sizes: list[int] = []
        for name in names:
            if name == content.name:
                self.sizes.append(content.size)
            elif (stream := content.open_sibling(name)) is not None:
                with stream:
                    self.sizes.append(stream.seek(0, io.SEEK_END))
            else:
                break
            self.names.append(name)
        self.offsets = [0, *accumulate(self.sizes)]
        self.total_size = self.offsets[-1]

    def read_at(self, offset: int, count: int) -> bytes:
        index = bisect_right(self.offsets, offset) - 1
        return self.read_segment(index, offset - self.offsets[index], count) if index < len(self.sizes) else b""

    def read_segment(self, index: int, offset: int, count: int) -> bytes:
        stream = self._content.stream if self.names[index] == self._content.name else self._open_sibling(index)
        stream.seek(offset)
        return stream.read(count)

    def close(self) -> None:
        if self._open_segment:
            self._open_segment[1].close()
            self._open_segment = None

    def _open_sibling(self, index: int) -> IO[bytes]:
        if self._open_segment is None or self._open_segment[0] != index:
            self.close()
            if (stream := self._content.open_sibling(self.names[index])) is None:
                raise SystemFaultError(f"The segment {self.names[index]} vanished while it was being read")
            self._open_segment = index, stream
        return self._open_segment[1]


def iter_raw_names(first_name: str) -> Iterator[str]:
    """Yield `first_name` and, if it ends in .000, .001 or .aa, the names that would follow it."""
    match = RAW_SEGMENT_NAME.fullmatch(first_name)
    if not match or match[2] not in _list_first_suffixes(match[2]):
        yield first_name
    elif match[2].isdigit():
        yield from (match[1] + str(number).zfill(len(match[2])) for number in count(int(match[2])))
    else:
        yield from (match[1] + "".join(letters) for letters in product(ascii_lowercase, repeat=2))


def iter_ewf_names(first_name: str) -> Iterator[str]:
    """Yield `first_name`, then E02 to E99, then EAA to ZZZ."""
    yield first_name
    if match := FIRST_EWF_NAME.fullmatch(first_name):
        stem, initial, version = match.groups()
        letters = ascii_uppercase if initial.isupper() else ascii_lowercase
        yield from (f"{stem}{initial}{version}{number:02}" for number in range(2, 100))
        for first, second, third in product(letters[letters.index(initial) :], letters, letters):
            yield f"{stem}{first}{version}{second}{third}"


def open_zip_parts(last_part: Content, part_count: int) -> Segments:
    """Return the parts .z01, .z02 and so on, then `last_part`. Raises `Unreadable` if one is missing."""
    stem = last_part.name.rpartition(".")[0]
    letter = "z" if _read_sibling_head(last_part, f"{stem}.Z01") is None else "Z"
    names = (last_part.name if n == part_count else f"{stem}.{letter}{n:02}" for n in range(1, part_count + 1))
    parts = Segments(last_part, names)
    if len(parts.names) < part_count:
        raise Unreadable(
            f"is the last of {part_count} parts of a split ZIP archive, and part .z{len(parts.names) + 1:02} is "
            "missing. Put all its parts into one directory and run again"
        )
    return parts


def is_last_zip_part(content: Content) -> bool:
    """Return whether `content` ends a split ZIP archive. Such a part starts in the middle of a member."""
    if not content.name.lower().endswith((".zip", ".ufdr")):
        return False
    tail = slice_stream(content.stream, content.size)(max(content.size - MAX_ZIP_END_BYTES, 0), MAX_ZIP_END_BYTES)
    match = ZIP_END_RECORD.match(tail, max(tail.rfind(b"PK\x05\x06"), 0))
    if match is None or match["disk_number"] == b"\0\0":
        return False
    # A single archive may have a damaged part number, or 0xFFFF to refer to its ZIP64 record.
    stem = content.name.rpartition(".")[0]
    has_first_part = any(_read_sibling_head(content, f"{stem}.{letter}01") for letter in "zZ")
    return has_first_part or not content.head.startswith(b"PK\x03\x04")


def reject_later_segment(content: Content) -> None:
    """Raise `Unsupported` if `content` is a segment whose files are listed under a sibling."""
    if match := ZIP_PART_NAME.fullmatch(content.name):
        has_first_part = (_read_sibling_head(content, f"{match[1]}{match[2]}01") or b"").startswith(
            ZIP_SPANNING_SIGNATURE
        )
        if has_first_part and any(_read_sibling_head(content, match[1] + suffix) for suffix in LAST_ZIP_PART_SUFFIXES):
            raise Unsupported("is a part of a split ZIP archive, whose files are listed under its last part")
    elif match := RAW_SEGMENT_NAME.fullmatch(content.name):
        stem, suffix = match.groups()
        for first_suffix in _list_first_suffixes(suffix):
            if suffix == first_suffix:
                return
            if (head := _read_sibling_head(content, stem + first_suffix)) is not None:
                if is_disk(head) or detect_container(stem, head) in ("zip", "seven_zip"):
                    raise build_later_segment_error()
                return


def build_later_segment_error() -> Unsupported:
    return Unsupported(
        "is a later segment of a split disk image or archive, whose files are listed under the first segment. "
        "If they are not, put all the segments into one directory and run again"
    )


def _read_sibling_head(content: Content, name: str) -> bytes | None:
    if name == content.name:
        return content.head
    if (stream := content.open_sibling(name)) is None:
        return None
    with stream:
        return stream.read(4096)


def _list_first_suffixes(suffix: str) -> tuple[str, ...]:
    return ("0".zfill(len(suffix)), "1".zfill(len(suffix))) if suffix.isdigit() else ("aa",)
