"""`match`: examine evidence on disk and write a report directory."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from roomtrace.custody.user_config import load_user_config
from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_pool import DEFAULT_TIMEOUT_SECONDS, ProgressCallback
from roomtrace.ingest.traversal import walk_source
from roomtrace.pipeline.continuation.continued_run import ContinuedRun
from roomtrace.pipeline.continuation.previous_case import PreviousCase
from roomtrace.pipeline.run import EMPTY_CASE, Run
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Entry
from roomtrace.records.settings import Case, Settings
from roomtrace.report.reader import Report
from roomtrace.utils.files import resolve_path


def match(
    evidence: Sequence[Path],
    out: Path,
    settings: Settings,
    *,
    previous: Path | None = None,
    case: Case = EMPTY_CASE,
    key: Path | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    time_limit: float = DEFAULT_TIMEOUT_SECONDS,
    progress: ProgressCallback | None = None,
    grouping_progress: ProgressCallback | None = None,
) -> Report:
    """Examine the files and directories in `evidence`, and write the report directory `out`.

    With the directory of a `previous` report, which is only read, the new report continues that case, and `evidence`
    may be empty.

    Unset fields of `case`, and the signing `key`, default to the user's settings file. `time_limit` is the base
    timeout for one file, in seconds. Raises `RoomtraceError` for an invalid argument, and `OSError`, such as
    `SystemFaultError`, for a fault of the system. Called again with the same arguments after a stop, it resumes.
    """
    evidence, out = list(dict.fromkeys(map(resolve_path, evidence))), Path(out)
    with ExitStack() as resources:
        create_run: Callable[..., Run]
        if previous:
            previous_case = resources.enter_context(PreviousCase(Path(previous)))
            entries = _list_entries({previous_case.add_evidence(path): path for path in evidence})
            earlier_paths = (location for location in previous_case.locations if isinstance(location, Path))
            _check_output_location(out, [previous_case.directory, *earlier_paths])
            case = replace(case, number=case.number or previous_case.report.head.case.number)
            create_run = partial(ContinuedRun, out, previous_case)
        elif evidence:
            _check_output_location(out, evidence)
            entries = _list_entries(dict(enumerate(evidence)))
            create_run = partial(Run, out, [escape_surrogates(str(path)) for path in evidence])
        else:
            raise RoomtraceError("No evidence was given; expected a file or a directory, or else a previous report.")
        case, key = load_user_config(case, key)
        with create_run(
            settings,
            case=case,
            key=key,
            jobs=jobs,
            scheduler=scheduler,
            time_limit=time_limit,
            progress=progress,
            grouping_progress=grouping_progress,
        ) as run:
            run.add_entries(entries)
            return run.finish()


def _list_entries(paths_by_source: dict[int, Path]) -> list[Entry]:
    entries = [entry for source, path in paths_by_source.items() for entry in walk_source(path, source)]
    if paths_by_source and not entries:
        raise RoomtraceError(f"evidence={', '.join(map(str, paths_by_source.values()))} holds no files.")
    return entries


def _check_output_location(out: Path, read_only_paths: Sequence[Path]) -> None:
    for path in read_only_paths:
        if resolve_path(out).is_relative_to(path):
            raise RoomtraceError(f"out={out} is inside {path}, which is only read. Choose another directory.")
