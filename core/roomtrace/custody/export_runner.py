"""`export`: run an exporter on a verified report directory, and enter its output in the custody log."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple

from roomtrace.custody.events import ExportEvent
from roomtrace.custody.evidence_access import EvidenceAccess
from roomtrace.custody.export_context import ComparisonDossier, Dossier
from roomtrace.custody.integrity import load_verified_log
from roomtrace.custody.keys import check_key
from roomtrace.custody.log import RUN_OUTPUTS, CustodyLog
from roomtrace.custody.user_config import UserConfig, load_user_config
from roomtrace.errors import RoomtraceError, describe_exception
from roomtrace.hookspecs import Exporter
from roomtrace.plugin_registry import get_exporters
from roomtrace.records.settings import Case
from roomtrace.report.comparison_reader import ComparisonReport, is_comparison_directory
from roomtrace.report.reader import Report

LABEL_PATTERN = "[a-z0-9][a-z0-9_-]{0,39}"  # Lower case, so that two labels never collide on Windows.
MAX_LISTED_FAILURES = 10


class ExportResult(NamedTuple):
    path: Path
    custody_hash: str
    cautions: tuple[str, ...] = ()


def export(
    directory: Path,
    format: str,
    *,
    previews: bool = False,
    confirmed_only: bool = False,
    label: str | None = None,
    evidence: Sequence[Path] = (),
    masks: Path | None = None,
    index: Path | None = None,
    examiner: str | None = None,
    key: Path | None = None,
) -> ExportResult:
    """Write `directory/report.<suffix>`. An earlier export of that name moves into its own entry of the custody log.

    Args:
        directory: The output directory of `match` or `compare`.
        format: The name of an `Exporter`.
        previews: Include evidence pictures, with every mask painted out.
        confirmed_only: Write the short document of the examiner's confirmed findings.
        label: Write `report.<label>.<suffix>`, so that two exports of one format can exist side by side.
        evidence: The current locations of the evidence, if it has moved, or a host's case directory.
        masks: The current location of the run's masks, if the custody log does not store them.
        index: The current location of the index, whose method computes the automatic masks of previews.
        examiner: The name for the log entry. It and `key` default to the user configuration.
        key: A private key that signs the log entry.

    Raises:
        CustodyLogError: `directory` fails its custody check.
        RoomtraceError: An argument is invalid, or the exporter failed.
    """
    directory = Path(directory)
    exporter = _get_exporter(format)
    filename = _build_filename(exporter, label)
    is_comparison = is_comparison_directory(directory)
    write_export = _select_writer(exporter, is_comparison, confirmed_only)
    config = load_user_config(Case(examiner=examiner), key)
    check_key(config.key)
    log = load_verified_log(directory)
    with ExitStack() as resources:
        report = ComparisonReport(directory) if is_comparison else resources.enter_context(Report(directory))
        access = resources.enter_context(closing(EvidenceAccess(report, [Path(path) for path in evidence])))
        previewer = None
        if previews:
            from roomtrace.custody.previews import Previewer  # Loads NumPy, the decoders and the method.

            previewer = Previewer(access, log, masks and Path(masks), index and Path(index))
        context = log, access, previewer, config.case.examiner
        dossier = Dossier(report, *context) if isinstance(report, Report) else ComparisonDossier(report, *context)
        # The system deletes this file even after a kill, and the log is not locked while the exporter runs.
        try:
            temporary_file = resources.enter_context(TemporaryFile(dir=directory, prefix="."))
        except OSError as error:
            message = f"Cannot write in directory={directory}: {error.strerror}. Export from a copy."
            raise RoomtraceError(message) from error
        try:
            with open(temporary_file.fileno(), "w+b", closefd=False) as output:  # The exporter may close `output`.
                write_export(dossier, output)
        except RoomtraceError, OSError:
            raise
        except Exception as error:
            cause = describe_exception(error)
            raise RoomtraceError(f"The {format} exporter failed, so nothing was exported ({cause}).") from error
        temporary_file.seek(0)
        event = ExportEvent(exporter.format, filename, dossier.contains_evidence, log.hashes[-1], confirmed_only)
        log.append_entry(event, config, {filename: temporary_file})
    return ExportResult(directory / filename, log.hashes[-1], tuple(_iter_cautions(log, config, access)))


def _get_exporter(format: str) -> Exporter:
    exporters = get_exporters()
    if (exporter := exporters.get(format.lower())) is None:
        raise RoomtraceError(f"format={format!r} is unknown. Choose from {', '.join(sorted(exporters))}.")
    return exporter


def _build_filename(exporter: Exporter, label: str | None) -> str:
    if label is not None and not re.fullmatch(LABEL_PATTERN, label):
        raise RoomtraceError(f"label={label!r} is invalid; expected up to 40 lower-case letters, digits, - or _.")
    filename = ".".join(filter(None, ("report", label, exporter.suffix.lstrip("."))))
    if filename in RUN_OUTPUTS:
        raise RoomtraceError(f"The {exporter.format} exporter would replace {filename}; expected another suffix.")
    return filename


def _select_writer(exporter: Exporter, is_comparison: bool, confirmed_only: bool) -> Callable[[Any, BinaryIO], None]:
    if is_comparison and confirmed_only:
        raise RoomtraceError("confirmed_only=True needs a report of `match`; a comparison holds no decisions.")
    if not (is_comparison or confirmed_only):
        return exporter.write
    attribute, purpose = (
        ("write_comparison", "a comparison") if is_comparison else ("write_confirmed", "confirmed_only=True")
    )
    writer: Callable[[Any, BinaryIO], None] | None = getattr(exporter, attribute)
    if writer is None:
        choices = ", ".join(sorted(name for name, other in get_exporters().items() if getattr(other, attribute)))
        raise RoomtraceError(f"format={exporter.format!r} does not support {purpose}. Choose from {choices}.")
    return writer


def _iter_cautions(log: CustodyLog, config: UserConfig, access: EvidenceAccess) -> Iterator[str]:
    failures = list(access.failures.items())
    for path, cause in failures[:MAX_LISTED_FAILURES]:
        yield f"No picture of {path}: {cause}."
    if len(failures) > MAX_LISTED_FAILURES:
        yield f"No picture of {len(failures) - MAX_LISTED_FAILURES:,} more files, which the document lists."
    for name in log.list_preview_exports():
        yield f"{name} holds evidence pictures. Handle the directory as evidence."
    if not config.key and any(entry.key for entry in log.entries):
        yield "This export is not signed, though earlier entries are. --key FILE signs it."
