import os
import subprocess
import sys
from pathlib import Path

import pytest

from roomtrace import Report, RoomtraceError
from roomtrace.cli import build_app
from roomtrace.cli.options import expand_path_arguments


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("room[1].jpg", ["room[1].jpg"]),
        ("room[2].jpg", ["room[2].jpg"]),  # It does not exist, and is not a pattern for room2.jpg.
        ("room?.jpg", ["room1.jpg", "room2.jpg"]),
        ("room[1]*", ["room[1].jpg"]),
        ("%HOME%", ["%HOME%"]),
        ("*.png", ["*.png"]),
    ],
)
def test_only_an_argument_that_names_no_file_is_expanded(tmp_path, monkeypatch, argument, expected):
    for name in "room[1].jpg", "room1.jpg", "room2.jpg":
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    assert expand_path_arguments([Path(argument)]) == list(map(Path, expected))


def test_typer_expands_no_argument_on_windows(tmp_path):
    """On Windows the command is run as it is. Elsewhere Typer is made to take its Windows branch."""
    for name in "room[1].txt", "room1.txt":
        (tmp_path / name).write_text(name)
    script = (
        "import os, types, typer.core, roomtrace.cli\n"
        "typer.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'})\n"
        "roomtrace.cli.main()"
    )
    arguments = "match", "room[1].txt", "--method", "colour", "--out", "out", "--jobs", "1"
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, check=True, capture_output=True)
    with Report(tmp_path / "out") as report:
        assert [item.path for item in report] == ["room[1].txt"]


@pytest.mark.parametrize(
    "arguments",
    [
        "match a --out b --index one --index=two",
        "index info --index one --index two",
        "verify a --index one --index two",
    ],
)
def test_a_repeated_option_is_refused(arguments):
    with pytest.raises(RoomtraceError, match="--index was given 2 times"):
        build_app()(arguments.split())


def test_redirected_output_is_utf_8_whatever_the_locale(tmp_path):
    """Python gives a redirected stream the Windows code page, which lacks these letters."""
    script = "import sys, roomtrace.cli; sys.argv[1:] = ['verify', '\\u05d7\\u0434\\u623f']; roomtrace.cli.main()"
    script = script.replace("sys.argv", "sys.stderr.reconfigure(encoding='cp1252'); sys.argv")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONIOENCODING"}
    process = subprocess.run([sys.executable, "-c", script], env=environment, cwd=tmp_path, capture_output=True)
    assert process.stderr.decode().startswith("Error: \u05d7\u0434\u623f holds no report.json")


def test_help_loads_no_heavy_library():
    heavy_modules = {"numpy", "PIL", "jsonschema", "rich"}
    code = f"import sys, roomtrace.cli as cli; cli.build_app(); print(*{heavy_modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
