"""What earlier attempts were shown, so that an expansion does not replay it."""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from pathlib import Path

from ues.context.repository.evidence import Lines
from ues.context.repository.outline import split_lines
from ues.context.repository.safety import read_for_prompt
from ues.errors import InputError


def seen_lines(root: Path, explored: Mapping[str, Sequence[str]]) -> list[Lines]:
    """Where the explored text lies now. It is found by content, since edits move lines."""
    seen = []
    for path, stretches in explored.items():
        try:
            lines = split_lines(read_for_prompt(root, path))
        except InputError:
            continue
        known = {pair for text in stretches for pair in pairwise(split_lines(text))}
        first = 1
        for was_seen, run in groupby(pair in known for pair in pairwise(lines)):
            last = first + len(list(run))
            if was_seen:
                seen.append(Lines(path, first, last))
            first = last
    return seen
