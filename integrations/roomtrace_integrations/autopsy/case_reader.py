"""Reads a file of a single-user Autopsy case by its object id, in place. The case database is only read.

The rules are those of `AbstractFile.read` in The Sleuth Kit's Java bindings: a local path, else a layout of byte
ranges, else an attribute in a file system.
"""

import io
import sqlite3
import threading
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import accumulate
from pathlib import Path, PureWindowsPath
from typing import IO

from roomtrace import (
    Container,
    Entry,
    EvidenceUnavailableError,
    HostCase,
    RandomAccessStream,
    Reader,
    Unreadable,
)

type ReadAt = Callable[[int, int], bytes]
"""Takes an offset and a byte count, and returns at most that many bytes."""

DATABASE_FILENAME = "autopsy.db"
FILE_SYSTEM_TYPE, DERIVED_TYPE = 0, 2  # Values of tsk_files.type.
DISK_FORMATS = {"raw", "split-raw", "e01", "vmdk", "vhd", "vhdx"}
# Encoding 1 of tsk_files_path: a header, then the content, with each byte XORed with 0xCA.
XOR_ENCODING, XOR_HEADER_BYTES, XOR_TABLE = 1, 32, bytes(value ^ 0xCA for value in range(256))
READ_BUFFER_BYTES = 2**18
EXTRACTION_REMEDY = (
    "In Autopsy, use Extract File(s), put the files in one directory at the paths that the report gives, "
    "and give that directory as --evidence"
)
FILE_QUERY = """
    SELECT type, size, tsk_files.data_source_obj_id, meta_addr, attr_type, attr_id, img_offset, path, encoding_type
    FROM tsk_files LEFT JOIN tsk_files_path USING (obj_id) LEFT JOIN tsk_fs_info ON tsk_fs_info.obj_id = fs_obj_id
    WHERE tsk_files.obj_id = ?
"""

_image_lock = threading.RLock()  # Open images are shared by all threads, and their libraries are not thread-safe.
_image_resources = ExitStack()


def find_case(path: Path, search_paths: Sequence[Path]) -> AutopsyCase | None:
    """Return the case whose directory, database or `.aut` file is `path`, or None if it is none of these."""
    if path.is_file() and (path.name == DATABASE_FILENAME or path.suffix.lower() == ".aut"):
        path = path.parent
    if (path / DATABASE_FILENAME).is_file() or any(path.glob("*.aut")):
        return AutopsyCase(path.absolute(), [search_path.absolute() for search_path in search_paths])
    return None


