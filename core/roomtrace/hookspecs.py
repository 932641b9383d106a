"""Hook specifications. A plugin is a module in the `roomtrace` entry-point group with `@roomtrace.hookimpl` functions.

Every process imports every plugin, so import heavy libraries inside the hook. `docs/plugins.md` has examples.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import pluggy

if TYPE_CHECKING:
    import typer

    from roomtrace.custody import ComparisonDossier, Dossier
    from roomtrace.matcher import Matcher
    from roomtrace.method import Method
    from roomtrace.picture import Decoded
    from roomtrace.records.evidence import Container, Content
    from roomtrace.records.findings import Candidate, Finding
    from roomtrace.records.host_case import HostCase

hookspec = pluggy.HookspecMarker("roomtrace")
hookimpl = pluggy.HookimplMarker("roomtrace")


@dataclass(frozen=True)
class Exporter:
    """An export format. `roomtrace export DIR --format <format>` calls `write` to fill `DIR/report.<suffix>`."""

    format: str
    suffix: str
    write: Callable[[Dossier, BinaryIO], None]
    write_confirmed: Callable[[Dossier, BinaryIO], None] | None = None  # For `--confirmed-only`, if supported.
    write_comparison: Callable[[ComparisonDossier, BinaryIO], None] | None = None  # For the output of `compare`.


@hookspec(firstresult=True)
def roomtrace_ingest(content: Content) -> Container | None:
    """Open `content` as a container. Called for every file, in a worker process, before `roomtrace_decode`.

    Return None quickly for another format. Raise `Unreadable` if the format is yours and the file cannot be opened.
    """


@hookspec(firstresult=True)
def roomtrace_decode(content: Content, side: int | None, frame_time: float | None) -> Decoded | None:
    """Decode `content` into pictures. Called once for each distinct file that is not a container.

    A picture may be downscaled while its short side stays at least `side` pixels; None requests the full size. Return
    None for another format: a file that no plugin decodes is `skipped`. Raise `Unreadable` or `Unsupported` with the
    reason. If `frame_time` is set, only the video frame with that `Picture.time` is needed; most plugins ignore it.
    """


@hookspec
def roomtrace_signatures() -> Iterable[bytes] | None:
    """Return regular expressions that match, with DOTALL, the start of each file that your `roomtrace_decode` reads.

    Called when the worker opens a job: a host such as Autopsy sends only the files that match. None adds none.
    """


@hookspec(firstresult=True)
def roomtrace_host_case(directory: Path, search_paths: Sequence[Path]) -> HostCase | None:
    """Open `directory` as a forensic suite's case, to read again the files that the suite sent to the worker.

    Called for a report with host ids: on each evidence path given, or else on each parent of the report directory.
    `search_paths` are the other evidence paths, where moved disk images may be. Return None for another directory.
    """


@hookspec
def roomtrace_methods() -> Iterable[type[Method]] | None:
    """Return `Method` subclasses. Called when a process first needs a method. None adds none."""


@hookspec(firstresult=True)
def roomtrace_matcher() -> type[Matcher[Any]] | None:
    """Return the `Matcher` subclass that `compare` is to use in place of the built-in one. None keeps that one."""


@hookspec
def roomtrace_match(finding: Finding) -> Sequence[Candidate] | None:
    """Filter, re-rank or annotate `finding.candidates`. Called once for each distinct file that was ranked.

    Plugins are called in the order of their names. Return the new candidates, best first, or None to change nothing.
    The report records each plugin's changes, and a lead is withdrawn if another hotel now ranks first.
    """


@hookspec
def roomtrace_exporters() -> Iterable[Exporter] | None:
    """Return export formats. Called on `export`. None adds none."""


@hookspec
def roomtrace_commands(app: typer.Typer) -> None:
    """Add subcommands to `app`. Called on every invocation of `roomtrace`."""
