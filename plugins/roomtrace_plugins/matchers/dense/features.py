"""Dense features of one picture: descriptors and a keypoint for each cell of a grid, and filtered images."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage

Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

CELL_COUNT = 588  # 28 by 21 for a 4:3 picture; search uses about 200.
CELL_SIZE = 16  # Pixels of the working image. Every position and tolerance of this package is in these pixels.
MIN_GRID_SIDE = 4
BAND_SIGMAS = 0.9, 4.0  # The first suppresses sensor noise, the second shading.
CORNER_SIGMA = 2.5
MASK_MARGIN = 4  # Pixels around a mask that hold its outline after filtering.
CONTRAST_CUTOFF_PERCENT = 0.5  # Each channel is stretched, which removes most of a colour cast.
COLOUR_STEP = 8
BLACK_LEVEL = 12  # Added before the logarithm, so that noise in shadows has no large effect.
OPPONENT_MATRIX = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-0.5, 1, -0.5]], np.float32)


class Descriptors(NamedTuple):
    """Three embeddings of each of `n` cells, each of shape (n, dimension) with rows of unit length."""

    appearance: Floats  # Whitened tokens of all tapped blocks. Cells are matched by these.
    residual: Floats  # `appearance` without its generic part: what sets this lamp apart from other lamps.
    semantic: Floats  # Tokens of the last tapped block, which mostly tell the kind of object.


class WorkingImage(NamedTuple):
    """A picture at `CELL_SIZE` pixels to a cell, with its contrast stretched and its masked pixels black."""

    image: Image.Image
    visible: Mask  # (height, width)

    @property
    def visible_cells(self) -> Mask:
        """The (rows, columns) cells that have no masked pixel."""
        return np.asarray(_split_cells(self.visible).all(axis=2))

    def mirror_image(self) -> WorkingImage:
        return WorkingImage(ImageOps.mirror(self.image), self.visible[:, ::-1])


@dataclass(frozen=True)
class DenseFeatures:
    """Features of the `n` cells that no mask touches. Positions are (x, y), with pixel centres at whole numbers."""

    descriptors: Descriptors
    cells: Indices  # (n, 2): column and row.
    keypoints: Floats  # (n, 2): the strongest corner of each cell.
    band_image: Floats  # (height, width), in grey levels; zero where masked.
    colours: Floats  # (3, height / COLOUR_STEP, width / COLOUR_STEP): log lightness and two opponent channels.
    visible: Mask  # (height, width)

    @property
    def size(self) -> Indices:
        """Width and height of the working image."""
        return np.array(self.visible.shape[::-1])

    @property
    def centres(self) -> Floats:
        return (self.cells + 0.5) * CELL_SIZE - 0.5

    def sample_colours(self, points: Floats) -> Floats:
        """Return the colours, of shape (..., 3), at `points` of shape (..., 2)."""
        positions = ((points + 0.5) / COLOUR_STEP - 0.5).clip(0, self.size // COLOUR_STEP - 1)
        return np.stack([sample_image(channel, positions) for channel in self.colours], axis=-1)


def build_working_image(image: Image.Image, mask: Image.Image | None) -> WorkingImage:
    """Resize the RGB `image` to about `CELL_COUNT` nearly square cells. No pixel under `mask` affects the result."""
    columns = round((CELL_COUNT * image.width / image.height) ** 0.5)
    columns = min(max(columns, MIN_GRID_SIDE), CELL_COUNT // MIN_GRID_SIDE)
    size = columns * CELL_SIZE, round(CELL_COUNT / columns) * CELL_SIZE
    mask = mask.point([0] + [255] * 255) if mask else Image.new("L", image.size)
    stretched = ImageOps.autocontrast(image, CONTRAST_CUTOFF_PERCENT, mask=ImageOps.invert(mask))
    stretched.paste(0, mask=mask)
    visible = np.asarray(mask.resize(size, Image.Resampling.BILINEAR)) == 0
    return WorkingImage(stretched.resize(size, Image.Resampling.BICUBIC), visible)


def build_features(working: WorkingImage, descriptors: Descriptors) -> DenseFeatures:
    """Combine `working` with the `descriptors` of its visible cells, which are in row-major order."""
    visible_cells = working.visible_cells
    cells = np.argwhere(visible_cells)[:, ::-1]
    interior = ndimage.minimum_filter(working.visible, 2 * MASK_MARGIN + 1)
    band_image = _filter_band(np.asarray(working.image.convert("L"), np.float32), working.visible) * interior
    strengths = _split_cells(_compute_corner_strengths(band_image) * interior)[visible_cells]
    offsets = np.column_stack(np.divmod(strengths.argmax(axis=1), CELL_SIZE))[:, ::-1]
    keypoints = (cells * CELL_SIZE + offsets).astype(np.float64)
    log_colours = np.log(np.asarray(working.image.reduce(COLOUR_STEP), np.float32) + BLACK_LEVEL)
    colours = np.tensordot(OPPONENT_MATRIX, log_colours, (1, 2))
    return DenseFeatures(descriptors, cells, keypoints, band_image, colours, working.visible)


def sample_image(image: Floats, points: Floats) -> Floats:
    """Interpolate `image` bilinearly at `points` of shape (..., 2). Outside the image the value is zero."""
    values: Floats = ndimage.map_coordinates(image, [points[..., 1], points[..., 0]], order=1, prefilter=False)
    return values


def _split_cells[Scalar: np.generic](image: NDArray[Scalar]) -> NDArray[Scalar]:
    rows, columns = image.shape[0] // CELL_SIZE, image.shape[1] // CELL_SIZE
    return image.reshape(rows, CELL_SIZE, columns, CELL_SIZE).swapaxes(1, 2).reshape(rows, columns, CELL_SIZE**2)


def _filter_band(grey: Floats, visible: Mask) -> Floats:
    """Return a difference of Gaussians by normalised convolution, to which masked pixels contribute nothing."""
    weights = visible.astype(np.float32)
    fine, coarse = (
        ndimage.gaussian_filter(grey * weights, sigma) / (ndimage.gaussian_filter(weights, sigma) + 1e-6)
        for sigma in BAND_SIGMAS
    )
    return np.asarray(fine - coarse)


def _compute_corner_strengths(band_image: Floats) -> Floats:
    """Return the Shi-Tomasi corner response of each pixel."""
    dy, dx = np.gradient(band_image)
    xx, xy, yy = (ndimage.gaussian_filter(product, CORNER_SIGMA) for product in (dx * dx, dx * dy, dy * dy))
    return np.asarray((xx + yy) / 2 - np.hypot((xx - yy) / 2, xy))
