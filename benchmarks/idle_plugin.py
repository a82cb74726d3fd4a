"""What being installed costs a pytest run that names no suite: `python benchmarks/idle_plugin.py`.

`-p no:ues` would hide most of it, since pytest lists the files of every installed plugin even
then. So each side gets a new environment, which pip fills.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from everything import measure
from tabulate import tabulate
from timing.interfaces import Command

SIDES = {"pytest": "pytest", "with xdist": "pytest-xdist", "with UES": Path(__file__).parents[1]}
BODIES = {"empty": "pass", "of 10 ms": "__import__('time').sleep(0.01)"}
SUITES = [(1, "empty"), (100, "empty"), (1000, "empty"), (100, "of 10 ms")]
ROUNDS = 21


def main(scratch):
    for number, package in enumerate(SIDES.values()):
        subprocess.run([sys.executable, "-m", "venv", scratch / str(number)], check=True)
        subprocess.run([scratch / f"{number}/bin/pip", "install", "-q", package], check=True)
    (folder := scratch / "project").mkdir()
    rows = []
    for size, kind in SUITES:
        tests = (f"def test_{number}(): {BODIES[kind]}\n" for number in range(size))
        (folder / "test_all.py").write_text("".join(tests))
        calls = [
            Command(f"{scratch}/{number}/bin/pytest -q", f"{size} passed", name=side)
            for number, side in enumerate(SIDES)
        ]
        bare, *others = (each.seconds for each in measure(calls, folder, ROUNDS).values())
        slower = (f"{seconds / bare - 1:+.1%}" for seconds in others)
        rows.append([f"{size:,} {kind}", f"{bare * 1000:,.0f} ms", *slower])
    print(tabulate(rows, ["Tests", *SIDES], "github"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
