"""The turns of one run, from the first request to the model's answer."""

import json
from dataclasses import dataclass

from ues.agents.builtin.bounds import Bounds, LimitError
from ues.agents.builtin.model_calls import ModelCalls
from ues.agents.builtin.session import Session
from ues.agents.builtin.tool_calls import ToolCalls
from ues.agents.events import Said
from ues.agents.loop_guard import LoopGuard
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.context.conversation import Conversation
from ues.errors import counted
from ues.models.endpoint import Reply
from ues.process import Output

_CUT_SHORT = "Your reply was cut off at the length limit. Be brief: call one tool, or answer."


@dataclass
class ToolLoop:
    profile: Profile
    conversation: Conversation
    model: ModelCalls
    tools: ToolCalls
    guard: LoopGuard
    transcript: Transcript
    bounds: Bounds
    output: Output
    """All that the model wrote."""
    session: Session | None
    _turn: int = 0
    _last_failure: str = ""

    def run(self) -> None:
        """Returns when the model has answered. Raises `LimitError` or `ProviderError`."""
        reason = f"no answer within {counted(self.profile.max_turns, 'turn')}"
        for attempt in range(self.profile.reengagements + 1):
            if attempt:
                self.conversation.retry(f"It gave {reason}.\n{self._last_failure}")
                self.guard.reset()
            if any(self._take_turn() for _ in range(self.profile.max_turns)):
                return
        attempts = self.profile.reengagements + 1
        raise LimitError("turn-limit", reason + f", in {attempts} attempts" * (attempts > 1))

    def _take_turn(self) -> bool:
        """Whether it was the last."""
        self.bounds.check()
        self._turn += 1
        compactions = self.conversation.telemetry.compactions
        reply = self.model.next_reply(self._turn)
        if self.conversation.telemetry.compactions > compactions:
            self.guard.reset()
        is_answer = not reply.tool_calls and reply.finish_reason != "length"
        self._keep(reply, is_answer)
        if is_answer:
            return True
        for call, result in self.tools.run(reply.tool_calls):
            if not (result.ok and self.conversation.answer(call)):
                self.conversation.add_result(call, result.output)
            if not result.ok:
                self._last_failure = result.output
            self._save()
        for hint in self.tools.take_hints() + [_CUT_SHORT] * (reply.finish_reason == "length"):
            self.model.hint(hint)
            self._save()
        return False

    def _keep(self, reply: Reply, is_answer: bool) -> None:
        written = [reply.text, *([call.name, call.arguments] for call in reply.tool_calls)]
        data = json.dumps(written).encode() + b"\n"
        self.output.add(data)
        self.bounds.output_bytes += len(data)
        self.conversation.add_assistant(reply.text, reply.tool_calls)
        self._save(finished=is_answer)
        if reply.text.strip():
            self.transcript.add(Said(reply.text.strip()))

    def _save(self, *, finished: bool = False) -> None:
        if self.session:
            self.session.save(self.conversation, self.guard, finished=finished)
