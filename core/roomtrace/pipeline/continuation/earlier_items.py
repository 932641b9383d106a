"""The items of the previous report, indexed for a new run: what is reused, what is examined again, what is gone."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from roomtrace.ingest.local_files import read_file_stamp
from roomtrace.ingest.reader import locate_entry
from roomtrace.pipeline.continuation.previous_case import PreviousCase
from roomtrace.pipeline.continuation.reuse_policy import ReusePolicy
from roomtrace.pipeline.journal import JournalItem, build_finding_key
from roomtrace.preprocessing.masks import MaskDirectory
from roomtrace.records.evidence import Entry
from roomtrace.records.items import FileAddress, Item, get_file_address

NO_ADDRESS: FileAddress = (-1, "", None, ())


class ItemPair(NamedTuple):
    position: int | None  # The earlier item's index, in both reports.
    journal_item: JournalItem | None  # Set if this run has read the file.


class EarlierItems:
    """Lookup tables over `previous.report`, built in one pass. `new_masks` are the masks given to the new run."""

    def __init__(self, previous: PreviousCase, policy: ReusePolicy, new_masks: MaskDirectory | None) -> None:
        self._previous, self._policy, self._new_masks = previous, policy, new_masks
        self.keys: list[str] = []  # The finding key of each item. Empty if it has no hash.
        self.reusable_keys: set[str] = set()
        self.room_keys: set[str] = set()
        self.group_keys: dict[str, set[str]] = defaultdict(set)  # By group id.
        self.outdated_indices: set[int] = set()
        self.outdated_entries: list[Entry] = []  # Those that must be queued to examine the outdated items again.
        self.was_known: dict[str, bool] = {}  # By SHA-256: whether it was skipped as a known file, and still is.
        self.masks: dict[str, bytes] = {}  # By their own SHA-256.
        self._indices_by_key: dict[str, int] = {}  # Of a reusable item, if there is one.
        self._mask_hashes: dict[str, str] = {}  # By the SHA-256 of a file that has a masked copy.
        self._addresses: list[FileAddress] = []
        self._unavailable_files: dict[tuple[int, str], bool] = {}
        for index, item in enumerate(previous.report):
            self._add_item(index, item)
        masked_keys = ((index, key) for index, key in enumerate(self.keys) if key[:64] in self._mask_hashes)
        self._mask_hashes_by_copy = {(key[:64], self._addresses[index]): key[64:] for index, key in masked_keys}

    def get_item(self, key: str) -> Item:
        return self._previous.report[self._indices_by_key[key]]

    def find_mask(self, entry: Entry, sha256: str) -> bytes | None:
        """An earlier file keeps its mask, or its lack of one. A new copy of a masked file takes that file's mask."""
        if sha256 not in self._mask_hashes:
            return None
        return self.masks.get(
            self._mask_hashes_by_copy.get((sha256, get_file_address(entry)), self._mask_hashes[sha256])
        )

    def locate_item(self, item: Item) -> Entry | None:
        location = self._previous.locations[item.source]
        return locate_entry(item, location) if location else None

    def pair_items(self, journal_items: Iterable[JournalItem]) -> list[ItemPair]:
        """Return the earlier items in order, each with the journal's item of the same file, and then the new items."""
        unpaired = {get_file_address(item.occurrence): item for item in journal_items}
        # The member keys of an archive shift when it is rewritten, so there a path and a hash identify a file too.
        addresses_by_content = {
            (file.source, file.path, file.hashes): address
            for address, (_, file) in unpaired.items()
            if file.containers and file.source in self._previous.rescanned_sources
        }
        pairs = []
        for index, (address, key) in enumerate(zip(self._addresses, self.keys, strict=True)):
            found = unpaired.get(address)
            if found and (not key or (found.occurrence.hashes and key.startswith(found.occurrence.hashes.sha256))):
                del unpaired[address]
            elif addresses_by_content and address[3]:
                item = self._previous.report[index]
                found = unpaired.pop(addresses_by_content.get((item.source, item.path, item.hashes), NO_ADDRESS), None)
            else:
                found = None
            pairs.append(ItemPair(index, found))
        return pairs + [ItemPair(None, item) for item in unpaired.values()]

    def is_unavailable(self, index: int, item: Item) -> bool:
        """For an `item` that this run did not read, return whether that is because its file is gone or has changed.

        A file that was not sought is only checked by size. Its bytes are left for `verify` to compare.
        """
        was_sought = item.source in self._previous.rescanned_sources or (item.hashes and index in self.outdated_indices)
        if was_sought or item.carried_over:
            return True
        outermost = item.containers[0] if item.containers else item
        if outermost.hashes is None:
            return self._previous.locations[item.source] is None
        if (file_key := (item.source, outermost.path)) not in self._unavailable_files:
            entry = self.locate_item(item)
            is_resized = entry and entry.local and read_file_stamp(Path(entry.local))[0] != outermost.size
            self._unavailable_files[file_key] = not entry or bool(is_resized)
        return self._unavailable_files[file_key]

    def _add_item(self, index: int, item: Item) -> None:
        is_reusable = self._policy.is_reusable(item)
        key = build_finding_key(item.hashes.sha256, item.mask_sha256) if item.hashes else ""
        self.keys.append(key)
        self._addresses.append(get_file_address(item))
        if not is_reusable or self._has_new_mask(item):
            self.outdated_indices.add(index)
            if self._needs_own_entry(item) and (entry := self.locate_item(item)):
                self.outdated_entries.append(entry)
        if not item.hashes:
            return
        self.was_known[item.hashes.sha256] = is_reusable and item.reason_code == "known_hash"
        if item.mask_sha256:
            self._mask_hashes[item.hashes.sha256] = item.mask_sha256
            self.masks[item.mask_sha256] = self._previous.read_mask(item)
        if is_reusable:
            self.reusable_keys.add(key)
        if is_reusable or key not in self._indices_by_key:
            self._indices_by_key[key] = index
        if item.status == "room":
            self.room_keys.add(key)
        if item.group:
            self.group_keys[item.group].add(key)

    def _has_new_mask(self, item: Item) -> bool:
        if not (self._new_masks and item.hashes) or item.status == "skipped":
            return False
        png = self._new_masks.read_mask(item.path, item.hashes.sha256)
        return png is not None and hashlib.sha256(png).hexdigest() != item.mask_sha256

    def _needs_own_entry(self, item: Item) -> bool:
        """A member is opened directly, unless its container is listed again, or no hash could confirm its bytes."""
        if item.source in self._previous.rescanned_sources:
            return False
        return not item.containers or (self._policy.same_analysis and item.hashes is not None)
