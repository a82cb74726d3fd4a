"""Time the checks of a static page beside another checkout of UES, such as the last release.

Usage: python benchmarks/static_page.py CHECKOUT [--rounds N]
Needs the `browser` extra. Each checkout keeps a browser open, and they take turns. CPU time is that
of Python, Playwright and Chromium together.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path, PurePosixPath
from statistics import mean, median

import psutil
from tabulate import tabulate

JOBS = ("screenshot by URL", "screenshot of an open page", "spec")
CARDS = "".join(f"<p id=p{n}>Tea number {n} <button id=b{n}>Add</button>" for n in range(10))
SPEC = {"elements": [{"id": f"b{n}", "role": "button", "name": "Add"} for n in range(10)]}


def cpu_seconds():
    """A process that ends hands its time to its parent, so then the count starts again."""
    own = psutil.Process()
    while True:
        with suppress(psutil.NoSuchProcess):
            return sum(sum(one.cpu_times()[:4]) for one in [own, *own.children(recursive=True)])


def work(folder):
    from ues.browser.launch import chromium
    from ues.browser.settings import BrowserSettings
    from ues.browser.visual import Visual
    from ues.settings import Project
    from ues.visual.baselines import Baselines

    file = folder / "page.html"
    file.write_text(f"<!doctype html><h1>Shop</h1>{CARDS}")
    with chromium(BrowserSettings()) as browser:
        page = browser.new_page()
        page.goto(file.as_uri())
        for line in sys.stdin:
            job, update = json.loads(line)
            baselines = Baselines(Project(folder), PurePosixPath(str(JOBS.index(job))), update)
            visual = Visual(baselines, lambda: browser, BrowserSettings())
            cpu, wall = cpu_seconds(), time.perf_counter()
            if job == "spec":
                visual.verify(SPEC, file)
            else:
                visual.assert_matches(file if job == JOBS[0] else page)
            print(json.dumps([time.perf_counter() - wall, cpu_seconds() - cpu]), flush=True)


def start(checkout, folder):
    folder.mkdir()
    return subprocess.Popen(
        [sys.executable, Path(__file__).resolve(), folder, "--work"],
        env=os.environ | {"PYTHONPATH": str(checkout.resolve())},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(worker, job, *, update=False):
    print(json.dumps([job, update]), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--work", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.work:
        return work(options.checkout)
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start(Path(__file__).parents[1], Path(folder, "own")) as own,
        start(options.checkout, Path(folder, "other")) as other,
    ):
        for job in JOBS:
            times = defaultdict(list)
            for turn in range(options.rounds + 2):
                for worker in (own, other)[:: 1 if turn % 2 else -1]:
                    times[worker].append(ask(worker, job, update=not turn))
            walls, cpus = zip(
                *(zip(*times[one][2:], strict=True) for one in (own, other)), strict=True
            )
            rows.append([job, *map(median, walls), *map(mean, cpus)])
    headers = ["Seconds", "Wall", "Wall, the other", "CPU", "CPU, the other"]
    return print(tabulate(rows, headers, tablefmt="github", floatfmt=".3f"))


if __name__ == "__main__":
    main()
