"""`EVENTS.jsonl`, from which all of a work item's state follows.

A step is one appended line, so it happens wholly or not at all. Each line ends in a digest of
itself: one that was cut short, edited or made up by hand changes nothing.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import orjson

from ues.documents import compact_json
from ues.errors import InputError
from ues.workflow.state import Json, State

EVENT_VERSION = 1
_SEAL_BYTES = len(b',"seal":"0123456789abcdef"}')


class Journal:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.state = State()
        self.length = 0
        """The number of events that make up the state."""
        self._offset = 0

    def catch_up(self) -> None:
        """Apply the lines that are new. It needs no lock: a line counts once it has its end."""
        size = self.file.stat().st_size if self.file.exists() else 0
        if size < self._offset:
            self.state, self.length, self._offset = State(), 0, 0
        if size == self._offset:
            return
        with self.file.open("rb") as stream:
            stream.seek(self._offset)
            whole, newline, _ = stream.read().rpartition(b"\n")
        for line in whole.splitlines():
            if _sealed(line[:-_SEAL_BYTES]) == line:
                event = orjson.loads(line)
                if event["schemaVersion"] > EVENT_VERSION:
                    raise InputError(self.file, "was written by a newer UES; upgrade to read it")
                self.state.apply(event["changes"], event["at"])
                self.length += 1
        self._offset += len(whole) + len(newline)

    def append(self, event: Json) -> None:
        """The caller holds the item's lock, and has caught up."""
        line = _sealed(compact_json(event).encode(errors="replace")[:-1]) + b"\n"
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

    def latest(self, limit: int) -> list[Json]:
        """For people, so also the original tool's lines, and without the bookkeeping."""
        events: list[Json] = []
        for line in reversed(self.file.read_bytes().splitlines()):
            if len(events) == limit:
                break
            with suppress(orjson.JSONDecodeError):
                if isinstance(event := orjson.loads(line), dict):
                    events.append({k: v for k, v in event.items() if k not in ("changes", "seal")})
        return events[::-1]


def _sealed(opening: bytes) -> bytes:
    return b'%s,"seal":"%s"}' % (opening, hashlib.sha256(opening).hexdigest()[:16].encode())
