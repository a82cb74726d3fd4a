import sys
import textwrap

import pytest

from ues.agents.client_agent import ClientAgent
from ues.agents.profile import Profile
from ues.files import write_atomically

# A stand-in agent's script can speak in Claude Code's events with these.
PRELUDE = """
import json, os, pathlib, sys, time
def emit(**event): print(json.dumps(event), flush=True)
def call(name, **input):
    emit(type="assistant", message={"content": [
        {"type": "tool_use", "id": name, "name": name, "input": input}]})
def tool(name, **input):
    call(name, **input)
    emit(type="user", message={"content": [{"type": "tool_result", "tool_use_id": name}]})
def result(text="Done.", **more):
    emit(**{"type": "result", "subtype": "success", "is_error": False, "result": text, **more})
"""


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def write_skill():
    def write(folder, body=""):
        front = f"---\nname: {folder.name}\ndescription: Use for {folder.name}.\n---\n"
        write_atomically(folder / "SKILL.md", f"{front}{body}\n")
        return folder

    return write


@pytest.fixture
def fake_agent():
    def make(script, **settings):
        args = ["-S", "-c", PRELUDE + textwrap.dedent(script)]
        table = {"client": "command", "executable": sys.executable, "args": args}
        defaults = {"stream": "claude", "synthetic": True, "timeout_seconds": 30}
        defaults["sandbox"] = "none" if sys.platform == "win32" else "auto"
        return ClientAgent(Profile.model_validate({**table, **defaults, **settings}))

    return make
