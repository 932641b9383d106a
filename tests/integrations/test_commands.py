import os
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from roomtrace_integrations.autopsy.install import check_modules_path, find_modules_directory
from roomtrace_integrations.worker.roomtrace_client import DEFAULT_SETTINGS, read_settings


@pytest.fixture
def environment(tmp_path):
    """The environment of a user whose home directory is `tmp_path`."""
    return os.environ | dict.fromkeys(("HOME", "USERPROFILE", "APPDATA"), str(tmp_path))


def parse_checks(process):
    """Return the status and the description of each check that `doctor` printed, by name."""
    return {line[6:19].strip(): (line[:6].strip(), line[19:]) for line in process.stdout.splitlines()}


def test_install_finds_the_profile_and_keeps_earlier_settings(cli, environment, colour_index, tmp_path):
    profile = "autopsy" if sys.platform == "win32" else ".autopsy/dev"
    directory = tmp_path / profile / "python_modules" / "roomtrace"
    process = cli("autopsy", "install", "--index", colour_index.name, env=environment, cwd=colour_index.parent)
    assert process.stdout == f"{directory}\n"
    with (directory / "roomtrace.ini").open("a") as file:
        file.write("candidates = 7\npython = elsewhere\n")
    cli("autopsy", "install", env=environment)
    expected = {"python": sys.executable, "index": str(colour_index), "candidates": "7"}
    assert read_settings(directory / "roomtrace.ini") == DEFAULT_SETTINGS | expected
    assert all(script.read_bytes().isascii() for script in directory.glob("*.py"))

    checks = parse_checks(cli("doctor", "--index", colour_index, env=environment))
    assert [checks[name][0] for name in ("interpreter", "index", "worker", "Autopsy")] == ["ok"] * 4
    assert checks["Autopsy"][1].endswith(f"with the colour method and the index {colour_index}.")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"index = D:\\hotels\ncandidats = 7\n", "line 2: write `candidats = 7` as NAME = VALUE"),
        ("index = D:\\hotels\n".encode("utf-16"), "Save it as UTF-8"),
    ],
    ids=["typo", "encoding"],
)
def test_reinstall_never_resets_an_invalid_settings_file(cli, tmp_path, content, expected):
    settings_path = tmp_path / "roomtrace" / "roomtrace.ini"
    settings_path.parent.mkdir()
    settings_path.write_bytes(content)
    assert expected in cli("autopsy", "install", "--to", tmp_path, status=2).stderr
    assert {path: path.read_bytes() for path in settings_path.parent.iterdir()} == {settings_path: content}


@pytest.mark.parametrize(
    ("platform", "profile"),
    [
        ("linux", "snap/autopsy/common/.autopsy/dev"),
        ("linux", "snap/autopsy/current/.autopsy/dev"),
        ("darwin", "Library/Application Support/autopsy/dev"),
        ("darwin", ".autopsy/dev"),
    ],
)
def test_an_existing_snap_or_macos_profile_is_found(monkeypatch, tmp_path, platform, profile):
    (tmp_path / profile).mkdir(parents=True)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "home", lambda: tmp_path)
        patch.setattr(sys, "platform", platform)
        assert find_modules_directory() == tmp_path / profile / "python_modules"


def test_install_refuses_an_invalid_index(cli, tmp_path):
    cli("autopsy", "install", "--to", tmp_path / "modules", "--index", tmp_path, status=2)
    assert not (tmp_path / "modules").exists()


def test_install_reports_a_path_that_autopsy_cannot_load(cli, tmp_path):
    assert "--userdir" in cli("autopsy", "install", "--to", tmp_path / "user$").stderr
    assert [bool(check_modules_path(Path("/", name))) for name in ("O'Neill", "José", "a b")] == [True, True, False]


def test_zip_works_with_roomtrace_on_the_path(cli, environment, colour_index, tmp_path):
    cli("autopsy", "install", "--zip", tmp_path / "module.zip", "--index", colour_index, env=environment)
    assert [path.name for path in tmp_path.iterdir()] == ["module.zip"]
    zipfile.ZipFile(tmp_path / "module.zip").extractall(tmp_path / "modules")
    assert read_settings(tmp_path / "modules/roomtrace/roomtrace.ini")["python"] == ""
    environment["PATH"] = str(Path(sys.executable).parent)
    assert parse_checks(cli("doctor", "--autopsy", tmp_path / "modules", env=environment))["Autopsy"][0] == "ok"


def test_doctor_passes_with_the_default_method(cli, environment, scene_index):
    status, description = parse_checks(cli("doctor", "--index", scene_index, env=environment))["worker"]
    assert (status, description.endswith(f"the scene method and the index {scene_index}.")) == ("ok", True)


def test_doctor_gives_a_remedy_for_each_fault(cli, environment, colour_index, tmp_path):
    index = shutil.copytree(colour_index, tmp_path / "index")
    cli("autopsy", "install", "--to", tmp_path / "modules")
    (tmp_path / "modules/roomtrace/roomtrace_ingest.py").write_text("# of an older version")
    max((index / "data").iterdir(), key=lambda file: file.stat().st_size).unlink()
    arguments = ("--index", index, "--autopsy", tmp_path / "modules", "--iped", tmp_path)
    checks = parse_checks(cli("doctor", *arguments, env=environment, status=2))
    assert [checks[name][0] for name in ("index", "worker", "Autopsy", "IPED")] == ["FAULT"] * 4
    assert "is missing" in checks["index"][1]
    expected = "roomtrace_ingest.py is missing, or is not this version's. Run `roomtrace autopsy install"
    assert expected in checks["Autopsy"][1]
    assert "roomtrace iped install" in checks["IPED"][1]
