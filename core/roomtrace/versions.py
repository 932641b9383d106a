"""The versions of the software that findings depend on."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import NamedTuple

from roomtrace.plugin_registry import get_plugin_manager

RESULT_AFFECTING_DISTRIBUTIONS = (
    *("roomtrace", "numpy", "onnxruntime", "faiss-cpu", "pylette", "pillow", "pillow-heif", "simplejpeg"),
    *("imagecodecs", "av", "exifread", "pytsk3", "libewf-python"),
)


class Versions(NamedTuple):
    plugins: dict[str, str]  # Entry-point name to "<distribution> <version>".
    libraries: dict[str, str]


@cache
def get_versions() -> Versions:
    """Return the versions of the installed plugins, of Python, and of the libraries that affect a result."""
    manager = get_plugin_manager()
    plugins = {
        str(manager.get_name(plugin)): f"{distribution.name} {distribution.version}"
        for plugin, distribution in manager.list_plugin_distinfo()
    }
    libraries = {"python": platform.python_version()}
    for name in RESULT_AFFECTING_DISTRIBUTIONS:
        with suppress(metadata.PackageNotFoundError):
            libraries[name] = metadata.version(name)
    return Versions(dict(sorted(plugins.items())), libraries)
