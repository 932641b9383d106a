"""Finding a report's evidence again: where it was, where it has moved, or in a host's case."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import msgspec

from roomtrace.errors import RoomtraceError
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.records.base import unescape_surrogates
from roomtrace.records.host_case import EvidenceLocation, HostCase
from roomtrace.report.comparison_reader import ComparisonReport
from roomtrace.report.reader import Report
from roomtrace.utils.files import extend_path, resolve_path

SAMPLE_SIZE = 50


class _ItemPosition(msgspec.Struct):
    path: str
    source: int
    size: int
    containers: list[msgspec.Raw] = []


def locate_evidence(report: Report | ComparisonReport, given: Sequence[Path] = ()) -> list[EvidenceLocation | None]:
    """Return the current location of each of the report's sources, or None for one that is not found.

    Each path in `given` is a source, a directory that holds sources under their old names, or a host's case directory.
    With none given, sources are sought at their recorded paths, and in a case that contains the report.
    """
    for path in given:
        if not extend_path(path).exists():
            raise RoomtraceError(f"evidence={path} does not exist; expected the evidence's current file or directory.")
    recorded_paths = [unescape_surrogates(source) for source in report.head.run.sources]
    locations: list[EvidenceLocation | None]
    if given:
        samples = sample_file_sizes(report)
        paths_in_order = given if len(given) == len(recorded_paths) else [None] * len(recorded_paths)
        names = [PureWindowsPath(path).name for path in recorded_paths]  # It splits at both kinds of slash.
        locations = [
            _choose_path(name, samples[source], given, paths_in_order[source]) for source, name in enumerate(names)
        ]
    else:
        paths = map(Path, recorded_paths)
        locations = [path if path.is_absolute() and extend_path(path).exists() else None for path in paths]
    # A host's job is a report's only source, and stays its first when the case is continued.
    if len(report) and report[0].origin.host_id is not None and (host_case := _open_host_case(report, given)):
        locations[0] = host_case
    return locations


def sample_file_sizes(report: Report | ComparisonReport) -> dict[int, dict[str, int]]:
    """Return, by source index, the relative paths and sizes of up to `SAMPLE_SIZE` of its files on disk."""
    samples: dict[int, dict[str, int]] = defaultdict(dict)
    for item in report.iter_as(_ItemPosition):
        if not item.containers and len(samples[item.source]) < SAMPLE_SIZE:
            samples[item.source][unescape_surrogates(item.path)] = item.size
    return samples


def _open_host_case(report: Report | ComparisonReport, given: Sequence[Path]) -> HostCase | None:
    for directory in given or resolve_path(report.directory).parents:
        search_paths = [path for path in given if path != directory]
        host_case: HostCase | None = get_plugin_manager().hook.roomtrace_host_case(
            directory=directory, search_paths=search_paths
        )
        if host_case:
            return host_case
    return None


def _choose_path(name: str, sizes: dict[str, int], given: Sequence[Path], path_in_order: Path | None) -> Path | None:
    """Return the path that holds the largest number of sampled files, else has the source's `name` or its position."""
    was_file = list(sizes) == [name]

    def score_path(candidate: Path) -> tuple[int, bool, bool]:
        files = ((extend_path(candidate if was_file else candidate / path), size) for path, size in sizes.items())
        match_count = sum(file.is_file() and file.stat().st_size == size for file, size in files)
        return match_count, candidate.name == name, candidate == path_in_order

    candidates = [
        candidate
        for path in given
        for candidate in (path, path / name)
        if extend_path(candidate).exists() and extend_path(candidate).is_dir() != was_file
    ]
    best_path = max(candidates, key=score_path, default=None)
    return best_path if best_path and any(score_path(best_path)) else None
