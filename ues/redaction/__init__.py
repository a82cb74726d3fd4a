"""Keeps secrets out of everything that UES writes.

Withholding a file loses evidence, so `find_secrets` and `holds_secret` report only what is very
likely a secret. Masking a word loses little, so `Redactor` also masks what may be one.
"""

import json
import os
from collections.abc import Collection
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from ues.redaction.credentials import credentials_in, is_credential
from ues.redaction.detection import Secret, candidates, find_secrets, holds_secret, merged
from ues.text import cut_end, encodable

__all__ = ["MASK", "Redactor", "Secret", "find_secrets", "holds_secret", "is_credential", "redact"]

MASK = "[redacted]"
_LONGEST_SECRET = 10_000


def redact(text: str, limit: int | None = None) -> str:
    """Mask the secrets in one text. For many texts, make one `Redactor`."""
    return _redactor_for(tuple(os.environ.items()))(text, limit)


@lru_cache(maxsize=1)
def _redactor_for(environment: tuple[tuple[str, str], ...]) -> "Redactor":
    """Finding the credentials among the variables costs more than masking a message."""
    return Redactor(dict(environment))


class Redactor:
    """Masks known credentials, and whatever looks like one.

    Known credentials come from `sources`, which are mappings of any depth such as a client's
    environment or login file. With no source, they come from this process's environment.
    """

    def __init__(self, *sources: object, limit: int | None = None) -> None:
        self._known: list[str] = []
        self._limit = limit
        self._mask_short = lru_cache(maxsize=4096)(self._mask)  # keys and messages repeat
        self.learn(*sources or [os.environ])

    def learn(self, *sources: object) -> None:
        """Mask the credentials in these sources too, from now on."""
        values = {value for data in sources for value in credentials_in(data)}
        spellings = {
            spelling
            for value in values
            for spelling in (value, json.dumps(value)[1:-1], quote(encodable(value), safe=""))
        }
        if not spellings.issubset(self._known):
            # The longest first, since one secret may contain another.
            self._known = sorted({*spellings, *self._known}, key=len, reverse=True)
            self._mask_short.cache_clear()

    def __call__(self, text: str, limit: int | None = None) -> str:
        """The text with its secrets masked, and cut to `limit` characters if there is a limit."""
        text, limit = encodable(text), limit or self._limit
        if limit is not None and len(text) > limit:
            # Cut after masking, or half of a secret could go unrecognised.
            start = self.mask_known(text)[: limit + _LONGEST_SECRET]
            masked = self._mask(start)
            if len(start) == limit + _LONGEST_SECRET:
                return f"{masked[:limit]}[cut]"
            return cut_end(masked, limit, "[cut]")
        return self._masked(text)

    def _masked(self, text: str) -> str:
        return self._mask_short(text) if len(text) < 1000 else self._mask(text)

    def _mask(self, text: str) -> str:
        text = self.mask_known(text)
        found = list(candidates(text))
        return _with_masks(text, merged(found)) if found else text

    def mask_likely(self, text: str) -> str:
        """Mask known credentials and likely secrets, for text that a model must still work from."""
        text = self.mask_known(text)
        return _with_masks(text, find_secrets(text))

    def mask_known(self, text: str) -> str:
        """Mask only the known credentials, for text that must stay exact otherwise."""
        for secret in self._known:
            text = text.replace(secret, MASK)
        return text

    def data(self, value: Any, name: str = "") -> Any:
        """A copy of JSON-like data with every string masked. Mask data before serialising it."""
        if isinstance(value, str):
            return MASK if name and is_credential(name, value) else self._masked(value)
        if isinstance(value, dict):
            return {self.data(key): self.data(inner, str(key)) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            # In a command's arguments, an option names the value after it.
            names = (
                each if isinstance(each, str) and each[:2] == "--" else name
                for each in ("", *value)
            )
            masked = [self.data(inner, own) for inner, own in zip(value, names, strict=False)]
            return masked if isinstance(value, list) else tuple(masked)
        return value

    def fields(self, value: Any, keys: Collection[str]) -> Any:
        """A copy of JSON-like data masked only under `keys`, so that ids and paths stay exact."""
        if isinstance(value, dict):
            return {
                key: self.data(inner) if key in keys else self.fields(inner, keys)
                for key, inner in value.items()
            }
        return [self.fields(inner, keys) for inner in value] if isinstance(value, list) else value


def _with_masks(text: str, secrets: list[Secret]) -> str:
    pieces, position = [], 0
    for secret in secrets:
        pieces += [text[position : secret.start], MASK]
        position = secret.end
    return "".join(pieces) + text[position:]
