"""A run that continues an earlier report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, get_args, override

from msgspec.structs import replace

from roomtrace.custody.log import CustodyLog
from roomtrace.errors import Unreadable
from roomtrace.method import Codes
from roomtrace.pipeline.continuation.earlier_items import EarlierItems, ItemPair
from roomtrace.pipeline.continuation.previous_case import PreviousCase
from roomtrace.pipeline.continuation.regrouping import Regrouping
from roomtrace.pipeline.continuation.reuse_policy import ReusePolicy
from roomtrace.pipeline.continuation.review_transfer import copy_review, iter_cited_hashes
from roomtrace.pipeline.evidence_worker import EvidenceWorker
from roomtrace.pipeline.journal import JournalItem
from roomtrace.pipeline.run import Run
from roomtrace.pipeline.run_state import RunState
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Entry, Hashes
from roomtrace.records.findings import Finding, Group, Lead, Reference
from roomtrace.records.items import Item, split_item
from roomtrace.records.provenance import PreviousReport, ReportHeader, Update
from roomtrace.records.settings import Settings
from roomtrace.report.provenance import describe_method
from roomtrace.report.reader import REPORT_FILENAME

CARRIED_OVER_WARNING = "it was no longer available, so its finding is carried over from an earlier report"


class ContinuedRun(Run):
    """Continues `previous` in `out`. The earlier items come first, in their order, so exhibit numbers are kept.

    Call `previous.add_evidence` for all new evidence first. Construction queues the earlier files whose findings no
    longer hold. The others are not opened, but for the few rooms that grouping compares with a new one.
    """

    def __init__(self, out: Path, previous: PreviousCase, settings: Settings, **options: Any) -> None:
        self._previous = previous
        self._updates: list[Update] = []
        self._reexamined_count = self._carried_over_count = 0
        super().__init__(out, previous.sources, previous.inherit_settings(settings), **options)
        for png in self._earlier.masks.values():
            self._journal.add_mask(png)
        self.add_entries(self._earlier.outdated_entries)

    @override
    def _load_inputs(self) -> None:
        super()._load_inputs()
        previous, method = self._previous, describe_method(self.analyst)
        policy = ReusePolicy(previous.report.head, self.settings, method, self._known_hashes, self._timeout_seconds)
        self._earlier = EarlierItems(previous, policy, self._masks)
        state = RunState.from_log(previous.log, previous.report.head)
        if policy.same_analysis:
            self._state = state
        elif not all(isinstance(location, Path) for location in previous.locations):  # Not all is listed again.
            self._state = RunState(not_searched=state.not_searched, cautions=state.cautions)
        if previous.report.head.run.cut_short:
            self._state.cautions.add("An earlier run was cut short, so its items are not all of its evidence.")

    @override
    def _get_fingerprint(self) -> object:
        return super()._get_fingerprint(), self._previous.log.outputs[REPORT_FILENAME]

    @override
    def _get_shared_paths(self) -> list[Path]:
        return [location for location in self._previous.locations if isinstance(location, Path)]

    @override
    def is_known_file(self, hashes: Hashes) -> bool:
        """An exhibit that was examined is never hidden by a later hash list."""
        was_known = self._earlier.was_known.get(hashes.sha256)
        return super().is_known_file(hashes) if was_known is None else was_known

    @override
    def find_mask(self, entry: Entry, sha256: str) -> bytes | None:
        return super().find_mask(entry, sha256) or self._earlier.find_mask(entry, sha256)

    @override
    def find_reused_suffixes(self, key: str) -> Sequence[str] | None:
        if key not in self._earlier.reusable_keys:
            return None
        return self._state.suffixes.get(self._earlier.get_item(key).format or "", ())

    @override
    def _get_finding(self, key: str) -> Finding:
        if self._journal.find_status(key):
            return self._journal.get_finding(key)
        return split_item(self._earlier.get_item(key))[1]

    @cached_property
    def _item_pairs(self) -> list[ItemPair]:
        return self._earlier.pair_items(self._journal.iter_items())

    @override
    def _group_rooms(self) -> tuple[list[Group], dict[str, str]]:
        room_codes, earlier = self._processor.room_codes, self._earlier
        # A new mask gives a file another key, and a new analysis may no longer take it for a room.
        current_keys = {item.key if item else earlier.keys[position or 0] for position, item in self._item_pairs}
        room_keys = {key for key in current_keys & earlier.room_keys if self._get_finding(key).status == "room"}
        regrouping = Regrouping(
            self.analyst,
            self._state,
            self._get_finding,
            new_keys=set(room_codes),
            reused_keys=room_keys & earlier.reusable_keys,
            earlier_groups=[
                (group, keys)
                for group in self._previous.report.head.groups
                if (keys := frozenset(earlier.group_keys[group.id] & room_keys))
            ],
        )
        clustered_groups, group_ids = self._cluster_rooms(
            room_codes | self._describe_earlier_rooms(regrouping.select_neighbours())
        )
        keys_by_id = defaultdict(set)
        for key, group_id in group_ids.items():
            keys_by_id[group_id].add(key)
        groups = regrouping.merge_groups([(group, frozenset(keys_by_id[group.id])) for group in clustered_groups])
        return [group for group, _ in groups], {key: group.id for group, keys in groups for key in keys}

    def _describe_earlier_rooms(self, keys: Sequence[str]) -> dict[str, Sequence[Codes]]:
        """Return the codes of those rooms with `keys` that are still available."""
        if all(codes.keys() == {"vector"} for room in self._processor.room_codes.values() for codes in room):
            return {key: [{"vector": self._state.get_vector(key)}] for key in keys}
        items = {key: self._earlier.get_item(key) for key in keys}
        entries = {key: entry for key, item in items.items() if (entry := self._earlier.locate_item(item))}
        results = self._pool.map_tasks(
            EvidenceWorker.describe_entry,
            [(entry, self._earlier.masks.get(items[key].mask_sha256 or "")) for key, entry in entries.items()],
            lambda task: self._processor.compute_read_timeout(task[0]),
        )
        pairs = zip(entries, results, strict=True)
        return {key: codes for key, (_, codes) in pairs if not isinstance(codes, Unreadable)}

    @override
    def _iter_items(self, group_ids: Mapping[str, str]) -> Iterator[Item]:
        for position, journal_item in self._item_pairs:
            if position is None:
                assert journal_item
                yield self._build_item(journal_item, group_ids)
                continue
            earlier_item = self._previous.report[position]
            if journal_item:
                item = self._build_item(journal_item, group_ids)
                self._reexamined_count += position in self._earlier.outdated_indices
            else:
                item = self._reuse_item(position, earlier_item, group_ids)
            (previous_lead, previous_hotel_id), (lead, hotel_id) = _get_lead(earlier_item), _get_lead(item)
            if (previous_lead, previous_hotel_id, earlier_item.lead_chain) != (lead, hotel_id, item.lead_chain):
                self._updates.append(Update(item.path, previous_lead, lead, position + 1, previous_hotel_id, hotel_id))
            yield item

    def _reuse_item(self, index: int, item: Item, group_ids: Mapping[str, str]) -> Item:
        """Return an earlier `item` that this run did not read, marked if its file was not available."""
        if self._earlier.is_unavailable(index, item):
            warnings = tuple(dict.fromkeys((*item.warnings, CARRIED_OVER_WARNING)))
            item = replace(item, carried_over=True, warnings=warnings)
            self._carried_over_count += 1
        key = self._earlier.keys[index]
        if index in self._earlier.outdated_indices and self._journal.find_status(key):  # A copy of it was examined.
            return self._build_item(JournalItem(key, split_item(item)[0]), group_ids)
        return replace(item, group=group_ids.get(key))

    @override
    def _complete_header(self, header: ReportHeader) -> ReportHeader:
        previous, earlier_header = self._previous, self._previous.report.head
        return replace(
            header,
            updates=tuple(sorted(self._updates, key=lambda update: get_args(Lead).index(update.lead))),
            previous=PreviousReport(
                path=escape_surrogates(str(previous.directory)),
                custody_hash=previous.log.hashes[-1],
                findings_digest=earlier_header.findings_digest,
                item_count=len(previous.report),
                reexamined_count=self._reexamined_count,
                carried_over_count=self._carried_over_count,
            ),
            known_hashes=tuple(dict.fromkeys((*earlier_header.known_hashes, *header.known_hashes))),
        )

    @override
    def _list_review_references(self) -> list[str]:
        return list(iter_cited_hashes(self._previous.log))

    @override
    def _find_reference(self, sha256: str) -> tuple[Reference, bytes | None] | None:
        """A carried-over ranking or a decision may cite a photograph that the index no longer has."""
        found, report = super()._find_reference(sha256), self._previous.report
        if not found and (reference := report.head.references.get(sha256)):
            thumbnail = report.read_thumbnail(sha256)
            return replace(reference, thumbnail=bool(thumbnail)), thumbnail
        return found

    @override
    def _seal_report(self, groups: Sequence[Group], attachments: Mapping[str, bytes]) -> None:
        log, previous = CustodyLog(self._directory.path), self._previous
        log.append_run(self._config, attachments, previous.log.hashes[-1])
        copy_review(previous.log, previous.report, log, groups, self._config.key)
        self._directory.mark_finished()


def _get_lead(item: Item) -> tuple[Lead, str | None]:
    return item.lead, None if item.lead == "none" or item.lead_chain else item.candidates[0].hotel_id
