"""What `ues run` adds to each task, and whether a long plan slows its steps.

    python benchmarks/workflow_speed.py

The agent and the check are shell one-liners, so all the time is counted as ours. Tasks run one at a
time and edit 20 files in turn, so that only the plan grows.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import ues
from ues.workflow.items.item import WorkItem

AGENT = "echo $$ >>$(sed -n 's/^- modify: //p')"
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def ues_command(root, *arguments):
    started = time.perf_counter()
    env = ENV | {"OPENCODE_CONFIG_DIR": str(root / "none")}
    command = [sys.executable, "-m", "ues", *arguments]
    subprocess.run(command, cwd=root, env=env, check=True, capture_output=True)
    return (time.perf_counter() - started) * 1000


def measure(tasks, copies_of_ues):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        sources = sorted(Path(ues.__file__).parent.rglob("*.py")) * copies_of_ues
        for number, source in enumerate(sources):
            (folder := root / "src" / str(number // 50)).mkdir(parents=True, exist_ok=True)
            (folder / f"{source.stem}_{number}.py").write_bytes(source.read_bytes())
        plan = [
            {
                "id": f"t{n}",
                "title": f"Put it in f{n % 20}.txt",
                "files": [f"f{n % 20}.txt"],
                "acceptance": ["The file has a new line"],
                "verification": [f"test -s f{n % 20}.txt"],
            }
            for n in range(tasks)
        ]
        (root / "PLAN.json").write_text(json.dumps({"goal": "speed", "tasks": plan}, indent=1))
        arguments = json.dumps(["-c", AGENT])
        (root / "ues.toml").write_text(f'[agents.sh]\nexecutable = "sh"\nargs = {arguments}\n')
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        cpu_before = sum(os.times()[2:4])
        whole = ues_command(root, "run", "PLAN.json", "--agent", "sh", "--max-concurrent", "1")
        cpu = (sum(os.times()[2:4]) - cpu_before) * 1000
        step = min(ues_command(root, "work", "decision", "speed", "--text", "x") for _ in range(3))
        events = WorkItem.open(root, "speed").journal.latest(10**6)
    ends = [datetime.fromisoformat(e["at"]) for e in events if e["type"] == "task.completed"]
    gaps = [(later - earlier).total_seconds() * 1000 for earlier, later in pairwise(ends)]
    first, last = statistics.median(gaps[:50]), statistics.median(gaps[-50:])
    cells = (f"{ms:.0f} ms" for ms in (whole / tasks, cpu / tasks, first, last, step))
    print(f"| {tasks:,} | {len(sources):,} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print("| Tasks | Other files | Wall | CPU | First 50 | Last 50 | `ues work` command |")
    print("| --- " * 7 + "|")
    for tasks, copies in ((50, 0), (50, 1), (50, 10), (1000, 0)):
        measure(tasks, copies)
