import threading
import time

import pytest

from ues.agents.agent import RunRequest
from ues.agents.builtin.files import Files
from ues.agents.client_agent import load_agent
from ues.agents.events import ContextAssembled, ToolCalled, ToolReturned
from ues.agents.receipt import Receipt
from ues.agents.scripted.script import Step
from ues.agents.scripted.server import ScriptedModel
from ues.context.features import select_features
from ues.errors import UesError
from ues.settings import Project

READ = ("read", {"path": "a.txt"})


@pytest.fixture(autouse=True)
def a_file(workspace):
    (workspace / "a.txt").write_text("alpha\n")


def test_it_works_with_no_profile_and_leaves_only_its_work(workspace, tmp_path, monkeypatch):
    steps = [{"write": "b.txt", "content": "beta"}, {"run": "cat b.txt"}, {"say": "Wrote it."}]
    with ScriptedModel(steps) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        agent = load_agent(Project(tmp_path), "builtin", "m")
        run = agent.run(RunRequest(prompt="Copy alpha from a.txt", workspace=workspace))
    assert (run.text, run.receipt.status) == ("Wrote it.", "completed")
    assert (run.receipt.source, run.receipt.usage_coverage) == ("synthetic", "COMPLETE")
    assert [(use.name, use.ok) for use in run.tool_uses] == [("write", True), ("bash", True)]
    assert sorted(file.name for file in workspace.iterdir()) == ["a.txt", "b.txt"]
    assert "alpha\n" in server.requests[0].prompt
    assert agent.profile.base_url == server.url
    assert Receipt.verified(run.receipt.model_dump(mode="json")) == run.receipt


