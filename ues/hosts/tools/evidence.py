"""Follows a reference into the evidence store."""

import re

from pydantic import Field

from ues.context.store import EvidenceStore
from ues.context.trust import Untrusted
from ues.errors import UesError, counted
from ues.hosts.tools.tool import REPLY_CHARS, Arguments, Call, more_note
from ues.redaction import Redactor

MAX_CHARS = 48_000
_LINES_AROUND = 3
_BYTES_AROUND = 400


class Fetch(Arguments):
    ref: str
    max_chars: int = Field(default=REPLY_CHARS, ge=4)
    start: int = Field(default=0, ge=0)
    find: str = ""


def evidence_get(call: Call, given: Fetch) -> str:
    store, room = EvidenceStore(call.root), min(given.max_chars, MAX_CHARS)
    page = store.get(given.ref, start=given.start, max_bytes=room)
    if not page.record.is_text:
        raise UesError(f"the record is binary, of {counted(page.record.size, 'byte')}")
    text, resume = page.content, page.end if page.truncated else None
    if given.find:
        text, resume = _matches(store.read(given.ref), given.find, page.start, room)
    more = "" if resume is None else f"\n{more_note(page.record.ref, resume)}"
    return f"{Untrusted(Redactor().mask_likely(text), 'evidence_get')}{more}"


def _matches(data: bytes, words: str, start: int, room: int) -> tuple[str, int | None]:
    """The lines around each match, and where to go on if they do not all fit."""
    pattern = re.compile(re.escape(words.encode(errors="replace")), re.IGNORECASE)
    found, shown_to = b"", start
    for match in pattern.finditer(data, start):
        first, last = _around(data, *match.span())
        joined = bool(found) and first <= shown_to
        first = max(first, shown_to)
        piece = (b"" if joined else b"\n[start=%d]\n" % first) + data[first:last]
        if len(found) + len(piece) > room:
            if not found:
                raise UesError("maxChars leaves no room for a match and the lines around it")
            return found.decode(errors="ignore").strip("\n"), min(first, match.start())
        found, shown_to = found + piece, max(last, shown_to)
    return found.decode(errors="ignore").strip("\n") or "(no match)", None


def _around(data: bytes, start: int, end: int) -> tuple[int, int]:
    before = data[max(start - _BYTES_AROUND, 0) : start].split(b"\n")[-_LINES_AROUND - 1 :]
    after = data[end : end + _BYTES_AROUND].splitlines(keepends=True)[: _LINES_AROUND + 1]
    return start - len(b"\n".join(before)), end + sum(map(len, after))
