"""Calling `roomtrace_match` plugins on a ranking, and recording what each changed."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from roomtrace.errors import RoomtraceError, Unreadable
from roomtrace.plugin_registry import get_plugin_manager
from roomtrace.records.base import validate_record
from roomtrace.records.findings import Candidate, Change, Finding


def apply_match_hooks(finding: Finding) -> Finding:
    """Pass `finding` through the plugins in the order of their names. Raise `Unreadable` if one fails."""
    implementations = get_plugin_manager().hook.roomtrace_match.get_hookimpls()
    for plugin in sorted(implementations, key=lambda plugin: plugin.plugin_name):
        if not finding.candidates:
            break
        try:
            result: Any = plugin.function(*[finding for _ in plugin.argnames])
            updated = None if result is None else validate_record(replace(finding, candidates=tuple(result)))
        except RoomtraceError, Unreadable:
            raise
        except Exception as error:
            raise Unreadable(
                f"the plugin {plugin.plugin_name} failed on it: {type(error).__name__}: {error}"
            ) from error
        if updated:
            finding = _record_change(finding, plugin.plugin_name, updated.candidates)
    return finding


def _record_change(finding: Finding, plugin_name: str, candidates: Sequence[Candidate]) -> Finding:
    before = {candidate.hotel_id: candidate for candidate in finding.candidates}
    after = {candidate.hotel_id: replace(candidate, rank=rank) for rank, candidate in enumerate(candidates, 1)}
    kept_ids = [hotel_id for hotel_id in after if hotel_id in before]
    change = Change(
        plugin_name,
        removed=tuple(hotel_id for hotel_id in before if hotel_id not in after),
        added=tuple(hotel_id for hotel_id in after if hotel_id not in before),
        reordered=kept_ids != [hotel_id for hotel_id in before if hotel_id in after],
        edited=tuple(key for key in kept_ids if replace(after[key], rank=before[key].rank) != before[key]),
    )
    if not (change.removed or change.added or change.reordered or change.edited):
        return finding
    first_id = finding.candidates[0].hotel_id
    if finding.lead != "none" and next(iter(after), None) != first_id:
        note = f"The lead to hotel {first_id} was withdrawn: the plugin {plugin_name} changed the first hotel."
        finding = replace(finding, lead="none", lead_chain=None, lead_rule="withdrawn_by_plugin", lead_note=note)
    return replace(finding, candidates=tuple(after.values()), changes=(*finding.changes, change))
