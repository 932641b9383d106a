"""Expert Witness images (E01, Ex01), through libewf."""

import hashlib
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import pyewf

from roomtrace import Content, RandomAccessStream, Unreadable
from roomtrace_plugins.sources.disks.disk_image import INCOMPLETE_REASON, DiskImage
from roomtrace_plugins.sources.segments import Segments, build_later_segment_error, iter_ewf_names
from roomtrace_plugins.sources.streams import iter_chunks

MAX_COMPRESSION_RATIO = 2000  # More than deflate achieves. It bounds a damaged media size.


class EwfImage(DiskImage):
    format = "e01"

    def __init__(self, content: Content) -> None:
        head = content.head
        if int.from_bytes(head[12:16] if head.startswith(b"EVF2") else head[9:11], "little") > 1:
            raise build_later_segment_error()
        self._segments = segments = Segments(content, iter_ewf_names(content.name))
        self._last_stored_data = b""
        self._damaged_chunks: set[int] = set()
        self._streams = [
            RandomAccessStream(partial(self._read_segment, index), size) for index, size in enumerate(segments.sizes)
        ]
        self._handle: Any = pyewf.handle()
        try:
            self._handle.open_file_objects(self._streams)
        except OSError as error:
            segments.close()
            raise Unreadable(
                f"is an E01 image that does not open: it is damaged or encrypted, or {INCOMPLETE_REASON}"
            ) from error
        self._chunk_size: int = self._handle.get_chunk_size()
        super().__init__(segments, self._read_medium, self._handle.get_media_size())

    def get_stored_hashes(self) -> Mapping[str, str]:
        return {name.lower(): value for name, value in sorted(self._handle.get_hash_values().items())}

    def recompute_hashes(self) -> Mapping[str, str]:
        digests = {name: hashlib.new(name, usedforsecurity=False) for name in self.get_stored_hashes()}
        for data in iter_chunks(self._read_at):
            for digest in digests.values():
                digest.update(data)
        return {name: digest.hexdigest() for name, digest in digests.items()}

    def get_listing_size(self) -> int:
        return min(self._size, MAX_COMPRESSION_RATIO * self.get_total_size())

    def close(self) -> None:
        super().close()
        self._handle.close()

    def _read_medium(self, offset: int, count: int) -> bytes:
        """Return data from one chunk, or `b""` if that chunk is missing or damaged.

        libewf returns zeros for a chunk that fails its checksum, and its Python binding does not report that. A chunk
        of zeros is therefore compared with the stored bytes that libewf has just read.
        """
        self._last_stored_data = b""
        index, start = divmod(offset, self._chunk_size)
        try:
            chunk: bytes = self._handle.read_buffer_at_offset(self._chunk_size, index * self._chunk_size)
        except OSError:
            return b""
        if _is_zeros(chunk) and not _is_stored_zeros(self._last_stored_data, self._chunk_size):
            self._damaged_chunks.add(index)
        return b"" if index in self._damaged_chunks else chunk[start : start + count]

    def _read_segment(self, index: int, offset: int, count: int) -> bytes:
        self._last_stored_data = self._segments.read_segment(index, offset, count)
        return self._last_stored_data


def _is_stored_zeros(stored_data: bytes, chunk_size: int) -> bool:
    """A stored chunk is deflated, or is plain data followed by a 4-byte checksum."""
    with suppress(zlib.error):
        return _is_zeros(zlib.decompressobj().decompress(stored_data, chunk_size))
    return _is_zeros(stored_data[:-4])


def _is_zeros(data: bytes) -> bool:
    return data == bytes(len(data))
