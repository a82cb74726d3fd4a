"""Sends single requests through pydantic-ai. It loads only the SDK of the API in use."""

import asyncio
import os
import re
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import wait
from functools import cache
from typing import Any, cast

from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.settings import ModelSettings

from ues.errors import UesError
from ues.models.endpoint_failure import SCRIPTED_HEADER, ProviderError
from ues.models.http_client import HttpClient, received
from ues.models.library_errors import provider_error
from ues.models.providers import COMPATIBLE, Target
from ues.models.reply import REASONING, Reply
from ues.models.translation import Message, history, reply_from, text_of, tool_definition
from ues.redaction import redact

_TICK_SECONDS = 0.05
_SETTINGS = ("max_tokens", "temperature", "top_p", "seed", "thinking", "cache")
"""The parameters that every API has in some form. Others are sent as they are."""
_ONLY_IN_CHAT = re.compile(r"-audio|-search-")
"""Those of OpenAI's models that its Responses API does not serve."""
_UNUSED_TAGS = ("<earlier-reasoning>", "</earlier-reasoning>")
"""The library would take `<think>` out of the text, and pass an unfinished draft as the answer."""
_starting_loop = threading.Lock()


class Connection:
    """Safe to share between threads."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._api = target.provider.api
        self._has_newer_limit_name = self._api == "responses"
        if self._api == "responses" and _ONLY_IN_CHAT.search(target.model):
            self._api = "chat"
        self._fixed_parameters: dict[str, Any] = {}
        self._http = HttpClient(target)
        try:
            self._model = self._new_model()
        except (UserError, ValueError) as error:
            raise UesError(
                f"{target.model} cannot be used at {target.base_url}: {redact(str(error))}"
            ) from None

    def send(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message],
        parameters: dict[str, Any],
        timeout: float,
        while_waiting: Callable[[], object],
    ) -> Reply:
        """An exception from `while_waiting` closes the connection, so the server can stop too."""
        request = self._adapting(messages, tools, parameters, timeout)
        # Two threads' first requests would each start a loop, and a client works on only one.
        with _starting_loop:
            loop = _event_loop(os.getpid())
        future = asyncio.run_coroutine_threadsafe(request, loop)
        try:
            while wait([future], _TICK_SECONDS).not_done:
                while_waiting()
            return future.result()
        finally:
            future.cancel()

    async def _adapting(self, *request: Any) -> Reply:
        while True:
            model = self._model
            try:
                return await self._request(*request)
            except ProviderError as error:
                if self._model is model and not self._adapt_to(error):
                    raise

    def _adapt_to(self, error: ProviderError) -> bool:
        """A gateway to OpenAI's newer models tells in its refusals what they need."""
        if self._target.provider is not COMPATIBLE or error.failure != "OTHER":
            return False
        if self._api == "responses" and error.status in (404, 405):
            self._api, self._fixed_parameters = "chat", {"reasoning_effort": "none"}
        elif self._api == "chat" and "v1/responses" in error.said and not self._fixed_parameters:
            self._api = "responses"
        elif "max_completion_tokens" in error.said and not self._has_newer_limit_name:
            self._has_newer_limit_name = True
        else:
            return False
        self._model = self._new_model()
        return True

    async def _request(
        self,
        messages: Sequence[Message],
        tools: Sequence[Message],
        parameters: dict[str, Any],
        timeout: float,
    ) -> Reply:
        settings = {name: parameters[name] for name in _SETTINGS if name in parameters}
        body = {name: value for name, value in parameters.items() if name not in settings}
        body |= self._fixed_parameters
        if self._api == "chat" and any(isinstance(m.get("content"), list) for m in messages):
            # Compatible servers take media that OpenAI does not, such as video, and fetch links.
            body["messages"] = [{k: v for k, v in m.items() if k != REASONING} for m in messages]
            messages = [{**m, "content": text_of(m.get("content") or "")} for m in messages]
        settings |= {"timeout": timeout, "request_timeout": timeout, "max_retries": 0}
        if body:
            settings["extra_body"] = body
        if self._api == "responses":
            # Reasoning comes back encrypted, so a resumed run needs nothing kept at the provider.
            settings["openai_store"] = False
        if self._api == "messages":
            # Expected after a compaction, and the library has recovered by then.
            warnings.filterwarnings("ignore", ".*rejected a replayed thinking block")
        offer = ModelRequestParameters(function_tools=list(map(tool_definition, tools)))
        received.set([])
        seen = received.get()
        try:
            response = await model_request(
                self._model,
                history(messages),
                model_settings=cast(ModelSettings, settings),
                model_request_parameters=offer,
                instrument=False,
            )
        except Exception as error:
            raise provider_error(error, self._target, seen[-1] if seen else None) from None
        return reply_from(response, synthetic=any(SCRIPTED_HEADER in r.headers for r in seen))

    def _new_model(self) -> Model:
        target = self._target
        # The SDKs insist on a key, and would take one from the environment for any address.
        access: dict[str, Any] = {"api_key": target.key or "none", "http_client": self._http}
        if self._api == "messages":
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            root = target.base_url.removesuffix("/v1")
            return AnthropicModel(target.model, provider=AnthropicProvider(base_url=root, **access))
        if self._api == "gemini":
            from pydantic_ai.models.google import GoogleModel
            from pydantic_ai.providers.google import GoogleProvider

            root = re.sub(r"/v1(?:beta)?(?:/openai)?$", "", target.base_url)
            return GoogleModel(target.model, provider=GoogleProvider(base_url=root, **access))
        from openai import AsyncOpenAI

        return self._openai_model(AsyncOpenAI(base_url=target.base_url, **access))

    def _openai_model(self, client: Any) -> Model:
        name, provider = self._target.model, self._target.provider.name
        if self._api == "responses":
            from pydantic_ai.models.openai import OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider

            return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=client))
        if provider == "openrouter":
            from pydantic_ai.models.openrouter import OpenRouterModel
            from pydantic_ai.providers.openrouter import OpenRouterProvider

            return OpenRouterModel(name, provider=OpenRouterProvider(openai_client=client))
        from pydantic_ai.models.openai import OpenAIChatModel

        if provider == "deepseek":
            from pydantic_ai.providers.deepseek import DeepSeekProvider

            return OpenAIChatModel(name, provider=DeepSeekProvider(openai_client=client))
        from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

        profile = OpenAIModelProfile(
            json_schema_transformer=None,
            supports_thinking=True,
            thinking_tags=_UNUSED_TAGS,
            openai_chat_supports_max_completion_tokens=self._has_newer_limit_name,
        )
        server = OpenAICompatibleProvider(provider, openai_client=client, profile=profile)
        return OpenAIChatModel(name, provider=server)


@cache
def _event_loop(process: int) -> asyncio.AbstractEventLoop:
    """Our own, since the caller's thread may already run one. A forked process gets another."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="ues-models", daemon=True).start()
    return loop
