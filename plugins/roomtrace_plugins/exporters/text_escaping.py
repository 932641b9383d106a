"""Escaping of untrusted text for display: no character stays invisible, and none reorders the surrounding text."""

from collections.abc import Callable

import regex

type Escaper = Callable[[str], str]
"""Escapes untrusted text for one output format. `str` leaves it unchanged."""

# Joiners, tag characters and unusual spaces occur in regular spelling. The rest of these classes is invisible.
HIDDEN_CHARACTER = regex.compile(r"[[\p{C}\p{Zl}\p{Zp}]--[\u200c\u200d\U000e0020-\U000e007f]]", regex.V1)
RIGHT_TO_LEFT_CHARACTER = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
MAX_NAME_LENGTH = 600  # A table row must fit on one page.
MAX_CELL_LENGTH = 30_000  # Fits a spreadsheet cell.


def format_code_points(text: str) -> str:
    return "".join(f"[U+{ord(character):04X}]" for character in text)


def escape_hidden_characters(text: str, max_length: int = MAX_CELL_LENGTH) -> str:
    """Replace control characters, such as the override that displays `gpj.exe` as `exe.jpg`, by their code points.

    Text longer than `max_length` loses its middle, because a path has its file name at the end.
    """
    escaped: str = text
    if not (text.isascii() and text.isprintable()):
        escaped = HIDDEN_CHARACTER.sub(lambda match: format_code_points(match[0]), text)
    if len(escaped) <= max_length:
        return escaped
    half = max_length // 2
    return f"{escaped[:half]}[{len(escaped) - 2 * half:,} characters left out]{escaped[-half:]}"


def escape_prose(text: str, max_length: int = MAX_CELL_LENGTH) -> str:
    """Escape `text` for a page. Right-to-left text is isolated, or the numbers beside it would be reordered."""
    escaped = escape_hidden_characters(text, max_length)
    return f"\u2068{escaped}\u2069" if _has_right_to_left(escaped) else escaped


def escape_name(text: str) -> str:
    """As `escape_prose`, for text that must fit in a table row."""
    return escape_prose(text, MAX_NAME_LENGTH)


def escape_path(text: str) -> str:
    """Escape a path for a page: components run from left to right and the extension comes last, in any script."""
    components = escape_hidden_characters(text, MAX_NAME_LENGTH).split("/")
    return "/".join(f"\u2066{part}\u2069" if _has_right_to_left(part) else part for part in components)


def _has_right_to_left(text: str) -> bool:
    return not text.isascii() and RIGHT_TO_LEFT_CHARACTER.search(text) is not None
