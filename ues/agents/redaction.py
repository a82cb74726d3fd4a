"""Keeps credentials out of what we report."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

MASK = "[redacted]"
_SHORTEST_SECRET = 8
_SECRET_NAME = re.compile(
    r"(?i)(key|token|secret|password|authorization|headers|access|refresh)$",
)
_LOOKS_SECRET = re.compile(
    r"\b(?:sk|gh[pousr]|github_pat|gsk|hf|xai)[-_][\w*-]{8,}|\b(?:AIza|AKIA|eyJ)[\w.-]{12,}"
    r"|\b(?:glpat|xox[abeprs])-[\w-]{10,}|\bnpm_[A-Za-z0-9]{36}|\bpypi-AgE[\w-]+|\b[rs]k_live_\w+"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)"
    r"|(?<=://)[^/\s@]+(?=@)"
    r"|(?P<label>(?i:bearer\s+|(?:key|token|secret|password)(?: provided)?\W{0,2}[:=]\W{0,3}))"
    r"[\w.~+/=-]{8,}"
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


def masked(text: str) -> str:
    """Without anything that looks like a credential."""
    return _LOOKS_SECRET.sub(lambda found: f"{found['label'] or ''}{MASK}", text)


def safe_message(text: str) -> str:
    """One short line, masked."""
    return masked(" ".join(text[:2000].split()))[:500]


def own_secrets() -> list[str]:
    """Those in our environment."""
    return list(set(secrets_in(os.environ)))
