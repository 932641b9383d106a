import signal
from functools import partial

import pytest

from roomtrace import Report, verify

resource = pytest.importorskip("resource", reason="needs a limit on the size of files")


def limit_file_size(size):
    """A write that would make a file larger fails part-way, as on a full disk."""
    return {"preexec_fn": partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size)), "status": 3}


def test_after_ctrl_c_the_same_command_resumes(cli, plugin, evidence, tmp_path):
    env = plugin("""
        import os, signal, time

        @roomtrace.hookimpl(tryfirst=True)
        def roomtrace_decode(content):
            if content.name == "h02.jpg" and os.environ.get("INTERRUPT"):
                os.kill(os.getppid(), signal.SIGINT)
                time.sleep(60)
    """)
    command = "match", evidence, "--method", "colour", "--out", tmp_path / "out", "--jobs", 1
    restore_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.
    assert (
        "Repeat the command"
        in cli(*command, env=env | {"INTERRUPT": "1"}, preexec_fn=restore_sigint, status=130).stderr
    )
    assert "unfinished" in cli("export", tmp_path / "out", status=1).stderr
    cli(*command, env=env)
    with Report(tmp_path / "out") as report:
        assert (report.head.run.resumed, report.head.summary.statuses["room"]) == (1, 5)


def test_after_a_full_disk_the_same_command_ends_with_the_same_findings(
    cli, evidence, colour_index, report_dir, tmp_path
):
    output_directory, size = tmp_path / "out", (report_dir / "references.zip").stat().st_size
    command = "match", evidence, "--index", colour_index, "--out", output_directory, "--jobs", 1
    for limit in 1000, 60_000, size - 1:
        assert "repeat the command" in cli(*command, **limit_file_size(limit)).stderr
        assert [path.name for path in output_directory.iterdir()] == [".unfinished"]
        assert "unfinished" in verify(output_directory).faults[0]
    cli(*command)
    with Report(output_directory) as resumed, Report(report_dir) as clean:
        assert resumed.head.findings_digest == clean.head.findings_digest

    before = sorted(output_directory.rglob("*"))
    cli("export", output_directory, **limit_file_size(20_000))
    assert sorted(output_directory.rglob("*")) == before and verify(output_directory)
