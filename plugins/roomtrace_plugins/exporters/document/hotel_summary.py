"""Leads and decisions, aggregated by the hotel, chain or earlier case that they point to."""

from dataclasses import dataclass, field

from roomtrace import Candidate, LeadTarget, Subject
from roomtrace.custody import Decision, Dossier, LogEntry, Verdict


@dataclass
class HotelSummary:
    target: LeadTarget | None  # None collects the confirmations that name no hotel.
    leads: list[Subject] = field(default_factory=list)  # The listed subjects that point here, strongest first.
    confirmations: list[LogEntry[Decision]] = field(default_factory=list)
    confirmed_files: dict[str, Subject] = field(default_factory=dict)  # By key.
    verdicts: dict[int, Verdict] = field(default_factory=dict)  # On this target, by item index.

    def find_candidate(self, dossier: Dossier) -> Candidate | None:
        """Return the record with the name, position and details of the target. A chain has none."""
        if self.target is None or self.target[0] == "chain":
            return None
        if self.leads:
            return dossier.subjects.get_ranked(self.leads[0].best).candidates[0]
        return self.confirmations[0].event.candidate

    def list_files(self, dossier: Dossier) -> list[Subject]:
        """Return the files or segments that have a lead to the target or were confirmed for it."""
        files = {file.key: file for lead in self.leads for file in dossier.subjects.list_files(lead)}
        return list((files | self.confirmed_files).values())


def summarize_hotels(dossier: Dossier) -> list[HotelSummary]:
    """Return the targets with a lead or a confirmation: confirmed ones first, then by lead, rejected ones last.

    Copies of gallery photographs are not leads.
    """
    summaries: dict[LeadTarget | None, HotelSummary] = {}
    for entry in dossier.subjects.entries:
        if (target := entry.best.target) and not entry.best.is_gallery_copy:
            summaries.setdefault(target, HotelSummary(target)).leads.append(entry)
    # A confirmation is applied last, so that it prevails where identical copies have different decisions.
    for log_entry in sorted(dossier.review.decisions, key=lambda entry: entry.event.verdict == "confirmed"):
        decision = log_entry.event
        if not (subjects := dossier.decisions.find_subjects(decision)):
            continue
        # A confirmation without a candidate can be of a place that no ranking lists, so it never confirms the lead.
        lead_target = None if decision.verdict == "confirmed" else subjects[0].best.target
        target = ("hotel", decision.hotel_id) if decision.hotel_id else lead_target
        summary, files = summaries.setdefault(target, HotelSummary(target)), dossier.decisions.find_files(decision)
        summary.verdicts.update((index, decision.verdict) for file in files for index in file.paths)
        if decision.verdict == "confirmed" and files:
            summary.confirmations.append(log_entry)
            summary.confirmed_files.update((file.key, file) for file in files)

    def get_sort_key(summary: HotelSummary) -> tuple[bool, bool, bool]:
        is_rejected = bool(summary.verdicts) and all(
            summary.verdicts.get(file.item_index) == "rejected" for file in summary.list_files(dossier)
        )
        return summary.target is None, not summary.confirmations, is_rejected

    return sorted(
        (summary for summary in summaries.values() if summary.leads or summary.confirmations), key=get_sort_key
    )
