"""Collection of the facts about a run for the header of its report."""

import platform
import sys
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from roomtrace.analysis.analyst import Analyst
from roomtrace.index.reader import Index
from roomtrace.records.base import escape_surrogates
from roomtrace.records.provenance import IndexUsed, MethodUsed, Provenance
from roomtrace.records.settings import Settings
from roomtrace.utils.files import compute_sha256, resolve_path
from roomtrace.versions import get_versions


def resolve_settings(settings: Settings, analyst: Analyst) -> Settings:
    """Return `settings` with every default filled in and every path absolute, so that they can be used again."""
    return replace(
        settings,
        index=str(analyst.index.path) if analyst.index else None,
        revision=analyst.index.digest if analyst.index else None,
        method=analyst.method_spec.name,
        options=analyst.method_spec.options,
        model=str(resolve_path(Path(settings.model))) if settings.model else None,
        masks=str(resolve_path(Path(settings.masks))) if settings.masks else None,
        known_hashes=tuple(str(resolve_path(Path(path))) for path in settings.known_hashes),
    )


def describe_run(
    start_time: datetime,
    resume_count: int,
    sources: tuple[str, ...],
    settings: Settings,
    jobs: int,
    timeout_seconds: float,
    cut_short: bool,
) -> Provenance:
    return Provenance(
        started=start_time,
        ended=datetime.now(UTC).replace(microsecond=0),
        cut_short=cut_short,
        resumed=resume_count,
        command=get_command_line(),
        sources=sources,
        settings=settings,
        jobs=jobs,
        time_limit=timeout_seconds,
        platform=f"{platform.system()} {platform.release()} {platform.machine()}",
        plugins=get_versions().plugins,
        versions=get_versions().libraries,
    )


def get_command_line() -> tuple[str, ...]:
    program = Path(sys.argv[0])
    name = "roomtrace" if "roomtrace" in (program.stem, program.parent.name) else sys.argv[0]
    return tuple(map(escape_surrogates, (name, *sys.argv[1:])))


def describe_method(analyst: Analyst) -> MethodUsed:
    spec, method = analyst.method_spec, analyst.method
    file_hashes = {name: compute_sha256(path) for name, path in spec.files.items()}
    return MethodUsed(spec.name, method.explanation, spec.options, file_hashes, method.calibration)


def describe_index(index: Index) -> IndexUsed:
    gallery, sensitive = index.gallery, index.manifest.contents.sensitive
    return IndexUsed(str(index.path), index.digest, gallery.active_hotel_count, len(gallery.active_rows), sensitive)
