"""The receipt of a stream that was saved to a file."""

import sys
from contextlib import nullcontext
from io import BytesIO
from itertools import islice
from pathlib import Path

from ues.agents.lost_lines import watch_for_lost_lines
from ues.agents.receipt import Receipt
from ues.agents.registry import stream_readers
from ues.agents.transcript import Transcript
from ues.errors import InputError
from ues.hashing import hasher
from ues.streams import CHUNK_BYTES, MAX_LINE_BYTES


def read_recording(file: Path, agent: str) -> Receipt:
    """Make the receipt of a saved stream. `file` may be of any size; `-` is standard input."""
    reader = stream_readers()[agent](Transcript())
    reader.is_recording = True
    watch_for_lost_lines(reader)
    output_hash, head = hasher(), b""
    try:
        with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
            is_mid_line = False
            while chunk := stream.read(CHUNK_BYTES) + stream.readline(MAX_LINE_BYTES):
                head = head or chunk
                output_hash.update(chunk)
                # The reader has had the start of a line that is too long, so the rest is skipped.
                for line in islice(BytesIO(chunk), is_mid_line, None):
                    reader.feed(line)
                is_mid_line = not chunk.endswith(b"\n")
    except OSError as error:
        raise InputError(file, f"cannot be read: {error.strerror}") from error
    if not reader.transcript.finished and head.strip():
        _require_stream_of(agent, reader.events_read, head, file)
    return reader.transcript.receipt(
        agent=agent, source="recorded", output_digest=output_hash.hexdigest()
    )


def _require_stream_of(agent: str, events_read: int, head: bytes, file: Path) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(file, "is UTF-16, as PowerShell's > writes it; save it as UTF-8")
    for name, reader_type in stream_readers().items():
        other = reader_type(Transcript())
        for line in BytesIO(head):
            other.feed(line)
        if other.events_read > events_read:
            raise InputError(file, f"is not a stream of {agent}; try --agent {name}")
    if not events_read:
        raise InputError(file, f"holds no event of {agent}; a stream has a JSON object a line")
