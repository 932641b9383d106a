"""The worker's messages, one JSON object a line. `python -m` on this module prints `schemas/worker.schema.json`."""

import json
from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from roomtrace import Candidate, Case, Group, Item, Origin, Record, Settings, Summary

PROTOCOL_VERSION: Literal[1] = 1
MAX_LINE_BYTES = 64 * 2**20


class Start(Record, frozen=True, tag="start"):
    """Open a job, or resume the unfinished job in `out`. The response is `ready`."""

    protocol: Literal[1]
    out: str  # The report directory.
    source: str  # The evidence, as the host names it.
    settings: Settings = Settings()
    case: Case = Case()
    jobs: Annotated[int, msgspec.Meta(ge=1)] | None = None
    resume: bool = False  # Has no effect: the items of an unfinished job are always kept.


class Piece(Record, frozen=True, tag="piece"):
    """The next bytes of a file that is too large for one line."""

    id: str
    data: bytes


class File(Record, frozen=True, tag="file"):
    """Examine a file: its pieces, if any, then `data`. The response is one `item`, in no fixed order."""

    id: str  # Chosen by the host, and unique in the job.
    path: str
    data: bytes = b""
    size: Annotated[int, msgspec.Meta(ge=0)] | None = None  # The byte count that the host expected to read.
    origin: Origin = Origin()
    failure: str | None = None  # List the file as failed, for this reason, without examining it.


class Finish(Record, frozen=True, tag="finish"):
    """Wait for every file and write the report. The responses are each `grouped`, then `finished`."""

    cut_short: bool = False  # Do not wait.
    not_searched: tuple[str, ...] = ()  # Sentences for the report about what the host did not send.
    cautions: tuple[str, ...] = ()  # Sentences for the report's first page.


class Export(Record, frozen=True, tag="export"):
    """Export a finished report. It needs no job. The response is `exported`."""

    report: str
    format: str
    evidence: tuple[str, ...] = ()  # Where the evidence is, for comparison charts.
    confirmed_only: bool = False  # Write the short document, as report.confirmed.<suffix>.


class Review(Record, frozen=True, tag="review"):
    """Serve a finished report's review page until the worker exits, and open it in the browser.

    It needs no job. The response is `reviewing`. A second request for the same report only opens the page again.
    """

    report: str
    evidence: tuple[str, ...] = ()
    examiner: str | None = None


class Decisions(Record, frozen=True, tag="decisions"):
    """List the examiner's decisions on a finished report. It needs no job. The response is `decided`."""

    report: str
    since: str | None = None  # A custody hash. If the log still ends there, the list is null.


class Ready(Record, frozen=True, tag="ready"):
    """The job is open."""

    protocol: Literal[1]
    method: str
    index: str | None  # The index's digest.
    window: int  # With this many files pending, the worker reads no further file.
    signature: str  # A regular expression for the start of a picture or a video, decoded as Latin-1.


class Examined(Record, frozen=True, tag="item"):
    """One file's item, as the report will hold it but for its group. It is already saved."""

    id: str
    item: Item


class Grouped(Record, frozen=True, tag="grouped"):
    """A group of the report, and the ids of its files."""

    group: Group
    ids: tuple[str, ...]


class Finished(Record, frozen=True, tag="finished"):
    """The report is written, and entered in its custody log."""

    report: str
    summary: Summary
    custody_hash: str


class Exported(Record, frozen=True, tag="exported"):
    """The export is written, and entered in the custody log."""

    path: str


class Reviewing(Record, frozen=True, tag="reviewing"):
    """The review server is listening, and the browser was started."""


class DecisionNote(Record, frozen=True):
    """Text that an examiner wrote with a decision, or added to it."""

    examiner: str | None
    text: str


class FileDecision(Record, frozen=True):
    """A standing confirmation or rejection, and the files that it applies to."""

    ids: tuple[str, ...]
    verdict: Literal["confirmed", "rejected"]
    candidate: Candidate | None  # Null if the decision names no hotel.
    segment: int | None  # An index into the item's segments.
    group: str | None  # Set if the decision is on this group.
    examiner: str | None
    time: datetime
    notes: tuple[DecisionNote, ...]
    entries: tuple[int, ...]  # The custody log's entries for the decision and then its notes.


class Decided(Record, frozen=True, tag="decided"):
    """The standing decisions of a report, oldest first."""

    custody_hash: str
    decisions: tuple[FileDecision, ...] | None


class Alive(Record, frozen=True, tag="alive"):
    """The heartbeat, sent every second, so that a host can tell a busy worker from a hung one."""


class Error(Record, frozen=True, tag="error"):
    """The worker cannot continue, and exits. A restart will not help until the cause is corrected."""

    message: str


Request = Start | Piece | File | Finish | Export | Review | Decisions
Response = Ready | Examined | Grouped | Finished | Exported | Reviewing | Decided | Alive | Error


def build_schema() -> dict[str, Any]:
    (request, response), definitions = msgspec.json.schema_components([Request, Response])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"One line of Roomtrace's worker protocol, version {PROTOCOL_VERSION}",
        "anyOf": [{"$ref": "#/$defs/request"}, {"$ref": "#/$defs/answer"}],
        "$defs": {"request": request, "answer": response, **definitions},
    }


if __name__ == "__main__":
    print(json.dumps(build_schema(), indent=1))
