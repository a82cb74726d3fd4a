"""How often `--ues-runs auto` is wrong, and how many trials it takes beside the fixed design.

Seeded, and many runs at once. It exits 1 if over 5% of candidates worse by the margin pass.
"""

import argparse
import sys
from collections import deque
from itertools import count, product

import numpy as np
from gate_simulation import ALLOWED, alike, few_break, varied
from tabulate import tabulate

from ues import Outcome
from ues.evals import sequential
from ues.evals.ablation.bounds import LiveSample
from ues.evals.ablation.pairs import Pair
from ues.evals.options import DEFAULT_MARGIN as MARGIN

UNDECIDED, NO_WORSE, BETTER, WORSE = range(4)
MAX_RUNS = 50
# The fixed design calls about 5% of unchanged candidates worse, however many runs it has.
FIXED_POWER = 0.94

MIXES = {
    "80% of tasks always pass, the rest flaky": lambda rng, size: np.where(
        rng.random(size) < 0.8, 1, rng.uniform(0.2, 0.8, size)
    ),
    "50% easy, 20% out of reach, 30% flaky": lambda rng, size: np.choose(
        rng.choice(3, size, p=[0.5, 0.2, 0.3]), [0.98, 0.02, rng.uniform(0.2, 0.8, size)]
    ),
    "rates from Beta(0.5, 0.3)": lambda rng, size: rng.beta(0.5, 0.3, size),
    "every task at 0.9": lambda rng, size: np.full(size, 0.9),
}
CANDIDATES = {
    "unchanged": lambda rng, rates: rates,
    "broken: a fifth of the tasks always fail": lambda rng, rates: rates * ~some(rng, rates, 0.2),
    "broken: worse by just the margin": lambda rng, rates: (
        rates * (1 - MARGIN / rates.mean(1, keepdims=True))
    ),
    "improved: half of the failures fixed": lambda rng, rates: (1 + rates) / 2,
}


def some(rng, rates, share):
    return rng.random(rates.shape).argsort(1) < share * rates.shape[1]


def hidden(tasks, rate, loss):
    """Half the tasks are flaky and draw the trials. All the loss is in those that always passed."""
    is_easy = np.arange(tasks) < tasks // 2
    before = np.where(is_easy, 1, rate)
    return before, before - is_easy * loss * tasks / is_easy.sum()


def masked(tasks, rate, loss):
    """As `hidden`, but the flaky tasks gain, so the easy ones lose more."""
    before, after = hidden(tasks, rate, loss)
    is_easy, gain = after < before, min(0.2, 1 - rate)
    return before, after + np.where(is_easy, -gain * (~is_easy).sum() / is_easy.sum(), gain)


def auto(rng, before, after):
    """The answer and the trials of each run. Rates have a row for each run.

    This is the sampler's rule for one suite without errors; a test holds the two together.
    """
    repeats, tasks = before.shape
    answers, trials, alive = np.zeros(repeats, int), np.zeros(repeats), np.arange(repeats)
    first = [rng.random(before.shape) < rates for rates in (before, after)]
    counts = sequential.tally(*first)
    known, running = counts.copy(), deque()
    wealth = gains(sequential.FIRST_STAKE, sequential.FIRST_STAKE, *first).sum(-1)
    while True:
        answer, is_over = judge(counts, wealth >= sequential.LOG_WEALTH_NEEDED)
        is_over |= (counts[0].mean(1) >= MAX_RUNS) | (counts[0].max(1) >= 3 * MAX_RUNS + 10)
        if is_over.any():
            answers[alive[is_over]], trials[alive[is_over]] = (
                answer[is_over],
                2 * counts[0, is_over].sum(1),
            )
            rest = ~is_over
            alive, counts, known = alive[rest], counts[:, rest], known[:, rest]
            wealth = wealth[:, rest]
            running = deque((task[rest], added[:, rest]) for task, added in running)
        if not len(alive):
            return answers, trials
        rows = np.arange(len(alive))
        if len(running) > sequential.LAG:
            task, added = running.popleft()
            known[:, rows, task] += added
        chances, lower, upper = sequential.allocate(known, MARGIN)
        task = (chances.cumsum(1) < rng.random((len(alive), 1))).sum(1).clip(max=tasks - 1)
        pair = [rng.random(len(alive)) < rates[alive, task] for rates in (before, after)]
        running.append((task, added := sequential.tally(*pair)))
        counts[:, rows, task] += added
        wealth += gains(lower[rows, task], upper[rows, task], *pair)


