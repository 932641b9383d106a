import base64
import tracemalloc
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace import Origin
from roomtrace_plugins.sources.embedded.carver import carve_pictures
from roomtrace_plugins.sources.embedded.picture_extent import BUFFER_BYTES
from tests.plugins.decoders.samples import decode_bytes
from tests.plugins.sources.builders import MIB, encode_picture, make_noise, read_bytes_as_container

THUMBNAIL = encode_picture(2, size=(48, 36))
PICTURES = [
    encode_picture(),
    encode_picture(progressive=True),
    encode_picture(restart_marker_rows=1, comment=THUMBNAIL),
    encode_picture(format="PNG"),
    encode_picture(format="WEBP"),
    encode_picture(format="WEBP", lossless=True),
    encode_picture(format="WEBP", exif=THUMBNAIL),
]
FRAGMENTS = [
    b"\xff\xd8\xff",
    b"\xff\xd9",
    b"\xff\xda",
    b"\x89PNG\r\n\x1a\n",
    b"RIFF\0\1\0\0WEBPVP8 ",
    b";base64,/9j/",
    b"\xff",
]


def carve_bytes(data):
    pictures = carve_pictures(lambda offset, count: data[offset : offset + count], 0, len(data))
    return [(picture.offset, data[picture.offset : picture.offset + picture.stored_size]) for picture in pictures]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(PICTURES),
            st.integers(0, 40) | st.integers(BUFFER_BYTES - 12, BUFFER_BYTES + 2) | st.integers(0, 2 * BUFFER_BYTES),
            st.sampled_from([bytes, make_noise, b"\xff".__mul__]),
        ),
        max_size=4,
    )
)
def test_each_picture_is_found_exactly_at_any_offset(layout):
    data, expected = b"", []
    for picture, gap_size, make_gap in layout:
        data += make_gap(gap_size)
        expected.append((len(data), picture))
        data += picture
    assert carve_bytes(data) == expected


def test_a_member_has_its_offset_and_is_marked_as_carved(tmp_path):
    result = read_bytes_as_container(tmp_path, b"cache" + PICTURES[0] + b"trailer")
    assert (result.format, result.files) == ("carved", {"offset5.jpg": PICTURES[0]})
    assert result.origins["offset5.jpg"] == Origin(location="byte offset 5", offset=5, carved=True)


@pytest.mark.parametrize(
    "gap", [b"", bytes(5000), bytes(MIB), b"\xff" * 5000], ids=["none", "zeros", "1 MiB", "erased"]
)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_a_truncated_picture_is_partial_and_does_not_hide_the_next(format, gap):
    picture = encode_picture(format=format, size=(320, 240), **({"quality": 100} if format != "PNG" else {}))
    prefix = picture[: len(picture) * 2 // 3]
    (_, first), (_, second) = carve_bytes(b"x" + prefix + gap + PICTURES[0] + make_noise(100_000))
    assert (first.rstrip(b"\0\xff"), second) == (prefix.rstrip(b"\0\xff"), PICTURES[0])
    assert decode_bytes(first).partial


def test_the_thumbnail_of_a_truncated_picture_is_carved_too():
    assert [data for _, data in carve_bytes(PICTURES[2][:-300])][1:] == [THUMBNAIL]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_icons_are_left_out(format):
    assert carve_bytes(encode_picture(format=format, size=(200, 31))) == []


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: text,
        lambda text: text.rstrip("="),
        lambda text: "\r\n ".join(text[index : index + 76] for index in range(0, len(text), 76)),
        lambda text: quote(text, safe=""),
        lambda text: text.replace("/", "\\/").replace("+", "\\u002B"),
        lambda text: text.replace("+", "&#43;").replace("/", "&#x2F;"),
    ],
    ids=["plain", "unpadded", "wrapped", "URL", "JSON", "entities"],
)
def test_data_uris_in_html(tmp_path, encode):
    pictures = [PICTURES[0], PICTURES[3], encode_picture(format="GIF")]
    uris = [f"data:image/x;base64,{encode(base64.b64encode(picture).decode())}" for picture in pictures]
    font = base64.b64encode(b"wOFF" * 200).decode()
    page = '<!DOCTYPE html><img src="{}"><p style="background:url(&quot;{}&quot;)"><style>a{{b:url({})}}'.format(*uris)
    result = read_bytes_as_container(tmp_path, f"{page} c{{d:url(data:font/woff;base64,{font})}}".encode())
    assert (result.format, list(result.files.values())) == ("html", pictures)
    assert result.origins["offset45.jpg"] == Origin(location="Base64 data at byte offset 45", offset=45)


@given(
    st.lists(
        st.sampled_from(FRAGMENTS)
        | st.binary(max_size=20)
        | st.builds(
            lambda picture, start, size: picture[start : start + size],
            st.sampled_from(PICTURES),
            st.sampled_from([0, 0, 2, 20]),
            st.integers(0, 3000),
        ),
        max_size=30,
    )
)
def test_fuzzed_input_gives_ordered_ranges_inside_the_data(pieces):
    data = b"".join(pieces)
    pictures = list(carve_pictures(lambda offset, count: data[offset : offset + count], 0, len(data)))
    assert all(0 < picture.size <= picture.stored_size <= len(data) - picture.offset for picture in pictures)
    assert [picture.offset for picture in pictures] == sorted({picture.offset for picture in pictures})


def test_memory_does_not_grow_with_the_input_and_each_byte_is_read_about_once():
    block, read_sizes = make_noise(MIB - len(PICTURES[0])) + PICTURES[0], []

    def read_at(offset, count):
        read_sizes.append(len(data := block[offset % MIB : offset % MIB + count]))
        return data

    tracemalloc.start()
    picture_count = sum(1 for _ in carve_pictures(read_at, 0, 64 * MIB))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert picture_count == 64
    assert peak_bytes < 3 * MIB and sum(read_sizes) < 1.3 * 64 * MIB
