"""Built-in methods."""

from typing import TYPE_CHECKING, Any

from roomtrace import hookimpl

if TYPE_CHECKING:
    from roomtrace import Matcher, Method


@hookimpl
def roomtrace_methods() -> list[type[Method]]:
    from roomtrace_plugins.methods.colour.method import Colour
    from roomtrace_plugins.methods.paper import Paper
    from roomtrace_plugins.methods.scene.method import Scene

    return [Scene, Colour, Paper]


@hookimpl(trylast=True)
def roomtrace_matcher() -> type[Matcher[Any]]:
    from roomtrace_plugins.matchers.dense.matcher import DenseMatcher

    return DenseMatcher
