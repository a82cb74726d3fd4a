"""The receipt of a stream that was saved to a file."""

import hashlib
import sys
from contextlib import nullcontext
from pathlib import Path

from ues.agents.clients.claude_stream import ClaudeReader
from ues.agents.clients.codex_stream import CodexReader
from ues.agents.clients.opencode_stream import OpenCodeReader
from ues.agents.receipt import Receipt
from ues.agents.stream import StreamReader
from ues.agents.transcript import Transcript
from ues.errors import InputError
from ues.process import CHUNK_BYTES, Lines

READERS: dict[str, type[StreamReader]] = {
    "opencode": OpenCodeReader,
    "claude": ClaudeReader,
    "codex": CodexReader,
}


def read_recording(file: Path, agent: str) -> Receipt:
    """`file` may be of any size; `-` is standard input."""
    reader = READERS[agent](Transcript())
    lines, output_hash, head = Lines(reader.feed), hashlib.sha256(), b""
    try:
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                head = head or chunk
                output_hash.update(chunk)
                lines.add(chunk)
    except OSError as error:
        raise InputError(file, f"cannot be read: {error.strerror}") from error
    lines.close()
    if not reader.transcript.finished and head.strip():
        _require_stream_of(agent, reader.events_read, head, file)
    return reader.transcript.receipt(
        agent=agent, source="recorded", output_digest=output_hash.hexdigest()
    )


def _require_stream_of(agent: str, events_read: int, head: bytes, file: Path) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(file, "is UTF-16, as PowerShell's > writes it; save it as UTF-8")
    for name, reader_type in READERS.items():
        other = reader_type(Transcript())
        Lines(other.feed).add(head + b"\n")
        if other.events_read > events_read:
            raise InputError(file, f"is not a stream of {agent}; try --agent {name}")
    if not events_read:
        raise InputError(file, f"holds no event of {agent}; a stream has a JSON object a line")
