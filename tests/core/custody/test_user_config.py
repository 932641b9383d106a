from pathlib import Path

import pytest

from roomtrace import Case, RoomtraceError
from roomtrace.custody import UserConfig, load_user_config


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOMTRACE_SETTINGS", str(tmp_path / "settings.toml"))
    return tmp_path / "settings.toml"


def test_the_file_fills_in_what_options_leave_out(settings):
    settings.write_bytes("\ufeffcase = 17\r\nexaminer = 'Ø'\r\norganisation = \"Lab\"\r\nkey = 'lab.pem'\r\n".encode())
    assert load_user_config() == UserConfig(Case("17", "Ø", "Lab"), settings.with_name("lab.pem"))
    assert load_user_config(Case(examiner="B"), Path("own.pem")) == UserConfig(Case("17", "B", "Lab"), Path("own.pem"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b"examinor = 'A'", "unknown field `examinor`"),
        (b"examiner = A", "line 1"),
        (rb'key = "C:\Users\lab.pem"', "single quotes"),
        ("examiner = 'A'".encode("utf-16"), "Save it as UTF-8"),
        (None, "Cannot read"),
    ],
)
def test_an_invalid_file_is_named_with_its_cause(settings, text, cause):
    if text:
        settings.write_bytes(text)
    with pytest.raises(RoomtraceError, match=cause) as raised:
        load_user_config()
    assert str(settings) in str(raised.value)
