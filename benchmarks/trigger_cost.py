"""What a trigger verdict costs in the real Claude Code, beside skill-creator and `plugin eval`.

    python benchmarks/trigger_cost.py --skill-creator FOLDER

FOLDER is `skills/skill-creator` of github.com/anthropics/skills. The model is scripted, so every
tool meets the same behaviour: one case in eight misses. Needs root, to cut off the network.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from opencode_client import CLIENTS, TOOLS, RealClient, seal
from tabulate import tabulate

from ues.agents.scripted.script import Step
from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically

CLAUDE = next((TOOLS / "claude/node_modules").glob(CLIENTS["claude"][1]))
UES = Path(sys.executable).with_name("ues")
DESCRIPTION = "Extracts action items from meeting minutes. Use for notes, to-dos and follow-ups."
SKILL = f"---\nname: minutes\ndescription: {DESCRIPTION}\n---\n" + "List each task.\n" * 100
QUICK = "claude plugin eval --runs 1 --ablation none"


def cases_of(count, wanted):
    """Prompts, and whether each should fire. One in eight should, and does not."""
    misses = count // 8
    kinds = ["MISS"] * misses + ["FIRE"] * (wanted - misses) + ["QUIET"] * (count - wanted)
    return [(f"Request {n} of the kind {kind}", kind != "QUIET") for n, kind in enumerate(kinds)]


def model(latency=0, *, is_blind=False):
    """A blind one also calls the skill where it is not installed, as in a baseline arm."""

    def answer(request):
        listed = re.search(r"^- (\S*minutes\S*): Extracts", request.text, re.MULTILINE)
        if (listed or is_blind) and "kind FIRE" in request.prompt and not request.turn:
            return Step(skill=listed[1] if listed else "minutes", delay_seconds=latency)
        return Step(say="Done.", delay_seconds=latency)

    return answer


def write_plugin(root, cases, url):
    """UES reads the cases that `claude plugin eval` reads."""
    write_atomically(root / ".claude-plugin/plugin.json", '{"name": "office"}')
    write_atomically(root / "skills/minutes/SKILL.md", SKILL)
    profile = RealClient("claude", "claude", CLAUDE).settings(url, model="sonnet")
    write_atomically(root / "ues.toml", profile)
    for number, (prompt, should_fire) in enumerate(cases):
        bounds = "" if should_fire else "min: 0\nmax: 0\n"
        grader = f"---\ntype: tool_used\ntool: Skill\ninput_match: minutes\n{bounds}---\n"
        write_atomically(root / f"evals/{number}/graders/used.md", grader)
        write_atomically(root / f"evals/{number}/prompt.md", prompt)


def commands(root, cases, skill_creator):
    queries = [{"query": prompt, "should_trigger": should} for prompt, should in cases]
    write_atomically(root.with_name("queries.json"), json.dumps(queries))
    plugin_eval = [CLAUDE, "plugin", "eval", root, "--trust-plugin", "--no-publish"]
    plugin_eval += ["--model", "sonnet"]
    run_eval = [sys.executable, skill_creator / "scripts/run_eval.py", "--model=sonnet"]
    run_eval += ["--eval-set", root.with_name("queries.json")]
    return {
        "UES": [UES, "skills", "test", "--agent=claude", "--json"],
        "skill-creator": [*run_eval, "--skill-path", root / "skills/minutes", "--timeout=300"],
        "claude plugin eval": plugin_eval,
        QUICK: [*plugin_eval, "--runs=1", "--ablation=none"],
    }


def measure(tool, cases, skill_creator, script):
    """Requests, characters, and seconds of one run from nothing."""
    with tempfile.TemporaryDirectory() as folder, ScriptedModel(script) as server:
        root, home = Path(folder, "office"), Path(folder, "home")
        write_plugin(root, cases, server.url)
        write_atomically(home / "bin/claude", f'#!/bin/sh\nexec "{CLAUDE}" "$@"\n', mode=0o755)
        env = {"HOME": str(home), "PATH": f"{home / 'bin'}:{os.environ['PATH']}"}
        if tool != "UES":
            env |= {
                "ANTHROPIC_BASE_URL": server.url.removesuffix("/v1"),
                "ANTHROPIC_API_KEY": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "PYTHONPATH": str(skill_creator),
            }
        command = commands(root, cases, skill_creator)[tool]
        start = time.perf_counter()
        done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if len(server.requests) < len(cases):
        sys.exit(f"{tool} did not run every case:\n{done.stdout}{done.stderr}")
    if tool == "UES":
        report = json.loads(done.stdout)
        assert report["triggers"]["failed"] == len(cases) // 8, done.stdout
        assert report["recording"]["spent"]["requests"] == len(server.requests)
    sent = sum(len(json.dumps(each.body, ensure_ascii=False)) for each in server.requests)
    return len(server.requests), sent, seconds


def characters(skill_creator):
    rows = []
    for title, wanted, script in (
        ("all should fire, called in both arms", 8, model(is_blind=True)),
        ("all should fire", 8, model()),
        ("half should fire", 4, model()),
    ):
        tools = ("UES", "skill-creator", "claude plugin eval")
        sent = {tool: measure(tool, cases_of(8, wanted), skill_creator, script) for tool in tools}
        for tool, (requests, size, *_) in sent.items():
            rows.append([title, tool, requests / 8, size // 8, sent["UES"][1] / size])
    headers = ["Cases", "Tool", "Requests a prompt", "Characters a prompt", "UES's share"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".3g", intfmt=","), flush=True)


def wall_time(skill_creator, rounds):
    rows = []
    for latency in (0, 2):
        runs = {"UES": [], QUICK: []}
        for _ in range(rounds):
            for tool, own in runs.items():
                own.append(measure(tool, cases_of(16, 8), skill_creator, model(latency))[2])
        for tool, own in runs.items():
            rows.append([latency, tool, statistics.median(own)])
    headers = ["Seconds an answer", "Tool, on 16 cases", "Seconds"]
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".1f"))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--skill-creator", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["characters", "time"])
    arguments = parser.parse_args()
    seal()
    if arguments.only != "time":
        characters(arguments.skill_creator.resolve())
    if arguments.only != "characters":
        wall_time(arguments.skill_creator.resolve(), arguments.rounds)


if __name__ == "__main__":
    main()
