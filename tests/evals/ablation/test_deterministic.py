import json

import pytest

from ues.errors import InputError
from ues.evals.ablation.output import GateResult

HEAVY = {"initialInputTokens": 1000, "totalTokens": 10_000}
LIGHT = {"initialInputTokens": 900, "totalTokens": 10_500, "cacheableRatio": 0.7}


@pytest.fixture
def reference(make_summary, make_runs):
    return make_summary("v10.json", make_runs("a", **HEAVY), make_runs("b"), make_runs("c", "F"))


@pytest.fixture
def candidate(make_summary, make_runs):
    """One that passes at the very limits, unless a task is replaced, added or None."""

    def make(origin=None, **changes):
        tasks = {"a": make_runs("a", **LIGHT), "b": make_runs("b"), "c": make_runs("c", "F")}
        return make_summary("v11.json", *filter(None, (tasks | changes).values()), **origin or {})

    return make


def edit(file, change):
    data = json.loads(file.read_text())
    change(data)
    file.write_text(json.dumps(data))
    return file


def test_passes_at_the_limits_and_blocks_when_swapped(gate, reference, candidate):
    assert gate(reference, candidate(), min_cacheable_ratio=0.7).verdict == "PASS"
    assert gate(candidate(), reference).verdict == "BLOCKED"


def test_a_fix_does_not_pay_for_a_new_failure(gate, reference, candidate, make_runs):
    traded = candidate(b=make_runs("b", "F"), c=make_runs("c"))
    result = gate(reference, traded, pass_rate_tolerance=0.5)
    assert result.verdict == "REGRESSED"
    assert (result.newly_broken, result.newly_fixed) == (["s/cases.json::b"], ["s/cases.json::c"])


@pytest.mark.parametrize(
    ("task", "trials", "metrics", "reason"),
    [
        ("new", "F", {}, "1 new failure"),
        ("c", "E", {}, "1 error"),
        ("b", "E", {}, "1 error"),
        ("b", "PPF", {}, "1 new failure"),
        ("a", "P", {**LIGHT, "initialInputTokens": 901}, "initial input tokens: 0.901"),
        ("a", "P", {**LIGHT, "totalTokens": 10_501}, "total tokens: 1.050"),
        ("a", "P", {"initialInputTokens": 1}, "total tokens: the candidate did not measure"),
        ("a", "P", {"totalTokens": 1}, "initial input tokens: the candidate did not measure"),
        ("a", "P", {**LIGHT, "durationMs": 5}, "duration, ms: the reference did not measure"),
        ("a", "P", {**LIGHT, "totalTokens": -1}, "impossible figure"),
        ("a", "P", {**LIGHT, "totalTokens": 1e308}, "impossible figure"),
        ("a", "P", {**LIGHT, "cacheableRatio": 1.5}, "impossible figure"),
    ],
)
def test_one_bad_case_blocks(gate, reference, candidate, make_runs, task, trials, metrics, reason):
    result = gate(reference, candidate(**{task: make_runs(task, trials, **metrics)}))
    assert not result.passes
    assert reason in " ".join(result.reasons)


def test_added_cheap_cases_do_not_lower_a_mean(gate, reference, candidate, make_runs):
    cheap = make_runs("cheap", initialInputTokens=1, totalTokens=1)
    assert not gate(reference, candidate(a=make_runs("a", **HEAVY), cheap=cheap)).passes


def test_a_mean_over_some_of_the_cases_is_not_enough(gate, make_summary, make_runs):
    reference = make_summary("r.json", make_runs("a", **HEAVY), make_runs("b", **HEAVY))
    partial = make_summary("c.json", make_runs("a", **LIGHT), make_runs("b", initialInputTokens=1))
    assert gate(reference, partial, min_cacheable_ratio=0.1).reasons == [
        "total tokens: the candidate did not measure it in s/cases.json::b",
        "cacheable ratio: the candidate did not measure it in s/cases.json::b",
    ]


def test_a_zero_is_a_lost_figure_and_no_saving(gate, make_summary, make_runs):
    def side(name, *totals):
        runs = (
            make_runs(f"t{n}", initialInputTokens=9, totalTokens=t) for n, t in enumerate(totals)
        )
        return make_summary(name, *runs)

    def reasons(before, after):
        return gate(
            side("r.json", *before), side("c.json", *after), min_initial_reduction=0
        ).reasons

    lost = "total tokens: the candidate did not measure it in s/cases.json::t10"
    assert reasons([5] * 11, [5] * 10 + [0]) == [lost]
    assert reasons([5], [None]) == ["total tokens: the candidate did not measure it"]
    assert reasons([0], [5]) == ["total tokens: the reference did not measure it"]
    assert reasons([0], [0]) == ["total tokens: measured on neither side"]
    assert reasons([5, None], [5, None]) == []


