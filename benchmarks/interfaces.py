"""Programs that `speed.py` times: the same work as a command, through the Python API or the worker.

python -m benchmarks.interfaces match|analyst|worker DIRECTORY INDEX OUT
"""

import base64
import json
import subprocess
import sys
from pathlib import Path

import roomtrace


def run_match(directory, index, output_directory):
    roomtrace.match([directory], output_directory, roomtrace.Settings(str(index))).close()


def run_analyst(directory, index, output_directory):
    analyst = roomtrace.Analyst(roomtrace.Settings(str(index)))
    for path in directory.iterdir():
        with roomtrace.open_path(path) as content:
            analyst.examine(content)


def run_worker(directory, index, output_directory):
    start = {"protocol": 1, "out": str(output_directory), "source": str(directory), "settings": {"index": str(index)}}
    files = (
        {"type": "file", "id": path.name, "path": path.name, "data": base64.b64encode(path.read_bytes()).decode()}
        for path in directory.iterdir()
    )
    lines = "".join(f"{json.dumps(request)}\n" for request in [{"type": "start", **start}, *files, {"type": "finish"}])
    subprocess.run([sys.executable, "-m", "roomtrace", "worker"], input=lines, text=True, check=True)


if __name__ == "__main__":
    {"match": run_match, "analyst": run_analyst, "worker": run_worker}[sys.argv[1]](*map(Path, sys.argv[2:]))
