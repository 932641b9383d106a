"""Random access to compressed data, in bounded memory.

Decompression only runs forwards. `SeekableDecompressor` therefore keeps an LRU cache of blocks and a few idle
decompressors at the positions where they stopped. Deflate decompressors can be copied, so they are also checkpointed at
intervals. Hashing a member and then decoding it therefore takes linear time.
"""

import copy
import lzma
import zlib
from bisect import bisect_right
from collections import OrderedDict, deque
from collections.abc import Callable
from compression import zstd
from dataclasses import dataclass
from typing import Protocol

from roomtrace import SystemFaultError, Unreadable
from roomtrace_plugins.sources.streams import ReadAt

BLOCK_BYTES = 1 << 18
INPUT_BYTES = 1 << 15
MAX_CACHED_BLOCKS = 128
MAX_IDLE_CURSORS = 3
MAX_CHECKPOINTS = 512
DEFLATE64_INPUT_BYTES = 512  # Deflate64 expands at most 30,000 times, so one step gives at most 15 MB.


class Decompressor(Protocol):
    """The interface that the decompressors of `bz2`, `lzma` and `zstd` share."""

    @property
    def needs_input(self) -> bool: ...
    @property
    def eof(self) -> bool: ...
    @property
    def unused_data(self) -> bytes: ...
    def decompress(self, data: bytes, max_length: int) -> bytes: ...


class DeflateDecompressor:
    def __init__(self, window_bits: int = -zlib.MAX_WBITS) -> None:
        self._zlib = zlib.decompressobj(window_bits)
        self.needs_input, self.eof, self.unused_data = True, False, b""

    def decompress(self, data: bytes, max_length: int) -> bytes:
        output = self._zlib.decompress(data or self._zlib.unconsumed_tail, max_length)
        self.needs_input = len(output) < max_length
        self.eof, self.unused_data = self._zlib.eof, self._zlib.unused_data
        return output

    def copy_state(self) -> DeflateDecompressor:
        duplicate = copy.copy(self)
        duplicate._zlib = self._zlib.copy()
        return duplicate


class Deflate64Decompressor:
    """`inflate64` has no limit on its output, so it is given its input in small steps."""

    unused_data = b""

    def __init__(self) -> None:
        import inflate64

        self._inflater = inflate64.Inflater()
        self._input, self._output = b"", bytearray()
        self.needs_input, self.eof = True, False

    def decompress(self, data: bytes, max_length: int) -> bytes:
        self._input += data
        while self._input and len(self._output) < max_length and not self._inflater.eof:
            self._output += self._inflater.inflate(self._input[:DEFLATE64_INPUT_BYTES])
            self._input = self._input[DEFLATE64_INPUT_BYTES:]
        output = bytes(self._output[:max_length])
        del self._output[:max_length]
        self.needs_input = not (self._input or self._output)
        self.eof = self._inflater.eof and not self._output
        return output


def create_lzma_decompressor() -> lzma.LZMADecompressor:
    return lzma.LZMADecompressor(memlimit=1 << 29)


@dataclass(eq=False)
class _Cursor:
    decompressor: Decompressor
    input_offset: int = 0
    block_index: int = 0  # The next block that it produces.


