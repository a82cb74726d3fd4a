"""How often the offline routers agree with authors' labels, as shipped and with a catalog held out.

    python benchmarks/routing_accuracy.py DATA [lexical|semantic]

DATA holds a folder for each catalog, with `skills/` and `triggers.json`.
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from tabulate import tabulate

from ues import Catalog, Router
from ues.routing.embeddings import Embedder
from ues.routing.lexical import LexicalMatcher, Rule
from ues.routing.router import EMBEDDING_MODEL
from ues.routing.semantic import Meaning, SemanticMatcher
from ues.routing.word_index import Weights
from ues.settings import Project

# The search draws settings from these ranges, and never sees the shipped values.
WEIGHTS = {
    "name": (1, 4),
    "opening": (0, 1),
    "product": (0, 1.5),
    "pair": (0, 1.2),
    "refused": (0, 0.7),
    "saturation": (0.5, 2),
    "length": (0, 0.6),
    "catalog_rarity": (0, 1.2),
    "english_rarity": (0, 1),
    "catalog_size": (-0.1, 0.25),
}
MEANING = {"sentences": (0, 8), "related_words": (0, 1.2), "words_alone": (1, 1.8)}
DRAWS = {"lexical": 150, "semantic": 50}
THRESHOLDS = np.exp(np.arange(0, 2.1, 0.04))
MARGINS = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85)
MOST_EXTRA = 0.45


class Labelled:
    def __init__(self, folder):
        self.name = folder.name
        self.catalog = Catalog.load(folder / "skills")
        self.router = Router(self.catalog)
        self.skills = [self.catalog.resolve(name) for name in self.router.names]
        cases = json.loads((folder / "triggers.json").read_text(encoding="utf-8"))["cases"]
        self.prompts = [case["prompt"] for case in cases]
        self.include = self.table(case["include"] for case in cases)
        self.exclude = self.table(case["exclude"] for case in cases)
        called, self.requests = zip(*map(self.router.split_calls, self.prompts), strict=True)
        self.called = self.table(called)

    def table(self, picks):
        names = [skill.name for skill in self.catalog.skills]
        return np.array([[name in pick or "*" in pick for name in names] for pick in picks])

    def figures(self, fired):
        """Balanced, recall, false fires, and extra skills for each case."""
        recall = (fired & self.include).sum() / self.include.sum()
        false_fires = (fired & self.exclude).any(axis=1).sum() / self.exclude.any(axis=1).sum()
        extra = (fired & ~self.include)[self.include.any(axis=1)].sum(axis=1).mean()
        return (recall + 1 - false_fires) / 2, recall, false_fires, extra

    def as_shipped(self, kind):
        routes = Router(self.catalog, kind).route_many(self.prompts)
        return self.figures(self.table(route.skills for route in routes))

    def alone(self, kind):
        """Each skill as a catalog of one, on the cases that name it."""
        fired = np.zeros_like(self.include)
        for column, skill in enumerate(self.catalog.skills):
            rows = np.flatnonzero(self.include[:, column] | self.exclude[:, column])
            routes = Router(Catalog([skill]), kind).route_many([self.prompts[row] for row in rows])
            fired[rows, column] = [bool(route.skills) for route in routes]
        recall, false_fires = fired[self.include].mean(), fired[self.exclude].mean()
        return (recall + 1 - false_fires) / 2

    def by_rule(self, matcher):
        """Balanced and extra, for each margin and threshold."""
        totals, shared, _ = matcher.raw_scores(self.requests)
        best = totals.max(axis=1)
        columns = np.flatnonzero(self.table([self.router.names])[0])
        rows, listed = np.nonzero(totals >= THRESHOLDS[0])
        totals, best, shared = totals[rows, listed], best[rows], shared[rows, listed]
        balanced, extra = np.zeros((2, len(MARGINS), len(THRESHOLDS)))
        for index, margin in enumerate(MARGINS):
            # The number of thresholds at which each skill fires.
            needed = Rule(THRESHOLDS[:, None], margin).needed(best, shared)
            fires = np.zeros(self.include.shape, dtype=int)
            fires[rows, columns[listed]] = (totals >= needed).sum(axis=0)
            fires[self.called] = len(THRESHOLDS)
            wanted, unwanted = self.include.any(axis=1), self.exclude.any(axis=1)
            recall = still_firing(fires[self.include]) / self.include.sum()
            false_fires = still_firing((fires * self.exclude).max(axis=1)) / unwanted.sum()
            balanced[index] = (recall + 1 - false_fires) / 2
            extra[index] = still_firing(fires[wanted[:, None] & ~self.include]) / wanted.sum()
        return balanced, extra


def still_firing(counts):
    return np.bincount(counts, minlength=len(THRESHOLDS) + 1)[:0:-1].cumsum()[::-1]


class Search:
    """Fits every weight, the threshold and the margin on some catalogs."""

    def __init__(self, kind, catalogs):
        self.catalogs = catalogs
        ranges = WEIGHTS | (MEANING if kind == "semantic" else {})
        random = np.random.default_rng(0)
        self.draws = [
            {name: random.uniform(*span) for name, span in ranges.items()}
            for _ in range(DRAWS[kind])
        ]
        self.embedder = None
        if kind == "semantic":
            self.embedder = Embedder(EMBEDDING_MODEL, Project.find().root)
            self.embedder.embed = cache_by_texts(self.embedder.embed)
        self.tables = cache(self.tables)

    def tables(self, **setting):
        weights = Weights(**{name: setting[name] for name in WEIGHTS})
        results = []
        for labelled in self.catalogs:
            if self.embedder:
                meaning = Meaning(**{name: setting[name] for name in MEANING})
                matcher = SemanticMatcher(
                    labelled.skills, "claude", self.embedder, weights=weights, meaning=meaning
                )
            else:
                matcher = LexicalMatcher(labelled.skills, "claude", weights=weights)
            results.append(labelled.by_rule(matcher))
        return np.array(results)

    def best_rule(self, setting, training):
        balanced, extra = self.tables(**setting)[training].mean(axis=0)
        # Neighbouring thresholds are averaged, so that no lucky case picks one.
        smooth = np.array([np.convolve(row, np.hanning(9) / 4, "same") for row in balanced])
        merit = smooth - 0.3 * np.maximum(extra - MOST_EXTRA, 0)
        return merit.max(), np.unravel_index(merit.argmax(), merit.shape)

    def fit(self, training):
        """The mean of the best tenth of the draws, which is steadier than the best one."""
        ranked = sorted(self.draws, key=lambda draw: -self.best_rule(draw, training)[0])
        best = ranked[: len(ranked) // 10]
        setting = {name: np.mean([draw[name] for draw in best]) for name in best[0]}
        return setting, self.best_rule(setting, training)[1]

    def held_out(self, index):
        setting, rule = self.fit([n for n in range(len(self.catalogs)) if n != index])
        balanced, extra = self.tables(**setting)[index]
        return balanced[rule], extra[rule]


def cache_by_texts(embed):
    cached = cache(embed)
    return lambda texts: cached(tuple(texts))


def main(data, *kinds):
    catalogs = [Labelled(file.parent) for file in sorted(Path(data).glob("*/triggers.json"))]
    headers = ["router", "catalog", "held out", "its extra", "as shipped", "recall", "false fires"]
    headers += ["extra", "each skill alone"]
    rows = []
    for kind in kinds or ("lexical", "semantic"):
        search = Search(kind, catalogs)
        figures = [
            (*search.held_out(index), *labelled.as_shipped(kind), labelled.alone(kind))
            for index, labelled in enumerate(catalogs)
        ]
        rows += [(kind, c.name, *row) for c, row in zip(catalogs, figures, strict=True)]
        rows.append((kind, "**mean**", *np.mean(figures, axis=0)))
    print(tabulate(rows, headers, tablefmt="github", floatfmt=".3f"))


if __name__ == "__main__":
    main(*sys.argv[1:])
