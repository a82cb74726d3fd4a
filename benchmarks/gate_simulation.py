"""How often the live rule passes a candidate that is worse by the margin, and an unchanged one.

Seeded. It exits 1 if any setting lets more than 5% of the worse candidates through.
"""

import argparse
import math
import sys
from itertools import product

import numpy as np
from tabulate import tabulate

from ues.evals.options import DEFAULT_MARGIN
from ues.evals.statistics import Change, Tally

TASKS = (5, 10, 20, 50, 100, 500)
RUNS = ((1, 1), (3, 3), (5, 5), (20, 20), (1, 5), (5, 1), (3, 10), (10, 3))
PASS_RATES = (0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 1.0)
ALLOWED = 0.05


def alike(tasks, rate, loss):
    """Every task is equally hard, and each loses the same."""
    return np.full(tasks, rate), np.full(tasks, rate - loss)


def varied(tasks, rate, loss):
    """Tasks run from hard to easy, and each loses in proportion."""
    before = rate + np.linspace(-1, 1, tasks) * min(rate, 1 - rate)
    return before, before * (1 - loss / rate)


def few_break(tasks, rate, loss):
    """The whole loss falls on as few tasks as can bear it."""
    before = np.full(tasks, rate)
    return before, before - np.clip(loss * tasks - rate * np.arange(tasks), 0, rate)


def some_flaky(tasks, rate):
    """A fifth of the tasks have all the failures, on both sides."""
    rates = np.where(np.arange(tasks) < tasks // 5, 1 - 5 * (1 - rate), 1)
    return rates, rates


def most_passed(runs, rate):
    """The share of unchanged candidates that no rule can beat, with `runs` in all on each side.

    By the Neyman-Pearson lemma, the best rule against one worse candidate passes the counts with
    the highest likelihood ratio. A rule must hold against all, so the least of these bounds it.
    """

    def chances(*rates):
        sides = [
            [math.comb(runs, k) * p**k * (1 - p) ** (runs - k) for k in range(runs + 1)]
            for p in rates
        ]
        return np.outer(*sides).ravel()

    def best_against(before):
        worse, unchanged = chances(before, before - DEFAULT_MARGIN), chances(rate, rate)
        order = np.argsort(worse / unchanged)
        return np.interp(ALLOWED, worse[order].cumsum(), unchanged[order].cumsum())

    return min(map(best_against, np.linspace(rate, rate + DEFAULT_MARGIN, 100, endpoint=False)))


def power(rng, repeats):
    """What passes an unchanged candidate more often, at 20 tasks and a pass rate of 0.9."""
    return [
        ["5 runs, every task at 0.9", share_passed(rng, alike(20, 0.9, 0), (5, 5), repeats)],
        ["the same, the best that any rule could do", most_passed(20 * 5, 0.9)],
        ["10 runs, every task at 0.9", share_passed(rng, alike(20, 0.9, 0), (10, 10), repeats)],
        [
            "5 runs, 16 tasks at 1 and 4 at 0.5",
            share_passed(rng, some_flaky(20, 0.9), (5, 5), repeats),
        ],
    ]


def share_passed(rng, rates, runs, repeats):
    tasks = len(rates[0])
    before, after = (rng.binomial(n, p, (repeats, tasks)) for n, p in zip(runs, rates, strict=True))
    tallies = [
        Tally(b, runs[0], a, runs[1]) for b in range(runs[0] + 1) for a in range(runs[1] + 1)
    ]
    passed = 0
    for row in before * (runs[1] + 1) + after:
        counts = np.bincount(row).tolist()
        drawn = {tallies[code]: count for code, count in enumerate(counts) if count}
        passed += Change.of(drawn, DEFAULT_MARGIN).verdict == "PASS"
    return passed / repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=2000, help="simulated gates per setting")
    repeats = parser.parse_args().repeats
    rng = np.random.default_rng(0)
    rows = []
    for tasks in TASKS:
        settings = list(product((alike, varied, few_break), RUNS, PASS_RATES))

        def false_passes(setting, repeats, tasks=tasks):
            shape, runs, rate = setting
            return share_passed(rng, shape(tasks, rate, DEFAULT_MARGIN), runs, repeats)

        # The worst of hundreds of estimates is partly luck, so the worst few are measured again.
        suspects = sorted(settings, key=lambda setting: false_passes(setting, repeats))[-8:]
        measured = {setting: false_passes(setting, 10 * repeats) for setting in suspects}
        (shape, runs, rate), worst = max(measured.items(), key=lambda item: item[1])
        unchanged = [share_passed(rng, alike(tasks, p, 0), (5, 5), repeats) for p in (0.9, 0.5)]
        where = f"{shape.__name__}, {runs[0]} against {runs[1]} runs, rate {rate}"
        rows.append([tasks, worst, where, *unchanged])
    headers = ["tasks", "worse, passed", "worst setting", "unchanged at 0.9, passed", "at 0.5"]
    print(tabulate(rows, headers, "github", ".1%"))
    rows_of_power = power(np.random.default_rng(0), 10 * repeats)
    print("", tabulate(rows_of_power, ["20 tasks", "unchanged, passed"], "github", ".1%"), sep="\n")
    sys.exit(any(row[1] > ALLOWED for row in rows))


if __name__ == "__main__":
    main()
