"""Hashing the evidence again, and naming what differs from the report or could not be compared with it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from roomtrace.errors import Unreadable, convert_to_file_error
from roomtrace.ingest.container_listing import list_container
from roomtrace.ingest.reader import Reader
from roomtrace.ingest.traversal import walk_source
from roomtrace.records.evidence import ContainerStep, Entry, Hashes
from roomtrace.records.host_case import EvidenceLocation, HostCase
from roomtrace.records.items import Item
from roomtrace.report.comparison_reader import ComparisonReport
from roomtrace.report.reader import Report
from roomtrace.utils.files import compute_sha256, extend_path
from roomtrace.verification.result import Verification

FileHashes = dict[str, str | None]  # SHA-256 by path. None for a file that was not read.
MemberHashes = dict[tuple[str, ...], tuple[str, str | None]]  # Path and SHA-256 by member keys, which are unique.
ProgressCallback = Callable[[int, int], None]

MAX_THREADS = 8
BUFFERED_FILE_COUNT = 256  # So that Ctrl-C does not wait for all the remaining files.


@dataclass
class _RecordedSource:
    """What a report records of one source."""

    files: FileHashes = field(default_factory=dict)  # Those on disk.
    failed_paths: set[str] = field(default_factory=set)  # Files and directories on disk that the run could not read.
    carried_over_count: int = 0
    members: dict[str, MemberHashes] = field(default_factory=lambda: defaultdict(dict))  # By the container on disk.
    disk_images: dict[str, tuple[ContainerStep, ...]] = field(default_factory=dict)  # Those with acquisition hashes.
    container_paths: set[str] = field(default_factory=set)


def check_evidence_hashes(
    report: Report | ComparisonReport,
    locations: Sequence[EvidenceLocation | None],
    progress: ProgressCallback | None = None,
) -> Verification:
    """Compare each source at its element of `locations` with the hashes in `report`."""
    result, sources = Verification(), _collect_sources(report)
    for index, (name, location) in enumerate(zip(report.head.run.sources, locations, strict=True)):
        source = sources[index]
        if source.carried_over_count:
            result.notes.append(
                f"Not compared, since they are carried over from an earlier report: files of {name}: "
                f"{source.carried_over_count:,}."
            )
        if source.carried_over_count and not source.files:
            continue
        if location is None:
            result.faults.append(f"Evidence missing: {name}. Say where it now is with --evidence.")
        elif isinstance(location, HostCase):
            items = [item for item in report if item.source == index and not item.carried_over]
            result.merge_result(_check_host_case(items, location, progress))
        else:
            result.merge_result(_check_source(source, location, progress))
    return result


def _collect_sources(report: Report | ComparisonReport) -> dict[int, _RecordedSource]:
    sources: dict[int, _RecordedSource] = defaultdict(_RecordedSource)
    for item in report:
        source, sha256 = sources[item.source], item.hashes.sha256 if item.hashes else None
        if item.carried_over:
            source.carried_over_count += 1
        elif item.containers:
            source.members[item.containers[0].path][_get_member_keys(item)] = item.path, sha256
            source.container_paths.update(step.path for step in item.containers)
            if item.containers[-1].stored_hashes:
                source.disk_images[item.containers[-1].path] = item.containers
        else:
            source.files[item.path] = sha256
            if sha256 is None and (item.status == "failed" or item.size):
                source.failed_paths.add(item.path)
    return sources


def _check_source(source: _RecordedSource, location: Path, progress: ProgressCallback | None) -> Verification:
    entries = list(walk_source(location, 0))
    if not extend_path(location).is_dir() and len(source.files) == 1:  # A single file may have been renamed.
        entries = [replace(entries[0], path=next(iter(source.files)))]
    actual = _hash_files(entries, progress)
    readable = {entry.path: entry for entry in entries if actual[entry.path]}
    result = Verification(list(_iter_file_differences(source.files, actual)))
    with Reader() as reader:
        for path in sorted(source.members.keys() & readable):
            entry, recorded = readable[path], source.members[path]
            if actual[path] != source.files.get(path) or _has_more_segments(reader, entry):
                members = dict(_iter_member_hashes(reader, entry, recorded, source.container_paths))
                result.faults += _iter_member_differences(recorded, members, actual[path] != source.files.get(path))
        for *outer_steps, step in source.disk_images.values():
            if outermost := readable.get((outer_steps[0] if outer_steps else step).path):
                entry = replace(outermost, path=step.path, size=step.size, containers=tuple(outer_steps))
                result.merge_result(_check_acquisition_hashes(reader, entry, step))
    result.faults = [f"{fault} (in {location})" for fault in result.faults]
    uncompared_paths = sorted(source.failed_paths - readable.keys())
    result.notes += [
        f"Not compared, since it can be read neither in the run nor now: {path}" for path in uncompared_paths
    ]
    if not result.faults:
        uncompared_count = len(uncompared_paths) + source.carried_over_count
        result.notes.append(
            f"Only part of the evidence at {location} was compared. Files that match: {len(readable):,}. "
            f"Not compared: {uncompared_count:,}."
            if uncompared_count
            else f"The evidence at {location} is what was examined. Files hashed: {len(readable):,}."
        )
    return result


def _check_host_case(items: Sequence[Item], host_case: HostCase, progress: ProgressCallback | None) -> Verification:
    result, hashed_items = Verification(), [item for item in items if item.hashes]
    with Reader() as reader:
        for done_count, item in enumerate(hashed_items, 1):
            try:
                with reader.open_item(item, host_case):
                    pass
            except Unreadable as error:
                result.faults.append(f"Evidence changed or unreadable: {item.path}: {error} (in {host_case})")
            if progress:
                progress(done_count, len(hashed_items))
    if not result.faults:
        result.notes.append(
            f"Files of the case {host_case} that have the hashes in the report: {len(hashed_items):,}. Not compared: "
            f"items that the run did not hash, {len(items) - len(hashed_items):,}, and all other files of the case."
        )
    return result


def _hash_files(entries: Sequence[Entry], progress: ProgressCallback | None) -> FileHashes:
    hashes: FileHashes = {}
    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_THREADS)) as executor:
        for entry, sha256 in zip(
            entries, executor.map(_hash_file, entries, buffersize=BUFFERED_FILE_COUNT), strict=True
        ):
            hashes[entry.path] = sha256
            if progress:
                progress(len(hashes), len(entries))
    return hashes


def _hash_file(entry: Entry) -> str | None:
    try:
        return compute_sha256(Path(entry.local)) if entry.local else None
    except OSError:
        return None


def _has_more_segments(reader: Reader, entry: Entry) -> bool:
    """Return whether the container `entry` may span other files, which its own hash does not cover."""
    with suppress(Exception), reader.open_container(entry) as container:
        return container is None or container.spans_files or container.get_total_size() not in (None, entry.size)
    return True


def _iter_member_hashes(
    reader: Reader, entry: Entry, recorded: MemberHashes, container_paths: set[str]
) -> Iterator[tuple[tuple[str, ...], tuple[str, str | None]]]:
    """Yield what can still be read inside `entry`, at any depth. The rest will show as missing or unreadable.

    This runs in the main process, with no timeout, so it opens no member that the run failed to hash or to list.
    """
    members: Sequence[Entry] = ()
    if container_hashes := _hash_entry(reader, entry):
        with suppress(Exception), reader.open_container(entry) as container:
            members = list_container(entry, lambda: container_hashes, container).members if container else ()
    for member in members:
        keys = _get_member_keys(member)
        was_unread = keys in recorded and recorded[keys] == (member.path, None)
        hashes = None if member.skip_reason or member.failure_reason or was_unread else _hash_entry(reader, member)
        yield keys, (member.path, hashes.sha256 if hashes else None)
        if hashes and member.path in container_paths:
            yield from _iter_member_hashes(reader, member, recorded, container_paths)


def _hash_entry(reader: Reader, entry: Entry) -> Hashes | None:
    with suppress(Exception), reader.open(entry) as content:
        return reader.compute_hashes(content)
    return None


def _get_member_keys(file: Item | Entry) -> tuple[str, ...]:
    return tuple(step.member for step in file.containers)


def _check_acquisition_hashes(reader: Reader, entry: Entry, step: ContainerStep) -> Verification:
    try:
        with reader.open_container(entry) as container:
            actual = container.recompute_hashes() if container else {}
    except Exception as error:
        cause = convert_to_file_error(error)
        return Verification(
            [f"Evidence unreadable: {entry.path} cannot be checked against its acquisition hashes: {cause}"]
        )
    if mismatches := [name.upper() for name, digest in step.stored_hashes.items() if actual.get(name) != digest]:
        algorithms = " or ".join(mismatches)
        return Verification([f"Evidence changed: the data in {entry.path} does not have its acquisition {algorithms}"])
    algorithms = " and ".join(map(str.upper, step.stored_hashes))
    return Verification(notes=[f"The data in {entry.path} still has its acquisition {algorithms}."])


def _iter_member_differences(recorded: MemberHashes, actual: MemberHashes, container_changed: bool) -> Iterator[str]:
    """Keys shift when an archive is rewritten, so its members are matched by path.

    In an unchanged file they are matched by key, and a new member is no change: a later reader may find more.
    """
    if container_changed:
        return _iter_file_differences(dict(recorded.values()), dict(actual.values()))
    differing = {
        keys: member for keys, member in recorded.items() if keys not in actual or actual[keys][1] != member[1]
    }
    actual_hashes = {path: actual[keys][1] for keys, (path, _) in differing.items() if keys in actual}
    return _iter_file_differences(dict(differing.values()), actual_hashes)


def _iter_file_differences(recorded: Mapping[str, str | None], actual: Mapping[str, str | None]) -> Iterator[str]:
    for path in sorted(recorded.keys() | actual.keys()):
        if path not in actual:
            yield f"Evidence missing: {path}"
        elif path not in recorded:
            yield f"Evidence added: {path}"
        elif recorded[path] is None and actual[path]:
            yield f"Evidence never examined, so there is no hash to compare: {path}"
        elif recorded[path] != actual[path]:
            yield f"Evidence {'changed' if actual[path] else 'unreadable'}: {path}"
