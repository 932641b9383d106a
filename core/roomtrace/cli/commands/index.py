"""`roomtrace index build`, `add`, `remove`, `info` and `tune`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import roomtrace
from roomtrace.cli.console import escape_control_characters, print_stderr, show_progress
from roomtrace.cli.options import (
    EncodingOption,
    HotelsOption,
    IndexOption,
    JobsOption,
    LayoutOption,
    MethodOption,
    ModelOption,
    SchedulerOption,
    SetOption,
    expand_path_arguments,
    parse_method_options,
)
from roomtrace.errors import RoomtraceError

if TYPE_CHECKING:
    from roomtrace.index.reader import Index

SourceArgument = Annotated[
    list[Path],
    Argument(metavar="GALLERY|REPORT...", help="One gallery directory, or the report directories of earlier cases."),
]
EvidenceOption = Annotated[
    list[Path] | None, Option(metavar="PATH", help="Where the reports' evidence is, if it has moved. Repeat for more.")
]

THUMBNAIL_DESCRIPTIONS = {
    "screened": "stored, except where a person was found",
    "requested": "stored on request, NOT screened for people",
    "none": "none",
}

group = typer.Typer(
    help="Build and change the index of a reference gallery.",
    epilog="Example: roomtrace index build gallery --index hotels-index",
    no_args_is_help=True,
)


def register_commands(app: typer.Typer) -> None:
    app.add_typer(group, name="index")


@group.command("build", epilog="Example: roomtrace index build gallery --index hotels-index --hotels hotels.csv")
def build_index(
    sources: SourceArgument,
    index: IndexOption,
    method: MethodOption = None,
    assignments: SetOption = None,
    hotels: HotelsOption = None,
    encoding: EncodingOption = None,
    layout: LayoutOption = None,
    evidence: EvidenceOption = None,
    model: ModelOption = None,
    sensitive: Annotated[bool, Option("--sensitive", help="The pictures are evidence: store no thumbnails.")] = False,
    thumbnails: Annotated[
        bool, Option("--thumbnails", help="Store thumbnails although the method cannot screen them for people.")
    ] = False,
    keep_all: Annotated[bool, Option("--keep-all", help="Also index what is not classified as a room.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Index a gallery, or the rooms of finished reports, into a new directory."""
    from roomtrace.indexing.build import validate_new_index

    options, sources = parse_method_options(assignments), expand_path_arguments(sources)
    if reports := _find_reports(sources, bool(evidence), bool(hotels or layout)):
        if thumbnails or not sensitive:
            raise RoomtraceError("The pictures of a report are evidence: give --sensitive, and not --thumbnails.")
        build = partial(roomtrace.index_reports, reports, validate_new_index(index), evidence=evidence or ())
    else:
        build = partial(
            roomtrace.build_index,
            sources[0],
            index,
            hotels=hotels,
            encoding=encoding,
            layout=layout,
            sensitive=sensitive,
            thumbnails=thumbnails,
            keep_all=keep_all,
        )
    with show_progress("Indexing") as progress:
        revision = build(method=method, options=options, model=model, jobs=jobs, scheduler=scheduler, progress=progress)
    _print_summary(revision)


@group.command("add", epilog="Example: roomtrace index add new-photographs --index hotels-index")
def add_photographs(
    sources: SourceArgument,
    index: IndexOption,
    hotels: HotelsOption = None,
    encoding: EncodingOption = None,
    layout: LayoutOption = None,
    evidence: EvidenceOption = None,
    restore: Annotated[bool, Option("--restore", help="Also put back what `index remove` took out.")] = False,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
) -> None:
    """Add the photographs of a gallery or the rooms of reports that an index lacks, as a new revision."""
    sources = expand_path_arguments(sources)
    if reports := _find_reports(sources, bool(evidence), bool(hotels or layout)):
        add = partial(roomtrace.index_reports, reports, roomtrace.Index(index).path, evidence=evidence or ())
    else:
        add = partial(roomtrace.add_to_index, sources[0], index, hotels=hotels, encoding=encoding, layout=layout)
    with show_progress("Indexing") as progress:
        revision = add(restore=restore, jobs=jobs, scheduler=scheduler, progress=progress)
    _print_summary(revision)


@group.command("remove", epilog="Example: roomtrace index remove 391 392 --index hotels-index")
def remove_photographs(
    index: IndexOption,
    hotels: Annotated[list[str] | None, Argument(metavar="[HOTEL]...", help="The ids of whole hotels.")] = None,
    photographs: Annotated[
        list[str] | None, Option("--photograph", metavar="FILE|SHA256", help="One photograph. Repeat for more.")
    ] = None,
) -> None:
    """Stop searching hotels or photographs, as a new revision."""
    if not hotels and not photographs:
        raise RoomtraceError("Name the hotels to remove, or give --photograph.")
    hashes = [roomtrace.compute_sha256(Path(value)) if Path(value).is_file() else value for value in photographs or ()]
    _print_summary(roomtrace.remove_from_index(index, hotels=hotels or (), photographs=hashes))
    print_stderr(
        "Earlier revisions still hold them, so that old reports can be checked. To erase them, build a new index."
    )


