"""How fast trigger cases run: against skillseal, through pytest, and as a catalog grows.

    python benchmarks/trigger_speed.py --skills REPOSITORIES --prompts SETS --skillseal PROGRAM

REPOSITORIES holds checkouts of public skill repositories, and SETS holds `*/triggers.json` in our
shape. Both tools get the same folder: real skills, each with a `skillseal.yaml`. Times are of whole
processes, taken in turns. Needs a POSIX system, for the memory that a child used.
"""

import argparse
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import yaml
from tabulate import tabulate

from ues.skills.catalog import Catalog

SCRIPTS = Path(sys.executable).parent
SKILLS, PROMPTS = 400, 5000
BARE_TEST = "import pytest\n@pytest.mark.parametrize('n', range({}))\ndef test_bare(n): pass\n"


@dataclass
class Timing:
    seconds: float
    cpu: float
    megabytes: float
    output: str


def run(command, folder):
    environment = {**os.environ, "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, stdout=output, env=environment)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        if os.waitstatus_to_exitcode(status) not in (0, 1):
            sys.exit(f"failed: {command}")
        output.seek(0)
        return Timing(
            seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read()
        )


def race(entrants, rounds):
    """Medians, after a round that warms the caches."""
    timings = defaultdict(list)
    for _ in range(rounds + 1):
        for name, (command, folder) in entrants.items():
            timings[name].append(run(command, folder))
    return {
        name: Timing(
            *(statistics.median(getattr(t, key) for t in runs[1:]) for key in ("seconds", "cpu")),
            runs[-1].megabytes,
            runs[-1].output,
        )
        for name, runs in timings.items()
    }


def real_inputs(repositories, sets):
    """Skills that both tools can read, those with real prompts first, and the prompts of each."""
    prompts = defaultdict(list)
    for file in sorted(sets.glob("*/triggers.json")):
        for case in json.loads(file.read_text())["cases"]:
            prompts[(case["include"] or [""])[0]].append(case["prompt"])
    skills = {}
    for repository in sorted(repositories.iterdir()):
        for skill in Catalog.load(repository).all_skills:
            is_sound = skill.description and not skill.frontmatter.flaws
            if is_sound and re.fullmatch(r"[a-z0-9-]+", skill.name):
                skills.setdefault(skill.name, skill)
    return sorted(skills.values(), key=lambda skill: skill.name not in prompts), prompts


def write_catalog(folder, skills, prompts, skill_count, prompt_count):
    """No two prompts are alike. A skill with too few real ones gets parts of its description."""
    chance = random.Random(0)
    others = [prompt for group in prompts.values() for prompt in group]
    for index in range(skill_count):
        skill, edition = skills[index % len(skills)], index // len(skills)
        name = f"{skill.name}-{edition}" if edition else skill.name
        count = len(range(index, prompt_count, skill_count))
        words = skill.description.split()
        excerpts = (" ".join(words[chance.randrange(len(words)) :][:14]) for _ in range(count))
        wanted = [*prompts.get(skill.name, ()), *excerpts][: count * 2 // 3]
        unwanted = chance.sample(others, count - len(wanted))
        routing = {
            key: [f"{prompt} ({index}.{sign}{number})" for number, prompt in enumerate(group)]
            for key, sign, group in (
                ("should_trigger", 1, wanted),
                ("should_not_trigger", 0, unwanted),
            )
        }
        home = folder / "skills" / name
        home.mkdir(parents=True)
        text = re.sub(r"(?m)^name:.*", f"name: {name}", skill.frontmatter.text, count=1)
        (home / "SKILL.md").write_text(text)
        cases = yaml.dump({"version": 1, "routing": routing}, Dumper=yaml.CSafeDumper, width=999)
        (home / "skillseal.yaml").write_text(cases)
    (folder / "ues.toml").write_text('[router]\nkind = "lexical"\n')
    return folder


def against_skillseal(folder, skillseal, rounds):
    ues = [SCRIPTS / "ues", "skills", "test"]
    timings = race(
        {
            "skillseal test, JSON": ([skillseal, "test", "skills", "--format", "json"], folder),
            "ues skills test, JSON": ([*ues, "--json"], folder),
            "skillseal test, text": ([skillseal, "test", "skills"], folder),
            "ues skills test, text": ([*ues, "--text"], folder),
        },
        rounds,
    )
    ours = json.loads(timings["ues skills test, JSON"].output)
    theirs = json.loads(timings["skillseal test, JSON"].output)
    assert (ours["triggers"]["cases"], ours["errors"]) == (PROMPTS, 0)
    assert len(theirs["skills"]) == SKILLS
    rows = []
    for name, timing in timings.items():
        peer = timings[f"skillseal test,{name.partition(',')[2]}"]
        ratios = (peer.seconds / timing.seconds, peer.cpu / timing.cpu)
        rows.append((name, timing.seconds, timing.cpu, *ratios))
    print(f"\n{SKILLS} skills, {PROMPTS:,} prompts, {ours['triggers']['failed']:,} misses\n")
    show(rows, "command", "seconds", "CPU seconds", "times skillseal's speed", "by CPU")


def through_pytest(folder, rounds):
    """The cost of a case is a run's time, less that of a run of a single case, over the cases."""
    bare = folder.with_name("bare")
    bare.mkdir()
    count = PROMPTS + SKILLS + 1
    (bare / "test_many.py").write_text(BARE_TEST.format(count))
    (bare / "test_one.py").write_text(BARE_TEST.format(1))
    pytest = [SCRIPTS / "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:playwright"]
    run([SCRIPTS / "ues", "skills", "test", "--update"], folder)
    timings = race(
        {
            "start-up": ([*pytest, "test_one.py"], bare),
            "bare items": ([*pytest, "test_many.py"], bare),
            "UES cases, misses accepted": ([*pytest, "--ues-suite=skills"], folder),
        },
        rounds,
    )
    start = timings.pop("start-up").cpu
    costs = {name: (timing.cpu - start) / count * 1e6 for name, timing in timings.items()}
    rows = [
        (name, timing.seconds, costs[name], costs[name] / costs["bare items"])
        for name, timing in timings.items()
    ]
    print(f"\n{count:,} items through pytest; reading, linting and routing count as their cost\n")
    show(rows, "items", "seconds", "CPU microseconds an item", "times a bare item")


def as_it_grows(scratch, skills, prompts):
    rows = []
    for size in (1250, 2500, 5000):
        folder = write_catalog(scratch / f"grown-{size}", skills, prompts, size, size * 10)
        timing = run([SCRIPTS / "ues", "skills", "test", "--json"], folder)
        assert json.loads(timing.output)["triggers"]["cases"] == size * 10
        rows.append((size, size * 10, timing.seconds, timing.cpu, timing.megabytes))
    print("\nOne catalog, all rivals; past the real skills, they repeat under new names\n")
    show(rows, "skills", "prompts", "seconds", "CPU seconds", "peak MB")


def show(rows, *headers):
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".2f"), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skills", type=Path, required=True)
    parser.add_argument("--prompts", type=Path, required=True)
    parser.add_argument("--skillseal", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    skills, prompts = real_inputs(arguments.skills, arguments.prompts)
    if len(skills) < SKILLS:
        sys.exit(f"{SKILLS} skills are needed, and {len(skills)} were found")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = write_catalog(scratch / "catalog", skills, prompts, SKILLS, PROMPTS)
        against_skillseal(folder, arguments.skillseal.absolute(), arguments.rounds)
        through_pytest(folder, arguments.rounds)
        as_it_grows(scratch, skills, prompts)


if __name__ == "__main__":
    main()
