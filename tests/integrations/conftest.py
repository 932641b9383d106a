import shutil
import sys
from pathlib import Path

import pytest

from roomtrace import Analyst, Calibration, Entry, Index, Query, Reader, Settings
from roomtrace.index.update import commit_tuning


@pytest.fixture(scope="session")
def calibrated_index(colour_index, evidence):
    """The colour index, which gives no strong leads, calibrated so that view 3 of hotel 1 is just strong."""
    analyst, path = Analyst(Settings(index=str(colour_index))), evidence / "DCIM" / "h01-a.jpg"
    with Reader().open(Entry(path.name, path.stat().st_size, local=str(path))) as content:
        _, decision = analyst.rank_views(analyst.extract_views(content, Query()), Query(), analyst.index.gallery)
    calibration = Calibration("one picture", {}, 24, strong=decision.standing * 0.99, possible=decision.standing / 2)
    index = Index(shutil.copytree(colour_index, colour_index.with_name("calibrated")))
    return commit_tuning(index, None, calibration, {}).path


@pytest.fixture
def faulty_python(tmp_path, need):
    """A value for the `python` setting that runs faulty_worker.py."""
    need(sys.platform != "win32", "shell scripts and POSIX signals")
    script = tmp_path / "faulty-python"
    worker = Path(__file__).with_name("faulty_worker.py")
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P "{worker}" "{tmp_path}/fault-marker"\n')
    script.chmod(0o755)
    return str(script)
