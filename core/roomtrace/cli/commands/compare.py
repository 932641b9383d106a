"""`roomtrace compare`."""

from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from roomtrace.cli.console import show_progress, show_table
from roomtrace.cli.options import JobsOption, SchedulerOption, expand_path_arguments

if TYPE_CHECKING:
    from roomtrace import ComparedPair, ComparisonReport

MAX_ROWS_PER_PICTURE = 5
MAX_ROWS = 100


def register_commands(app: typer.Typer) -> None:
    app.command(epilog="Example: roomtrace compare IMG_0412.jpg --reference visit --out comparison-17")(compare)


def compare(
    questioned: Annotated[
        list[Path], Argument(metavar="QUESTIONED...", help="Evidence: files, directories, archives.")
    ],
    reference: Annotated[
        list[Path], Option(metavar="PATH", help="Photographs of a known room, as from a visit. Repeat for more.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new directory for the comparison.")],
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="PNGs that mirror the questioned files, white where to ignore.")
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="Use this index's model. It is not searched.")] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="Or a directory that holds the model.")] = None,
    case: Annotated[str | None, Option(metavar="NUMBER", help="The case number.")] = None,
    examiner: Annotated[str | None, Option(metavar="NAME", help="Who runs this.")] = None,
    organisation: Annotated[str | None, Option(metavar="NAME", help="The lab or agency.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Sign the custody log with this private key.")] = None,
    jobs: JobsOption = None,
    scheduler: SchedulerOption = None,
    time_limit: Annotated[float, Option(min=1, metavar="SECONDS", help="For one file, plus 1 for every 2 MB.")] = 60,
) -> None:
    """Compare evidence with reference photographs point by point, and record which pairs are consistent."""
    import roomtrace
    from roomtrace import custody
    from roomtrace.report.comparison_reader import COMPARISON_FILENAME

    with show_progress("Comparing") as progress:
        report = roomtrace.compare(
            expand_path_arguments(questioned),
            expand_path_arguments(reference),
            out,
            masks=masks,
            index=index,
            model=model,
            case=roomtrace.Case(case, examiner, organisation),
            key=key,
            jobs=jobs,
            scheduler=scheduler,
            time_limit=time_limit,
            progress=progress,
        )
    print_comparison(report)
    print(f"Comparison: {out / COMPARISON_FILENAME}")
    print(f"Custody hash: {custody.read_custody_hash(out)}")


def print_comparison(report: ComparisonReport) -> None:
    """Print the best pairs of each questioned picture, what the results mean, and the look-alike rate."""
    from roomtrace import RESULT_MEANINGS

    groups = [list(pairs) for _, pairs in groupby(report.pairs, key=lambda pair: pair.questioned_index)]
    groups.sort(key=lambda pairs: pairs[0].result == "inconclusive")
    shown = [pair for pairs in groups for pair in pairs[:MAX_ROWS_PER_PICTURE] if pair is pairs[0] or pair.score >= 0][
        :MAX_ROWS
    ]
    show_table(("questioned", "reference", "result", "score", "points"), (_format_row(report, pair) for pair in shown))
    print(f"\nPairs compared: {len(report.pairs):,}. The table has the best {len(shown):,}.")
    for result, meaning in RESULT_MEANINGS.items():
        if any(pair.result == result for pair in shown):
            print(f"{result}: {meaning}")
    print(*report.head.cautions, report.head.matcher.lookalike_note, report.head.notice, sep="\n")


def _format_row(report: ComparisonReport, pair: ComparedPair) -> tuple[object, ...]:
    result = ", ".join([pair.result, *["mirrored"] * pair.mirrored, *["symmetric"] * pair.symmetric])
    time = "" if pair.questioned_time is None else f" at {pair.questioned_time:g} s"
    questioned, reference = (
        item.path if index is None else f"{item.path}, segment {index + 1} of {len(item.segments)}"
        for item, index in zip(report.get_items(pair), report.find_segments(pair), strict=True)
    )
    return questioned + time, reference, result, f"{pair.score:.1f}", len(pair.correspondences)
