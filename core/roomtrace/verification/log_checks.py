"""What a custody log proves: its signatures, an expected hash, and the log that it continues."""

from collections.abc import Sequence

from roomtrace.custody.events import Event, ExportEvent, LogEntry
from roomtrace.custody.integrity import IntegrityResult
from roomtrace.custody.log import CustodyLog
from roomtrace.verification.result import Verification

UNSIGNED_NOTE = (
    "The log is not signed. It shows that nothing was changed by accident, but not that nothing was forged: "
    "whoever can edit the report can write a new log. A custody hash noted at the time (--expect) rules that out."
)


def check_log(integrity: IntegrityResult, expected_hash: str | None, trusted_fingerprints: set[str]) -> Verification:
    """Return the faults in `integrity`, with those of the signatures and of `expected_hash`."""
    log, result = integrity.log, Verification(list(integrity.faults))
    if not integrity.chain_is_intact:
        return result
    result.custody_hash = log.latest_hash
    result.notes.append(
        f"The custody log's chain is intact. Entries: {len(log.entries):,}. Files checked: {len(log.list_files()):,}."
    )
    if previous_hash := log.entries[0].previous:
        result.notes.append(
            f"It continues the log of an earlier report. Check that report with --expect {previous_hash}."
        )
    if copied_count := sum(entry.copied_from is not None for entry in log.entries):
        result.notes.append(f"Review entries copied from that log, with their own times and names: {copied_count:,}.")
    result.merge_result(_check_signatures(log.entries, trusted_fingerprints))
    if expected_hash is not None:
        result.merge_result(_check_expected_hash(log, expected_hash))
    result.notes += [f"Not covered by the log: {path}" for path in integrity.unlisted_paths]
    result.notes += [
        f"{path} holds evidence pictures: previews or approved charts." for path in log.list_preview_exports()
    ]
    return result


def _check_signatures(entries: Sequence[LogEntry[Event]], trusted_fingerprints: set[str]) -> Verification:
    signers = trusted_fingerprints or {entry.key for entry in entries if entry.key}
    signed_entries = [entry for entry in entries if entry.key in signers]
    if not signed_entries:
        if not trusted_fingerprints:
            return Verification(notes=[UNSIGNED_NOTE])
        fingerprints = " or ".join(sorted(trusted_fingerprints))
        return Verification([f"No manifest of the custody log is signed by the public key {fingerprints}."])
    last_signed = signed_entries[-1]
    key_origin = (
        "which you supplied"
        if trusted_fingerprints
        else "which came with the report and so proves nothing yet: check it against the signer's own with --public-key"
    )
    notes = [f"Entries up to {last_signed.number} are signed by the key {last_signed.key}, {key_origin}."]
    for entry in entries:
        if entry.number > last_signed.number:
            notes.append(
                f"Added after the last signature{' by your key' if entry.key else ''}: {_describe_entry(entry)}"
            )
        elif entry.key not in signers:
            notes.append(f"Covered only by a later signature: {_describe_entry(entry)}")
    return Verification(notes=notes)


def _check_expected_hash(log: CustodyLog, expected_hash: str) -> Verification:
    if expected_hash == log.entries[0].previous:  # Anyone can cite a hash, so it vouches for nothing in this log.
        return Verification(
            [
                f"The hash {expected_hash} is that of the earlier report, which this one continues. Verify that "
                "report with it, and this one with the hash that was printed when it was written."
            ]
        )
    if expected_hash not in log.hashes:
        return Verification(
            [f"The custody log never had the hash {expected_hash}: it was truncated or rewritten, or that is mistyped."]
        )
    number = log.hashes.index(expected_hash) + 1
    notes = [f"The expected hash is that of entry {number}, so nothing up to it was changed."]
    notes += [f"Added after the expected hash: {_describe_entry(entry)}" for entry in log.entries[number:]]
    return Verification(notes=notes)


def _describe_entry(entry: LogEntry[Event]) -> str:
    event = entry.event
    action = f"export of {event.file}" if isinstance(event, ExportEvent) else event.__struct_config__.tag
    examiner = entry.examiner or "no named examiner"
    return f"entry {entry.number}, {action}, {entry.time:%Y-%m-%d %H:%M:%S} UTC, by {examiner}"
