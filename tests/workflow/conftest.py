"""A throw-away repository with a plan, and agents that are Python functions."""

import json
import subprocess

import pytest

from tests.git import git_in
from ues.agents.agent import AgentRun
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.workflow.execution.agent_selection import FixedAgent
from ues.workflow.execution.runner import adopt_plan, item_for, run_plan
from ues.workflow.plans.plan import PlanFile


class FunctionAgent:
    """`act(session)` edits `session.folder`, and may fail through `session.transcript`."""

    profile = Profile(client="opencode", model="stand/in")

    def __init__(self, act):
        self.act = act
        self.sessions = []

    def run(self, request, *, on_event=None, cancelled=None):
        session = Session(request, Transcript(on_event), cancelled)
        self.sessions.append(session)
        self.act(session)
        session.transcript.finished = True
        facts = {"agent": "stand-in", "output_digest": "", "ending": "exited"}
        return AgentRun(session.transcript.receipt(source="synthetic", **facts), "DONE", ())


class Session:
    def __init__(self, request, transcript, cancelled):
        self.prompt, self.folder = request.prompt, request.workspace
        self.transcript, self.cancelled = transcript, cancelled
        self.task = self.prompt.partition("\nTask ")[2].partition(":")[0]
        self.is_arbiter = self.prompt.startswith("Two changes passed")

    def write(self, path, text="ok\n"):
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text)

    def shell(self, command):
        return subprocess.check_output(command, shell=True, cwd=self.folder, text=True)


class Repo:
    def __init__(self, root):
        self.root = root
        self.agent = None
        root.mkdir()
        self.git("init", "-q")

    def git(self, *arguments):
        return git_in(self.root, *arguments)

    def write(self, path, text="ok\n"):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(text)

    def read(self, path):
        return (self.root / path).read_text()

    def commit(self):
        self.git("add", ".")
        self.git("commit", "-qm", "work so far")

    @staticmethod
    def task(name, **fields):
        """By default it is to write `ok` into `NAME.txt`."""
        return {
            "id": name,
            "title": f"Write {name}",
            "files": [f"{name}.txt"],
            "acceptance": ["It is there"],
            "verification": [f"grep -q ok {name}.txt"],
            **fields,
        }

    def plan(self, *tasks):
        tasks = [self.task(task) if isinstance(task, str) else task for task in tasks]
        self.write("PLAN.json", json.dumps({"goal": "Demo", "tasks": tasks}))

    def item(self, *tasks, approve=False):
        """The approved work item `demo`."""
        if tasks:
            self.plan(*tasks)
        source = PlanFile.load(self.root / "PLAN.json")
        item = item_for(self.root, source)
        adopt_plan(item, source, approve=approve)
        return item

    def selector(self, act=lambda session: session.write(f"{session.task}.txt")):
        self.agent = FunctionAgent(act)
        return FixedAgent(self.agent)

    def run(self, *act, **options):
        return run_plan(self.item(), self.selector(*act), **options)

    def shell_agent(self, script, **settings):
        """The profile `sh`."""
        table = {"executable": "sh", "args": ["-c", script], "sandbox": "none", **settings}
        rows = (f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        self.write("ues.toml", "".join(["[agents.sh]\n", *rows]))


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Checks and shell agents run with the user's variables, so `~` must not be the real one."""
    monkeypatch.setenv("HOME", str(folder := tmp_path_factory.mktemp("home")))
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENCODE_CONFIG_DIR", str(tmp_path / "config"))
    return Repo(tmp_path.resolve() / "project")
