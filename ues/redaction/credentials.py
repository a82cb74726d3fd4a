"""Tells whether a variable or setting holds a credential, from its name and its value."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Literal

SHORTEST_SECRET = 8
_CREDENTIAL_NAME = re.compile(
    r"(?:secret|passw(?:or)?d|passphrase|_pass|(?:^|_)pwd|token|authorization"
    r"|(?:api|access|secret|private|auth|signing|encryption|master|account)_?key)$"
)
_POSSIBLE_CREDENTIAL_NAME = re.compile(
    r"secret|passw|token(?!s|iz)|api_?key|(?:^|_)(?:key|pat|auth|access|refresh|headers|cookie"
    r"|credentials?)(?:_?\d*)$"
)
_ORDINARY_NAME = re.compile(
    r"(?:^|_)(?:sort|cache|primary|foreign|partition|public|public_key|idempotency|object|row|group|lookup"
    r"|page|pad|eos|bos|unk|sep|first|second)_(?:key|token|pass)$"
    r"|_(?:file|path|dir|url|uri|id|name|env|var|type|hash|digest|count|limit|basis|ref|arn)$"
)
_NOT_A_VALUE = re.compile(r"(?i)(?:true|false|yes|no|on|off|none|null|[\d.]*|\[redacted\])$")
_WORDS = re.compile(r"[a-zA-Z]{1,14}(?:[ _.][a-zA-Z]{1,14}|[_.]v?\d{1,2})*")
_ALTERNATION = re.compile(r"\d[A-Za-z]|[A-Z]{2}[a-z]|[a-z][A-Z](?![a-z]{2})")
_PATH = re.compile(r"(?:[~.]{0,2}|[A-Z]:)[/\\].*\.\w{1,5}$")


def is_credential(name: str, value: str) -> bool:
    """Whether a variable or setting holds a credential.

    The name decides for `API_KEY` and `SORT_KEY`. For one such as `STRIPE_KEY`, the value does.
    """
    strength = name_strength(name)
    if not strength or _NOT_A_VALUE.match(value) or _PATH.match(value):
        return False
    if name == "PWD" and re.match(r"/|[A-Za-z]:[/\\]", value):  # the shell's, not ODBC's
        return False
    if strength == "certain":
        return True
    if name.lower() == "key":  # of any mapping, far more often than of a lock
        return looks_random(value)
    return len(value) >= SHORTEST_SECRET and not _WORDS.fullmatch(value)


@lru_cache(maxsize=4096)
def name_strength(name: str) -> Literal["certain", "possible"] | None:
    """How surely the name alone means a credential."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[-80:]).lower()
    if _ORDINARY_NAME.search(words):
        return None
    if _CREDENTIAL_NAME.search(words):
        return "certain"
    return "possible" if _POSSIBLE_CREDENTIAL_NAME.search(words) else None


def credentials_in(data: object) -> Iterator[str]:
    """The values of the credentials in a mapping, at any depth."""
    for name, value in data.items() if isinstance(data, Mapping) else ():
        if not isinstance(value, str):
            yield from credentials_in(value)
        elif len(value := value.strip()) >= SHORTEST_SECRET and is_credential(str(name), value):
            yield value


def looks_random(value: str) -> bool:
    """Whether letters, digits and capitals alternate more than they do in a name."""
    if len(value) < 16 or (alternations := len(_ALTERNATION.findall(value))) < 3:
        return False
    for part in re.findall(r"[^\W_]{10,}", value):
        if len(_ALTERNATION.findall(part)) >= max(3, len(part) // 12):
            return True
    # Base64url has dashes and underscores anywhere.
    return alternations >= max(5, len(value) // 10)
