"""A seekable stream over a positional read function."""

import io
from collections.abc import Buffer, Callable

MAX_READ_BYTES = 1 << 20


class RandomAccessStream(io.RawIOBase):
    """An unbuffered stream of `size` bytes. Wrap it in `io.BufferedReader` for reads that are never short.

    `read_at(offset, count)` returns up to `count` bytes. It may return fewer, but `b""` only where the data ends.
    """

    def __init__(self, read_at: Callable[[int, int], bytes], size: int) -> None:
        self._read_at, self._size, self._position = read_at, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError(f"cannot seek to position {position}")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        if size < 0:
            return self.readall()
        count = min(size, MAX_READ_BYTES, self._size - self._position)
        data = self._read_at(self._position, count) if count > 0 else b""
        self._position += len(data)
        return data

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(MAX_READ_BYTES), b""))

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer).cast("B")
        data = self.read(len(view))
        view[: len(data)] = data
        return len(data)
