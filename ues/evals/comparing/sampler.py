"""`--ues-runs auto`: which trial comes next, and when to stop."""

import random
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ues.errors import counted
from ues.evals import sequential
from ues.evals.ablation.bounds import Draw
from ues.evals.ablation.check import Rules
from ues.evals.ablation.pairs import Pair
from ues.evals.ablation.pass_rate import live_samples, verdict_of
from ues.evals.outcome import DRAW_KEY, Mode, Outcome, count
from ues.evals.statistics import Change
from ues.evals.suites import PlannedCase

# Fewer errors than this may be bad luck, whatever their share.
_ERRORS_TO_GIVE_UP = 6


class _Step(NamedTuple):
    task: int
    reference: str
    candidate: str


class Sampler:
    """Every case runs once. Then pairs of trials are drawn, until the gate's own rule is settled.

    A draw depends only on the seed and on earlier outcomes, and not on when workers finish. So a
    resumed run draws the trials that it already has.
    """

    def __init__(
        self, cases: Iterable[PlannedCase], other: Mode, *, seed: str, margin: float, max_runs: int
    ) -> None:
        """`other` is the mode of the arm to compare with. Trials come in order of number."""
        trials: dict[tuple[str, str], list[str]] = {}
        for planned in cases:
            trials.setdefault((planned.task, planned.case.mode), []).append(planned.id)
        self._tasks = [task for task, mode in trials if mode == "ues" and (task, other) in trials]
        self._unused = [
            deque(zip(trials[task, other], trials[task, "ues"], strict=False))
            for task in self._tasks
        ]
        self._most_steps = max_runs * len(self._tasks)
        self._is_about_gain = other == "baseline"
        self._rules = Rules(pass_rate_tolerance=margin)
        self._seed, self._random = seed, random.Random(seed)
        self._steps: list[_Step] = []
        self._draws: dict[str, Draw] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._counts = np.zeros((4, len(self._tasks)))
        self._counted = 0
        self._latest: tuple[int, str | None] = (0, None)
        self._waiting = deque(ids[0] for ids in trials.values())
        self.planned = set(self._waiting)
        """The cases that have run or will."""
        self.ending: str | None = None if self._tasks else "no task has both arms"
        """Why no more trials are added; None while the verdict is open."""
        for task in range(len(self._tasks)):
            self._add_step(task, sequential.FIRST_STAKE, sequential.FIRST_STAKE)

    def next_case(self, *, may_draw: bool = True) -> str | None:
        """A case to start; None if the run is over, or must wait for those that are running."""
        if not self._waiting and may_draw and not self.ending:
            self._draw()
        return self._waiting.popleft() if self._waiting else None

    def record(self, outcome: Outcome) -> Outcome:
        """Note how a case ended, and return the outcome with its draw."""
        if draw := self._draws.get(outcome.id):
            outcome = replace(outcome, evidence=outcome.evidence | {DRAW_KEY: draw.model_dump()})
            self._outcomes[outcome.id] = outcome
        return outcome

    def _draw(self) -> None:
        have_ended = [self._outcomes.keys() >= {*step[1:]} for step in self._steps]
        ended = [*have_ended, False].index(False)
        known = max(len(self._tasks), len(self._steps) - sequential.LAG)
        if ended < known:
            return
        if self._latest[0] != ended:
            self._latest = ended, self._reason_to_stop(self._steps[:ended])
        reason = self._latest[1]
        if not reason and not (all(self._unused) and len(self._steps) < self._most_steps):
            reason = "it has had the most runs that --ues-max-runs allows"
        if reason:
            # A trial that is still running may open the verdict again.
            self.ending = reason if ended == len(self._steps) else None
            return
        for step in self._steps[self._counted : known]:
            passed = (self._outcomes[each].status == "passed" for each in step[1:])
            self._counts[:, step.task] += sequential.tally(*passed)
        self._counted = known
        chances, lower, upper = sequential.allocate(self._counts, self._rules.margin)
        [task] = self._random.choices(range(len(self._tasks)), chances.tolist())
        ids = list(self._add_step(task, float(lower[task]), float(upper[task])))
        # Neither arm always goes first, and finds the provider's cache cold.
        self._waiting += ids if len(self._steps) % 2 else reversed(ids)
        self.planned.update(ids)

    def _add_step(self, task: int, lower: float, upper: float) -> tuple[str, str]:
        ids = self._unused[task].popleft()
        draw = Draw(run=self._seed, step=len(self._steps), lower_stake=lower, upper_stake=upper)
        self._draws |= dict.fromkeys(ids, draw)
        self._steps.append(_Step(task, *ids))
        return ids

    def _reason_to_stop(self, steps: Sequence[_Step]) -> str | None:
        sides: list[tuple[list[Outcome], list[Outcome]]] = [([], []) for _ in self._tasks]
        for step in steps:
            sides[step.task][0].append(self._outcomes[step.reference])
            sides[step.task][1].append(self._outcomes[step.candidate])
        pairs = [Pair.of(task, *runs) for task, runs in zip(self._tasks, sides, strict=True)]
        errors = max(
            sum(count(runs, "error") for runs in side) for side in zip(*sides, strict=True)
        )
        if errors >= _ERRORS_TO_GIVE_UP and errors > 2 * self._rules.max_error_rate * len(steps):
            return f"{errors} of {counted(len(steps), 'trial')} of one arm could not be judged"
        samples = live_samples(pairs, self._rules, is_sequential=True)
        if not samples:
            return None
        change = samples.pop(None).change
        if self._is_about_gain:
            return "the effect is known" if is_settled(change, needs_gain=True) else None
        if any(run.must_pass and run.status != "passed" for _, runs in sides for run in runs):
            return "a must-pass task did not pass"
        suites = Counter(verdict_of(sample, is_one_suite=True) for sample in samples.values())
        if "REGRESSED" in (change.verdict, *suites):
            return "the verdict is settled"
        if not is_settled(change, needs_gain=change.bar == 0) or suites["INCONCLUSIVE"]:
            return None
        is_open = change.verdict == "INCONCLUSIVE"
        return "the arms differ too little to show a gain" if is_open else "the verdict is settled"


def is_settled(change: Change, *, needs_gain: bool) -> bool:
    """Whether more trials are unlikely to change the answer, even from no worse to better."""
    if change.lower > 0 or change.upper < 0:
        return True
    reach = change.upper if needs_gain else change.difference / sequential.LEAD
    return change.lower > -change.margin and reach < change.margin
