"""Finds secrets in text.

Kingfisher's maintained rules know the tokens of several hundred services. They leave out secrets
that only their setting gives away, such as `Password=` or a URL's login, so those rules are here.
"""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from ues.redaction.credentials import (
    SHORTEST_SECRET,
    credentials_in,
    is_credential,
    looks_random,
    name_strength,
)

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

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
    r"|eyJ(?=[\w-]{1,2000}\.eyJ)|hooks\.slack\.com/services/)((?:[\w*-]|[./](?=[\w-]{3}))+)"
)
_UNLIKE_A_NAME = re.compile(r"\d|\*\*\*|[A-Z]{2}[a-z]|[A-Z]{16}|_[a-z]{30}")
_PART_OF_A_TOKEN = re.compile(r"\*\*\*|(?=[A-Za-z]{0,9}\d)[^\W_]{10}|^[0-9A-Z]{16}$")
_LONG_TAIL = re.compile(r"_[A-Za-z0-9]{30}")
_NAMED_HEXADECIMAL = re.compile(r"""([\w-]{3,})["']? ?[=:] ?["']?[0-9a-f.-]{24}""")
_DIGEST_NAME = re.compile(r"(?i)sha|md5|hash|digest|id$|commit|rev|sum|ref|tree|base|key$|print")
_LOGIN_OPTION = re.compile(
    r"""(?:curl\b[^\n|;]{0,300}? (?:-u|--user) ["']?[^\s:]{1,64}:|mysql[^\n|;]{0,300}? -p["']?)"""
    r"""(?![$<{%])([^\s"']{6,200})"""
)
_URL_SIGNATURE = re.compile(r"(?:sig|signature)=([\w%+/=-]{30,})")
_VARIABLE = re.compile(r"\w*[a-zA-Z]{2}[._][a-zA-Z_][\w.]*|\$.*")
_DJANGO_KEY = re.compile(r"django-insecure-[^\s\"']{40,}")
_NAME_HINT = re.compile(r"secret|pass|pwd|token|key|auth|credential|cookie")
# Every rule but those for tokens needs one of these. Most short texts have none, and one search
# costs them less than trying each rule.
_ANY_SETTING = re.compile(f"{_NAME_HINT.pattern}|://|bearer|basic|curl|mysql|sig|django-")
_SHORT_TEXT = 200
_NAME_START = re.compile(r"[\w-]{0,60}$")
_ASSIGNMENT = re.compile(
    r"""(?P<rest>[\w-]{0,30})(?: provided)?(?:\\?["']\]?)?(?:: ?[&\w]{1,12}(?= ?= ?["'`]))?[ \t]*"""
    r"""(?::=|=>|[:=>]|(?<=["']),|(?<=")[ ]value=|[ ](?=["']?[\w+/=-]{16}))[ \t]*"""
    r"""(?:\\?(?P<quote>["'`])(?P<quoted>[^\r\n"'`\\]{6,400})\\?(?P=quote)"""
    r"""|(?P<bare>[^\s"'`\\;,&<>(){}\[\]]{6,400}+)(?![(\[]))"""
)
_PLACEHOLDER = re.compile(
    r"(?i)example|x{5}|\*{4}|your|change_?-?me|dummy|placeholder|redacted|^[$%<{]|[{}\[\]]|\.\.\."
)
_TEST_PASSWORD = re.compile(
    r"(?i:test|fake|wrong|invalid)|^[a-z\d_-]*(?:pass|secret|123)[a-z\d_-]*$|^[\w-]*[a-z]\.[a-z_]+$"
)


class Secret(NamedTuple):
    """Where a secret is in a text. `kind` can be shown; it holds no part of the secret."""

    start: int
    end: int
    kind: str
    is_likely: bool = True


def find_secrets(text: str) -> list[Secret]:
    """The likely secrets in a text, in order and without overlaps."""
    return merged(secret for secret in candidates(text) if secret.is_likely)


def holds_secret(text: str) -> bool:
    """Whether a text has a likely secret, and so must not be sent to a model."""
    # A value such as `postgres` may be a password here, but is an ordinary word everywhere else.
    if any(value in text for value in credentials_in(os.environ) if not value.isalpha()):
        return True
    return any(secret.is_likely for secret in candidates(text))


def candidates(text: str) -> Iterator[Secret]:
    """Likely and possible secrets, cheapest first."""
    if len(text) < SHORTEST_SECRET:
        return
    # A byte for each character, so that offsets in the copies hold for the text.
    plain = text if text.isascii() else text.encode("ascii", "replace").decode()
    lowered = plain.lower()
    if len(text) < _SHORT_TEXT and not _ANY_SETTING.search(lowered):
        yield from _tokens(plain, set())
        return
    for pattern in (_PRIVATE_KEY, _PUTTY_KEY, _DJANGO_KEY):
        for found in pattern.finditer(plain):
            yield Secret(*found.span(), "private key")
    known = [*_request_secrets(plain, lowered), *_assigned_secrets(plain, lowered)]
    yield from known
    yield from _tokens(plain, {secret.end for secret in known if secret.is_likely})


