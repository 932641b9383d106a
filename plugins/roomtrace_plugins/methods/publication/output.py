"""The tables, palette files and plots of the publication's protocol."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from PIL import Image

from roomtrace import Swatch, decode_frame, escape_surrogates, open_path
from roomtrace.evaluation import (
    ProtocolResult,
    compute_top_k,
    compute_top_k_curve,
    find_rank_for_recall,
    plot_top_k_curves,
    write_csv,
    write_json,
)
from roomtrace_plugins.methods.publication import plots
from roomtrace_plugins.methods.publication.protocol import PALETTE_SIZES, DescribedPhotograph, HotelSample, ProtocolRun

CUTOFFS = (1, 5, 10, 20, 30, 50, 70, 90)
PLOTTED_PALETTE_SIZE = 10
STRIP_COUNT = 4


def write_results(
    runs_by_set: Mapping[str, Sequence[ProtocolRun]], gallery: Path, output_directory: Path
) -> list[ProtocolResult]:
    """Write every output into `output_directory`, and return the content of `publication.json`."""
    results = [_summarize_runs(name, runs, size) for name, runs in runs_by_set.items() for size in PALETTE_SIZES]
    write_json(output_directory / "publication.json", results)
    for name, runs in runs_by_set.items():
        _write_top_k(output_directory, name, runs)
    _write_palettes(
        output_directory, [sample for runs in runs_by_set.values() for run in runs for sample in run.samples]
    )
    _plot_examples(output_directory, gallery, next(iter(runs_by_set.values()))[0])
    return results


def _summarize_runs(name: str, runs: Sequence[ProtocolRun], palette_size: int) -> ProtocolResult:
    ranks, hotel_count = _collect_ranks(runs, palette_size), len(runs[0].samples)
    hotel_ids = [sample.hotel_id for run in runs for sample in run.samples]
    rates = {cutoff: compute_top_k(ranks, hotel_ids, cutoff) for cutoff in CUTOFFS if cutoff < hotel_count}
    return ProtocolResult(name, palette_size, hotel_count, rates, find_rank_for_recall(ranks))


def _write_top_k(output_directory: Path, name: str, runs: Sequence[ProtocolRun]) -> None:
    hotel_count = len(runs[0].samples)
    mean_curves = {
        plots.format_palette_size(size): compute_top_k_curve(_collect_ranks(runs, size), hotel_count)
        for size in PALETTE_SIZES
    }
    run_curves = {
        f"{plots.format_palette_size(size)} run {number}": compute_top_k_curve(run.ranks[size], hotel_count)
        for size in PALETTE_SIZES
        for number, run in enumerate(runs, 1)
    }
    curves = mean_curves | run_curves
    columns: Mapping[str, Iterable[float]] = {heading: curve.round(4) for heading, curve in curves.items()}
    rows = zip(range(1, hotel_count + 1), *columns.values(), strict=True)
    write_csv(output_directory / f"top-k-{name}.csv", [("hotel top-K", *columns), *rows])
    plot_top_k_curves(output_directory / f"top-k-{name}.png", mean_curves, hotel_count)


def _write_palettes(output_directory: Path, samples: Sequence[HotelSample]) -> None:
    photographs = {
        photograph.path: (sample.hotel_id, photograph)
        for sample in samples
        for photograph in (sample.query, *sample.pool)
    }
    for size in PALETTE_SIZES:
        rows = (
            (escape_surrogates(hotel_id), escape_surrogates(path), *swatch.rgb, swatch.share)
            for path, (hotel_id, photograph) in sorted(photographs.items())
            for swatch in photograph.descriptions[size].palette
        )
        header = "hotel_id", "path", "red", "green", "blue", "share"
        write_csv(output_directory / f"palettes-{size}.csv", [header, *rows])


def _plot_examples(output_directory: Path, gallery: Path, run: ProtocolRun) -> None:
    """Plot pictures and colours from the first queries of `run`, whatever their ranks."""
    strips = [
        (
            _load_image(gallery / sample.query.path),
            {size: _pool_swatches([sample.query], size) for size in PALETTE_SIZES},
        )
        for sample in run.samples[:STRIP_COUNT]
    ]
    plots.plot_palette_strips(output_directory / "palette-strips.png", strips)
    pooled = [photograph for sample in run.samples for photograph in sample.pool]
    plots.plot_red_green(
        output_directory / "red-green.png", {size: _pool_swatches(pooled, size) for size in PALETTE_SIZES}
    )
    size, sample = PLOTTED_PALETTE_SIZE, run.samples[0]
    rank, first_index = run.ranks[size][0], run.first_indices[size][0]
    pools = {
        f"Its own hotel, ranked {rank}": _pool_swatches(sample.pool, size),
        "The hotel ranked 1" if first_index else "Another hotel": _pool_swatches(
            run.samples[first_index or 1].pool, size
        ),
    }
    plots.plot_query_and_hotels(output_directory / "query-and-hotel.png", _pool_swatches([sample.query], size), pools)


def _load_image(path: Path) -> Image.Image:
    with open_path(path) as content:
        return decode_frame(content, 224, None).image


def _collect_ranks(runs: Sequence[ProtocolRun], palette_size: int) -> list[int]:
    return [rank for run in runs for rank in run.ranks[palette_size]]


def _pool_swatches(photographs: Sequence[DescribedPhotograph], palette_size: int) -> list[Swatch]:
    return [swatch for photograph in photographs for swatch in photograph.descriptions[palette_size].palette]
