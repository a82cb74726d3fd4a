import random
from collections import Counter

import pytest

from ues.evals.ablation.output import GateResult
from ues.evals.statistics import Change, Tally


@pytest.fixture
def live(gate, make_summary, make_runs):
    """Gate groups of tasks, each `(how many, reference trials, candidate trials, options)`."""

    def run(*groups, **rules):
        sides = []
        for side, tokens in ((0, 1000), (1, 500)):
            tasks = [
                make_runs(
                    f"{g}-{n}",
                    trials[side],
                    **{"source": "live", "initialInputTokens": tokens, **more},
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


@pytest.mark.parametrize(
    ("tally", "variance"),
    [
        # Pooled, 5/6 pass: (1/6) x (1/4 + 1/2) / 10, and 4/20² for the side with fewer runs.
        (Tally(2, 2, 3, 4), 0.0125 + 0.01),
        # When that is the candidate, it also gets 0.1 x (2 x 5/6 - 1) x (1/2 - 1/4) / 10.
        (Tally(4, 4, 1, 2), 0.0125 + 0.01 + 1 / 600),
    ],
)
def test_the_bounds_for_unequal_runs(tally, variance):
    change = Change.of({tally: 10}, 0.1)
    assert change.upper - change.lower == pytest.approx(2 * 1.68 * variance**0.5)


def test_the_bounds_stay_among_possible_changes():
    change = Change.of({Tally(1, 1, 1, 1): 1}, 0.1)
    assert (change.lower, change.upper) == (-1, 1)


@pytest.mark.parametrize(
    ("reference", "lower", "upper", "verdict"),
    [
        (0.9, -0.099, 0, "PASS"),
        (0.9, -0.1, 0.1, "INCONCLUSIVE"),
        (0.9, -0.05, -0.001, "REGRESSED"),
        (0.3 - 0.1, -0.05, 0.1, "PASS"),
        (0.199, -0.05, 0.1, "INCONCLUSIVE"),
    ],
)
def test_the_verdict_at_its_edges(reference, lower, upper, verdict):
    assert Change(reference, reference, lower, upper, margin=0.1).verdict == verdict


def test_noise_passes_and_a_real_fall_regresses(live):
    noise = live((18, "PPPPP", "PPPPP", {}), (1, "PPPPP", "PPPPF", {}), (1, "PPPPF", "PPPPF", {}))
    assert noise.verdict == "PASS"
    fall = live((14, "PPPPP", "PPPPP", {}), (6, "PPPPP", "PFFFF", {}))
    assert (fall.verdict, len(fall.newly_broken)) == ("REGRESSED", 6)
    assert fall.reasons == [
        "live pass rate: -0.240 a task, between -0.315 and -0.165, over 20 tasks"
    ]
    report = GateResult.of(fall).model_dump()
    assert [change["change"] for change in report["live"]] == [pytest.approx(-0.24)]
    assert report["table"][0]["limit"] == "lower bound > -0.1"
    assert report["thresholds"]["passRateTolerance"] == 0.1


def test_a_task_is_named_when_most_of_its_runs_changed_sides(live):
    trials = [("PPF", "PF"), ("PF", "PPF"), ("PF", "FF"), ("PPF", "PPP"), ("PPP", "PPF")]
    result = live(*((1, before, after, {}) for before, after in trials))
    assert (result.newly_broken, result.newly_fixed) == (
        ["s/cases.json::0-0"],
        ["s/cases.json::1-0"],
    )


def test_a_deterministic_failure_blocks_beside_live_tasks_that_pass(live):
    result = live((40, "PPPPP", "PPPPP", {}), (1, "P", "F", {"source": "deterministic"}))
    assert result.reasons == ["pass rate: 1 new failure: s/cases.json::1-0"]
    assert GateResult.of(result).model_dump()["checks"]["passRatePreserved"] is False


def test_a_scripted_run_is_no_match_for_a_real_one(gate, make_summary, make_runs):
    sides = [
        make_summary(f"{s}.json", make_runs("a", "PP", source=s)) for s in ("live", "synthetic")
    ]
    result = gate(*sides, pass_rate_only=True)
    assert result.verdict == "BLOCKED"
    assert result.blockers[0].startswith("the reference is live and the candidate synthetic")
    assert gate(*sides, pass_rate_only=True, allow_other_source=True).verdict == "INCONCLUSIVE"


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize(("lost", "verdict"), [(1, "PASS"), (2, "MISSING")])
def test_a_tenth_of_live_runs_may_lose_a_figure(gate, make_summary, make_runs, side, lost, verdict):
    def summary(name, lost, heavy):
        tokens = [None] * lost + [heavy] * (1 - lost) + [100] * (10 - max(lost, 1))
        runs = (make_runs(str(n), source="live", totalTokens=each) for n, each in enumerate(tokens))
        return make_summary(name, *runs)

    sides = [summary(f"{each}.json", lost * (each == side), 9000) for each in (0, 1)]
    [total] = [check for check in gate(*sides).checks if check.metric == "total tokens"]
    assert total.verdict == verdict
    assert verdict == "MISSING" or total.reference == total.candidate == 100


def test_that_tenth_is_of_the_live_runs_that_are_compared(gate, make_summary, make_runs):
    def task(name, lost=0, source="live", runs=10):
        trials = make_runs(name, "P" * runs, source=source, totalTokens=5)
        return [run | {"metrics": {"totalTokens": None}} for run in trials[:lost]] + trials[lost:]

    def verdict(*tasks):
        reference = make_summary("r.json", task("a"), task("exact", 0, "deterministic", 1))
        checks = gate(reference, make_summary("c.json", *tasks)).checks
        return next(check.verdict for check in checks if check.metric == "total tokens")

    assert verdict(task("a", lost=1)) == "PASS"
    assert verdict(task("a", lost=2), task("added")) == "MISSING"
    assert verdict(task("a"), task("exact", 1, "deterministic", 1)) == "MISSING"


def test_a_live_task_with_no_reference_is_named_and_not_compared(live):
    steady, added = (40, "PPPPP", "PPPPP", {}), (1, "", "PF", {})
    result = live(steady, added)
    assert (result.verdict, result.notes) == (
        "PASS",
        ["The reference judged no run of s/cases.json::1-0: not compared."],
    )
    result = live((1, "P", "P", {"source": "deterministic"}), added, allow_other_source=True)
    assert result.reasons == ["live pass rate: the reference judged none of the live tasks"]


@pytest.mark.parametrize(("trials", "passes"), [("PPF", True), ("PF", False)])
def test_a_live_task_cannot_be_edited_out_of_the_gate(
    gate, make_summary, make_runs, trials, passes
):
    def side(name, last):
        steady = (make_runs(str(n), "PPPPP", source="live") for n in range(40))
        return make_summary(name, *steady, make_runs("hard", "FF", source="live"), last)

    reference = side("r.json", make_runs("t", "PP", source="live"))
    edited = side("c.json", make_runs("t", trials, source="live", fields={"digest": "edited"}))
    assert gate(reference, edited, pass_rate_only=True, allow_changed_cases=True).passes is passes


def test_too_few_runs_are_inconclusive_and_the_advice_settles_it(live):
    few = live((5, "P", "P", {}))
    assert (few.verdict, few.passes) == ("INCONCLUSIVE", False)
    more = few.live[0].more_runs_per_task
    assert f"about {more} more runs of each task on each side" in few.reasons[0]
    assert "would not settle" in live((5, "P", "P", {}), pass_rate_tolerance=0).reasons[0]
    assert live((5, "P" * (more + 1), "P" * (more + 1), {})).verdict == "PASS"


def test_a_reference_with_nothing_to_lose_must_be_beaten(live):
    level = live((50, "FFFFF", "FFFFF", {}))
    assert level.verdict == "INCONCLUSIVE"
    assert "only a gain would settle it" in level.reasons[0]
    assert live((50, "FFFFF", "PPFFF", {})).verdict == "PASS"
    assert level.live[0].more_runs_per_task is None


def test_a_suite_cannot_regress_behind_a_better_total(live):
    gains = (40, "PPFFF", "PPPPP", {"suite": "easy"})
    result = live(gains, (5, "PPPPP", "PFFFF", {"suite": "hard"}))
    assert [change.verdict for change in result.live] == ["PASS", "PASS", "REGRESSED"]
    assert result.verdict == "REGRESSED"
    assert (result.checks[2].metric, result.checks[2].limit) == (
        "live pass rate, hard",
        "no regression",
    )
    slight = (100, "PPPPP", "PPPPP", {"suite": "hard"}), (20, "PPPPP", "PPPFF", {"suite": "hard"})
    assert live(gains, *slight).verdict == "REGRESSED"
    assert live(gains, (1, "P" * 10, "P" * 9 + "F", {"suite": "hard"})).verdict == "INCONCLUSIVE"
    assert live(gains, (2, "PP", "PF", {"suite": "hard"})).verdict == "INCONCLUSIVE"
    assert live(gains, (2, "PP", "PP", {"suite": "hard"})).verdict == "PASS"


def test_many_trigger_cases_cannot_hide_that_the_tasks_broke(live):
    result = live((200, "PP", "PP", {"fields": {"kind": "prompt"}}), (1, "PP", "FF", {}))
    verdicts = {change.suite: change.verdict for change in result.live}
    assert verdicts == {None: "PASS", "s triggers": "PASS", "s": "INCONCLUSIVE"}


def test_a_must_pass_task_blocks_on_its_own(live):
    result = live((40, "PPPPP", "PPPPP", {}), (1, "PPPPP", "PPPPE", {"fields": {"mustPass": True}}))
    assert result.reasons == ["must-pass tasks: did not always pass: s/cases.json::1-0"]
    assert live((40, "PPPPP", "PPPPP", {"fields": {"mustPass": True}})).passes


@pytest.mark.parametrize(("errors", "verdict"), [(10, "PASS"), (11, "FAIL")])
def test_a_tenth_of_the_candidates_runs_may_be_errors(live, errors, verdict):
    checks = live((1, "PP", "E" * errors + "P" * (100 - errors), {})).checks
    assert [check.verdict for check in checks if check.metric == "live errors"] == [verdict]


def test_errors_never_pass_and_prove_no_regression(live):
    result = live((40, "PPPPP", "PPPPE", {}), max_error_rate=0.5)
    assert result.verdict == "INCONCLUSIVE"
    assert "more runs would not settle it" in result.reasons[0]
    assert live((40, "PP", "EE", {})).live[0].verdict == "INCONCLUSIVE"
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