@pytest.mark.parametrize(
    ("metrics", "rules", "verdict", "why"),
    [
        ({"durationMs": 1100}, {}, "PASS", "1.100 x reference"),
        ({"durationMs": 1101}, {}, "FAIL", "1.101 x reference"),
        ({"cacheableRatio": 1}, {"min_cacheable_ratio": 0.75}, "PASS", "0.250 to spare"),
        ({"repeatedStableRatio": 0}, {"max_repeated_stable_ratio": 0}, "PASS", "0.000 to spare"),
        ({"repeatedStableRatio": 1}, {"max_repeated_stable_ratio": 0.2}, "FAIL", "misses by 0.800"),
    ],
)
def test_a_limit_says_how_near_it_was(gate, make_summary, make_runs, metrics, rules, verdict, why):
    reference = make_summary("r.json", make_runs("a", "PP", durationMs=1000))
    checks = gate(reference, make_summary("c.json", make_runs("a", **metrics)), **rules).checks
    assert (verdict, why) in [(check.verdict, check.why) for check in checks]


def test_cases_that_spend_no_tokens_can_be_gated_on_their_pass_rate(cli, make_summary, make_runs):
    for name, trials in (("r.json", "P"), ("c.json", "P"), ("worse.json", "F")):
        make_summary(name, make_runs("a"), make_runs("b", trials))

    def run(*words):
        return cli("r.json", *words, "--require-gate", script="ues-ablation")

    blocked, passed = run("c.json"), run("c.json", "--pass-rate-only")
    assert (blocked.code, passed.code, passed.json["notes"]) == (1, 0, [])
    assert "--pass-rate-only gates without them" in blocked.err
    worse = run("worse.json", "--pass-rate-only")
    assert (worse.code, worse.json["table"][0]["candidate"]) == (1, 0.5)
    assert "Newly broken: s/cases.json::b" in worse.err
    assert run("c.json", "--pass-rate-only", "--min-initial-reduction", 0.1).code == 2


def test_a_file_is_no_reference_for_itself(gate, reference):
    again = reference.parent / ".." / reference.parent.name / reference.name
    assert gate(reference, again, pass_rate_only=True).reasons == [
        "the reference and the candidate are the same file"
    ]


def test_what_cannot_be_compared_is_blocked_and_not_regressed(
    gate, reference, candidate, make_runs
):
    result = gate(reference, candidate({"model": "m"}, b=make_runs("b", "F")))
    assert result.verdict == "BLOCKED"
    assert result.reasons[0].startswith("no model judged the reference and m the candidate")


def test_only_a_failure_that_went_away_is_newly_fixed(gate, make_summary, make_runs):
    def side(name, statuses):
        return make_summary(name, *(make_runs(str(n), each) for n, each in enumerate(statuses)))

    assert gate(side("r.json", "FFEP"), side("c.json", "PFPPP")).newly_fixed == ["s/cases.json::0"]


def test_notes_say_what_the_figures_rest_on(gate, reference, candidate, make_runs):
    assert gate(reference, candidate(new=make_runs("new"))).notes == []
    scripted = make_runs("b", source="synthetic", fields={"tokenBasis": "estimated"})
    synthetic, estimated = gate(reference, candidate(b=scripted)).notes
    assert synthetic.startswith("SYNTHETIC")
    assert "estimated" in estimated


def test_the_json_gives_the_limits_that_applied(gate, reference, candidate):
    rules = {"pass_rate_tolerance": 0.2, "max_token_ratio": 2, "max_duration_ratio": 3}
    given = GateResult.of(
        gate(reference, candidate(), min_cacheable_ratio=0.8, **rules)
    ).model_dump()
    plain = GateResult.of(gate(reference, candidate(), min_cacheable_ratio=0.7)).model_dump()
    names = ("passRateTolerance", "maxTotalTokenRatio", "maxDurationRatio")
    assert [given["thresholds"][name] for name in names] == [0.2, 2, 3]
    assert [plain["thresholds"][name] for name in names] == [0, 1.05, 1.1]
    assert (given["optionalTargetsSatisfied"], plain["optionalTargetsSatisfied"]) == (False, True)


@pytest.mark.parametrize(
    "rules",
    [
        {"max_duration_ratio": 9},
        {"min_evidence_reuse_ratio": 0},
        {"max_repeated_stable_ratio": 1},
        {"min_cacheable_ratio": 0.71},
    ],
)
def test_a_limit_that_was_asked_for_needs_its_data(gate, reference, candidate, rules):
    assert not gate(reference, candidate(), **rules).passes


