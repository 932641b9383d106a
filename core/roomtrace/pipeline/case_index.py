"""Index finished reports, so that later evidence can be linked to their exhibits."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_pool import ProgressCallback
from roomtrace.index.reader import MANIFEST_FILENAME, Index
from roomtrace.indexing.build import create_index, extend_index, validate_new_index
from roomtrace.indexing.build_checkpoint import ExecutionOptions
from roomtrace.indexing.index_worker import WorkerSettings
from roomtrace.indexing.source import PhotographSource
from roomtrace.method_spec import MethodSpec
from roomtrace.pipeline.case_source import CaseSourceBuilder
from roomtrace.records.settings import Options


def index_reports(
    reports: Iterable[Path],
    index: Path,
    *,
    evidence: Sequence[Path] = (),
    method: str | None = None,
    options: Options | None = None,
    model: Path | None = None,
    restore: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: ProgressCallback | None = None,
) -> Index:
    """Add the rooms of the report directories `reports` to the sensitive `index`, which is created if it is new.

    The evidence is read again from its recorded paths, or from `evidence` if it has moved. `method`, `options` and
    `model` configure a new index. Raises `RoomtraceError` if a report fails its custody check or its evidence is gone.
    """
    directories, index = [Path(report).resolve() for report in reports], Path(index).resolve()
    execution_options = ExecutionOptions(jobs, scheduler, progress)
    for directory in directories:
        if index.is_relative_to(directory):
            raise RoomtraceError(f"The index {index} is inside the report {directory}. Put it beside the report.")

    def open_source(parent: Index | None) -> PhotographSource:
        if parent and not parent.manifest.contents.sensitive:
            raise RoomtraceError(
                f"The index {index} is not marked as sensitive, so it cannot take evidence. Index reports separately: "
                "roomtrace index build REPORT --index DIR --sensitive"
            )
        if parent and not parent.method_spec.matches_request(method, options or {}):
            raise RoomtraceError(f"method={method!r} and options={options!r} differ from those of the index {index}.")
        builder = CaseSourceBuilder(parent.gallery.hotels if parent else ())
        for directory in directories:
            builder.add_report(directory, [Path(path) for path in evidence])
        return builder.build_source()

    if (index / MANIFEST_FILENAME).exists():
        return extend_index(open_source, Index(index).path, restore, execution_options)
    index, source = validate_new_index(index), open_source(None)
    settings = WorkerSettings(MethodSpec.resolve_method(method, options or {}, model, download=True), "none", True)
    return create_index(source, index, settings, True, execution_options)
