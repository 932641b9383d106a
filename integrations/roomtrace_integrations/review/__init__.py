"""The review page, in which an examiner checks leads visually: `roomtrace review`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from roomtrace import RoomtraceError, hookimpl, print_stderr

if TYPE_CHECKING:
    from roomtrace_integrations.review.server import ReviewServer


@hookimpl
def roomtrace_commands(app: typer.Typer) -> None:
    epilog = "Example: roomtrace review case-17 --evidence E:/phone.ufdr --examiner 'A. Name'"
    app.command("review", epilog=epilog)(run_review)


def run_review(
    directory: Annotated[Path, Argument(metavar="DIR", help="The directory that `match --out` wrote.")],
    evidence: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Where the evidence now is, or an Autopsy case directory. Repeat for more."),
    ] = None,
    index: Annotated[Path | None, Option(metavar="DIR", help="Where the index now is, or another to search.")] = None,
    gallery: Annotated[Path | None, Option(metavar="DIR", help="Where the gallery's photographs now are.")] = None,
    visit: Annotated[
        Path | None, Option(metavar="DIR", help="Photographs from a visit, to compare with. The page can open others.")
    ] = None,
    examiner: Annotated[str | None, Option(metavar="NAME", help="Who reviews. The page asks if it is unknown.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Sign the custody log with this private key.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1. 0 takes a free one.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """Check leads in a browser, search again, compare pictures, and record decisions in the custody log."""
    server = _create_server(directory, evidence or (), examiner, key, index, gallery, visit, port)
    for caution in server.service.cautions:
        print_stderr(caution)
    print_stderr("Open this address, and keep it to yourself. Ctrl-C stops the server; every step is saved at once.")
    print(server.url, flush=True)
    if not no_browser:
        server.open_browser()
    server.serve_forever()
    print_stderr(f"Custody hash, for your notes: {server.service.store.read_custody().latest_hash}")


def start_review(directory: Path, evidence: Sequence[Path] = (), examiner: str | None = None) -> ReviewServer:
    """Serve the review page of the report in `directory` on a daemon thread, for a host application.

    Returns once the server listens; `open_browser()` then opens the page. Raises `RoomtraceError`.
    """
    server = _create_server(directory, evidence, examiner)
    server.start_thread()
    return server


def _create_server(
    directory: Path,
    evidence: Sequence[Path],
    examiner: str | None,
    key: Path | None = None,
    index: Path | None = None,
    gallery: Path | None = None,
    visit: Path | None = None,
    port: int = 0,
) -> ReviewServer:
    if not (find_spec("starlette") and find_spec("uvicorn")):
        raise RoomtraceError('The review page needs an extra. Install it with: pip install "roomtrace[review]"')
    from roomtrace import Case, custody
    from roomtrace_integrations.review.review_store import ReviewStore

    # The store hashes the report on a thread while the slow imports run.
    store = ReviewStore(directory, custody.load_user_config(Case(examiner=examiner), key))
    from roomtrace_integrations.review.server import ReviewServer
    from roomtrace_integrations.review.service import ReviewService

    return ReviewServer(ReviewService(store, evidence, index, gallery, visit), port)
