import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace import escape_csv_cell


@pytest.mark.parametrize(
    "text", ["+1+1", "-A1", " =1", "007", "1e5", "3-4", "MAR1", "5 May", "1.10", "123456789012345678"]
)
def test_text_that_excel_would_rewrite_is_marked_as_text(text):
    assert escape_csv_cell(text) == f"'{text}"


@pytest.mark.parametrize("text", ["391", "0", "h01", "12.jpg", "Hotel 5", "May", "2022-02-16T12:55:41", "a-b"])
def test_other_text_is_left_alone(text):
    assert escape_csv_cell(text) == text


@given(st.text('=+-@;," \t\r\na1'))
def test_no_formula_starts_where_the_separator_is_a_semicolon(text):
    assert not any(part.lstrip(' "\t\r\n').startswith(tuple("=+-@")) for part in escape_csv_cell(text).split(";"))
