"""Built-in decoders. `formats` detects a file's format from its head, and only then is that decoder imported."""

from dataclasses import replace
from importlib import import_module
from typing import TYPE_CHECKING

from roomtrace import Unreadable, hookimpl
from roomtrace_plugins.decoders.formats import FORMATS, SUFFIXES, detect_format

if TYPE_CHECKING:
    from roomtrace import Content, Decoded


@hookimpl
def roomtrace_signatures() -> list[bytes]:
    return [media_format.signature for media_format in FORMATS]


@hookimpl(trylast=True)
def roomtrace_decode(content: Content, side: int | None) -> Decoded | None:
    media_format = detect_format(content.head)
    if media_format is None:
        return None
    decoder = import_module(f"{__name__}.{media_format.module}")
    try:
        decoded: Decoded = decoder.decode_file(content, side, media_format.name)
    except Unreadable, MemoryError, ImportError:
        raise
    except Exception as error:  # The libraries raise nearly every exception type for a damaged file.
        cause = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
        raise Unreadable(f"the {media_format.name} file is damaged or truncated: {cause}") from error
    return replace(decoded, suffixes=SUFFIXES[decoded.format])


@hookimpl(specname="roomtrace_decode")
def roomtrace_decode_frame(content: Content, side: int | None, frame_time: float | None) -> Decoded | None:
    """Decode only the video frame at `frame_time`. In every other case `roomtrace_decode` is called next."""
    if frame_time is None or not (media_format := detect_format(content.head)) or media_format.module != "video":
        return None
    from roomtrace_plugins.decoders.video import decode_single_frame

    return decode_single_frame(content, side, media_format.name, frame_time)
