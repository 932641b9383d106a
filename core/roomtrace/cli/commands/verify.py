"""`roomtrace verify`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import roomtrace
from roomtrace.cli.console import escape_control_characters, show_progress
from roomtrace.cli.options import JobsOption, expand_path_arguments
from roomtrace.errors import ExitCode


def register_commands(app: typer.Typer) -> None:
    app.command(
        "verify", epilog="Example: roomtrace verify case-17 --evidence E:/phone.ufdr --public-key lab.public.pem"
    )(run_verify)


def run_verify(
    directory: Annotated[Path, Argument(metavar="DIR", help="The output directory of `match` or `compare`.")],
    evidence: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Hash the evidence again, here. Repeat for more.")
    ] = None,
    rerun: Annotated[bool, Option("--rerun", help="Repeat the analysis and compare the findings.")] = False,
    expect: Annotated[
        str | None, Option(metavar="HASH", help="A custody hash noted earlier, which the log must hold.")
    ] = None,
    public_key: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The signer's key, as you got it from them.")
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="For --rerun: where the index now is.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="For --rerun: where the masks now are.")] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="For --rerun without an index: the model.")] = None,
    jobs: JobsOption = None,
) -> None:
    """Check a report, its exports and its custody log. Exits with 1, naming each fault, if anything was changed."""

    with show_progress("Checking") as progress:
        result = roomtrace.verify(
            directory,
            expect=expect,
            public_keys=public_key or (),
            evidence=expand_path_arguments(evidence or ()),
            rerun=rerun,
            index=index,
            masks=masks,
            model=model,
            jobs=jobs,
            progress=progress,
        )
    for line in (*result.notes, *(f"FAULT: {fault}" for fault in result.faults)):
        print(
            escape_control_characters(line).replace("\n", r"\n")
        )  # A name must not be able to fake a line of the result.
    if result.custody_hash:
        print(f"Custody hash: {result.custody_hash}")
    print("Verification passed." if result else f"Verification FAILED. Faults: {len(result.faults):,}.")
    raise typer.Exit(ExitCode.OK if result else ExitCode.VERIFICATION_FAILED)
