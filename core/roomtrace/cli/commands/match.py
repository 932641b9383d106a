"""`roomtrace match`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from roomtrace.cli.console import show_stages
from roomtrace.cli.options import (
    EncodingOption,
    JobsOption,
    MethodOption,
    ModelOption,
    SchedulerOption,
    SetOption,
    expand_path_arguments,
    parse_method_options,
    parse_narrowing,
    parse_numbers,
)


def register_commands(app: typer.Typer) -> None:
    app.command("match", epilog="Example: roomtrace match phone.ufdr photos --index hotels-index --out case-17")(
        run_match
    )


def run_match(
    out: Annotated[Path, Option(metavar="DIR", help="A new directory for the report.")],
    evidence: Annotated[
        list[Path] | None, Argument(metavar="EVIDENCE...", help="Files, directories, archives or disk images.")
    ] = None,
    previous: Annotated[
        Path | None, Option(metavar="DIR", help="Continue the case of this report. EVIDENCE is then optional.")
    ] = None,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="The index to search. Without it nothing is ranked.")
    ] = None,
    top: Annotated[int, Option(min=1, metavar="K", help="Hotels to list for each picture.")] = 10,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="PNGs that mirror the evidence, white where to ignore.")
    ] = None,
    known_hashes: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Skip files whose MD5, SHA-1 or SHA-256 is listed. Repeatable.")
    ] = None,
    region: Annotated[
        str | None, Option(metavar="X,Y,W,H", help="Search for this box alone, in upright pixels.")
    ] = None,
    rank_all: Annotated[bool, Option("--rank-all", help="Also rank what is not taken for a room.")] = False,
    together: Annotated[bool, Option("--together", help="Also rank all the pictures as one room.")] = False,
    chain: Annotated[list[str] | None, Option(metavar="NAME", help="Rank only this chain. Repeat for more.")] = None,
    hotel: Annotated[list[str] | None, Option(metavar="ID", help="Rank only this hotel. Repeat for more.")] = None,
    only_hotels: Annotated[
        Path | None, Option(metavar="FILE", help="Rank only the hotels listed in this file.")
    ] = None,
    encoding: EncodingOption = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Rank only hotels near this position.")] = None,
    within: Annotated[
        float | None, Option(min=0.001, metavar="KM", help="The distance for --near. 50 by default.")
    ] = None,
    case: Annotated[str | None, Option(metavar="NUMBER", help="The case number.")] = None,
    examiner: Annotated[str | None, Option(metavar="NAME", help="Who runs this.")] = None,
    organisation: Annotated[str | None, Option(metavar="NAME", help="The lab or agency.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Sign the custody log with this private key.")] = None,
    method: MethodOption = None,
    set_: SetOption = None,
    model: ModelOption = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    time_limit: Annotated[float, Option(min=1, metavar="SECONDS", help="For one file, plus 1 for every 2 MB.")] = 60,
) -> None:
    """Find the rooms in evidence, rank hotels for each, and write a report."""
    import roomtrace
    from roomtrace import Box, Query, Settings, custody
    from roomtrace.cli.report_output import show_leads
    from roomtrace.dataset.hotel_metadata import read_hotel_ids

    hotel_ids = (*(hotel or ()), *(read_hotel_ids(only_hotels, encoding) if only_hotels else ()))
    narrowing = parse_narrowing(chain, hotel_ids, near, within)
    query = Query(top, parse_numbers(region, Box, "--region", "120,80,400,300"), rank_all, narrowing)
    settings = Settings(
        index=str(index) if index else None,
        method=method,
        options=parse_method_options(set_),
        model=str(model) if model else None,
        masks=str(masks) if masks else None,
        together=together,
        query=query,
        known_hashes=tuple(map(str, known_hashes or ())),
    )
    with show_stages("Examining", "Grouping") as (progress, grouping_progress):
        report = roomtrace.match(
            expand_path_arguments(evidence or ()),
            out,
            settings,
            previous=previous,
            case=roomtrace.Case(case, examiner, organisation),
            key=key,
            jobs=jobs,
            scheduler=scheduler,
            time_limit=time_limit,
            progress=progress,
            grouping_progress=grouping_progress,
        )
    show_leads(report)
    print(f"Report: {out / 'report.json'}")
    print(f"Custody hash: {custody.read_custody_hash(out)}")
