"""Listing of a container's members as entries, within the limits on nesting, expansion and members."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from roomtrace.errors import Unreadable, Unsupported, convert_to_file_error
from roomtrace.records.base import escape_surrogates
from roomtrace.records.evidence import Container, ContainerStep, Entry, Hashes, Member, Origin
from roomtrace.records.findings import Finding

MAX_NESTING_DEPTH = 12
MIN_EXPANSION_LIMIT_BYTES = 1 << 30
MAX_EXPANSION_RATIO = 100
MEMBER_OVERHEAD_BYTES = 4096  # So that a large number of empty members exhausts the expansion limit too.
EXPANSION_LIMIT_REASON = (
    f"the container expands to more than 1 GiB plus {MAX_EXPANSION_RATIO} times its size, as a decompression bomb "
    "does; if it is genuine, unpack it and give that as evidence"
)
MIN_MEMBER_LIMIT = 2000
MIN_BYTES_PER_MEMBER = 16
MEMBER_LIMIT_REASON = (
    f"it is past the limit on members: a container may hold {MIN_MEMBER_LIMIT:,} files plus one for each "
    f"{MIN_BYTES_PER_MEMBER} bytes of its size, all levels together; "
    "if it is genuine, unpack it and give that as evidence"
)
NESTING_LIMIT_REASON = f"it lies more than {MAX_NESTING_DEPTH} containers deep; unpack it, and give it as evidence"

logger = logging.getLogger(__name__)


class ContainerListing(NamedTuple):
    finding: Finding  # Of the container's own item.
    members: Sequence[Entry] = ()
    unsearched_areas: tuple[str, ...] = ()


class _Limits(NamedTuple):
    """What a container may expand to, over all nesting levels together."""

    size_bytes: int
    member_count: int


def list_container(entry: Entry, get_hashes: Callable[[], Hashes], container: Container) -> ContainerListing:
    """List `container`, which is the open file of `entry`. If listing fails part-way, the members so far are kept.

    `get_hashes` returns the file's hashes. It is called after listing, so that one pass over the file can do both.
    """
    members: list[Member] = []
    stored_hashes = dict(container.get_stored_hashes())
    limits, used_bytes = _get_limits(entry, container), 0
    try:
        for member in container.members():
            if len(members) >= limits.member_count:
                members.clear()
                raise Unreadable(MEMBER_LIMIT_REASON, reason_code="limit")
            members.append(member)
            used_bytes += MEMBER_OVERHEAD_BYTES + member.size
            if container.sequential and used_bytes > limits.size_bytes:
                raise Unreadable(EXPANSION_LIMIT_REASON, reason_code="limit")
        reason = f"a container, whose files are items of their own: {len(members):,}"
        finding = Finding(status="skipped", reason=reason, reason_code="container")
    except Exception as error:
        finding = build_error_finding(error)
        if members:
            reason = f"{finding.reason}; files found in it nonetheless: {len(members):,}"
            finding = replace(finding, reason=reason, partial=True)
    notes = tuple(f"acquisition {algorithm.upper()}: {digest}" for algorithm, digest in stored_hashes.items())
    step = ContainerStep(entry.path, container.format, entry.size, get_hashes(), stored_hashes, "")
    return ContainerListing(
        replace(finding, format=finding.format or container.format, notes=notes),
        _build_member_entries(entry, step, members, _get_limits(entry, container)),
        tuple(container.list_unsearched_areas()),
    )


def build_error_finding(error: Exception) -> Finding:
    """Return the finding of a file that raised `error`, or raise if that is a fault of the system or of the call."""
    file_error = convert_to_file_error(error)
    if not isinstance(file_error, Unreadable):
        raise file_error
    if file_error is not error:
        logger.debug("A plugin raised an unexpected exception.", exc_info=error)
    return Finding(
        status="skipped" if isinstance(file_error, Unsupported) else "failed",
        reason=escape_surrogates(str(file_error)) or "no reason was given",
        reason_code=file_error.reason_code,
        format=file_error.format_name,
    )


def compute_expansion_limit(size_bytes: int) -> int:
    """Return the bytes that an outermost container of `size_bytes` may expand to."""
    return MIN_EXPANSION_LIMIT_BYTES + MAX_EXPANSION_RATIO * size_bytes


def _get_limits(entry: Entry, container: Container) -> _Limits:
    if entry.expansion_limit_bytes is not None and entry.member_limit is not None:
        return _Limits(entry.expansion_limit_bytes, entry.member_limit)
    size_bytes = container.get_total_size() or entry.size
    return _Limits(compute_expansion_limit(size_bytes), MIN_MEMBER_LIMIT + size_bytes // MIN_BYTES_PER_MEMBER)


def _build_member_entries(
    container_entry: Entry, step: ContainerStep, members: Sequence[Member], limits: _Limits
) -> list[Entry]:
    """Return an entry for each of `members`. Those past a limit have a `failure_reason`.

    The smallest members are admitted first. What remains of `limits` is divided among them, in case they are
    containers too: the bytes in proportion to their sizes, and the members half so and half equally.
    """
    costs = [MEMBER_OVERHEAD_BYTES + (0 if member.skip_reason else member.size) for member in members]
    admitted_indices, used_bytes = set(), 0
    for index in sorted(range(len(members)), key=costs.__getitem__):
        if used_bytes + costs[index] > limits.size_bytes:
            break
        admitted_indices.add(index)
        used_bytes += costs[index]
    remaining_bytes, remaining_count = limits.size_bytes - used_bytes, limits.member_count - len(members)

    def build_entry(index: int, member: Member) -> Entry:
        limit_reason = None if index in admitted_indices else EXPANSION_LIMIT_REASON
        if len(container_entry.containers) >= MAX_NESTING_DEPTH:
            limit_reason = NESTING_LIMIT_REASON
        size_fraction = costs[index] / max(used_bytes, 1)
        return replace(
            container_entry,
            path=f"{container_entry.path}/{escape_surrogates(member.path)}",
            size=member.size,
            containers=(*container_entry.containers, replace(step, member=member.key)),
            origin=_inherit_origin(member.origin, container_entry.origin),
            skip_reason=member.skip_reason,
            failure_reason=limit_reason or _escape_text(member.failure_reason),
            reason_code="limit" if limit_reason and not member.skip_reason else member.reason_code,
            expansion_limit_bytes=int(remaining_bytes * size_fraction),
            member_limit=int(remaining_count * (size_fraction + 1 / len(members)) / 2),
            warnings=member.warnings,
            expected_sha256=None,
        )

    return [build_entry(index, member) for index, member in enumerate(members)]


def _inherit_origin(member_origin: Origin, container_origin: Origin) -> Origin:
    """A member of a deleted or carved container is so too, and belongs to the same Project VIC media record."""
    media_id = container_origin.media_id if member_origin.media_id is None else member_origin.media_id
    return replace(
        member_origin,
        deleted=container_origin.deleted or member_origin.deleted,
        reallocated=container_origin.reallocated or member_origin.reallocated,
        carved=container_origin.carved or member_origin.carved,
        unallocated=container_origin.unallocated or member_origin.unallocated,
        device_path=_escape_text(member_origin.device_path),
        location=_escape_text(member_origin.location),
        media_id=media_id,
        source_id=_escape_text(member_origin.source_id) or container_origin.source_id,
    )


def _escape_text(text: str | None) -> str | None:
    return text and escape_surrogates(text)
