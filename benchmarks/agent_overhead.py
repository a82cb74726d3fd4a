"""Time what UES adds to a run: a stand-in that ends at once, through UES and on its own.

python benchmarks/agent_overhead.py
"""

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from tabulate import tabulate

from ues.agents.agent import Agent, RunRequest
from ues.agents.client_agent import agent_for
from ues.agents.profile import Profile
from ues.agents.receipt_store import ReceiptStore
from ues.agents.scripted.server import ScriptedModel
from ues.files import write_atomically
from ues.settings import Project

ROUNDS = 25
LAST_EVENTS = {
    "opencode": {"type": "step_finish", "part": {"reason": "stop"}},
    "claude": {"type": "result", "subtype": "success"},
    "codex": {"type": "turn.completed"},
}


def milliseconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000


def stored_run(folder: Path, agent: Agent, skills: dict[str, Path]) -> None:
    workspace = folder / "workspace"
    request = RunRequest(id=str(time.time_ns()), prompt="go", workspace=workspace, skills=skills)
    assert ReceiptStore(folder / "receipts").execute(agent, request).receipt.status == "completed"


def overhead(folder: Path, client: str, url: str, skills: dict[str, Path]) -> float:
    stand_in = folder / f"{client}-stand-in"
    stand_in.write_text(f"#!/bin/sh\necho 2.0.0\necho '{json.dumps(LAST_EVENTS[client])}'\n")
    stand_in.chmod(0o755)
    table = {"client": client, "executable": str(stand_in), "model": "m", "base_url": url}
    agent = agent_for(Profile.model_validate(table), Project(folder))
    alone = partial(subprocess.run, [stand_in], capture_output=True, check=True)
    through_ues = partial(stored_run, folder, agent, skills)
    return statistics.median(milliseconds(through_ues) - milliseconds(alone) for _ in range(ROUNDS))


def builtin_overhead(folder: Path, url: str, skills: dict[str, Path]) -> float:
    """A whole run of one turn, the scripted model's answer included."""
    profile = Profile.model_validate({"client": "builtin", "model": "m", "base_url": url})
    run = partial(stored_run, folder, agent_for(profile, Project(folder)), skills)
    return statistics.median(milliseconds(run) for _ in range(ROUNDS))


def main() -> None:
    counts = (0, 10, 100)
    with tempfile.TemporaryDirectory() as name, ScriptedModel([]) as server:
        folder = Path(name)
        (folder / "workspace").mkdir()
        skills = [(f"skill-{n}", folder / f"skill-{n}") for n in range(max(counts))]
        for skill_name, skill in skills:
            front = f"---\nname: {skill_name}\ndescription: Use when asked for {skill_name}.\n---\n"
            for file in ("SKILL.md", "references/guide.md", "scripts/run.py"):
                write_atomically(skill / file, front + "words " * 700)
        rows = [
            [client, *(overhead(folder, client, server.url, dict(skills[:n])) for n in counts)]
            for client in LAST_EVENTS
        ]
        own = (builtin_overhead(folder, server.url, dict(skills[:n])) for n in counts)
        rows.append(["builtin", *own])
    headers = ("Launched as", *(f"{n} skills, ms" for n in counts))
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".0f"))


if __name__ == "__main__":
    main()
