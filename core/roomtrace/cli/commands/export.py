"""`roomtrace export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from roomtrace.cli.console import print_stderr
from roomtrace.errors import ExitCode


def register_commands(app: typer.Typer) -> None:
    app.command("export", epilog="Example: roomtrace export case-17 --format pdf")(export_report)


def export_report(
    directory: Annotated[Path, Argument(metavar="DIR", help="The output directory of `match` or `compare`.")],
    format: Annotated[
        str, Option("--format", metavar="NAME", help="html, pdf, csv, kml, case, vics, or a plugin's.")
    ] = "html",
    confirmed_only: Annotated[
        bool, Option("--confirmed-only", help="Write the short document of what the examiner confirmed.")
    ] = False,
    previews: Annotated[
        bool, Option("--previews", help="Include evidence pictures, masks painted out. The file is then evidence too.")
    ] = False,
    label: Annotated[str | None, Option(metavar="WORD", help="Write report.WORD.<suffix>.")] = None,
    evidence: Annotated[
        list[Path] | None, Option(metavar="PATH", help="The current location of the evidence, or an Autopsy case.")
    ] = None,
    masks: Annotated[
        Path | None, Option(metavar="DIR", help="For --previews: the current location of the run's masks.")
    ] = None,
    index: Annotated[
        Path | None, Option(metavar="DIR", help="For --previews: the current location of the index.")
    ] = None,
    examiner: Annotated[str | None, Option(metavar="NAME", help="Who exports it, for the custody log.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Sign the custody log with this private key.")] = None,
) -> None:
    """Write a report as DIR/report.<html|pdf|csv|kml|jsonld|vics.json>, and enter it in the custody log."""
    from roomtrace import custody

    try:
        result = custody.export(
            directory,
            format,
            previews=previews,
            confirmed_only=confirmed_only,
            label=label,
            evidence=evidence or (),
            masks=masks,
            index=index,
            examiner=examiner,
            key=key,
        )
    except custody.CustodyLogError as error:
        print_stderr(f"Error: {error}")
        raise typer.Exit(ExitCode.VERIFICATION_FAILED) from None
    for caution in result.cautions:
        print_stderr(caution)
    print(f"Export: {result.path}")
    print(f"Custody hash, for your notes: {result.custody_hash}")
