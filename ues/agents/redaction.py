"""Keeps credentials out of what we report."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ues.context.secrets import MASK, masked

_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"(?i)(key|token|secret|password|authorization|headers|access|refresh)$",
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in(data: object) -> Iterator[str]:
    """The values, at any depth, of variables or settings that are named like credentials."""
    for name, value in data.items() if isinstance(data, Mapping) else ():
        if not isinstance(value, str):
            yield from secrets_in(value)
        elif len(value) >= _SHORTEST_SECRET and not value.isdigit() and is_secret_name(name):
            yield value


def without(secrets: Iterable[str], text: str) -> str:
    # The longest first, since one secret may hold another.
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return text


def safe_message(text: str) -> str:
    """One short line, masked."""
    return masked(" ".join(text[:2000].split()))[:500]


def own_secrets() -> list[str]:
    """Those in our environment."""
    return list(set(secrets_in(os.environ)))