def test_dropped_and_changed_cases_block(gate, reference, candidate, make_runs):
    dropped = gate(reference, candidate(c=None), allow_filtered=True)
    assert dropped.reasons == ["the candidate dropped 1 case: s/cases.json::c"]
    changed = gate(reference, candidate(c=make_runs("c", fields={"digest": "easier"})))
    assert changed.reasons == ["the candidate changed 1 case: s/cases.json::c"]


def test_allowing_a_filter_excuses_only_what_was_deselected(gate, reference, candidate, make_runs):
    assert gate(reference, candidate({"filtered": True}, c=None), allow_filtered=True).passes
    other = candidate({"filtered": True}, a=None, b=None, c=None, d=make_runs("d"))
    assert "no case in common" in gate(reference, other, allow_filtered=True).reasons[0]
    deleted = candidate({"filtered": True, "suiteDigest": "other"}, c=None)
    assert not gate(reference, deleted, allow_filtered=True).passes


@pytest.mark.parametrize(
    ("origin", "allowance"),
    [
        ({"filtered": True}, "allow_filtered"),
        ({"model": "acme/m2"}, "allow_other_model"),
        ({"judges": ["semantic"]}, "allow_other_model"),
        ({"complete": False}, None),
        ({"updated": True}, None),
        ({"source": "live"}, None),
    ],
)
def test_provenance_blocks_unless_allowed(gate, reference, candidate, origin, allowance):
    allowances = dict.fromkeys(["allow_filtered", "allow_other_model", "allow_other_source"], True)
    others = {name: True for name in allowances if name != allowance}
    assert not gate(reference, candidate(origin), **others).passes
    assert gate(reference, candidate(origin), **allowances).passes is bool(allowance)


def test_an_empty_run_says_that_nothing_was_measured(gate, make_summary):
    result = gate(make_summary("r.json"), make_summary("c.json"))
    assert not result.passes
    assert "nothing was measured" in result.reasons[0]
    assert "pass rate: nothing was measured" in result.reasons


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda data: data["modes"]["ues"].update(avgTokens=1), "its cases give"),
        (lambda data: data["modes"]["ues"].update(avgTokens=None), "its cases give"),
        (lambda data: data["modes"]["ues"].update(avgCost=1), "its cases give"),
        (lambda data: data["modes"]["ues"].update(avgCacheableRatio=0.701), "its cases give"),
        (lambda data: data["cases"][0]["metrics"].update(totalTokens=float("nan")), "impossible"),
        (lambda data: data["modes"]["ues"].update(avgCost=float("nan")), "impossible figure"),
        (lambda data: data["cases"].append(data["cases"][1]), "2 times"),
        (lambda data: data["cases"][2].update(status="passed"), "its cases give"),
    ],
)
def test_a_summary_that_contradicts_itself_blocks(gate, reference, candidate, change, reason):
    result = gate(reference, edit(candidate(), change))
    assert reason in result.reasons[0]
    assert json.dumps(GateResult.of(result).model_dump(), allow_nan=False)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data.update(formatVersion=0), "formatVersion: should be 1"),
        (lambda data: [data.pop(key) for key in ("kind", "cases")], "'cases' is missing"),
        (
            lambda data: [data.pop(key) for key in ("formatVersion", "provenance", "cases")],
            "missing",
        ),
        (lambda data: data["cases"][0].update(mustPass="no"), "mustPass"),
        (lambda data: data.pop("cases"), "'cases' is missing"),
        (lambda data: data.pop("modes"), "is not a summary"),
        (lambda data: data["cases"][0].update(status="skipped"), r"cases\[0\].status"),
        (lambda data: data["modes"]["ues"].update(passRate=True), "modes.ues.passRate"),
    ],
)
def test_a_file_that_is_no_summary_is_refused(gate, reference, candidate, change, cause):
    with pytest.raises(InputError, match=cause):
        gate(reference, edit(candidate(), change))


@pytest.mark.parametrize("trials", ["EP", "PE"])
def test_a_side_on_which_no_case_was_judged_has_no_rate(gate, make_summary, make_runs, trials):
    sides = [make_summary(f"{each}.json", make_runs("a", each)) for each in trials]
    result = gate(*sides)
    assert [result.reference.pass_rate, result.candidate.pass_rate][trials.index("E")] is None
    assert "nothing was measured" in result.blockers[0]


def test_checking_a_summary_stops_at_its_first_bad_case(gate, reference, candidate):
    with pytest.raises(InputError) as raised:
        gate(reference, edit(candidate(), lambda data: data.update(cases=[1] * 1000)))
    assert raised.value.__cause__.error_count() == 1
