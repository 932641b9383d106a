"""Discovery of the installed plugins, built-in or not, and of what they provide."""

import logging
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import pluggy

from roomtrace import hookspecs
from roomtrace.errors import RoomtraceError

if TYPE_CHECKING:
    from roomtrace.method import Method


@cache
def get_plugin_manager() -> pluggy.PluginManager:
    """Load the `roomtrace` entry points once. Raises `RoomtraceError`, naming the plugin, if one does not load."""
    manager = pluggy.PluginManager("roomtrace")
    manager.add_hookspecs(hookspecs)
    try:
        manager.load_setuptools_entrypoints("roomtrace")
        manager.check_pending()
    except Exception as error:
        unloaded = (point.name for point in entry_points(group="roomtrace") if not manager.has_plugin(point.name))
        name = f" {name}" if (name := next(unloaded, None)) else ""
        raise RoomtraceError(f"The plugin{name} does not load: {error}. Repair or uninstall it.") from error
    return manager


def get_methods() -> dict[str, type[Method]]:
    """Return the installed method classes by name."""
    methods = _iter_results(get_plugin_manager().hook.roomtrace_methods)
    return _index_by_name("method", ((method.name, method) for method in methods))


def get_exporters() -> dict[str, hookspecs.Exporter]:
    """Return the installed exporters by lower-case format name."""
    exporters = _iter_results(get_plugin_manager().hook.roomtrace_exporters)
    return _index_by_name("format", ((exporter.format.lower(), exporter) for exporter in exporters))


def get_signatures() -> list[bytes]:
    """Return regular expressions that match the start of each decodable file."""
    return list(_iter_results(get_plugin_manager().hook.roomtrace_signatures))


def get_package_loggers() -> list[logging.Logger]:
    """Return the top-level loggers of the core and of each plugin. Those of libraries may log file content."""
    module_names = (getattr(plugin, "__name__", "roomtrace") for plugin in get_plugin_manager().get_plugins())
    return [logging.getLogger(name) for name in {"roomtrace", *(name.partition(".")[0] for name in module_names)}]


def _iter_results(hook: pluggy.HookCaller) -> Iterator[Any]:
    return (result for plugin_results in hook() for result in plugin_results)


def _index_by_name(kind: str, named_values: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Reports cite these by name, so one plugin must not shadow another's."""
    values: dict[str, Any] = {}
    for name, value in named_values:
        if values.setdefault(name, value) is not value:
            raise RoomtraceError(f"Two plugins offer a {kind} called {name!r}. Rename or uninstall one.")
    return values
