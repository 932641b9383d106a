"""Valid pictures: format, orientation, colour, transparency, frames and limits."""

import struct
import subprocess
import sys
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from roomtrace import Content, Unreadable
from roomtrace_plugins.decoders import roomtrace_decode
from roomtrace_plugins.decoders.colour_space import LINEAR
from tests.plugins.decoders.samples import (
    ADOBE_RGB,
    apply_inverse_orientation,
    build_exif,
    compute_difference,
    compute_masked_fraction,
    decode_bytes,
    decode_picture,
    draw_test_room,
    encode_image,
)

FORMATS = {
    "JPEG": "JPEG",
    "PNG": "PNG",
    "WEBP": "WebP",
    "TIFF": "TIFF",
    "AVIF": "AVIF",
    "HEIC": "HEIC",
    "tiled HEIC": "HEIC",
    "GIF": "GIF",
    "BMP": "BMP",
    "JPEG2000": "JPEG 2000",
    "JXL": "JPEG XL",
}
WITH_EXIF = list(FORMATS)[:7]
ADOBE_GREEN, GREEN = (90, 149, 93), (40, 150, 90)  # One colour, in Adobe RGB and in sRGB.


def decode_colour(data):
    return decode_picture(data).image.getpixel((20, 20))


@pytest.mark.parametrize("format", FORMATS)
def test_each_format_is_detected_by_its_content_and_reduced_to_the_side(format):
    decoded = decode_bytes(encode_image(draw_test_room(), format), 100)
    assert (decoded.format, decoded.width, decoded.height) == (FORMATS[format], 320, 240)
    assert (decoded.partial, decoded.notes) == (False, ())
    [picture] = decoded.pictures
    assert (picture.image.size, picture.mask, picture.time) == ((160, 120), None, None)
    assert compute_difference(picture.image, draw_test_room()) < 4


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("format", WITH_EXIF)
def test_pictures_are_oriented_once(format, orientation):
    decoded = decode_bytes(
        encode_image(apply_inverse_orientation(draw_test_room(), orientation), format, exif=build_exif(orientation)),
        100,
    )
    assert (decoded.width, decoded.height) == (320, 240)
    assert compute_difference(decoded.pictures[0].image, draw_test_room()) < 4


@pytest.mark.parametrize(
    ("mode", "format", "options"),
    [
        ("RGB", "JPEG", {"progressive": True}),
        ("RGB", "JPEG", {"restart_marker_rows": 1, "subsampling": 0}),
        ("RGB", "JPEG", {"keep_rgb": True}),
        ("RGB", "MPO", {"save_all": True, "append_images": [Image.new("RGB", (64, 48))]}),
        ("CMYK", "JPEG", {}),
        ("CMYK", "TIFF", {"compression": "tiff_lzw"}),
        ("RGB", "TIFF", {"big_tiff": True}),
        ("LAB", "TIFF", {}),
        ("L", "JPEG", {}),
        ("P", "PNG", {}),
        ("1", "TIFF", {"compression": "group4"}),
    ],
)
def test_variants(mode, format, options):
    image = draw_test_room().convert(mode)
    decoded = decode_bytes(encode_image(image, format, **options), 100)
    assert (decoded.partial, len(decoded.pictures)) == (False, 1)
    assert compute_difference(decoded.pictures[0].image, image) < 4


@pytest.mark.parametrize("format", WITH_EXIF)
def test_a_profile_is_converted_to_srgb(format):
    data = encode_image(Image.new("RGB", (256, 256), ADOBE_GREEN), format, icc_profile=ADOBE_RGB)
    assert decode_colour(data) == pytest.approx(GREEN, abs=6)


@pytest.mark.parametrize("distance", [0, 1])
def test_jpeg_xl_is_converted_to_srgb_whether_lossless_or_not(distance):
    data = encode_image(Image.new("RGB", (64, 64), ADOBE_GREEN), "JXL", iccprofile=ADOBE_RGB, distance=distance)
    assert decode_colour(data) == pytest.approx(GREEN, abs=6)


def test_a_camera_may_name_adobe_rgb_without_a_profile():
    block = build_exif(details={0xA001: 0xFFFF, 0xA005: {1: "R03"}})
    assert decode_colour(encode_image(Image.new("RGB", (32, 32), ADOBE_GREEN), "JPEG", exif=block)) == pytest.approx(
        GREEN, abs=6
    )