def gains(lower, upper, before, after):
    """Against "worse by the margin", "not better" and "not worse"."""
    difference = after * 1.0 - before
    bets = (lower, difference, -MARGIN), (lower, difference, 0), (upper, -difference, 0)
    return np.stack([sequential.log_gain(*bet) for bet in bets])


def judge(counts, refuted):
    pairs, passes, won, lost = counts
    change = ((won - lost) / pairs).mean(1)
    has_room = ((passes - won + lost) / (2 * pairs)).mean(1) >= 2 * MARGIN - 1e-9
    holds = refuted[0] & (change > -MARGIN) & has_room
    answers = [refuted[2] & (change < 0), refuted[1] & (change > 0), holds]
    answer = np.select(answers, [WORSE, BETTER, NO_WORSE], UNDECIDED)
    return answer, (answer >= BETTER) | (holds & (change < sequential.LEAD * MARGIN))


def fixed(before, after, runs):
    """The answers of `Change.of`, from each task's passes in equal numbers of runs."""
    tasks, pooled = before.shape[1], (before + after) / (2 * runs)
    variance = (4 * pooled * (1 - pooled) / (2 * runs - 1)).sum(1) / tasks**2
    reach = 1.68 * np.sqrt(variance + 4 / (runs * tasks) ** 2)
    change, has_room = (after - before).mean(1) / runs, before.mean(1) / runs >= 2 * MARGIN - 1e-9
    answers = [change + reach < 0, change - reach > 0, (change - reach > -MARGIN) & has_room]
    return np.select(answers, [WORSE, BETTER, NO_WORSE], UNDECIDED)


def run_fixed(rng, before, after, runs):
    return fixed(rng.binomial(runs, before), rng.binomial(runs, after), runs)


def passed(answers):
    return np.isin(answers, (NO_WORSE, BETTER)).mean()


def topped_up(rng, before, after, first_look):
    """The share that pass when a round is added, and gated, up to 30 times."""
    stakes, shares = sequential.ROUND_STAKES, sequential.ROUND_SHARES
    passes = [rng.binomial(3, rates) for rates in (before, after)]
    answers = fixed(*passes, 3) if first_look == "fixed" else np.zeros(len(before), int)
    for runs in range(4, 34):
        passes = [
            p + (rng.random(p.shape) < r) for p, r in zip(passes, (before, after), strict=True)
        ]
        old, new = (each / runs for each in passes)
        won, lost = new * (1 - old), old * (1 - new)
        pairs = runs * np.stack([lost, 1 - won - lost, won]).sum(-1)

        def refutes(differences, claim, pairs=pairs):
            wealth = np.exp(sequential.log_gain(stakes[:, None], differences, claim) @ pairs)
            return shares @ wealth >= 20

        now = np.select([refutes([1, 0, -1], 0), refutes([-1, 0, 1], -MARGIN)], [WORSE, NO_WORSE])
        answers = np.where(answers == UNDECIDED, now, answers)
    return passed(answers)


def false_passes(rng, repeats):
    def rates(setting, repeats):
        shape, tasks, rate = setting
        return [np.tile(side.clip(0, 1), (repeats, 1)) for side in shape(tasks, rate, MARGIN)]

    def share(setting, repeats):
        return passed(auto(rng, *rates(setting, repeats))[0])

    for shape in (alike, varied, few_break, hidden, masked):
        settings = list(product([shape], (2, 5, 20, 50), (0.3, 0.5, 0.8, 0.95)))
        # The worst of many estimates is partly luck, so the worst two are measured again.
        suspects = sorted(settings, key=lambda setting: share(setting, repeats))[-2:]
        looks = [
            max(topped_up(rng, *rates(setting, 2 * repeats), first) for setting in settings)
            for first in ("sequential", "fixed")
        ]
        yield [shape.__name__, max(share(each, 8 * repeats) for each in suspects), *looks]


