"""Apple's CgBI variant of PNG, as iOS writes it: raw deflate data, and premultiplied pixels in BGRA order."""

import struct
import zlib

from PIL import Image

from roomtrace_plugins.decoders.limits import check_size

SIGNATURE_BYTES = 8
MAX_BYTES_PER_PIXEL = 8


def is_apple_png(data: bytes) -> bool:
    return data.startswith(b"CgBI", SIGNATURE_BYTES + 4)


def convert_container(data: bytes) -> bytes:
    """Return a standard PNG with the same samples. If `data` is truncated, so is the result."""
    chunks, compressed_parts, position, max_size = [], [], SIGNATURE_BYTES, 1
    while position + 8 <= len(data):
        size, chunk_type = struct.unpack_from(">I4s", data, position)
        if chunk_type == b"IHDR":
            width, height = struct.unpack_from(">2I", data, position + 8)
            check_size(width, height)
            max_size = MAX_BYTES_PER_PIXEL * (width + 1) * (height + 1)
        if chunk_type == b"IDAT":
            compressed_parts.append(data[position + 8 : position + 8 + size])
        elif chunk_type not in (b"CgBI", b"iDOT", b"IEND"):  # iDOT holds offsets into the original IDAT chunks.
            chunks.append(data[position : position + 12 + size])
        position += 12 + size
    decompressor = zlib.decompressobj(-zlib.MAX_WBITS)
    pixel_chunk = _build_chunk(b"IDAT", zlib.compress(decompressor.decompress(b"".join(compressed_parts), max_size), 0))
    ending = pixel_chunk + _build_chunk(b"IEND", b"") if decompressor.eof else pixel_chunk[:-16]
    return data[:SIGNATURE_BYTES] + b"".join(chunks) + ending


def convert_pixels(image: Image.Image) -> Image.Image:
    """Return `image` in RGB order, with straight alpha."""
    if image.mode not in ("RGB", "RGBA"):
        return image
    raw_mode = "BGR" if image.mode == "RGB" else "BGRa"
    converted = Image.frombytes(image.mode, image.size, image.tobytes(), "raw", raw_mode)
    converted.info = image.info
    return converted


def _build_chunk(chunk_type: bytes, body: bytes) -> bytes:
    return struct.pack(">I4s", len(body), chunk_type) + body + zlib.crc32(body, zlib.crc32(chunk_type)).to_bytes(4)
