import pytest

LEAKING_PLUGIN = """
    import logging, os, sys

    @roomtrace.hookimpl(tryfirst=True)
    def roomtrace_decode(content):
        pixels = content.read()
        print(pixels, file=sys.stderr)
        logging.getLogger("library").warning("%r", pixels)
        logging.getLogger(__name__).info("Decoding %s", content.name)
        if content.name == "crash":
            os.abort()
        raise ValueError(f"bad header {pixels!r}")
"""


@pytest.fixture
def run_match(cli, plugin, tmp_path):
    for name in "error", "crash":
        (tmp_path / name).write_bytes(b"PIXELS" * 20 + name.encode())
    arguments = "error", "crash", "--method", "colour", "--out", "out", "--jobs", 1
    return lambda *options: cli(*options, *arguments, cwd=tmp_path, env=plugin(LEAKING_PLUGIN))


def test_a_log_file_has_the_workers_tracebacks_and_no_file_content(run_match, tmp_path):
    process = run_match("match", "--log-file", "run.log")
    log = (tmp_path / "run.log").read_text(encoding="utf-8")
    assert log.count("in roomtrace_decode") == 3  # The exception, the crash and its retry.
    assert "ValueError: bad header <data>" in log
    assert "Decoding error" in process.stderr
    assert "PIXELS" not in log + process.stderr + (tmp_path / "out" / "report.json").read_text(encoding="utf-8")


def test_verbose_prints_tracebacks_and_may_precede_the_command(run_match):
    assert "in roomtrace_decode" in run_match("--verbose", "match").stderr
