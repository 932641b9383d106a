"""The facts that speak against attributing some files to a hotel. They are printed beside every such attribution."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from roomtrace import Candidate, LeadTarget, Subject, compute_contrary_distance_km
from roomtrace_plugins.exporters import statements
from roomtrace_plugins.exporters.document.view_model import ViewModel, list_item_indices
from roomtrace_plugins.exporters.formatting import format_count, format_distance, format_exhibits

MAX_FACTS_OF_A_KIND = 3


def list_contrary_facts(
    view: ViewModel, target: LeadTarget | None, candidate: Candidate | None, files: Sequence[Subject]
) -> list[str]:
    """Return one sentence for each fact about `files` that speaks against `target`, whose record is `candidate`."""
    facts = describe_distances(view, candidate, files)
    if copies := list_item_indices(file for file in files if file.is_gallery_copy):
        facts.append(f"{format_exhibits(copies)}: a copy of a gallery photograph. {statements.GALLERY_COPY_NOTICE}")
    facts += islice(_iter_other_leads(view, target, files), MAX_FACTS_OF_A_KIND)
    facts += _iter_chart_differences(view, target, files)
    entries = {file.key: view.subjects.get_entry(file) for file in files}
    conflicting = (file for file in files if view.decisions.get_status(entries[file.key]).confirmed_hotel_ids[1:])
    if indices := list_item_indices(conflicting):
        facts.append(f"More than one hotel stands confirmed for {format_exhibits(indices)}.")
    return facts


def describe_distances(view: ViewModel, candidate: Candidate | None, files: Sequence[Subject]) -> list[str]:
    distances = {
        index: distance_km
        for index in list_item_indices(files)
        if (distance_km := compute_contrary_distance_km(view.positions.get(index), candidate))
    }
    indices_by_distance: dict[str, list[int]] = defaultdict(list)
    for index in sorted(distances, key=distances.__getitem__, reverse=True):
        indices_by_distance[format_distance(distances[index])].append(index)
    if len(indices_by_distance) > MAX_FACTS_OF_A_KIND:
        farthest, *_, nearest = indices_by_distance
        indices_by_distance = {f"{nearest} to {farthest}": list(distances)}
    return [
        f"{format_exhibits(indices)} record{'' if indices[1:] else 's'} a position {distance} from this hotel."
        for distance, indices in indices_by_distance.items()
    ]


def _iter_chart_differences(view: ViewModel, target: LeadTarget | None, files: Sequence[Subject]) -> Iterator[str]:
    hotel_id = target[1] if target else None
    sha256s = {file.decision_key for file in files}
    for number, entry in enumerate(view.comparisons, 1):
        comparison = entry.event
        if comparison.hotel_id == hotel_id and comparison.picture in sha256s:
            if count := sum(pair.kind == "difference" for pair in comparison.pairs):
                yield f"The examiner marked {format_count(count, 'difference')} in Chart {number}."
            if comparison.automatic and comparison.automatic.symmetric:
                yield f"The pictures of Chart {number} fit with and without mirroring."
            elif comparison.automatic and comparison.automatic.mirrored:
                yield f"The pictures of Chart {number} fit only if one is mirrored."


def _iter_other_leads(view: ViewModel, target: LeadTarget | None, files: Sequence[Subject]) -> Iterator[str]:
    """Describe the leads to another target: those of `files`, then those of the other members of their groups."""
    keys = {file.key for file in files}
    group_ids = dict.fromkeys(file.group_id for file in files if file.group_id and not view.subjects.is_listed(file))
    peers = [member for key in group_ids for member in view.subjects.by_key[key].members if member.key not in keys]
    for subject in (*files, *peers):
        if subject.target not in (None, target):
            relation = "" if subject.key in keys else ", which seems to show the same place,"
            description = statements.describe_target(view.subjects.get_ranked(subject))
            yield f"{view.format_subject(subject)}{relation} has a {subject.lead} lead of its own to {description}."
