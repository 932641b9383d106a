"""The one path from a file's bytes to a method's descriptions: decode, mask, split, crop and describe."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roomtrace.errors import Unreadable, Unsupported
from roomtrace.method import Description, Method, Purpose
from roomtrace.picture import Decoded, Picture
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.preprocessing.border_cropping import crop_borders
from roomtrace.preprocessing.frame_retention import select_frames
from roomtrace.preprocessing.masks import apply_mask
from roomtrace.preprocessing.splitting import PictureLoader, select_part, split_picture
from roomtrace.records.base import Area, Box
from roomtrace.records.evidence import Content
from roomtrace.records.findings import SegmentKind

MIN_SIDE_FRACTION = 0.8  # Of `Method.side`. A smaller crop is decoded again at a higher resolution.
FRAME_TIME_TOLERANCE = 0.002  # Seconds. Reports round times to milliseconds.


class View(NamedTuple):
    picture: Picture  # The crop that was described or, in a search by region, the whole picture.
    description: Description


class ExtractedViews(NamedTuple):
    """A file, decoded and described."""

    decoded: Decoded
    views: Sequence[View]  # One for a still picture; else one for each frame, or for each part that shows a room.
    region_area: Area | None = None  # The region that is searched for, which the descriptions are of.
    mask_sha256: str | None = None
    segment_kind: SegmentKind | None = None  # Set if `views` are two or more parts of a still picture.


def extract_views(
    method: Method,
    source: Content | Picture,
    purpose: Purpose,
    *,
    mask: bytes | None = None,
    force: bool = False,
    region: Box | None = None,
    frame_time: float | None = None,
    segment_area: Area | None = None,
    split: bool = True,
) -> ExtractedViews:
    """Describe a file or a picture with `method`. Raise `Unreadable` if it cannot be decoded.

    `mask` is the examiner's PNG. `force` asks for codes even of what is no room. `region` is described in place of the
    whole. `frame_time` selects one frame of a video, and `segment_area` one segment of a still picture, as if it were a
    file of its own. Unless `split` is false or `purpose` is "gallery", a collage or panorama is split into its parts,
    and a long video is scanned in full.
    """
    loader = _Loader(source, method.side, mask, frame_time)
    decoded, mask_sha256 = loader.decoded, hashlib.sha256(mask).hexdigest() if mask else None
    split = split and purpose == "evidence"
    if region:
        area = _convert_region(region, decoded)
        pictures = loader.load_pictures((method.side or 0) / min(area[2] - area[0], area[3] - area[1]))
        views = [View(picture, _describe_picture(method, picture.crop(area), purpose, True)) for picture in pictures]
        return ExtractedViews(decoded, views, area, mask_sha256)
    if split and decoded.scan_frames:
        frames = (apply_mask(frame, mask) for frame in decoded.scan_frames())
        if views := select_frames(method, (_describe_best_crop(method, frame, purpose, force) for frame in frames)):
            return ExtractedViews(decoded, views, None, mask_sha256)
    pictures = loader.load_pictures(0)
    load_picture = loader.load_picture if len(pictures) == 1 else None
    side = method.side or min(pictures[0].image.size)
    if segment_area:
        part = select_part(pictures[0], loader.load_picture, decoded.width, side, segment_area)
        return ExtractedViews(decoded, [_describe_best_crop(method, part, purpose, force)], None, mask_sha256)
    if split and method.crops and load_picture and pictures[0].time is None:
        parts = split_picture(pictures[0], load_picture, decoded.width, side)
        views = [_describe_best_crop(method, part, purpose, False) for part in parts.pictures] if parts else []
        if parts and (views := [view for view in views if not view.description.not_a_room]):
            return ExtractedViews(decoded, views, None, mask_sha256, parts.kind if len(views) > 1 else None)
    views = [_describe_best_crop(method, picture, purpose, force, load_picture) for picture in pictures]
    return ExtractedViews(decoded, views, None, mask_sha256)


def decode_content(content: Content, side: int | None, frame_time: float | None = None) -> Decoded:
    """Decode `content`, keeping a short side of at least `side` pixels. Raise `Unreadable` if no plugin can.

    With `frame_time`, a decoder may return only the frame at that time.
    """
    if not content.head:
        raise Unsupported("the file is empty")
    hook = get_plugin_manager().hook.roomtrace_decode
    decoded: Decoded | None = hook(content=content, side=side, frame_time=frame_time)
    if decoded is None:
        raise Unsupported("not a picture, video or container of a known format")
    return decoded


def decode_frame(content: Content, side: int | None, time: float | None) -> Picture:
    """Return the frame of `content` at `time`, a `Frame.time` of its finding, or the first picture if it is None."""
    return _select_frame(decode_content(content, side, time), time)


def _select_frame(decoded: Decoded, time: float | None) -> Picture:
    for picture in decoded.pictures:
        if time is None or abs((picture.time or 0) - time) <= FRAME_TIME_TOLERANCE:
            return picture
    raise Unreadable(f"it has no frame at {time} s")


class _Loader:
    """Decodes and masks a source, and does so again when a higher resolution is requested."""

    def __init__(self, source: Content | Picture, side: int | None, mask: bytes | None, frame_time: float | None):
        self._source, self._mask, self._frame_time = source, mask, frame_time
        self.decoded = self._decode_source(side)
        self._pictures = {side or 0: self._apply_mask(self.decoded)}

    def load_pictures(self, side: float) -> list[Picture]:
        """Return the pictures with a short side of at least `side` pixels, or at full size."""
        for pictures in self._pictures.values():
            if min(pictures[0].image.size) >= math.floor(side) or pictures[0].image.width >= self.decoded.width:
                return pictures
        return self._pictures.setdefault(round(side), self._apply_mask(self._decode_source(round(side))))

    def load_picture(self, side: float) -> Picture:
        return self.load_pictures(side)[0]

    def _decode_source(self, side: int | None) -> Decoded:
        if isinstance(self._source, Picture):
            return Decoded("pixels", *self._source.image.size, (self._source,))
        decoded = decode_content(self._source, side, self._frame_time)
        if self._frame_time is None:
            return decoded
        still = replace(_select_frame(decoded, self._frame_time), time=None, time_range=None)
        return replace(decoded, pictures=(still,), scan_frames=None)

    def _apply_mask(self, decoded: Decoded) -> list[Picture]:
        return [apply_mask(picture, self._mask) for picture in decoded.pictures]


def _describe_best_crop(
    method: Method, picture: Picture, purpose: Purpose, force: bool, load_picture: PictureLoader | None = None
) -> View:
    """Describe the first crop of `picture` that shows a room, or else its last crop."""
    crops = crop_borders(picture) if method.crops else [picture]
    for crop in crops:
        is_last = crop is crops[-1]
        if load_picture and method.side and crop is not picture:
            crop_side = min(crop.image.size)
            if crop_side < MIN_SIDE_FRACTION * method.side:
                larger = load_picture(method.side * min(picture.image.size) // crop_side)
                crop = crop if larger is picture else larger.crop(crop.area)
        description = _describe_picture(method, crop, purpose, force and is_last)
        if description.not_a_room is None:
            break
    return View(crop, description)


def _describe_picture(method: Method, picture: Picture, purpose: Purpose, force: bool) -> Description:
    description = method.describe(picture, purpose, force)
    if not np.isfinite(description.codes.get("vector", 0)).all():
        raise Unreadable(f"the {method.name} method gave a vector that is not finite")
    return description


def _convert_region(region: Box, decoded: Decoded) -> Area:
    right, bottom = region.x + region.width, region.y + region.height
    if right > decoded.width or bottom > decoded.height:
        raise Unreadable(f"the region reaches beyond the picture, which is {decoded.width} by {decoded.height} pixels")
    return region.x / decoded.width, region.y / decoded.height, right / decoded.width, bottom / decoded.height
