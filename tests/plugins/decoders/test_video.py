from fractions import Fraction
from io import BytesIO

import av
import numpy as np
import pytest
from PIL import Image, ImageFilter

from roomtrace import Content, Metadata, Position, Unreadable, decode_frame
from roomtrace_plugins.decoders import roomtrace_decode, video, video_track
from tests.plugins.decoders.samples import (
    apply_inverse_orientation,
    compute_difference,
    decode_bytes,
    draw_test_room,
    encode_video,
)

ONE_KEY_FRAME = {"g": "1000", "sc_threshold": "0"}


def draw_tour(hotels=(1, 2, 3), frame_count=10, size=(320, 240)):
    return [draw_test_room(hotel, size) for hotel in hotels for _ in range(frame_count)]


def build_content(data):
    return Content("video", len(data), data[:4096], BytesIO(data))


def identify_hotels(decoded, hotels=(1, 2, 3)):
    differences = [
        {hotel: compute_difference(picture.image, draw_test_room(hotel)) for hotel in hotels}
        for picture in decoded.pictures
    ]
    assert max(min(by_hotel.values()) for by_hotel in differences) < 6
    return [min(by_hotel, key=by_hotel.get) for by_hotel in differences]


@pytest.mark.parametrize(
    ("format", "codec", "name"),
    [
        ("mp4", "libx264", "MP4"),
        ("mov", "mjpeg", "MOV"),
        ("3gp", "mpeg4", "3GP"),
        ("webm", "libvpx", "WebM"),
        ("matroska", "libx264", "MKV"),
        ("avi", "mpeg4", "AVI"),
        ("avi", "libx264", "AVI"),
        ("mpegts", "libx264", "MPEG-TS"),
        ("mpeg", "mpeg2video", "MPEG"),
        ("flv", "flv", "FLV"),
        ("asf", "wmv2", "WMV"),
    ],
)
def test_each_view_is_sampled_once_with_its_time(format, codec, name):
    data = encode_video(draw_tour(frame_count=25), format, codec, 25)
    decoded = decode_bytes(data, 100)
    assert (decoded.format, decoded.width, decoded.height, decoded.partial, decoded.notes) == (
        name,
        320,
        240,
        False,
        (),
    )
    assert identify_hotels(decoded) == [1, 2, 3]
    assert [int(picture.time) for picture in decoded.pictures] == [0, 1, 2]
    assert decoded.pictures[0].image.size == (160, 120)
    assert [picture.time_range for picture in decoded.pictures] == [
        pytest.approx((second, second + 0.96), abs=0.1) for second in range(3)
    ]
    assert decoded.scan_frames is None
    for picture in decoded.pictures:
        assert decode_frame(build_content(data), 100, picture.time).image == picture.image


@pytest.mark.parametrize(
    ("format", "codec", "options"),
    [
        ("mp4", "libx264", {"x264-params": "open-gop=1:keyint=8:scenecut=0:bframes=3:b-adapt=0"}),
        ("mp4", "libx264", {"x264-params": "intra-refresh=1:keyint=8:scenecut=0"}),
        ("mov", "libx265", {"preset": "ultrafast", "x265-params": "keyint=8:log-level=none:pools=none"}),
        ("avi", "mpeg4", {"bf": "2", "g": "9"}),
        ("mpeg", "mpeg2video", {"bf": "2", "g": "9"}),
        ("webm", "libvpx-vp9", {"deadline": "realtime", "cpu-used": "8", "g": "8"}),
    ],
)
@pytest.mark.parametrize("frame_cost", [1, 1920 * 1080])
def test_frames_that_reference_across_a_key_frame_are_not_damage(monkeypatch, format, codec, options, frame_cost):
    monkeypatch.setattr(video_track, "MIN_FRAME_COST", frame_cost)
    data = encode_video(draw_tour(frame_count=25), format, codec, 25, options)
    decoded = decode_bytes(data)
    assert (identify_hotels(decoded), decoded.partial) == ([1, 2, 3], False)
    for picture in decoded.pictures:
        assert compute_difference(decode_frame(build_content(data), None, picture.time).image, picture.image) < 2


