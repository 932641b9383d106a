"""Video as CCTV recorders export it: Annex B streams without a container, and Dahua's DAV."""

import struct
from io import BytesIO

import av
import pytest

from tests.plugins.decoders.samples import compute_difference, decode_bytes, draw_test_room, encode_video


def encode_rooms(muxer, codec):
    images = [draw_test_room(hotel, (160, 120)) for hotel in (1, 2) for _ in range(10)]
    options = {"x265-params": "log-level=none:pools=none:keyint=10"} if codec == "libx265" else {"g": "10", "bf": "0"}
    return encode_video(images, muxer, codec, options=options)


def wrap_in_dav(stream):
    """Return the H.264 `stream` in DHAV frames, at 10 frames a second."""
    frames = []
    with av.open(BytesIO(stream), "r", "h264") as container:
        for index, packet in enumerate(packet for packet in container.demux() if packet.size):
            extension = bytes((0x80, 0, 160 // 8, 120 // 8, 0x81, 0, 8, 10)) if packet.is_keyframe else b""
            size, frame_type = 24 + len(extension) + packet.size + 8, 0xFD if packet.is_keyframe else 0xFC
            header = struct.pack(
                "<B3x3IHBx", frame_type, index, size, 0x614C7200 + index // 10, 100 * index, len(extension)
            )
            frames.append(b"DHAV" + header + extension + bytes(packet) + b"dhav" + struct.pack("<I", size))
    return b"".join(frames)


@pytest.mark.parametrize("format", ["H.264", "H.265", "DAV"])
def test_each_scene_is_sampled(format):
    data = encode_rooms("hevc", "libx265") if format == "H.265" else encode_rooms("h264", "libx264")
    decoded = decode_bytes(wrap_in_dav(data) if format == "DAV" else data)
    assert (decoded.format, decoded.width, decoded.height, decoded.partial) == (format, 160, 120, False)
    first, second = decoded.pictures
    assert 0 <= first.time < 1 <= second.time < 2
    assert compute_difference(first.image, draw_test_room(1, (160, 120))) < 6
    assert compute_difference(second.image, draw_test_room(2, (160, 120))) < 6
