import pytest

from roomtrace import Index


@pytest.fixture(scope="session")
def index(scene_index):
    return Index(scene_index)


@pytest.fixture(scope="session")
def scene(index):
    return index.method
