"""Workloads for an eval engineer: trials, and what reads their results."""

import subprocess

import report_speed
import trial_overhead
from timing import material
from timing.interfaces import Command, Python, environment, pytest_run
from timing.registry import workload

from ues.files import write_atomically

SUITE_FILES = {
    "scores/grade.sh": "test -f out.txt && echo 'score: 0.9' || echo 'score: 0'\n",
    "plugin-eval/made/prompt.md": "Make out.txt\n",
    "plugin-eval/made/graders/made.md": "---\ntype: file_exists\npath: out.txt\n---\n",
}


def trials_of(suite, runs, name):
    arguments = f"--ues-suite={suite} --ues-agent=quick --ues-mode=ues --ues-runs={runs}"
    return pytest_run(arguments, f"{runs} passed", name=name)


@workload("live trials of a stand-in", 2, 300)
def trials(folder, size, chance):
    trial_overhead.make_project(folder, files=10, skills=1)
    task = {"id": "t", "prompt": "Make out.txt", "checks": [{"file": "out.txt"}]}
    extras = {
        "set-up": {"setup": "touch built"},
        "turns": {"turns": ["Again", "Once more"]},
        "scores": {"grader": "grade.sh", "scored": True, "threshold": 0.8},
    }
    for name, keys in extras.items():
        material.write_json(folder / name / "tasks.json", {"tasks": [task | keys]})
    for name, text in SUITE_FILES.items():
        write_atomically(folder / name, text)
    return [
        trials_of("evals", size, "pytest"),
        *(trials_of(name, size, f"pytest: {name}") for name in (*extras, "plugin-eval")),
    ]


@workload("against a git ref until settled, tasks", 2, 100)
def against(folder, size, chance):
    trial_overhead.make_project(folder, files=10, skills=1)
    task = {"prompt": "Make out.txt", "checks": [{"file": "out.txt"}]}
    tasks = [task | {"id": f"t{number}"} for number in range(size)]
    material.write_json(folder / "evals/tasks.json", {"tasks": tasks})
    material.commit_all(folder)
    write_atomically(folder / "skills/skill0/notes.md", "Be brief.\n")
    arguments = "--ues-suite=evals --ues-agent=quick --ues-against=main --ues-runs=auto"
    return [pytest_run(arguments, "NO WORSE")]


@workload("saved trials", 2, 1_000)
def saved(folder, size, chance):
    trial_overhead.make_project(folder, files=10, skills=1)
    run = [*trials_of("evals", size, "").line.split(), "--ues-summary=run.json"]
    subprocess.run(run, cwd=folder, env=environment(folder), check=True, capture_output=True)
    return [
        Command("ues show run.json t[ues-1]", "out.txt", name="CLI: show"),
        Command("ues regrade run.json --out new.json --text", "0 verdicts", name="CLI: regrade"),
        Command("ues report run.json", "run.html", name="CLI: report"),
    ]


@workload("summaries, trials", 100, 50_000)
def summaries(folder, size, chance):
    for name in ("before", "after"):
        report_speed.generate(folder / f"{name}.json", report_speed.trial, size, chance.random())
    return [
        Command("ues-ablation before.json after.json", '"gate', name="CLI: gate"),
        Command("ues eval-report after.json", '"byTask"', name="CLI: merge"),
        Command("ues report after.json", "after.html", name="CLI: report"),
        Command("ues compare before.json after.json", '"differences"', name="CLI: compare"),
        Python(
            "from ues import compare",
            "len(compare('before.json', 'after.json').arms)",
            "2",
            name="Python: compare",
        ),
        Python(
            "import pandas\nfrom ues import Summary",
            "len(Summary.load('after.json').to_frame())",
            str(size),
            name="Python: table",
        ),
    ]
