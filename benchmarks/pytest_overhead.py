"""What a trigger case costs through pytest beside a bare item, and what being installed costs."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate

from ues.bundled import SUITES

SIZES = (100, 10_100)
ROUNDS = 5
ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}


def write_inputs(folder, size):
    """Passing cases, made distinct so that no prompt is answered from a cache."""
    cases = json.loads((SUITES / "v11" / "triggers.json").read_text())["cases"]
    copies = [
        {**case, "id": str(number), "prompt": f"{case['prompt']} #{number}"}
        for number in range(size)
        for case in [cases[number % len(cases)]]
    ]
    (folder / f"cases_{size}.json").write_text(json.dumps({"cases": copies}))
    bare = f"import pytest\n@pytest.mark.parametrize('n', range({size}))\ndef test(n): pass\n"
    (folder / f"test_{size}.py").write_text(bare)


def cpu_seconds(folder, arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:playwright", *arguments]
    run = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert " passed" in run.stdout, run.stdout + run.stderr
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    runs = {("ues", size): [f"--ues-suite=cases_{size}.json"] for size in SIZES}
    runs |= {("bare", size): [f"test_{size}.py", "-p", "no:ues"] for size in SIZES}
    runs |= {("idle", SIZES[0]): [f"test_{SIZES[0]}.py"]}
    with tempfile.TemporaryDirectory() as name:
        for size in SIZES:
            write_inputs(Path(name), size)
        rounds = [{key: cpu_seconds(name, runs[key]) for key in runs} for _ in range(ROUNDS)]
    best = {key: 1000 * min(times[key] for times in rounds) for key in runs}
    small, large = SIZES
    each = [(best[side, large] - best[side, small]) / (large - small) for side in ("ues", "bare")]
    rows = [
        ["one more case", *each],
        [f"a run of {large:,} cases", best["ues", large], best["bare", large]],
        [f"a run of {small} cases", best["ues", small], best["bare", small]],
        [f"{small} bare tests, no suite named", best["idle", small], best["bare", small]],
    ]
    table = [[*row, row[1] / row[2]] for row in rows]
    print(tabulate(table, ["CPU ms", "with UES", "bare pytest", "ratio"], "github", ".2f"))


if __name__ == "__main__":
    main()
