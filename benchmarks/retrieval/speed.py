"""Time and memory of `ues context`, as a whole process, on 5,000 files (Linux or macOS).

python benchmarks/retrieval/speed.py FOLDER...

The files are copied from the folders, in the order given, until there are enough.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from statistics import median

from tabulate import tabulate

from ues.context.repository.walk import walk
from ues.files import CACHE_FOLDER, MEGABYTE

TASKS = (
    "Release the buffer when the handshake fails",
    "Fix the race between closing a channel and its pending timeout",
    "Reject a header value with a trailing space",
    "Add an option to limit the size of a decoded frame",
    "The connection pool leaks when a DNS lookup is cancelled",
    "Do not retry a request whose body was already sent",
    "Use the configured proxy for redirects too",
)
RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def run(task: str, root: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds and peak megabytes."""
    command = [Path(sys.executable).with_name("ues"), "context", task, root, "--budget", "12000"]
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - start
    if status:
        raise SystemExit("ues context failed")
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * RSS_UNIT / MEGABYTE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--files", type=int, default=5000)
    options = parser.parse_args()
    found = ((folder, path) for folder in options.folders for path in walk(folder.resolve()))
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        copies = []
        for folder, path in islice(found, options.files):
            copies.append(root / folder.name / path)
            copies[-1].parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / path, copies[-1])
        runs = {"first index and query": [], "later query": [], "query after an edit": []}
        first, later, edited = runs.values()
        for task in TASKS[:3]:
            shutil.rmtree(root / CACHE_FOLDER, ignore_errors=True)
            first.append(run(task, root))
        for task, file in zip(TASKS, reversed(copies), strict=False):
            later.append(run(task, root))
            file.write_bytes(file.read_bytes() + b"\n")
            time.sleep(0.1)
            edited.append(run(task, root))
        size = sum(file.stat().st_size for file in copies) / MEGABYTE
    print(f"{len(copies):,} files, {size:.0f} MB\n")
    rows = []
    for name, each in runs.items():
        wall, cpu, memory = zip(*each, strict=True)
        rows.append([name, median(wall), max(wall), median(cpu), round(max(memory))])
    print(tabulate(rows, ["Run", "Median s", "Slowest s", "CPU s", "Peak MB"], "github", ".2f"))


if __name__ == "__main__":
    main()
