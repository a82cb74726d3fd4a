"""Time `ues skills lint` beside skillseal and agnix, whole process, on real skills.

    python benchmarks/lint_speed.py --peers PEERS/bin CHECKOUT...

The skills of the checkouts are copied into one flat folder, so that all three tools find the same
ones. Nothing in a checkout is run. Needs a Unix, for the CPU time of a child.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from tabulate import tabulate

from ues.skills.catalog import Catalog

REAL_SKILLS = 426
SIZES = (1000, 5000)


def real_skills(checkouts, count):
    by_name = {}
    for checkout in checkouts:
        for skill in Catalog.load(checkout).skills:
            if skill.folder.name == skill.name:
                by_name.setdefault(skill.name, skill)
    return list(by_name.values())[:count]


def copy_folders(skills, target):
    for skill in skills:
        shutil.copytree(skill.folder, target / skill.name, ignore_dangling_symlinks=True)
        for nested in (target / skill.name).glob("*/**/SKILL.md"):
            nested.unlink()
    return target


def copy_entrypoints(skills, target, count):
    """Past the real skills, they repeat under new names: each repeat is a collision to report."""
    for index, skill in enumerate(islice(cycle(skills), count)):
        name = skill.name if index < len(skills) else f"{skill.name[:56].strip('-')}-{index}"
        text = re.sub(r"(?m)^name:.*", f"name: {name}", skill.frontmatter.text, count=1)
        (target / name).mkdir(parents=True)
        (target / name / "SKILL.md").write_text(text, encoding="utf-8")
    return target


def run_once(command, scratch):
    """Wall seconds, CPU seconds and the JSON that was printed."""
    # Every Python tool gets cached bytecode, as it would from pip.
    env = {**os.environ, "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    with (scratch / "out.json").open("w+b") as out:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, cwd=scratch, env=env)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        out.seek(0)
        return wall, usage.ru_utime + usage.ru_stime, json.load(out)


def race(title, folder, tools, runs, scratch):
    commands = {name: [*start, folder] for name, (start, _) in tools.items()}
    checked = {name: tools[name][1](run_once(commands[name], scratch)[2]) for name in tools}
    samples = {name: [] for name in tools}
    for _ in range(runs):
        for name, command in commands.items():
            samples[name].append(run_once(command, scratch)[:2])
    medians = {
        name: [statistics.median(column) for column in zip(*rows, strict=True)]
        for name, rows in samples.items()
    }
    for name, (wall, cpu) in medians.items():
        yield [title, name, checked[name], wall, cpu, wall / medians["ues"][0]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkouts", nargs="+", type=Path)
    parser.add_argument("--peers", type=Path, required=True, help="holds agnix and skillseal")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    peers = arguments.peers.resolve()
    ues = Path(sys.executable).with_name("ues")
    tools = {
        "ues": ([ues, "skills", "lint", "--json"], lambda out: out["skillCount"]),
        "agnix": ([peers / "agnix", "--format", "json"], lambda out: out["files_checked"]),
        "skillseal": (
            [peers / "skillseal", "check", "--format", "json"],
            lambda out: len(out["skills"]),
        ),
    }
    skills = real_skills(arguments.checkouts, REAL_SKILLS)
    rows = []
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        whole = copy_folders(skills, scratch / "whole" / "skills")
        alone = copy_entrypoints(skills, scratch / "alone" / "skills", len(skills))
        rows += race(f"{len(skills)} whole folders", whole, tools, arguments.runs, scratch)
        rows += race(f"{len(skills)} SKILL.md alone", alone, tools, arguments.runs, scratch)
        del tools["skillseal"]  # it would take minutes
        for size in SIZES:
            folder = copy_entrypoints(skills, scratch / str(size) / "skills", size)
            rows += race(f"{size:,} SKILL.md alone", folder, tools, 3, scratch)
    headers = ["Catalog", "Tool", "Files checked", "Wall (s)", "CPU (s)", "Wall / ues"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