def test_a_browser_recording_has_neither_duration_nor_seek_index():
    data = encode_video(draw_tour(), "webm", "libvpx", live=True)
    assert av.open(BytesIO(data)).duration is None
    decoded = decode_bytes(data)
    assert (identify_hotels(decoded), decoded.partial) == ([1, 2, 3], False)


def test_blurred_and_black_frames_are_replaced_by_sharp_ones():
    blurred = [draw_test_room(hotel).filter(ImageFilter.BoxBlur((7, 0))) for hotel in (1, 2, 3)]
    images = (
        [Image.new("RGB", (320, 240))] * 5
        + [blurred[0]] * 6
        + [draw_test_room(1)]
        + [blurred[0]] * 3
        + [blurred[1]] * 5
    )
    assert [picture.time for picture in decode_bytes(encode_video([*images, draw_test_room(3)])).pictures] == [1.1, 2.0]


def test_frames_are_bounded_spread_and_the_same_for_every_side():
    images = [draw_test_room(hotel).rotate(angle) for hotel in range(1, 9) for angle in (0, 90, 180, 270)]
    data = encode_video(images)
    small, full = ([picture.time for picture in decode_bytes(data, side).pictures] for side in (60, None))
    assert small == full
    assert len(full) == 12
    assert full[0] < 0.8 < 2.4 < full[-1]


def test_a_large_clip_is_decoded_far_from_its_only_key_frame():
    images = [image.resize((1280, 960)) for image in draw_tour(frame_count=1)]
    decoded = decode_bytes(
        encode_video([image for image in images for _ in range(10)], rate=30, options=ONE_KEY_FRAME), 224
    )
    assert identify_hotels(decoded) == [1, 2, 3]


@pytest.mark.parametrize("key_frames", ["1", "50"])
def test_the_sample_of_a_long_clip_keeps_to_its_budget(monkeypatch, key_frames):
    conversions, to_rgb = [], video.convert_to_rgb
    monkeypatch.setattr(video, "convert_to_rgb", lambda *arguments: conversions.append(1) or to_rgb(*arguments))
    monkeypatch.setattr(video_track, "MIN_FRAME_COST", 3840 * 2160)  # A small clip is charged as 4K.
    decoded = decode_bytes(encode_video(draw_tour(frame_count=400, size=(64, 48)), rate=1, options={"g": key_frames}))
    assert [picture.time // 400 for picture in decoded.pictures] == [0, 1, 2]
    assert len(conversions) <= video_track.MAX_PIXEL_RATE * video_track.FULL_RATE_SECONDS / (3840 * 2160) + 10
    assert decoded.scan_frames is not None


@pytest.mark.parametrize(
    ("orientation", "degrees", "mirror"),
    [(2, 0, True), (3, 180, False), (4, 180, True), (5, -90, True), (6, -90, False), (7, 90, True), (8, 90, False)],
)
def test_the_display_matrix_is_applied(orientation, degrees, mirror):
    data = encode_video(
        [apply_inverse_orientation(draw_test_room(), orientation)],
        prepare=lambda stream: stream.set_display_rotation(degrees, mirror),
    )
    decoded = decode_bytes(data)
    assert (decoded.width, decoded.height, identify_hotels(decoded)) == (320, 240, [1])


def test_pixels_that_are_not_square_are_stretched():
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    decoded = decode_bytes(encode_video([draw_test_room().resize((160, 240))], prepare=set_aspect_ratio))
    assert (decoded.width, decoded.height, decoded.pictures[0].image.size) == (320, 240, (320, 240))


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("+4012.3-07500.6/", Position(40.205, -75.01)),
        ("+401218-0750036.0+12.5/", Position(40.205, -75.01)),
        ("+5.5-3.25/", Position(5.5, -3.25)),
        ("+40-075/", Position(40, -75)),
    ],
)
def test_every_form_of_an_iso_6709_position(location, expected):
    data = encode_video([draw_test_room()], "matroska", tags={"location": location})
    assert decode_bytes(data).metadata.gps == expected


def test_a_frame_past_the_limit_is_not_called_damaged():
    data = encode_video([Image.new("RGB", (8400, 8200))], options={"preset": "ultrafast"})
    with pytest.raises(Unreadable, match="past the limit of 67 megapixels") as raised:
        decode_bytes(data)
    assert raised.value.reason_code == "limit"