@pytest.mark.parametrize(
    ("primaries", "transfer", "signal", "expected"),
    [
        (12, 13, (117, 251, 76), (0, 255, 0)),  # sRGB's green in Display P3.
        (9, 16, (108, 108, 108), (126, 126, 126)),  # 42 nits in PQ: 21% of paper white.
        (9, 18, (97, 97, 97), (101, 101, 101)),  # HLG's 38%: 26 nits.
        (1, LINEAR, (30, 30, 30), (96, 96, 96)),
    ],
)
def test_code_points(primaries, transfer, signal, expected):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes((primaries, transfer, 0, 1)))
    assert decode_colour(encode_image(Image.new("RGB", (32, 32), signal), "PNG", pnginfo=chunks)) == pytest.approx(
        expected, abs=20 if primaries == 12 else 2
    )


def test_an_invalid_profile_is_ignored():
    assert decode_colour(encode_image(Image.new("RGB", (32, 32), GREEN), "PNG", icc_profile=ADOBE_RGB[:150])) == GREEN


@pytest.mark.parametrize(
    "data",
    [
        encode_image(Image.fromarray(np.full((32, 32), 0x6000, np.uint16)), "PNG"),
        encode_image(Image.fromarray(np.full((32, 32), 0x6000, ">u2")), "TIFF"),
        encode_image(Image.fromarray(np.full((32, 32), 0.377, np.float32)), "TIFF"),
        imagecodecs.jpegxl_encode(np.full((32, 32, 3), 385, np.uint16), bitspersample=10),
        imagecodecs.jpegxl_encode(np.full((32, 32, 3), 121, np.uint16), bitspersample=10, transfer=LINEAR),
        imagecodecs.jpegxl_encode(np.full((32, 32), 385, np.uint16), bitspersample=10),
    ],
    ids=["PNG", "TIFF", "float TIFF", "10-bit JPEG XL", "linear JPEG XL", "grey JPEG XL"],
)
def test_deep_samples_are_scaled(data):
    assert decode_colour(bytes(data)) == (96, 96, 96)


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "AVIF", "HEIC", "JXL", "GIF"])
def test_hidden_colours_are_masked_and_painted_out(format):
    image = draw_test_room().convert("RGBA")
    image.paste((255, 0, 255, 0), (0, 0, 80, 240))
    picture = decode_picture(encode_image(image, format), 100)
    assert compute_masked_fraction(picture) == 0.25
    assert picture.image.getpixel((20, 20)) == (128, 128, 128)


@pytest.mark.parametrize("options", [["-d", "0", "--lossless_jpeg=1"], ["-d", "1", "--lossless_jpeg=0"]])
def test_jpeg_xl_from_the_reference_encoder(need, tmp_path, options):
    image = apply_inverse_orientation(draw_test_room(), 6)
    image.paste(ADOBE_GREEN, (0, 240, 80, 320))
    (tmp_path / "a.jpg").write_bytes(encode_image(image, "JPEG", icc_profile=ADOBE_RGB, exif=build_exif(6), quality=95))
    subprocess.run(
        [need("cjxl"), "a.jpg", "a.jxl", "-e", "3", *options],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    decoded = decode_bytes((tmp_path / "a.jxl").read_bytes())
    assert (decoded.format, decoded.width, decoded.height) == ("JPEG XL", 320, 240)
    assert decoded.pictures[0].image.getpixel((20, 20)) == pytest.approx(GREEN, abs=8)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_an_animation_is_sampled_like_a_clip(format):
    data = encode_image(
        draw_test_room(1), format, save_all=True, append_images=[draw_test_room(2), draw_test_room(3)], duration=500
    )
    decoded = decode_bytes(data, 100)
    assert [picture.time for picture in decoded.pictures] == [0, 0.5, 1]
    assert not decoded.partial
    assert (
        max(compute_difference(picture.image, draw_test_room(n)) for n, picture in enumerate(decoded.pictures, 1)) < 5
    )


def test_every_page_of_a_tiff_is_read_up_to_a_limit():
    decoded = decode_bytes(
        encode_image(draw_test_room(1), "TIFF", save_all=True, append_images=[draw_test_room(2, (160, 200))])
    )
    assert [(picture.time, picture.image.size) for picture in decoded.pictures] == [(0, (320, 240)), (1, (160, 200))]
    page = Image.new("L", (8, 8))
    long = decode_bytes(encode_image(page, "TIFF", save_all=True, append_images=[page] * 40))
    assert (len(long.pictures), long.notes[1]) == (32, "only the first 32 frames or pages were read")


def test_a_heic_collection_starts_with_its_main_picture():
    heif, file = pillow_heif.from_pillow(draw_test_room(1)), BytesIO()
    heif.add_from_pillow(draw_test_room(2))
    heif.save(file, primary_index=1, enc_params={"preset": "ultrafast"})
    first, second = decode_bytes(file.getvalue()).pictures
    assert (
        max(compute_difference(first.image, draw_test_room(2)), compute_difference(second.image, draw_test_room(1))) < 5
    )


def build_header_claim(format, width, height):
    """A tiny file whose header claims a size."""
    data = encode_image(Image.new("RGB", (8, 8)), format)
    if format == "PNG":
        chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
        return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]
    start, layout = {"JPEG": (data.find(b"\xff\xc0") + 5, ">HH"), "GIF": (6, "<HH"), "BMP": (18, "<ii")}[format]
    return data[:start] + struct.pack(layout, width, height) + data[start + struct.calcsize(layout) :]


