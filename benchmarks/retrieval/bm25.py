"""The baseline: BM25 over 40-line chunks, with split identifiers, stems and the path's words."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np
import Stemmer
from commits import Hunk, is_source

CHUNK_LINES = 40
K1, B = 1.2, 0.75
_STEMMER = Stemmer.Stemmer("english")


@cache
def _word_terms(word: str) -> list[str]:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", word)
    whole = [word.lower()] if len(parts) > 1 else []
    return _STEMMER.stemWords([part.lower() for part in parts]) + whole


def _terms(text: str) -> Counter[str]:
    return Counter(chain.from_iterable(map(_word_terms, re.findall(r"\w+", text))))


class Bm25:
    """With `source_only` it is told the kind of file that the answers are in."""

    def __init__(self, root: Path, *, source_only: bool) -> None:
        self.chunks: list[Hunk] = []
        self.sizes: list[int] = []
        self.postings = defaultdict(list)
        lengths = []
        for path, lines in _texts(root, source_only):
            for start in range(0, len(lines), CHUNK_LINES):
                part = lines[start : start + CHUNK_LINES]
                terms = _terms("".join([path, " ", *part]))
                for term, count in terms.items():
                    self.postings[term] += len(self.chunks), count
                self.chunks.append((path, start + 1, start + len(part)))
                self.sizes.append(sum(map(len, part)))
                lengths.append(terms.total())
        self.norms = K1 * (1 - B + B * np.array(lengths) / np.mean(lengths))

    def packs(self, task: str, budgets: tuple[int, ...]) -> Iterator[list[Hunk]]:
        scores = np.zeros(len(self.chunks))
        for term, repeats in _terms(task).items():
            if term in self.postings:
                chunks, counts = np.array(self.postings[term]).reshape(-1, 2).T
                rarity = math.log(1 + (len(scores) - len(chunks) + 0.5) / (len(chunks) + 0.5))
                scores[chunks] += repeats * rarity * counts / (counts + self.norms[chunks])
        order = np.argsort(-scores, kind="stable")[:500].tolist()
        for room in budgets:
            pack = []
            for chunk in order:
                if self.sizes[chunk] <= room:
                    room -= self.sizes[chunk]
                    pack.append(self.chunks[chunk])
            yield pack


def _texts(root: Path, source_only: bool) -> Iterator[tuple[str, list[str]]]:
    for file in sorted(root.rglob("*")):
        path = file.relative_to(root).as_posix()
        if path.startswith((".git/", ".ues-cache/")) or file.is_symlink() or not file.is_file():
            continue
        if (is_source(path) or not source_only) and b"\0" not in (content := file.read_bytes()):
            yield path, re.findall(r"[^\n]*\n|[^\n]+", content.decode(errors="replace"))
