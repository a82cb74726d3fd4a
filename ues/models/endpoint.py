"""A chat client for OpenAI-compatible endpoints: Ollama, llama.cpp, vLLM or a hosted one."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field

from ues.errors import UesError, needs_extra
from ues.models.endpoint_failure import ProviderError, classify_failure
from ues.models.endpoint_usage import Usage
from ues.records import Record
from ues.settings import Project

SCRIPTED_HEADER = "x-ues-scripted"
"""Our scripted server sends it with every reply."""


def _checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be an http or https address, such as http://localhost:11434/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query; give the key in a variable")
    return url.rstrip("/")


def _checked_name(name: str) -> str:
    # The value stays out of the message, since it may be a key pasted by mistake.
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of an environment variable")
    return name


BaseUrl = Annotated[str, AfterValidator(_checked_url)]
VariableName = Annotated[str, AfterValidator(_checked_name)]


class EndpointSettings(Record):
    """The settings section `endpoint`."""

    base_url: BaseUrl | None = None
    api_key_env: VariableName | None = None
    """The name of the variable that holds the key. A key itself is never a setting."""
    timeout_seconds: float = Field(default=300, gt=0)
    retries: int = Field(default=2, ge=0, le=10)


@dataclass(frozen=True)
class ToolRequest:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model wrote something other than a JSON object."""


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolRequest, ...]
    finish_reason: str | None
    usage: Usage | None
    synthetic: bool
    message: dict[str, Any]
    """The assistant's turn, to append to the conversation."""


class Endpoint:
    """One model at one address. Safe to share between threads."""

    def __init__(
        self, model: str, settings: EndpointSettings | None = None, *, bound: bool = False
    ) -> None:
        """With `bound`, the address and the key are those of `settings`, whatever is exported."""
        settings = settings or EndpointSettings()
        self.model = model
        self.base_url, self.key = _address_and_key(settings, bound)
        with needs_extra("model", "Calling a model"):
            import openai
        self._client = openai.OpenAI(
            base_url=self.base_url,
            # The SDK insists on a key, and local servers want none.
            api_key=self.key or "none",
            timeout=settings.timeout_seconds,
            max_retries=settings.retries,
        )

    @classmethod
    def of(cls, project: Project, model: str) -> "Endpoint":
        return cls(model, project.section("endpoint", EndpointSettings))

    def chat(
        self,
        messages: Sequence[Mapping[str, Any]],
        *,
        tools: Sequence[Mapping[str, Any]] = (),
        timeout: float | None = None,
        **parameters: Any,
    ) -> Reply:
        """One completion, or `ProviderError`. Messages, tools and parameters are the API's own.

        HTTP 429, 5xx and lost connections are retried with back-off; `timeout` is for each try.
        """
        import openai

        body = {"model": self.model, "messages": list(messages), **parameters}
        if tools:
            body["tools"] = list(tools)
        try:
            # A plain post skips the SDK's walk over every message, which grows with the history.
            response: Any = self._client.post(
                "/chat/completions",
                body=body,
                cast_to=openai.APIResponse[object],
                options={"timeout": timeout} if timeout else {},
            )
        except openai.APIStatusError as error:
            status, headers = error.status_code, error.response.headers
            failure = self._failure(error.message, status)
            failure.is_passing = status in (408, 429) or status >= 500
            failure.retry_after = _retry_after(headers)
            failure.synthetic = SCRIPTED_HEADER in headers
            raise failure from None
        except openai.APIConnectionError as error:
            failure = self._failure(f"{error.message} {error.__cause__ or ''}")
            failure.is_passing = True
            raise failure from None
        try:
            reply = _reply(response.json(), SCRIPTED_HEADER in response.headers)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise self._failure(f"not a chat completion: {response.text()}") from None
        if not reply.text.strip() and not reply.tool_calls:
            failure = self._failure(f"empty reply (finish reason: {reply.finish_reason})")
            failure.usage, failure.synthetic = reply.usage, reply.synthetic
            raise failure
        return reply

    def _failure(self, cause: str, status: int | None = None) -> ProviderError:
        shown = cause.replace(self.key, "[redacted]") if self.key else cause
        message = f"{self.model} at {self.base_url}: {' '.join(shown[:500].split())}"
        return ProviderError(message, classify_failure(cause, status))


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"\d{1,9}(?:\.\d+)?", value := headers.get(name, "")):
            return float(value) / per_second
    return None


def _address_and_key(settings: EndpointSettings, bound: bool) -> tuple[str, str | None]:
    key_name = "UES_API_KEY"
    url = (not bound and os.environ.get("UES_BASE_URL")) or settings.base_url
    if not url:
        # OPENAI_API_KEY goes only to the address that was exported beside it.
        url, key_name = os.environ.get("OPENAI_BASE_URL"), "OPENAI_API_KEY"
    if not url:
        raise UesError(
            "no model endpoint is set: export UES_BASE_URL (such as http://localhost:11434/v1), "
            "or set base_url in the settings section 'endpoint'"
        )
    try:
        url = _checked_url(url)
    except ValueError as error:
        raise UesError(f"the endpoint's base URL: {error}") from None
    if bound and not settings.api_key_env:
        return url, None
    key = os.environ.get(settings.api_key_env or key_name, "").strip()
    if settings.api_key_env and not key:
        raise UesError("the variable that the endpoint's api_key_env names is not set")
    if not (key.isascii() and key.isprintable()):
        raise UesError("the endpoint's key holds a character that no HTTP header can carry")
    return url, key or None


def _reply(body: Any, synthetic: bool) -> Reply:
    choice = body["choices"][0]
    text = choice["message"].get("content") or ""
    if not isinstance(text, str):
        text = "".join(part.get("text", "") for part in text)
    requests = tuple(
        ToolRequest(
            str(call.get("id") or f"call_{index}"),
            str(call["function"]["name"]),
            _arguments(call["function"].get("arguments") or {}),
        )
        for index, call in enumerate(choice["message"].get("tool_calls") or ())
    )
    message: dict[str, Any] = {"role": "assistant", "content": text}
    if requests:
        # Broken arguments are not sent back: some servers answer them with HTTP 500 for good.
        message["tool_calls"] = [
            {
                "id": request.id,
                "type": "function",
                "function": {
                    "name": request.name,
                    "arguments": json.dumps(request.arguments or {}),
                },
            }
            for request in requests
        ]
    counts = body.get("usage") or {}
    usage = Usage.reported(
        counts.get("prompt_tokens"),
        counts.get("completion_tokens"),
        (counts.get("prompt_tokens_details") or {}).get("cached_tokens"),
        reasoning_tokens=(counts.get("completion_tokens_details") or {}).get("reasoning_tokens"),
    )
    return Reply(text, requests, choice.get("finish_reason"), usage, synthetic, message)


def _arguments(written: object) -> dict[str, Any] | None:
    try:
        value = json.loads(written) if isinstance(written, str) else written
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None
