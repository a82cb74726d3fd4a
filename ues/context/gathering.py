"""How much repository evidence a pack takes: what is worth its room, or all that fits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

from ues.context.repository.evidence import BUCKETS, Evidence, Lines, Pointer
from ues.context.repository.safety import read_for_prompt
from ues.errors import InputError

Find = Callable[..., Evidence]

MAX_POINTERS = 12
_MIN_EXCERPT_CHARS = 100
_LEAST_WORTH = (0.1, 0.05, 0.02)
"""By stage: an excerpt worth less than this share of the best is pointed at, not packed."""


def worthwhile(find: Find, room: Mapping[str, int], stage: int, seen: Sequence[Lines]) -> Evidence:
    """The room is a ceiling: what is weak, or too small to read by itself, becomes a pointer."""
    found = find(budget=room, seen=seen)
    best = dict.fromkeys(BUCKETS, 0.0)
    for each in found.excerpts:
        best[each.bucket] = max(best[each.bucket], each.score)
    kept, demoted = [], []
    for each in found.excerpts:
        weak = each.score < best[each.bucket] * _LEAST_WORTH[stage]
        fragment = len(each.text) < _MIN_EXCERPT_CHARS and each is not found.excerpts[0]
        if each.bucket == "declared" or not (weak or fragment):
            kept.append(each)
        else:
            symbol = each.symbols[0] if each.symbols else ""
            demoted.append(
                Pointer(each.path, each.start_line, each.end_line, symbol, each.bucket, each.score)
            )
    pointers = sorted((*demoted, *found.pointers), key=lambda each: -each.score)[:MAX_POINTERS]
    return replace(found, excerpts=tuple(kept), pointers=tuple(pointers))


def filled(find: Find, room: int, seen: Sequence[Lines]) -> Evidence:
    """V10: inline evidence, best first, until the room or the repository runs out."""
    found = replace(find(budget=room, seen=seen), pointers=())
    more = found.excerpts
    while more:
        room -= sum(len(each.text) for each in more)
        more = find(budget=room, seen=(*seen, *found.excerpts)).excerpts
        found = replace(found, excerpts=found.excerpts + more)
    return found


def seen_lines(root: Path, explored: Mapping[str, Sequence[str]]) -> list[Lines]:
    """Where the explored text lies now. It is found by content, since edits move lines."""
    seen = []
    for path, stretches in explored.items():
        try:
            lines = read_for_prompt(root, path).replace("\r\n", "\n").split("\n")
        except InputError:
            continue
        known = {pair for text in stretches for pair in pairwise(text.splitlines())}
        first = 1
        for was_seen, run in groupby(pair in known for pair in pairwise(lines)):
            last = first + len(list(run))
            if was_seen:
                seen.append(Lines(path, first, last))
            first = last
    return seen