@group.command("info", epilog="Example: roomtrace index info --index hotels-index --check")
def show_info(
    directory: Annotated[Path | None, Argument(metavar="[DIR]", help="The index's directory.")] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="The same, as in the other commands.")] = None,
    check: Annotated[bool, Option("--check", help="Hash every file of the index.")] = False,
    list_excluded: Annotated[bool, Option("--left-out", help="List each file that was left out, and why.")] = False,
) -> None:
    """Show what an index holds, what was left out of it, and whether a rebuild would improve it."""
    if not (path := index or directory):
        raise RoomtraceError("Name the index: roomtrace index info --index DIR")
    revision = roomtrace.Index(path)
    if check:
        revision.verify_files()
    _print_summary(revision)
    for advice in revision.list_rebuild_advice():
        print(escape_control_characters(f"Rebuild:     {advice}"))
    if check:
        print("Every file of this revision has the hash that the manifest gives.")
    for file_path, reason in revision.load_excluded_files().items() if list_excluded else ():
        print(escape_control_characters(f"{file_path}: {reason}"))


@group.command("tune", epilog="Example: roomtrace index tune --index hotels-index")
def tune_index(
    index: IndexOption,
    gallery: Annotated[Path | None, Argument(metavar="[GALLERY]", help="Where the photographs are, if moved.")] = None,
    jobs: JobsOption = None,
) -> None:
    """Refit the metric and the lead thresholds on the index's own gallery, and keep each only if it is better."""
    from roomtrace import evaluation
    from roomtrace.cli.commands.evaluate import print_metrics

    result = evaluation.tune(index, gallery=gallery, jobs=jobs, stages=show_progress)
    decisions = {"metric": result.metric, "thresholds": result.thresholds}
    print("On the held-out half of the hotels, with simulated damage to two queries in three.\n")
    metrics = {f"new {name}": decision.measures for name, decision in decisions.items() if decision.measures}
    print_metrics({"before": result.before} | metrics)
    for name, decision in decisions.items():
        print(f"New {name}: {'kept' if decision.kept else 'not kept'}: {decision.reason}.")
    has_changed = result.metric.kept or result.thresholds.kept
    print(f"New revision: {roomtrace.Index(index, check=False).digest}" if has_changed else "The index is unchanged.")


def _find_reports(sources: list[Path], has_report_options: bool, has_gallery_options: bool) -> list[Path]:
    """Return the report directories that `sources` are or directly contain, or [] if `sources` is one gallery."""
    from roomtrace.indexing.source import find_reports

    reports_by_source = {source: find_reports(source) for source in sources}
    galleries = [source for source, reports in reports_by_source.items() if not reports]
    if galleries and len(reports_by_source) > 1:
        raise RoomtraceError(f"{galleries[0]} holds no report; expected either one gallery or only reports.")
    if galleries and has_report_options:
        raise RoomtraceError(f"--evidence applies to reports, and {galleries[0]} holds none.")
    if has_gallery_options and not galleries:
        raise RoomtraceError("--hotels and --layout apply to a gallery, not to reports.")
    return [report for reports in reports_by_source.values() for report in reports]


def _print_summary(index: Index) -> None:
    contents, gallery = index.manifest.contents, index.gallery
    hotel_indices = set(gallery.hotel_indices[gallery.active_mask].tolist())
    active_entries = [gallery.hotels[hotel_index] for hotel_index in hotel_indices]
    hotels = [entry for entry in active_entries if not entry.case_link]
    cases = [entry.case_link.case for entry in active_entries if entry.case_link]
    options = " ".join(f"{name}={value}" for name, value in contents.options.items())
    fields = {
        "Index": index.path,
        "Digest": index.digest,
        "Method": f"{contents.method} {options}",
        "Hotels": hotels and f"{len(hotels):,} ({sum(bool(hotel.name) for hotel in hotels):,} with a name)",
        "Cases": cases and f"{len(set(cases)):,} (rooms: {len(cases):,})",
        "Photographs": f"{len(gallery.active_rows):,}",
        "Thumbnails": THUMBNAIL_DESCRIPTIONS[index.thumbnail_policy],
        "Size": f"{sum(stored.size for stored in contents.list_files()) / 1e6:,.1f} MB",
        "Sensitive": contents.sensitive and "yes: it holds evidence, and no thumbnails",
        "Tuned": contents.tuning and "yes; the manifest has the measurements",
        "Left out": f"{sum(contents.left_out.values()):,}",
    }
    for name, value in fields.items():
        if value:
            print(escape_control_characters(f"{name + ':':13}{value}"))
    for reason, count in sorted(contents.left_out.items(), key=lambda item: -item[1]):
        print(escape_control_characters(f"{count:>12,} {reason}"))
