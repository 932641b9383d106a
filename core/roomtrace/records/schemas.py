"""Conversion of record types to strict JSON Schemas."""

from typing import Any

import msgspec

DIALECT = "https://json-schema.org/draft/2020-12/schema"


def build_schema(record_type: type) -> dict[str, Any]:
    """Return a strict schema: Roomtrace writes every field, so every field is required and no other is allowed."""
    definitions: dict[str, Any] = msgspec.json.schema(record_type)["$defs"]
    for definition in definitions.values():
        if "properties" in definition:
            definition["required"] = list(definition["properties"])
            for field in definition["properties"].values():
                field.pop("default", None)
    if "Item" in definitions:
        definitions["Item"] |= {
            "if": {"properties": {"status": {"const": "room"}}},
            "else": {"properties": {"reason": {"type": "string", "minLength": 1}}},
        }
    return {"$schema": DIALECT, **definitions.pop(record_type.__name__), "$defs": definitions}
