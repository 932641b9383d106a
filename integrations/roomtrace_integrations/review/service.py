"""One report under review: it assembles the services, and describes the case and its subjects."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from roomtrace import GROUP_REASON_TEXTS, SUBJECT_TABLE_FILENAME, Group, Item, Subject, open_subjects
from roomtrace.custody import CustodyLog
from roomtrace_integrations.review import subject_text
from roomtrace_integrations.review.analyst_provider import AnalystProvider
from roomtrace_integrations.review.comparison_service import ComparisonService
from roomtrace_integrations.review.decision_service import DecisionService
from roomtrace_integrations.review.evidence_store import EvidenceStore
from roomtrace_integrations.review.mask_service import MaskService
from roomtrace_integrations.review.queue import PAGE_SIZE, Queue, describe_status, get_default_key
from roomtrace_integrations.review.reference_store import ReferenceStore
from roomtrace_integrations.review.requests import EmptyRequest, SubjectRequest
from roomtrace_integrations.review.review_store import ReviewStore
from roomtrace_integrations.review.search_service import SearchService

MAX_LISTED_PATHS = 20


class ReviewService:
    def __init__(
        self,
        store: ReviewStore,
        evidence_paths: Sequence[Path] = (),
        index_path: Path | None = None,
        gallery_directory: Path | None = None,
        visit_directory: Path | None = None,
    ) -> None:
        """Open the report of `store`. Raises `CustodyLogError` if it fails its custody check."""
        self.store = store
        try:
            self.report, self.subjects = report, subjects = open_subjects(
                store.directory, _read_subject_table(store.directory)
            )
            self.evidence = evidence = EvidenceStore(report, evidence_paths)
            self.analysts = analysts = AnalystProvider(report, index_path)
        finally:
            store.wait_for_log()  # Its error takes precedence: it explains any other.
        self.references = ReferenceStore(report, subjects, store, analysts.index, gallery_directory, visit_directory)
        self.masks = MaskService(report, subjects, store, evidence, analysts)
        self.searches = SearchService(store, evidence, self.masks, analysts, report.head.run.settings.query.top)
        self.comparisons = ComparisonService(store, evidence, self.masks, self.references, analysts)
        self.decisions = DecisionService(subjects, store, self.references)
        self.queue = Queue(report, subjects, self.decisions)
        self.cautions = [*evidence.cautions, *analysts.cautions, *self.references.cautions]
        if not store.user_config.key and any(entry.key for entry in store.read_custody().entries):
            self.cautions.append(
                "Your decisions will not be signed, though earlier entries are. --key FILE signs them."
            )

    def describe_case(self, request: EmptyRequest) -> dict[str, Any]:
        header = self.report.head
        return {
            "case": header.case,
            "notice": header.notice,
            "summary": header.summary,
            "method": header.method,
            "index": header.index,
            "previous": header.previous,
            "update_count": len(header.updates),
            "cautions": self.cautions,
            "searchable": self.analysts.index is not None,
            "chains": self.references.list_chains(),
            "examiner": self.store.user_config.case.examiner,
            "custody": self._describe_custody(),
            "page_size": PAGE_SIZE,
        }

    def describe_subject(self, request: SubjectRequest) -> dict[str, Any]:
        """Return the automatic finding of a group, file or segment, and the examiner's work on it."""
        subject = self.decisions.get_subject(request.key)
        ranked, item = self.subjects.get_ranked(subject), self.report[subject.item_index]
        review, searches = self.store.read_review(), self.decisions.list_searches(subject)
        decisions = self.decisions.select_own_entries(subject, review.decisions)
        history = [
            *decisions,
            *self.decisions.select_own_entries(subject, review.revised),
            *self.decisions.select_own_entries(subject, review.notes),
        ]
        member_items = [self.report[member.item_index] for member in subject.members]
        members = [
            option
            | {
                "path": member_item.path,
                "subject_key": get_default_key(member, member_item),
                "is_listed_apart": self.subjects.is_listed(member),
            }
            for option, member, member_item in zip(
                self._list_options(subject.members), subject.members, member_items, strict=True
            )
        ]
        candidates = [
            *ranked.candidates,
            *(candidate for entry in searches for candidate in entry.event.candidates),
            *(entry.event.candidate for entry in decisions if entry.event.candidate),
        ]
        contrary_facts = subject_text.iter_contrary_facts(ranked, member_items or [item], candidates)
        confirmed = (entry.event.candidate for entry in self.decisions.list_confirmations(subject))
        confirmed_names = {hotel.hotel_id: subject_text.format_candidate(hotel) for hotel in confirmed if hotel}
        input_hashes = {query.picture for entry in searches for query in entry.event.probes}
        description = {
            "key": subject.key,
            "segment": subject.segment_index,
            "label": subject_text.format_segment(item, subject.segment_index),
            "finding": ranked,
            "is_gallery_copy": subject.is_gallery_copy,
            "reasons": [GROUP_REASON_TEXTS[reason] for reason in ranked.reasons] if isinstance(ranked, Group) else [],
            "members": members,
            "contrary_facts": [{"hotel_id": hotel_id, "text": text} for hotel_id, text in contrary_facts],
            "update": self._describe_updates(subject),
            "decisions": decisions,
            "history": sorted(history, key=lambda entry: entry.number),
            "confirmed_names": list(confirmed_names.values()),
            "searches": searches,
            "input_paths": {sha256: self._find_path(sha256) for sha256 in input_hashes},
            "custody": self._describe_custody(),
        }
        return description | self._describe_file(subject, ranked) if isinstance(ranked, Item) else description

    def _describe_file(self, subject: Subject, item: Item) -> dict[str, Any]:
        review, sha256 = self.store.read_review(), subject.decision_key
        segments = [
            option
            | {
                "label": subject_text.format_segment(item, index),
                "summary": subject_text.summarise_ranking(item.segments[index]),
            }
            for index, option in enumerate(self._list_options(subject.segments))
        ]
        comparisons = [entry for entry in review.comparisons if entry.event.picture == sha256]
        references = (entry.event.reference for entry in comparisons)
        return {
            "subject_key": get_default_key(subject, item),
            "exhibit": subject.item_index + 1,
            "segments": segments,
            "copy_count": len(subject.paths),
            "paths": list(islice(subject.paths.values(), MAX_LISTED_PATHS)),
            "locations": subject_text.list_locations(item),
            "remarks": subject_text.list_remarks(item),
            "mask": review.find_mask(sha256),
            "has_run_mask": self.masks.read_run_mask(item.mask_sha256) is not None,
            "is_masked": sha256 is not None and self.masks.is_masked(sha256),
            "comparisons": comparisons,
            "withheld_references": [
                reference.sha256 for reference in references if not self.store.has_attachment(reference.attachment_name)
            ],
            "redactions": [entry for entry in review.redactions if entry.event.picture == sha256],
        }

    def _list_options(self, subjects: Sequence[Subject]) -> list[dict[str, Any]]:
        """Return the fields of members or segments in their drop-down list."""
        decision_index = self.decisions.get_decision_index()
        return [
            {
                "key": subject.key,
                "lead": "copy" if subject.is_gallery_copy else subject.lead,
                "status": describe_status(decision_index.get_status(subject)),
            }
            for subject in subjects
        ]

    def _describe_updates(self, subject: Subject) -> str | None:
        """Return what changed for the files of `subject` since the previous report."""
        indices = {index for file in subject.members or [subject] for index in file.paths}
        updates = (update for update in self.report.head.updates if update.exhibit - 1 in indices)
        texts = (update.describe_change(self.report[update.exhibit - 1]) for update in updates)
        return " ".join(islice(texts, MAX_LISTED_PATHS)) or None

    def _find_path(self, sha256: str) -> str | None:
        copies = self.subjects.by_decision_key.get(sha256)
        return next(iter(copies[0].paths.values())) if copies else None

    def _describe_custody(self) -> dict[str, Any]:
        custody = self.store.read_custody()
        return {
            "latest_hash": custody.latest_hash,
            "entry_count": len(custody.entries),
            "signed": custody.signed_by is not None,
        }


def _read_subject_table(directory: Path) -> bytes | None:
    log = CustodyLog(directory).read_entries()
    has_table = log.entries and SUBJECT_TABLE_FILENAME in log.entries[0].files
    return log.read_attachment(log.entries[0], SUBJECT_TABLE_FILENAME) if has_table else None
