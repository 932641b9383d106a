"""`roomtrace evaluate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from roomtrace.cli.console import show_progress, show_table
from roomtrace.cli.options import (
    EncodingOption,
    HotelsOption,
    JobsOption,
    LayoutOption,
    MethodOption,
    ModelOption,
    SetOption,
    parse_method_options,
)
from roomtrace.errors import RoomtraceError

if TYPE_CHECKING:
    from roomtrace.evaluation import Evaluation, Metrics, ProtocolResult

LEAD_ROW_LABELS = {
    "right": "queries with a right {} lead",
    "wrong": "queries with a wrong {} lead",
    "precision": "{} leads that are right",
    "false": "false {} leads, hotel left out",
}


def register_commands(app: typer.Typer) -> None:
    app.command(epilog="Example: roomtrace evaluate gallery --queries held-out --out figures")(evaluate)


def evaluate(
    gallery: Annotated[
        Path | None, Argument(metavar="[GALLERY]", help="A directory for each hotel, or the Hotels-50K tree.")
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="The gallery's index, instead of building one.")] = None,
    queries: Annotated[Path | None, Option(metavar="DIR", help="Held-out pictures, laid out as a gallery.")] = None,
    truth: Annotated[
        Path | None, Option(metavar="CSV", help="Or their hotels, in the columns query and hotel_id.")
    ] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="PNGs that mirror the queries, white where to ignore.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new directory for tables and plots.")] = None,
    sample: Annotated[
        int | None, Option(min=1, metavar="N", help="The maximum number of queries. 2,000 for leave-one-out.")
    ] = None,
    damage: Annotated[str | None, Option(metavar="KIND", help="Simulate damage to each query, such as phone.")] = None,
    rank_all: Annotated[bool, Option("--rank-all", help="Also rank what is not taken for a room.")] = False,
    compare_cleaning: Annotated[
        bool, Option("--compare-cleaning", help="Index with and without the room filter.")
    ] = False,
    hotels_50k: Annotated[bool, Option("--hotels-50k", help="Also write the CSV for Hotels-50K's scorer.")] = False,
    publication: Annotated[bool, Option("--publication", help="Run a published method's protocol instead.")] = False,
    method: MethodOption = None,
    set_: SetOption = None,
    model: ModelOption = None,
    hotels: HotelsOption = None,
    encoding: EncodingOption = None,
    layout: LayoutOption = None,
    jobs: JobsOption = None,
) -> None:
    """Measure a method on a labelled gallery, by held-out queries or else by leave-one-out."""
    from roomtrace import Query, Settings, evaluation

    options = parse_method_options(set_)
    if publication:
        other_arguments = index, queries, truth, masks, sample, damage, hotels_50k, compare_cleaning, model, hotels
        if not gallery or not out or any(other_arguments):
            raise RoomtraceError("--publication takes a GALLERY and --out DIR, and no index, queries or damage.")
        results = evaluation.reproduce_publication(
            gallery, out, method=method, options=options, layout=layout, jobs=jobs, stages=show_progress
        )
        _print_protocol(results)
    else:
        index_path, model_path, masks_path = (str(path) if path else None for path in (index, model, masks))
        settings = Settings(index_path, None, method, options, model_path, masks_path, query=Query(rank_all=rank_all))
        plan = evaluation.Plan(
            gallery, settings, hotels, queries, truth, sample, damage, compare_cleaning, hotels_50k, encoding, layout
        )
        _print_evaluation(evaluation.evaluate(plan, out, jobs=jobs, stages=show_progress))
    if out:
        print(f"Tables and plots: {out}")


def print_metrics(columns: Mapping[str, Metrics]) -> None:
    """Print a table with one column for each of `columns`, which are keyed by heading."""
    formatted = [_format_metrics(metrics) for metrics in columns.values()]
    names = dict.fromkeys(name for column in formatted for name in column)
    show_table(("", *columns), ((name, *(column.get(name) or "-" for column in formatted)) for name in names))
    print("\nIn brackets: 95% confidence intervals.")


def _format_metrics(metrics: Metrics) -> dict[str, object]:
    recall_rank, map_rate = metrics.hotels_for_95_recall, metrics.map_at_5
    return {
        "hotels, photographs": f"{metrics.hotels:,}, {metrics.photographs:,}",
        "queries": f"{metrics.queries:,}",
        "of those, not ranked (misses)": f"{metrics.not_ranked:,}",
        "more, whose hotel is absent": f"{metrics.absent_queries:,}",
        **{f"hotel top-{cutoff}": rate for cutoff, rate in metrics.hotel_top_k.items()},
        "MAP@5": map_rate and f"{map_rate.value:.3f} ({map_rate.low:.3f} to {map_rate.high:.3f})",
        "hotels to read for 95% recall": f"{recall_rank:,} ({metrics.share_for_95_recall:.1%})"
        if recall_rank
        else "not reached",
        **{f"picture top-{cutoff} (Hotels-50K)": rate for cutoff, rate in metrics.picture_top_k.items()},
        **{
            name.format(lead): getattr(rates, field)
            for lead, rates in metrics.leads.items()
            for field, name in LEAD_ROW_LABELS.items()
        },
    }


def _print_evaluation(result: Evaluation) -> None:
    first = next(iter(result.galleries.values()))
    damage = f", with simulated damage ({result.damage})" if result.damage else ""
    print(f"The {first.method} method, by {result.protocol}{damage}.\n")
    print_metrics(result.galleries)
    if not first.leads:
        print("The method is not calibrated, so it gives no leads.")
    print("The figures hold for pictures like these queries. Evidence is usually harder than a gallery's photographs.")


def _print_protocol(results: Sequence[ProtocolResult]) -> None:
    cutoffs = list(results[0].hotel_top_k)
    rows = []
    for result in results:
        rates = map(result.hotel_top_k.get, cutoffs)
        percentages = (f"{100 * rate.value:.1f}" if rate else "-" for rate in rates)
        rows.append((result.set, result.hotels, result.colours, *percentages, result.hotels_for_95_recall))
    print("Hotel top-K in percent, over three runs.\n")
    show_table(("set", "hotels", "colours", *(f"K={cutoff}" for cutoff in cutoffs), "K for 95%"), rows)
    print("\nThe publication used Hotels-50K. Figures from other data cannot be compared with its own.")
