import re
from functools import cache

import exifread
import imagecodecs
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from roomtrace import Metadata, Position, Unreadable
from tests.plugins.decoders.samples import (
    apply_inverse_orientation,
    build_box,
    build_tiff,
    compute_difference,
    decode_bytes,
    draw_test_room,
    encode_image,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TINY = Image.new("RGB", (16, 16))
CAPTURE_TIME = "2021:03:04 05:06:07"
NORTH = {1: "N", 2: [(51, 1), (30, 1), (36, 1)]}
WEST = {3: "W", 4: [(0, 1), (7, 1), (12, 1)]}
ZERO = [(0, 1)] * 3


def decode_metadata(tags, format="JPEG"):
    return decode_bytes(encode_image(TINY, format, exif=b"Exif\0\0" + build_tiff(tags))).metadata


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC"])
def test_camera_time_and_position(format):
    tags = {0x010F: "Maker  ", 0x0110: "Möbius", 0x8769: {0x9003: CAPTURE_TIME, 0x9011: "-05:30"}, 0x8825: NORTH | WEST}
    assert decode_metadata(tags, format) == Metadata(
        "Maker", "Möbius", "2021-03-04T05:06:07-05:30", Position(51.51, -0.12)
    )


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({0x9003: CAPTURE_TIME, 0x9010: "+09:00", 0x9012: "+08:00"}, "2021-03-04T05:06:07"),
        ({0x9003: CAPTURE_TIME, 0x9011: "   :  "}, "2021-03-04T05:06:07"),
        ({0x9003: "2021-03-04T05:06:07"}, "2021-03-04T05:06:07"),
        ({0x9003: "0000:00:00 00:00:00"}, None),
        ({0x9003: "    :  :     :  :  "}, None),
        ({0x9003: 7}, None),
        ({0x9004: CAPTURE_TIME}, None),
    ],
)
def test_only_the_capture_time_and_its_own_zone_count(details, expected):
    assert decode_metadata({0x0132: "2030:01:01 00:00:00", 0x8769: details}).captured == expected


@pytest.mark.parametrize(
    ("gps", "expected"),
    [
        (NORTH | {3: "E", 4: ZERO}, Position(51.51, 0)),
        ({1: "s", 2: [(335, 10), (0, 0), (0, 0)]} | WEST, Position(-33.5, -0.12)),
        ({1: "N", 2: ZERO, 3: "E", 4: ZERO}, None),
        (NORTH | WEST | {9: "V"}, None),
        (NORTH | {4: WEST[4]}, None),
        (NORTH | WEST | {2: [(0, 0)] * 3}, None),
        (NORTH | WEST | {2: [(51, 1), (30, 0), (0, 1)]}, None),
        (NORTH | WEST | {2: [(91, 1), (0, 1), (0, 1)]}, None),
        (NORTH | WEST | {2: "51"}, None),
        (NORTH, None),
    ],
)
def test_positions(gps, expected):
    assert decode_metadata({0x010F: "Maker", 0x8825: gps}) == Metadata("Maker", gps=expected)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_an_invalid_tag_does_not_affect_the_others(format):
    block = build_tiff({0x0110: "Model", 0x0112: 6, 0x011A: "no number", 0x8769: 0xFFFFFFF0, 0x8825: "no offset"})
    decoded = decode_bytes(
        encode_image(apply_inverse_orientation(draw_test_room(), 6), format, exif=b"Exif\0\0" + block)
    )
    assert decoded.metadata == Metadata(model="Model")
    assert compute_difference(decoded.pictures[0].image, draw_test_room()) < 4


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC"])
@given(corruptions=st.lists(st.tuples(st.integers(0, 250), st.integers(0, 255)), min_size=1, max_size=8))
def test_corrupt_metadata_does_not_affect_the_pixels(format, corruptions):
    block, data = encode_with_exif(format)
    damaged = bytearray(block)
    for offset, value in corruptions:
        damaged[offset % len(block)] = value
    decoded = decode_bytes(data.replace(block, damaged))
    assert (decoded.width, decoded.partial, decoded.pictures[0].mask) == (16, False, None)


@cache
def encode_with_exif(format):
    block = build_tiff(
        {0x010F: "Maker", 0x0112: 1, 0x8769: {0x9003: CAPTURE_TIME, 0x9011: "+01:00"}, 0x8825: NORTH | WEST}
    )
    data = encode_image(TINY, format, exif=b"Exif\0\0" + block)
    start = re.search(rb"II\*\0|MM\0\*", data).start()  # Some writers rearrange the block.
    return data[start : start + 150], data


