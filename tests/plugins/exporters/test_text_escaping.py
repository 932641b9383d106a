from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roomtrace_plugins.exporters.text_escaping import escape_hidden_characters, escape_name, escape_path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\u202egpj.exe", "a[U+202E]gpj.exe"),
        ("two\nlines", "two[U+000A]lines"),
        ("in\u200bvisible", "in[U+200B]visible"),
    ],
)
def test_hidden_characters_are_spelt_out(text, expected):
    assert escape_hidden_characters(text) == escape_name(text) == escape_path(text) == expected


@pytest.mark.parametrize("text", ["👨\u200d👩\u200d👧", "می\u200cشود", "10.15.02\u202fAM.png", "東京\u3000ホテル"])
def test_regular_spelling_is_kept(text):
    assert escape_hidden_characters(text) == text


def test_a_long_name_keeps_both_ends_and_says_what_it_lost():
    assert escape_hidden_characters("start" + "x" * 100 + "a.jpg", 10) == "start[100 characters left out]a.jpg"


@given(st.text(st.characters()))
def test_any_text_can_go_into_xml(text):
    element = ElementTree.Element("name")
    element.text = escape_hidden_characters(text)
    assert (ElementTree.fromstring(ElementTree.tostring(element)).text or "") == escape_hidden_characters(text)
