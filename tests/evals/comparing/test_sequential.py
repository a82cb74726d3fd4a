import math
import random
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from ues import Outcome, Summary
from ues.evals import sequential
from ues.evals.ablation.bounds import LiveSample
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.ablation.pairs import Pair
from ues.evals.comparing.sampler import Sampler
from ues.evals.merging import merge
from ues.evals.outcome import DRAW_KEY, grouped


def run(before, after, *, seed=0, workers=1, other="reference", most=100, name="t"):
    """Drive a sampler with tasks of these pass rates. Workers finish in a random order."""
    rates, modes = {other: before, "ues": after}, (other, "ues")
    cases = {
        f"{name}{task}[{mode}-{number}]": (task, mode, number)
        for number in range(most)
        for task in range(len(before))
        for mode in modes
    }
    planned = (
        SimpleNamespace(id=key, task=f"{name}{task}", case=SimpleNamespace(mode=mode))
        for key, (task, mode, _) in cases.items()
    )
    sampler = Sampler(planned, other, seed=f"{name}{seed}", margin=0.1, max_runs=most)
    running, outcomes, timing = [], [], random.Random(workers)
    while True:
        while len(running) < workers and (key := sampler.next_case()):
            running.append(key)
        if not running:
            assert sampler.ending
            return sampler, outcomes
        key = running.pop(timing.randrange(len(running)))
        task, mode, number = cases[key]
        status = (
            "passed" if random.Random(f"{seed}{key}").random() < rates[mode][task] else "failed"
        )
        outcome = Outcome(status, "", {"trial": number}, source="live", id=key, mode=mode)
        outcomes.append(sampler.record(replace(outcome, task=f"{name}{task}")))


def change_of(outcomes):
    sides = (grouped(runs, "mode") for runs in grouped(outcomes, "task").values())
    pairs = [Pair.of("t", side.get("reference") or side["baseline"], side["ues"]) for side in sides]
    return LiveSample(pairs, 0.1, is_sequential=True).change


@pytest.mark.parametrize("seed", range(5))
def test_no_draw_is_expected_to_grow_the_wealth_whichever_tasks_hold_the_damage(seed):
    rng = np.random.default_rng(seed)
    history = (rng.random((6, 12)) < rng.beta(0.3, 0.3, 12) for _ in range(2))
    chances, lower, upper = sequential.allocate(sequential.tally(*history).sum(1), 0.1)
    assert chances.sum() == pytest.approx(1)
    assert 0 < min(*lower, *upper) <= max(*lower, *upper) < 1
    damage = rng.uniform(-0.9, 0.5, 12)
    for stakes in (lower, upper):
        gains = np.exp(sequential.log_gain(stakes, damage, damage.mean()))
        assert chances @ gains == pytest.approx(1)
    assert sequential.log_gain(sequential.FIRST_STAKE, damage, damage.mean()).sum() <= 0


def test_a_worked_example():
    # 40 ties at a stake of 0.8 refute m when (1 - 0.8 m / (1 + m))^40 is 20.
    ratio = (1 - 20 ** (1 / 40)) / 0.8
    bets = sequential.Bets([0.8] * 40, [0] * 40, {})
    assert bets.bound() == pytest.approx(ratio / (1 - ratio), abs=1e-6)
    assert bets.log_wealth(-0.1) == pytest.approx(40 * math.log(1 + 0.8 / 9))


@pytest.mark.parametrize(
    ("before", "after", "answer", "most_trials"),
    [(1, 1, "no worse", 90), (1, 0, "worse", 20), (0, 1, "better", 20), (0, 0, "undecided", 100)],
)
def test_it_stops_once_it_knows_or_never_could(before, after, answer, most_trials):
    _, outcomes = run([before] * 5, [after] * 5)
    assert change_of(outcomes).answer == answer
    assert len(outcomes) <= most_trials


def test_the_effect_of_skills_is_known_once_it_is_within_the_margin():
    sampler, outcomes = run([1] * 5, [1] * 5, other="baseline")
    change = change_of(outcomes)
    assert (sampler.ending, change.lower > -0.1, change.upper < 0.1) == (
        "the effect is known",
        1,
        1,
    )


def test_flaky_tasks_get_more_trials_and_easy_ones_still_get_some():
    rates = [1] * 6 + [0.5] * 2
    trials = grouped(
        (each for seed in range(6) for each in run(rates, rates, seed=seed)[1]), "task"
    )
    easy, flaky = ([len(trials[f"t{n}"]) for n in tasks] for tasks in (range(6), (6, 7)))
    assert 6 * 4 < min(easy) <= max(easy) < min(flaky)


