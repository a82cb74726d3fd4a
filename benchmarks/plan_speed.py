"""Times `ues workflow-plan` and `ues task-graph`, whole process, on plans of awkward shapes."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

SIZES = (500, 5_000)
SHAPES = {
    "independent": lambda n, rng: ([f"src/{n}.py"], []),
    "all write one file": lambda n, rng: (["src/app.py"], []),
    "one long chain": lambda n, rng: ([f"src/{n}.py"], [n - 1] if n else []),
    "random": lambda n, rng: (
        [f"pkg{rng.randrange(40)}/{rng.randrange(30)}.py" for _ in range(3)],
        rng.sample(range(n), min(n, 3)),
    ),
}


def write_plan(file, shape, size):
    rng = random.Random(0)
    tasks = []
    for number in range(size):
        files, needed = shape(number, rng)
        wording = {"title": "Add it", "summary": "s", "acceptance": ["a"], "verification": ["v"]}
        depends_on = [f"T{each}" for each in needed]
        tasks.append({"id": f"T{number}", "files": files, "dependsOn": depends_on, **wording})
    file.write_text(json.dumps({"goal": "g", "tasks": tasks}))


def seconds(command, file):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "ues", command, file], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    commands = ("workflow-plan", "task-graph")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "PLAN.json")
        for name, shape in SHAPES.items():
            for size in SIZES:
                write_plan(file, shape, size)
                best = [min(seconds(command, file) for _ in range(3)) for command in commands]
                rows.append([name, size, *best])
    print(tabulate(rows, ["plan", "tasks", *(f"{c}, s" for c in commands)], "github", ".2f"))


if __name__ == "__main__":
    main()
