"""Time the review page's server: its start and its queue on a large report, and searching again.

    python -m benchmarks.review INDEX EVIDENCE [--items 50000] [--pictures 50]

It matches the first pictures of the directory EVIDENCE against INDEX, and searches again with each. The large report
repeats those findings under new names and hashes. Times are of whole HTTP requests, including the custody log's entry.
"Ready" runs from starting the process to receiving the first page of the queue. The temporary directory needs about
10 kB an item.
"""

import argparse
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

import roomtrace
from tests.integrations.review.server import ServerProcess
from tests.plugins.exporters import cases

EXAMINER = "Benchmark"
REQUEST_COUNT, START_COUNT = 20, 5


def print_row(label, seconds):
    print(f"| {label} | {len(seconds)} | {statistics.median(seconds) * 1000:,.0f} | {max(seconds) * 1000:,.0f} |")


def time_requests(label, send_request, route, requests):
    seconds = []
    for request in requests:
        start_time = time.perf_counter()
        response = send_request(route, **request)
        seconds.append(time.perf_counter() - start_time)
        if response.status != 200:
            raise SystemExit(response.json()["error"])
    print_row(label, seconds)


def time_start(directory):
    start_time = time.perf_counter()
    with ServerProcess(directory) as server:
        if {server.get_route(route).status for route in ("case", "queue")} != {200}:
            raise SystemExit(f"The server for {directory} did not answer with status 200.")
        return time.perf_counter() - start_time


def get_central_box(item):
    width, height = item.width // 3, item.height // 3
    return {"x": width, "y": height, "width": width, "height": height}


def time_searches(directory, rooms):
    pictures = [{"item": index} for index in rooms]
    boxes = [{"item": index, "region": get_central_box(item)} for index, item in rooms.items()]
    searches = {
        "search with a picture": [[picture] for picture in pictures],
        "search with a box, the middle ninth": [[box] for box in boxes],
        "search with three pictures": [pictures[index : index + 3] for index in range(max(len(pictures) - 2, 1))],
    }
    with ServerProcess(directory) as server:
        time_requests("the first picture, while the model loads", server.get_route, "evidence", pictures[:1])
        revealed = [picture | {"revealed": True} for picture in pictures]
        time_requests("reveal a picture", server.get_route, "evidence", revealed)
        for label, input_lists in searches.items():
            requests = [{"examiner": EXAMINER, "inputs": inputs} for inputs in input_lists]
            time_requests(label, server.post_route, "search", requests)


def time_queue(directory, item_count, hotel_id):
    filters = {
        "a page of the queue": {},
        "filter by lead": {"lead": "none"},
        "filter by decision": {"decision": "undecided"},
        "filter by hotel, at any rank": {"text": hotel_id, "field": "any"},
        "filter by path": {"text": "7", "field": "path"},
    }
    subjects = [{"key": str(index * item_count // REQUEST_COUNT)} for index in range(REQUEST_COUNT)]
    decisions = [subject | {"examiner": EXAMINER, "verdict": "open"} for subject in subjects]
    print_row(f"ready, with {item_count:,} items", [time_start(directory) for _ in range(START_COUNT)])
    with ServerProcess(directory) as server:
        time_requests("open an item", server.get_route, "subject", subjects)
        time_requests("save a decision", server.post_route, "decision", decisions)
        for label, query in filters.items():
            time_requests(label, server.get_route, "queue", [query] * REQUEST_COUNT)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("index", type=Path)
    parser.add_argument("evidence", type=Path)
    parser.add_argument("--items", type=int, default=50_000)
    parser.add_argument("--pictures", type=int, default=50)
    arguments = parser.parse_args()
    paths = sorted(path for path in arguments.evidence.rglob("*") if path.is_file())[: arguments.pictures]
    with tempfile.TemporaryDirectory() as temporary_directory:
        small_case, large_case = Path(temporary_directory, "small"), Path(temporary_directory, "large")
        with roomtrace.match(paths, small_case, roomtrace.Settings(str(arguments.index))) as report:
            index_used = report.head.index
            rooms = {index: item for index, item in enumerate(report) if item.candidates}
        if not rooms:
            raise SystemExit(f"No picture in {arguments.evidence} was taken for a room.")
        items = [
            replace(item, path=f"{index}.jpg", source=0, hashes=cases.compute_hashes(index), group=None)
            for index, item in enumerate(islice(cycle(rooms.values()), arguments.items))
        ]
        cases.write_report(large_case, items, index=index_used)
        report_megabytes = (large_case / "report.json").stat().st_size / 1e6
        print(f"{index_used.hotels:,} hotels, {index_used.photographs:,} photographs; {report_megabytes:,.0f} MB\n")
        print("| request | times | median, ms | slowest, ms |\n| --- | ---: | ---: | ---: |")
        time_searches(small_case, rooms)
        time_queue(large_case, arguments.items, items[0].candidates[0].hotel_id)


if __name__ == "__main__":
    main()
