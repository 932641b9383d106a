"""Throughput of the Autopsy module, against `match` on the same files.

    python -m benchmarks.autopsy INDEX DIRECTORY

Run `.ci/hosts.sh` first. The module runs under real Jython on a real case database, as in the tests. Its time covers
the whole job: starting the worker, posting every result, the report and the HTML export. `match` writes no HTML.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from roomtrace import Report
from tests.integrations.autopsy.host import AutopsyHost

CANDIDATE_COUNT = "5"  # The module's default.


def run_roomtrace(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "roomtrace", *arguments], check=True, capture_output=True)


def read_rankings(report_directory: Path) -> list[tuple[str, tuple[str, ...]]]:
    """Return the SHA-256 and the ranked hotel ids of each decoded picture, sorted."""
    with Report(report_directory) as report:
        return sorted(
            (item.hashes.sha256, tuple(candidate.hotel_id for candidate in item.candidates))
            for item in report
            if item.hashes and item.palette
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--threads", type=int, default=2, help="ingest threads")
    parser.add_argument("--rounds", type=int, default=2, help="the fastest round of each is reported")
    arguments = parser.parse_args()
    files = sorted(path.resolve() for path in arguments.directory.rglob("*") if path.is_file())
    seconds: dict[str, list[float]] = {"match": [], "module": []}
    with tempfile.TemporaryDirectory() as name:
        temporary_directory = Path(name)
        run_roomtrace("autopsy", "install", "--to", temporary_directory / "modules", "--index", arguments.index)
        autopsy = AutopsyHost(temporary_directory / "modules", temporary_directory, jvm_options=[])
        for round_index in range(arguments.rounds):
            output_directory = temporary_directory / f"match-{round_index}"
            options = ("--index", arguments.index, "--top", CANDIDATE_COUNT, "--out", output_directory)
            start_time = time.perf_counter()
            run_roomtrace("match", arguments.directory, *options)
            seconds["match"].append(time.perf_counter() - start_time)

            autopsy.create_case(temporary_directory / f"case-{round_index}")
            source = autopsy.add_local_files("Files", files)
            start_time = time.perf_counter()
            autopsy.run_ingest(source, thread_count=arguments.threads)
            seconds["module"].append(time.perf_counter() - start_time)
            rankings = read_rankings(output_directory)
            if read_rankings(*autopsy.list_report_directories(source)) != rankings:
                sys.exit("The module and match gave different rankings.")
        autopsy.close()
    for interface, times in seconds.items():
        print(
            f"{interface:<8}{len(rankings) / min(times):.1f} pictures a second ({len(rankings)} in {min(times):.1f} s)"
        )
    print(f"The module runs at {min(seconds['match']) / min(seconds['module']):.0%} of match's speed.")


if __name__ == "__main__":
    main()
