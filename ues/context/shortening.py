"""Long tool output, brought down to the part that matters and a reference to the rest."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise
from typing import Literal

from ues.context.salience import Kind, kind_of, worth
from ues.context.store import EvidenceStore
from ues.errors import UesError

MIN_LIMIT = 256
DEFAULT_LIMIT = 4_000

_PIECE = re.compile(r"[^\n]{0,399}\n|[^\n]{1,400}")
_FIXED_LIMITS: dict[Kind, tuple[int, int]] = {
    "search": (12_000, 160),
    "read": (24_000, 360),
    "command": (24_000, 360),
}
_HEAD_SHARE = 0.7
_MIN_REPEAT_CHARS = 120
_MAX_REPEATS = 16
"""Each costs a mark, and the marks must fit in the smallest bucket for a file."""

Fate = Literal["shown", "cut", "repeated"]


@dataclass(frozen=True)
class Shortened:
    text: str
    """Still the tool's words: fence it before it goes in a prompt."""
    ref: str | None
    """Leads to the whole output, if any was left out and there is a store."""


def shorten(
    output: str,
    limit: int = DEFAULT_LIMIT,
    *,
    tool: str = "bash",
    focus: str = "",
    store: EvidenceStore | None = None,
) -> Shortened:
    """At most `limit` characters: failures, matches or code near the words of `focus`."""
    if limit < MIN_LIMIT:
        raise UesError(f"a limit on tool output is at least {MIN_LIMIT} characters, not {limit}")
    if len(output) <= limit:
        return Shortened(output, None)
    ref = store.put(output, source=tool).ref if store else None
    selection = ShortenedOutput(output, kind_of(tool), ref)
    selection.keep_what_matters(limit, focus)
    return Shortened(selection.text(), ref)


def reference_mark(ref: str) -> str:
    return f"[UES_EVIDENCE_REF {ref}]"


class ShortenedOutput:
    """An output in pieces (its lines, long ones split), each of them shown or left out."""

    def __init__(self, output: str, kind: Kind, ref: str | None, *, first_line: int = 1) -> None:
        self._kind = kind
        self._ref = ref
        self._pieces: list[str] = _PIECE.findall(output)
        self._fates: list[Fate] = ["shown"] * len(self._pieces)
        self._first_line = first_line

    def hide_repeats(self, earlier: Sequence[str]) -> None:
        """Leave out runs of lines that are in one of the `earlier` texts.

        The lines at the ends of a run stay, so that a reader can place it and see a deletion.
        """
        known = [piece for text in earlier for piece in (*_PIECE.findall(text), "")]
        starts = {pair: at for at, pair in enumerate(pairwise(known))}
        pieces, index, repeats = self._pieces, 0, 0
        while index < len(pieces) - 1 and repeats < _MAX_REPEATS:
            at, end = starts.get((pieces[index], pieces[index + 1])), index
            while at is not None and end < len(pieces) and pieces[end] == known[at + end - index]:
                end += 1
            if sum(map(len, pieces[index + 1 : max(end - 1, 0)])) >= _MIN_REPEAT_CHARS:
                self._fates[index + 1 : end - 1] = ["repeated"] * (end - index - 2)
                repeats += 1
            index = max(end, index + 1)

    def keep_what_matters(self, limit: int, focus: str) -> None:
        if len(self.text()) <= limit:
            return
        scores = worth(self._pieces, self._kind, focus)
        wanted = [index for index, fate in enumerate(self._fates) if fate == "shown"]
        for index in wanted:
            self._fates[index] = "cut"
        # No mark is longer than the one that would stand for everything, at the far end.
        mark = max(len(self._mark(fate, 10**7, 10**7, 10**9)) for fate in ("cut", "repeated"))
        room = limit - mark * len(self._runs()) - len(reference_mark(self._ref or "")) - 1
        for index in sorted(wanted, key=lambda index: -scores[index]):
            if scores[index] <= 0:
                break
            beside = self._fates[max(index - 1, 0) : index + 2]
            cost = len(self._pieces[index]) + mark * (beside.count("cut") - 2)
            if cost <= room:
                self._fates[index] = "shown"
                room -= cost

    def keep_head_and_tail(self) -> None:
        """The fixed cut of V10."""
        chars, lines = _FIXED_LIMITS[self._kind]
        shown = [index for index, fate in enumerate(self._fates) if fate == "shown"]
        sizes = [len(self._pieces[index]) for index in shown]
        if len(shown) <= lines and sum(sizes) <= chars:
            return

        def fitting(sizes: list[int], share: float) -> int:
            totals = accumulate(sizes[: round(lines * share)])
            return sum(total <= chars * share for total in totals)

        head, tail = fitting(sizes, _HEAD_SHARE), fitting(sizes[::-1], 1 - _HEAD_SHARE)
        for index in shown[head : len(shown) - tail]:
            self._fates[index] = "cut"

    def known(self) -> list[str]:
        """The unbroken stretches that a reader now has, here or above."""
        runs = groupby(self._runs(), lambda run: run[0] != "cut")
        return ["".join(text for _, text in run) for kept, run in runs if kept]

    def text(self) -> str:
        parts: list[str] = []
        line, byte = self._first_line, 0
        for fate, text in self._runs():
            if fate == "shown":
                parts.append(text)
            else:
                mark = self._mark(fate, line, line + text.count("\n", 0, -1), byte)
                parts.append(mark.lstrip("\n") if not parts or parts[-1][-1] == "\n" else mark)
            line += text.count("\n")
            byte += len(text.encode(errors="replace"))
        whole = "".join(parts)
        if self._ref and "cut" in self._fates:
            return f"{whole.removesuffix(chr(10))}\n{reference_mark(self._ref)}"
        return whole

    def _runs(self) -> list[tuple[Fate, str]]:
        runs = groupby(zip(self._fates, self._pieces, strict=True), lambda pair: pair[0])
        return [(fate, "".join(piece for _, piece in run)) for fate, run in runs]

    def _mark(self, fate: Fate, first: int, last: int, byte: int) -> str:
        if fate == "repeated":
            return f"\n[… lines {first}-{last} as above]\n"
        if self._ref and self._kind != "read":
            return f"\n[… cut, start={byte}]\n"
        return f"\n[… lines {first}-{last} cut]\n"
