"""Run pytest in the bundle's Python: `python.exe run_pytest.py TEST_PACKAGES_DIRECTORY PYTEST_ARGUMENT...`."""

import _winapi
import sys

if __name__ == "__main__":
    del _winapi.CopyFile2  # Wine 8 aborts in it. Without it, shutil copies by reading and writing.
    sys.path.append(sys.argv[1])  # The bundle's Python is isolated, and ignores PYTHONPATH.
    import pytest

    sys.exit(pytest.main(["-p", "no:cacheprovider", "--durations=10", *sys.argv[2:]]))
