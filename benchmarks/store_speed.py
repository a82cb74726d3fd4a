"""Time the evidence store beside git's object store, and the shortening of tool output.

python benchmarks/store_speed.py
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from ues.context.shortening import shorten
from ues.context.store import EvidenceStore

ROUNDS = 3
UES = Path(sys.executable).with_name("ues")
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def log(size, seed):
    draw = random.Random(seed).randrange
    return "".join(
        f"tests/test_{draw(99)}.py::test_{draw(10**6)} took {draw(999)} ms\n"
        for _ in range(size // 40)
    )


def timed(action):
    start = time.perf_counter()
    result = action()
    return (time.perf_counter() - start) * 1000, result


def run(root, *command, stdin=b""):
    return subprocess.run(
        command, cwd=root, input=stdin, env=ENVIRONMENT, capture_output=True, check=True
    ).stdout


def one_round(count, size):
    """Milliseconds to put and to read the same files: ours, git's, and ours by the command."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        files = [root / f"{number}.log" for number in range(count)]
        for number, file in enumerate(files):
            file.write_text(log(size, number))
        run(root, "git", "init", "-q")
        store, names = EvidenceStore(root), "\n".join(file.name for file in files).encode()
        put, refs = timed(lambda: [store.put(file.read_bytes()).ref for file in files])
        git_put, ids = timed(
            lambda: run(root, "git", "hash-object", "-w", "--stdin-paths", stdin=names)
        )
        read, _ = timed(lambda: [store.read(ref) for ref in refs])
        git_read, _ = timed(lambda: run(root, "git", "cat-file", "--batch", stdin=ids))
        command, _ = timed(lambda: run(root, UES, "store", "get", refs[0]))
    return put, git_put, read, git_read, command


def main():
    rows = []
    for label, count, size in [("1,000 of 4 KB", 1000, 4000), ("1 of 20 MB", 1, 20_000_000)]:
        rounds = [one_round(count, size) for _ in range(ROUNDS)]
        rows.append([label, *map(min, zip(*rounds, strict=True))])
    headings = ["Records (ms)", "put", "git hash-object", "read", "git cat-file", "ues store get"]
    print(tabulate(rows, headings, tablefmt="github", floatfmt=".0f"), end="\n\n")
    rows = []
    for size in (20_000, 1_000_000, 10_000_000):
        output = log(size, 0)
        elapsed, _ = timed(lambda output=output: shorten(output, focus="Fix the slow tests"))
        rows.append([f"{size:,}", elapsed])
    print(tabulate(rows, ["Characters shortened", "ms"], tablefmt="github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
