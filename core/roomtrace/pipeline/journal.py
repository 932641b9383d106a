"""The checkpoint of a run's results. It holds findings and the examiner's masks, never pixels or codes."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec

from roomtrace.records.evidence import Entry
from roomtrace.records.findings import Finding
from roomtrace.records.items import FileOccurrence, get_file_address
from roomtrace.utils.checkpoint_store import CheckpointStore

SCHEMA = """
    CREATE TABLE IF NOT EXISTS findings (key TEXT PRIMARY KEY, status TEXT, suffixes TEXT, finding BLOB);
    CREATE TABLE IF NOT EXISTS items (source INT, path TEXT, address BLOB, key TEXT, occurrence BLOB,
        PRIMARY KEY (source, path, address)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS masks (sha256 TEXT PRIMARY KEY, png BLOB);
    CREATE TABLE IF NOT EXISTS read_faults (address BLOB PRIMARY KEY);
"""


class FindingStatus(NamedTuple):
    status: str
    suffixes: Sequence[str]  # The usual file name suffixes of its format.


class JournalItem(NamedTuple):
    key: str  # Of its finding.
    occurrence: FileOccurrence


def build_finding_key(sha256: str, mask_sha256: str | None) -> str:
    """Return the key under which identical files with identical masks share a finding. It begins with `sha256`."""
    return sha256 + (mask_sha256 or "")


class Journal:
    """The tables of `SCHEMA` in `store`. Thread-safe.

    Unless `keep_items` is set, a resumed run drops its items, so that the evidence is hashed again, and its failures,
    which whatever stopped the run may have caused.
    """

    def __init__(self, store: CheckpointStore, keep_items: bool) -> None:
        self._store = store
        self._finding_decoder = msgspec.msgpack.Decoder(Finding)
        self._occurrence_decoder = msgspec.msgpack.Decoder(FileOccurrence)
        self._earlier_read_faults = {address for (address,) in store.execute_query("SELECT address FROM read_faults")}
        if not keep_items:
            store.execute_query("DELETE FROM items")
            store.execute_query("DELETE FROM findings WHERE status = 'failed'")

    def find_status(self, key: str) -> FindingStatus | None:
        rows = self._store.execute_query("SELECT status, suffixes FROM findings WHERE key = ?", key)
        return FindingStatus(rows[0][0], rows[0][1].split()) if rows else None

    def get_finding(self, key: str) -> Finding:
        [(data,)] = self._store.execute_query("SELECT finding FROM findings WHERE key = ?", key)
        return self._finding_decoder.decode(data)

    def get_room_keys(self) -> set[str]:
        """Return the finding keys of the items that show a room."""
        rows = self._store.execute_query("SELECT key FROM items JOIN findings USING (key) WHERE status = 'room'")
        return {key for (key,) in rows}

    def add_finding(self, finding: Finding, key: str | None = None, suffixes: Sequence[str] = ()) -> str:
        """Store `finding` under `key`, or else under its own digest, and return the key."""
        data = msgspec.msgpack.encode(finding)
        key = key or "finding " + hashlib.sha256(data).hexdigest()
        row = key, finding.status, " ".join(suffixes), data
        self._store.execute_query("INSERT OR REPLACE INTO findings VALUES (?, ?, ?, ?)", *row)
        return key

    def add_item(self, item: JournalItem) -> None:
        file = item.occurrence
        address = msgspec.json.encode([file.origin.host_id, *(step.member for step in file.containers)])
        row = file.source, file.path, address, item.key, msgspec.msgpack.encode(file)
        self._store.execute_query("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?)", *row)

    def iter_items(self) -> Iterator[JournalItem]:
        """Yield the items in order of source and path. Call it only while no other thread adds any."""
        rows = self._store.stream_rows("SELECT key, occurrence FROM items ORDER BY source, path, address")
        return (JournalItem(key, self._occurrence_decoder.decode(data)) for key, data in rows)

    def add_mask(self, png: bytes) -> str:
        """Store the mask `png`, and return its SHA-256."""
        sha256 = hashlib.sha256(png).hexdigest()
        self._store.execute_query("INSERT OR IGNORE INTO masks VALUES (?, ?)", sha256, png)
        return sha256

    def iter_masks(self, hashes: Collection[str | None]) -> Iterator[tuple[str, bytes]]:
        """Yield the SHA-256 and PNG of each stored mask that is in `hashes`."""
        rows = self._store.stream_rows("SELECT sha256, png FROM masks ORDER BY sha256")
        return ((sha256, png) for sha256, png in rows if sha256 in hashes)

    def record_read_fault(self, entry: Entry) -> bool:
        """Record that reading `entry` failed. Return whether it also failed in an earlier attempt of the run."""
        address = msgspec.json.encode(get_file_address(entry))
        self._store.execute_query("INSERT OR IGNORE INTO read_faults VALUES (?)", address)
        return address in self._earlier_read_faults
