"""Escaping of CSV cells, so that a spreadsheet keeps text as text."""

import re

# Where the list separator is a semicolon, Excel starts a new cell after each one, quoted or not.
FORMULA_START_PATTERN = re.compile(r"""(?:^|(?<=;))(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")
MONTH_PATTERN = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}+"
# Excel converts `007`, `1e5`, `3-4` and `MAR1` to a number or a date, and rounds a long number.
COERCED_VALUE_PATTERN = re.compile(
    rf"(?![1-9]\d{{0,10}}$|0$)(?=.*\d)(?:[\d\s.,:/%$()-]|(?<=\d)e\+?(?=[\d-])|{MONTH_PATTERN})+", re.IGNORECASE
)
MAX_NUMBER_LENGTH = 310


def escape_csv_cell(text: str) -> str:
    """Prefix an apostrophe wherever a spreadsheet would evaluate `text` as a formula or convert its type."""
    text = FORMULA_START_PATTERN.sub("'", text)
    return f"'{text}" if len(text) <= MAX_NUMBER_LENGTH and COERCED_VALUE_PATTERN.fullmatch(text) else text
