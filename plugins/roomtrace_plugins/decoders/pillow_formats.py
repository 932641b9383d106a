"""The formats that Pillow reads: PNG, WebP, GIF, BMP, TIFF, AVIF and JPEG 2000, with their frames and pages."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from io import BytesIO
from itertools import count

from PIL import AvifImagePlugin, Image, ImageFile, UnidentifiedImageError

from roomtrace import Content, Decoded, Picture, Unreadable
from roomtrace_plugins.decoders import apple_png
from roomtrace_plugins.decoders.colour_space import CodePoints, ColourSpace, choose_colour_space, get_hdr_notes
from roomtrace_plugins.decoders.conversion import convert_to_picture, get_upright_size
from roomtrace_plugins.decoders.exif import Tags, get_integer, read_exif
from roomtrace_plugins.decoders.frame_sampling import MAX_PAGES, PREVIEW_SIZE, FrameSampler, number_pages
from roomtrace_plugins.decoders.isobmff import read_primary_item
from roomtrace_plugins.decoders.limits import MAX_PIXELS, PIXEL_LIMIT_REASON, check_size, read_picture_file
from roomtrace_plugins.decoders.recovery import decode_padded, recover_written_pixels, strip_wiped_tail
from roomtrace_plugins.decoders.xmp import merge_xmp

PLUGINS = {"WebP": "WebP", "JPEG 2000": "Jpeg2K"}
MAX_ANIMATION_FRAMES = 2000
SUBFILE_TYPE = 254  # A TIFF tag. Its bits 0 and 2 mark a page's thumbnail and its mask.

Image.MAX_IMAGE_PIXELS = 2 * MAX_PIXELS  # `check_size` is the limit; Pillow's own is a backstop.
AvifImagePlugin.DEFAULT_MAX_THREADS = 1
# Pillow would print each irregularity, without the file's name.
warnings.filterwarnings("ignore", module=r"PIL\.")
logging.getLogger("PIL").addHandler(logging.NullHandler())
_pillow_lock = threading.Lock()  # `ImageFile.LOAD_TRUNCATED_IMAGES` is a global.


def decode_file(content: Content, side: int | None, format_name: str) -> Decoded:
    return decode_bytes(read_picture_file(content), side, format_name)


def decode_bytes(data: bytes, side: int | None, format_name: str) -> Decoded:
    with _pillow_lock:
        try:
            return _decode_frames(
                strip_wiped_tail(data) if format_name in ("PNG", "GIF", "WebP") else data, side, format_name
            )
        except Image.DecompressionBombError as error:
            raise Unreadable(PIXEL_LIMIT_REASON, reason_code="limit") from error
        except UnidentifiedImageError as error:
            raise Unreadable(f"the {format_name} file is damaged, truncated or of a kind that is not read") from error
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = False


def _decode_frames(data: bytes, side: int | None, format_name: str) -> Decoded:
    if format_name == "PNG" and apple_png.is_apple_png(data):
        image, missing_mask = _load_first_frame(apple_png.convert_container(data), format_name)
        image = apple_png.convert_pixels(image)
    else:
        image, missing_mask = _load_webp(data) if format_name == "WebP" else _load_first_frame(data, format_name)
    xmp_packet = image.info.get("xmp")
    tags = _read_tags(image, data, format_name)
    orientation = 1 if format_name == "TIFF" else get_integer(tags, "Orientation")  # Pillow orients a TIFF on loading.
    colour_space = _get_colour_space(image, data, format_name)
    size, notes, is_damaged = (
        get_upright_size(image.size, orientation),
        get_hdr_notes(colour_space),
        missing_mask is not None,
    )
    pictures: tuple[Picture, ...] = (convert_to_picture(image, side, orientation, colour_space, missing_mask),)
    if not is_damaged and (format_name == "GIF" or getattr(image, "is_animated", False)):  # A GIF's property may raise.
        frames = FrameIterator(image, MAX_PAGES if format_name == "TIFF" else MAX_ANIMATION_FRAMES)
        if format_name == "TIFF":
            pictures, page_notes = number_pages([*pictures, *_iter_later_pages(frames, side)])
            notes += page_notes
        else:
            sampled = _sample_frames(
                frames, partial(convert_to_picture, side=side, orientation=orientation, colour_space=colour_space)
            )
            pictures = sampled if image.tell() else pictures
        is_damaged, notes = frames.is_damaged, notes + frames.notes
    return Decoded(format_name, *size, pictures, merge_xmp(tags, xmp_packet), is_damaged, notes)


class FrameIterator:
    """The frames or pages of a loaded file, up to the first error or a limit."""

    def __init__(self, image: Image.Image, max_count: int) -> None:
        self._image, self._max_count = image, max_count
        self.is_damaged = False
        self.notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Image.Image]:
        pixel_count = 0
        for index in count():
            try:
                self._image.seek(index)
                pixel_count += self._image.width * self._image.height
                if index == self._max_count or pixel_count > MAX_PIXELS:
                    self.notes = (f"only the first {index} frames or pages were read",)
                    return
                self._image.load()
            except Exception as error:
                self.is_damaged = not isinstance(error, EOFError)
                return
            yield self._image


def _iter_later_pages(frames: FrameIterator, side: int | None) -> Iterator[Picture]:
    for page in frames:
        if page.tell() and not page.getexif().get(SUBFILE_TYPE, 0) & 0b101:
            yield convert_to_picture(page, side, 1, page.info.get("icc_profile"))


def _sample_frames(frames: FrameIterator, render: Callable[[Image.Image], Picture]) -> tuple[Picture, ...]:
    sampler, time = FrameSampler(seconds=0), 0.0
    for frame in frames:
        sampler.add_frame(time, frame.convert("RGB").resize(PREVIEW_SIZE, Image.Resampling.BOX), partial(render, frame))
        time += (frame.info.get("duration") or 100) / 1000  # Browsers give a frame with no duration 100 ms.
    return sampler.select_pictures()


def _open_image(data: bytes, format_name: str) -> Image.Image:
    ImageFile.LOAD_TRUNCATED_IMAGES = True  # While opening, it tolerates errors in a PNG's metadata.
    import_module(
        f"PIL.{PLUGINS.get(format_name, format_name.title())}ImagePlugin"
    )  # Or Pillow would import all of them.
    try:
        image = Image.open(BytesIO(data), formats=[format_name.replace(" ", "")])
    except OSError, ValueError:
        if format_name != "AVIF":
            raise
        # An error in the EXIF item fails the whole file, so that item is renamed.
        image = Image.open(BytesIO(data.replace(b"Exif", b"none", 1)), formats=[format_name])
    check_size(*image.size)
    return image


def _load_first_frame(data: bytes, format_name: str) -> tuple[Image.Image, Image.Image | None]:
    """Return the first frame and, if it is damaged, a mask of the missing pixels."""
    image = _open_image(data, format_name)
    ImageFile.LOAD_TRUNCATED_IMAGES = False
    with suppress(OSError, SyntaxError, ValueError):
        image.load()
        return image, None
    image = _open_image(data, format_name)
    return recover_written_pixels(image, image.info.get("transparency", 0) if format_name == "GIF" else 0)


def _load_webp(data: bytes) -> tuple[Image.Image, Image.Image | None]:
    """libwebp rejects a truncated file, so the last chunk is padded, or dropped if it holds no pixels."""
    if len(data) >= 8 + int.from_bytes(data[4:8], "little"):
        return _load_first_frame(data, "WebP")
    start = 12
    while (end := start + 8 + (int.from_bytes(data[start + 4 : start + 8], "little") + 1 & ~1)) <= len(data):
        start = end

    def load_chunks(chunks: bytes) -> Image.Image:
        return _load_first_frame(b"RIFF" + (len(chunks) + 4).to_bytes(4, "little") + b"WEBP" + chunks, "WebP")[0]

    if data[start : start + 3] != b"VP8":
        return load_chunks(data[12:start]), Image.new("L", (1, 1))
    padding_size = min(4 * (end - start), 64 * len(data)) & ~1  # Padding may decode less densely than real data.
    body = data[start + 8 :]
    length = (len(body) + padding_size + 1) & ~1
    return decode_padded(load_chunks, data[12 : start + 4] + length.to_bytes(4, "little") + body, length - len(body))


def _read_tags(image: Image.Image, data: bytes, format_name: str) -> Tags:
    block = data if format_name == "TIFF" else image.info.get("exif")
    with suppress(ValueError):
        if not block and (text := image.info.get("Raw profile type exif") or image.info.get("Raw profile type APP1")):
            _, length, *lines = text.split()  # As ImageMagick and Exiv2 put it in a PNG.
            block = bytes.fromhex("".join(lines)[: 2 * int(length)])
    return read_exif(block if isinstance(block, bytes) else None)


def _get_colour_space(image: Image.Image, data: bytes, format_name: str) -> ColourSpace:
    code_points = None
    if format_name == "AVIF":
        code_points = read_primary_item(data).get_code_points()
    elif format_name == "PNG" and (chunk := data.find(b"\0\0\0\4cICP", 0, data.find(b"IDAT"))) > 0:
        code_points = CodePoints(*data[chunk + 8 : chunk + 10])
    return choose_colour_space(image.info.get("icc_profile"), code_points)
