"""Pylette's median cut with 10 colours, a process a core.

usage: median_cut.py PICTURES OUT.json
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path


def extract_palette(path):
    from pylette import extract_colors

    return [list(map(int, colour.rgb)) for colour in extract_colors(path, palette_size=10, mode="MC").colors]


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(os.cpu_count()) as pool:
        palettes = pool.map(extract_palette, sorted(Path(sys.argv[1]).rglob("*.jpg")), 8)
    Path(sys.argv[2]).write_text(json.dumps(palettes))
