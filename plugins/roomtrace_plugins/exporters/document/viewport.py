"""The transform from a decoded picture to the cropped, upright picture that a document displays."""

import io
from typing import NamedTuple

from PIL import Image

from roomtrace import FULL_AREA, Area
from roomtrace_plugins.exporters.document.blocks import Point

DEFAULT_ASPECT_RATIO = 4 / 3


class Viewport(NamedTuple):
    """Crops to `area`, then rotates clockwise by `rotation` degrees. Coordinates are fractions of a picture."""

    area: Area = FULL_AREA
    rotation: int = 0

    def transform_point(self, point: Point) -> Point:
        left, top, right, bottom = self.area
        x, y = (point[0] - left) / (right - left), (point[1] - top) / (bottom - top)
        for _ in range(self.rotation // 90):
            x, y = 1 - y, x
        return min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)

    def transform_area(self, area: Area) -> Area:
        (x0, y0), (x1, y1) = self.transform_point(area[:2]), self.transform_point(area[2:])
        return min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)

    def transform_image(self, image: Image.Image) -> Image.Image:
        left, top, right, bottom = (fraction * size for fraction, size in zip(self.area, image.size * 2, strict=True))
        box = int(left), int(top), max(round(right), int(left) + 1), max(round(bottom), int(top) + 1)
        return image.crop(box).rotate(-self.rotation, expand=True)

    def compute_aspect_ratio(self, width: int | None, height: int | None) -> float:
        """Return the displayed aspect ratio of a picture that decodes to `width` by `height` pixels."""
        if not (width and height):
            return DEFAULT_ASPECT_RATIO
        left, top, right, bottom = self.area
        aspect_ratio = width * (right - left) / (height * (bottom - top))
        return 1 / aspect_ratio if self.rotation % 180 else aspect_ratio

    def contains_point(self, point: Point) -> bool:
        left, top, right, bottom = self.area
        return left <= point[0] <= right and top <= point[1] <= bottom


def decode_jpeg(jpeg: bytes) -> Image.Image:
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return image.convert("RGB")


def encode_jpeg(image: Image.Image, max_side: int, quality: int = 85) -> bytes:
    """Encode `image` with no metadata, reduced to at most `max_side` pixels a side."""
    image = image.copy()
    image.thumbnail((max_side, max_side))
    image.save(jpeg := io.BytesIO(), "JPEG", quality=quality, comment=b"", subsampling=0)
    return jpeg.getvalue()
