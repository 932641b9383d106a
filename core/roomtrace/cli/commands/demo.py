"""`roomtrace demo`."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import roomtrace
from roomtrace.cli.commands.compare import print_comparison
from roomtrace.cli.console import print_stderr, show_progress, show_table
from roomtrace.cli.options import JobsOption, ModelOption
from roomtrace.errors import RoomtraceError

if TYPE_CHECKING:
    from roomtrace import Item

MARKER_FILENAME = "SYNTHETIC.txt"
NOTICE = "The rooms are synthetic and the hotels fictitious. Real photographs are much harder."
CASE_NUMBER = "Demo (synthetic rooms)"
OUTPUT_NAMES = "gallery", "hotels.csv", "evidence", "visit", "index", "report", "comparison"


def register_commands(app: typer.Typer) -> None:
    app.command("demo", epilog="Example: roomtrace demo --out roomtrace-demo")(run_demo)


def run_demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A directory for its files.")] = Path("roomtrace-demo"),
    method: Annotated[
        str | None, typer.Option(metavar="NAME", help="The default one, or one that needs no model if that is missing.")
    ] = None,
    model: ModelOption = None,
    jobs: JobsOption = None,
) -> None:
    """Draw a gallery of synthetic hotels and a small case, examine it, and compare an exhibit with a visit."""
    from roomtrace.demo import dataset

    _prepare_directory(out)
    gallery, hotels, evidence, visit, index, report_directory, _ = (out / name for name in OUTPUT_NAMES)
    method = method or _select_method(model)
    print_stderr(f"Drawing {dataset.HOTEL_COUNT} hotels and a case of {len(dataset.EXHIBITS)} pictures in {out}")
    dataset.draw_gallery(gallery)
    dataset.write_hotel_list(hotels)
    dataset.draw_evidence(evidence)
    dataset.draw_visit(visit)
    with show_progress("Indexing") as progress:
        roomtrace.build_index(
            gallery, index, method=method, hotels=hotels, model=model, thumbnails=True, jobs=jobs, progress=progress
        )
    settings, case = roomtrace.Settings(index=str(index)), roomtrace.Case(CASE_NUMBER)
    with roomtrace.match([evidence], report_directory, settings, case=case, jobs=jobs) as report:
        items = {item.path: item for item in report}
    page = roomtrace.export(report_directory, "html", previews=True).path

    print(f"\n{NOTICE}\nThe {method} method on re-lit, re-framed and redacted views that the gallery lacks:\n")
    show_table(
        ("picture", "truth", "first hotel", "lead", "group"),
        ((exhibit.filename, exhibit.truth, *_format_result(items[exhibit.filename])) for exhibit in dataset.EXHIBITS),
    )
    print("\nA rank is a lead, not an identification. A hotel in brackets came first but does not stand out.")
    print(f"The report shows these pictures, which a real one does only on request:\n  {page.resolve()}\n")
    _compare_exhibit(evidence / dataset.COMPARED_EXHIBIT.filename, out, model, jobs)
    print("\nTry next:")
    # A virtual environment that is not activated, as under run.py, is not on PATH.
    program = sys.argv[0] if not shutil.which("roomtrace") and shutil.which(sys.argv[0]) else "roomtrace"
    for command in (
        ("review", report_directory),
        ("export", report_directory, "--format", "pdf"),
        ("verify", report_directory, "--rerun"),
        ("evaluate", "--index", index, "--damage", "phone"),
        ("match", evidence / dataset.EXHIBITS[0].filename, "--index", index, "--out", out / "another-report"),
    ):
        arguments = [program, *map(str, command)]
        print(f"  {subprocess.list2cmdline(arguments) if os.name == 'nt' else shlex.join(arguments)}")


def _prepare_directory(output_directory: Path) -> None:
    """Mark `output_directory` as the demo's, and delete an earlier demo's results. No other file is overwritten."""
    if output_directory.exists() and not output_directory.is_dir():
        raise RoomtraceError(f"out={output_directory} is a file; expected a directory.")
    marker_path = output_directory / MARKER_FILENAME
    # The marker lists what the demo that wrote it owns, which is less for an earlier version.
    owned = marker_path.read_text("utf-8").partition("replaces")[2] if marker_path.exists() else ""
    for name in OUTPUT_NAMES:
        if name not in owned and (path := output_directory / name).exists():
            raise RoomtraceError(f"{path} is not the demo's, and would be overwritten. Give --out a new directory.")
    output_directory.mkdir(parents=True, exist_ok=True)
    marker_path.write_text(f"{NOTICE}\n`roomtrace demo` replaces {', '.join(OUTPUT_NAMES)} here.\n", "utf-8")
    for name in "index", "report", "comparison":
        if (path := output_directory / name).exists():
            shutil.rmtree(path)


def _select_method(model: Path | None) -> str:
    """Return the default method or, if its model cannot be had, the first other one that gives leads."""
    from roomtrace.method_spec import DEFAULT_METHOD, MethodSpec

    try:
        return MethodSpec.resolve_method(DEFAULT_METHOD, {}, model, download=True).name
    except RoomtraceError as error:
        for name in () if model else roomtrace.get_methods():
            if name != DEFAULT_METHOD:
                calibration = MethodSpec.resolve_method(name, {}, None).create_method().calibration
                if calibration and calibration.possible is not None:
                    print_stderr(
                        f"{error}\nWithout the model, the demo runs the {name} method, which is less accurate."
                    )
                    return name
        raise


def _compare_exhibit(exhibit_path: Path, output_directory: Path, model: Path | None, jobs: int | None) -> None:
    visit, index, directory = (output_directory / name for name in ("visit", "index", "comparison"))
    try:
        report = roomtrace.compare(
            exhibit_path, visit, directory, index=index, model=model, case=roomtrace.Case(CASE_NUMBER), jobs=jobs
        )
    except RoomtraceError as error:
        print_stderr(f"The demo leaves out the comparison with a visit's photographs. {error}")
        return
    print(f"{exhibit_path.name} against photographs from a visit to its hotel, and one of another hotel:\n")
    print_comparison(report)
    print(f"The comparison chart:\n  {roomtrace.export(directory, 'html', previews=True).path.resolve()}")


def _format_result(item: Item) -> tuple[str, str, str]:
    if not item.candidates:
        return "set aside" if item.status == "not_a_room" else f"{item.status}: {item.reason}", "", ""
    first = item.candidates[0]
    name = f"the chain {item.lead_chain}" if item.lead_chain else first.name or first.hotel_id
    return f"({name})" if item.lead == "none" else name, item.lead, item.group or ""