class SeekableDecompressor:
    """The decompressed data of `source`.

    Reading past `limit_bytes` raises `Unreadable`. With `magic`, a following stream that starts with those bytes is
    concatenated to the first.
    """

    def __init__(
        self,
        source: ReadAt,
        decompressor_factory: Callable[[], Decompressor],
        limit_bytes: int | None = None,
        magic: bytes | None = None,
    ) -> None:
        self._source, self._decompressor_factory = source, decompressor_factory
        self._limit_bytes, self._magic = limit_bytes, magic
        self._blocks: OrderedDict[int, bytes] = OrderedDict()
        self._idle_cursors: deque[_Cursor] = deque(maxlen=MAX_IDLE_CURSORS)
        self._checkpoints: list[tuple[int, int, DeflateDecompressor]] = []
        self._checkpoint_interval = 16  # In blocks.
        self.size: int | None = None  # Set once the end has been read.
        self.error_message: str | None = None  # Set if the data ended early.

    def read_at(self, offset: int, count: int) -> bytes:
        index, block_offset = divmod(offset, BLOCK_BYTES)
        if index not in self._blocks and (self.size is None or index * BLOCK_BYTES < self.size):
            self._advance_cursor(self._find_cursor(index), index)
        if index not in self._blocks:
            return b""
        self._blocks.move_to_end(index)
        return self._blocks[index][block_offset : block_offset + count]

    def _find_cursor(self, index: int) -> _Cursor:
        """Return the idle cursor or checkpoint that is nearest before block `index`, or a new cursor."""
        earlier_cursors = (cursor for cursor in self._idle_cursors if cursor.block_index <= index)
        idle_cursor = max(earlier_cursors, key=lambda cursor: cursor.block_index, default=None)
        if position := bisect_right(self._checkpoints, index, key=lambda checkpoint: checkpoint[0]):
            block_index, input_offset, decompressor = self._checkpoints[position - 1]
            if idle_cursor is None or idle_cursor.block_index < block_index:
                return _Cursor(decompressor.copy_state(), input_offset, block_index)
        if idle_cursor is None:
            return _Cursor(self._decompressor_factory())
        self._idle_cursors.remove(idle_cursor)
        return idle_cursor

    def _advance_cursor(self, cursor: _Cursor, index: int) -> None:
        while cursor.block_index <= index:
            if self._limit_bytes is not None and cursor.block_index * BLOCK_BYTES > self._limit_bytes:
                raise Unreadable(
                    f"expands to more than {self._limit_bytes:,} bytes, the limit for its size, as a decompression "
                    "bomb does. If it is genuine, unpack it and run again on the result",
                    reason_code="limit",
                )
            self._save_checkpoint(cursor)
            self._blocks[cursor.block_index] = block = self._decompress_block(cursor)
            if len(self._blocks) > MAX_CACHED_BLOCKS:
                self._blocks.popitem(last=False)
            if len(block) < BLOCK_BYTES:
                self.size = cursor.block_index * BLOCK_BYTES + len(block)
                return
            cursor.block_index += 1
        self._idle_cursors.append(cursor)

    def _save_checkpoint(self, cursor: _Cursor) -> None:
        next_index = (self._checkpoints[-1][0] if self._checkpoints else 0) + self._checkpoint_interval
        if isinstance(cursor.decompressor, DeflateDecompressor) and cursor.block_index >= next_index:
            self._checkpoints.append((cursor.block_index, cursor.input_offset, cursor.decompressor.copy_state()))
            if len(self._checkpoints) > MAX_CHECKPOINTS:
                del self._checkpoints[::2]
                self._checkpoint_interval *= 2

    def _decompress_block(self, cursor: _Cursor) -> bytes:
        block = bytearray()
        while len(block) < BLOCK_BYTES and (not cursor.decompressor.eof or self._start_next_stream(cursor)):
            data = b""
            if cursor.decompressor.needs_input:
                data = self._source(cursor.input_offset, INPUT_BYTES)
                cursor.input_offset += len(data)
                if not data:
                    self.error_message = "its compressed data is truncated"
                    break
            try:
                block += cursor.decompressor.decompress(data, BLOCK_BYTES - len(block))
            except (OSError, ValueError, EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError) as error:
                if isinstance(error, SystemFaultError):
                    raise
                self.error_message = f"its compressed data is damaged ({error})"
                break
        return bytes(block)

    def _start_next_stream(self, cursor: _Cursor) -> bool:
        end = cursor.input_offset - len(cursor.decompressor.unused_data)
        if self._magic is None or self._source(end, len(self._magic)) != self._magic:
            return False
        cursor.decompressor, cursor.input_offset = self._decompressor_factory(), end
        return True
