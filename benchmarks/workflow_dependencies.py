"""What it costs to give a worktree its own copy of a large node_modules.

    python benchmarks/workflow_dependencies.py [FOLDER]

FOLDER chooses the file system, and is the temporary folder by default. The 50,000 files are
generated, with the skewed sizes of real packages: most are under 4 KB, and a few are megabytes.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ues.workflow.workspace.snapshots import Snapshots
from ues.workflow.workspace.worktree import Worktree

PACKAGES, FILES_EACH = 1_000, 50


def generate(modules):
    sizes, total = random.Random(1), 0
    for package in range(PACKAGES):
        for number in range(FILES_EACH):
            (folder := modules / f"p{package}" / f"lib{number % 5}").mkdir(
                parents=True, exist_ok=True
            )
            size = int(sizes.lognormvariate(7.5, 1.8))
            total += (folder / f"{number}.js").write_bytes(b"x" * size)
    return total


def timed(label, folder, step):
    free, wall, cpu = shutil.disk_usage(folder).free, time.perf_counter(), sum(os.times()[:4])
    step()
    wall, cpu = time.perf_counter() - wall, sum(os.times()[:4]) - cpu
    used = (free - shutil.disk_usage(folder).free) / 1e6
    print(f"| {label} | {wall:.1f} s | {cpu:.1f} s | {used:.0f} MB |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=next(iter(sys.argv[1:]), None)) as scratch:
        top = Path(scratch).resolve()
        size = generate(top / "project" / "node_modules")
        print(f"{PACKAGES * FILES_EACH:,} files, {size / 1e6:.0f} MB")
        print("| Step | Wall | CPU | Disk |\n| --- | --: | --: | --: |")
        snapshots = Snapshots(top / "project")
        worktree, tree = Worktree(snapshots, top / "home"), snapshots.project.snapshot()
        timed("A new worktree", top, lambda: worktree.open(tree, tree))
        timed("Each later task", top, lambda: (worktree.open(tree, tree), worktree.clear_ignored()))
        timed("Removing it", top, lambda: shutil.rmtree(top / "home"))
        source, copy = top / "project" / "node_modules", top / "copy"
        command = ["cp", "-a", "--reflink=auto", source, copy]
        timed("`cp -a --reflink=auto`", top, lambda: subprocess.run(command, check=True))
