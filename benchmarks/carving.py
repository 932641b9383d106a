"""Measure the carver's throughput, and what searching inside files adds to a case that embeds no pictures.

    python benchmarks/carving.py ../shared/rooms

All figures are CPU time on one core.
"""

import argparse
import json
import random
import sqlite3
import tempfile
import time
import tracemalloc
from contextlib import closing
from email.message import EmailMessage
from io import BytesIO
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from tables import print_heading, print_row

import roomtrace
from roomtrace.ingest.traversal import walk_evidence
from roomtrace.pipeline.evidence_worker import EvidenceWorker
from roomtrace_plugins.sources.embedded.carver import carve_pictures

BLOCK_BYTES = 32 << 20
TOTAL_BYTES = 512 << 20
PHOTOGRAPH_COUNT = 100


def encode_jpeg(path, size):
    file = BytesIO()
    Image.open(path).convert("RGB").resize(size).save(file, "JPEG", quality=92)
    return file.getvalue()


def read_text():
    return b"".join(path.read_bytes() for path in sorted(Path(json.__file__).parents[1].glob("*.py")))


def build_blocks(photographs, generator):
    """Return samples of data by description. Each is repeated to fill `TOTAL_BYTES`."""
    large_jpegs = [encode_jpeg(path, (4000, 3000)) for path in photographs[:4]]
    thumbnails = [encode_jpeg(path, (128, 96)) for path in photographs]
    return {
        "random bytes, as compressed or encrypted data is": generator.randbytes(BLOCK_BYTES),
        "zeros": bytes(BLOCK_BYTES),
        "text": read_text(),
        "12-megapixel JPEGs, end to end": b"".join(large_jpegs),
        "a thumbnail in every 100 kB": b"".join(data + generator.randbytes(100_000 - len(data)) for data in thumbnails),
        "thumbnails, end to end": b"".join(thumbnails),
    }


def count_pictures(block, size):
    def read_at(offset, count):
        start = offset % len(block)
        return block[start : start + count]

    return sum(1 for _ in carve_pictures(read_at, 0, size))


def measure_carver(photographs, generator):
    print_heading("data", "pictures", "MB/s", "peak memory, MB")
    for description, block in build_blocks(photographs, generator).items():
        start = time.process_time()
        picture_count = count_pictures(block, TOTAL_BYTES)
        seconds = time.process_time() - start
        tracemalloc.start()
        count_pictures(block, TOTAL_BYTES // 16)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print_row(description, f"{picture_count:,}", f"{TOTAL_BYTES / seconds / 1e6:,.0f}", f"{peak_bytes / 1e6:.1f}")


def write_mixed_case(directory, photographs, generator):
    """Write photographs among 1,000 other files, none of which embeds a picture."""
    text = read_text()

    def draw_text(size):
        start = generator.randrange(len(text) - size)
        return text[start : start + size].decode("ascii", "ignore")

    for index, path in enumerate(photographs):
        (directory / f"{index}.jpg").write_bytes(encode_jpeg(path, (1600, 1200)))
    for index in range(470):
        (directory / f"{index}.bin").write_bytes(b"data" + generator.randbytes(int(generator.lognormvariate(10, 2))))
        (directory / f"{index}.txt").write_text(draw_text(generator.randrange(200, 40_000)))
    for index in range(20):
        message = EmailMessage()
        message["From"], message["Subject"] = "a@example.org", str(index)
        message.set_content(draw_text(5000))
        (directory / f"{index}.eml").write_bytes(message.as_bytes())
        figure = Figure()
        figure.text(0, 0, draw_text(1500), parse_math=False)
        figure.savefig(directory / f"{index}.pdf")
        with closing(sqlite3.connect(directory / f"{index}.db")) as database, database:
            database.execute("CREATE TABLE messages (sender, time, body)")
            bodies = (draw_text(min(int(generator.lognormvariate(4, 1)), 5000)) for _ in range(5000))
            database.executemany("INSERT INTO messages VALUES ('sender', 1700000000, ?)", zip(bodies))


def measure_mixed_case(photographs, generator):
    """Time a worker's steps on each file: hashing alone, hashing with the search inside it, and analysis."""
    with tempfile.TemporaryDirectory() as directory:
        write_mixed_case(Path(directory), photographs, generator)
        entries, worker = list(walk_evidence([Path(directory)])), EvidenceWorker(roomtrace.Settings())
        hash_seconds = read_seconds = analysis_seconds = 0
        for entry in entries:
            start = time.process_time()
            worker.hash_entry(entry)
            hash_end = time.process_time()
            result = worker.read_entry(entry)
            read_end = time.process_time()
            if not result.listing:
                worker.analyse_entry(entry, result.hashes, None, True)
            hash_seconds += hash_end - start
            read_seconds += read_end - hash_end
            analysis_seconds += time.process_time() - read_end
    without_search, with_search = hash_seconds + analysis_seconds, read_seconds + analysis_seconds
    print_heading("mixed case", "without the search, s", "with it, s", "slower by")
    description = f"{len(entries):,} files, {sum(entry.size for entry in entries) / 1e6:.0f} MB"
    print_row(description, f"{without_search:.1f}", f"{with_search:.1f}", f"{with_search / without_search - 1:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rooms", type=Path, help="the directory of the Rooms benchmark")
    paths = sorted((parser.parse_args().rooms / "dev" / "gallery").glob("*/*.jpg"))[:PHOTOGRAPH_COUNT]
    measure_carver(paths, random.Random(0))
    measure_mixed_case(paths, random.Random(0))
