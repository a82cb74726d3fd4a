"""The turns of one run, from the first request to the model's answer."""

import json
from dataclasses import dataclass

from ues.agents.builtin.bounds import Bounds, LimitError
from ues.agents.builtin.model_calls import ModelCalls
from ues.agents.builtin.replies import Move
from ues.agents.builtin.session import Session
from ues.agents.builtin.tool_calls import ToolCalls
from ues.agents.events import Said
from ues.agents.loop_guard import LoopGuard
from ues.agents.profile import Profile
from ues.agents.transcript import Transcript
from ues.context.conversation import Conversation
from ues.errors import counted
from ues.streams import Output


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
        raise LimitError(
            "turn-limit", f"{reason}, in {attempts} attempts" if attempts > 1 else reason
        )

    def _take_turn(self) -> bool:
        """Whether it was the last."""
        self.bounds.check()
        self._turn += 1
        compactions = self.conversation.telemetry.compactions
        move = self.model.next_move(self._turn)
        if self.conversation.telemetry.compactions > compactions:
            self.guard.reset()
        self._keep(move)
        for call, result in self.tools.run(move.calls):
            if not (result.ok and self.conversation.answer(call)):
                self.conversation.add_result(call, result.output)
            if not result.ok:
                self._last_failure = result.output
            self._save()
        for hint in filter(None, (*self.tools.take_hints(), move.fault)):
            self.model.hint(hint)
            self._save()
        return move.is_answer

    def _keep(self, move: Move) -> None:
        written = [move.text, *([call.name, call.arguments] for call in move.calls)]
        data = json.dumps(written).encode() + b"\n"
        self.output.add(data)
        self.bounds.output_bytes += len(data)
        if move.text.strip() or move.calls:
            self.conversation.add_assistant(move.text, move.calls, move.reasoning)
        self._save(finished=move.is_answer)
        if move.text.strip():
            self.transcript.add(Said(move.text.strip()))

    def _save(self, *, finished: bool = False) -> None:
        if self.session:
            self.session.save(self.conversation, self.guard, finished=finished)
