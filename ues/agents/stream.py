"""What the readers of the clients' JSON lines share."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, Any

import orjson

from ues.agents.transcript import Transcript
from ues.models.endpoint_usage import MAX_COUNT, Usage, count

if TYPE_CHECKING:
    from ues.agents.lost_lines import LossCheck

Json = dict[str, Any]


class StreamReader(ABC):
    """Turns one client's lines into the events of a transcript."""

    event_types: frozenset[str]
    loss_check: "type[LossCheck] | None" = None
    """Finds the lines that a saved stream of this format has lost."""
    is_recording = False
    mcp_servers: Collection[str] = ()
    """The names of those that the run was given."""

    def __init__(self, transcript: Transcript) -> None:
        self.transcript = transcript
        self.events_read = 0
        self.line_number = 0
        self._last_line = b""
        self._run: object = None
        self._opening: Json = {}
        self.after_event: Callable[[Json], None] | None = None

    def feed(self, line: bytes) -> None:
        self.line_number += 1
        # With the same time on it, this is one event that was written twice.
        if line == self._last_line and b'"timestamp"' in line:
            return
        self._last_line = line
        try:
            try:
                event = orjson.loads(line)
            except orjson.JSONDecodeError:
                event = _parse_leniently(line)
            if type(event) is dict and event.get("type") in self.event_types:
                self.events_read += 1
                self.read(event)
                if self.after_event:
                    self.after_event(event)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            # The lost event may have been an error or a skill, so nothing can be vouched for.
            self.transcript.fail(f"line {self.line_number} of the stream is unreadable", "OTHER")
            self.transcript.gap("a line of the stream is unreadable")

    @abstractmethod
    def read(self, event: Json) -> None: ...

    def belongs_to(self, run: object, event: Json) -> None:
        """A second run must not lend its ending to a first that broke off, or add to its counts."""
        if self._run is None:
            self._run, self._opening = run, event
            self.transcript.session_id = run if isinstance(run, str) else None
        elif (run and run != self._run) or (self.transcript.finished and event == self._opening):
            self.second_run()

    def second_run(self) -> None:
        self.transcript.fail(f"line {self.line_number} of the stream is of a second run", "OTHER")
        self.transcript.gap("the stream holds more than one run")


def _parse_leniently(line: bytes) -> Any:
    """None for noise, such as a warning that went to the same file."""
    if b'"type"' not in line and not line.startswith(b'{"'):
        return None
    # A client that cuts its output in the middle of an emoji writes what orjson refuses.
    return json.loads(line.decode("utf-8-sig", errors="replace"))


def usage_of_parts(
    fresh: object, cache_read: object, cache_write: object, output: object, reasoning: object = None
) -> Usage | None:
    """For clients that count the cache beside their input, and reasoning beside their output."""
    read, written = count(fresh), count(output)
    cached, stored, thought = count(cache_read), count(cache_write), count(reasoning)
    # A part may be left out. One that is there and is no count spoils the sum.
    if (
        read is None
        or written is None
        or (cached, stored, thought) != (cache_read, cache_write, reasoning)
    ):
        return None
    read += (cached or 0) + (stored or 0)
    return Usage(read, written + (thought or 0), cached, stored, thought) if read else None


def price(value: Any) -> float | None:
    """Clients say 0 for a model whose price they do not know."""
    return value if type(value) in (int, float) and 0 < value < MAX_COUNT else None
