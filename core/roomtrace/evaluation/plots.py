"""Plots, drawn without a display."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from roomtrace.utils.files import open_atomic


def plot_top_k_curves(path: Path, curves: Mapping[str, NDArray[np.float64]], hotel_count: int) -> None:
    """Write a PNG of `curves`, which hold top-1, top-2 and so on by label, over the diagonal of a random ranking."""
    figure = Figure((7, 4.8), layout="constrained")
    axes = figure.subplots()
    for label, curve in curves.items():
        axes.plot(np.arange(1, len(curve) + 1), 100 * curve, label=label)
    axes.plot((0, hotel_count), (0, 100), color="0.4", linestyle="--", label="Chance")
    axes.axhline(95, color="0.6", linestyle=":", label="95%")
    axes.set(xlabel=f"K, of {hotel_count:,} hotels", ylabel="Queries whose hotel is among the first K (%)")
    axes.set(xlim=(0, hotel_count), ylim=(0, 101))
    axes.grid(color="0.92")
    axes.legend(loc="lower right")
    save_figure(figure, path)


def save_figure(figure: Figure, path: Path) -> None:
    with open_atomic(path) as file:
        figure.savefig(file, format="png", dpi=120)
