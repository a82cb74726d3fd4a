import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from ues.context.store import EvidenceStore
from ues.evals.live.run import LiveRun
from ues.evals.live.saved_trial import SavedTrial
from ues.evals.options import LiveOptions, RunOptions
from ues.evals.suites import Selection
from ues.files import write_atomically
from ues.settings import Project

# A stand-in agent speaks in Claude Code's events, and logs each start to CALLS.
PRELUDE = """
import json, os, sys, time
from pathlib import Path
prompt, SHARED = sys.stdin.read(), Path(sys.argv[1])
with (SHARED / "calls").open("a") as log: log.write(json.dumps([os.getpid(), prompt]) + "\\n")
def emit(**event): print(json.dumps(event), flush=True)
def tool(name, ok=True, **input):
    emit(type="assistant", message={"content": [
        {"type": "tool_use", "id": name, "name": name, "input": input}]})
    emit(type="user", message={"content": [
        {"type": "tool_result", "tool_use_id": name, "is_error": not ok}]})
def answer(id, read, written):
    emit(type="assistant", message={"id": id, "content": [],
        "usage": {"input_tokens": read, "output_tokens": written}})
def result(text="Done.", **more):
    emit(**{"type": "result", "subtype": "success", "is_error": False, "result": text,
        "usage": {"input_tokens": 100, "output_tokens": 40}, "total_cost_usd": 0.25, **more})
def solve(): Path("out.txt").write_text("done")
"""
TASK = {"id": "t", "prompt": "Write done in out.txt", "checks": [{"file": "out.txt"}]}


@dataclass
class Ran:
    code: int
    out: str
    summary: dict | None

    @property
    def cases(self):
        return {case["case"]: case for case in self.summary["cases"]}

    @property
    def statuses(self):
        return [case["status"] for case in self.summary["cases"]]


@dataclass
class Lab:
    """A project with a stand-in agent, a made-up home and a temporary folder of its own."""

    root: Path
    home: Path
    shared: Path
    live: LiveRun | None = None

    def write(self, name, content):
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        write_atomically(self.root / name, text)

    def skill(self, name, body="", folder="skills"):
        front = f"---\nname: {name}\ndescription: Use for {name} of any kind.\n---\n"
        self.write(f"{folder}/{name}/SKILL.md", f"{front}{body}\n")

    def agent(self, script, **settings):
        (self.shared / "agent.py").write_text(PRELUDE + textwrap.dedent(script))
        table = {
            "executable": sys.executable,
            "args": ["-S", str(self.shared / "agent.py"), str(self.shared)],
            "stream": "claude",
            "synthetic": True,
            "timeout_seconds": 60,
            "sandbox": "none",  # it reports through the shared folder, with its process id
            **settings,
        }
        rows = [f"{key} = {json.dumps(value)}" for key, value in table.items() if value is not None]
        self.write("ues.toml", "\n".join(["[agents.fake]", *rows, ""]))

    def confined_agent(self, sandbox, script, **settings):
        (self.shared / "calls").touch()
        self.agent(script, sandbox=sandbox.name, write_paths=[str(self.shared)], **settings)

    def tasks(self, *changes, **top):
        """Each entry changes a task that `solve()` solves."""
        self.write("evals/tasks.json", {"tasks": [TASK | each for each in changes or [{}]], **top})

    def triggers(self, **cases):
        listed = [{"id": name, "prompt": name, **labels} for name, labels in cases.items()]
        self.write("evals/triggers.json", {"cases": listed})

    @property
    def calls(self):
        log = self.shared / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    def start(self, *arguments, suite="evals", agent="fake", env=None):
        words = ["-p", "pytest_ues.plugin", "-p", "xdist", "-p", "no:cacheprovider", *arguments]
        words += [f"--ues-suite={suite}", f"--ues-summary={self.shared}/s.json"] * bool(suite)
        words += [f"--ues-agent={agent}"] * bool(agent)
        return subprocess.Popen(
            [sys.executable, "-m", "pytest", *words],
            cwd=self.root,
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def wait(self, process):
        out, _ = process.communicate(timeout=200)
        file = self.shared / "s.json"
        return Ran(process.returncode, out, json.loads(file.read_text()) if file.exists() else None)

    def pytest(self, *arguments, **options):
        return self.wait(self.start(*arguments, **options))

    def trials(self, suite="evals", *, model=None, profile="v11", **live):
        choice = LiveOptions(**{"agent": "fake", "mode": "ues", **live})
        options = RunOptions(project=Project(self.root), live=choice, model=model, profile=profile)
        run = self.live = LiveRun(options, choice, suite)
        return [
            each.case for each in Selection.load([suite], options, self.root, run).cases.values()
        ]

    def judge(self, suite="evals", *, finished=True, **options):
        """The outcomes of a run in this process, by case id."""
        cases = self.trials(suite, **options)
        run = self.live
        run.journal.open(fresh=False)
        run.budget.resume()
        try:
            return {case.id: case.judge() for case in cases}
        finally:
            run.journal.close(finished=finished)

    @property
    def store(self):
        return EvidenceStore(self.root)

    def regraded(self, outcome, **options):
        """The outcome of the first task, as today's files grade its saved trial."""
        trial = self.trials(**options)[0]
        trial.live.journal.open(fresh=True)
        try:
            return trial.regrade(
                outcome, SavedTrial.load(self.store, outcome.evidence["savedTrial"])
            )
        finally:
            trial.live.journal.close(finished=True)

    def outcome(self, **options):
        [outcome] = self.judge(**options).values()
        return outcome


@pytest.fixture
def lab(tmp_path, monkeypatch):
    lab = Lab(*(tmp_path / name for name in ("project", "home", "shared")))
    for folder in (lab.home, lab.shared, tmp_path / "tmp"):
        folder.mkdir()
    monkeypatch.setenv("HOME", str(lab.home))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    for name in ("XDG_STATE_HOME", "UES_BASE_URL", "OPENAI_BASE_URL", "UES_API_KEY"):
        monkeypatch.delenv(name, raising=False)
    lab.skill("minutes")
    lab.agent("solve(); result()")
    return lab
