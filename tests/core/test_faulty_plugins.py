"""A plugin's fault is reported by name, and fails as little as possible."""

import os
import shutil

import pytest

from roomtrace import Report

IMPORTS = "import io, numpy, roomtrace\nfrom msgspec.structs import replace\n"


@pytest.fixture
def with_plugin(tmp_path):
    def install_plugin(hook, body):
        (metadata := tmp_path / "site" / "faulty-1.dist-info").mkdir(parents=True)
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: faulty\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text("[roomtrace]\nfaulty = faulty\n")
        (metadata.parent / "faulty.py").write_text(f"{IMPORTS}@roomtrace.hookimpl\ndef {hook}:\n    {body}")
        return {"env": os.environ | {"PYTHONPATH": str(metadata.parent)}, "cwd": tmp_path}

    return install_plugin


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ("score=numpy.float32(0.5)", None),
        ("score=numpy.nan", "the plugin faulty failed on it: ValueError: Expected `float`, got `null`"),
        ("notes='closed'", "the plugin faulty failed on it: ValueError: Expected `array`, got `str`"),
        ("score={}['x']", "the plugin faulty failed on it: KeyError: 'x'"),
    ],
)
def test_a_filter_cannot_spoil_the_report(cli, with_plugin, evidence, colour_index, tmp_path, change, reason):
    options = with_plugin("roomtrace_match(finding)", f"return [replace(finding.candidates[0], {change})]")
    cli("match", evidence / "DCIM" / "h02.jpg", "--index", colour_index, "--out", "out", "--jobs", 1, **options)
    [item] = Report(tmp_path / "out")
    assert item.reason.startswith(reason) if reason else [candidate.score for candidate in item.candidates] == [0.5]


@pytest.mark.parametrize(
    ("exporter", "message"),
    [
        ("'List', '.txt', lambda _, file: print('x', end='', file=io.TextIOWrapper(file))", None),
        ("'list', 'txt', lambda *_: 1 / 0", "The list exporter failed, so nothing was exported (ZeroDivisionError"),
        ("'CSV', 'txt', print", "Two plugins offer a format called 'csv'."),
        ("(", "The plugin faulty does not load"),
    ],
)
def test_an_exporter_works_or_is_named(cli, with_plugin, report_dir, tmp_path, exporter, message):
    options = with_plugin("roomtrace_exporters()", f"return [roomtrace.Exporter({exporter})]")
    case = shutil.copytree(report_dir, tmp_path / "case")
    process = cli("export", case, "--format", "list", status=2 if message else 0, **options)
    assert message in process.stderr if message else (case / "report.txt").read_text() == "x"
