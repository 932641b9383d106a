"""Project VIC JSON (VICS 1.3 and 2.0): the imported document with the leads added, or a new document.

Values that Roomtrace does not annotate stay `msgspec.Raw`, so they are written back byte for byte.
"""

import json
from collections import defaultdict
from typing import Any, BinaryIO

import msgspec

from roomtrace import Hashes, Item, RoomtraceError, Unreadable
from roomtrace.custody import Dossier
from roomtrace_plugins.exporters.vics.annotation import Annotation, Annotator, JsonObject
from roomtrace_plugins.exporters.vics.new_case import CONTEXT, NewCaseBuilder

CONTAINER_FORMAT = "vics"
VERSION_MARKERS = ("@odata.context", "odata.metadata")


def write_report(dossier: Dossier, output: BinaryIO) -> None:
    """Write one document: the cases of every imported document, then one new case for all other pictures."""
    annotator, new_case = Annotator(dossier), NewCaseBuilder(dossier)
    imported: dict[Hashes, Item] = {}
    annotations: dict[Hashes, dict[int, Annotation]] = defaultdict(lambda: defaultdict(Annotation))
    imported_files, other_items = set(), []
    for index, item in enumerate(dossier.report):
        if step := next((step for step in item.containers if step.format == CONTAINER_FORMAT), None):
            media_index = int(step.member.partition(".")[0])
            if item.hashes:  # The record of a missing file keeps what an earlier export added.
                imported_files.add((item.source, item.hashes))
                annotation = annotations[step.hashes][media_index]
                annotator.annotate_item(annotation, index, item, step is not item.containers[-1])
        elif item.format == CONTAINER_FORMAT and item.hashes:
            imported.setdefault(item.hashes, item)
        elif item.hashes and item.status in ("room", "not_a_room"):
            other_items.append((index, item))
    for index, item in other_items:
        if (item.source, item.hashes) not in imported_files:  # An export's directory lists each file a second time.
            annotator.annotate_item(new_case.add_item(item), index, item)

    roots: list[JsonObject] = []
    values: list[Any] = []
    for hashes, item in imported.items():
        try:
            roots.append(root := _read_document(dossier, item))
            values += _annotate_document(root, annotations[hashes])
        except (Unreadable, ValueError, KeyError) as error:
            raise RoomtraceError(f"format='vics' needs the imported document {item.path}: {error}.") from error
    if len({_get_dialect(root) for root in roots}) > 1:
        raise RoomtraceError(
            f"The imported documents {', '.join(item.path for item in imported.values())} differ in VICS version or "
            "layout, so one document cannot hold them. Run `match` on each separately."
        )
    if roots and _is_flat(roots[0]):  # The new records' own ids could collide with the imported ones.
        records = new_case.build_case()["Media"]
        values += ({name: value for name, value in record.items() if name != "MediaID"} for record in records)
    elif new_case.media_count or not roots:
        values.append(new_case.build_case())
    output.write(msgspec.json.encode({**(roots[0] if roots else CONTEXT), "value": values}) + b"\n")


def _read_document(dossier: Dossier, item: Item) -> JsonObject:
    with dossier.evidence.open_item(item) as content:
        data = content.read()
    return msgspec.json.decode(data.decode(json.detect_encoding(data)), type=dict[str, msgspec.Raw])


def _is_flat(root: JsonObject) -> bool:
    """Return whether `value` holds `Media` records directly, and not cases."""
    return any(bytes(root[marker]).endswith(b'#Media"') for marker in VERSION_MARKERS if marker in root)


def _get_dialect(root: JsonObject) -> tuple[bool, ...]:
    return _is_flat(root), *(marker in root for marker in VERSION_MARKERS)


def _annotate_document(root: JsonObject, annotations: dict[int, Annotation]) -> list[Any]:
    """Return `value` with `annotations`, whose keys count the `Media` records of all cases in document order."""
    if _is_flat(root):
        return _annotate_records(root["value"], annotations, 0)
    cases: list[JsonObject] = msgspec.json.decode(root["value"], type=list[dict[str, msgspec.Raw]])
    first_index = 0
    for case in cases:
        if bytes(case.get("Media", b"")).startswith(b"["):
            case["Media"] = _annotate_records(case["Media"], annotations, first_index)
            first_index += len(case["Media"])
    return cases


def _annotate_records(array: msgspec.Raw, annotations: dict[int, Annotation], first_index: int) -> list[Any]:
    records: list[Any] = msgspec.json.decode(array, type=list[msgspec.Raw])
    for index, record in enumerate(records):
        annotation = annotations.get(first_index + index)
        if annotation or (annotation is not None and b"Roomtrace" in bytes(record)):
            records[index] = annotation.apply_to(msgspec.json.decode(record, type=dict[str, msgspec.Raw]))
    return records