def test_jpeg_xl_may_compress_its_exif():
    packed = imagecodecs.brotli_encode(bytes(4) + build_tiff({0x010F: "Maker"}))
    data = encode_image(TINY, "JXL", usecontainer=True) + build_box(b"brob", b"Exif" + packed)
    assert decode_bytes(data).metadata == Metadata("Maker")


def test_a_png_with_a_damaged_metadata_chunk_keeps_its_pixels():
    decoded = decode_bytes(
        encode_image(draw_test_room(), "PNG", exif=build_tiff({0x0110: "Model"})).replace(b"Model", b"Modem")
    )
    assert not decoded.partial
    assert compute_difference(decoded.pictures[0].image, draw_test_room()) == 0


def test_a_failure_of_exifread_is_not_hidden(monkeypatch):
    def raise_error(*arguments, **options):
        raise TypeError("changed signature")

    monkeypatch.setattr(exifread, "process_file", raise_error)
    with pytest.raises(Unreadable, match="changed signature"):
        decode_metadata({0x0112: 6})


def build_xmp(attributes="", elements=""):
    return (
        '<?xpacket begin="\ufeff"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        'xmlns:e="http://ns.adobe.com/exif/1.0/" xmlns:p="http://ns.adobe.com/photoshop/1.0/" '
        f"{attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end='w'?>"
    ).encode()


XMP_POSITION = 'e:GPSLatitude="23,30.0S" e:GPSLongitude="46,36,0W"'


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIC", "TIFF", "JXL"])
def test_position_and_time_held_only_in_xmp(format):
    packet = build_xmp(XMP_POSITION, "<e:DateTimeOriginal>2024-05-06T07:08:09.25-03:00</e:DateTimeOriginal>")
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("XML:com.adobe.xmp", packet.decode())
    options = {"PNG": {"pnginfo": chunks}, "TIFF": {"tiffinfo": {700: packet}}, "JXL": {"usecontainer": True}}
    data = encode_image(TINY, format, **options.get(format, {"xmp": packet}))
    data += build_box(b"xml ", packet) if format == "JXL" else b""
    assert decode_bytes(data).metadata == Metadata(captured="2024-05-06T07:08:09-03:00", gps=Position(-23.5, -46.6))


@pytest.mark.parametrize(
    ("packet", "expected"),
    [
        (build_xmp('p:DateCreated="2024-05-06T07:08"'), Metadata(captured="2024-05-06T07:08:00")),
        (build_xmp('p:DateCreated="2024-05-06"'), Metadata()),
        (
            build_xmp('e:DateTimeOriginal="0000-00-00T00:00" p:DateCreated="2024-05-06T07:08"'),
            Metadata(captured="2024-05-06T07:08:00"),
        ),
        (build_xmp('e:GPSLatitude="-23.5" e:GPSLongitude="+46.6"'), Metadata(gps=Position(-23.5, 46.6))),
        (build_xmp('e:GPSLatitude="23,30.0" e:GPSLongitude="46,36.0W"'), Metadata()),
        (build_xmp(XMP_POSITION + ' e:GPSStatus="V"'), Metadata()),
        (build_xmp(elements=f"<p:LocationShown><rdf:Description {XMP_POSITION}/></p:LocationShown>"), Metadata()),
        (build_xmp(XMP_POSITION, "<unclosed>"), Metadata()),
    ],
)
def test_xmp_values(packet, expected):
    assert decode_bytes(encode_image(TINY, "JPEG", xmp=packet)).metadata == expected


def test_xmp_does_not_restore_a_position_that_exif_marks_void():
    exif = b"Exif\0\0" + build_tiff({0x8825: NORTH | WEST | {9: "V"}})
    assert decode_bytes(encode_image(TINY, "JPEG", xmp=build_xmp(XMP_POSITION), exif=exif)).metadata.gps is None


def test_exif_takes_precedence_over_xmp():
    data = encode_image(
        TINY, "JPEG", xmp=build_xmp(XMP_POSITION), exif=b"Exif\0\0" + build_tiff({0x8825: NORTH | WEST})
    )
    assert decode_bytes(data).metadata.gps == Position(51.51, -0.12)
