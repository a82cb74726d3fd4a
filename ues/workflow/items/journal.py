"""`EVENTS.jsonl`, from which all of a work item's state follows.

A step is one appended line, so it happens wholly or not at all. Each line ends in a digest of
itself, and one that was cut short, edited or made up by hand changes nothing. Each also names the
event before it, so that no failure can be taken out, and no pass copied in. A small file
beside it counts the events, so that lines lost from the end are noticed too.
"""

import os
import re
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import orjson

from ues.documents import compact_json
from ues.errors import InputError, NewerFormatError
from ues.files import write_atomically
from ues.hashing import content_digest
from ues.workflow.items.state import Json, State

JOURNAL_FILE = "EVENTS.jsonl"
EVENT_VERSION = 1
_VERSION = re.compile(rb'\{"schemaVersion": ?(\d{1,9})')
_BOOKKEEPING = ("changes", "follows", "seal")
_SEAL_BYTES = len(b',"seal":"0123456789abcdef"}')


class LostEventsError(InputError):
    """The journal is shorter than it was, so a failure or a blocker may be missing from it."""


class Journal:
    def __init__(self, file: Path) -> None:
        self.file = file
        self._count_file = file.with_name("EVENTS.count.json")
        self._rewind()

    def _rewind(self) -> None:
        self.state = State()
        self.length = 0
        """The number of events that make up the state."""
        self._offset = self._lines = 0
        self._last_id: str | None = None

    def catch_up(self) -> None:
        """Apply the lines that are new. It needs no lock: a line counts once it has its end."""
        size = self.file.stat().st_size if self.file.exists() else 0
        if size < self._offset:
            self._rewind()
        if size == self._offset:
            return
        with self.file.open("rb") as stream:
            stream.seek(self._offset)
            for line in takewhile(lambda line: line.endswith(b"\n"), stream):
                self._take(line.rstrip(b"\r\n"))
                self._offset += len(line)
                self._lines += 1

    def require_complete(self) -> None:
        """Catch up, and raise `LostEventsError` if more events were written than the file holds."""
        # Read first: the count is written last, so that it never runs ahead of the journal.
        counted = _read_json(self._count_file)
        if not all(isinstance(value, int) for value in counted.values()):
            raise InputError(self._count_file, "should hold only numbers; restore or delete it")
        if (version := counted.get("schemaVersion", 1)) > EVENT_VERSION:
            raise NewerFormatError(self._count_file, version, EVENT_VERSION)
        # An item of version 0.1.0 has no count, but its view has the time of its last event.
        view = {} if counted else _read_json(self.file.with_name("STATE.json"))
        self.catch_up()
        is_view_ahead = (
            self.length and str(view.get("updatedAt", "")) > self.state.header["updatedAt"]
        )
        if is_view_ahead or counted.get("events", 0) > self.length:
            cause = (
                "has lost its last lines: restore the file, or run "
                f"`ues work recover {self.file.parent.name} --accept-lost-events`"
            )
            raise LostEventsError(self.file, cause)

    def _take(self, line: bytes) -> None:
        # Before the seal, which a later version may make in another way.
        if (version := _VERSION.match(line)) and int(version[1]) > EVENT_VERSION:
            raise NewerFormatError(self.file, int(version[1]), EVENT_VERSION)
        if _with_digest(line[:-_SEAL_BYTES]) != line:
            return
        event = orjson.loads(line)
        if event.get("follows") != self._last_id:
            cause = (
                "does not follow the event before it, so lines were edited, removed or copied: "
                "restore the file, or cut it off before this line"
            )
            raise InputError(self.file, cause, line=self._lines + 1)
        self.state.apply(event["changes"], event["at"])
        self.length += 1
        self._last_id = event["id"]

    def append(self, event: Json) -> None:
        """Append an event. The caller holds the item's lock, and has caught up."""
        text = compact_json(event | {"follows": self._last_id})
        line = _with_digest(text.encode(errors="replace")[:-1]) + b"\n"
        try:
            with self.file.open("ab") as stream:
                # Past the offset lies at most the start of a line whose writer died.
                stream.truncate(self._offset)
                stream.write(line)
                stream.flush()
                os.fsync(stream.fileno())
        except OSError as error:
            with suppress(OSError):
                os.truncate(self.file, self._offset)
            raise InputError(self.file, f"cannot be written: {error.strerror}") from error
        self.catch_up()
        # The event is safe by now, and a count that lags is harmless.
        with suppress(InputError):
            count = {"schemaVersion": EVENT_VERSION, "events": self.length}
            write_atomically(self._count_file, orjson.dumps(count))

    def latest(self, limit: int) -> list[Json]:
        """The last events for display, ocskill's included, without internal keys."""
        events: list[Json] = []
        for line in reversed(self.file.read_bytes().splitlines()):
            if len(events) == limit:
                break
            with suppress(orjson.JSONDecodeError):
                if isinstance(event := orjson.loads(line), dict):
                    events.append({k: v for k, v in event.items() if k not in _BOOKKEEPING})
        return events[::-1]


def _read_json(file: Path) -> Json:
    with suppress(FileNotFoundError, orjson.JSONDecodeError):
        if isinstance(data := orjson.loads(file.read_bytes()), dict):
            return data
    return {}


def _with_digest(opening: bytes) -> bytes:
    return b'%s,"seal":"%s"}' % (opening, content_digest(opening)[:16].encode())
