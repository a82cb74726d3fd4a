"""MCP servers and later messages, in each real client."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ues import UesError
from ues.agents.agent import Access, RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.conversation import Conversation
from ues.agents.mcp_servers import McpServer
from ues.agents.scripted.server import ScriptedModel

SERVER = Path(__file__).with_name("ticket_server.py")
USAGE = {"usage": {"input": 100, "output": 10}}


def request_in(tmp_path, **more):
    (workspace := tmp_path / "workspace").mkdir()
    access = Access(read=(SERVER,), same_paths=True)
    return RunRequest(prompt="Look up the ticket", workspace=workspace, access=access, **more)


def test_a_conversation_goes_on_and_uses_a_server(real_client, tmp_path):
    server = McpServer(command=sys.executable, args=(str(SERVER),), env={"TICKET": "On fire"})
    steps = [{"tool": "mcp__help-desk__get"}, {"say": "One."}, {"say": "Two."}]
    (folder := tmp_path / "conversation").mkdir()
    request = request_in(
        tmp_path, mcp_servers={"help-desk": server}, conversation=Conversation(folder)
    )
    with ScriptedModel([step | USAGE for step in steps]) as model:
        agent, events = ClientAgent(real_client.profile(model.url)), []
        first = agent.run(request, on_event=events.append)
        second = agent.run(replace(request, prompt="And now?"))
    assert [(run.receipt.error, run.text) for run in (first, second)] == [
        (None, "One."),
        (None, "Two."),
    ]
    assert [(use.name, use.ok) for use in first.tool_uses] == [("mcp__help-desk__get", True)]
    assert any("On fire" in getattr(event, "output", "") for event in events)
    assert all(text in model.requests[-1].text for text in ("On fire", "One.", "And now?"))
    assert [run.receipt.usage.total_tokens for run in (first, second)] == [220, 110]
    assert (second.receipt.usage_coverage, second.tool_uses) == ("COMPLETE", ())


def test_a_server_that_does_not_start_ends_the_run(real_client, tmp_path):
    server = McpServer(command="sh", args=("-c", "echo no database >&2; exit 1"))
    with ScriptedModel([{"say": "Done.", "delay_seconds": 20}]) as model:
        agent = ClientAgent(real_client.profile(model.url))
        receipt = agent.run(request_in(tmp_path, mcp_servers={"tickets": server})).receipt
    assert (receipt.status, receipt.usage, receipt.failure_class) == ("error", None, "OTHER")
    assert receipt.error == "the MCP server tickets did not start: no database"


def test_only_the_record_of_a_conversation_is_carried_over(tmp_path):
    (outside := tmp_path / "outside").write_text("private")
    conversation = Conversation(tmp_path, turn=1)
    home = conversation.new_home()
    (home / "log").mkdir()
    (home / "log/kept").write_text("said")
    (home / "log/link").symlink_to(outside)
    (home / "settings").write_text("planted")
    conversation.turn = 2
    conversation.restore(conversation.new_home(), ["log/*"])
    assert [path.name for path in sorted(home.rglob("*"))] == ["log", "kept"]


def test_a_server_gets_only_the_variables_that_it_is_offered(monkeypatch):
    monkeypatch.setenv("OWN_KEY", "secret")
    server = McpServer(url="http://localhost:${PORT}/${PLACE:-mcp}")
    assert server.expanded({"PORT": "1"}).url == "http://localhost:1/mcp"
    for value in ("${OWN_KEY}", "{env:OWN_KEY}", "{file:~/key}"):
        with pytest.raises(UesError, match="MCP server"):
            McpServer(url="http://localhost", headers={"A": value}).expanded({})
