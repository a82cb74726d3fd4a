"""How a tool's output enters a transcript: stored, without repeats, within its bucket, fenced."""

import posixpath
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ues.context.features import Features
from ues.context.repository.evidence import BUCKETS, Lines
from ues.context.salience import Kind, kind_of, reports_failure
from ues.context.shortening import ShortenedOutput, reference_mark
from ues.context.store import EvidenceStore
from ues.context.telemetry import Telemetry
from ues.context.transcript import Turn
from ues.context.trust import Untrusted
from ues.errors import UesError
from ues.hashing import content_digest
from ues.models.reply import ToolRequest

FETCH_BYTES = 12_000
_ENDING_CHARS = 120
_WORTH_A_REFERENCE = 200
"""Output shorter than this takes less room than a reference to it and the words around that."""


@dataclass(frozen=True)
class Presenter:
    features: Features
    store: EvidenceStore | None
    telemetry: Telemetry
    buckets: Mapping[str, int]
    result_chars: int
    in_view: Mapping[str, Sequence[str]]
    """What the transcript last showed of each subject."""

    def result(self, call: ToolRequest, output: str, focus: str) -> Turn:
        kind, lines = kind_of(call.name), lines_read(call, output)
        subject, ref = (
            lines.path if lines else content_digest(output),
            self._keep(output, call.name),
        )

        def presented(earlier: Sequence[str]) -> Turn:
            selection = ShortenedOutput(
                output, kind, ref, first_line=lines.start_line if lines else 1
            )
            if lines and output in earlier:
                same = f"[lines {lines.start_line}-{lines.end_line}, all as above]"
                return _turn(call, same, ref, subject)
            if earlier and not lines:
                # Another run may lie in between, so the verdict is said again.
                ending = "\n".join(output.rstrip()[-_ENDING_CHARS:].split("\n")[-2:])
                mark = f"\n{reference_mark(ref)}" if ref else ""
                return _turn(call, f"[as an earlier output, ending]\n{ending}{mark}", ref, subject)
            selection.hide_repeats(earlier)
            self._shorten(selection, kind, output, focus)
            return _turn(call, selection.text() or "(no output)", ref, subject, selection.known())

        if len(output) < _WORTH_A_REFERENCE:
            return presented(())
        return self._without_repeats(presented, subject)

    def failure(self, output: str, focus: str) -> str:
        """The text, not yet fenced, of the failure that opens a retry."""
        selection = ShortenedOutput(output, "command", self._keep(output, "failure"))
        self._shorten(selection, "command", output, focus)
        return selection.text()

    def fetched(self, call: ToolRequest, subjects: Mapping[str, str]) -> Turn:
        """A page of a record, or why there is none. `subjects` names the files behind records."""
        given = call.arguments or {}
        ref, start = given.get("ref"), given.get("start") or 0
        if not (self.store and isinstance(ref, str) and isinstance(start, int)):
            return _turn(call, "error: give a ref as text, and a start as a whole number")
        try:
            page = self.store.get(ref, start=start, max_bytes=min(FETCH_BYTES, self.result_chars))
            first_line = self.store.read(ref).count(b"\n", 0, page.start) + 1
        except UesError as error:
            return _turn(call, f"error: {error}")
        if page.truncated and page.record.is_text and b"\n" in page.data:
            page = replace(page, data=page.data[: page.data.rindex(b"\n") + 1])
        subject = subjects.get(page.record.ref, page.record.sha256)
        more = f"\n[more from start={page.end}]" if page.truncated else ""

        def presented(earlier: Sequence[str]) -> Turn:
            selection = ShortenedOutput(page.content, "read", None, first_line=first_line)
            selection.hide_repeats(earlier)
            return _turn(call, selection.text() + more, None, subject, selection.known())

        return self._without_repeats(presented, subject)

    def _keep(self, output: str, source: str) -> str | None:
        if not self.store:
            return None
        worth_it = len(output) >= _WORTH_A_REFERENCE
        self.telemetry.count_evidence(1, worth_it and self.store.holds(output))
        return self.store.put(output, source=source).ref if worth_it else None

    def _without_repeats(self, presented: Callable[[Sequence[str]], Turn], subject: str) -> Turn:
        alone = presented(())
        if not (self.features.deduplication and (earlier := self.in_view.get(subject))):
            return alone
        leaning = presented(earlier)
        if leaning.text == alone.text:
            return alone
        self.telemetry.deduplicated += 1
        return replace(leaning, alone=alone)

    def _shorten(self, selection: ShortenedOutput, kind: Kind, output: str, focus: str) -> None:
        if self.features.output_shortening:
            selection.keep_what_matters(self._limit(kind, output), focus)
        else:
            selection.keep_head_and_tail()

    def _limit(self, kind: Kind, output: str) -> int:
        """Output goes in the bucket for what it is: code, references, a failing check, or tools."""
        if kind == "read":
            room = sum(self.buckets[name] for name in BUCKETS)
        elif kind == "search":
            room = self.buckets["references"]
        else:
            room = self.buckets["tools"]
            if reports_failure(output):
                room = max(room, self.buckets["tests"])
        return min(room, self.result_chars)


def lines_read(call: ToolRequest, output: str) -> Lines | None:
    given = call.arguments or {}
    path, offset = given.get("path"), given.get("offset")
    if kind_of(call.name) != "read" or not isinstance(path, str):
        return None
    first = max(offset, 1) if isinstance(offset, int) else 1
    return Lines(posixpath.normpath(path), first, first + output.count("\n", 0, -1))


def _turn(
    call: ToolRequest,
    text: str,
    ref: str | None = None,
    subject: str = "",
    shown: Sequence[str] = (),
) -> Turn:
    return Turn("tool", Untrusted(text, call.name).fenced(), [call], ref, subject, list(shown))