def savings(rng, repeats):
    for (mix, draw), tasks in product(MIXES.items(), (10, 20, 50)):
        rates = draw(rng, (repeats, tasks))
        rates = rates[rates.mean(1) > 3 * MARGIN]
        many = np.tile(rates, (5, 1))
        runs = next(n for n in count(1) if passed(run_fixed(rng, many, many, n)) >= FIXED_POWER)
        for kind, change in CANDIDATES.items():
            after = change(rng, rates)
            answers, trials = auto(rng, rates, after)
            sides = run_fixed(rng, rates, after, runs), answers
            right = [(s == WORSE).mean() if "broken" in kind else passed(s) for s in sides]
            better = [(side == BETTER).mean() for side in sides]
            all_runs = 2 * runs * tasks
            yield mix, kind, [all_runs, trials.mean(), trials.mean() / all_runs, *right, *better]


def outcomes(values):
    status = ("failed", "passed")
    return [
        Outcome(status[int(value >= 1)], "", {"trial": n}, {"score": value}, source="live")
        for n, value in enumerate(values.tolist())
    ]


def sample_of(before, after, **how):
    """The gate's own code, on each task's values."""
    pairs = [Pair.of("", outcomes(b), outcomes(a)) for b, a in zip(before, after, strict=True)]
    return LiveSample(pairs, MARGIN, **how)


def following_advice(rng, repeats):
    """How often an unchanged candidate, INCONCLUSIVE at 20 tasks and 2 runs, follows the advice."""
    for mix, draw in MIXES.items():
        ends = []
        for rates in draw(rng, (repeats, 20)):
            values, runs, times = 1.0 * (rng.random((2, 20, 400)) < rates[:, None]), 2, 0
            while runs <= 400:
                sample = sample_of(*values[:, :, :runs], is_sequential=times > 0)
                if sample.change.verdict != "INCONCLUSIVE":
                    break
                more = sample.shortfall()
                runs, times = (runs + more.candidate, times + 1) if more else (np.inf, np.inf)
            ends += [(times if runs <= 400 else np.inf, runs)] if times else []
        times, runs = np.array(ends).T
        yield [mix, (times <= 1).mean(), (times <= 2).mean(), np.median(runs)]


def false_passes_by_score(rng, repeats):
    """The fixed design on scores, where the candidate's mean is lower by the margin."""
    shapes = {
        "spread out": lambda size: (rng.beta(3, 2, size), rng.beta(2.5, 2.5, size)),
        "now and then 0": lambda size: (np.full(size, 0.9), 0.9 * (rng.random(size) > 1 / 9)),
    }
    for (name, draw), size in product(shapes.items(), ((5, 3), (10, 5), (20, 5))):
        samples = (
            sample_of(*draw(size), is_sequential=False, measure="score") for _ in range(repeats)
        )
        yield [f"{name}, {size}", np.mean([each.change.verdict == "PASS" for each in samples])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1000, help="simulated runs per setting")
    repeats = parser.parse_args().repeats
    rows = list(savings(np.random.default_rng(0), repeats))
    headers = [
        "fixed trials",
        "auto trials",
        "ratio",
        "right: fixed",
        "auto",
        "better: fixed",
        "auto",
    ]
    styles = ["", ".0f", ".0f", ".2f", *[".1%"] * 4]
    by_kind = [[k, *np.mean([r for _, kind, r in rows if kind == k], 0)] for k in CANDIDATES]
    print(tabulate(by_kind, ["candidate", *headers], "github", styles), end="\n\n")
    by_mix = [
        [m, *(np.mean([r[2] for *key, r in rows if key == [m, k]]) for k in CANDIDATES)]
        for m in MIXES
    ]
    print(tabulate(by_mix, ["ratio of trials", *CANDIDATES], "github", ".2f"), end="\n\n")
    errors = list(false_passes(np.random.default_rng(1), repeats))
    headers = ["worse by the margin, yet passed", "auto", "top-ups", "a fixed run, then top-ups"]
    print(tabulate(errors, headers, "github", ".1%"))
    scores = list(false_passes_by_score(np.random.default_rng(2), 2 * repeats))
    print("", tabulate(scores, ["scores, (tasks, runs)", "passed"], "github", ".1%"), sep="\n")
    advice = following_advice(np.random.default_rng(3), repeats // 5)
    headers = ["advice", "settled at once", "by the second time", "median runs"]
    print("", tabulate(advice, headers, "github", ["", ".0%", ".0%", ".0f"]), sep="\n")
    sys.exit(any(max(row[1:3]) > ALLOWED for row in errors + scores))


if __name__ == "__main__":
    main()
