"""The counts, cautions and unsearched material in a report's header."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import get_args

from roomtrace.records.findings import Lead, Status, is_saved_listing
from roomtrace.records.items import Item
from roomtrace.records.provenance import Calibration, IndexUsed, Provenance, Summary

NOTICE = (
    "A rank is a lead, not an identification. It says that pictures resemble each other, and a person must compare "
    "them. No lead means only that nothing in this gallery stands out. Roomtrace compares places, never people."
)


class SummaryBuilder:
    """Accumulates items, and builds their `Summary`."""

    def __init__(self) -> None:
        self._status_counts: Counter[Status] = Counter(dict.fromkeys(get_args(Status), 0))
        self._lead_counts: Counter[Lead] = Counter(dict.fromkeys(get_args(Lead), 0))
        self._unsupported_format_counts: Counter[str] = Counter()
        self._room_ranking_count = self._narrowed_out_count = self._md5_mismatch_count = 0
        self._video_count = self._known_file_count = self._unreadable_count = self._carried_over_count = 0

    def add_item(self, item: Item) -> None:
        self._status_counts[item.status] += 1
        if item.candidates:
            self._lead_counts["none" if is_saved_listing(item) else item.lead] += 1
        if item.candidates and item.status == "room":
            self._room_ranking_count += sum(not is_saved_listing(ranked) for ranked in item.segments or [item])
        self._narrowed_out_count += sum(ranked.lead_rule == "narrowed_out" for ranked in item.segments or [item])
        recorded_md5 = item.origin.recorded_md5
        self._md5_mismatch_count += bool(recorded_md5 and item.hashes and recorded_md5.lower() != item.hashes.md5)
        self._video_count += bool(item.frames)
        self._known_file_count += item.reason_code == "known_hash"
        self._carried_over_count += item.carried_over
        if item.reason_code == "unsupported_format":
            self._unsupported_format_counts[str(item.format)] += 1
        elif item.status == "failed":
            self._unreadable_count += 1

    def build_summary(
        self,
        run: Provenance,
        calibration: Calibration | None,
        index: IndexUsed | None,
        cautions: Iterable[str],
        not_searched: Iterable[str],
    ) -> Summary:
        """`cautions` and `not_searched` are sentences from the run, in addition to those that follow from the items."""
        false_lead_rates = calibration.get_false_lead_rates(index.hotels) if index and calibration else {}
        ranking_count = self._room_ranking_count
        expected_false_leads = {lead: round(rate * ranking_count, 2) for lead, rate in false_lead_rates.items()}
        return Summary(
            files=self._status_counts.total(),
            statuses=dict(self._status_counts),
            leads=dict(self._lead_counts),
            expected_false_leads={} if run.settings.query.region else expected_false_leads,  # A region gives no lead.
            cautions=(*self._iter_cautions(run, calibration, index, gives_leads=bool(false_lead_rates)), *cautions),
            not_searched=(*self._iter_not_searched(), *sorted(not_searched)),
            known_file_count=self._known_file_count,
        )

    def _iter_cautions(
        self, run: Provenance, calibration: Calibration | None, index: IndexUsed | None, gives_leads: bool
    ) -> Iterator[str]:
        if run.cut_short:
            yield "The run was cut short: these items are not all of the evidence."
        if index is None:
            yield "No index was given, so no hotels were ranked."
        elif not gives_leads:
            yield "This method is not calibrated to give leads: it only ranks."
        if index and calibration and index.hotels > calibration.largest_gallery:
            yield (
                f"This gallery has {index.hotels:,} hotels, and the largest that was validated had "
                f"{calibration.largest_gallery:,}. Expect more false leads, and fewer right ones, "
                "than the measured rates say."
            )
        if self._narrowed_out_count:
            yield f"Pictures with a lead to another hotel that the narrowing hides: {self._narrowed_out_count:,}."
        if self._md5_mismatch_count:
            yield f"Files whose MD5 differs from the one that their container records: {self._md5_mismatch_count:,}."
        if self._carried_over_count:
            yield (
                "Files that were no longer available, and are carried over from the previous report: "
                f"{self._carried_over_count:,}."
            )

    def _iter_not_searched(self) -> Iterator[str]:
        for format_name, count in sorted(self._unsupported_format_counts.items()):
            yield f"Files in a format that is not read, {format_name}: {count:,}."
        if self._unreadable_count:
            yield f"Files that could not be read: {self._unreadable_count:,}."
        if self._known_file_count:
            yield f"Files on the list of known hashes: {self._known_file_count:,}."
        if self._video_count:
            yield f"Video between the sampled frames, in files: {self._video_count:,}."