def test_the_colour_matrix_of_hd_video_is_honoured():
    file = BytesIO()
    with av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", 10, width=64, height=48)
        stream.codec_context.colorspace = 1
        planes = np.repeat(np.array([63, 63, 63, 63, 102, 240], np.uint8), 64 * 12).reshape(72, 64)  # BT.709's red.
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")) + stream.encode())
    assert decode_bytes(file.getvalue()).pictures[0].image.getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=3)


@pytest.mark.parametrize(
    ("location", "expected"),
    [("-33.8600+151.2100/", Position(-33.86, 151.21)), ("+00.0000+000.0000/", None)],
)
def test_an_android_clip_has_a_position_and_a_time_with_no_zone(location, expected):
    data = encode_video([draw_test_room()], tags={"location": location, "creation_time": "2021-03-04T05:06:07Z"})
    assert decode_bytes(data).metadata == Metadata(captured="2021-03-04T05:06:07", gps=expected)


@pytest.mark.parametrize(
    ("format", "codec", "muxing"),
    [
        ("mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("mp4", "libx264", {"moov_size": "4000"}),
        ("matroska", "libx264", {}),
        ("webm", "libvpx", {}),
        ("avi", "mpeg4", {}),
    ],
)
def test_a_truncated_clip_gives_the_frames_that_are_left(format, codec, muxing):
    data = encode_video(draw_tour(), format, codec, muxing=muxing)
    last = next(packet for packet in av.open(BytesIO(data)).demux() if packet.pts * packet.time_base >= 2)
    decoded = decode_bytes(data[: last.pos + last.size // 2])
    assert (identify_hotels(decoded), decoded.partial) == ([1, 2], True)


def test_an_mp4_cut_before_its_index_says_so():
    with pytest.raises(Unreadable, match="cut before its index"):
        decode_bytes(encode_video(draw_tour(frame_count=1))[:3000])


def test_a_clip_is_read_in_small_chunks():
    class CountingStream(BytesIO):
        max_read_size = 0

        def read(self, size=-1):
            data = super().read(size)
            self.max_read_size = max(self.max_read_size, len(data))
            return data

    data = encode_video(draw_tour(), "mov", "mjpeg")
    stream = CountingStream(data)
    assert identify_hotels(roomtrace_decode(Content("a", len(data), data[:4096], stream), None)) == [1, 2, 3]
    assert stream.max_read_size < len(data) / 4


@pytest.mark.parametrize(
    ("options", "max_gop_bytes"),
    [
        ({"g": "1"}, 1 << 26),
        ({"g": "40"}, 1 << 26),
        ({"x264-params": "keyint=250:scenecut=0"}, 1 << 26),
        ({"x264-params": "keyint=infinite:scenecut=0"}, 50_000),
    ],
)
def test_a_scan_has_every_view_of_five_seconds(monkeypatch, options, max_gop_bytes):
    monkeypatch.setattr(video_track, "MIN_FRAME_COST", 3840 * 2160)
    monkeypatch.setattr(video_track, "MAX_GOP_BYTES", max_gop_bytes)
    rooms = [draw_test_room(hotel, (96, 72)) for hotel in range(40)]
    data = encode_video([rooms[0]] * 303 + [room for room in rooms[1:] for _ in range(10)], rate=2, options=options)
    pictures = list(decode_bytes(data).scan_frames())
    hotels = [min(range(40), key=lambda hotel: compute_difference(picture.image, rooms[hotel])) for picture in pictures]
    assert list(dict.fromkeys(hotels)) == list(range(40))
    assert pictures[hotels.index(20)].time_range == pytest.approx((246.5, 251), abs=2)
    assert decode_frame(build_content(data), None, pictures[-9].time).image == pictures[-9].image


def test_a_pan_is_one_shot():
    wide = draw_test_room(1, (640, 240))
    decoded = decode_bytes(encode_video([wide.crop((left, 0, left + 320, 240)) for left in range(0, 320, 8)]))
    assert len(decoded.pictures) > 2
    assert {picture.time_range for picture in decoded.pictures} == {(0, 3.9)}


def test_a_time_without_a_frame_is_refused():
    with pytest.raises(Unreadable, match="no frame at 60"):
        decode_frame(build_content(encode_video(draw_tour(frame_count=1))), None, 60)
