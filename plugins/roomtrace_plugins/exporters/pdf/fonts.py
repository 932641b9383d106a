"""The fonts of the PDF. They come only from installed packages, so a report prints the same on every machine."""

from functools import cache
from importlib.metadata import distribution

import regex
import typst
from fontTools.ttLib import TTFont

from roomtrace_plugins.exporters.text_escaping import format_code_points

FONT_DIRECTORIES = {
    "manimgx-fonts": "manimgx_fonts",  # Noto Sans in twenty scripts, symbols and emoji.
    "weblate-fonts": "weblate_fonts/static/weblate_fonts/kurinto/ttf",  # Chinese, Japanese, Korean and rarer scripts.
    "matplotlib": "matplotlib/mpl-data/fonts/ttf",  # DejaVu.
}
# Joiners, direction isolates, variation selectors and tags affect their neighbours and need no glyph.
FORMAT_CHARACTER = regex.compile(r"[\u200c\u200d\u2066-\u2069\ufe00-\ufe0f\U000e0020-\U000e007f\U000e0100-\U000e01ef]")


@cache
def load_fonts() -> typst.Fonts:
    directories = [str(distribution(package).locate_file(path)) for package, path in FONT_DIRECTORIES.items()]
    return typst.Fonts(include_system_fonts=False, include_embedded_fonts=False, font_paths=directories)


def list_font_families() -> list[str]:
    """Return the font families in fallback order."""
    scripts = [family for family in load_fonts().families() if family.startswith("Noto Sans ")]
    east_asian = [f"Kurinto Sans {region}" for region in ("SC", "JP", "KR", "TC")]
    return ["Noto Sans", "Noto Emoji", *scripts, "DejaVu Sans", *east_asian, "Kurinto Sans"]


def escape_missing_glyphs(text: str) -> str:
    """Replace the characters of `text` that no font covers by their code points."""
    return text if text.isascii() else "".join(map(_escape_cluster, regex.findall(r"\X", text)))


@cache
def _escape_cluster(cluster: str) -> str:
    """A grapheme cluster is shaped as a unit, so one font must cover all of it."""
    code_points = {ord(character) for character in FORMAT_CHARACTER.sub("", cluster)}
    if any(code_points <= _get_coverage(family) for family in list_font_families()):
        return cluster
    if len(cluster) == 1:
        return format_code_points(cluster)
    return _escape_cluster(cluster[0]) + format_code_points(cluster[1:])


@cache
def _get_coverage(family: str) -> frozenset[int]:
    """Return the code points that every upright weight of `family` covers."""
    paths = {font.path for font in load_fonts().fonts() if font.family == family and font.style == "normal"}
    return frozenset.intersection(*map(_read_code_points, paths))


def _read_code_points(path: str | None) -> frozenset[int]:
    with TTFont(path, lazy=True) as font:
        return frozenset(font.getBestCmap())
