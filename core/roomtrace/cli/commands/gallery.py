"""`roomtrace gallery download`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from roomtrace.cli.console import print_stderr, show_progress
from roomtrace.cli.options import EncodingOption, parse_narrowing

EXAMPLE = "Example: roomtrace gallery download dataset.tar.gz --out gallery --near 41.88,-87.63 --within 30"


def register_commands(app: typer.Typer) -> None:
    group = typer.Typer(help="Get a gallery of reference photographs.", epilog=EXAMPLE, no_args_is_help=True)
    group.command("download", epilog=EXAMPLE)(download_photographs)
    app.add_typer(group, name="gallery")


def download_photographs(
    links: Annotated[
        Path,
        Argument(
            metavar="LIST", help="Hotels-50K's dataset.tar.gz, or rows of image_id,hotel_id,image_url,image_source."
        ),
    ],
    gallery: Annotated[Path, Option("--out", metavar="DIR", help="The gallery's directory.")],
    hotels: Annotated[
        Path | None,
        Option(metavar="CSV", help="Each hotel's chain and position. The hotel_info.csv with the list by default."),
    ] = None,
    encoding: EncodingOption = None,
    near: Annotated[str | None, Option(metavar="LAT,LON", help="Download only hotels near this position.")] = None,
    within: Annotated[
        float | None, Option(min=0.001, metavar="KM", help="The distance for --near. 50 by default.")
    ] = None,
    chains: Annotated[
        list[str] | None, Option("--chain", metavar="NAME", help="Download only this chain. Repeat for more.")
    ] = None,
    jobs: Annotated[int, Option(min=1, max=64, metavar="N", help="Concurrent connections.")] = 6,
    timeout: Annotated[float, Option(min=0.1, max=3600, metavar="SECONDS", help="To connect, and for each read.")] = 20,
    retries: Annotated[int, Option(min=0, max=10, metavar="N", help="Retries after a transient failure.")] = 2,
    max_mb: Annotated[int, Option(min=1, metavar="MB", help="The largest download.")] = 30,
    full_size: Annotated[bool, Option("--full-size", help="Do not reduce pictures to 640 pixels.")] = False,
    retry_dead: Annotated[bool, Option("--retry-dead", help="Also request links that were dead before.")] = False,
) -> None:
    """Download the photographs that a list in Hotels-50K's layout links to. Repeat the command to resume."""
    from roomtrace.dataset.download import DEFAULT_MAX_SIDE, FAILURE_LOG_FILENAME, download_gallery
    from roomtrace.dataset.http_client import DownloadLimits

    narrowing = parse_narrowing(chains, (), near, within)
    print_stderr(f"This uses the network: it downloads the links in {links}.")
    with show_progress("Downloading") as progress:
        outcomes, hotels_path = download_gallery(
            links,
            gallery,
            DownloadLimits(jobs, timeout, retries, max_mb * 1_000_000),
            hotels=hotels,
            encoding=encoding,
            narrowing=narrowing,
            max_side=None if full_size else DEFAULT_MAX_SIDE,
            retry_dead=retry_dead,
            progress=progress,
        )
    print(
        f"Fetched {outcomes['fetched']:,}, already there {outcomes['present']:,}, "
        f"dead {outcomes['dead']:,}, unavailable for now {outcomes['unavailable']:,}."
    )
    if outcomes["placeholder"]:
        print(f"Skipped {outcomes['placeholder']:,} links to placeholders that 100 or more hotels share.")
    if outcomes["dead"] or outcomes["unavailable"]:
        print_stderr(
            f"{gallery / FAILURE_LOG_FILENAME} lists the failures. Repeating the command retries the unavailable links."
        )
    if hotels_path and (outcomes["fetched"] or outcomes["present"]):
        print_stderr(f'Next: roomtrace index build "{gallery}" --index hotels-index --hotels "{hotels_path}"')
