"""A file's video track, demuxed once from start to end and decoded only where frames are needed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import av
from av.container import InputContainer
from av.stream import Disposition

from roomtrace import Unreadable, Unsupported

type Packet = av.Packet[av.VideoStream]
type TimedFrames = Iterator[tuple[float, av.VideoFrame]]
# Packets to decode, each with an approximate time. None follows each run of consecutive packets.
type PacketSelection = Iterable[tuple[float, Packet | None]]

MAX_FRAME_PIXELS = 8192 * 8192
FRAME_LIMIT = {"max_pixels": str(MAX_FRAME_PIXELS)}

# The budget of a sample, in pixels decoded for each second of the video.
BASE_PIXEL_RATE = 8e6  # Always spent. It covers every frame of a small video.
MAX_PIXEL_RATE = 64e6  # Spent only to reach frames that lie far from a key frame.
FULL_RATE_SECONDS = 45  # A longer video has this many seconds' budget, spread over its length.
MIN_FRAME_COST = 100_000  # Pixels.
GAP_SECONDS = 1.5  # The longest stretch to leave undecoded: in a scan, and in a sample while its budget lasts.
MAX_GAP_COUNT = 120  # In a sample of a long video the gaps grow, to stay this many.
MAX_GOP_BYTES = 64 << 20
PACKET_OVERHEAD_BYTES = 1024
# A change of view costs bytes. Limits, as fractions of the key frame's size, for the other packets of a static GOP.
MAX_STATIC_PACKET_FRACTION, MAX_STATIC_TOTAL_FRACTION = 0.04, 0.5


class GroupOfPictures(NamedTuple):
    """A key frame's packet and those that depend on it (a GOP), or `MAX_GOP_BYTES` of a longer one."""

    packets: list[Packet]
    start: float
    end: float
    is_continued: bool  # The next one holds more packets that depend on the same key frame.

    def select_packets(self, count: int) -> Iterator[tuple[float, Packet]]:
        return ((self.get_time(index), packet) for index, packet in enumerate(self.packets[:count]))

    def get_time(self, packet_index: int) -> float:
        return self.start + (self.end - self.start) * packet_index / len(self.packets)

    def is_static(self) -> bool:
        key_size, *sizes = (packet.size for packet in self.packets)
        is_small = sum(sizes) < MAX_STATIC_TOTAL_FRACTION * key_size
        return is_small and max(sizes, default=0) < MAX_STATIC_PACKET_FRACTION * key_size


