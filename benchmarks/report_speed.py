"""Times the gate and the report on generated summaries: `python benchmarks/report_speed.py`.

The outcomes are shaped like those of real trigger cases and live trials, with seeded figures.
"""

import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

from ues.agents.receipt import Receipt
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.evals.outcome import Outcome
from ues.evals.provenance import Provenance
from ues.evals.summary import Summary
from ues.models.endpoint_usage import Usage

SKILLS = [f"skill-number-{number}" for number in range(200)]
RUNS_OF_A_TASK = 5
RECEIPT = Receipt(
    agent="claude",
    source="live",
    status="completed",
    error=None,
    failure_class=None,
    usage=Usage(9000, 400),
    usage_coverage="COMPLETE",
    usage_gaps=[],
    first_input_tokens=3000,
    cost_usd=0.02,
    tools={"Read": 4},
    skills_loaded=[],
    output_digest="0" * 64,
).model_dump(mode="json")


def trigger(number, chance):
    wanted, other = chance.sample(SKILLS, 2)
    missed = [wanted] * (number % 20 == 0)
    prompt = f"Please look into request {number} and tell me what {wanted} would do about it"
    labels = {"include": [wanted], "exclude": [], "fired": [other if missed else wanted]}
    return {
        "task": f"s/cases.json::case-{number}",
        "id": f"s/cases.json::case-{number}",
        "kind": "trigger",
        "source": "deterministic",
        "status": "failed" if missed else "passed",
        "message": f"{wanted} did not fire\nprompt: {prompt}" * len(missed),
        "token_basis": None,
        "metrics": {},
        "evidence": labels | {"missed": missed, "misfired": [], "prompt": prompt},
    }


def trial(number, chance):
    task, tokens = f"s/cases.json::task-{number // RUNS_OF_A_TASK}", chance.randint(8000, 12000)
    calls = [
        {"name": "Read", "arguments": f'{{"path": "src/part_{number}_{step}.py"}}', "ok": True}
        for step in range(4)
    ]
    return {
        "task": task,
        "id": f"{task}[ues-{number % RUNS_OF_A_TASK}]",
        "kind": "live",
        "source": "live",
        "status": "passed" if chance.random() < 0.9 else "failed",
        "message": "",
        "token_basis": "measured",
        "metrics": {
            "initialInputTokens": tokens // 3,
            "inputTokens": tokens - 400,
            "outputTokens": 400,
            "totalTokens": tokens,
            "durationMs": tokens * 1.5,
            "toolCalls": len(calls),
        },
        "evidence": {"receipt": RECEIPT, "answer": f"Fixed part {number}.", "toolCalls": calls},
    }


def generate(file, outcome, count, seed):
    chance = random.Random(seed)
    shared = {"mode": "ues", "must_pass": False, "file": "cases.json", "suite": "s", "judge": None}
    rows = [outcome(number, chance) for number in range(count)]
    rows = [row | shared | {"case": row["id"], "digest": "0", "accepted": False} for row in rows]
    provenance = {
        **dict.fromkeys(("model", "commit", "uncommittedChanges")),
        "uesVersion": "0",
        "suites": ["s"],
        "suiteDigest": "0",
        "profile": "v11",
        "without": [],
        "judges": [],
        "complete": True,
        "filtered": False,
        "updated": False,
        "source": rows[0]["source"],
    }
    Summary.of([Outcome(**row) for row in rows], Provenance(**provenance)).write(file)
    return file


def timed(script, *arguments, repeats):
    """The median wall time and CPU time, in seconds."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    command = [Path(sys.executable).with_name(script), *arguments, "--json"]
    walls, cpus = [], []
    for _ in range(repeats):
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, env=env, stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        walls.append(time.perf_counter() - start)
        cpus.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return f"{statistics.median(walls):.2f}", f"{statistics.median(cpus):.2f}"


def in_browser(file):
    """CPU seconds of the page's thread to open, and for the first search, which builds an index."""
    with chromium(BrowserSettings()) as browser:
        page = browser.new_page()
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent():
            page.evaluate("document.body.offsetHeight")
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(each["value"] for each in metrics if each["name"] == "ThreadTime")

        page.goto(file.as_uri())
        opening = spent()
        page.fill("#search", "777")
        return f"{opening:.2f}", f"{spent() - opening:.2f}"


def main(folder):
    rows = []
    for outcome, count in ((trial, 100), (trigger, 100_000), (trial, 100_000)):
        pair = [generate(folder / f"{seed}.json", outcome, count, seed) for seed in (1, 2)]
        size = f"{pair[0].stat().st_size / 1e6:.1f} MB each"
        times = timed("ues-ablation", *pair, repeats=7 if count == 100 else 1)
        rows.append([f"gate, 2 x {count:,} {outcome.__name__}s", size, *times])
    for outcome in (trigger, trial):
        summary, page = generate(folder / "run.json", outcome, 20_000, 1), folder / "run.html"
        times = timed("ues", "report", summary, repeats=3)
        name, (opening, search) = f"20,000 {outcome.__name__}s", in_browser(page)
        rows.append([f"write the HTML, {name}", f"{page.stat().st_size / 1e6:.1f} MB", *times])
        rows += [["open it in Chromium", "", "", opening], ["search it", "", "", search]]
    print(tabulate(rows, ["Job", "Size", "Wall, s", "CPU, s"], "github", disable_numparse=True))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
