"""Time Roomtrace beside its peers, as whole commands on every core, and print the rows of `docs/speed.md`.

    python -m benchmarks.speed SHARED WORK [--only ROW...] [--profiles default fast] [--baseline PROGRAM]

It needs the extra `peers`, Linux, about 20 GB in WORK, and an otherwise idle machine. Generated inputs and indexes are
kept in WORK: delete its `index-*` directories after a change of model. Each peer runs once for all profiles.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks import inputs
from benchmarks.tables import print_heading, print_row
from roomtrace import Index

ROOMTRACE = Path(sys.executable).with_name("roomtrace")
PEERS_DIRECTORY = Path(__file__).parent / "peers"
PROFILE_OPTIONS = {"default": (), "fast": ("--set", "profile=fast"), "colour": ("--method", "colour")}
ADDED_FILE_COUNT = 100
MILLION_COMMAND = sys.executable, "-m", "benchmarks.million"


class Measurement(NamedTuple):
    seconds: float
    peak_bytes: int  # Summed over the command's processes, without pages that are mapped from files.
    stdout: str


def time_command(*command):
    start_time, peak_bytes = time.perf_counter(), 0
    with psutil.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        while True:
            try:
                stdout, stderr = process.communicate(timeout=0.5)
                break
            except subprocess.TimeoutExpired:
                peak_bytes = max(peak_bytes, measure_private_memory(process))
    if process.returncode:
        sys.exit(stderr)
    return Measurement(time.perf_counter() - start_time, peak_bytes, stdout)


def measure_private_memory(process):
    try:
        usages = [member.memory_info() for member in (process, *process.children(recursive=True))]
    except psutil.NoSuchProcess:
        return 0
    return sum(usage.rss - usage.shared for usage in usages)


def time_peer(name, *arguments):
    return time_command(sys.executable, PEERS_DIRECTORY / f"{name}.py", *arguments).seconds


def print_ratio(label, duration, peer_duration, unit="s"):
    ratio = f"{peer_duration / duration:.1f} times as fast"
    print_row(label, f"{duration:.1f} {unit}", f"{peer_duration:.1f} {unit}", ratio)


def print_measurement(label, measurement, note=""):
    memory = f"{measurement.peak_bytes / 1e9:.2f} GB" if measurement.peak_bytes else ""
    print_row(label, f"{measurement.seconds:.2f} s", "", ", ".join(filter(None, [note, memory])))


class Benchmark:
    """Each method named `time_<row>` prints the rows that `--only <row>` selects."""

    def __init__(self, arguments):
        self.arguments, self.profiles = arguments, arguments.profiles
        self.work_directory, self.rooms = arguments.work.resolve(), arguments.shared.resolve() / "rooms"
        self.gallery, self.queries = self.rooms / "dev" / "gallery", self.rooms / "dev" / "queries"
        self.peer_vectors = self.work_directory / "peer-gallery.npy"

    def prepare_input(self, name, generate_files, *arguments):
        directory = self.work_directory / name
        if not directory.exists():
            (temporary_directory := self.clear_directory("incomplete")).mkdir()
            generate_files(temporary_directory, *arguments)
            temporary_directory.rename(directory)
            os.sync()  # Otherwise the write-back would be timed.
        return directory

    def clear_directory(self, name):
        shutil.rmtree(self.work_directory / name, ignore_errors=True)
        return self.work_directory / name

    def run_build(self, gallery, name, profile, program=ROOMTRACE):
        index = self.clear_directory(name)
        return time_command(program, "index", "build", gallery, "--index", index, *PROFILE_OPTIONS[profile]).seconds

    def get_index(self, profile):
        if not (self.work_directory / f"index-{profile}" / "manifest.json").exists():
            self.run_build(self.gallery, f"index-{profile}", profile)
        return self.work_directory / f"index-{profile}"

    def run_match(self, evidence, index, program=ROOMTRACE):
        return time_command(program, "match", evidence, "--index", index, "--out", self.clear_directory("report"))

    @cached_property
    def large_jpegs(self):
        return self.prepare_input("large", inputs.generate_large_jpegs, self.rooms)

    @cached_property
    def thousand_queries(self):
        return self.prepare_input("thousand", inputs.copy_thousand_queries, self.rooms)

    @cached_property
    def million_index(self):
        row_count, hotels = self.arguments.photographs, self.rooms.parent / "hotels50k" / "hotel_info.csv"
        source = self.get_index(self.profiles[0])

        def generate_index(directory):
            time_command(*MILLION_COMMAND, "build", source, hotels, directory, row_count)

        return self.prepare_input(f"index-{self.profiles[0]}-{row_count}", generate_index)

    def get_case(self, file_count):
        return self.prepare_input(f"case-{file_count}", inputs.generate_mixed_case, self.rooms, file_count)

    def time_build(self):
        peer_seconds = {"float32": time_peer("dinov2", self.gallery, "float32", self.peer_vectors)}
        if "bf16" in Path("/proc/cpuinfo").read_text():  # Emulated bfloat16 is far slower than float32.
            peer_seconds["bfloat16"] = time_peer("dinov2", self.gallery, "bfloat16", self.work_directory / "peer.npy")
        for profile in self.profiles:
            seconds = self.run_build(self.gallery, f"index-{profile}", profile)
            for precision, duration in peer_seconds.items():
                print_ratio(f"`index build`, {profile}, the `dev` gallery; peer in {precision}", seconds, duration)
            index = Index(self.get_index(profile))
            row_bytes = sum(shard.size for shard in index.manifest.contents.shards) / len(index.gallery.active_rows)
            print_row("its size without the model", f"{row_bytes / 1000:.2f} kB a photograph", "", "")

    def time_large(self):
        peer_seconds = time_peer("dinov2", self.large_jpegs, "float32", self.work_directory / "peer.npy")
        for profile in self.profiles:
            seconds = self.run_build(self.large_jpegs, "temporary", profile)
            print_ratio(f"`index build`, {profile}, 240 JPEGs of 12 megapixels", seconds, peer_seconds)

    def time_colour(self):
        for name, gallery in ("the `dev` gallery", self.gallery), ("240 JPEGs of 12 megapixels", self.large_jpegs):
            peer_seconds = time_peer("median_cut", gallery, self.work_directory / "peer.json")
            seconds = sorted(self.run_build(gallery, "temporary", "colour") for _ in range(3))[1]
            print_ratio(f"`index build`, `colour`, {name}, median of 3", seconds, peer_seconds)

    def time_match(self):
        if not self.peer_vectors.exists():
            time_peer("dinov2", self.gallery, "float32", self.peer_vectors)
        peer_seconds = time_peer("dinov2", self.queries, "float32", self.work_directory / "peer.npy", self.peer_vectors)
        for profile in self.profiles:
            seconds = self.run_match(self.queries, self.get_index(profile)).seconds
            print_ratio(f"`match`, {profile}, the `dev` queries", seconds, peer_seconds)

    def time_search(self):
        truth = self.rooms / "dev" / "truth.csv"
        result = time_command(*MILLION_COMMAND, "search", self.million_index, self.thousand_queries, truth)
        figures, label = json.loads(result.stdout), f"first-stage search of {self.arguments.photographs:,}"
        for key, name in ("single", "one query"), ("batched", "each of 1,000"):
            print_ratio(f"{label}, {name}", *(1000 * seconds for seconds in figures[key]), "ms")
        print_row("its top-100", *(f"{percent:.1f}%" for percent in figures["top-100"]), "")

    def time_object(self):
        seconds = float(time_command(*MILLION_COMMAND, "objects", self.million_index, self.thousand_queries).stdout)
        print_row(f"one object among {self.arguments.photographs:,}, warm, median of 5", f"{seconds:.2f} s", "", "")

    def time_million(self):
        queries, index = self.thousand_queries, self.million_index
        print_measurement(
            "`match` of 1,000 pictures against the `dev` gallery",
            self.run_match(queries, self.get_index(self.profiles[0])),
        )
        print_measurement(f"the same against {self.arguments.photographs:,}", self.run_match(queries, index))
        runs = sorted(self.run_match(min(queries.rglob("*.jpg")), index) for _ in range(5))
        print_measurement("opening that index and answering one picture, median of 5", runs[2])
        additions = self.prepare_input("hundred", inputs.copy_hundred_photographs, self.rooms)
        # Files of an index are replaced and never modified, so hard links make a safe copy.
        index_copy = shutil.copytree(index, self.clear_directory("temporary"), copy_function=os.link)
        measurement = time_command(ROOMTRACE, "index", "add", additions, "--index", index_copy)
        print_measurement("`index add` of 100 photographs to it", measurement)

    def time_case(self):
        file_count, baseline, profile = self.arguments.files, self.arguments.baseline, self.profiles[-1]
        case, label = self.get_case(file_count), f"`match`, {profile}, a mixed case of {file_count:,} files"
        measurement = self.run_match(case, self.get_index(profile))
        print_measurement(label, measurement, f"{file_count / measurement.seconds:.0f} files a second")
        report = self.work_directory / "report"
        for name in "html", "pdf", "csv", "kml", "case", "vics":
            print_measurement(
                f"its `export --format {name}`", time_command(ROOMTRACE, "export", report, "--format", name)
            )
        print_measurement("its `verify`", time_command(ROOMTRACE, "verify", report))
        added, output_directory = self.get_case(ADDED_FILE_COUNT), self.clear_directory("continued")
        measurement_of_addition = time_command(
            ROOMTRACE, "match", added, "--previous", report, "--out", output_directory
        )
        print_measurement(f"`match --previous`, {ADDED_FILE_COUNT} more files", measurement_of_addition)
        if baseline:
            if not (self.work_directory / "index-baseline" / "manifest.json").exists():
                self.run_build(self.gallery, "index-baseline", "default", baseline)
            baseline_seconds = self.run_match(case, self.work_directory / "index-baseline", baseline).seconds
            print_ratio(f"{label}, against the baseline", measurement.seconds, baseline_seconds)

    def time_formats(self):
        for label, evidence in [
            ("the case of 10,000 as an E01", self.prepare_input("e01", inputs.generate_e01, self.get_case(10_000))),
            ("40 HEICs of 12 megapixels", self.prepare_input("heic", inputs.generate_heics, self.rooms)),
            ("four minutes of 720p video", self.prepare_input("video", inputs.generate_videos, self.rooms)),
        ]:
            print_measurement(f"`match`, {label}", self.run_match(evidence, self.get_index(self.profiles[0])))

    def time_interfaces(self):
        evidence, index = self.queries / "absent", self.get_index(self.profiles[0])
        print_measurement("100 rooms: the command `match`", self.run_match(evidence, index))
        for name, label in (
            ("match", "`roomtrace.match` in Python"),
            ("worker", "the worker"),
            ("analyst", "`Analyst.examine`, in one process"),
        ):
            arguments = name, evidence, index, self.clear_directory("report")
            print_measurement(label, time_command(sys.executable, "-m", "benchmarks.interfaces", *arguments))

    def time_hashes(self):
        evidence = self.prepare_input("one", inputs.copy_one_photograph, self.rooms)
        for path in sorted(self.prepare_input("hashes", inputs.generate_hash_lists).iterdir()):
            options = "--method", "colour", "--known-hashes", path, "--out", self.clear_directory("report")
            measurement = time_command(ROOMTRACE, "match", evidence, *options)
            print_measurement(f"`match` of one file with ten million known {path.stem} hashes", measurement)

    def time_compare(self):
        questioned, references = min((self.queries / "phone").iterdir()), sorted(self.gallery.glob("*/*"))
        for count in 20, 200:
            options = [word for path in references[:count] for word in ("--reference", path)]
            measurement = time_command(
                ROOMTRACE, "compare", questioned, *options, "--out", self.clear_directory("comparison")
            )
            print_measurement(f"`compare`, one picture against {count} references", measurement)

    def time_startup(self):
        print_measurement("`roomtrace --help`, best of 5", min(time_command(ROOMTRACE, "--help") for _ in range(5)))
        gallery = self.prepare_input("one", inputs.copy_one_photograph, self.rooms)
        for profile in *self.profiles, "colour":
            seconds = min(self.run_build(gallery, "temporary", profile) for _ in range(3))
            print_row(f"`index build`, {profile}, one photograph, best of 3", f"{seconds:.2f} s", "", "")

    def time_review(self):
        index = self.get_index(self.profiles[0])
        print(f"\n{time_command(sys.executable, '-m', 'benchmarks.review', index, self.queries / 'phone').stdout}")


def main():
    rows = [name.removeprefix("time_") for name in vars(Benchmark) if name.startswith("time_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--only", nargs="+", choices=rows, default=rows)
    parser.add_argument(
        "--profiles",
        nargs="+",
        choices=PROFILE_OPTIONS,
        default=["default", "fast"],
        help="Rows that time one profile use the first, but `case` uses the last.",
    )
    parser.add_argument("--baseline", type=Path, help="The `roomtrace` program of an earlier release, for `case`.")
    parser.add_argument("--files", type=int, default=100_000, help="The size of the mixed case.")
    parser.add_argument("--photographs", type=int, default=1_000_000, help="The size of the synthetic index.")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    # An installed package starts from cached bytecode, so an editable one is timed with it too.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for profile in arguments.profiles:
        time_command(ROOMTRACE, "model", "fetch", *PROFILE_OPTIONS[profile])
    benchmark = Benchmark(arguments)
    print_heading("work", "Roomtrace", "peer", "result")
    for row in arguments.only:
        getattr(benchmark, f"time_{row}")()


if __name__ == "__main__":
    main()