def _request_secrets(plain: str, lowered: str) -> Iterator[Secret]:
    """Those in a URL, an HTTP header or the login option of a command."""
    for found in _URL_LOGIN.finditer(plain):
        login, password = found.groups()
        if password or (looks_random(login) and not lowered.endswith("ssh", 0, found.start())):
            is_likely = not _PLACEHOLDER.search(login) and (
                looks_random(login) or _looks_like_password(password or "")
            )
            yield Secret(*found.span(1), "password in a URL", is_likely)
    for found in _AUTHORIZATION.finditer(lowered):
        value = plain[found.start(1) : found.end(1)]
        if looks_random(value) or re.search(r"[a-z]\d+[a-z]|\d{4}|=$", found[1]):
            yield Secret(*found.span(1), "authorization header", _is_token(value))
        elif "authorization" in lowered[max(0, found.start() - 20) : found.end()]:
            yield Secret(*found.span(1), "authorization header", is_likely=False)
    for found in _LOGIN_OPTION.finditer(plain):
        yield Secret(*found.span(1), "password", _looks_like_password(found[1]))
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
        if _is_token(value) and " " not in value:
            if name_strength(name) == "certain" or not _is_hexadecimal(value):
                yield Secret(*found.span(group), "credential", is_likely=name.lower() != "key")
        elif name_strength(name) == "certain" and (secret := _plain_secret(found, name, group)):
            yield secret


def _plain_secret(found: re.Match[str], name: str, group: str) -> Secret | None:
    """A credential's value that does not look random, unless it is code or prose."""
    text, value, span = found.string, found[group], found.span(group)
    is_prose = text[found.end("rest") : span[0]].strip("\"' ") in ("", ",")
    is_code = value.lower() in name.lower() or (group == "bare" and _VARIABLE.fullmatch(value))
    if is_prose or is_code or len(value) < SHORTEST_SECRET:
        return None
    if " " in value:  # a passphrase, or a label such as "Enter your password"
        return Secret(*span, "password", is_likely=False) if _looks_like_password(value) else None
    if re.search("(?i)pass|pwd", name):
        is_in_connection_string = text.endswith(";", 0, found.end("rest") - len(name))
        is_likely = is_in_connection_string and not _PLACEHOLDER.search(value)
        return Secret(*span, "password", is_likely or _looks_like_password(value))
    is_type = name.lower().replace("_", "") in value.lower()  # `private_key: Ed25519PrivateKey`
    if not is_type and (group == "quoted" or name.isupper() or not value.isalpha()):
        return Secret(*span, "credential", is_likely=False)
    return None


def _tokens(text: str, known_ends: set[int]) -> Iterator[Secret]:
    needs_rules = False
    for word in _LONG_WORD.finditer(text):
        if word.end() in known_ends or not _UNLIKE_A_NAME.search(word[0]):
            continue
        found = _COMMON_TOKEN.search(text, *word.span())
        if found and (looks_random(found[1]) or _PART_OF_A_TOKEN.search(found[1])):
            is_whole = looks_random(found[1]) or found[0].startswith(("AKIA", "ASIA", "xox"))
            yield Secret(*found.span(), "token", is_whole and not _PLACEHOLDER.search(found[0]))
        elif not needs_rules:
            needs_rules = _may_be_a_token(text, word)
    # Loading the rules takes a quarter of a second, which text with no random word is spared.
    if needs_rules:
        for finding in _scanner().scan(text):
            if finding.visible:
                start, end = finding.location["start_offset"], finding.location["end_offset"]
                yield Secret(start, end, finding.rule_id.partition(".")[2])


def _may_be_a_token(text: str, word: re.Match[str]) -> bool:
    if not looks_random(word[0]):
        return bool(_LONG_TAIL.search(word[0]))
    if not _is_hexadecimal(word[0]):
        return True
    # Hexadecimal is a digest or an id, unless it is given to some other name: `datadog=3f9a…`.
    named = _NAMED_HEXADECIMAL.search(text[max(0, word.start() - 40) : word.start() + 80])
    return bool(named and not _DIGEST_NAME.search(named[1]))


@cache
def _scanner() -> "Scanner":
    """Only matches patterns. Kingfisher's validator, which calls each service, is never used."""
    from kingfisher_sdk import Scanner

    return Scanner()


def _is_token(value: str) -> bool:
    return looks_random(value) and not _PLACEHOLDER.search(value)


def _is_hexadecimal(value: str) -> bool:
    """Whether its random parts are digests or ids, such as `evidence/3f9a…` and `sha256=3f9a…`."""
    return not looks_random(re.sub(r"(?<![^/=.:])[0-9a-f-]{12,}(?![^/.])", "", value))


def _looks_like_password(value: str) -> bool:
    return (
        len(value) >= SHORTEST_SECRET
        and bool(re.search(r"\d|\w[!@#$%^&*]", value) and re.search(r"[A-Za-z]", value))
        and not _PLACEHOLDER.search(value)
        and not (_TEST_PASSWORD.search(value) and not re.search(r"[a-z]\d[a-z].*\d[a-z]", value))
    )


def merged(secrets: Iterable[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(secret.end, merged[-1].end))
        else:
            merged.append(secret)
    return merged