class VideoTrack:
    """The main video stream of `container`. Only one of its reading methods can be called, once."""

    def __init__(self, container: InputContainer) -> None:
        streams = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
        if not streams and container.streams.audio:
            raise Unsupported("sound only, with no video")
        if not streams:
            raise Unreadable("the file holds no video track, or was cut before its index")
        if not (decodable_streams := [stream for stream in streams if stream.codec_context]):
            raise Unsupported("a video in a coding that is not read: convert it to MP4 to search it")
        self._container = container
        self._stream = max(decodable_streams, key=lambda stream: (stream.frames != 1, stream.codec_context.height))
        self._codec = self._stream.codec_context
        if self._codec.width * self._codec.height > MAX_FRAME_PIXELS:
            raise Unreadable(
                f"its frames are past the limit of {MAX_FRAME_PIXELS / 1e6:.0f} megapixels", reason_code="limit"
            )
        self._codec.thread_count, self._codec.options = 1, dict(FRAME_LIMIT)
        self._time_base = float(self._stream.time_base or 0)
        self._frame_seconds = 1 / float(self._stream.guessed_rate or 25)
        self._is_damaged, self._demuxed_seconds = False, 0.0
        self._has_gradual_refresh = False  # Its key frames only start a refresh, so a picture takes a whole GOP.
        self.declared_seconds = max((container.duration or 0) / av.time_base, 0)
        self.pixel_aspect_ratio = float(self._stream.sample_aspect_ratio or 1)
        self.longest_gap_seconds = 0.0  # This and `partial` are known once `sample_frames` is exhausted.

    @property
    def partial(self) -> bool:
        return self._is_damaged or self._demuxed_seconds < 0.97 * self.declared_seconds - 0.5

    def measure_seconds(self) -> float:
        """Return the duration, by demuxing to the end."""
        return max((gop.end for gop in self._iter_gops()), default=0)

    def sample_frames(self, seconds: float) -> TimedFrames:
        """Yield as many frames of a video that lasts `seconds` as the budget allows."""
        return self._decode_packets(self._select_within_budget(seconds))

    def scan_frames(self) -> TimedFrames:
        """Yield a frame at least every `GAP_SECONDS`, except where the picture does not change."""
        return self._decode_packets(self._select_for_scan())

    def read_frames_near(self, time: float) -> TimedFrames:
        """Yield the frames of the GOP that holds `time`, and of its neighbours, which an open GOP refers to."""
        return self._decode_packets(self._select_near(time))

    def _decode_packets(self, selection: PacketSelection) -> TimedFrames:
        """After an error the frames would be smeared, so decoding resumes at the next key frame."""
        is_valid, is_awaiting_frame = True, False
        for time, packet in selection:
            is_awaiting_frame |= packet is not None and packet.is_keyframe
            is_valid |= packet is None or packet.is_keyframe
            try:
                for frame in self._codec.decode(packet) if is_valid else ():
                    if not frame.is_corrupt:
                        is_awaiting_frame = False
                        yield self._convert_timestamp(frame.pts, time), frame
                    is_valid &= not frame.is_corrupt
            except av.FFmpegError:
                is_valid = False
            self._is_damaged |= not is_valid
            if packet is None:
                self._has_gradual_refresh |= is_awaiting_frame
                self._codec.flush_buffers()

    def _select_within_budget(self, seconds: float) -> PacketSelection:
        budget_scale = min(FULL_RATE_SECONDS / max(seconds, 1), 1)
        gap_seconds = max(min(GAP_SECONDS, seconds / 8), seconds / MAX_GAP_COUNT)
        frame_cost = max(self._codec.width * self._codec.height, MIN_FRAME_COST)
        budget = decoded_time = next_time = 0.0
        is_continuation = False
        for gop in self._iter_gops():
            duration, count = gop.end - gop.start, 0
            budget = min(budget + MAX_PIXEL_RATE * budget_scale * duration, MAX_PIXEL_RATE * FULL_RATE_SECONDS)
            base_count = BASE_PIXEL_RATE * budget_scale * duration / frame_cost
            if not is_continuation and (base_count >= 1 or (gop.start >= next_time and budget >= 0)):
                requested_count = max(base_count, self._count_required_packets(gop, gap_seconds)) + 1
                count = max(int(min(requested_count, budget / frame_cost, len(gop.packets))), 1)
                budget -= count * frame_cost
                yield from gop.select_packets(count)
                decoded_time, next_time = gop.get_time(count), gop.start + gap_seconds / 2
            if count < len(gop.packets):
                yield decoded_time, None
            self.longest_gap_seconds = max(self.longest_gap_seconds, gop.end - decoded_time)
            is_continuation = gop.is_continued
        yield decoded_time, None

    def _select_for_scan(self) -> PacketSelection:
        decoded_time, is_continuation = -GAP_SECONDS, False
        for gop in self._iter_gops():
            if gop.is_continued or is_continuation or self._has_gradual_refresh:
                count = len(gop.packets)
            elif gop.end - decoded_time <= GAP_SECONDS:
                count = 0  # The next key frame is soon enough.
            else:
                count = 1 if gop.is_static() else int(self._count_required_packets(gop, GAP_SECONDS)) + 1
            if count:
                yield from gop.select_packets(count)
                decoded_time = gop.get_time(count - 1)
            if count < len(gop.packets):
                yield decoded_time, None
            is_continuation = gop.is_continued
        yield decoded_time, None

    def _select_near(self, time: float) -> PacketSelection:
        previous, is_continuation = None, False
        for gop in self._iter_gops():
            if gop.end >= time or gop.is_continued or is_continuation:
                for selected in filter(None, (previous, gop)):
                    yield from selected.select_packets(len(selected.packets))
                previous = None
            else:
                previous = gop
            if gop.start > time:
                break
            is_continuation = gop.is_continued
        if previous:
            yield from previous.select_packets(len(previous.packets))
        yield time, None

    def _count_required_packets(self, gop: GroupOfPictures, gap_seconds: float) -> float:
        """Return how many packets to decode so that at most `gap_seconds` at the end of `gop` are skipped."""
        skipped_fraction = 0 if self._has_gradual_refresh else gap_seconds / max(gop.end - gop.start, gap_seconds, 1e-6)
        return len(gop.packets) * (1 - skipped_fraction)

    def _iter_gops(self) -> Iterator[GroupOfPictures]:
        packets: list[Packet] = []
        start = end = 0.0
        byte_count = 0
        for time, packet in self._iter_packets():
            if packets and (packet.is_keyframe or byte_count > MAX_GOP_BYTES):
                yield GroupOfPictures(packets, start, end, not packet.is_keyframe)
                packets, start, byte_count = [], end, 0
            end = max(end, time + (packet.duration * self._time_base if packet.duration else self._frame_seconds))
            byte_count += packet.size + PACKET_OVERHEAD_BYTES
            packets.append(packet)
        if packets:
            yield GroupOfPictures(packets, start, end, False)

    def _iter_packets(self) -> Iterator[tuple[float, Packet]]:
        """Yield the video's intact packets. Those of other streams count only towards `_demuxed_seconds`."""
        time = 0.0
        try:
            for packet in self._container.demux():
                timestamp = packet.dts if packet.pts is None else packet.pts
                if timestamp is not None and packet.time_base:
                    end = float((timestamp + (packet.duration or 0)) * packet.time_base)
                    self._demuxed_seconds = max(self._demuxed_seconds, end)
                if packet.stream is self._stream and packet.size:
                    time = self._convert_timestamp(timestamp, time + self._frame_seconds)
                    self._is_damaged |= packet.is_corrupt
                    if not packet.is_corrupt:
                        yield time, packet  # type: ignore[misc]
        except av.FFmpegError, IndexError:
            self._is_damaged = True

    def _convert_timestamp(self, timestamp: int | None, default_seconds: float) -> float:
        if timestamp is None:
            return default_seconds
        return max((timestamp - (self._stream.start_time or 0)) * self._time_base, 0)
