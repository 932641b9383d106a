"""Video, through PyAV: its frames with the display matrix applied and in sRGB, and its metadata."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from roomtrace import Content, Decoded, Metadata, Picture, Position, Unreadable
from roomtrace_plugins.decoders.colour_space import CodePoints, get_hdr_notes
from roomtrace_plugins.decoders.conversion import convert_to_picture, get_reduction_factor, get_upright_size
from roomtrace_plugins.decoders.exif import build_position
from roomtrace_plugins.decoders.frame_sampling import PREVIEW_SIZE, FrameSampler, PreviewedFrame, scan_views
from roomtrace_plugins.decoders.video_track import FRAME_LIMIT, GAP_SECONDS, TimedFrames, VideoTrack

ISO_6709_POSITION = re.compile(r"([+-])(\d{1,2})(\d\d)?(\d\d)?(\.\d+)?([+-])(\d{1,3})(\d\d)?(\d\d)?(\.\d+)?(?![\d.])")
# FFmpeg never probes the format itself: some of its demuxers open further files, or render text as video.
DEMUXERS = {
    "MP4": "mov", "MOV": "mov", "3GP": "mov", "WebM": "matroska", "MKV": "matroska",
    "AVI": "avi", "MPEG-TS": "mpegts", "MPEG": "mpeg", "FLV": "flv", "WMV": "asf",
    "H.264": "h264", "H.265": "hevc", "DAV": "dhav",
}  # fmt: skip
# Without the last two flags, pictures come out about two levels too dark.
INTERPOLATION = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
MAX_PREVIEW_COUNT = 3000  # For a sample.
MAX_SAMPLED_SECONDS = 60  # A longer video is scanned as well.
SCAN_INTERVAL_SECONDS = 0.49
MAX_FRAME_TIME_ERROR = 0.5  # Seconds. The times of a stream without timestamps are estimates.

# The EXIF orientation that is equivalent to a display matrix, by the signs of the matrix's a, b, c and d.
ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    """Return a sample of the frames of `content` and, if that may miss a location, a way to scan them all."""
    with _open_container(content, format_name) as container:
        track = VideoTrack(container)
        if track.declared_seconds:
            return _sample_track(content, track, track.declared_seconds, container.metadata, side, format_name)
        seconds = track.measure_seconds()  # A streamed recording declares no duration.
    with _open_container(content, format_name) as container:
        return _sample_track(content, VideoTrack(container), seconds, container.metadata, side, format_name)


def decode_single_frame(content: Content, side: int | None, format_name: str, time: float) -> Decoded | None:
    """Return only the frame of `content` at `time`, or None if there is none."""
    with _open_container(content, format_name) as container:
        track = VideoTrack(container)
        converter, nearest_frame, min_error = _FrameConverter(track, side), None, MAX_FRAME_TIME_ERROR
        for frame_time, frame in track.read_frames_near(time):
            converter.register_frame(frame)
            if abs(frame_time - time) < min_error:
                nearest_frame, min_error = frame, abs(frame_time - time)
            if min_error < 0.001:
                break
        if nearest_frame is None:
            return None
        picture = replace(converter.render_frame(nearest_frame), time=time)
        return converter.build_decoded(format_name, (picture,), container.metadata)


def convert_to_rgb(reformatter: VideoReformatter, frame: av.VideoFrame, size: tuple[int, int]) -> Image.Image:
    converted = reformatter.reformat(frame, *size, "rgb24", interpolation=INTERPOLATION, threads=1)
    return Image.fromarray(converted.to_ndarray())


class _FrameConverter:
    """Converts the frames of `track`, with the orientation of the first frame that it is given."""

    def __init__(self, track: VideoTrack, side: int | None) -> None:
        self._pixel_aspect_ratio = track.pixel_aspect_ratio if 0.25 <= track.pixel_aspect_ratio <= 4 else 1
        self._side, self._orientation = side, 1
        self._preview_reformatter, self._reformatter = VideoReformatter(), VideoReformatter()
        self._first_frame: av.VideoFrame | None = None

    def register_frame(self, frame: av.VideoFrame) -> None:
        if self._first_frame is None:
            self._first_frame, self._orientation = frame, _read_orientation(frame)

    def iter_previews(self, frames: TimedFrames, min_interval_seconds: float) -> Iterator[PreviewedFrame]:
        last_time = -math.inf
        for time, frame in frames:
            self.register_frame(frame)
            if abs(time - last_time) >= min_interval_seconds:
                preview = convert_to_rgb(self._preview_reformatter, frame, PREVIEW_SIZE)
                yield PreviewedFrame(time, preview, partial(self.render_frame, frame))
                last_time = time

    def render_frame(self, frame: av.VideoFrame) -> Picture:
        width, height = size = self._get_display_size(frame)
        factor = get_reduction_factor(size, self._side)
        image = convert_to_rgb(self._reformatter, frame, (width // factor, height // factor))
        return convert_to_picture(image, None, self._orientation, _get_code_points(frame))

    def build_decoded(self, format_name: str, pictures: tuple[Picture, ...], tags: Mapping[str, str]) -> Decoded:
        if self._first_frame is None:
            raise Unreadable("no frame of the video can be decoded: it is damaged or encrypted")
        size = get_upright_size(self._get_display_size(self._first_frame), self._orientation)
        notes = get_hdr_notes(_get_code_points(self._first_frame))
        return Decoded(format_name, *size, pictures, _parse_metadata(tags), notes=notes)

    def _get_display_size(self, frame: av.VideoFrame) -> tuple[int, int]:
        return max(round(frame.width * self._pixel_aspect_ratio), 1), frame.height


def _open_container(content: Content, format_name: str) -> InputContainer:
    content.stream.seek(0)
    try:
        return av.open(content.stream, "r", DEMUXERS[format_name], {"protocol_whitelist": "none"} | FRAME_LIMIT)
    except av.FFmpegError as error:
        raise Unreadable(f"the {format_name} file is damaged, or was cut before its index") from error


def _sample_track(
    content: Content, track: VideoTrack, seconds: float, tags: Mapping[str, str], side: int | None, format_name: str
) -> Decoded:
    converter, sampler = _FrameConverter(track, side), FrameSampler(seconds)
    for frame in converter.iter_previews(track.sample_frames(seconds), seconds / MAX_PREVIEW_COUNT):
        sampler.add_frame(*frame)
    decoded = replace(converter.build_decoded(format_name, sampler.select_pictures(), tags), partial=track.partial)
    if seconds > MAX_SAMPLED_SECONDS or track.longest_gap_seconds > 2 * GAP_SECONDS or sampler.may_miss_shot:
        return replace(decoded, scan_frames=partial(_scan_content, content, side, format_name))
    return decoded


def _scan_content(content: Content, side: int | None, format_name: str) -> Iterator[Picture]:
    with _open_container(content, format_name) as container:
        track = VideoTrack(container)
        yield from scan_views(_FrameConverter(track, side).iter_previews(track.scan_frames(), SCAN_INTERVAL_SECONDS))


def _get_code_points(frame: av.VideoFrame) -> CodePoints:
    return CodePoints(frame.color_primaries, frame.color_trc)


def _read_orientation(frame: av.VideoFrame) -> int:
    if (display_matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return 1
    coefficients = np.frombuffer(bytes(display_matrix), np.int32)[[0, 1, 3, 4]].astype(float)
    is_significant = np.abs(coefficients) > np.abs(coefficients).max() / 4
    a, b, c, d = (int(sign) for sign in np.sign(coefficients) * is_significant)
    return ORIENTATIONS.get((a, b, c, d), 1)


def _parse_metadata(tags: Mapping[str, str]) -> Metadata:
    values = {key.lower(): value.strip() for key, value in tags.items()}

    def get_first_value(*keys: str) -> str:
        return next((values[key] for key in keys if values.get(key)), "")

    return Metadata(
        get_first_value("com.apple.quicktime.make", "com.android.manufacturer", "make") or None,
        get_first_value("com.apple.quicktime.model", "com.android.model", "model") or None,
        _parse_timestamp(get_first_value("com.apple.quicktime.creationdate"))
        # Many cameras write local time where UTC is due, so `creation_time` is given without its "Z".
        or _parse_timestamp(get_first_value("creation_time").rstrip("Z")),
        _parse_position(get_first_value("com.apple.quicktime.location.iso6709", "location")),
    )


def _parse_timestamp(text: str) -> str | None:
    with suppress(ValueError):
        timestamp = datetime.fromisoformat(text)
        return timestamp.isoformat(timespec="seconds") if timestamp.year > 1970 else None
    return None


def _parse_position(iso_6709: str) -> Position | None:
    """A coordinate is degrees, then optionally two digits each of minutes and seconds, then a fraction of the last."""
    if not (match := ISO_6709_POSITION.match(iso_6709)):
        return None
    return build_position(_parse_degrees(*match.groups("")[:5]), _parse_degrees(*match.groups("")[5:]))


def _parse_degrees(sign: str, degrees: str, minutes: str, seconds: str, fraction: str) -> float:
    *whole_parts, last_part = filter(None, (degrees, minutes, seconds))
    value = sum(float(part) / 60**index for index, part in enumerate([*whole_parts, last_part + fraction]))
    return float(-value if sign == "-" else value)
