"""Contracts of durable work: recovery, leases and the Hermes sidecar. The agents are stand-ins."""

import json
from collections.abc import Callable
from pathlib import Path

from ues.agents import recovery
from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.client_agent import ClientAgent
from ues.agents.events import Event, OnEvent, ToolCalled, ToolReturned
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.errors import UesError
from ues.evals.scenario import Scenario
from ues.settings import Project
from ues.workflow.execution import hermes
from ues.workflow.execution.agent_selection import FixedAgent
from ues.workflow.execution.attempt import Attempt, AttemptError
from ues.workflow.execution.dispatch import dispatch_task
from ues.workflow.execution.sessions import Sessions
from ues.workflow.items import gates, leases
from ues.workflow.items.checks import verify_command
from ues.workflow.items.context_pack import Packer
from ues.workflow.items.item import WorkItem
from ues.workflow.items.planning import import_plan
from ues.workflow.locks import RefusedError
from ues.workflow.plans.plan import PlanFile
from ues.workflow.workspace.supervisor import supervising

Turn = Callable[[RunRequest, Transcript], object]


class _StandIn(Agent):
    """Plays one turn for each session."""

    profile = Profile(client="opencode", model="stand/in")

    def __init__(self, *turns: Turn) -> None:
        self._turns = iter(turns)

    def run(
        self, request: RunRequest, *, on_event: OnEvent | None = None, cancelled: object = None
    ) -> AgentRun:
        transcript = Transcript(on_event)
        next(self._turns)(request, transcript)
        return _ended(transcript)


def _ended(transcript: Transcript) -> AgentRun:
    transcript.finished = True
    facts = {"agent": "stand-in", "output_digest": "", "ending": "exited"}
    return AgentRun(transcript.receipt(source="synthetic", **facts), "", ())


def _item(root: Path, check: str = "grep -q hello greeting.txt") -> WorkItem:
    task = {
        "id": "greet",
        "title": "Say hello",
        "files": ["greeting.txt"],
        "acceptance": ["It says hello"],
        "verification": [check],
    }
    root.mkdir(exist_ok=True)
    (root / "greeting.txt").write_text("the old greeting\n" * 20)
    item = WorkItem.create(root, "greeting")
    item.plan_file.write_text(json.dumps({"goal": "A greeting", "tasks": [task]}))
    import_plan(item, PlanFile.load(item.plan_file))
    gates.approve_plan(item, "It is one small task")
    return item


def _sessions(item: WorkItem, *turns: Turn) -> Sessions:
    run_id = leases.start(item, "greet")["runId"] or ""
    attempt = Attempt(item, item.task("greet"), run_id, item.stored.hash, bool, lambda _: None)
    return Sessions(attempt, FixedAgent(_StandIn(*turns)), Packer(item), item.root, "executor")


def hermes_sidecar(scenario: Scenario) -> None:
    scenario.needs("cat", "grep")
    folder = scenario.workspace.resolve()
    item, program, seen = _item(folder / "project"), folder / "hermes", folder / "seen"
    settings = 'executable = "../hermes"\nmodel = "none"\nsandbox = "none"\n'
    (item.root / "ues.toml").write_text(
        f'[workflow.hermes]\n{settings}base_url = "https://x.invalid"'
    )
    scenario.check(not hermes.status(Project(item.root)).available, "a missing Hermes is told")
    with scenario.raises(RefusedError, "nothing runs without it"):
        hermes.selector(item)

    (item.folder / "SPEC.md").write_text("A long specification. " * 10_000)
    files = 'cat "$HERMES_HOME/config.yaml"; echo; cat "$HERMES_HOME/prompt.json"; echo'
    record = f'{{ pwd; {files}; printf "%s\\0" "$@"; }} >"{seen}"'
    program.write_text(f"#!/bin/sh\n{record}\necho bye >greeting.txt\necho All checks pass.\n")
    program.chmod(0o700)
    result = dispatch_task(item, "greet", hermes.selector(item))
    cwd, config, prompt, rest = seen.read_text().split("\n", 3)
    command, *flags = rest.split("\0")
    scenario.equal((result.output, result.status), ("All checks pass.", "failed"), "we verify")
    scenario.check(not Path(cwd).is_relative_to(item.root), "it works in a worktree")
    scenario.check("bye" not in (item.root / "greeting.txt").read_text(), "nothing of it lands")
    scenario.check(len(prompt) < 25_000, "its prompt is bounded")
    scenario.check("evidence:sha256:" in prompt, "what is long is pointed at")
    scenario.check("greeting" not in rest, "the process list does not show the prompt")
    scenario.check(command == "chat" and "--yolo" not in flags, "no flag bypasses approvals")
    scenario.equal(json.loads(config)["approvals"]["mode"], "manual", "nor does its configuration")


