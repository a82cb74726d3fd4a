"""What to do when a session ends in a provider's failure, and when to end one that loops."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ues.agents.agent import AgentRun
from ues.agents.events import Event, ToolCalled, ToolReturned
from ues.agents.loop_guard import Loop, LoopGuard
from ues.agents.receipt import Receipt

MAX_TRIES = 3

Ending = Literal["fail-fast", "fail-task", "fail-retryable"]
"""Stop all work; count a failed attempt; or leave the task for later, through no fault of its."""
Action = Literal[
    Ending, "compact-context", "fresh-session-same-model", "fresh-session-escalated-model"
]

_EXPLORING = frozenset({"read", "grep", "glob", "list", "ls", "search", "codesearch", "webfetch"})


@dataclass(frozen=True)
class Try:
    """One session of an attempt, and the action that led to it."""

    model: str | None
    compact: bool = False
    action: Action | None = None


def run_with_recovery(
    session: Callable[[Try], AgentRun], model: str | None, stronger: str | None
) -> tuple[AgentRun, Ending | None]:
    """The last session's run, and how to end the attempt if that was an error."""
    tries = [Try(model)]
    while True:
        run = session(last := tries[-1])
        if run.receipt.status != "error":
            return run, None
        action = _action(run.receipt, tries, can_escalate=stronger not in (None, last.model))
        if action == "fail-fast" or action == "fail-task" or action == "fail-retryable":
            return run, action
        if len(tries) == MAX_TRIES:
            return run, "fail-retryable"
        compact = last.compact or action == "compact-context"
        escalates = action == "fresh-session-escalated-model"
        tries.append(Try(stronger if escalates else last.model, compact, action))


def _action(receipt: Receipt, tries: list[Try], *, can_escalate: bool) -> Action:
    escalation: Action = "fresh-session-escalated-model" if can_escalate else "fail-retryable"
    match receipt.failure_class:
        case "AUTH":
            return "fail-fast"
        case "OTHER" | None:
            # With no ending it never started, and would not for another task either.
            return "fail-task" if receipt.ending else "fail-fast"
        case "TIMEOUT" if receipt.ending == "timeout":
            # Our own deadline: the agent worked all that time, so the provider is not at fault.
            return "fail-task"
        case "CONTEXT_TOO_LARGE":
            return "fail-task" if tries[-1].compact else "compact-context"
        case "QUOTA":
            return escalation
        case _:
            repeated = any(each.action == "fresh-session-same-model" for each in tries)
            return escalation if repeated else "fresh-session-same-model"


class LoopWatch:
    """For a client, whose calls we can see but not refuse: as `on_event`, it ends a loop."""

    def __init__(self) -> None:
        self.loop: Loop | None = None
        self._guard = LoopGuard()
        self._exploring: set[str] = set()

    def __call__(self, event: Event) -> bool:
        match event:
            case ToolCalled() if event.name.lower() in _EXPLORING:
                self._exploring.add(event.id)
                self.loop = self.loop or self._guard.before(event.name, event.arguments)
            case ToolCalled():
                self._guard.reset()
            case ToolReturned() if event.id in self._exploring:
                self._exploring.remove(event.id)
                self.loop = self.loop or self._guard.after(event.output)
        return self.loop is not None
