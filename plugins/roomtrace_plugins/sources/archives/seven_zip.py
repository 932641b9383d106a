"""7z archives. py7zr parses the header and supplies the codecs; `SeekableDecompressor` gives random access.

py7zr's own extraction decompresses a solid block from its start for every member, which takes quadratic time.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from io import BytesIO
from typing import IO, Any

import py7zr
from py7zr.compressor import SevenZipDecompressor

from roomtrace import Container, Content, Member, SystemFaultError, Unreadable
from roomtrace_plugins.sources.archives.decompression import SeekableDecompressor
from roomtrace_plugins.sources.segments import Segments, iter_raw_names
from roomtrace_plugins.sources.streams import ReadAt, add_crc_check, open_stream, slice_reader

SIGNATURE_HEADER_BYTES = 32
MAX_OPEN_BLOCKS = 2
MAX_EMPTY_STEPS = 16  # Calls without output, after the input has ended, before a block counts as truncated.
UNPACK = "Unpack it with 7-Zip and run again on the result"


class SevenZipArchive(Container):
    """A member's key is `index.block.offset.size.crc`, where `offset` is in the decompressed solid block."""

    format = "7z"

    def __init__(self, content: Content) -> None:
        self._segments = Segments(content, iter_raw_names(content.name))
        try:
            self._archive = py7zr.SevenZipFile(open_stream(self._segments.read_at, self._segments.total_size))
            self._streams: Any = getattr(getattr(self._archive, "header", None), "main_streams", None)
            self._blocks: list[Any] = self._streams.unpackinfo.folders if self._streams else []
        except Exception as error:  # py7zr raises many types for a damaged header.
            self._segments.close()
            if isinstance(error, SystemFaultError):
                raise
            if isinstance(error, py7zr.PasswordRequired):
                raise _build_encryption_error("encrypted 7z archive") from error
            raise Unreadable(
                "is a 7z archive whose header is damaged or missing. Look for a complete copy, with all its parts"
            ) from error
        self._open_block = lru_cache(MAX_OPEN_BLOCKS)(self._create_block_reader)

    def members(self) -> Iterator[Member]:
        block_indices = {id(block): index for index, block in enumerate(self._blocks)}
        offsets: Counter[int] = Counter()
        for index, file in enumerate(getattr(self._archive, "files", None) or ()):
            if file.is_directory:
                continue
            block_index, size = block_indices.get(id(file.folder), 0), file.uncompressed
            key = f"{index}.{block_index}.{offsets[block_index]}.{size}.{'' if file.crc32 is None else file.crc32}"
            offsets[block_index] += size
            path = file.filename.replace("\\", "/").lstrip("/") or "unnamed"
            yield Member(path, key, size, skip_reason="is a link, which is not followed" if file.is_symlink else None)

    def open(self, key: str) -> IO[bytes]:
        *numbers, crc = key.split(".")
        _, block_index, offset, size = map(int, numbers)
        if not size:
            return BytesIO()
        read_at = slice_reader(self._open_block(block_index), offset, size)
        return open_stream(add_crc_check(read_at, size, int(crc), "7z") if crc else read_at, size)

    def get_total_size(self) -> int:
        return self._segments.total_size

    def close(self) -> None:
        self._open_block.cache_clear()
        self._segments.close()

    def _create_block_reader(self, block_index: int) -> ReadAt:
        pack_info = self._streams.packinfo
        stream_index = sum(len(block.packed_indices) for block in self._blocks[:block_index])
        offset = SIGNATURE_HEADER_BYTES + pack_info.packpos + pack_info.packpositions[stream_index]
        size = pack_info.packsizes[stream_index]
        source = slice_reader(self._segments.read_at, offset, size)
        return SeekableDecompressor(
            source, partial(_BlockDecompressor, self._blocks[block_index], source, size)
        ).read_at


class _BlockDecompressor:
    """Adapts py7zr's decompressor, which reads its own input, to the `Decompressor` protocol."""

    needs_input, unused_data = False, b""

    def __init__(self, block: Any, source: ReadAt, compressed_size: int) -> None:
        self._input, self._remaining_size = open_stream(source, compressed_size), block.get_unpack_size()
        try:
            self._decompressor = SevenZipDecompressor(block.coders, compressed_size, block.unpacksizes, block.crc)
        except py7zr.PasswordRequired as error:
            raise _build_encryption_error("encrypted archive member") from error
        except Exception as error:  # An unknown method, or invalid properties.
            raise Unreadable(
                f"is compressed by a 7z method that Roomtrace does not read, such as BCJ2. {UNPACK}",
                format_name="archive member with an unsupported compression method",
            ) from error

    @property
    def eof(self) -> bool:
        return bool(self._remaining_size <= 0)

    def decompress(self, data: bytes, max_length: int) -> bytes:
        empty_step_count = 0
        while empty_step_count < MAX_EMPTY_STEPS:
            position = self._input.tell()
            if output := self._decompressor.decompress(self._input, min(max_length, self._remaining_size)):
                self._remaining_size -= len(output)
                return bytes(output)
            empty_step_count += self._input.tell() == position
        raise EOFError("the solid block ends early")


def _build_encryption_error(format_name: str) -> Unreadable:
    message = "is encrypted. Unpack the archive with its password and run again on the result"
    return Unreadable(message, format_name=format_name)