class AutopsyCase(HostCase):
    """The case in `directory`. Images and local files are sought in `search_paths`, then where the case has them."""

    def __init__(self, directory: Path, search_paths: Sequence[Path] = ()) -> None:
        self.directory, self.search_paths = directory, search_paths

    def open(self, host_id: str) -> IO[bytes]:
        rows = self._execute_query(FILE_QUERY, host_id)
        if not rows:
            raise EvidenceUnavailableError(
                f"the Autopsy case {self.directory} has no file with object id {host_id}. "
                "Give the case that the report was made in as --evidence"
            )
        [file] = rows
        if file["path"]:
            read_at = self._open_local_file(file)
        elif file["type"] != FILE_SYSTEM_TYPE:
            query = "SELECT byte_start, byte_len FROM tsk_file_layout WHERE obj_id = ? ORDER BY sequence"
            read_at = self._open_layout(file, self._execute_query(query, host_id))
        else:
            read_at = self._open_attribute(file)
        return io.BufferedReader(RandomAccessStream(read_at, file["size"]), READ_BUFFER_BYTES)

    def _execute_query(self, query: str, *parameters: object) -> list[sqlite3.Row]:
        """Run `query` on a connection of its own, so that no lock is held while Autopsy has the case open."""
        database_path = self.directory / DATABASE_FILENAME
        if not database_path.is_file():
            raise Unreadable(
                f"{self.directory} has no {DATABASE_FILENAME}, so it is a multi-user case, whose PostgreSQL database "
                f"Roomtrace does not read. {EXTRACTION_REMEDY}"
            )
        uri = database_path.as_uri() + "?mode=ro"
        if database_path.drive.startswith("\\"):  # SQLite refuses a host as the authority, but takes it in the path.
            uri = uri.replace("file://", "file:////", 1)
        try:
            with closing(sqlite3.connect(uri, timeout=30, uri=True)) as connection:
                connection.row_factory = sqlite3.Row
                return connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise Unreadable(f"{database_path} cannot be read as a case database ({error})") from error

    def _open_local_file(self, file: sqlite3.Row) -> ReadAt:
        header_bytes = XOR_HEADER_BYTES if file["encoding_type"] == XOR_ENCODING else 0
        if file["type"] == DERIVED_TYPE:  # Always relative to the case, even with a leading slash.
            path = self._find_path(file["path"].lstrip("/\\"), file["size"] + header_bytes)
        else:
            path = self._find_path(file["path"], file["size"] + header_bytes)
        if not header_bytes:
            return partial(_read_file, path)
        return lambda offset, count: _read_file(path, header_bytes + offset, count).translate(XOR_TABLE)

    def _open_layout(self, file: sqlite3.Row, ranges: Sequence[sqlite3.Row]) -> ReadAt:
        """`ranges` are offsets into the whole decoded image, not into a volume."""
        segments = self._find_segments(file)
        if image := _open_image(segments[0]):
            parts = [(_open_member(image, f"range.{start}.{length}"), length) for start, length in ranges]
            return _concatenate_parts(parts)
        # With no partition table or file system, as in a dump of unallocated space, the segments are the image.
        read_image = _concatenate_parts([(partial(_read_file, path), path.stat().st_size) for path in segments])
        return _concatenate_parts([(partial(_read_range, read_image, start), length) for start, length in ranges])

    def _open_attribute(self, file: sqlite3.Row) -> ReadAt:
        first_segment = self._find_segments(file)[0]
        try:
            if (image := _open_image(first_segment)) is None:
                raise Unreadable("it is not a disk image of a known format")
            attribute = f"{file['meta_addr']}.{file['attr_type']}.{file['attr_id'] & 0xFFFF}"
            return _open_member(image, f"{file['img_offset']}.{attribute}.{file['size']}.0")
        except Unreadable as error:
            raise Unreadable(
                f"it cannot be read from {first_segment} ({error}). Roomtrace does not read APFS, LVM or BitLocker "
                f"volumes. {EXTRACTION_REMEDY}"
            ) from error

    def _find_segments(self, file: sqlite3.Row) -> list[Path]:
        """Return the image's segments. The later ones are taken to be beside the first."""
        query = "SELECT name FROM tsk_image_names WHERE obj_id = ? ORDER BY sequence"
        names = [name for (name,) in self._execute_query(query, file["data_source_obj_id"])]
        if not names:
            raise Unreadable(f"the case gives no disk image or local path for it. {EXTRACTION_REMEDY}")
        first_segment = self._find_path(names[0])
        return [first_segment, *(first_segment.with_name(PureWindowsPath(name).name) for name in names[1:])]

    def _find_path(self, recorded_path: str, size: int | None = None) -> Path:
        """Return where the file at `recorded_path` now is. In a search path, it must have `size` bytes, if given."""
        parts = PureWindowsPath(recorded_path).parts  # Splits at both kinds of slash.
        relative_parts = parts[1:] if _is_absolute(recorded_path) else parts
        for search_path in self.search_paths:
            suffixes = (search_path.joinpath(*relative_parts[index:]) for index in range(len(relative_parts)))
            for path in [search_path] if search_path.name == parts[-1] and search_path.is_file() else suffixes:
                if path.is_file() and size in (None, path.stat().st_size):
                    return path
        path = Path(recorded_path) if _is_absolute(recorded_path) else self.directory.joinpath(*parts)
        if not path.is_file():
            raise EvidenceUnavailableError(
                f"the Autopsy case reads it from {path}, which is not there. "
                f"Give the case as --evidence, and the directory that now holds {parts[-1]} as a second --evidence"
            )
        return path


def _is_absolute(path: str) -> bool:
    """Return whether `path` has a root or a drive. A case may come from another operating system."""
    return bool(PureWindowsPath(path).anchor)


def _open_image(first_segment: Path) -> Container | None:
    """Return the disk image that starts at `first_segment`, which stays open, or None if it is none."""
    status = first_segment.stat()
    with _image_lock:
        return _open_image_version(first_segment, status.st_size, status.st_mtime_ns)


@cache
def _open_image_version(first_segment: Path, size: int, modified_ns: int) -> Container | None:
    reader = _image_resources.enter_context(Reader())
    entry = Entry(first_segment.name, size, local=str(first_segment))
    container = _image_resources.enter_context(reader.open_container(entry))
    return container if container and container.format in DISK_FORMATS else None


def _open_member(image: Container, key: str) -> ReadAt:
    with _image_lock:
        stream = image.open(key)

    def read_at(offset: int, byte_count: int) -> bytes:
        with _image_lock:
            stream.seek(offset)
            return stream.read(byte_count)

    return read_at


def _read_file(path: Path, offset: int, byte_count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(offset)
        return file.read(byte_count)


def _read_range(read_at: ReadAt, start: int, offset: int, byte_count: int) -> bytes:
    return read_at(start + offset, byte_count)


def _concatenate_parts(parts: Sequence[tuple[ReadAt, int]]) -> ReadAt:
    """Return a reader of `parts`, each a reader and its length in bytes, joined in order."""
    starts = [0, *accumulate(length for _, length in parts)]

    def read_at(offset: int, byte_count: int) -> bytes:
        if (index := bisect_right(starts, offset) - 1) >= len(parts):
            return b""
        return parts[index][0](offset - starts[index], min(byte_count, starts[index + 1] - offset))

    return read_at
