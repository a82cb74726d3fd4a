"""Time every feature through each of its interfaces, at three sizes, with peak memory.

    python benchmarks/everything.py [WORD ...] [--rounds N] [--seed N]

Words pick the workloads whose titles hold them; `start` picks the small commands. A peer is timed
if it is on PATH. Needs Linux, Chromium and the `dev` extra.
"""

import argparse
import random
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from tabulate import tabulate
from timing import live_workloads, runtime_workloads, skill_workloads, starts  # noqa: F401
from timing.interfaces import Sample
from timing.registry import WORKLOADS

START_ROUNDS = 15


def measure(calls, folder, rounds):
    """The calls take turns, so that a busy moment slows them all. Gives medians by name."""
    samples = defaultdict(list)
    for _ in range(rounds):
        for call in calls:
            if sample := call.sample(folder):
                samples[call.name].append(sample)
    return {name: Sample(*map(median, zip(*each, strict=True))) for name, each in samples.items()}


def start_rows(folder):
    for calls in starts.groups(folder):
        medians = measure(calls, folder, START_ROUNDS)
        floor = medians[calls[0].name].seconds
        for name, (seconds, megabytes) in medians.items():
            yield [name, f"{seconds * 1000:,.0f}", f"{seconds / floor:.2f}", f"{megabytes:,.0f}"]


def workload_rows(title, scratch, rounds, seed):
    prepare, sizes = WORKLOADS[title]
    by_size = []
    for size in sizes:
        folder = Path(tempfile.mkdtemp(dir=scratch))
        by_size.append(measure(prepare(folder, size, random.Random(seed)), folder, rounds))
    heading = f"{title}: {', '.join(f'{size:,}' for size in sizes)}"
    for name in by_size[0]:
        small, medium, large = (medians[name] for medians in by_size)
        times = [f"{each.seconds * 1000:,.0f}" for each in (small, medium, large)]
        growth = f"{large.seconds / medium.seconds:.1f}"
        yield [heading, name, *times, growth, f"{large.megabytes:,.0f}"]
        heading = ""


def show(rows, headers):
    print(tabulate(rows, headers, "github", disable_numparse=True), end="\n\n", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other inputs")
    given = parser.parse_args()
    picked = [title for title in ("start", *WORKLOADS) if any(w in title for w in given.words)]
    rows = []
    for title in picked:
        with tempfile.TemporaryDirectory() as scratch:
            if title == "start":
                folder = Path(tempfile.mkdtemp(dir=scratch))
                show(start_rows(folder), ["Start", "ms", "Ratio", "Peak MB"])
            else:
                rows += workload_rows(title, scratch, given.rounds, given.seed)
    if rows:
        headers = ["Workload and sizes", "Interface", "Small, ms", "A tenth, ms", "Large, ms"]
        show(rows, [*headers, "Growth", "Peak MB"])


if __name__ == "__main__":
    main()
