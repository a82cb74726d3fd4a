"""Time what one more trial costs in UES, inspect_ai and Harbor, on the same trivial task.

    python3.12 -m venv peers && peers/bin/pip install inspect_ai harbor podman-compose
    python benchmarks/trial_peers.py peers/bin [--image IMAGE] [--rounds N]

The agent is one shell command that makes a file, and the grader is one that looks for it. Trials
run one at a time. With IMAGE, which needs bash, the same is timed in Podman's containers.
Harbor takes Podman's runtime and limits from the file that CONTAINERS_CONF names.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

from tabulate import tabulate
from timing.family import family_seconds

from ues.files import write_atomically

AGENT = "#!/bin/sh\n: > out.txt\n"
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

@solver
def agent():
    async def solve(state, generate):
        await sandbox().exec(["sh", "-c", ": > out.txt"])
        return state
    return solve

@scorer(metrics=[accuracy()])
def grader():
    async def score(state, target):
        done = await sandbox().exec(["test", "-f", "out.txt"])
        assert done.success
        return Score(value=1)
    return score

@task
def trivial():
    return Task(dataset=[Sample("Make out.txt")], solver=agent(), scorer=grader(), sandbox="local")
"""


def make_project(root: Path, image: str | None) -> None:
    task = {"id": "t", "prompt": "Make out.txt", "grader": ["test", "-f", "out.txt"], "skills": []}
    profile = 'executable = "./agent.sh"\nsynthetic = true\n'
    files = {
        "agent.sh": AGENT,
        "ues.toml": f'[agents.auto]\n{profile}[agents.none]\n{profile}sandbox = "none"\n',
        "evals/tasks.json": json.dumps({"tasks": [task]}),
        "inspect_task.py": INSPECT_TASK,
        "harbor/task.toml": "[environment]\n",
        "harbor/instruction.md": "Make out.txt",
        "harbor/environment/Dockerfile": f"FROM {image}\nWORKDIR /app\n",
        "harbor/solution/solve.sh": AGENT,
        "harbor/tests/test.sh": "#!/bin/sh\nls out.txt | grep -c . > /logs/verifier/reward.txt\n",
    }
    for name, text in files.items():
        write_atomically(root / name, text, mode=0o755)


def ues(suite: str, agent: str) -> tuple[str, str]:
    line = f"{sys.executable} -m pytest -p pytest_ues.plugin --ues-suite={suite}"
    return f"{line} --ues-agent={agent} --ues-runs={{n}}", "{n} passed"


def seconds(root: Path, line: str, expected: str, trials: int, peers: Path) -> tuple[float, float]:
    """Wall and CPU time of one run."""
    words, path = line.format(n=trials).split(), f"{os.environ['PATH']}{os.pathsep}{peers}"
    return family_seconds(words, root, expected.format(n=trials), PATH=path, HARBOR_TELEMETRY="0")


def main(peers: Path, image: str | None, rounds: int) -> None:
    inspect = "inspect eval inspect_task.py --model=none --max-samples=1 --display=plain"
    harbor = "harbor run --path=harbor --agent=oracle --env=podman --n-concurrent=1 --yes"
    # The command, what it prints if all trials pass, and the larger number of trials.
    tools = {
        "UES, default sandbox": (*ues("evals", "auto"), 201),
        "UES, no sandbox": (*ues("evals", "none"), 201),
        "inspect_ai, local (no isolation)": (f"{inspect} --epochs={{n}}", "1.000", 201),
    }
    if image:
        tools["UES, Harbor task in Podman"] = (*ues("harbor", "auto"), 4)
        tools["Harbor, in Podman"] = (f"{harbor} --n-attempts={{n}}", "1.000", 4)
    samples: dict[str, list[tuple[float, ...]]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as folder:
        make_project(root := Path(folder), image)
        for line, expected, _ in tools.values():
            seconds(root, line, expected, 1, peers)  # builds the image
        for _ in range(rounds):
            for name, (line, expected, many) in tools.items():
                one, all_ = (seconds(root, line, expected, n, peers) for n in (1, many))
                wall, cpu = ((all_[kind] - one[kind]) / (many - 1) for kind in (0, 1))
                samples[name].append((*one, wall * 1000, cpu * 1000))
    rows = [
        [name, *map(statistics.median, zip(*each, strict=True))] for name, each in samples.items()
    ]
    headers = ["", "A run of one trial, s", "CPU", "Each further trial, ms", "CPU"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", type=lambda text: Path(text).absolute())
    parser.add_argument("--image")
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
