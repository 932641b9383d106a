"""Cameras' own files, and the formats' public test files, against what exiftool reads in them."""

import csv
from io import BytesIO
from pathlib import Path

import numpy as np
import pillow_heif
import pytest
from PIL import Image, ImageCms

from roomtrace import Unsupported
from tests.plugins.decoders.samples import compute_difference, compute_masked_fraction, decode_bytes, decode_picture

EXPECTED_CSV = Path(__file__).parents[4] / "shared/formats/expected.csv"
ROWS = (
    list(csv.DictReader(EXPECTED_CSV.read_text("utf-8").splitlines()))
    if EXPECTED_CSV.exists()
    else [{"file": "absent"}]
)
FORMAT_NAMES = {"MPO": "JPEG", "Extended WEBP": "WebP", "JXL": "JPEG XL"}
# Values that the files hold and the table lacks.
BEYOND_EXIFTOOL = {
    "exif-py/test_0001.jxl": {"upright_width": "1280", "upright_height": "1024"},
    "androidx-media/sample_MP.heic": {"capture_time": "2020:10:21 12:26:18", "capture_time_tag": "EXIF"},
    "immich-test-assets/thompson-springs.jpg": {"capture_time": "2022:01:10 15:15:44", "capture_time_tag": "XMP"},
}


@pytest.fixture
def read_sample(shared):
    return lambda name: (shared / "formats" / name).read_bytes()


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_size_camera_time_and_position(read_sample, row):
    data, row = read_sample(row["file"]), row | BEYOND_EXIFTOOL.get(row["file"], {})
    if row["note"] == "audio only":
        with pytest.raises(Unsupported, match="sound only"):
            decode_bytes(data)
        return
    decoded = decode_bytes(data, 224)
    width, height = int(row["upright_width"]), int(row["upright_height"])
    assert (decoded.format, decoded.width, decoded.height) == (
        FORMAT_NAMES.get(row["format"], row["format"]),
        width,
        height,
    )
    assert Path(row["file"]).suffix.lower() in decoded.suffixes
    assert decoded.partial == row["note"].startswith("scan data cut")
    image = decoded.pictures[0].image
    assert image.mode == "RGB"
    assert image.width / image.height == pytest.approx(width / height, rel=0.01)
    assert min(224, width, height) <= min(image.size) < 448 or decoded.format == "DNG"
    metadata = decoded.metadata
    assert (metadata.make, metadata.model) == (row["make"] or None, row["model"] or None)
    standard = row["capture_time_tag"].startswith(("EXIF", "QuickTime", "XMP"))
    time = row["capture_time"].replace(":", "-", 2).replace(" ", "T") + row["utc_offset"]
    assert metadata.captured == (time if standard else None)
    position = float(row["gps_lat"] or 0), float(row["gps_lon"] or 0)
    assert (metadata.gps and (metadata.gps.latitude, metadata.gps.longitude)) == (
        pytest.approx(position, abs=1e-6) if any(position) else None
    )


@pytest.mark.parametrize("orientation", [0, 2, 3, 4, 5, 6, 8])
def test_every_orientation_shows_the_same_landscape(read_sample, orientation):
    first, second = (
        decode_picture(read_sample(f"exif-orientation-examples/Landscape_{n}.jpg"), 224) for n in (1, orientation)
    )
    assert compute_difference(first.image, second.image) < 3


@pytest.mark.parametrize("name", ["pillow_heif/arrow.heic", "exif-py/HMD_Nokia_8.3_5G_hdr.heif"])
def test_tiles_give_what_libheif_and_littlecms_give(read_sample, name):
    libheif_image = pillow_heif.open_heif(BytesIO(read_sample(name))).to_pillow()
    expected = libheif_image.reduce(8)
    if profile := libheif_image.info.get("icc_profile"):
        expected = ImageCms.profileToProfile(expected, BytesIO(profile), ImageCms.createProfile("sRGB"))
    assert compute_difference(decode_picture(read_sample(name), 224).image, expected) < 1.5


def test_hdr_looks_like_the_same_scene_in_sdr(read_sample):
    hdr, sdr = (
        decode_bytes(read_sample("libavif/seine_hdr_rec2020.avif")),
        decode_picture(read_sample("libavif/seine_sdr_gainmap_srgb.jpg")),
    )
    unconverted = Image.open(BytesIO(read_sample("libavif/seine_hdr_rec2020.avif")))
    assert hdr.notes == ("converted from HDR",)
    assert compute_difference(hdr.pictures[0].image, sdr.image) < 8 < 30 < compute_difference(sdr.image, unconverted)
    assert decode_bytes(read_sample("androidx-media/dolbyVision-hdr.MOV"), 224).notes == ("converted from HDR",)


@pytest.mark.parametrize("name", ["pillow_heif/L_10__128x128.heif", "pngsuite/basn0g16.png", "exif-py/test_0001.jxl"])
def test_deep_grey_is_scaled_not_clipped(read_sample, name):
    assert 90 < np.asarray(decode_picture(read_sample(name)).image).mean() < 160


@pytest.mark.parametrize("name", ["pillow_heif/RGBA_8__128x128.heif", "pngsuite/basn6a08.png", "pngsuite/tbbn3p08.png"])
def test_alpha_is_a_mask(read_sample, name):
    assert 0.4 < compute_masked_fraction(decode_picture(read_sample(name))) < 0.6


@pytest.mark.parametrize("wiped", [False, True])
def test_half_a_heic_gives_the_tiles_that_are_left(read_sample, wiped):
    data = read_sample("pillow_heif/arrow.heic")
    decoded = decode_bytes(data[: len(data) // 2].ljust(len(data) * wiped, b"\0"), 224)
    recovered = decoded.pictures[0]
    assert decoded.partial
    assert decoded.metadata.model == "iPhone 8 Plus"
    assert 0.4 < compute_masked_fraction(recovered) < 0.6
    assert compute_difference(recovered.image, decode_picture(data, 224).image, recovered.mask) == 0


def test_a_motion_photo_cut_in_its_clip_keeps_its_whole_picture(read_sample):
    data = read_sample("androidx-media/sample_MP.heic")
    assert not decode_bytes(data[:-5000], 224).partial


def test_a_raw_file_says_that_it_is_a_preview(read_sample):
    decoded = decode_bytes(
        read_sample("exif-py/nikon_z_9_high_efficiency_compressed_dx_cropped_max_overexposed.dng"), 224
    )
    assert decoded.notes == ("only the raw file's preview was read, at 256 x 171 pixels",)
