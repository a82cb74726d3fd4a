"""Notices an agent that goes round in circles. What to do about it is the caller's choice."""

from dataclasses import dataclass, field
from typing import Literal

from ues.hashing import content_digest, json_digest

Code = Literal["UES_DUPLICATE_TOOL", "UES_LOOP_DETECTED"]

DUPLICATE_AT = 4
"""The identical call that is one too many."""
SAME_RESULT_AT = 6
"""How many equal results in a row make a loop."""
MAX_TRACKED_CALLS = 1000


@dataclass(frozen=True)
class Loop:
    code: Code
    hint: str
    """For the model. It quotes nothing that a tool or the model wrote."""


@dataclass
class LoopGuard:
    """Counts the calls that change nothing. `asdict` and `LoopGuard(**data)` carry it as JSON.

    Call `reset` after an edit, a shell call or a compaction. A caller that can see other changes
    gives `before` a fingerprint of the workspace.
    """

    workspace: str = ""
    calls: dict[str, int] = field(default_factory=dict)
    """By the hash of a tool and its arguments."""
    last_result: str = ""
    same_results: int = 0

    def before(self, tool: str, arguments: object, workspace: str = "") -> Loop | None:
        """Count a call that is about to run. A caller that refuses loops does so on this."""
        if workspace != self.workspace:
            self.reset()
            self.workspace = workspace
        key = json_digest([tool, arguments])
        self.calls[key] = times = self.calls.pop(key, 0) + 1
        if len(self.calls) > MAX_TRACKED_CALLS:
            del self.calls[next(iter(self.calls))]
        if times < DUPLICATE_AT:
            return self._stuck()
        return Loop(
            "UES_DUPLICATE_TOOL",
            f"You have made the same call {times} times, and nothing has changed in between. "
            "Use the result that you have: make an edit, try something else, or give your answer.",
        )

    def after(self, result: str) -> Loop | None:
        """Count the result of a call."""
        key = content_digest(result)
        self.same_results = self.same_results + 1 if key == self.last_result else 1
        self.last_result = key
        return self._stuck()

    def reset(self) -> None:
        self.calls, self.last_result, self.same_results = {}, "", 0

    def _stuck(self) -> Loop | None:
        if self.same_results < SAME_RESULT_AT:
            return None
        return Loop(
            "UES_LOOP_DETECTED",
            f"Your last {self.same_results} calls all gave the same result. "
            "Change your approach: make an edit, run a check, or say what stands in your way.",
        )
