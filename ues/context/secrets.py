"""What a credential looks like.

Withholding a file loses evidence, so `holds_secret` wants to be sure. Masking a word loses little,
so `masked` also takes what may be one, such as the shortened key in a provider's error.
"""

import re

MASK = "[redacted]"

_WORD = r"[\w*-]{8,}"
# How a token starts, what follows in a real one, and what follows in a possible one.
_TOKENS = (
    ("A[KS]IA", r"(?![0-9A-Z]{9}EXAMPLE)[0-9A-Z]{16}\b", r"[\w.-]{12,}"),
    ("AGE-SECRET-KEY-1", r"[0-9A-Z]{50}", _WORD),
    ("AIza", r"[\w-]{35}", r"[\w.-]{12,}"),
    ("django-insecure-", r"[^\s\"']{40}", r"[^\s\"']{8,}"),
    ("eyJ", r"[\w-]{10,500}\.eyJ[\w-]{10,4000}\.[\w-]{20}", r"[\w.-]{12,}"),
    ("gh[pousr][-_]", r"[A-Za-z0-9]{30}", _WORD),
    ("github_pat[-_]", r"\w{30}", _WORD),
    ("glpat-", r"[\w-]{20}", _WORD),
    ("gsk[-_]", r"[A-Za-z0-9]{40}", _WORD),
    ("hf[-_]", r"[A-Za-z0-9]{34}", _WORD),
    (r"hooks\.slack\.com/services/", r"T\w+/B\w+/\w{20}", r"[\w/]{8,}"),
    ("npm_", r"[A-Za-z0-9]{36}", r"[A-Za-z0-9]{36,}"),
    ("pypi-AgE", r"[\w-]{40}", r"[\w-]+"),
    ("rk_live_", r"[A-Za-z0-9]{16}", r"\w+"),
    ("sk-", r"(?<![\w-]sk-)(?=[\w-]{0,60}\d)[\w-]{24}", _WORD),
    ("sk_", r"live_[A-Za-z0-9]{16}", rf"(?:{_WORD}|live_\w+)"),
    ("xai[-_]", r"[A-Za-z0-9]{40}", _WORD),
    ("xox[abeprs]-", r"\d[\w-]{10}", _WORD),
)
_PUTTY_KEY = r"PuTTY-User-Key-File-\d: "
# Searched one by one: a pattern that starts with a literal is many times faster.
_SURE = (
    *(start + real for start, real, _ in _TOKENS),
    r"PRIVATE KEY(?: BLOCK)?-----(?:[\r\n]|\\[rn])+[ \t]*[A-Za-z0-9+/]",
    r"PRIVATE KEY(?: BLOCK)?-----(?s:.{0,200}?)[A-Za-z0-9+/]{40}",
    _PUTTY_KEY,
    r"Bearer (?=(?:[A-Za-z._-]{0,30}\d{1,30}[A-Za-z]){3})[\w.+/=-]{24}",
    r"://[\w.-]{1,64}:(?=[^\s@/]{0,64}\d)(?=[^\s@/]{0,64}[A-Za-z])[^\s@/${}<>%:]{8,64}@\w",
)
_POSSIBLE = (
    # A real token is masked inside a word too, as after the `\n` of a JSON string.
    *(rf"{start}(?:(?={real})|(?<!\w{start})){possible}" for start, real, possible in _TOKENS),
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?s:.*?)(?:-----END [A-Z ]{0,40}-----|\Z)",
    rf"{_PUTTY_KEY}(?s:.*?)(?:Private-MAC: \w+|\Z)",
    r"(?<=://)[^/\s@]+(?=@)",
    r"(?P<label>(?i:bearer\s+|(?:key|token|secret|password)(?: provided)?\W{0,2}[:=]\W{0,3}))"
    r"[\w.~+/=-]{8,}",
)
_SECRET_NAMES = ("secret", "passw", "token", "api_?key", "api-key", "access_?key", "private_?key")
# A long literal in which letters and digits alternate, as they do not in a name.
_RANDOM_VALUE = (
    r"""\w{0,20}(?:["']\]?)?(?:: ?[&\w]{1,12})?[ \t]*(?::=|=>|[:=>]|(?<=["']),)[ \t]*"""
    r"""(?=["'`]?(?:[a-z!@#$%^&*()=+/._-]{0,30}\d{1,30}[a-z!@#$%^&*]){3})"""
    r"""(?:["'`][\w!@#$%^&*()=+/.-]{16,200}["'`]|[\w+/=-]{16,200}(?:["'<]|[ \t]+#|[ \t\r]*$))"""
)


def holds_secret(text: str) -> bool:
    lowered = text.lower()
    return any(re.search(pattern, text) for pattern in _SURE) or any(
        re.search(name + _RANDOM_VALUE, lowered, re.MULTILINE)
        for name in _SECRET_NAMES
        if re.search(name, lowered)
    )


def masked(text: str) -> str:
    """Without anything that looks like a credential."""
    return re.sub("|".join(_POSSIBLE), lambda found: f"{found['label'] or ''}{MASK}", text)
