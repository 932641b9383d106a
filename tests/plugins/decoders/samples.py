"""Builders of sample files for the decoder tests, and measures of the decoded pictures."""

import struct
from fractions import Fraction
from functools import cache
from io import BytesIO

import av
import imagecodecs
import numpy as np
import pillow_heif
from PIL import Image

from roomtrace import Content
from roomtrace.demo.rooms import draw_room
from roomtrace_plugins.decoders import roomtrace_decode

# What a camera does to an upright scene before it writes each EXIF orientation.
INVERSE_ORIENTATIONS = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@cache
def draw_test_room(hotel=1, size=(320, 240)):
    return draw_room(hotel, 0, size)


def apply_inverse_orientation(image, orientation):
    return Image.fromarray(INVERSE_ORIENTATIONS[orientation](np.asarray(image)))


def decode_bytes(data, side=None):
    return roomtrace_decode(Content("evidence", len(data), data[:4096], BytesIO(data)), side)


def decode_picture(data, side=None):
    return decode_bytes(data, side).pictures[0]


def compute_difference(first, second, mask=None):
    """Return the mean absolute difference in levels, at the size of `first` and outside `mask`."""
    differences = np.abs(
        np.asarray(first, int) - np.asarray(second.convert("RGB").resize(first.size, Image.Resampling.BOX))
    )
    return differences[np.asarray(mask) == 0].mean() if mask else differences.mean()


def compute_masked_fraction(picture):
    return np.asarray(picture.mask).mean() / 255 if picture.mask else 0


def build_exif(orientation=None, main=(), details=(), gps=()):
    block = Image.Exif()
    block.update(dict(main) | ({0x0112: orientation} if orientation else {}))
    for pointer, tags in (0x8769, details), (0x8825, gps):
        if tags:
            block[pointer] = dict(tags)
    return block.tobytes()


def encode_image(image, format, **options):
    file = BytesIO()
    if format == "JXL":
        return bytes(imagecodecs.jpegxl_encode(np.asarray(image), effort=1, **options))
    if format in ("HEIC", "tiled HEIC"):
        tiles = {"tile_size": 128} if format != "HEIC" else {}
        heif = pillow_heif.from_bytes(image.mode, image.size, image.tobytes())
        heif.save(file, quality=70, enc_params={"preset": "ultrafast"}, **tiles, **options)
    else:
        image.save(file, format, **({"speed": 10} if format == "AVIF" else {}) | options)
    return file.getvalue()


class Pipe:
    """A file that cannot be rewound, as a browser records to: the muxer writes no duration and no cues."""

    def __init__(self, file):
        self.write = file.write


def encode_video(
    images, format="mp4", codec="libx264", rate=10, options=(), prepare=None, live=False, muxing=(), tags=()
):
    file = BytesIO()
    with av.open(Pipe(file) if live else file, "w", format, dict(muxing)) as container:
        container.metadata.update(tags)
        fast_options = {"libx264": {"preset": "veryfast"}, "libvpx": {"deadline": "realtime"}}.get(codec, {})
        stream = container.add_stream(codec, rate, fast_options | dict(options))
        codec_context = stream.codec_context
        codec_context.width, codec_context.height = images[0].size
        codec_context.pix_fmt, codec_context.thread_count = "yuvj420p" if codec == "mjpeg" else "yuv420p", 1
        if codec != "libx264":
            codec_context.bit_rate = 3_000_000
        if prepare:
            prepare(stream)
        for index, image in enumerate(images):
            frame = av.VideoFrame.from_image(image)
            frame.pts, frame.time_base = index, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def build_box(kind, body):
    return struct.pack(">I4s", len(body) + 8, kind) + body


def build_tiff(tags, header=b"II*\0", extra=b""):
    """A little-endian TIFF. A value is a number, text, a list of rationals, a directory, or bytes to point at."""
    file = bytearray(header + bytes(4) + extra)

    def append_data(data):
        file.extend(bytes(len(file) % 2) + data)
        return len(file) - len(data)

    def build_entry(tag, value):
        if isinstance(value, str):
            text = value.encode() + b"\0"
            field = text.ljust(4, b"\0") if len(text) <= 4 else struct.pack("<I", append_data(text))
            return struct.pack("<HHI", tag, 2, len(text)) + field
        if isinstance(value, list):
            return struct.pack(
                "<HHII", tag, 5, len(value), append_data(b"".join(struct.pack("<II", *v) for v in value))
            )
        number = (
            append_directory(value)
            if isinstance(value, dict)
            else append_data(value)
            if isinstance(value, bytes)
            else value
        )
        return struct.pack("<HHII", tag, 4, 1, number)

    def append_directory(tags):
        return append_data(
            struct.pack("<H", len(tags)) + b"".join([build_entry(*tag) for tag in sorted(tags.items())]) + bytes(4)
        )

    file[4:8] = struct.pack("<I", append_directory(tags))
    return bytes(file)


def build_icc_profile(red, green, blue, gamma):
    """A matrix profile, from its colourants under D50."""

    def encode_xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(value * 65536) for value in values))

    white, curve = encode_xyz((0.9642, 1, 0.8249)), b"curv\0\0\0\0" + struct.pack(">IHxx", 1, round(gamma * 256))
    tags = {b"wtpt": white, b"rXYZ": encode_xyz(red), b"gXYZ": encode_xyz(green), b"bXYZ": encode_xyz(blue)}
    tags |= dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve)
    table, body = struct.pack(">I", len(tags)), b""
    for name, data in tags.items():
        table += struct.pack(">4sII", name, 132 + 12 * len(tags) + len(body), len(data))
        body += data
    header = struct.pack(">I4xI12s12x4s28x12s", 128 + len(table + body), 2 << 24, b"mntrRGB XYZ ", b"acsp", white[8:])
    return header.ljust(128, b"\0") + table + body


ADOBE_RGB = build_icc_profile(
    (0.60974, 0.31111, 0.01947), (0.20528, 0.62567, 0.06087), (0.14919, 0.06322, 0.74457), 2.2
)
