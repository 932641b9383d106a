"""`verify`: runs every check of a report directory, which it only reads."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from roomtrace.custody.integrity import check_integrity
from roomtrace.custody.keys import compute_fingerprint, load_public_key
from roomtrace.errors import RoomtraceError
from roomtrace.records.host_case import EvidenceLocation, HostCase
from roomtrace.report.comparison_reader import COMPARISON_FILENAME, is_comparison_directory
from roomtrace.report.evidence_locator import locate_evidence
from roomtrace.report.reader import Report
from roomtrace.verification.log_checks import check_log
from roomtrace.verification.report_schema import check_report_content
from roomtrace.verification.result import Verification


def verify(
    directory: Path,
    *,
    expect: str | None = None,
    public_keys: Sequence[Path] = (),
    evidence: Sequence[Path] = (),
    rerun: bool = False,
    index: Path | None = None,
    masks: Path | None = None,
    model: Path | None = None,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Verification:
    """Check the log, files and schema in `directory`; with `evidence` its hashes too, and with `rerun` its findings.

    `expect` is a custody hash that the log must contain, and `public_keys` are the trusted signers. `index`, `masks`
    and `model` are the current paths for a rerun, if they have moved. An invalid argument is no fault of the report,
    so it raises `RoomtraceError`.
    """
    moved_paths = {name: path for name, path in (("index", index), ("masks", masks), ("model", model)) if path}
    for parameter_name, path in moved_paths.items():
        if not Path(path).exists():
            raise RoomtraceError(f"{parameter_name}={path} does not exist; expected an existing directory.")
    if expect is not None and not re.fullmatch("[0-9a-f]{64}", expect := "".join(expect.split()).lower()):
        raise RoomtraceError(f"expect={expect} is not a custody hash; expected 64 hexadecimal digits.")
    trusted_fingerprints = {compute_fingerprint(load_public_key(Path(path))) for path in public_keys}
    integrity = check_integrity(Path(directory))
    result = check_log(integrity, expect, trusted_fingerprints)
    if is_comparison_directory(directory) or integrity.log.result_filename == COMPARISON_FILENAME:
        from roomtrace.verification.comparison import check_comparison  # It loads the whole pipeline.

        evidence_paths = [Path(path) for path in evidence]
        result.merge_result(check_comparison(integrity.log, evidence_paths, rerun, moved_paths, jobs, progress))
        return result
    try:
        report = Report(directory)
        result.merge_result(check_report_content(report))
    except RoomtraceError as error:
        result.faults.append(str(error))
        return result
    with report:
        if not (evidence or rerun):
            result.notes.append("The evidence was not hashed again: --evidence PATH does that.")
            return result
        from roomtrace.verification.evidence_hashes import check_evidence_hashes  # These two load the whole pipeline.
        from roomtrace.verification.rerun import rerun_analysis

        locations = _locate_sources(report, [Path(path) for path in evidence])
        result.merge_result(check_evidence_hashes(report, locations, None if rerun else progress))
        if rerun:
            settings = replace(report.head.run.settings, **{name: str(path) for name, path in moved_paths.items()})
            try:
                result.merge_result(rerun_analysis(report, integrity.log, locations, settings, jobs, progress))
            except RoomtraceError as error:
                advice = "--index, --masks and --model say where they now are"
                result.faults.append(f"The analysis could not be repeated ({advice}): {error}")
    return result


def _locate_sources(report: Report, given: Sequence[Path]) -> list[EvidenceLocation | None]:
    """A source that `given` does not hold is sought where it was, so that only moved evidence need be named.

    That is not done if one of `given` holds no source: the check would then pass on other files than were asked for.
    """
    locations = locate_evidence(report, given)
    paths = [location.directory if isinstance(location, HostCase) else location for location in locations if location]
    if all(locations) or not set(given) <= {*paths, *(path.parent for path in paths)}:
        return locations
    return [location or recorded for location, recorded in zip(locations, locate_evidence(report), strict=True)]
