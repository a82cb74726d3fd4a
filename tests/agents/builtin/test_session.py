import json

import pytest

from ues.agents.events import Compacting, ToolReturned
from ues.context.features import select_features
from ues.errors import UesError

KEY = "plain-dummy-value"
APPEND = {"run": "echo once >> log"}


@pytest.fixture
def session(tmp_path):
    return tmp_path / "session"


def test_a_resumed_run_sends_what_an_unbroken_one_would(play, session):
    steps = [{"run": "seq 200"}, {"run": "echo two"}]
    whole = play(steps)
    assert play(steps, session=session, max_turns=2).receipt.ending == "turn-limit"
    rest = play([], session=session)
    assert rest.requests[0].body == whole.requests[2].body
    assert (rest.receipt.status, rest.receipt.tool_calls) == ("completed", 0)


def test_an_interrupted_call_is_never_run_again(play, session, workspace):
    def interrupt(event):
        if isinstance(event, ToolReturned):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        play([APPEND], session=session, on_event=interrupt)
    assert "may or may not" in play([], session=session).requests[0].text
    assert (workspace / "log").read_text() == "once\n"


def test_a_new_prompt_continues_the_conversation(play, session):
    play(["First answer."], "First question", session=session)
    messages = play([], "Second question", session=session).requests[0].body["messages"]
    said = [message["content"].splitlines()[-1] for message in messages[1:]]
    assert said == ["First question", "First answer.", "Second question"]


def test_the_count_of_a_loop_is_saved_too(play, session):
    play([{"run": "false"}] * 3, session=session, max_turns=3)
    assert play([{"run": "false"}], session=session).hints


def test_a_session_that_does_not_fit_is_refused(play, session, workspace):
    with pytest.raises(UesError, match="is in the workspace"):
        play([], session=workspace / "saved")
    with pytest.raises(UesError, match="in use by another run"):
        play([], session=session, on_event=lambda _: play([], session=session))
    play([], session=session)
    with pytest.raises(UesError, match=r"session\.json.*another profile"):
        play([], session=session, features=select_features("v10"))
    (session / "session.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(UesError, match="newer version"):
        play([], session=session)


def test_compaction_is_told_before_its_request_is_sent(play):
    full = {"fail": 400, "message": "maximum context length"}
    steps = [{"run": f"true {'x' * 30_000}"}, APPEND, full]
    played = play(steps, on_event=lambda event: isinstance(event, Compacting))
    assert (played.receipt.status, len(played.requests)) == ("stopped", 3)


def test_the_key_goes_to_the_provider_and_nowhere_else(play, session, workspace, monkeypatch):
    monkeypatch.setenv("MY_PROVIDER", KEY)
    monkeypatch.setenv("MY_COPY", f"Bearer {KEY}")
    monkeypatch.setenv("MY_COLOR", "green")
    (workspace / "notes.txt").write_text(f"the word is {KEY}\n")
    steps = [
        {"run": "env > seen"},
        [("read", {"path": "notes.txt"}), ("bash", {"command": "cat notes.txt"})],
        {"run": f"echo {KEY}"},
        {"fail": 401, "message": f"{KEY} is wrong"},
    ]
    prompt = f"Read notes.txt, {KEY}"
    passed = ["MY_PROVIDER", "MY_COPY", "MY_COLOR"]
    played = play(steps, prompt, session=session, api_key_env="MY_PROVIDER", pass_env=passed)
    assert played.requests[0].headers["authorization"] == f"Bearer {KEY}"
    seen = (workspace / "seen").read_text()
    assert "MY_COLOR=green" in seen
    assert "the word is [redacted]" in played.requests[0].prompt
    saved = [file.read_text() for file in session.rglob("*") if file.is_file()]
    for text in (seen, repr(played.events), repr(played.run), played.requests[-1].text, *saved):
        assert KEY not in text


def test_a_profiles_address_gets_no_exported_key(play, monkeypatch):
    monkeypatch.setenv("UES_BASE_URL", "not an address")
    monkeypatch.setenv("UES_API_KEY", KEY)
    assert play([]).requests[0].headers["authorization"] == "Bearer none"
