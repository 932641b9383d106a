"""The decoders, through the whole pipeline."""

import pytest

import roomtrace
from roomtrace.demo.rooms import draw_room
from tests.plugins.decoders.samples import apply_inverse_orientation, build_exif, build_tiff, encode_image, encode_video


@pytest.mark.parametrize("index", ["colour_index", "scene_index"])
def test_the_same_room_gets_the_same_first_hotel_in_every_format_and_orientation(request, tmp_path, index):
    room = draw_room(5, 0)
    files = {format: encode_image(room, format) for format in ("GIF", "BMP", "JXL", "JPEG2000")}
    for format in ("JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC", "tiled HEIC"):
        for orientation in range(1, 9) if format == "JPEG" else (1, 6, 7):
            files[f"{format} {orientation}"] = encode_image(
                apply_inverse_orientation(room, orientation), format, exif=build_exif(orientation)
            )
    files["CMYK"] = encode_image(room.convert("CMYK"), "JPEG")
    files["DNG"] = build_tiff({0xC612: 0x401, 0x0106: 6, 0x0112: 8, 0x0111: files["JPEG 8"]})
    files["MP4"] = encode_video(
        [apply_inverse_orientation(room, 6)] * 3, prepare=lambda stream: stream.set_display_rotation(-90)
    )
    files["WebM"] = encode_video([room] * 3, "webm", "libvpx", live=True)
    (tmp_path / "evidence").mkdir()
    for name, data in files.items():
        (tmp_path / "evidence" / name).write_bytes(data)
    settings = roomtrace.Settings(index=str(request.getfixturevalue(index)), query=roomtrace.Query(rank_all=True))
    with roomtrace.match([tmp_path / "evidence"], tmp_path / "report", settings, jobs=1) as report:
        actual = {item.path: (item.width, item.height, item.candidates[0].hotel_id) for item in report}
    assert actual == dict.fromkeys(files, (*room.size, "h05"))
