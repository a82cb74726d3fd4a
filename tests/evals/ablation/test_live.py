import random
from collections import Counter

import pytest

from ues.evals.statistics import Change, Tally, runs_to_settle


@pytest.fixture
def live(gate, make_summary, make_runs):
    """Gate groups of tasks, each `(how many, reference trials, candidate trials, options)`."""

    def run(*groups, **rules):
        sides = []
        for side, tokens in ((0, 1000), (1, 500)):
            tasks = [
                make_runs(
                    f"{g}-{n}", trials[side], source="live", initialInputTokens=tokens, **more
                )
                for g, (size, *trials, more) in enumerate(groups)
                for n in range(size)
            ]
            sides.append(make_summary(f"{side}.json", *tasks))
        return gate(*sides, **rules)

    return run


def test_the_bounds_of_a_worked_example():
    # 20 tasks at 5/5 then 4/5: each adds (.9 x .1 x 10/9) x (1/5 + 1/5) / 20², and 4/100² on top.
    change = Change.of({Tally(5, 5, 4, 5): 20}, 0.1)
    reach = 1.68 * (0.002 + 0.0004) ** 0.5
    assert (change.lower, change.upper) == pytest.approx((-0.2 - reach, -0.2 + reach))


def test_noise_passes_and_a_real_fall_regresses(live):
    noise = live((18, "PPPPP", "PPPPP", {}), (1, "PPPPP", "PPPPF", {}), (1, "PPPPF", "PPPPF", {}))
    assert noise.verdict == "PASS"
    fall = live((14, "PPPPP", "PPPPP", {}), (6, "PPPPP", "PFFFF", {}))
    assert (fall.verdict, len(fall.newly_broken)) == ("REGRESSED", 6)


def test_too_few_runs_are_inconclusive_and_the_advice_settles_it(live):
    few = live((5, "P", "P", {}))
    assert (few.verdict, few.passes) == ("INCONCLUSIVE", False)
    more = few.live[0].more_runs
    assert live((5, "P" * more, "P" * more, {})).verdict == "INCONCLUSIVE"
    assert live((5, "P" * (more + 1), "P" * (more + 1), {})).verdict == "PASS"


def test_a_reference_with_nothing_to_lose_must_be_beaten(live):
    assert live((50, "FFFFF", "FFFFF", {})).verdict == "INCONCLUSIVE"
    assert live((50, "FFFFF", "PPFFF", {})).verdict == "PASS"
    assert runs_to_settle({Tally(0, 5, 0, 5): 50}, 0.1) is None


def test_a_suite_cannot_regress_behind_a_better_total(live):
    gains = (40, "PPFFF", "PPPPP", {"suite": "easy"})
    result = live(gains, (5, "PPPPP", "PFFFF", {"suite": "hard"}))
    assert [change.verdict for change in result.live] == ["PASS", "PASS", "REGRESSED"]
    assert result.verdict == "REGRESSED"
    assert live(gains, (2, "PP", "PF", {"suite": "hard"})).verdict == "INCONCLUSIVE"
    assert live(gains, (2, "PP", "PP", {"suite": "hard"})).verdict == "PASS"


def test_a_must_pass_task_blocks_on_its_own(live):
    result = live((40, "PPPPP", "PPPPP", {}), (1, "PPPPP", "PPPPE", {"fields": {"mustPass": True}}))
    assert result.reasons == ["must-pass tasks: did not always pass: s/cases.json::1-0"]


def test_errors_never_pass_and_prove_no_regression(live):
    result = live((40, "PPPPP", "PPPPE", {}), max_error_rate=0.5)
    assert result.verdict == "INCONCLUSIVE"
    flaky_reference = live((40, "PPPPE", "PPPPP", {}))
    assert flaky_reference.reasons == [
        "live errors: 40 of 200 and 0 of 200 runs could not be judged"
    ]
    assert not live((40, "EE", "PP", {}), max_error_rate=1).passes


def test_runs_without_the_skills_are_not_gated(gate, make_summary, make_runs):
    def side(name, tokens, without_skills):
        fields = {"mode": "baseline", "id": "s/cases.json::a[baseline]"}
        with_skills = make_runs("a", "P" * 40, source="live", initialInputTokens=tokens)
        return make_summary(name, with_skills, make_runs("a", without_skills, fields=fields))

    assert gate(side("r.json", 9, "P"), side("c.json", 1, "F")).passes


@pytest.mark.parametrize(("tasks", "runs", "rate"), [(20, (5, 5), 0.7), (100, (5, 1), 0.95)])
def test_few_candidates_that_are_worse_by_the_margin_pass(tasks, runs, rate):
    rng = random.Random(0)

    def side(runs, rate):
        return sum(rng.random() < rate for _ in range(runs)), runs

    def passes():
        drawn = (Tally(*side(runs[0], rate), *side(runs[1], rate - 0.1)) for _ in range(tasks))
        return Change.of(Counter(drawn), 0.1).verdict == "PASS"

    assert sum(passes() for _ in range(1500)) / 1500 <= 0.05
