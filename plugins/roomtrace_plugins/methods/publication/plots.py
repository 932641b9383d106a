"""The publication's three kinds of colour plot. Each function writes a PNG to `path`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from roomtrace import Swatch
from roomtrace.evaluation import save_figure

Palette = Sequence[Swatch]
AXIS_LIMITS = (-0.02, 1.02)


def plot_palette_strips(path: Path, pictures: Sequence[tuple[Image.Image, Mapping[int, Palette]]]) -> None:
    """Plot each picture beside its palettes, which are keyed by size. A swatch is as wide as its share."""
    figure = Figure((8, 2.1 * len(pictures)), layout="constrained")
    rows = figure.subplots(len(pictures), 2, squeeze=False, width_ratios=(1, 2))
    for (image_axes, strip_axes), (image, palettes) in zip(rows, pictures, strict=True):
        image_axes.imshow(image)
        image_axes.set_axis_off()
        for size, palette in palettes.items():
            widths, colours = np.array([swatch.share for swatch in palette]), [swatch.hex for swatch in palette]
            strip_axes.barh(format_palette_size(size), widths, left=widths.cumsum() - widths, color=colours)
        strip_axes.set(xlim=(0, 1), xticks=[], frame_on=False)
        strip_axes.invert_yaxis()
    save_figure(figure, path)


def plot_red_green(path: Path, pools: Mapping[int, Palette]) -> None:
    """Plot red against green for the colours of all photographs, with one panel for each palette size."""
    figure = Figure((3 * len(pools), 3.3), layout="constrained")
    for axes, (size, pool) in zip(figure.subplots(1, len(pools), sharey=True), pools.items(), strict=True):
        points = _convert_to_points(pool)
        axes.scatter(points[:, 0], points[:, 1], c=points, s=9, edgecolors="0.4", linewidths=0.15)
        axes.set(title=format_palette_size(size), xlabel="Red", xlim=AXIS_LIMITS, ylim=AXIS_LIMITS)
    figure.axes[0].set_ylabel("Green")
    save_figure(figure, path)


def plot_query_and_hotels(path: Path, query: Palette, pools: Mapping[str, Palette]) -> None:
    """Plot the colours of `query` in red against each of `pools`, which are keyed by title, in green."""
    figure = Figure((5 * len(pools), 5), layout="constrained")
    for position, (title, pool) in enumerate(pools.items(), 1):
        axes = figure.add_subplot(1, len(pools), position, projection="3d")
        axes.scatter(*_convert_to_points(pool).T, color="green", label="Hotel")
        axes.scatter(*_convert_to_points(query).T, color="red", marker="^", label="Query")
        axes.set(title=title, xlabel="Red", ylabel="Green", xlim=AXIS_LIMITS, ylim=AXIS_LIMITS, zlim=AXIS_LIMITS)
        axes.set_zlabel("Blue", rotation=90)
        axes.set_box_aspect(None, zoom=0.82)
    figure.axes[0].legend(loc="upper left")
    save_figure(figure, path)


def format_palette_size(size: int) -> str:
    return "1 colour" if size == 1 else f"{size} colours"


def _convert_to_points(palette: Palette) -> NDArray[np.float64]:
    return np.divide([swatch.rgb for swatch in palette], 255)
