"""The user's settings file, which holds defaults for the case fields and the signing key."""

import os
import tomllib
from pathlib import Path
from typing import NamedTuple

import msgspec
import platformdirs

from roomtrace.errors import RoomtraceError
from roomtrace.records.base import Record
from roomtrace.records.settings import Case

SETTINGS_VARIABLE = "ROOMTRACE_SETTINGS"


class UserConfig(NamedTuple):
    """The names that go into custody log entries, and the private key that signs them."""

    case: Case = Case()
    key: Path | None = None


class _SettingsFile(Record, frozen=True):
    case: str | int | None = None
    examiner: str | None = None
    organisation: str | None = None
    key: str | None = None


def get_settings_path() -> Path:
    default_path = platformdirs.user_config_path("roomtrace", appauthor=False, roaming=True) / "settings.toml"
    return Path(os.environ.get(SETTINGS_VARIABLE) or default_path)


def load_user_config(case: Case | None = None, key: Path | None = None) -> UserConfig:
    """Return `case` and `key`, with each unset value taken from the settings file."""
    path, case = get_settings_path(), case or Case()
    stored = _read_settings_file(path) if path.exists() or os.environ.get(SETTINGS_VARIABLE) else _SettingsFile()
    number = case.number or (str(stored.case) if stored.case else None)
    return UserConfig(
        Case(number, case.examiner or stored.examiner or None, case.organisation or stored.organisation or None),
        key or (path.parent / Path(stored.key).expanduser() if stored.key else None),
    )


def _read_settings_file(path: Path) -> _SettingsFile:
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), _SettingsFile)
    except OSError as error:
        raise RoomtraceError(f"Cannot read the settings file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise RoomtraceError(
            f"Cannot use the settings file {path}: {error}. Save it as UTF-8, with lines like examiner = 'NAME' for "
            f"any of {', '.join(_SettingsFile.__struct_fields__)}. A Windows path needs those single quotes."
        ) from error
