"""Checking `report.json` against the JSON Schema of its format version, and against its findings digest."""

import mmap
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jsonschema
import msgspec
from msgspec import Raw

from roomtrace.records.provenance import SCHEMA_VERSION
from roomtrace.report.digest import compute_findings_digest
from roomtrace.report.reader import REPORT_FILENAME, Report
from roomtrace.utils.files import load_schema
from roomtrace.verification.result import Verification

SAMPLE_SIZE = 20


def check_report_content(report: Report) -> Verification:
    """Raises `RoomtraceError` if an item cannot be decoded."""
    deque(report, maxlen=0)  # Decoding an item enforces the schema's constraints.
    with (report.directory / REPORT_FILENAME).open("rb") as file:
        fields = msgspec.json.decode(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), type=dict[str, Raw])
    faults = list(_iter_schema_faults(fields, report.head.schema_version))
    digest = compute_findings_digest(report.iter_as(dict[str, Any]), msgspec.json.decode(fields["groups"]))
    if digest != report.head.findings_digest:
        faults.append(f"The findings in {REPORT_FILENAME} do not have the digest that it states.")
    note = f"{REPORT_FILENAME} fits its schema and its findings digest. Items: {len(report):,}."
    return Verification(faults, [] if faults else [note])


def _iter_schema_faults(fields: dict[str, Raw], version: str) -> Iterator[str]:
    """jsonschema is too slow for all of a large report, so it gets the header and a sample of each long list."""
    names = fields.keys() & {"items", "groups", "updates"}
    lists = {name: msgspec.json.decode(fields[name], type=list[Raw]) for name in names}
    samples = {name: rows[:: len(rows) // SAMPLE_SIZE + 1] for name, rows in lists.items()}
    references = msgspec.json.decode(fields["references"], type=dict[str, Raw])
    document = {**fields, **samples, "references": dict(islice(references.items(), SAMPLE_SIZE))}
    schema = load_schema("report" if version == SCHEMA_VERSION else f"report-{version}")
    for error in jsonschema.Draft202012Validator(schema).iter_errors(
        msgspec.json.decode(msgspec.json.encode(document))
    ):
        yield f"{REPORT_FILENAME} does not fit its schema at {error.json_path}: {error.message:.200}."