def write_scope(scenario: Scenario) -> None:
    item = _item(scenario.workspace)
    (item.root / "other.txt").write_text("mine")

    def overreach(request: RunRequest, _: Transcript) -> None:
        for name in ("greeting.txt", "other.txt"):
            (request.workspace / name).write_text("hello")

    result = dispatch_task(item, "greet", FixedAgent(_StandIn(overreach)))
    scenario.equal(result.status, "failed", "a write outside the declared files fails the attempt")
    scenario.check("other.txt" in (result.reason or ""), "the reason names the file")
    scenario.equal((item.root / "other.txt").read_text(), "mine", "the user's file is untouched")


def verified_completion(scenario: Scenario) -> None:
    scenario.needs("grep")
    item = _item(scenario.workspace)
    run_id, greeting = leases.start(item, "greet")["runId"] or "", item.root / "greeting.txt"

    def is_refused(claim: str) -> None:
        with scenario.raises(RefusedError, claim):
            gates.complete(item, "greet", run_id, "It is done")

    verify_command(item, "greet", run_id)
    is_refused("a task whose check failed is not completed")
    greeting.write_text("hello")
    verify_command(item, "greet", run_id)
    greeting.write_text("goodbye")
    is_refused("nor one whose files changed after its check passed")
    greeting.write_text("hello")
    done = gates.complete(item, "greet", run_id, "It is done")
    scenario.equal(done["status"], "completed", "a check that passed on these files completes it")
    with scenario.raises(RefusedError, "the work is not closed before integration is verified"):
        gates.finalize(item, "It is done")
    greeting.write_text("goodbye")
    verdict = gates.verify_integration(item, "PASS", "It looks right")["verdict"]
    scenario.equal(verdict, "FAIL", "a verifier's PASS does not outweigh a failing check")

    lines = item.journal.file.read_bytes().splitlines(keepends=True)
    for change, kept in [
        ("a failure taken out", [line for line in lines if b'"passed":false' not in line]),
        ("two events swapped", [*lines[:4], lines[5], lines[4], *lines[6:]]),
    ]:
        item.journal.file.write_bytes(b"".join(kept))
        with scenario.raises(UesError, f"a journal with {change} is refused"):
            WorkItem.open(item.root, item.slug)


def honest_checks(scenario: Scenario) -> None:
    scenario.needs("grep", "cat")
    item = _item(scenario.workspace, "cat greeting.txt absent.txt | grep -c greeting")
    run_id = leases.start(item, "greet")["runId"] or ""
    for command, claim in [
        ([], "a pipe does not hide the failure of its first command"),
        (["cat", "output.txt"], "a run of no tests proves nothing"),
    ]:
        (item.root / "output.txt").write_text("no tests ran in 0.01s\n")
        (result,) = verify_command(item, "greet", run_id, command)
        scenario.equal((result.receipt["exitCode"], result.is_valid), (0, False), claim)


def compaction(scenario: Scenario) -> None:
    item, prompts, checkpoints = _item(scenario.workspace), [], []

    def overflow(request: RunRequest, transcript: Transcript) -> None:
        prompts.append(request.prompt)
        transcript.fail("the prompt is too long")

    def go_on(request: RunRequest, transcript: Transcript) -> None:
        prompts.append(request.prompt)
        checkpoints.append(WorkItem.open(item.root, item.slug).state.header["checkpoint"] or {})
        transcript.add(ToolCalled("1", "edit", {}))

    _sessions(item, overflow, go_on).run()
    scenario.equal(checkpoints[0].get("currentTaskId"), "greet", "the checkpoint is on disk first")
    scenario.check(checkpoints[0]["nextAction"]["instruction"] in prompts[1], "and is handed over")
    scenario.equal(["old greeting" in each for each in prompts], [True, False], "excerpts go")
    scenario.check("grep -q hello" in prompts[1], "the task and its check stay")
    resumed = (item.state.header["checkpoint"] or {}).get("resumedAt")
    scenario.check(resumed and not checkpoints[0]["resumedAt"], "the next tool call resumes it")


