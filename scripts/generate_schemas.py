"""Regenerate the JSON Schemas in `schemas/` from the records: `python scripts/generate_schemas.py`.

The schemas of earlier format versions, such as `report-1.schema.json`, are frozen.
"""

import json
from pathlib import Path
from typing import Any

from roomtrace.index.manifest import Manifest
from roomtrace.records.comparison import ComparisonDocument
from roomtrace.records.items import Item
from roomtrace.records.provenance import SCHEMA_VERSION, ReportHeader
from roomtrace.records.schemas import build_schema

SCHEMA_DIRECTORY = Path(__file__).parent.parent / "schemas"


class Report(ReportHeader, frozen=True, kw_only=True):
    """The report that `roomtrace match` writes."""

    items: list[Item]


def build_schemas() -> dict[str, dict[str, Any]]:
    """Return the current schemas by name."""
    report_schema = build_schema(Report)
    report_schema["properties"]["schema_version"] = {"const": SCHEMA_VERSION}
    return {"report": report_schema, "manifest": build_schema(Manifest), "comparison": build_schema(ComparisonDocument)}


if __name__ == "__main__":
    for name, schema in build_schemas().items():
        text = json.dumps(schema, indent=2) + "\n"
        (SCHEMA_DIRECTORY / f"{name}.schema.json").write_text(text, encoding="utf-8", newline="\n")
