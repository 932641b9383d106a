"""Size limits of a picture file. Those of video are in `video_track`."""

from roomtrace import Content, Unreadable

MAX_PIXELS = 250_000_000
MAX_FILE_BYTES = 1 << 30  # Of a picture that has to be in memory to be decoded.
PIXEL_LIMIT_REASON = f"the picture is past the limit of {MAX_PIXELS // 10**6} megapixels"


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise Unreadable(f"{PIXEL_LIMIT_REASON}: it has {width} x {height} pixels", reason_code="limit")


def read_picture_file(content: Content) -> bytes:
    if content.size > MAX_FILE_BYTES:
        raise Unreadable(
            f"{content.size:,} bytes is past the limit of {MAX_FILE_BYTES >> 30} GiB for a picture", reason_code="limit"
        )
    return content.read()
