"""Buffers a file's bytes until they are examined: in memory or, above MAX_MEMORY_BYTES, encrypted on disk.

The key exists only in memory, so what a crash leaves on disk is not a copy of the evidence.
"""

import io
import os
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms, modes

from roomtrace import RandomAccessStream

MAX_MEMORY_BYTES = 16 * 2**20
AES_BLOCK_BYTES = 16
READ_BUFFER_BYTES = 2**18


class Spool:
    def __init__(self, directory: Path) -> None:
        self.size = 0
        self._pieces: list[bytes] = []
        self._path = directory / uuid.uuid4().hex
        self._key = os.urandom(32)

    def write(self, piece: bytes) -> None:
        self._pieces.append(piece)
        self.size += len(piece)
        if self.size > MAX_MEMORY_BYTES:
            self._path.parent.mkdir(exist_ok=True)
            with self._path.open("ab") as file:
                file.writelines(map(_create_cipher(self._key, file.tell()).update, self._pieces))
            self._pieces.clear()

    def create_opener(self) -> Callable[[], IO[bytes]]:
        """Return a picklable function that opens the bytes, in any process."""
        if self.size > MAX_MEMORY_BYTES:
            return partial(_open_encrypted, self._path, self._key, self.size)
        self._pieces = [b"".join(self._pieces)]
        return partial(io.BytesIO, self._pieces[0])

    def delete_file(self) -> None:
        self._path.unlink(missing_ok=True)


def _create_cipher(key: bytes, position: int) -> CipherContext:
    """Return AES-CTR advanced to the byte offset `position`. It both encrypts and decrypts."""
    block_index, offset = divmod(position, AES_BLOCK_BYTES)
    cipher = Cipher(algorithms.AES(key), modes.CTR(block_index.to_bytes(AES_BLOCK_BYTES))).encryptor()
    cipher.update(bytes(offset))
    return cipher


def _open_encrypted(path: Path, key: bytes, size: int) -> IO[bytes]:
    def read_at(offset: int, byte_count: int) -> bytes:
        with path.open("rb", buffering=0) as file:  # Opened for each read: Windows cannot delete an open file.
            file.seek(offset)
            return _create_cipher(key, offset).update(file.read(byte_count))

    return io.BufferedReader(RandomAccessStream(read_at, size), READ_BUFFER_BYTES)
