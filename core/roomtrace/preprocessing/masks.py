"""The examiner's own masks: one PNG for a picture, white where it is to be ignored."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageChops

from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.picture import Picture
from roomtrace.records.base import escape_surrogates

ASPECT_RATIO_TOLERANCE = 0.03


class MaskDirectory:
    """A directory that mirrors the evidence: `DCIM/a.jpg` takes `DCIM/a.jpg.png` or `DCIM/a.png`, in any letter case.

    Where paths repeat, `<SHA-256>.png` identifies one file.
    """

    def __init__(self, directory: Path) -> None:
        self._paths = {
            escape_surrogates(path.relative_to(directory).with_suffix("").as_posix()).casefold(): path
            for path in sorted(directory.rglob("*.[pP][nN][gG]"))
        }
        self.unused_paths = set(self._paths.values())
        self._first_users: dict[Path, tuple[str, str]] = {}  # The path and SHA-256 of the first file of each mask.
        if not self._paths:
            raise RoomtraceError(f"--masks {directory} holds no mask; expected a directory with PNG files in it.")

    def read_mask(self, path: str, sha256: str) -> bytes | None:
        """Return the PNG for the evidence file `path`. Raise `RoomtraceError` if it matches another file too."""
        keys = sha256, path.casefold(), path.casefold().rpartition(".")[0]
        mask_path = next(filter(None, map(self._paths.get, keys)), None)
        if mask_path is None:
            return None
        # A mask replaces the detection of people, so on the wrong picture it would leave one in.
        first_path, first_sha256 = self._first_users.setdefault(mask_path, (path, sha256))
        if first_sha256 != sha256:
            raise RoomtraceError(
                f"The mask {mask_path} fits two different files. Move it to the top of its directory as "
                f"{first_sha256}.png if it is for {first_path}, or as {sha256}.png if it is for {path}, and repeat "
                "the command."
            )
        self.unused_paths.discard(mask_path)
        return mask_path.read_bytes()


def apply_mask(picture: Picture, png: bytes | None) -> Picture:
    """Return `picture` with `png` added to its mask. Raise `Unreadable` if `png` is invalid or has another shape."""
    if png is None:
        return picture
    try:
        layer = Image.open(BytesIO(png), formats=["PNG"]).convert("LA")
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise Unreadable("its mask is not a readable PNG") from error
    size = picture.image.size
    if abs(layer.width * size[1] / (layer.height * size[0]) - 1) > ASPECT_RATIO_TOLERANCE:
        raise Unreadable(f"its mask, {layer.width} by {layer.height}, does not have the shape of the upright picture")
    # Paint on a transparent layer counts as it looks over black.
    mask = ImageChops.multiply(*layer.split()).resize(size, Image.Resampling.BOX).point([0] * 128 + [255] * 128)
    return replace(picture, mask=ImageChops.lighter(mask, picture.mask) if picture.mask else mask, mask_given=True)
