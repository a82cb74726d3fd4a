"""The kinds of provider failure, which decide how to recover."""

import random
import re
from typing import Literal

from ues.errors import UesError
from ues.models.endpoint_usage import Usage
from ues.models.providers import Target

SCRIPTED_HEADER = "x-ues-scripted"
"""Our scripted server sends it with every reply."""

FailureClass = Literal[
    "AUTH",
    "CONTEXT_TOO_LARGE",
    "RATE_LIMIT",
    "QUOTA",
    "NO_TOKEN",
    "TIMEOUT",
    "PROVIDER_5XX",
    "OTHER",
]

_LONGEST_BACK_OFF = 30
_STATUS = r"(?:status(?: code)?|http|api error|error code)\W{0,3}([45]\d\d)\b"
_SIGNS: tuple[tuple[FailureClass, range | tuple[int, ...], str], ...] = (
    # These come with the status of another class: OpenAI's 429, and a 403 for spent credit.
    ("QUOTA", (), r"insufficient.(?:quota|credit|balance|funds)|credit balance"),
    (
        "AUTH",
        (401, 403),
        r"unauthori[sz]ed|authenticat|(?:invalid|incorrect|missing).{0,3}api.?key|not logged in"
        r"|providerauth|provider\.auth|api.key.(?:not valid|invalid|expired)",
    ),
    (
        "CONTEXT_TOO_LARGE",
        (413,),
        r"context.?(?:length|window|size|overflow)|(?:prompt|input) is too long|maximum context"
        r"|maximum (?:model|prompt) length|input token count.{0,30}exceeds|exceed context limit",
    ),
    ("RATE_LIMIT", (429,), r"rate.?limit|too many requests"),
    (
        "QUOTA",
        (402,),
        r"quota|billing|usage limit",
    ),
    ("NO_TOKEN", (), r"empty (?:reply|response)|no tokens?\b"),
    ("TIMEOUT", (408, 504), r"timed.?out|timeout"),
    (
        "PROVIDER_5XX",
        range(500, 600),
        r"overloaded|high demand|internal server error|bad gateway|service unavailable",
    ),
)


class ProviderError(UesError):
    """A model gave no usable reply."""

    usage: Usage | None = None
    """What a reply that could not be used cost."""
    finish_reason: str | None = None
    status: int | None = None
    said = ""
    """The cause, without the model's name and address."""
    is_passing = False
    """Whether the same request may well succeed later: HTTP 408, 429, 5xx or no answer."""
    retry_after: float | None = None
    """The seconds that the server asked us to wait."""
    synthetic = False

    def __init__(self, message: str, failure: FailureClass) -> None:
        super().__init__(message, failure)
        self.failure = failure

    def __str__(self) -> str:
        return str(self.args[0])

    @classmethod
    def at(cls, target: Target, said: str, failure: FailureClass) -> "ProviderError":
        hidden = said.replace(target.key, "[redacted]") if target.key else said
        shown = " ".join(hidden[:500].split())
        error = cls(f"{target.model} at {target.base_url}: {shown}", failure)
        error.said = shown
        return error

    def pause(self, tries: int, retries: int, *, first: float = 2) -> float | None:
        """The seconds to wait before the next try, or None if there should be none."""
        if not self.is_passing or tries > retries:
            return None
        if self.retry_after is not None:
            return self.retry_after
        return min(first * 2.0 ** (tries - 1), _LONGEST_BACK_OFF) * random.uniform(0.5, 1)


def classify_failure(message: str, status: int | None = None) -> FailureClass:
    """The first class whose HTTP status or wording fits. Some clients give only words."""
    text = message[:4000].casefold()
    if status is None and (named := re.search(_STATUS, text)):
        status = int(named[1])
    for failure, statuses, wording in _SIGNS:
        if status in statuses or re.search(wording, text):
            return failure
    return "OTHER"
