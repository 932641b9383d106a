"""Options that several commands share."""

import glob
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from roomtrace.dataset.layout_detection import Layout
from roomtrace.errors import RoomtraceError
from roomtrace.utils.files import extend_path

if TYPE_CHECKING:
    from roomtrace.records.settings import Narrowing

IndexOption = Annotated[Path, typer.Option("--index", metavar="DIR", help="The index directory.")]
MethodOption = Annotated[
    str | None, typer.Option("--method", metavar="NAME", help="scene (the default), colour, paper, or a plugin's.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="An option of the method, such as colours=20.")
]
ModelOption = Annotated[
    Path | None,
    typer.Option("--model", metavar="DIR", help="A directory that holds the model, instead of downloading it."),
]
HotelsOption = Annotated[
    Path | None, typer.Option("--hotels", metavar="CSV", help="The hotels' names, chains and positions.")
]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="The encoding of CSV lists, if it is not UTF-8.")
]
LayoutOption = Annotated[
    Layout | None,
    typer.Option(help="What the gallery's top directories are, if that is ambiguous. Detected by default."),
]
JobsOption = Annotated[
    int | None,
    typer.Option("--jobs", min=1, max=512, metavar="N", help="Worker processes. One for each core by default."),
]
SchedulerOption = Annotated[
    str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster, over shared storage.")
]


def parse_method_options(settings: list[str] | None) -> dict[str, str | int | float | bool | None]:
    """Parse the values of `--set`. The method converts them to its own types."""
    options: dict[str, str | int | float | bool | None] = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            raise RoomtraceError(f"--set {setting} is invalid; expected NAME=VALUE, such as --set colours=20.")
        options[name.strip()] = value.strip()
    return options


def parse_numbers[Parsed](text: str | None, record_type: type[Parsed], option: str, example: str) -> Parsed | None:
    import msgspec

    if text is None:
        return None
    fields = [field.name for field in msgspec.structs.fields(record_type)]  # type: ignore[arg-type]
    try:
        return msgspec.convert(
            dict(zip(fields, map(str.strip, text.split(",")), strict=True)), record_type, strict=False
        )
    except (ValueError, msgspec.ValidationError) as error:
        raise RoomtraceError(f"{option} {text} is invalid; expected {', '.join(fields)}, such as {example}.") from error


def parse_narrowing(
    chains: Sequence[str] | None, hotel_ids: Sequence[str], near: str | None, within_km: float | None
) -> Narrowing | None:
    """Combine the values of `--chain`, `--hotel`, `--near` and `--within`. Returns None if none is given."""
    from roomtrace import Narrowing, Position

    if within_km and not near:
        raise RoomtraceError("--within needs --near LAT,LON.")
    position = parse_numbers(near, Position, "--near", "48.8584,2.2945")
    if not (chains or hotel_ids or position):
        return None
    return Narrowing(tuple(chains or ()), tuple(hotel_ids), position, within_km or 50.0)


def expand_path_arguments(paths: Iterable[Path]) -> list[Path]:
    """Expand `~`, `*` and `?`, as Windows shells do not, in each of `paths` that names no existing file.

    Brackets are always literal, since they are common in file names. A pattern that matches nothing is kept.
    """
    expanded_paths = []
    for path in paths:
        matches = []
        if not extend_path(path).exists(follow_symlinks=False):
            pattern = os.path.expanduser(path).replace("[", "[[]")  # noqa: PTH111 (`Path` raises for an unknown user)
            matches = sorted(map(Path, glob.glob(pattern, include_hidden=True)))  # noqa: PTH207 (it may be absolute)
        expanded_paths += matches or [path]
    return expanded_paths
