"""A HEIC picture made of tiles, as phones write it.

FFmpeg decodes it in half of libheif's time. Each tile is downscaled at once, so the whole picture is never in memory
at full size, and a damaged tile does not affect the others.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from itertools import chain

import av
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import VideoReformatter
from PIL import Image

from roomtrace_plugins.decoders.conversion import get_scale_divisor
from roomtrace_plugins.decoders.isobmff import HeifItem
from roomtrace_plugins.decoders.limits import check_size
from roomtrace_plugins.decoders.video import convert_to_rgb
from roomtrace_plugins.decoders.video_track import Packet

VIDEO_RANGE, FULL_RANGE = 1, 2


def decode_tiles(data: bytes, item: HeifItem, side: int | None) -> tuple[Image.Image, Image.Image | None] | None:
    """Return the picture in its stored orientation and a mask of any missing tiles, or None if no tile decodes."""
    width, height = item.unpack_property(b"ispe", ">4xII") or (0, 0)
    check_size(width, height)
    tiles = _iter_tiles(data, item)
    if (first := next(tiles, None)) is None:
        return None
    tile_width, tile_height = first[1].width, first[1].height
    factor = math.gcd(tile_width, tile_height, get_scale_divisor((width, height), side))
    size, columns = (tile_width // factor, tile_height // factor), math.ceil(width / tile_width)
    image = Image.new("RGB", (width // factor, height // factor))
    missing_mask, scaler = Image.new("L", image.size, 255), VideoReformatter()
    for tile_id, frame in chain([first], tiles):
        tile = convert_to_rgb(scaler, frame, size)
        for index in (index for index, grid_id in enumerate(item.tile_ids) if grid_id == tile_id):
            left, top = index % columns * size[0], index // columns * size[1]
            image.paste(tile, (left, top))
            missing_mask.paste(0, (left, top, left + size[0], top + size[1]))
    return image, missing_mask if missing_mask.getbbox() else None


def _iter_tiles(data: bytes, item: HeifItem) -> Iterator[tuple[int, av.VideoFrame]]:
    """Yield the item id and the frame of each tile that decodes."""
    codecs: dict[bytes | None, VideoCodecContext] = {}  # Tiles share one, as it is slow to set up.
    matrix = item.unpack_property(b"colr", ">4xHB", b"nclx")  # It overrides what the coded tiles say.
    with suppress(av.FFmpegError), av.open(BytesIO(data), "r", "mov") as container:
        streams = tuple(stream for stream in container.streams.video if stream.id in item.tile_ids)
        for packet in container.demux(streams) if streams else ():
            if (
                (stream := packet.stream)
                and (stream_codec := stream.codec_context)
                and packet.size
                and not packet.is_corrupt
            ):
                frame = _decode_packet(codecs.setdefault(stream_codec.extradata, stream_codec), packet)
                if frame and matrix:
                    frame.colorspace, frame.color_range = matrix[0], FULL_RANGE if matrix[1] & 0x80 else VIDEO_RANGE
                if frame:
                    yield stream.id, frame


def _decode_packet(codec: VideoCodecContext, packet: Packet) -> av.VideoFrame | None:
    if not codec.is_open:
        codec.thread_count, codec.options = 1, {"err_detect": "explode"}
    try:
        return next(iter(codec.decode(packet) + codec.decode(None)), None)
    except av.FFmpegError:
        return None
    finally:
        codec.flush_buffers()
