"""Tidies a search result for reading: closes small gaps, and turns fragments into pointers."""

from dataclasses import replace
from itertools import pairwise

from ues.context.repository.evidence import Evidence, Excerpt, Lines, Pointer
from ues.context.repository.outline import split_lines

_MAX_HOLE_CHARS = 800
"""A hole that the model has to read costs a whole request, which is far more than this."""
_MIN_EXCERPT_CHARS = 300
"""A smaller piece is seldom enough to act on, unless it is a whole file: it gets a pointer."""


def joined_up(evidence: Evidence, room: int) -> Evidence:
    """Close the smallest holes between excerpts of a file, as far as `room` goes."""
    excerpts, texts = list(evidence.excerpts), evidence.texts
    room -= sum(len(each.text) for each in excerpts)
    lines = {path: split_lines(texts[path]) for path in {each.path for each in excerpts}}

    def hole(pair: tuple[Excerpt, Excerpt]) -> str:
        above, below = pair
        return "".join(lines[above.path][above.end_line : below.start_line - 1])

    while pairs := _neighbours(excerpts):
        above, below = pair = min(pairs, key=lambda pair: len(hole(pair)))
        if len(hole(pair)) > min(room, _MAX_HOLE_CHARS):
            break
        room -= len(hole(pair))
        better, worse = sorted(pair, key=excerpts.index)
        excerpts.remove(worse)
        excerpts[excerpts.index(better)] = replace(
            better,
            start_line=above.start_line,
            end_line=below.end_line,
            text=above.text + hole(pair) + below.text,
            symbols=tuple(dict.fromkeys(above.symbols + below.symbols)),
        )
    best = {each.bucket: each for each in reversed(excerpts)}.values()
    kept = [
        each
        for each in excerpts
        if each in best
        or each.bucket == "declared"
        or len(each.text) >= min(_MIN_EXCERPT_CHARS, len(texts[each.path].rstrip()))
    ]
    pointers = [_pointer(each) for each in excerpts if each not in kept]
    pointers += (one for one in evidence.pointers if not any(_covers(each, one) for each in kept))
    return replace(evidence, excerpts=tuple(kept), pointers=tuple(pointers))


def _pointer(excerpt: Excerpt) -> Pointer:
    symbol = ", ".join(excerpt.symbols)
    return Pointer(
        excerpt.path, excerpt.start_line, excerpt.end_line, symbol, excerpt.bucket, excerpt.score
    )


def _neighbours(excerpts: list[Excerpt]) -> list[tuple[Excerpt, Excerpt]]:
    in_order = sorted(excerpts, key=lambda each: (each.path, each.start_line))
    return [(above, below) for above, below in pairwise(in_order) if above.path == below.path]


def _covers(outer: Lines, inner: Lines) -> bool:
    within = outer.start_line <= inner.start_line and inner.end_line <= outer.end_line
    return within and outer.path == inner.path
