"""Finds secrets in text, and keeps them out of everything that UES writes.

Three things mark a secret: Kingfisher's maintained rules for the tokens of several hundred
services; its setting, such as `Password=` or a URL's login, which those rules leave out; and being
the value of a credential variable.

Withholding a file loses evidence, so `find_secrets` reports only what is very likely a secret.
Masking a word loses little, so `Redactor` also masks what may be one.
"""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from ues.text import cut_end, encodable

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

MASK = "[redacted]"
_SHORTEST_SECRET = 8
_LONGEST_SECRET = 10_000


class Secret(NamedTuple):
    """Where a secret is in a text. `kind` can be shown; it holds no part of the secret."""

    start: int
    end: int
    kind: str
    is_likely: bool = True


def find_secrets(text: str) -> list[Secret]:
    """The likely secrets in a text, in order and without overlaps."""
    return _merged(secret for secret in _candidates(text) if secret.is_likely)


def holds_secret(text: str) -> bool:
    """Whether a text has a likely secret, and so must not be sent to a model."""
    return any(secret.is_likely for secret in _candidates(text))


def redact(text: str, limit: int | None = None) -> str:
    """Mask the secrets in one text. For many texts, make one `Redactor`."""
    return Redactor(limit=limit)(text)


class Redactor:
    """Masks known credentials, and whatever looks like one.

    Known credentials come from `sources`, which are mappings of any depth such as a client's
    environment or login file. With no source, they come from this process's environment.
    """

    def __init__(self, *sources: object, limit: int | None = None) -> None:
        values = {value for data in sources or [os.environ] for value in _credentials_in(data)}
        spellings = {
            spelling
            for value in values
            for spelling in (value, json.dumps(value)[1:-1], quote(encodable(value), safe=""))
        }
        # The longest first, since one secret may contain another.
        self._known = sorted(spellings, key=len, reverse=True)
        self._limit = limit
        self._masked = lru_cache(maxsize=4096)(self._mask)  # keys and messages repeat

    def __call__(self, text: str, limit: int | None = None) -> str:
        """The text with its secrets masked, and cut to `limit` characters if there is a limit."""
        limit = limit or self._limit
        if limit is not None and len(text) > limit:
            # Cut after masking, or half of a secret could go unrecognised.
            start = self.mask_known(text)[: limit + _LONGEST_SECRET]
            masked = self._mask(start)
            if len(start) == limit + _LONGEST_SECRET:
                return f"{masked[:limit]}[cut]"
            return cut_end(masked, limit, "[cut]")
        return self._masked(text) if len(text) < 1000 else self._mask(text)

    def _mask(self, text: str) -> str:
        text = self.mask_known(encodable(text))
        return _with_masks(text, _merged(_candidates(text)))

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
            return MASK if name and is_credential(name, value) else self(value)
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


# Credentials, by the name of a variable or setting.

_CREDENTIAL_NAME = re.compile(
    r"(?:secret|passw(?:or)?d|passphrase|_pass|(?:^|_)pwd|token|authorization"
    r"|(?:api|access|secret|private|auth|signing|encryption|master|account)_?key)$"
)
_POSSIBLE_CREDENTIAL_NAME = re.compile(
    r"secret|passw|token(?!s|iz)|api_?key|(?:^|_)(?:key|pat|auth|access|refresh|headers|cookie"
    r"|credentials?)(?:_?\d*)$"
)
_ORDINARY_NAME = re.compile(
    r"(?:^|_)(?:sort|cache|primary|foreign|partition|public|idempotency|object|row|group|lookup"
    r"|page|pad|eos|bos|unk|sep|first|second)_(?:key|token|pass)$"
    r"|_(?:file|path|dir|url|uri|id|name|env|var|type|hash|digest|count|limit|basis|ref|arn)$"
)
_NOT_A_VALUE = re.compile(r"(?i)(?:true|false|yes|no|on|off|none|null|[\d.]*|\[redacted\])$")
_WORDS = re.compile(r"[a-zA-Z]{1,14}(?:[ _.][a-zA-Z]{1,14}|[_.]v?\d{1,2})*")
_PATH = re.compile(r"(?:[~.]{0,2}|[A-Z]:)[/\\].*\.\w{1,5}$")


def is_credential(name: str, value: str) -> bool:
    """Whether a variable or setting holds a credential.

    The name decides for `API_KEY` and `SORT_KEY`. For one such as `STRIPE_KEY`, the value does.
    """
    strength = _name_strength(name)
    if not strength or _NOT_A_VALUE.match(value) or _PATH.match(value):
        return False
    if name == "PWD" and re.match(r"/|[A-Za-z]:[/\\]", value):  # the shell's, not ODBC's
        return False
    if strength == "certain":
        return True
    if name.lower() == "key":  # of any mapping, far more often than of a lock
        return _looks_random(value)
    return len(value) >= _SHORTEST_SECRET and not _WORDS.fullmatch(value)


