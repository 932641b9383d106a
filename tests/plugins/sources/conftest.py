import importlib.util

import pytest

PROGRAMS = "mkfs.vfat mcopy mkfs.exfat mkntfs ntfscp mke2fs debugfs sfdisk ewfacquire"


@pytest.fixture(scope="session")
def disk_tools(need):
    need(importlib.util.find_spec("pytsk3"), "the disk extra")
    for program in PROGRAMS.split():
        need(program)