def test_draws_are_the_same_under_any_number_of_workers():
    rates = [1, 1, 0.9, 0.5, 0]
    one, many = (
        {each.id: each.evidence for each in run(rates, rates, seed=3, workers=workers)[1]}
        for workers in (1, 32)
    )
    assert one.items() <= many.items()


def test_the_simulation_follows_the_sampler(monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath / "benchmarks")
    from sequential_simulation import NO_WORSE, WORSE, auto

    for after, answer in ((1, NO_WORSE), (0, WORSE)):
        rates = np.ones((1, 1)), np.full((1, 1), after)
        answers, trials = auto(np.random.default_rng(0), *rates)
        assert (answers[0], trials[0]) == (answer, len(run([1], [after])[1]))


def test_runs_of_other_tasks_do_not_add_up_to_a_pass():
    """The easy suite's many draws must not outweigh the one round of a suite that may be broken."""
    _, easy = run([1] * 2, [1] * 2)
    _, hard = run([0.5] * 2, [0.5] * 2, most=1, name="other")
    assert change_of(easy).verdict == "PASS"
    assert change_of(easy + hard).lower < -0.5


@pytest.mark.parametrize("mode", ["ues", "reference"])
def test_an_error_in_either_arm_counts_against_both_bounds(mode):
    _, outcomes = run([1] * 3, [1] * 3)
    lost = [e.id for e in outcomes if e.mode == mode][-6:]
    change = change_of([replace(e, status="error") if e.id in lost else e for e in outcomes])
    assert change.verdict == ("INCONCLUSIVE" if mode == "ues" else "PASS")
    assert change.lower <= change_of(outcomes).lower


def test_a_stake_that_no_run_writes_wins_nothing():
    _, outcomes = run([1] * 3, [1] * 3, most=2)
    for each in outcomes:
        each.evidence[DRAW_KEY] = each.evidence[DRAW_KEY] | {"lowerStake": 1e9}
    assert change_of(outcomes).verdict == "INCONCLUSIVE"


@pytest.fixture
def side(make_summary, make_runs):
    def make(name, trials, tasks=5, **origin):
        """Metrics that differ tell the trials of two files apart."""
        made = (make_runs(str(n), trials, source="live", toolCalls=len(name)) for n in range(tasks))
        made = [[r | {"evidence": {"trial": n}} for n, r in enumerate(runs)] for runs in made]
        return make_summary(f"{name}.json", *made, **origin)

    return make


def gate(*sides):
    loaded = (each if isinstance(each, Summary) else Summary.load(each) for each in sides)
    return ablate(*loaded, Rules(pass_rate_only=True, allow_filtered=True))


def test_a_sequential_run_is_never_judged_by_the_narrower_fixed_bounds(side):
    reference = side("r", "P" * 7)
    assert gate(reference, side("c", "P" * 7)).verdict == "PASS"
    assert gate(reference, side("c", "P" * 7, design="sequential")).verdict == "INCONCLUSIVE"
    topped_up = merge([side("c", "P" * 4), side("more", "P" * 3)])
    assert gate(reference, topped_up).live[0].design == "sequential"


@pytest.mark.parametrize(
    ("before", "after", "where"),
    [(2, 30, "the reference"), (30, 2, "the candidate"), (2, 2, "each side")],
)
def test_advice_names_the_side_that_lacks_runs_and_settles_the_gate(side, before, after, where):
    files = side("r", "P" * before), side("c", "P" * after)
    stuck = gate(*files)
    assert f"more runs of each task on {where} would settle it" in stuck.reasons[0]
    more = stuck.live[0].more_reference_runs, stuck.live[0].more_candidate_runs
    for file, runs in zip(files, more, strict=True):
        if runs:
            merge([file, side(f"more-{file.stem}", "P" * runs)]).write(file)
    assert gate(*files).verdict == "PASS"


def test_the_gate_can_judge_scores(make_summary, make_runs):
    def scored(name, score):
        tasks = (make_runs(str(n), "PPPPP", source="live", score=score) for n in range(10))
        return Summary.load(make_summary(name, *tasks))

    def verdict(score, measure):
        rules = Rules(pass_rate_only=True, measure=measure)
        return ablate(scored("r.json", 0.9), scored("c.json", score), rules).verdict

    assert (verdict(0.7, "pass-rate"), verdict(0.7, "score")) == ("PASS", "REGRESSED")
    assert verdict(0.89, "score") == "PASS"
