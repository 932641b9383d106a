import os
import shutil
import textwrap

import pytest

from roomtrace.custody import generate_key


@pytest.fixture
def plugin(tmp_path):
    """Install a plugin from its source, and return the environment in which commands find it."""

    def install_plugin(source, name="trial"):
        site_directory = tmp_path / "site"
        metadata_directory = site_directory / f"{name}-1.0.dist-info"
        metadata_directory.mkdir(parents=True)
        (site_directory / f"{name}.py").write_text("import roomtrace\n" + textwrap.dedent(source), encoding="utf-8")
        (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (metadata_directory / "entry_points.txt").write_text(f"[roomtrace]\n{name} = {name}\n")
        return os.environ | {"PYTHONPATH": str(site_directory)}

    return install_plugin


@pytest.fixture
def case(report_dir, tmp_path):
    """A copy of the session's report that a test may modify."""
    return shutil.copytree(report_dir, tmp_path / "case")


@pytest.fixture
def key(tmp_path):
    """The path of a private key. `lab.public.pem` is in the same directory."""
    generate_key(tmp_path / "lab.pem")
    return tmp_path / "lab.pem"


@pytest.fixture(scope="session")
def flip():
    def flip_bit(path, relative_offset=0.5):
        data = bytearray(path.read_bytes())
        data[min(int(len(data) * relative_offset), len(data) - 1)] ^= 1
        path.write_bytes(data)

    return flip_bit


@pytest.fixture(scope="session")
def snapshot():
    """Return the paths under a directory, with the bytes of each file."""
    return lambda directory: {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}
