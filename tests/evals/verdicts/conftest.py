"""A repository of skills, and a stand-in client that runs in this process."""

import json
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from click.testing import CliRunner

from ues.agents.agent import Agent, AgentRun
from ues.agents.events import ModelAnswered, Said, SkillLoaded
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.cli.skills import command as skills_command
from ues.errors import UesError
from ues.evals.verdicts import session, updating
from ues.evals.verdicts.options import VERDICT_FILE
from ues.models.endpoint_usage import Usage
from ues.skills.reader import read_skill

TOPICS = [
    f"{first}{second}" for first in ("ba", "ko", "mi", "tu") for second in ("lam", "rok", "vin")
]


class Refusal(Exception):  # noqa: N818
    """Raised by a stand-in's model, to play a provider's error."""


@dataclass
class StandIn(Agent):
    """`model(prompt, descriptions)` gives the skills that load, and `answer` answers a question."""

    model: object = None
    answer: object = None
    prompts: list = field(default_factory=list)
    questions: list = field(default_factory=list)
    lock: object = field(default_factory=threading.Lock)
    is_synthetic: bool = False

    @property
    def profile(self):
        return Profile(client="claude", model="m")

    def version(self):
        return "1.2.3"

    def run(self, request, *, on_event=None, cancelled=None):
        transcript = Transcript(on_event)
        transcript.synthetic = self.is_synthetic
        try:
            with self.lock:
                events = self._events(request, transcript)
        except Refusal as refusal:
            transcript.fail(str(refusal))
        else:
            for event in (*events, ModelAnswered("1", Usage(990, 10))):
                transcript.add(event)
            transcript.finished, transcript.cost_usd = True, 0.01
        receipt = transcript.receipt(agent="claude", source="live", output_digest="")
        return AgentRun(receipt, transcript.text, ())

    def _events(self, request, transcript):
        if request.instructions is not None:
            self.questions.append(request.prompt)
            return [Said(self.answer(request.instructions, request.prompt))]
        self.prompts.append(request.prompt)
        descriptions = {
            name: read_skill(folder / "SKILL.md").description
            for name, folder in request.skills.items()
        }
        loaded = []
        for name in self.model(request.prompt, descriptions):
            if name == "WRITE" and not request.probe.read_only:
                continue
            loaded += [name] if name != "WRITE" else []
            if name == "WRITE" or request.probe.is_decided(loaded):
                transcript.ended_early = True
                break
        return [SkillLoaded(name) for name in loaded]


def by_keyword(prompt, descriptions):
    """Loads each skill whose description has the prompt's last word."""
    return [name for name, text in descriptions.items() if prompt.split()[-1] in text.split()]


@dataclass
class Ran:
    code: int
    out: str
    prompts: list

    @property
    def json(self):
        return json.loads(self.out)


class Author:
    def __init__(self, root, client):
        self.root, self.client = root, client
        self.file = root / VERDICT_FILE
        self.git("init", "-q", "-b", "main")
        for topic in TOPICS:
            self.skill(topic)
        self.listed = [
            {"id": f"{topic}-{number}", "prompt": f"q{number} {topic}", "include": [topic]}
            for topic in TOPICS
            for number in range(4)
        ]
        self.cases(self.listed)

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text, encoding="utf-8")

    def skill(self, name, description=None, body="Body."):
        description = description or f"Handles {name} requests."
        text = f"---\nname: {name}\ndescription: {description}\n---\n{body}\n"
        self.write(f"skills/{name}/SKILL.md", text)

    def cases(self, cases, name="evals/triggers.json"):
        self.write(name, json.dumps({"cases": cases}, indent=1))

    def git(self, *arguments, check=True):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        command = ["git", *identity, *arguments]
        done = subprocess.run(command, cwd=self.root, check=check, capture_output=True, text=True)
        return done.stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def run(self, *arguments):
        self.client.prompts.clear()
        result = CliRunner().invoke(skills_command, list(map(str, arguments)))
        if isinstance(result.exception, UesError):
            return Ran(2, str(result.exception), list(self.client.prompts))
        if result.exception and not isinstance(result.exception, SystemExit):
            raise result.exception
        return Ran(result.exit_code, result.stdout, list(self.client.prompts))

    def replay(self, *arguments):
        return self.run("test", *arguments)

    def record(self, *arguments):
        return self.run("test", "--agent=claude", "--model=m", *arguments)

    def verdicts(self):
        lines = [json.loads(line) for line in self.file.read_text("utf-8").splitlines() if line]
        return {line["prompt"]: line for line in lines if "prompt" in line}


@pytest.fixture
def author(tmp_path, monkeypatch):
    client = StandIn(by_keyword)
    client.Refusal, client.by_keyword = Refusal, by_keyword
    monkeypatch.setattr(updating, "load_agent", lambda *_: client)
    monkeypatch.setattr(session, "RETRY_SECONDS", (0.001,) * 3)
    monkeypatch.delenv("ANTHROPIC_BASE_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    return Author(Path(tmp_path).resolve(), client)
