"""Asks the model for its next turn, and recovers from what can be recovered from."""

import random
import re
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from ues.agents.builtin.bounds import TICK_SECONDS, Bounds, LimitError
from ues.agents.builtin.replies import Mask, Move, move_in
from ues.agents.builtin.toolbox import Toolbox
from ues.agents.events import Compacting, Hinted, ModelAnswered
from ues.agents.profile import Profile
from ues.agents.transcript import Failure, Transcript
from ues.context.conversation import Conversation, Request
from ues.models.endpoint import Endpoint, Reply
from ues.models.endpoint_failure import ProviderError

_LONGEST_BACK_OFF = 30
_SHORT_REPLY_TOKENS = 1024
_MODELS_FAULT = re.compile(r"(?i)\bpars(?:e|ing)\b|tool.?call|tool.use.failed")
"""Servers answer with an error when they cannot read the call that their own model wrote."""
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
        self._temperature = profile.temperature
        self._output_tokens = profile.max_output_tokens
        self._output_parameter = "max_tokens"
        self._numbers = count(1)

    def next_move(self, turn: int) -> Move:
        """Raises `ProviderError` once each remedy for it has had its one try."""
        remedies: dict[str, Iterator[Callable[[], bool]]] = {
            "size": iter((self._conversation.compact, self._shorten_replies, self._start_afresh)),
            "reply": iter((self._ask_for_a_simpler_reply,)),
            "parameter": iter((self._rename_parameter,)),
        }
        telemetry = self._conversation.telemetry
        compactions = telemetry.compactions
        while True:
            request = self._conversation.request()
            if compactions < telemetry.compactions:
                compactions = telemetry.compactions
                self._transcript.add(Compacting())
            self._output_tokens = self._output_tokens or request.max_output_tokens
            try:
                move = move_in(self._with_retries(request), self._mask, turn)
                return replace(move, calls=tuple(map(self._toolbox.plain, move.calls)))
            except ProviderError as error:
                if not any(remedy() for remedy in remedies.get(_trouble(error), ())):
                    raise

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
                is_hopeless = error.failure == "CONTEXT_TOO_LARGE" or _is_models_fault(error)
                if is_hopeless or not error.is_passing or tries > self._provider.retries:
                    raise
                pause = error.retry_after
                if pause is None:
                    pause = min(2**tries, _LONGEST_BACK_OFF) * random.uniform(0.5, 1)
                if pause >= self._bounds.seconds_left:
                    raise
                self._transcript.retrying = Failure(self._mask(str(error)), error.failure)
                self._bounds.sleep(pause)

    def _once(self, request: Request) -> Reply:
        self._bounds.check()
        transcript, name = self._transcript, f"request-{next(self._numbers)}"
        try:
            reply = self._awaited(request)
        except LimitError:
            transcript.gap("a model request was abandoned")
            raise
        except ProviderError as error:
            transcript.synthetic |= error.synthetic
            # A refusal costs nothing. In these cases the model did work.
            if error.failure in ("NO_TOKEN", "TIMEOUT") or _is_models_fault(error):
                transcript.add(ModelAnswered(name, error.usage))
            self._bounds.check()
            raise
        transcript.synthetic |= reply.synthetic
        transcript.add(ModelAnswered(name, reply.usage))
        return reply

    def _awaited(self, request: Request) -> Reply:
        """On a thread of its own, so that a cancel or the deadline need not wait for the server."""
        messages, tools = self._messages(request), self._toolbox.offer(request.tools)
        parameters: dict[str, Any] = {self._output_parameter: self._output_tokens}
        if self._temperature is not None:
            parameters["temperature"] = self._temperature
        timeout = min(self._provider.timeout, self._bounds.seconds_left + 1)
        future: Future[Reply] = Future()

        def ask() -> None:
            chat = self._provider.endpoint.chat
            try:
                future.set_result(chat(messages, tools=tools, timeout=timeout, **parameters))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        while wait([future], TICK_SECONDS).not_done:
            self._bounds.check()
        return future.result()

    def _messages(self, request: Request) -> list[dict[str, Any]]:
        """Some chat templates refuse two user messages in a row."""
        messages: list[dict[str, Any]] = []
        for message in request.messages:
            content = self._mask(message["content"])
            if messages and messages[-1]["role"] == message["role"] == "user":
                content = f"{messages.pop()['content']}\n\n{content}"
            messages.append({**message, "content": content})
        return messages

    def _shorten_replies(self) -> bool:
        """Some servers count the room for the reply against the context."""
        before = self._output_tokens or 0
        self._output_tokens = min(before, _SHORT_REPLY_TOKENS)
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

    def _rename_parameter(self) -> bool:
        """OpenAI's newer models take only this name, and some local servers only the older."""
        self._output_parameter = "max_completion_tokens"
        return True


def _trouble(error: ProviderError) -> str:
    if error.failure == "CONTEXT_TOO_LARGE":
        return "size"
    if error.failure in ("NO_TOKEN", "PROVIDER_5XX") or _is_models_fault(error):
        return "reply"
    return "parameter" if "max_completion_tokens" in str(error) else "none"


def _is_models_fault(error: ProviderError) -> bool:
    return error.failure in ("PROVIDER_5XX", "OTHER") and bool(_MODELS_FAULT.search(str(error)))
