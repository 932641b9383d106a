"""TAR archives, and files compressed with gzip, bzip2, xz or Zstandard, which may be TAR archives."""

import bz2
import sys
import tarfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import suppress
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from roomtrace import Container, Content, Member, Unreadable, compute_expansion_limit
from roomtrace_plugins.sources.archives.decompression import (
    Decompressor,
    DeflateDecompressor,
    SeekableDecompressor,
    create_lzma_decompressor,
)
from roomtrace_plugins.sources.signatures import is_tar
from roomtrace_plugins.sources.streams import ReadAt, iter_chunks, open_stream, slice_reader, slice_stream

CODECS: dict[str, tuple[bytes, Callable[[], Decompressor]]] = {
    "gz": (b"\x1f\x8b", partial(DeflateDecompressor, 16 + zlib.MAX_WBITS)),
    "bz2": (b"BZh", bz2.BZ2Decompressor),
    "xz": (b"\xfd7zXZ\0", create_lzma_decompressor),
    "zst": (b"\x28\xb5\x2f\xfd", zstd.ZstdDecompressor),
}
MAX_EXTENDED_HEADER_BYTES = 1 << 20
EXTENDED_HEADER_TYPES = (tarfile.GNUTYPE_LONGNAME, tarfile.GNUTYPE_LONGLINK, tarfile.XHDTYPE, tarfile.XGLTYPE, b"X")
PARTIAL_ADVICE = "What could be read was examined; look for a complete copy"


def open_compressed(content: Content, codec: str) -> Container:
    magic, decompressor_factory = CODECS[codec]
    source = slice_stream(content.stream, content.size)
    # These formats state no size for the core to check, so the limit is enforced during decompression.
    decompressor = SeekableDecompressor(source, decompressor_factory, compute_expansion_limit(content.size), magic)
    name = PurePosixPath(content.name).stem
    if is_tar(name, decompressor.read_at(0, tarfile.BLOCKSIZE)):
        return TarArchive(decompressor.read_at, f"tar.{codec}", decompressor)
    return CompressedFile(name, codec, decompressor)


class CompressedFile(Container):
    """One compressed file. Its member's key is the decompressed size."""

    def __init__(self, name: str, codec: str, decompressor: SeekableDecompressor) -> None:
        self.format, self._name, self._decompressor = codec, name, decompressor

    def members(self) -> Iterator[Member]:
        size = sum(map(len, iter_chunks(self._decompressor.read_at)))
        if size or not self._decompressor.error_message:
            yield Member(self._name, str(size), size)
        if self._decompressor.error_message:
            raise Unreadable(f"{self._decompressor.error_message}. {PARTIAL_ADVICE}")

    def open(self, key: str) -> IO[bytes]:
        return open_stream(self._decompressor.read_at, int(key))


class _BoundedTarInfo(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """`tarfile`'s documented hook for subclasses. The default reads a long name of any stated size into memory."""
        if self.size < 0 or (self.type in EXTENDED_HEADER_TYPES and self.size > MAX_EXTENDED_HEADER_BYTES):
            raise tarfile.ReadError(f"invalid header size {self.size}")
        info: tarfile.TarInfo = super()._proc_member(archive)  # type: ignore[misc]
        return info


class TarArchive(Container):
    """A member's key is the offset of its header."""

    def __init__(self, read_at: ReadAt, format: str = "tar", decompressor: SeekableDecompressor | None = None) -> None:
        self.format, self._read_at, self._decompressor = format, read_at, decompressor
        self.sequential = decompressor is not None

    def members(self) -> Iterator[Member]:
        error_message = None
        offset = end = 0
        while (header_offset := self._find_nonzero_block(offset)) is not None:
            if (header := self._read_header(header_offset)) is None:
                error_message, offset = "some of its headers are damaged", header_offset + tarfile.BLOCKSIZE
                continue
            archive, info = header
            offset = end = max(archive.offset, header_offset + tarfile.BLOCKSIZE)
            if not info.isdir():
                path = info.name.removeprefix("./").lstrip("/") or "unnamed"
                yield Member(path, str(header_offset), info.size, skip_reason=_get_skip_reason(info))
        if not self._read_at(end, 1):  # A complete archive ends with blocks of zeros.
            error_message = "it is truncated"
        if error_message := (self._decompressor and self._decompressor.error_message) or error_message:
            raise Unreadable(f"{error_message}. {PARTIAL_ADVICE}")

    def open(self, key: str) -> IO[bytes]:
        if (header := self._read_header(int(key))) is None:
            raise Unreadable("its header in the TAR archive is damaged")
        archive, info = header
        if info.issparse() and (sparse_stream := archive.extractfile(info)):
            return sparse_stream
        return open_stream(slice_reader(self._read_at, info.offset_data, info.size), info.size)

    def _read_header(self, offset: int) -> tuple[tarfile.TarFile, tarfile.TarInfo] | None:
        """`tarfile` silently ends its listing at a damaged header, so it is given one header at a time."""
        stream = open_stream(self._read_at, sys.maxsize)
        stream.seek(offset)
        with suppress(tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError):
            archive = tarfile.TarFile(fileobj=stream, tarinfo=_BoundedTarInfo, encoding="utf-8")
            if (info := archive.next()) and 0 <= info.size < sys.maxsize >> 1:
                return archive, info
        return None

    def _find_nonzero_block(self, offset: int) -> int | None:
        count = tarfile.BLOCKSIZE
        while data := self._read_at(offset, count):
            if data != bytes(len(data)):
                offset += len(data) - len(data.lstrip(b"\0"))
                return offset - offset % tarfile.BLOCKSIZE
            offset, count = offset + len(data), 1 << 18
        return None


def _get_skip_reason(info: tarfile.TarInfo) -> str | None:
    if info.issym() or info.islnk():
        return f"is a link to {info.linkname!r}, which is not followed"
    return "is a device or a pipe, not a file" if info.isdev() else None
