from pathlib import Path

from ues import ContextEngine, Conversation, Endpoint, ScriptedModel
from ues.models.endpoint import EndpointSettings

SAMPLE = Path(__file__).with_name("samples") / "conversation-2/conversation.json"


def test_saved_reasoning_goes_back_to_its_provider(tmp_path):
    request = Conversation.restore(ContextEngine(tmp_path), SAMPLE).request()
    with ScriptedModel([]) as server:
        settings = EndpointSettings(base_url=server.url)
        Endpoint("anthropic:claude-sonnet-5", settings, bound=True).chat(request.messages)
    thinking, call = server.requests[0].body["messages"][1]["content"]
    assert (thinking["thinking"], thinking["signature"]) == ("Look first.", "c2NyaXB0ZWQ6")
    assert call["input"] == {"command": "ls"}