def test_with_no_endpoint_it_says_how_to_set_one(tmp_path, monkeypatch):
    for name in ("UES_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(UesError, match="export UES_BASE_URL"):
        load_agent(Project(tmp_path), "builtin", "m")


def test_events_come_as_things_happen(play, workspace):
    existed = {}

    def watch(event):
        existed[type(event)] = (workspace / "b.txt").exists()

    played = play([{"write": "b.txt"}], on_event=watch)
    assert (existed[ToolCalled], existed[ToolReturned]) == (False, True)
    assert " ".join(type(event).__name__ for event in played.events) == (
        "ContextAssembled ModelAnswered ToolCalled ToolReturned ContextAssembled ModelAnswered Said"
    )


def test_a_stop_at_a_call_keeps_it_from_running(play, workspace):
    played = play([{"write": "b.txt"}], on_event=lambda event: isinstance(event, ToolCalled))
    assert played.receipt.status == "stopped"
    assert not (workspace / "b.txt").exists()


def test_usage_is_the_servers_or_nothing(play):
    counted = {"run": "true", "usage": {"input": 100, "output": 7, "cached": 40}}
    silent = {"say": "Done.", "usage": False}
    partial, none = play([counted, silent]).receipt, play([silent]).receipt
    assert (partial.usage.total_tokens, partial.usage_coverage) == (107, "PARTIAL")
    assert (none.usage, none.first_input_tokens, none.usage_coverage) == (None, None, "UNAVAILABLE")


def test_the_features_change_the_request_and_its_digest(play):
    v10, v11 = (play([READ], model="tiny-1b", features=select_features(p)) for p in ("v10", "v11"))
    assert v11.receipt.first_input_tokens < v10.receipt.first_input_tokens
    assert v11.receipt.request_digest != v10.receipt.request_digest
    assert ("evidence_get" in v10.requests[0].tools, "grep" in v11.requests[0].tools) == (0, 0)
    assert v10.receipt.context.evidence_reuse_ratio is None
    assert 0 < v11.receipt.context.cacheable_ratio < 1


def test_reads_run_side_by_side_and_changes_in_order(play, monkeypatch):
    both, read = threading.Barrier(2, timeout=10), Files.read

    def meet_then_read(*arguments):
        both.wait()
        return read(*arguments)

    monkeypatch.setattr(Files, "read", meet_then_read)
    slow = ("bash", {"command": "sleep 0.1; echo beta > a.txt"})
    edit = ("edit", {"path": "a.txt", "old": "beta", "new": "gamma"})
    played = play([[READ, READ, slow, edit, READ, READ]])
    assert played.outputs == ["alpha\n"] * 2 + ["", "edited a.txt"] + ["gamma\n"] * 2
    asked, *answers = played.requests[-1].body["messages"][2:]
    assert [call["id"] for call in asked["tool_calls"]] == [m["tool_call_id"] for m in answers]


def test_the_turn_limit_is_an_error_with_its_own_ending(play):
    played = play([READ] * 9, max_turns=2)
    assert (played.receipt.status, played.receipt.ending) == ("error", "turn-limit")
    assert (len(played.requests), played.receipt.usage_coverage) == (2, "COMPLETE")


def test_reengagement_starts_a_fresh_attempt_from_the_last_failure(play, workspace):
    (workspace / "tax.py").write_text("def rate():\n    return 7\n")
    fails = {"run": "echo tax.py:2: broken; exit 3"}
    played = play([fails, READ, READ], max_turns=2, reengagements=1)
    assert (played.receipt.status, played.receipt.context.expansions) == ("completed", 1)
    third = played.requests[2]
    assert third.turn == 0
    assert "attempt 2" in third.prompt
    assert "return 7" in third.prompt
    assert "broken\n[exit code 3]" in third.prompt


@pytest.mark.parametrize("slow", [{"say": "late", "delay_seconds": 60}, {"run": "sleep 60"}])
def test_the_deadline_and_a_cancel_wait_for_neither_model_nor_tool(play, slow):
    late = play([slow], timeout_seconds=0.4).receipt
    assert (late.ending, late.failure_class) == ("timeout", "TIMEOUT")
    started = time.monotonic()
    cancelled = play([slow], cancelled=lambda: time.monotonic() > started + 0.4).receipt
    assert (cancelled.status, cancelled.ending) == ("error", "cancelled")
    assert max(late.duration_ms, cancelled.duration_ms) < 30_000


def test_an_abandoned_request_makes_the_usage_partial(play):
    sent = []
    played = play(
        [READ, {"say": "late", "delay_seconds": 60}],
        on_event=lambda event: isinstance(event, ContextAssembled) and sent.append(time.time()),
        cancelled=lambda: len(sent) == 2 and time.time() > sent[1] + 0.3,
    )
    assert played.receipt.usage_gaps == ["a model request was abandoned"]


def test_an_agent_that_removes_its_workspace_still_gets_a_receipt(play):
    played = play(
        [{"run": 'rm -r "$PWD"'}, {"run": "ls"}], max_turns=2, reengagements=1, sandbox="none"
    )
    assert [result.ok for result in played.results] == [True, False]


def test_output_is_bounded(play):
    played = play([{"run": "seq 1000"}, READ], output_limit_bytes=1000)
    assert (played.receipt.ending, len(played.requests)) == ("output-limit", 1)


@pytest.mark.parametrize(
    "step", [READ, {"run": "false"}, ("edit", {"path": "a.txt", "old": "x", "new": "y"})]
)
def test_a_loop_gets_a_hint_and_keeps_its_tool(play, step):
    played = play([step] * 5)
    assert len(set(played.outputs)) == 1
    assert ["same call" in request.text for request in played.requests] == [False] * 4 + [True] * 2
    assert played.requests[-1].tools == played.requests[0].tools


def test_a_change_in_between_is_no_loop(play):
    steps = [step for n in range(7) for step in (READ, {"write": "b.txt", "content": str(n)})]
    assert play(steps).hints == []


def test_different_calls_with_one_result_are_a_loop(play):
    played = play([("memory_search", {"query": f"word{n}"}) for n in range(6)])
    assert ["same result" in hint for hint in played.hints] == [True]


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_failure_is_retried(play, status):
    played = play([{"fail": status}] * 2 + [READ])
    assert (played.receipt.status, played.receipt.usage_coverage) == ("completed", "COMPLETE")
    assert played.requests[0].body == played.requests[2].body


@pytest.mark.parametrize(
    ("status", "kind", "requests"),
    [(401, "AUTH", 1), (400, "OTHER", 1), (429, "RATE_LIMIT", 3), (500, "PROVIDER_5XX", 6)],
)
def test_a_lasting_failure_ends_the_run(play, status, kind, requests):
    played = play([{"fail": status}] * 20)
    assert (played.receipt.failure_class, played.receipt.source) == (kind, "synthetic")
    assert len(played.requests) == requests


@pytest.mark.parametrize("step", [{"fail": 500, "message": "Failed to parse input"}, {"say": ""}])
def test_a_reply_that_cannot_be_read_gets_a_hint(play, step):
    played = play([step])
    assert played.receipt.status == "completed"
    assert "valid JSON" in played.requests[1].prompt
    assert [message["role"] for message in played.requests[1].body["messages"]] == [
        "system",
        "user",
    ]
    assert played.receipt.usage_coverage == ("PARTIAL" if "fail" in step else "COMPLETE")


@pytest.mark.parametrize("profile", ["v10", "v11"])
@pytest.mark.parametrize("calls", [1, 6])
def test_a_context_that_is_too_long_is_cut_down(play, workspace, profile, calls):
    left, width = list(range(calls)), 9000 // calls

    def model(request):
        if len(request.text) > 7000:
            return Step(fail=400, message="the request exceeds the available context size")
        return Step(run=f"true {left.pop()} {'x' * width}") if left else "Done."

    played = play(model, features=select_features(profile))
    assert (played.receipt.status, played.receipt.tool_calls) == ("completed", calls)
    assert max(len(request.text) for request in played.requests) > 7000
    assert "Do the task" in played.requests[-1].prompt


def test_a_task_that_can_never_fit_is_an_error(play):
    played = play([{"fail": 400, "message": "maximum context length is 10 tokens"}] * 20)
    assert played.receipt.failure_class == "CONTEXT_TOO_LARGE"
    assert len(played.requests) <= 3


def test_the_limit_on_a_reply_takes_the_name_that_the_server_wants(play):
    refusal = {"fail": 400, "message": "Use 'max_completion_tokens' instead."}
    first, second = play([refusal], max_output_tokens=50).requests
    assert (first.body["max_tokens"], second.body["max_completion_tokens"]) == (50, 50)
    assert "max_tokens" not in second.body