@pytest.mark.parametrize("length", [16000, 65000])
@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "BMP"])
def test_too_many_pixels_are_refused_from_the_header(format, length):
    with pytest.raises(Unreadable, match="past the limit of 250 megapixels"):
        decode_bytes(build_header_claim(format, length, length))


def test_too_many_pixels_of_jpeg_xl_are_refused():
    with pytest.raises(Unreadable, match="past the limit of 250 megapixels"):
        decode_bytes(bytes(imagecodecs.jpegxl_encode(np.zeros((16000, 16000), np.uint8), effort=1)))


@pytest.mark.parametrize("shape", [(2, 40, 60), (2, 40, 60, 3)])
def test_a_jpeg_xl_animation_gives_its_first_frame_and_says_so(shape):
    decoded = decode_bytes(bytes(imagecodecs.jpegxl_encode(np.zeros(shape, np.uint8))))
    assert (decoded.width, decoded.height, decoded.notes) == (60, 40, ("only the first frame was read",))


def test_a_huge_picture_file_is_refused_unread():
    with pytest.raises(Unreadable, match="past the limit of 1 GiB"):
        roomtrace_decode(Content("a.jpg", 20 << 30, b"\xff\xd8\xff\xe0", None), 224)


@pytest.mark.parametrize(
    "head",
    [
        b"",
        b"<html><img src=a.jpg>",
        b"#EXTM3U\n#EXTINF:1,\nother.mp4\n",
        b"ffconcat version 1.0\nfile other.mp4\n",
        b"BMW owners' club, list of members",
        b"The free encyclopedia",
        b"G" * 2000,
        b"RIFF\0\0\0\0WAVEfmt ",
        bytes(4096),
    ],
)
def test_other_files_are_rejected_from_their_head_alone(head):
    assert roomtrace_decode(Content("a.mp4", len(head), head, None), 224) is None


def encode_apple_png(image):
    """Return `image`, in RGBA, as a CgBI file."""
    rows = np.asarray(image.convert("RGBa"))[..., [2, 1, 0, 3]].reshape(image.height, -1)
    compressed = zlib.compress(np.pad(rows, ((0, 0), (1, 0))).tobytes(), wbits=-15)
    header = struct.pack(">2I5B", *image.size, 8, 6, 0, 0, 0)
    chunks = b"CgBIP\0 \x02", b"IHDR" + header, b"IDAT" + compressed[:999], b"IDAT" + compressed[999:], b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


def test_an_ios_png_has_its_true_colours():
    image = draw_test_room().convert("RGBA")
    image.paste((*GREEN, 200), (0, 0, 40, 40))
    data = encode_apple_png(image)
    decoded = decode_bytes(data)
    assert (decoded.format, decoded.partial) == ("PNG", False)
    assert compute_difference(decoded.pictures[0].image, image) < 0.02
    assert decode_colour(data) == pytest.approx(GREEN, abs=1)
    truncated = decode_bytes(data[: len(data) // 2])
    assert truncated.partial and 0.3 < compute_masked_fraction(truncated.pictures[0]) < 0.7


def test_plain_pictures_load_no_heavy_library(tmp_path):
    for format in ("JPEG", "TIFF"):
        (tmp_path / format).write_bytes(encode_image(draw_test_room(), format))
    script = """
import pathlib, sys
from roomtrace_plugins.decoders import roomtrace_decode
assert not {"numpy", "PIL"} & set(sys.modules)
from roomtrace import Content
for path in pathlib.Path().iterdir():
    assert roomtrace_decode(Content("a", 1, path.read_bytes(), path.open("rb")), 224)
assert not {"av", "pillow_heif", "imagecodecs"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
