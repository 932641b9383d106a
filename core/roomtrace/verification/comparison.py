"""The checks of a comparison directory that follow those of its custody log: schema, hashes and rerun."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import dist
from pathlib import Path

import jsonschema
import msgspec
from msgspec.structs import replace

from roomtrace.comparison.pairing import PairComparison
from roomtrace.comparison.worker import ComparisonWorker, create_comparer
from roomtrace.custody.log import CustodyLog
from roomtrace.custody.run_masks import RunMasks
from roomtrace.errors import RoomtraceError
from roomtrace.execution.worker_pool import ProgressCallback, WorkerPool
from roomtrace.ingest.reader import locate_entry
from roomtrace.records.comparison import ComparedPair
from roomtrace.records.evidence import Entry
from roomtrace.records.host_case import EvidenceLocation
from roomtrace.records.items import FileAddress, Item, get_file_address
from roomtrace.records.settings import Settings
from roomtrace.report.comparison_reader import COMPARISON_FILENAME, ComparisonReport
from roomtrace.report.evidence_locator import locate_evidence
from roomtrace.utils.files import load_schema
from roomtrace.verification.evidence_hashes import check_evidence_hashes
from roomtrace.verification.result import Verification

SAMPLE_SIZE = 20
SCORE_TOLERANCE = 0.5  # Another processor rounds the int8 network differently, which changes a few matches.
POINT_TOLERANCE = 0.02  # Of a picture's side.

PairsByAddress = dict[tuple[FileAddress, FileAddress], ComparedPair]


def check_comparison(
    log: CustodyLog,
    evidence: Sequence[Path],
    rerun: bool,
    moved_paths: Mapping[str, Path],
    jobs: int | None,
    progress: ProgressCallback | None,
) -> Verification:
    """Check the comparison in the directory of `log`. The parameters are those of `verify`.

    A source that `evidence` does not hold is sought where it was, so only the side that has moved need be named.
    """
    try:
        report = ComparisonReport(log.directory)
    except RoomtraceError as error:
        return Verification([str(error)])
    result = _check_schema(report)
    if not (evidence or rerun):
        result.notes.append("The pictures were not hashed again: --evidence PATH does that.")
        return result
    given_locations, recorded_locations = locate_evidence(report, evidence), locate_evidence(report)
    locations = [given or recorded for given, recorded in zip(given_locations, recorded_locations, strict=True)]
    result.merge_result(check_evidence_hashes(report, locations, None if rerun else progress))
    if rerun:
        settings = replace(report.head.run.settings, **{name: str(path) for name, path in moved_paths.items()})
        try:
            result.merge_result(_rerun_comparison(report, log, locations, settings, jobs, progress))
        except RoomtraceError as error:
            result.faults.append(f"The comparison could not be repeated (--index or --model names the model): {error}")
    return result


def _check_schema(report: ComparisonReport) -> Verification:
    """jsonschema is too slow for all of a large comparison, so it gets a sample of each long list."""
    document = msgspec.json.decode((report.directory / COMPARISON_FILENAME).read_bytes())
    for name in "questioned", "references", "pairs":
        document[name] = document[name][:: len(document[name]) // SAMPLE_SIZE + 1]
    faults = [
        f"{COMPARISON_FILENAME} does not fit its schema at {error.json_path}: {error.message:.200}."
        for error in jsonschema.Draft202012Validator(load_schema("comparison")).iter_errors(document)
    ]
    return Verification(
        faults, [] if faults else [f"{COMPARISON_FILENAME} fits its schema. Pairs: {len(report.pairs):,}."]
    )


def _rerun_comparison(
    report: ComparisonReport,
    log: CustodyLog,
    locations: Sequence[EvidenceLocation | None],
    settings: Settings,
    jobs: int | None = None,
    progress: ProgressCallback | None = None,
) -> Verification:
    """Compare the files of `report` again, at `locations` and with the masks in `log`. Nothing is written."""
    head = report.head
    if not all(locations):
        return Verification(notes=["The comparison was not repeated, because evidence is missing."])
    _, comparer = create_comparer(settings)
    logged_masks = RunMasks(log)
    masks = {get_file_address(item): logged_masks.read_mask(item.mask_sha256) for item in report}
    with WorkerPool(partial(ComparisonWorker, settings), jobs) as pool:
        comparison = PairComparison(
            pool, lambda entry, _: masks.get(get_file_address(entry)), head.run.time_limit, progress
        )
        sides = [
            comparison.list_side(_locate_entries(items, locations)) for items in (head.questioned, head.references)
        ]
        pairs = comparison.compare_sides(*sides)
    repeated = _index_pairs(pairs, *(side.build_items() for side in sides))
    recorded = _index_pairs(report.pairs, head.questioned, head.references)
    result = Verification([f"Rerun: {difference}." for difference in _iter_differences(recorded, repeated)])
    if comparer.matcher_used.files != head.matcher.files:
        result.faults.append("Rerun: the matcher's model or parameters are not the ones that the comparison cites.")
    if result:
        precision = "digit for digit" if pairs == report.pairs else f"with scores within {SCORE_TOLERANCE}"
        result.notes.append(f"The rerun gave the same results, {precision}.")
    return result


def _locate_entries(items: Sequence[Item], locations: Sequence[EvidenceLocation | None]) -> list[Entry]:
    outermost = ((item, locations[item.source]) for item in items if item.hashes and not item.containers)
    entries = (locate_entry(item, location) for item, location in outermost if location)
    return [replace(entry, expected_sha256=None) for entry in entries if entry]


def _index_pairs(
    pairs: Sequence[ComparedPair], questioned: Sequence[Item], references: Sequence[Item]
) -> PairsByAddress:
    return {
        (get_file_address(questioned[pair.questioned_index]), get_file_address(references[pair.reference_index])): pair
        for pair in pairs
    }


def _iter_differences(recorded: PairsByAddress, repeated: PairsByAddress) -> Iterator[str]:
    for address, pair in recorded.items():
        name = f"{pair.questioned} with {pair.reference}"
        if (other := repeated.get(address)) is None:
            yield f"{name} could not be compared again"
        elif (pair.result, pair.mirrored) != (other.result, other.mirrored):
            yield f"{name} is {_format_result(other)}, where the comparison has {_format_result(pair)}"
        elif pair.result != "inconclusive" and not _is_within_tolerance(pair, other):
            yield f"{name} differs in its score or its correspondences"
    for address in sorted(repeated.keys() - recorded.keys()):
        if (pair := repeated[address]).result != "inconclusive":
            yield f"{pair.questioned} with {pair.reference} is {_format_result(pair)}, and is not in the comparison"


def _format_result(pair: ComparedPair) -> str:
    return f"{pair.result}{' and mirrored' if pair.mirrored else ''} (score {pair.score})"


def _is_within_tolerance(pair: ComparedPair, other: ComparedPair) -> bool:
    """Return whether the scores agree, and at least half of the correspondences of `pair` were found again."""
    points, other_points = (
        [point.questioned + point.reference for point in value.correspondences] for value in (pair, other)
    )
    found_count = sum(any(dist(point, candidate) < POINT_TOLERANCE for candidate in other_points) for point in points)
    return abs(pair.score - other.score) <= SCORE_TOLERANCE and 2 * found_count >= len(points)
