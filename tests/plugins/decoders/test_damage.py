"""Truncated, wiped, carved and bit-flipped files."""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from roomtrace import Unreadable
from tests.plugins.decoders.samples import (
    apply_inverse_orientation,
    build_exif,
    compute_difference,
    compute_masked_fraction,
    decode_bytes,
    draw_test_room,
    encode_image,
    encode_video,
)
from tests.plugins.decoders.test_camera_raw import build_raw_files

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

END = b"\xff\xd9"
TAILS = {
    "cut": lambda length: b"",
    "end marker added": lambda length: END,
    "zeroed": bytes,
    "zeroed up to the end marker": lambda length: bytes(length) + END,
    "erased flash": lambda length: b"\xff" * length,
    "a text file's bytes": lambda length: b"Dear guest, welcome. " * (length // 21),
    "another file's bytes": np.random.default_rng(1).bytes,
}


@cache
def draw_noisy_room(size=(640, 480)):
    """Its bytes are spread evenly over its rows."""
    grain = np.random.default_rng(0).normal(0, 6, (*size[::-1], 1))
    return Image.fromarray((np.asarray(draw_test_room(1, size)) + grain).clip(0, 255).astype(np.uint8))


def assert_recovered(data, complete_data, side=None, masked_range=(0.35, 0.7), tolerance=0.2):
    """Partial, with the fill masked and every other pixel as in the complete file."""
    decoded = decode_bytes(data, side)
    [recovered] = decoded.pictures
    assert decoded.partial
    assert masked_range[0] <= compute_masked_fraction(recovered) <= masked_range[1]
    assert (
        compute_difference(recovered.image, decode_bytes(complete_data, side).pictures[0].image, recovered.mask)
        < tolerance
    )


@pytest.mark.parametrize("tail", TAILS)
@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"restart_marker_rows": 1}, {"subsampling": 0, "exif": build_exif(6)}], ids=str
)
@pytest.mark.parametrize("side", [None, 100])
def test_half_a_jpeg(tail, options, side):
    data = encode_image(draw_noisy_room(), "JPEG", **options)
    assert_recovered(data[: len(data) // 2] + TAILS[tail](len(data) // 2), data, side)


@pytest.mark.parametrize("mode", ["L", "CMYK"])
def test_half_a_jpeg_in_other_colours(mode):
    data = encode_image(draw_noisy_room().convert(mode), "JPEG")
    assert_recovered(data[: len(data) // 2], data)


def test_a_jpeg_is_trusted_only_up_to_a_wiped_sector():
    data = encode_image(draw_noisy_room(), "JPEG")
    assert_recovered(data[: len(data) // 2] + bytes(2048) + data[len(data) // 2 + 2048 :], data)


def test_a_jpeg_that_runs_on_into_another_is_partial():
    data = encode_image(draw_noisy_room(), "JPEG")
    assert decode_bytes(data[: len(data) // 2] + data[len(data) // 4 :]).partial


def test_a_harmless_irregularity_hides_no_damage():
    data = encode_image(draw_noisy_room(), "JPEG").replace(b"\xff\xdb", b"extra\xff\xdb", 1)
    assert_recovered(data[: len(data) // 2] + END, data)


@pytest.mark.parametrize(
    "padding", [b"", b"\xff", bytes(3000), b"\0\0\1\x0aImage_UTC_Data1507792890000SEFH"], ids=range(4)
)
@pytest.mark.parametrize(
    "options", [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}], ids=str
)
def test_a_jpeg_that_lacks_only_its_end_marker_is_complete(options, padding):
    data = encode_image(draw_noisy_room(), "JPEG", **options)
    decoded = decode_bytes(data[:-2] + padding)
    assert (decoded.partial, decoded.pictures[0].mask) == (False, None)
    assert compute_difference(decoded.pictures[0].image, decode_bytes(data).pictures[0].image) == 0
    assert decode_bytes(data[:-200] + padding).partial


def test_a_progressive_jpeg_truncated_between_two_scans_is_partial():
    data = encode_image(draw_noisy_room(), "JPEG", progressive=True)
    assert decode_bytes(data[: data.rindex(b"\xff\xc4")]).partial


@pytest.mark.parametrize("tail", [tail for tail in TAILS if "text" not in tail])
def test_half_a_progressive_jpeg_is_whole_but_softer(tail):
    data = encode_image(draw_noisy_room(), "JPEG", progressive=True)
    assert_recovered(data[: len(data) // 2] + TAILS[tail](len(data) // 2), data, 100, masked_range=(0, 0), tolerance=3)


def test_a_flat_bar_that_is_coded_as_zeros_is_no_hole():
    image = Image.new("RGB", (640, 4000), "white")
    image.paste(draw_noisy_room().reduce(4), (0, 3000))
    data = encode_image(image, "JPEG", optimize=True)
    assert bytes(512) in data
    assert_recovered(data[:-40], data, 100, masked_range=(0, 0.25))


@pytest.mark.parametrize(
    "alter_data",
    [
        lambda data: data + bytes(3000),
        lambda data: data + b"\0\0\0\x18ftypmp42" + END,
        lambda data: data[:-2] + bytes(2000) + END,
        lambda data: data.replace(b"\xff\xdb", b"extra\xff\xdb", 1),
        lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\7"),
        lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),  # As some Samsung phones write a scan's header.
    ],
)
def test_harmless_irregularities_are_not_damage(alter_data):
    data = encode_image(draw_test_room(), "JPEG")
    decoded = decode_bytes(alter_data(data))
    assert alter_data(data) != data
    assert (decoded.partial, decoded.pictures[0].mask) == (False, None)
    assert compute_difference(decoded.pictures[0].image, decode_bytes(data).pictures[0].image) == 0


def test_a_jpeg_cut_in_its_header_is_unreadable():
    with pytest.raises(Unreadable, match="before its picture starts"):
        decode_bytes(encode_image(draw_test_room(), "JPEG")[:300])


@pytest.mark.parametrize(
    ("format", "options", "tail"),
    [
        *[(format, {}, tail) for format in ("PNG", "WEBP", "HEIC", "tiled HEIC") for tail in ("cut", "zeroed")],
        ("WEBP", {"lossless": True}, "cut"),
        ("GIF", {"interlace": False}, "zeroed"),
        ("HEIC", {"exif": build_exif(6)}, "cut"),
        ("BMP", {}, "cut"),
        ("TIFF", {}, "cut"),
    ],
)
def test_half_of_other_formats(format, options, tail):
    data = encode_image(draw_noisy_room(), format, **options)
    assert_recovered(data[: len(data) // 2] + TAILS[tail](len(data) // 2), data, masked_range=(0.3, 0.8))


def test_half_an_interlaced_picture_is_whole_but_coarser():
    data = encode_image(draw_test_room(), "GIF", interlace=True)
    assert_recovered(data[: len(data) * 3 // 5], data, 60, masked_range=(0, 0), tolerance=5)


def test_a_cut_animation_keeps_its_whole_frames():
    data = encode_image(
        draw_test_room(1), "GIF", save_all=True, append_images=[draw_test_room(2), draw_test_room(3)], duration=500
    )
    decoded = decode_bytes(data[: -len(data) // 6])
    assert (decoded.partial, [picture.time for picture in decoded.pictures]) == (True, [0, 0.5])


@cache
def build_sample_file(kind):
    image, block = (
        apply_inverse_orientation(draw_test_room(1, (256, 192)), 6),
        build_exif(6, {0x010F: "Maker"}, {0x9003: "2021:03:04 05:06:07"}),
    )
    if kind in build_raw_files():
        return build_raw_files()[kind]
    if kind in CLIPS:
        return encode_video(
            [draw_test_room(n, (64, 48)) for n in (1, 2, 3)] * 3, kind, CLIPS[kind], muxing=MUXING.get(kind, ())
        )
    if kind == "progressive":
        return encode_image(image, "JPEG", progressive=True)
    several = {"save_all": True, "append_images": [draw_test_room(2, (192, 256))]} if kind in ("GIF", "TIFF") else {}
    return encode_image(image, kind, **({} if kind == "JXL" else {"exif": block}), **several)


CLIPS = {"mp4": "libx264", "webm": "libvpx", "avi": "mpeg4", "mpegts": "mpeg2video"}
MUXING = {"mp4": {"movflags": "frag_keyframe+empty_moov"}}
PICTURES = ["JPEG", "progressive", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIC", "tiled HEIC", "JXL", "JPEG2000"]
OFFSETS = st.integers(0, 700) | st.integers(0, 1 << 20)  # Half of them fall in the headers.


@pytest.mark.parametrize("kind", [*PICTURES, "NEF", "CR3", "RAF", *CLIPS])
@given(cut=st.none() | OFFSETS, flips=st.lists(st.tuples(OFFSETS, st.integers(0, 7)), max_size=6))
def test_damage_gives_a_valid_result_or_a_reason(kind, cut, flips):
    data = bytearray(build_sample_file(kind))
    for offset, bit in flips:
        data[offset % len(data)] ^= 1 << bit
    data = bytes(data if cut is None else data[: cut % len(data)])
    with suppress(Unreadable):
        if decoded := decode_bytes(data, 64):
            assert decoded.width * decoded.height > 0
            assert decoded.pictures
            for picture in decoded.pictures:
                assert picture.image.mode == "RGB"
                assert picture.mask is None or (picture.mask.mode, picture.mask.size) == ("L", picture.image.size)
