"""What the readers of the clients' JSON lines share."""

import json
import math
import re
from abc import ABC, abstractmethod
from typing import Any

import orjson

from ues.agents.transcript import Transcript
from ues.models.endpoint_usage import Usage, count

Json = dict[str, Any]

_INSTALLED_SKILL = re.compile(r"\.(?:claude|agents|opencode)/skills?/([^/]+)/SKILL\.md$")


class StreamReader(ABC):
    """Turns one client's lines into the events of a transcript."""

    event_types: frozenset[str]

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.events_read = 0
        self.line_number = 0

    def feed(self, line: str) -> None:
        self.line_number += 1
        # Noise, such as a warning that went to the same file.
        if '"type"' not in line and not line.startswith('{"'):
            return
        try:
            event = _parse(line)
            if event.get("type") in self.event_types:
                self.events_read += 1
                self.read(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # The lost event may have been an error or a skill, so nothing can be vouched for.
            self.transcript.fail(f"line {self.line_number} of the stream is unreadable", "OTHER")
            self.transcript.gap("a line of the stream is unreadable")

    @abstractmethod
    def read(self, event: Json) -> None: ...


def _parse(line: str) -> Any:
    try:
        return orjson.loads(line)
    except orjson.JSONDecodeError:
        # A client that cuts its output in the middle of an emoji writes what orjson refuses.
        return json.loads(line.removeprefix("\ufeff"))


def usage_of_parts(
    fresh: object, cache_read: object, cache_write: object, output: object, reasoning: object = None
) -> Usage | None:
    """For clients that count the cache beside their input, and reasoning beside their output."""
    read, written = _sum(fresh, cache_read, cache_write), _sum(output, reasoning)
    return Usage.reported(read, written, cache_read, cache_write, reasoning)


def _sum(main: object, *details: object) -> int | None:
    total = count(main)
    for detail in details:
        if detail is not None:
            more = count(detail)
            total = None if total is None or more is None else total + more
    return total


def price(value: Any) -> float | None:
    """Clients say 0 for a model whose price they do not know."""
    return value if type(value) in (int, float) and 0 < value < math.inf else None


def skill_read_from(path: object) -> str | None:
    """Reading an installed SKILL.md loads that skill as surely as the skill tool does."""
    found = _INSTALLED_SKILL.search(str(path).replace("\\", "/"))
    return found[1] if found else None
