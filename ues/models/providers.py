"""Finds the service behind a model's name: its address, its key and the API that it speaks."""

import os
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from ues.errors import UesError

Api = Literal["chat", "responses", "messages", "gemini"]


@dataclass(frozen=True)
class Provider:
    name: str
    api: Api
    base_url: str = ""
    variables: tuple[str, ...] = ()
    """How the names of its variables start: NAME_API_KEY, and NAME_BASE_URL for a gateway."""


COMPATIBLE = Provider("compatible", "chat")
"""Any server with OpenAI's chat completions API."""
_HOSTED = (
    Provider("anthropic", "messages", "https://api.anthropic.com", ("ANTHROPIC",)),
    Provider("openai", "responses", "https://api.openai.com/v1", ("OPENAI",)),
    Provider("google", "gemini", "https://generativelanguage.googleapis.com", ("GEMINI", "GOOGLE")),
    Provider("deepseek", "chat", "https://api.deepseek.com", ("DEEPSEEK",)),
    Provider("openrouter", "chat", "https://openrouter.ai/api/v1", ("OPENROUTER",)),
)
PROVIDERS = {provider.name: provider for provider in _HOSTED}
_PREFIXES = PROVIDERS | {"gemini": PROVIDERS["google"], COMPATIBLE.name: COMPATIBLE}


@dataclass(frozen=True)
class Target:
    provider: Provider
    model: str
    """As the provider knows it."""
    base_url: str
    key: str | None = field(repr=False)


def checked_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be an http or https address, such as http://localhost:11434/v1")
    if parts.username or parts.password or parts.query:
        raise ValueError("must hold no password or query; give the key in a variable")
    return url.rstrip("/")


def split_name(name: str, separator: str = ":") -> tuple[Provider | None, str]:
    """`anthropic:claude-x` names a provider, and `qwen3:8b` does not."""
    prefix, _, model = name.partition(separator)
    provider = _PREFIXES.get(prefix.lower()) if model else None
    return provider, model if provider else name


def general_address(configured: str | None) -> tuple[str | None, str]:
    """The address for a model that names no provider, and the variable that holds its key."""
    if url := os.environ.get("UES_BASE_URL") or configured:
        return url, "UES_API_KEY"
    # OPENAI_API_KEY goes only to the address that was exported beside it.
    return os.environ.get("OPENAI_BASE_URL"), "OPENAI_API_KEY"


def find_target(
    name: str, base_url: str | None, key_variable: str | None, *, bound: bool
) -> Target:
    """With `bound`, the address and the key are the given ones, whatever is exported."""
    provider, model = split_name(name)
    url, usual_key = (base_url, "") if bound else general_address(base_url)
    if not provider and not url:
        provider, model = split_name(name, "/")
    if provider and provider is not COMPATIBLE and not bound:
        # The configured key belongs to the configured address, unless there is none.
        return _at_own_address(provider, model, None if url else key_variable)
    if not url:
        raise UesError(
            "no model endpoint is set: export UES_BASE_URL (such as http://localhost:11434/v1), "
            "set base_url in the settings section 'endpoint', or name the provider, as in "
            f"anthropic:MODEL (there are: {', '.join(PROVIDERS)})"
        )
    url = _checked(url, "the endpoint's base URL")
    key = _required_key(key_variable) if key_variable else _key(usual_key)
    return Target(provider or _provider_at(url), model, url, key)


def _at_own_address(provider: Provider, model: str, key_variable: str | None) -> Target:
    url_variable = f"{provider.variables[0]}_BASE_URL"
    key_variables = [f"{start}_API_KEY" for start in provider.variables]
    other_url = os.environ.get(url_variable)
    key = _required_key(key_variable) if key_variable else _key(*key_variables)
    if not key and not other_url:
        raise UesError(f"{provider.name}:{model} needs a key: export {key_variables[0]}")
    url = _checked(other_url or provider.base_url, url_variable)
    return Target(provider, model, url, key)


def _provider_at(url: str) -> Provider:
    """A provider's own API does what its compatible one cannot, such as prompt caching."""
    host = urlsplit(url).hostname
    own = (each for each in PROVIDERS.values() if urlsplit(each.base_url).hostname == host)
    return next(own, COMPATIBLE)


def _checked(url: str, source: str) -> str:
    try:
        return checked_url(url)
    except ValueError as error:
        raise UesError(f"{source}: {error}") from None


def _required_key(variable: str) -> str:
    if key := _key(variable):
        return key
    raise UesError("the variable that the endpoint's api_key_env names is not set")


def _key(*variables: str) -> str | None:
    key = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
    if key and not (key.isascii() and key.isprintable()):
        raise UesError("the endpoint's key holds a character that no HTTP header can carry")
    return key
