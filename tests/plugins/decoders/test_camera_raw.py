"""Raw files, built to each maker's layout. exiftool checks that they are what they claim to be."""

import json
import struct
import subprocess
from functools import cache

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from roomtrace import Metadata, Position, Unsupported
from tests.plugins.decoders.samples import (
    apply_inverse_orientation,
    build_box,
    build_tiff,
    compute_difference,
    decode_bytes,
    draw_test_room,
    encode_image,
)

CAMERA = {0x010F: "Maker", 0x0110: "Model", 0x0112: 6}
DETAILS = {0x9003: "2021:03:04 05:06:07"}
GPS = {1: "N", 2: [(51, 1), (30, 1), (0, 1)], 3: "E", 4: [(7, 1), (0, 1), (0, 1)]}
EXIF = CAMERA | {0x8769: DETAILS, 0x8825: GPS}
SIZE = {0xA002: 3000, 0xA003: 4000}
SENSOR = {0x00FE: 0, 0x0100: 3000, 0x0101: 4000, 0x0106: 32803}
PANASONIC = bytes.fromhex("88e774d8f8251d4d947a6e77822b5d6a")
CANON = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")


@cache
def build_raw_files():
    sideways, noise = apply_inverse_orientation(draw_test_room(), 6), np.random.default_rng(0).bytes(200_000)
    preview, thumbnail = encode_image(sideways, "JPEG"), encode_image(sideways.reduce(4), "JPEG")
    preview_with_exif = encode_image(sideways, "JPEG", exif=b"Exif\0\0" + build_tiff(EXIF))
    sensor = bytes(imagecodecs.jpeg8_encode(np.zeros((500, 500, 3), np.uint8), lossless=True))
    tile = encode_image(Image.new("RGB", (512, 512)), "JPEG")
    preview_tags = {0x0201: preview, 0x0202: len(preview)}
    boxes = (
        build_box(b"CNCV", b"CanonCR3_001/00.09.00/00.00.00")
        + build_box(b"CMT1", build_tiff(CAMERA))
        + build_box(b"CMT2", build_tiff(DETAILS | SIZE))
        + build_box(b"CMT4", build_tiff(GPS))
    )
    records = struct.pack(">I8H", 2, 0x100, 4, 4032, 3040, 0x111, 4, 4000, 3000)
    offsets = struct.pack(">4I", 108, len(preview_with_exif), 108 + len(preview_with_exif), len(records))
    return {
        "NEF": build_tiff(EXIF | {0x014A: SENSOR | {0x0103: 34713, 0x0111: noise}, 0x927C: thumbnail} | preview_tags),
        "ARW": build_tiff(EXIF | {0x0103: 6, 0x014A: SENSOR | {0x0103: 32767, 0x0111: noise}} | preview_tags),
        "DNG": build_tiff(
            EXIF | {0xC612: 0x401, 0x0106: 6, 0x0111: preview, 0x014A: SENSOR | {0x0106: 34892, 0x0111: tile}}
        ),
        "CR2": build_tiff(EXIF | {0x0111: preview, 0x8769: DETAILS | SIZE}, extra=b"CR\2\0" + bytes(4))
        + thumbnail
        + sensor,
        "CR3": build_box(b"ftyp", b"crx \0\0\0\1crx isom")
        + build_box(b"moov", build_box(b"uuid", CANON + boxes + build_box(b"THMB", bytes(16) + thumbnail)))
        + build_box(b"mdat", preview + noise),
        "RAF": b"FUJIFILMCCD-RAW 0201FF383501".ljust(60, b"\0")
        + b"0100".ljust(24, b"\0")
        + offsets
        + bytes(8)
        + preview_with_exif
        + records
        + noise,
        "ORF": build_tiff(EXIF | {0x0100: 3000, 0x0101: 4000, 0x0111: noise}, b"IIRO") + thumbnail + preview,
        "RW2": build_tiff({4: 8, 5: 8, 6: 4008, 7: 3008, 0x002E: preview_with_exif} | CAMERA, b"IIU\0", PANASONIC)
        + noise,
    }


@pytest.mark.parametrize("kind", ["NEF", "ARW", "DNG", "CR2", "CR3", "RAF", "ORF", "RW2"])
def test_the_largest_preview_is_read_with_the_true_size(kind):
    decoded = decode_bytes(build_raw_files()[kind])
    assert (decoded.width, decoded.height, decoded.partial) == (4000, 3000, False)
    assert f".{kind.lower()}" in decoded.suffixes
    assert decoded.notes == ("only the raw file's preview was read, at 320 x 240 pixels",)
    assert decoded.metadata == Metadata("Maker", "Model", "2021-03-04T05:06:07", Position(51.5, 7))
    assert compute_difference(decoded.pictures[0].image, draw_test_room()) < 4


def test_exiftool_reads_the_same_in_them(need, tmp_path):
    for kind, data in build_raw_files().items():
        (tmp_path / f"a.{kind}").write_bytes(data)
    process = subprocess.run([need("exiftool"), "-j", "-n", tmp_path], capture_output=True, check=True)
    actual = {record["FileType"]: (record["Model"], record["Orientation"]) for record in json.loads(process.stdout)}
    assert actual == dict.fromkeys(build_raw_files(), ("Model", 6))


def test_an_uncompressed_preview_is_read():
    strip = {
        0x0100: 240,
        0x0101: 320,
        0x0102: 8,
        0x0106: 2,
        0x0115: 3,
        0x0111: apply_inverse_orientation(draw_test_room(), 6).tobytes(),
    }
    decoded = decode_bytes(build_tiff(CAMERA | strip | {0xC612: 0x401, 0x014A: SENSOR}))
    assert (decoded.format, decoded.width, decoded.height) == ("DNG", 4000, 3000)
    assert compute_difference(decoded.pictures[0].image, draw_test_room()) == 0


def test_sensor_data_is_never_taken_for_a_picture():
    with pytest.raises(Unsupported, match="no preview"):
        decode_bytes(build_tiff(SENSOR | {0xC612: 0x401, 0x0102: 16, 0x0111: bytes(1000)}))
