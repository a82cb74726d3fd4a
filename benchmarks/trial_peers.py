"""Time what one more trial costs in UES, inspect_ai and Harbor, on the same trivial task.

    python3.12 -m venv peers && peers/bin/pip install inspect_ai harbor podman-compose
    python benchmarks/trial_peers.py peers/bin [IMAGE]

The agent is one shell command that makes a file, and the grader is one that looks for it. Trials
run one at a time. With IMAGE, which needs bash, the same is timed in Podman's containers.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from ues.files import write_atomically

ROUNDS = 3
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
    env = {
        **os.environ,
        "PATH": f"{os.environ['PATH']}{os.pathsep}{peers}",
        "XDG_STATE_HOME": str(root / ".state"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "HARBOR_TELEMETRY": "0",
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    wall, cpu = time.perf_counter(), children_cpu()
    done = subprocess.run(
        line.format(n=trials).split(), cwd=root, env=env, capture_output=True, text=True
    )
    taken = time.perf_counter() - wall, children_cpu() - cpu
    if done.returncode != 0 or expected.format(n=trials) not in done.stdout:
        sys.exit(f"{line} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return taken


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(peers: Path, image: str | None) -> None:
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
    samples: dict[str, list[tuple[float, float, float]]] = {name: [] for name in tools}
    with tempfile.TemporaryDirectory() as folder:
        make_project(root := Path(folder), image)
        for line, expected, _ in tools.values():
            seconds(root, line, expected, 1, peers)  # builds the image
        for _ in range(ROUNDS):
            for name, (line, expected, many) in tools.items():
                one, all_ = (seconds(root, line, expected, n, peers) for n in (1, many))
                wall, cpu = ((all_[kind] - one[kind]) / (many - 1) for kind in (0, 1))
                samples[name].append((one[0], wall * 1000, cpu * 1000))
    rows = [
        [name, *map(statistics.median, zip(*each, strict=True))] for name, each in samples.items()
    ]
    headers = ["", "A run of one trial, s", "Each further trial, ms", "Its CPU time, ms"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".1f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), next(iter(sys.argv[2:]), None))
