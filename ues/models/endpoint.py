"""One way to call every provider's models, in the message shapes of OpenAI's chat API."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from ues.errors import needs_extra
from ues.models.dropped_context import ContextWatch, Messages
from ues.models.endpoint_failure import ProviderError
from ues.models.endpoint_usage import Usage
from ues.models.providers import checked_url, find_target
from ues.models.reply import Reply, out_of_room
from ues.records import Record
from ues.settings import Project

_LONGEST_WAIT_SECONDS = 60
_RECOUNT_REPLY_TOKENS = 16
_DROPPED = (
    "the server dropped part of the request without an error, and counted only {:,} input "
    "tokens. Raise its context window (for Ollama, set OLLAMA_CONTEXT_LENGTH=32768 on the server)"
)


def _checked_name(name: str) -> str:
    # The value stays out of the message, since it may be a key pasted by mistake.
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of an environment variable")
    return name


BaseUrl = Annotated[str, AfterValidator(checked_url)]
VariableName = Annotated[str, AfterValidator(_checked_name)]


class EndpointSettings(Record):
    """The settings section `endpoint`."""

    base_url: BaseUrl | None = None
    """The server for a model whose name has no provider. `UES_BASE_URL` overrides it."""
    api_key_env: VariableName | None = None
    """The name of the variable that holds the key. A key itself is never a setting."""
    timeout_seconds: float = Field(default=300, gt=0)
    """For one request."""
    retries: int = Field(default=2, ge=0, le=10)
    """After a rate limit, a server fault, a timeout or a lost connection."""
    max_output_tokens: int | None = Field(default=None, ge=1)
    """The limit of one reply with its reasoning, for the judge, the router and perception."""


class Endpoint:
    """One model at one provider. Safe to share between threads."""

    def __init__(
        self, model: str, settings: EndpointSettings | None = None, *, bound: bool = False
    ) -> None:
        """With `bound`, the address and the key are those of `settings`, whatever is exported."""
        self._settings = settings = settings or EndpointSettings()
        self._target = find_target(model, settings.base_url, settings.api_key_env, bound=bound)
        self.model, self.base_url, self.key = model, self._target.base_url, self._target.key
        with needs_extra("model", "Calling a model"):
            from ues.models.connection import Connection

            self._connection = Connection(self._target)

    @classmethod
    def of(cls, project: Project, model: str) -> "Endpoint":
        return cls(model, project.section("endpoint", EndpointSettings))

    def chat(
        self,
        messages: Messages,
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        timeout: float | None = None,
        watch: ContextWatch | None = None,
        while_waiting: Callable[[], object] = lambda: None,
        **parameters: Any,
    ) -> Reply:
        """One completion, or `ProviderError`.

        Rate limits, server faults and lost connections are retried; `timeout` is for each try.
        Give every request of a conversation the same `watch`. `while_waiting` may raise to give up.
        """
        if limit := parameters.pop("max_completion_tokens", self._settings.max_output_tokens):
            parameters.setdefault("max_tokens", limit)
        if effort := parameters.pop("reasoning_effort", None):
            parameters["thinking"] = effort != "none" and effort
        # Writing to the cache costs extra, so one question caches only its instructions.
        parameters.setdefault("cache", bool(tools) or {"messages": False})
        seconds = timeout or self._settings.timeout_seconds
        recounts: list[Usage | None] = []

        def send(messages: Messages, **changed: Any) -> Reply:
            given = parameters | changed
            return self._connection.send(messages, tools, given, seconds, while_waiting)

        def recount(messages: Messages) -> int | None:
            try:
                recounts.append(usage := send(messages, max_tokens=_RECOUNT_REPLY_TOKENS).usage)
            except ProviderError:
                return None
            return usage.input_tokens if usage else 0

        reply = self._retried(lambda: send(messages))
        failure = self._unusable(reply, parameters.get("max_tokens"))
        if usage := reply.usage:
            if (watch or ContextWatch()).finds_loss(messages, reply, recount):
                said = _DROPPED.format(usage.input_tokens)
                failure = ProviderError.at(self._target, said, "CONTEXT_TOO_LARGE")
            reply = replace(reply, usage=usage.plus(recounts[0] if recounts else None))
        if failure:
            failure.usage, failure.synthetic = reply.usage, reply.synthetic
            failure.finish_reason = reply.finish_reason
            raise failure
        return reply

    def _retried(self, send: Callable[[], Reply]) -> Reply:
        tries = count(1)
        while True:
            try:
                return send()
            except ProviderError as error:
                pause = error.pause(next(tries), self._settings.retries, first=0.5)
                if pause is None or pause > _LONGEST_WAIT_SECONDS:
                    raise
                time.sleep(pause)

    def _unusable(self, reply: Reply, limit: int | None) -> ProviderError | None:
        if reply.text.strip() or reply.tool_calls:
            return None
        said = f"empty reply (finish reason: {reply.finish_reason})"
        said += f": {reply.message['refusal']}" if "refusal" in reply.message else ""
        if reply.finish_reason == "length":
            said = f"empty reply: {out_of_room(limit)}"
        return ProviderError.at(self._target, said, "NO_TOKEN")
