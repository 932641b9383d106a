"""What a second examiner needs to verify and repeat the run, and the signature block."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from roomtrace.custody import ComparisonDossier, CustodyState, Dossier, ExportEvent, LogEntry
from roomtrace_plugins.exporters.document.blocks import Bullets, Content, Heading, SignatureLines, Table, Text
from roomtrace_plugins.exporters.document.components import build_abridged_notice, build_digest, build_facts
from roomtrace_plugins.exporters.formatting import format_count, format_examiner, format_timestamp
from roomtrace_plugins.exporters.text_escaping import escape_name, escape_path, escape_prose

MAX_SOURCES, MAX_LOG_ENTRIES = 50, 50
LOG_EXPLANATION = (
    "Each run, decision and export adds an entry to a log, with hashes that chain it to the entry before. This is the "
    "log as it stood just before this export."
)
UNSIGNED_NOTICE = (
    "The log is not signed. It shows that nothing was changed by accident. It cannot show that nothing was forged, "
    "unless the custody hash was noted somewhere else at the time."
)
SIGNATURE_ADVICE = "Check the signature against a public key that you had from the signer, not from this directory."


def build_section(dossier: Dossier | ComparisonDossier) -> Content:
    entries = dossier.custody.entries
    listed = [entries[0], *entries[1:][1 - MAX_LOG_ENTRIES :]]
    rows: list[list[Content]] = [
        [
            str(entry.number),
            format_timestamp(entry.time),
            _describe_event(entry),
            format_examiner(entry.examiner),
            "Yes" if entry.key else "No",
        ]
        for entry in listed
    ]
    return [
        _build_withheld_pictures(dossier),
        Heading("The run"),
        build_facts(_get_run_facts(dossier)),
        Heading("Chain of custody"),
        _build_custody_state(dossier),
        Table({"Entry": 7, "Time": 27, "Event": 33, "By": 25, "Signed": 8}, rows),
        build_abridged_notice(len(listed), len(entries), "entries", "the custody log holds"),
        _build_verify_command(dossier),
    ]


def build_short_section(dossier: Dossier) -> Content:
    facts = _get_run_facts(dossier)
    rows = {label: facts[label] for label in ("Evidence", "Ended", "Index", "Earlier report", "Findings digest")}
    rows["Software"] = f"Roomtrace {escape_name(dossier.custody.entries[0].version)}"
    return [
        _build_withheld_pictures(dossier),
        build_facts(rows),
        _build_custody_state(dossier),
        _build_verify_command(dossier),
    ]


def build_signature(dossier: Dossier | ComparisonDossier) -> Content:
    if isinstance(dossier, Dossier):
        source, digest = "the run that has this findings digest", dossier.report.head.findings_digest
    else:
        source, digest = "the comparison.json that has this SHA-256", dossier.custody.report_sha256
    statement = (
        "This document is the output of a tool. It supports the examiner's own report and does not replace it. "
        f"By signing, the examiner confirms that it was exported from {source}:"
    )
    labels = ["Name", "Organisation and position", "Signature", "Place and date"]
    return SignatureLines([statement, build_digest(digest)], labels)


def _build_withheld_pictures(dossier: Dossier | ComparisonDossier) -> Content:
    lines = [f"{escape_path(path)}: {escape_name(cause)}." for path, cause in dossier.evidence.failures.items()]
    return [Heading("Pictures that could not be reproduced"), Bullets(lines)] if lines else []


def _get_run_facts(dossier: Dossier | ComparisonDossier) -> dict[str, Content | None]:
    head = dossier.report.head
    run, index = head.run, head.index
    facts: dict[str, Content | None] = {
        "Evidence": [
            *map(escape_path, run.sources[:MAX_SOURCES]),
            *build_abridged_notice(MAX_SOURCES, len(run.sources), "sources", f"{dossier.log.result_filename} holds"),
        ],
        "Started": format_timestamp(run.started),
        "Ended": format_timestamp(run.ended) + (", cut short" if run.cut_short else ", complete"),
        "Resumed": format_count(run.resumed, "time") if run.resumed else None,
        "Command": escape_prose(shlex.join(run.command)),
        "Settings": _format_mapping(dict(_flatten_settings(msgspec.to_builtins(run.settings)))),
        "Method": f"{escape_name(head.method.name)} {_format_mapping(head.method.options)}".strip(),
        "Method's files": [[escape_name(name), build_digest(sha256)] for name, sha256 in head.method.files.items()],
        "Index": [escape_path(index.path), build_digest(index.digest)] if index else "None was used.",
        "Sensitive index": "It holds evidence, so none of its pictures is shown."
        if index and index.sensitive
        else None,
        "Software": _format_mapping(run.versions, " "),
        "Plugins": _format_mapping(run.plugins, " from "),
        "Platform": escape_name(run.platform),
    }
    if isinstance(dossier, Dossier):
        report_head, previous = dossier.report.head, dossier.report.head.previous
        facts["Known-file lists"] = [
            [f"{escape_path(used.path)}, {format_count(used.hash_count, 'hash', 'hashes')}", build_digest(used.sha256)]
            for used in report_head.known_hashes
        ]
        facts["Earlier report"] = (
            [f"{escape_path(previous.path)}, with the custody hash", build_digest(previous.custody_hash)]
            if previous
            else None
        )
        facts["Findings digest"] = build_digest(report_head.findings_digest)
    return facts


def _build_custody_state(dossier: Dossier | ComparisonDossier) -> Content:
    custody = dossier.custody
    facts: dict[str, Content | None] = {
        dossier.log.result_filename: build_digest(custody.report_sha256),
        "Custody hash": build_digest(custody.latest_hash),
        "Signing key": build_digest(custody.signed_by) if custody.signed_by else None,
        "Exported": f"{format_timestamp(dossier.exported)}, by {format_examiner(dossier.exported_by)}",
    }
    return [f"{LOG_EXPLANATION} {_describe_signatures(custody)}", build_facts(facts)]


def _build_verify_command(dossier: Dossier | ComparisonDossier) -> Content:
    return [
        "This command checks the report directory, hashes the evidence again and repeats the analysis:",
        Text(f"roomtrace verify DIR --evidence PATH --rerun --expect {dossier.custody.latest_hash}", "code"),
    ]


def _describe_signatures(custody: CustodyState) -> str:
    last_number = max((entry.number for entry in custody.entries if entry.key), default=None)
    if last_number is None:
        return UNSIGNED_NOTICE
    state = (
        "The log is signed." if custody.signed_by else f"Entries up to {last_number} are signed; later ones are not."
    )
    return f"{state} {SIGNATURE_ADVICE}"


def _describe_event(entry: LogEntry[Any]) -> str:
    if isinstance(entry.event, ExportEvent):
        scope = ", confirmed findings only" if entry.event.confirmed_only else ""
        return f"Export of {entry.event.file}{scope}{', with evidence pictures' if entry.event.previews else ''}"
    return str(entry.event.__struct_config__.tag).capitalize() + (
        ", from the earlier report" if entry.copied_from else ""
    )


def _flatten_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten_settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield prefix + key, value


def _format_mapping(values: Mapping[str, object], separator: str = " = ") -> str:
    return "; ".join(f"{escape_name(key)}{separator}{escape_name(str(value))}" for key, value in values.items())
