"""Time what a trial costs through pytest, with a stand-in agent and grader that end at once.

python benchmarks/trial_overhead.py [ROUNDS]
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate
from timing.family import family_seconds
from timing.material import STAND_IN_PROFILE

from ues.files import write_atomically

FEW, MANY = 2, 42
RESULT = {"type": "result", "usage": {"input_tokens": 100, "output_tokens": 40}}
AGENT = f"#!/bin/sh\n: > out.txt\necho '{json.dumps(RESULT)}'\n"
# Files in the fixture, skills (None for the bundled catalog), and more options.
WORKLOADS = [
    (10, 1, []),
    (10, 1, ["--ues-max-tokens=1000000"]),
    (10, None, []),
    (100, 10, []),
    (1000, 10, []),
]


def make_project(root: Path, files: int, skills: int | None) -> None:
    write_atomically(root / "agent.sh", AGENT)
    (root / "agent.sh").chmod(0o755)
    write_atomically(root / "ues.toml", STAND_IN_PROFILE)
    for index in range(files):
        write_atomically(root / f"evals/fixtures/app/part{index // 20}/{index}.txt", "x" * 4000)
    for index in range(skills or 0):
        front = f"---\nname: skill{index}\ndescription: Does job {index}.\n---\n"
        write_atomically(root / f"skills/skill{index}/SKILL.md", front + "x" * 4000)
    grader = ["test", "-f", "out.txt"]
    task = {"id": "t", "prompt": "Make out.txt", "fixture": "fixtures/app", "grader": grader}
    write_atomically(root / "evals/tasks.json", json.dumps({"tasks": [task]}))


def seconds(root: Path, runs: int, options: list[str]) -> tuple[float, float]:
    """Wall and CPU time of one pytest run."""
    command = [sys.executable, "-m", "pytest", "-p", "pytest_ues.plugin", "--ues-suite=evals"]
    command += ["--ues-agent=quick", "--ues-mode=ues", f"--ues-runs={runs}", *options]
    return family_seconds(command, root, f"{runs} passed")


def main(rounds: int = 3) -> None:
    rows = []
    for files, skills, options in WORKLOADS:
        with tempfile.TemporaryDirectory() as name:
            root = Path(name)
            make_project(root, files, skills)
            pairs = [[seconds(root, n, options) for n in (FEW, MANY)] for _ in range(rounds)]
        each = [
            statistics.median(many[kind] - few[kind] for few, many in pairs) / (MANY - FEW)
            for kind in (0, 1)
        ]
        times = [f"{value * 1000:.0f} ms" for value in each]
        rows.append([files, skills or "bundled", "yes" if options else "no", *times])
    print(tabulate(rows, ["Fixture files", "Skills", "Cap", "Wall", "CPU"], tablefmt="github"))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
