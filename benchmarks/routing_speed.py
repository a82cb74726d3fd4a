"""The lexical router's time and memory, each size in a process of its own.

    python benchmarks/routing_speed.py DATA

DATA is as for routing_accuracy.py. Its skills and prompts are repeated to reach each size, every
copy with a made-up word of its own. Reading skills from disk is not timed.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from tabulate import tabulate

from ues import Catalog

SIZES = ((3, 1), (400, 5_000), (1_250, 12_500), (2_500, 25_000), (5_000, 50_000))
RUNS = 5
EXPLAINED = 1000

CHILD = f"""
import json, resource, sys, time
skills, prompts = json.load(open(sys.argv[1]))
start, cpu = time.perf_counter(), time.process_time()
from ues import Catalog, Router
from ues.skills.skill import Skill
import ues.routing.lexical
imported = time.perf_counter()
router = Router(Catalog(Skill(*skill) for skill in skills))
routes = router.route_many(prompts)
routed, cpu = time.perf_counter(), time.process_time() - cpu
for route in routes[:{EXPLAINED}]:
    str(route.explain(router.names[0]))
explaining = (time.perf_counter() - routed) / len(routes[:{EXPLAINED}])
peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 if sys.platform == "linux" else 1024)
print(json.dumps([imported - start, routed - imported, cpu, explaining * 1000, peak / 1024]))
"""


def made_up(number):
    return "z" + "".join("bcdfghjklm"[int(digit)] for digit in str(number))


def measure(skills, prompts, skill_count, prompt_count):
    grown = [
        (f"{skill.name}-{made_up(n)}", skill.description, skill.when_to_use)
        for n, skill in zip(range(skill_count), cycle(skills))
    ]
    asked = [f"{prompt} {made_up(n)}" for n, prompt in zip(range(prompt_count), cycle(prompts))]
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "input.json")
        file.write_text(json.dumps([grown, asked]))
        command = [sys.executable, "-c", CHILD, file]
        runs = [json.loads(subprocess.check_output(command, env=environment)) for _ in range(RUNS)]
    return skill_count, prompt_count, *map(statistics.median, zip(*runs, strict=True))


def main(data):
    files = sorted(Path(data).glob("*/triggers.json"))
    skills = [skill for file in files for skill in Catalog.load(file.parent / "skills").skills]
    prompts = [case["prompt"] for file in files for case in json.loads(file.read_bytes())["cases"]]
    headers = ["skills", "prompts", "imports, s", "routing, s", "CPU of both, s"]
    headers += ["one explanation, ms", "peak MB"]
    rows = [measure(skills, prompts, *size) for size in SIZES]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=[""] * 2 + [".3f"] * 4 + [".0f"]))


if __name__ == "__main__":
    main(sys.argv[1])
