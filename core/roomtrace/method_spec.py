"""Resolving a method's name and options into a picklable specification."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from roomtrace.errors import RoomtraceError
from roomtrace.method import Method
from roomtrace.plugin_registry import get_methods
from roomtrace.records.settings import Options

DEFAULT_METHOD = "scene"
FILE_NAME_PATTERN = "[A-Za-z0-9_.-]+"  # An index stores the files under their names, on any file system.


@dataclass(frozen=True)
class MethodSpec:
    """A method's name, options and files: all that another process needs to create the same method."""

    name: str
    options: Options
    files: Mapping[str, Path]

    @classmethod
    def resolve_method(
        cls, name: str | None, options: Options, model: Path | None, download: bool = False
    ) -> MethodSpec:
        """Fill in the defaults of `name` and `options`, and locate the method's files, in `model` if it is given."""
        name = name or DEFAULT_METHOD
        parsed_options = _parse_options(name, options)
        files = _get_method_class(name).select_files(parsed_options, model, download)
        for file_name in files:
            if not re.fullmatch(FILE_NAME_PATTERN, file_name):
                raise RoomtraceError(
                    f"The {name} method names a file {file_name!r}; expected a name that matches {FILE_NAME_PATTERN}."
                )
        return cls(name, msgspec.to_builtins(parsed_options), {key: path.absolute() for key, path in files.items()})

    def select_version_1_files(self, model: Path | None) -> MethodSpec:
        """Return a copy with the files of `Method.gather`, which wrote version 1 reports without an index."""
        files = _get_method_class(self.name).gather(model, False)
        return replace(self, files={name: path.absolute() for name, path in files.items()})

    def create_method(self) -> Method:
        return _get_method_class(self.name)(_parse_options(self.name, self.options), self.files)

    def matches_request(self, name: str | None, options: Options) -> bool:
        """Return whether `name` and `options`, as far as they are given, equal this specification's once parsed."""
        if name not in (None, self.name):
            return False
        is_equal = _parse_options(self.name, self.options | options) == _parse_options(self.name, self.options)
        return is_equal and options.keys() <= self.options.keys()  # An index can be older than an option.


def is_screening_method(name: str) -> bool:
    """Return whether the method `name` is installed and looks for people in gallery photographs."""
    method_class = get_methods().get(name)
    return method_class is not None and method_class.screens_people


def _get_method_class(name: str) -> type[Method]:
    method_classes = get_methods()
    if name not in method_classes:
        choices = ", ".join(sorted(method_classes))
        raise RoomtraceError(f"There is no method called {name!r}. Choose from {choices}, or install its plugin.")
    return method_classes[name]


def _parse_options(name: str, options: Options) -> object:
    options_class = _get_method_class(name).Options
    try:
        return msgspec.convert(options, options_class, strict=False)
    except msgspec.ValidationError as error:
        option_names = ", ".join(options_class.__struct_fields__) or "none"
        raise RoomtraceError(f"Invalid option for the {name} method: {error}. Its options: {option_names}.") from error
