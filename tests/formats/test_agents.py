"""Receipts, a stopped live run, a saved session and a model policy, as version 0.1 wrote them."""

import json
import shutil
from pathlib import Path

import pytest

from ues.agents.agent import RunRequest
from ues.agents.builtin.agent import BuiltinAgent
from ues.agents.profile import Profile
from ues.agents.receipt_store import ReceiptStore
from ues.agents.scripted.server import ScriptedModel
from ues.errors import NewerFormatError
from ues.evals.live.budget import Budget
from ues.evals.live.journal import Journal
from ues.models.endpoint_usage import Usage
from ues.models.policy import load_policy
from ues.settings import Project

SAMPLES = Path(__file__).with_name("samples")
PROMPT = "List the tasks in todo.md"


def copied(sample, folder):
    shutil.copytree(SAMPLES / sample, folder).chmod(0o700)
    return folder


def refuses_newer(file, key, read):
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {key: 99, "added": True}))
    before = {each: each.read_bytes() for each in file.parent.glob("[!.]*.*")}
    with pytest.raises(NewerFormatError, match="format version 99"):
        read()
    assert {each: each.read_bytes() for each in file.parent.glob("[!.]*.*")} == before


def test_a_receipt(tmp_path):
    store = ReceiptStore(copied("execution-receipt", tmp_path / "receipts"))
    [file] = store.folder.glob("*.json")
    receipt = store.get("todo")
    assert receipt.model_dump(mode="json") == json.loads(file.read_bytes())
    assert (receipt.status, receipt.source) == ("completed", "synthetic")
    assert (receipt.usage, receipt.tools) == (Usage(2000, 100, 800), {"write": 1})
    assert receipt.context.compactions == 0
    refuses_newer(file, "schemaVersion", lambda: store.get("todo"))


def test_a_stopped_live_run(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    journal = Journal(Project(tmp_path), "a command")
    copied("live-journal", journal.folder)
    assert journal.open(fresh=False) == 1
    outcome = journal.recall("todo[ues-1]", RunRequest(prompt=PROMPT, workspace=tmp_path))
    assert (outcome.status, outcome.metrics["totalTokens"]) == ("passed", 2100)
    assert Budget(journal.folder, max_tokens=None, max_cost=None).spent() == (2100, 0)
    journal.close(finished=False)
    # A later version may keep its trials under other names, and they are not to be cleared away.
    [entry] = journal.folder.glob("*.trial")
    entry.rename(entry.with_suffix(".later"))
    refuses_newer(journal.folder / "run.json", "formatVersion", lambda: journal.open(fresh=False))
    assert journal.open(fresh=True) == journal.close(finished=True) == 0


def test_a_saved_session(tmp_path):
    session = copied("builtin-session", tmp_path / "session")
    (tmp_path / "work").mkdir()
    request = RunRequest(prompt="And who does it?", workspace=tmp_path / "work")
    with ScriptedModel(lambda _: "Ann.") as server:
        profile = Profile(client="builtin", model="scripted", base_url=server.url)
        agent = BuiltinAgent(profile, Project(tmp_path))
        assert agent.run(request, session=session).text == "Ann."
        said = [PROMPT, "book the room", "wrote todo.md", "One task found.", request.prompt]
        assert [text for text in said if text not in server.requests[0].text] == []
        refuses_newer(
            session / "session.json", "version", lambda: agent.run(request, session=session)
        )


def test_a_model_policy(tmp_path):
    file = copied("model-policy", tmp_path / "settings") / "model-policy.json"
    policy = load_policy(file)
    assert policy.model_dump(mode="json") == json.loads(file.read_bytes())
    assert (policy.tiers["heavy"], policy.profile("acme/m1").vision) == ("acme/m2#high", True)
    refuses_newer(file, "schemaVersion", lambda: load_policy(file))