def timeout(scenario: Scenario) -> None:
    scenario.needs("sleep")

    def ended_by(**limit: float) -> tuple[str | None, str | None]:
        settings = {
            "client": "command",
            "executable": "sleep",
            "args": ["2"],
            "sandbox": "none",
            **limit,
        }
        request = RunRequest(prompt="", workspace=scenario.workspace)
        receipt = ClientAgent(Profile.model_validate(settings)).run(request).receipt
        return receipt.ending, receipt.error

    overrun, stall = ended_by(timeout_seconds=0.01), ended_by(idle_timeout_seconds=0.01)
    scenario.equal(overrun, ("timeout", "timed out after 0.01 s"), "a deadline ends the agent")
    scenario.equal(stall, ("stalled", "stalled: no progress for 0.01 s"), "so does silence")


def provider_recovery(scenario: Scenario) -> None:
    def played(message: str, stronger: str | None = "big", failures: int = 9) -> list[object]:
        models: list[object] = []

        def session(this: recovery.Try) -> AgentRun:
            models.append(this.model)
            transcript = Transcript()
            if len(models) <= failures:
                transcript.fail(message)
            return _ended(transcript)

        ending = recovery.run_with_recovery(session, "small", stronger)[1]
        return [*models, ending]

    scenario.equal(played("HTTP 401"), ["small", "fail-fast"], "a bad key is not tried again")
    scenario.equal(played("HTTP 503", failures=1), ["small", "small", None], "a blip passes")
    escalated = ["small", "small", "big", "fail-retryable"]
    scenario.equal(played("HTTP 429"), escalated, "a rate limit: once more, then another model")
    scenario.equal(played("quota exceeded", failures=1), ["small", "big", None], "a quota: at once")
    scenario.equal(played("quota exceeded", None), ["small", "fail-retryable"], "or else later")
    scenario.equal(played("it crashed"), ["small", "fail-task"], "any other fault is the task's")


def lease_recovery(scenario: Scenario) -> None:
    item = _item(scenario.workspace)
    with supervising(item.snapshots) as supervisor:
        old = leases.start(item, "greet", supervisor=supervisor.name)["runId"] or ""
        scenario.equal(leases.recover(item), [], "a living owner keeps its task")
        with scenario.raises(RefusedError, "no second owner starts"):
            leases.start(item, "greet")
    reopened = WorkItem.open(item.root, item.slug)
    scenario.equal(leases.recover(reopened), ["greet"], "the task of one that is gone is freed")
    new = leases.start(reopened, "greet")
    scenario.check(new["attempts"] == 2 and new["runId"] != old, "the next has a run id of its own")
    with scenario.raises(leases.LeaseError, "the old owner cannot renew the lease"):
        leases.heartbeat(item, "greet", old)
    with scenario.raises(leases.LeaseError, "nor end the task"):
        leases.fail(item, "greet", old, "too late")


def loop_guards(scenario: Scenario) -> None:
    def reads(count: int, *, same_file: bool) -> list[Event]:
        calls = [
            ToolCalled(str(n), "read", {"path": "a" if same_file else str(n)}) for n in range(count)
        ]
        return [event for call in calls for event in (call, ToolReturned(call.id, True, "same"))]

    def verdict(events: list[Event]) -> str | None:
        watch = recovery.LoopWatch()
        return watch.loop.code if any(map(watch, events)) and watch.loop else None

    thrice = reads(3, same_file=True)
    scenario.equal(verdict([*thrice, ToolCalled("e", "edit", {}), *thrice]), None, "edits reset")
    scenario.equal(verdict(reads(6, same_file=False)), "UES_LOOP_DETECTED", "one result, six times")

    def circle(_: RunRequest, transcript: Transcript) -> None:
        for event in reads(4, same_file=True):
            transcript.add(event)

    reason = ""
    try:
        _sessions(_item(scenario.workspace), circle).run()
    except AttemptError as error:
        reason = error.reason
    scenario.check("UES_DUPLICATE_TOOL" in reason, "a fourth identical read ends the attempt")
