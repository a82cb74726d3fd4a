import json
from dataclasses import dataclass

import pytest

from ues.agents.agent import AgentRun, RunRequest
from ues.agents.builtin.agent import BuiltinAgent
from ues.agents.events import Hinted, ToolReturned
from ues.agents.profile import Profile
from ues.agents.scripted.script import Step
from ues.agents.scripted.server import ScriptedModel
from ues.settings import Project

REQUEST_FIELDS = ("skills", "features")
RUN_OPTIONS = ("cancelled", "session")


@dataclass
class Played:
    run: AgentRun
    events: list
    requests: list

    @property
    def receipt(self):
        return self.run.receipt

    @property
    def results(self):
        return [event for event in self.events if isinstance(event, ToolReturned)]

    @property
    def outputs(self):
        return [result.output for result in self.results]

    @property
    def hints(self):
        return [event.text for event in self.events if isinstance(event, Hinted)]


def in_turn(steps):
    """Plays steps by count, which compaction cannot confuse. A list is several calls at once."""
    left = iter(steps)

    def choose(_):
        step = next(left, "Done.")
        if isinstance(step, tuple):
            return Step(tool=step[0], arguments=step[1])
        if isinstance(step, list):
            calls = (json.dumps({"name": name, "arguments": given}) for name, given in step)
            return "".join(f"<tool_call>{call}</tool_call>" for call in calls)
        return Step(**step) if isinstance(step, dict) else step

    return choose


@pytest.fixture
def play(workspace, tmp_path):
    def run(steps, prompt="Do the task", on_event=None, **options):
        request = {name: options.pop(name) for name in REQUEST_FIELDS if name in options}
        extra = {name: options.pop(name) for name in RUN_OPTIONS if name in options}
        events = []

        def observe(event):
            events.append(event)
            return on_event and on_event(event)

        with ScriptedModel(steps if callable(steps) else in_turn(steps)) as server:
            table = {"client": "builtin", "model": "m", "base_url": server.url, **options}
            agent = BuiltinAgent(Profile.model_validate(table), Project(tmp_path))
            asked = RunRequest(prompt=prompt, workspace=workspace, **request)
            done = agent.run(asked, on_event=observe, **extra)
        return Played(done, events, list(server.requests))

    return run