@cache
def _name_strength(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name[-80:]).lower()
    if _ORDINARY_NAME.search(words):
        return None
    if _CREDENTIAL_NAME.search(words):
        return "certain"
    return "possible" if _POSSIBLE_CREDENTIAL_NAME.search(words) else None


def _credentials_in(data: object) -> Iterator[str]:
    for name, value in data.items() if isinstance(data, Mapping) else ():
        if not isinstance(value, str):
            yield from _credentials_in(value)
        elif len(value := value.strip()) >= _SHORTEST_SECRET and is_credential(str(name), value):
            yield value


# Secrets, by their shape and setting. A pattern that starts with a literal is many times faster.

_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?=(?:[\r\n]|\\[rn])+[ \t]*[A-Za-z0-9+/]|.{0,200}?[A-Za-z0-9+/]{40})"
    r".*?(?:-----END [A-Z ]{0,40}-----|\Z)",
    re.DOTALL,
)
_PUTTY_KEY = re.compile(r"PuTTY-User-Key-File-\d: .*?(?:Private-MAC: \w+|\Z)", re.DOTALL)
_URL_LOGIN = re.compile(r"://([^\s/@:\"']{0,200}(?::([^\s/\"']{1,200}))?)@(?=[\w\[])")
_AUTHORIZATION = re.compile(r"(?:bearer|basic|authorization: token) +([\w.~+/=-]{8,})")
_LONG_WORD = re.compile(r"[\w*+/=.-]{12,}")
# The commonest tokens are also known here, in any length: gateways issue `sk-` keys of their own,
# errors quote shortened keys, and a match here spares loading the rules.
_COMMON_TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:sk-|[sr]k_|gh[pousr]_|github_pat_|glpat-|gsk_|hf_|xai-"
    r"|xox[abeprs]-|npm_|pypi-(?=AgE)|AIza|A[KS]IA(?=[0-9A-Z]{16}\b)|AGE-SECRET-KEY-"
    r"|eyJ(?=[\w-]+\.eyJ)|hooks\.slack\.com/services/)((?:[\w*-]|[./](?=[\w-]{3}))+)"
)
_UNLIKE_A_NAME = re.compile(r"\d|\*\*\*|[A-Z]{2}[a-z]|[A-Z]{16}")
_PART_OF_A_TOKEN = re.compile(r"\*\*\*|(?=[A-Za-z]{0,9}\d)[^\W_]{10}|^[0-9A-Z]{16}$")
_URL_SIGNATURE = re.compile(r"(?:sig|signature)=([\w%+/=-]{30,})")
_VARIABLE = re.compile(r"\w*[a-zA-Z]{2}[._][a-zA-Z_][\w.]*|\$.*")
_DJANGO_KEY = re.compile(r"django-insecure-[^\s\"']{40,}")
_NAME_HINT = re.compile(r"secret|pass|pwd|token|key|auth|credential|cookie")
_NAME_START = re.compile(r"[\w-]{0,60}$")
_ASSIGNMENT = re.compile(
    r"""(?P<rest>[\w-]{0,30})(?: provided)?(?:\\?["']\]?)?(?:: ?[&\w]{1,12}(?= ?= ?["'`]))?[ \t]*"""
    r"""(?::=|=>|[:=>]|(?<=["']),|(?<=")[ ]value=|[ ](?=["']?[\w+/=-]{16}))[ \t]*"""
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>[^\s"'`\\]{6,400})\\?(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\;,&<>(){}\[\]]{6,400}+)(?![(\[]))"""
)
_PLACEHOLDER = re.compile(
    r"(?i)example|x{5}|\*{4}|your|change_?-?me|dummy|placeholder|redacted|^[$%<{]|[{}\[\]]|\.\.\."
)
_TEST_PASSWORD = re.compile(r"(?i)pass|secret|test|fake|wrong|invalid|123|^[\w-]*[a-z]\.[a-z_]")


def _candidates(text: str) -> Iterator[Secret]:
    """Likely and possible secrets, cheapest first."""
    if len(text) < _SHORTEST_SECRET:
        return
    # A byte for each character, so that offsets in the copies hold for the text.
    plain = text if text.isascii() else text.encode("ascii", "replace").decode()
    lowered = plain.lower()
    for pattern in (_PRIVATE_KEY, _PUTTY_KEY, _DJANGO_KEY):
        for found in pattern.finditer(plain):
            yield Secret(*found.span(), "private key")
    yield from _request_secrets(plain, lowered)
    yield from _assigned_secrets(plain, lowered)
    yield from _tokens(plain)


def _request_secrets(plain: str, lowered: str) -> Iterator[Secret]:
    """Those in a URL or an HTTP header."""
    for found in _URL_LOGIN.finditer(plain):
        login, password = found.groups()
        if password or _looks_random(login):
            is_likely = not _PLACEHOLDER.search(login) and (
                _looks_random(login) or _looks_like_password(password or "")
            )
            yield Secret(*found.span(1), "password in a URL", is_likely)
    for found in _AUTHORIZATION.finditer(lowered):
        value = plain[found.start(1) : found.end(1)]
        if _looks_random(value) or re.search(r"[a-z]\d+[a-z]|\d{4}|=$", found[1]):
            yield Secret(*found.span(1), "authorization header", _is_token(value))
        elif "authorization" in lowered[max(0, found.start() - 20) : found.end()]:
            yield Secret(*found.span(1), "authorization header", is_likely=False)
    for found in _URL_SIGNATURE.finditer(lowered):
        if _is_token(plain[found.start(1) : found.end(1)]):
            yield Secret(*found.span(1), "signed URL")


def _assigned_secrets(text: str, lowered: str) -> Iterator[Secret]:
    """Values given to a credential's name, in code, settings, commands and connection strings."""
    for hint in _NAME_HINT.finditer(lowered):
        if not (found := _ASSIGNMENT.match(text, hint.end())):
            continue
        before = _NAME_START.search(text[max(0, hint.start() - 60) : hint.start()])
        name = (before[0] if before else "") + text[hint.start() : found.end("rest")]
        group = "quoted" if found["quoted"] else "bare"
        value = found[group]
        if not is_credential(name, value):
            continue
        is_certain = _name_strength(name) == "certain"
        if _is_token(value):
            if is_certain or not _is_hexadecimal(value):
                yield Secret(*found.span(group), "credential", is_likely=name.lower() != "key")
            continue
        is_prose = text[found.end("rest") : found.start(group)].strip("\"'") == " "
        is_code = value.lower() in name.lower() or (group == "bare" and _VARIABLE.fullmatch(value))
        if not is_certain or is_prose or is_code or len(value) < _SHORTEST_SECRET:
            continue
        if re.search("(?i)pass|pwd", name):
            yield Secret(*found.span(group), "password", _looks_like_password(value))
        elif group == "quoted" or name.isupper() or not value.isalpha():
            yield Secret(*found.span(group), "credential", is_likely=False)


def _tokens(text: str) -> Iterator[Secret]:
    needs_rules = False
    for word in _LONG_WORD.finditer(text):
        if not _UNLIKE_A_NAME.search(word[0]):
            continue
        found = _COMMON_TOKEN.search(text, *word.span())
        if found and (_looks_random(found[1]) or _PART_OF_A_TOKEN.search(found[1])):
            is_whole = _looks_random(found[1]) or found[0].startswith(("AKIA", "ASIA", "xox"))
            yield Secret(*found.span(), "token", is_whole and not _PLACEHOLDER.search(found[0]))
        elif not needs_rules:
            needs_rules = _looks_random(word[0]) and not _is_hexadecimal(word[0])
    # Loading the rules takes a quarter of a second, which text with no random word is spared.
    if needs_rules:
        for finding in _scanner().scan(text):
            if finding.visible:
                start, end = finding.location["start_offset"], finding.location["end_offset"]
                yield Secret(start, end, finding.rule_id.partition(".")[2])


@cache
def _scanner() -> "Scanner":
    """Only matches patterns. Kingfisher's validator, which calls each service, is never used."""
    from kingfisher_sdk import Scanner

    return Scanner()


def _is_token(value: str) -> bool:
    return _looks_random(value) and not _PLACEHOLDER.search(value)


def _looks_random(value: str) -> bool:
    """Whether letters, digits and capitals alternate more than they do in a name."""
    if len(value) < 16:
        return False
    for part in re.findall(r"[^\W_]{10,}", value):
        changes = len(re.findall(r"\d[A-Za-z]|[A-Z]{2}[a-z]|[a-z][A-Z](?![a-z]{2})", part))
        if changes >= max(3, len(part) // 12):
            return True
    return False


def _is_hexadecimal(value: str) -> bool:
    """Whether its random parts are digests or ids, such as `evidence/3f9a…` and `sha256=3f9a…`."""
    return not _looks_random(re.sub(r"(?<![^/=.:])[0-9a-f-]{12,}(?![^/.])", "", value))


def _looks_like_password(value: str) -> bool:
    return (
        len(value) >= _SHORTEST_SECRET
        and bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))
        and not _PLACEHOLDER.search(value)
        and not (_TEST_PASSWORD.search(value) and not re.search(r"[a-z]\d[a-z].*\d[a-z]", value))
    )


def _with_masks(text: str, secrets: list[Secret]) -> str:
    pieces, position = [], 0
    for secret in secrets:
        pieces += [text[position : secret.start], MASK]
        position = secret.end
    return "".join(pieces) + text[position:]


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    return merged
