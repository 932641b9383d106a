"""The findings digest: equal for two runs on the same bytes, whatever their times, paths and order.

It is defined on the fields that a report stores, in their stored order, and not on today's records. A report of any
version therefore keeps its digest when the records gain fields.
"""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
from msgspec.structs import asdict

from roomtrace.records.items import FileOccurrence, Item

OCCURRENCE_FIELDS = frozenset(FileOccurrence.__struct_fields__)


class FindingsDigest:
    def __init__(self) -> None:
        self._item_digests: list[bytes] = []

    def add_item(self, item: Item | Mapping[str, Any]) -> None:
        """Add `item`, which is a record that is about to be stored, or decoded JSON."""
        fields = asdict(item) if isinstance(item, Item) else item
        finding = [value for name, value in fields.items() if name not in OCCURRENCE_FIELDS]
        encoded = msgspec.json.encode([fields.get("hashes"), fields.get("group"), finding])
        self._item_digests.append(hashlib.sha256(encoded).digest())

    def compute_hexdigest(self, groups: Iterable[object]) -> str:
        """Return the SHA-256 of the items so far and of `groups`, which are records or decoded JSON."""
        return hashlib.sha256(b"".join(sorted(self._item_digests)) + msgspec.json.encode(list(groups))).hexdigest()


def compute_findings_digest(items: Iterable[Item | Mapping[str, Any]], groups: Iterable[object]) -> str:
    """Return the digest of a report's `items` and `groups`."""
    digest = FindingsDigest()
    for item in items:
        digest.add_item(item)
    return digest.compute_hexdigest(groups)
