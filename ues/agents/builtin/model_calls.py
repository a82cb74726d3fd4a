"""Asks the model for its next turn, and recovers from what can be recovered from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from ues.agents.builtin.bounds import Bounds, LimitError
from ues.agents.builtin.replies import Mask, Move, move_in
from ues.agents.builtin.toolbox import Toolbox
from ues.agents.events import Compacting, Hinted, ModelAnswered
from ues.agents.profile import Profile
from ues.agents.transcript import Failure, Transcript
from ues.context.conversation import Conversation, Request
from ues.models.dropped_context import ContextWatch
from ues.models.endpoint import Endpoint
from ues.models.endpoint_failure import ProviderError
from ues.models.reply import Reply, out_of_room

_LONGEST_REPLY_TOKENS = 65_536
_SHORT_REPLY_TOKENS = 1024
_MODELS_FAULT = re.compile(r"(?i)\bpars(?:e|ing)\b|tool.?call|tool.use.failed")
"""Servers answer with an error when they cannot read the call that their own model wrote."""
_LIMIT_REFUSED = re.compile(r"(?i)max_?(?:completion_|output_?)?tokens")
_UNREADABLE = (
    "Your last reply was empty, or the server could not read it. Make one short tool call with "
    "valid JSON, and change a file with edit rather than write it whole; or give your answer."
)


@dataclass(frozen=True)
class Provider:
    endpoint: Endpoint
    retries: int
    timeout: float
    """For one request."""


class ModelCalls:
    def __init__(
        self,
        provider: Provider,
        profile: Profile,
        conversation: Conversation,
        toolbox: Toolbox,
        transcript: Transcript,
        bounds: Bounds,
        mask: Mask,
    ) -> None:
        self._provider = provider
        self._conversation = conversation
        self._toolbox = toolbox
        self._transcript = transcript
        self._bounds = bounds
        self._mask = mask
        chosen = {"temperature": profile.temperature, "reasoning_effort": profile.reasoning_effort}
        self._parameters: dict[str, Any] = {k: v for k, v in chosen.items() if v is not None}
        self._output_tokens = profile.max_output_tokens
        self._is_limit_ours = profile.max_output_tokens is None
        self._longest_reply = profile.max_output_tokens or _LONGEST_REPLY_TOKENS
        self._first_limit = 0
        self._watch = ContextWatch()
        self.warnings: dict[str, str] = {}
        """For the receipt, by subject."""
        self._numbers = count(1)

    def next_move(self, turn: int) -> Move:
        """Raises `ProviderError` once each remedy for it has had its one try."""
        remedies: dict[str, Iterator[Callable[[], bool]]] = {
            "size": iter(
                (
                    *(self._take_back_room,) * 2,
                    self._conversation.compact,
                    self._shorten_replies,
                    self._start_afresh,
                )
            ),
            "reply": iter((self._ask_for_a_simpler_reply,)),
            "limit": iter((self._halve_replies,) * 4),
        }
        telemetry = self._conversation.telemetry
        compactions = telemetry.compactions
        while True:
            request = self._conversation.request()
            if compactions < telemetry.compactions:
                compactions = telemetry.compactions
                self._transcript.add(Compacting())
            self._output_tokens = self._output_tokens or request.max_output_tokens
            self._first_limit = self._first_limit or self._output_tokens
            try:
                reply = self._with_retries(request)
            except ProviderError as error:
                is_cut = error.failure == "NO_TOKEN" and error.finish_reason == "length"
                if is_cut and self._lengthen_replies():
                    continue
                if not any(remedy() for remedy in remedies.get(_error_kind(error), ())):
                    raise
                continue
            if reply.finish_reason == "length":
                if (reply.reasoning or "<think>" in reply.text) and self._lengthen_replies():
                    continue
                self.warnings["room"] = out_of_room(self._output_tokens)
            move = move_in(reply, self._mask, turn)
            return replace(move, calls=tuple(map(self._toolbox.plain, move.calls)))

    def hint(self, text: str) -> None:
        self._conversation.tell(text)
        self._transcript.add(Hinted(text))

    def _with_retries(self, request: Request) -> Reply:
        tries = 0
        while True:
            try:
                return self._once(request)
            except ProviderError as error:
                tries += 1
                pause = error.pause(tries, self._provider.retries)
                if pause is None or pause >= self._bounds.seconds_left or _is_models_fault(error):
                    raise
                self._transcript.retrying = Failure(self._mask(str(error)), error.failure)
                self._bounds.sleep(pause)

    def _once(self, request: Request) -> Reply:
        self._bounds.check()
        transcript, name = self._transcript, f"request-{next(self._numbers)}"
        try:
            reply = self._sent(request)
        except LimitError:
            transcript.gap("a model request was abandoned")
            raise
        except ProviderError as error:
            transcript.synthetic |= error.synthetic
            # A refusal costs nothing. In these cases the model did work.
            if error.usage or error.failure in ("NO_TOKEN", "TIMEOUT") or _is_models_fault(error):
                transcript.add(ModelAnswered(name, error.usage))
            if error.usage and error.failure == "CONTEXT_TOO_LARGE":
                self.warnings["window"] = error.said
            self._bounds.check()
            raise
        transcript.synthetic |= reply.synthetic
        transcript.add(ModelAnswered(name, reply.usage))
        return reply

    def _sent(self, request: Request) -> Reply:
        return self._provider.endpoint.chat(
            self._messages(request),
            tools=self._toolbox.offer(request.tools),
            timeout=min(self._provider.timeout, self._bounds.seconds_left + 1),
            watch=self._watch,
            while_waiting=self._bounds.check,
            max_tokens=self._output_tokens,
            **self._parameters,
        )

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        """Some chat templates refuse two user messages in a row."""
        messages: list[dict[str, Any]] = []
        for message in request.messages:
            content = self._mask(message["content"])
            if messages and messages[-1]["role"] == message["role"] == "user":
                content = f"{messages.pop()['content']}\n\n{content}"
            messages.append({**message, "content": content})
        return messages

    def _lengthen_replies(self) -> bool:
        """Reasoning counts against the limit. One that the user set is kept."""
        before = self._output_tokens or 0
        self._output_tokens = min(4 * before, self._longest_reply)
        return self._output_tokens > before

    def _take_back_room(self) -> bool:
        """The room that we added for reasoning may be what no longer fits."""
        return (self._output_tokens or 0) > self._first_limit and self._halve_replies()

    def _halve_replies(self) -> bool:
        """Each model has its own maximum, which a server tells only by refusing."""
        return self._is_limit_ours and self._limit_replies((self._output_tokens or 0) // 2)

    def _shorten_replies(self) -> bool:
        """Some servers count the room for the reply against the context."""
        return self._limit_replies(0)

    def _limit_replies(self, tokens: int) -> bool:
        before = self._output_tokens or 0
        self._output_tokens = self._longest_reply = min(before, max(tokens, _SHORT_REPLY_TOKENS))
        return self._output_tokens < before

    def _start_afresh(self) -> bool:
        """Compaction keeps the last exchange, which may be too large by itself."""
        if not any(message["role"] == "assistant" for message in self._conversation.messages()):
            return False
        self._conversation.retry("The conversation outgrew the context. Read less at a time.")
        self._conversation.compact()
        return True

    def _ask_for_a_simpler_reply(self) -> bool:
        self.hint(_UNREADABLE)
        return True


def _error_kind(error: ProviderError) -> str:
    if error.failure == "CONTEXT_TOO_LARGE":
        return "size"
    if error.failure in ("NO_TOKEN", "PROVIDER_5XX") or _is_models_fault(error):
        return "reply"
    return "limit" if error.failure == "OTHER" and _LIMIT_REFUSED.search(error.said) else "none"


def _is_models_fault(error: ProviderError) -> bool:
    return error.failure in ("PROVIDER_5XX", "OTHER") and bool(_MODELS_FAULT.search(error.said))
