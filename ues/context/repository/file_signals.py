"""Signals that a task needs a file, all read from the index."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ues.context.repository.history import Commit
from ues.context.repository.index import Index
from ues.context.repository.indexing import Row
from ues.context.repository.query import Query
from ues.context.repository.roles import Role
from ues.context.repository.scoring import Signals, rarity, saturated, share_of_best, summed, tally
from ues.context.repository.terms import Integers, Scores, Vocabulary, locate

_SMOOTHING_TERMS = 500


class Matches:
    """Where the terms of a query are in the index."""

    def __init__(self, index: Index, query: Query) -> None:
        self.index = index
        self.query = query
        places, self._terms = locate(index.terms, query.terms)
        self._rows = np.searchsorted(index.row_starts, places, side="right") - 1
        self._counts = index.counts[places].astype(np.float64)
        self._kinds = index.row_kinds[self._rows]
        in_text = self._kinds == Row.PASSAGE
        self.rarity = rarity(
            np.bincount(self._terms[in_text], minlength=len(query.terms)),
            int((index.row_kinds == Row.PASSAGE).sum()),
        )

    def sizes(self, kind: Row) -> Scores:
        index = self.index
        return np.bincount(index.row_files, index.row_sizes * (index.row_kinds == kind)) + 1.0

    def by_file(self, kind: Row) -> tuple[Integers, Integers, Scores]:
        """Each pair of a file and a term that meet in such rows, and how often they do."""
        chosen = self._kinds == kind
        width = max(len(self.query.terms), 1)
        cells = self.index.row_files[self._rows[chosen]] * width + self._terms[chosen]
        pairs, which = np.unique(cells, return_inverse=True)
        return pairs // width, pairs % width, np.bincount(which, self._counts[chosen]) * 1.0

    def bm25(self, kind: Row, weights: Scores, size_effect: float = 0.75) -> Scores:
        """Each file's score in one kind of row."""
        files, terms, counts = self.by_file(kind)
        sizes = self.sizes(kind)
        typical = sizes[files].mean() if len(files) else 1.0
        rare = rarity(np.bincount(terms, minlength=len(weights)), len(sizes))
        strengths = saturated(counts, sizes[files] / typical, size_effect)
        return summed(files, strengths * (rare * weights)[terms], len(sizes))

    def density(self) -> Scores:
        """How much more often each file uses the terms than the repository's source does."""
        files, terms, counts = self.by_file(Row.PASSAGE)
        sizes, source = self.sizes(Row.PASSAGE), self.index.roles == Role.SOURCE
        uses = np.bincount(terms, counts * source[files], len(self.query.terms)) + 0.5
        usual = uses / (sizes[source].sum() + _SMOOTHING_TERMS)
        lifts = np.log1p(counts / (sizes[files] + _SMOOTHING_TERMS) / usual[terms])
        return summed(files, lifts * self.query.weights[terms], len(sizes))

    def best_passages(self) -> Scores:
        chosen = self._kinds == Row.PASSAGE
        weights = (self.query.weights * self.rarity)[self._terms[chosen]]
        strengths = saturated(self._counts[chosen], 1.0) * weights
        by_row = summed(self._rows[chosen], strengths, len(self.index.row_sizes))
        return np.maximum.reduceat(by_row, self.index.first_rows[:-1])


def text_signals(matches: Matches) -> Signals:
    query, index = matches.query, matches.index
    source = index.roles == Role.SOURCE

    scaled = partial(share_of_best, among=source)

    bm25 = matches.bm25
    return {
        "words": scaled(matches.density()),
        "phrases": scaled(bm25(Row.PASSAGE, query.phrases), at_least=3),
        "names": scaled(bm25(Row.PASSAGE, query.names), at_least=3),
        "passage": np.sqrt(matches.best_passages()),
        "definitions": scaled(bm25(Row.DEFINED, query.weights, 0.3), at_least=3),
        "file name": scaled(bm25(Row.NAME, query.weights), at_least=3),
        "folder": scaled(bm25(Row.FOLDER, query.weights, 0), at_least=1.5),
        "scope": scaled(bm25(Row.NAME, query.scope) + bm25(Row.FOLDER, query.scope), at_least=1.5),
        "size": np.log(matches.sizes(Row.PASSAGE) + 50),
    }


class Links:
    """Imports, resolved by module name. A name that several files have is shared among them."""

    def __init__(self, index: Index) -> None:
        names, self._modules = np.unique(index.field(Row.MODULE)[1], return_inverse=True)
        importers, imported = index.field(Row.IMPORTED)
        places, self._imported = locate(imported, names)
        self._importers = importers[places]
        self._tests = index.roles == Role.TEST
        self._size = len(names)
        folders: dict[str, int] = {}
        self._folders = np.array(
            [folders.setdefault(path.rpartition("/")[0], len(folders)) for path in index.paths]
        )
        self._namesakes = np.maximum(self._by_module(1.0 * (index.roles == Role.SOURCE)), 1)

    def _by_module(self, shares: Scores) -> Scores:
        return summed(self._modules, shares, self._size)

    def imported_by(self, shares: Scores) -> Scores:
        """For each file, the summed shares of those that import it."""
        sums = np.bincount(self._imported, shares[self._importers], self._size)
        return (sums / self._namesakes)[self._modules]

    def importing(self, shares: Scores) -> Scores:
        """For each file, the summed shares of those that it imports."""
        each = (self._by_module(shares) / self._namesakes)[self._imported]
        return summed(self._importers, each, len(shares))

    def siblings(self, shares: Scores) -> Scores:
        """For each file, the summed shares of the others in its folder."""
        others: Scores = summed(self._folders, shares, 0)[self._folders] - shares
        return others.clip(0)

    def namesakes(self, shares: Scores) -> Scores:
        """For each file, the summed shares of the tests of its name; for a test, of the code."""
        of_tests = self._by_module(shares * self._tests) / np.sqrt(self._namesakes)
        of_code = self._by_module(shares * ~self._tests)
        return np.where(self._tests, of_code[self._modules], of_tests[self._modules])


def link_signals(links: Links, code: Scores, tests: Scores) -> Signals:
    """`code` and `tests` are the shares that those files have by their text alone."""
    return {
        "imported": np.sqrt(links.imported_by(code)),
        "imports": np.sqrt(links.importing(code)),
        "siblings": np.sqrt(links.siblings(code)),
        "tested": np.sqrt(links.namesakes(code + tests)),
    }


def history_signals(
    commits: Sequence[Commit], index: Index, query: Query, vocabulary: Vocabulary
) -> Signals:
    """Each commit votes for its files, by how similar its subject is to the task."""
    terms, lines = vocabulary.terms(b"\n".join(commit.subject for commit in commits))
    places, which = locate(terms, query.terms)
    said = tally(lines[places], which, (len(commits), len(query.terms))) > 0
    likeness = share_of_best(said @ (query.weights * rarity(said.sum(axis=0), len(commits))))
    changes = [
        (number, index.numbers[path], len(commit.paths))
        for number, commit in enumerate(commits)
        for path in commit.paths
        if path in index.numbers
    ]
    numbers, files, widths = np.array(changes, np.intp).reshape(-1, 3).T
    votes = summed(files, likeness[numbers] ** 3 / np.sqrt(widths), len(index.paths))
    return {"like commits": np.log1p(4 * votes)}
