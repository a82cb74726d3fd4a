import json

import pytest

REFERENCE = {"passed": 18, "total": 20, "passRate": 0.9, "avgInitialInputTokens": 5000}
CANDIDATE = {**REFERENCE, "avgInitialInputTokens": 4000, "avgRepeatedStableRatio": 0.1}


@pytest.fixture
def ablation(cli, tmp_path):
    def run(*flags, **changes):
        (tmp_path / "r.json").write_text(json.dumps({"summary": {"modes": {"ues": REFERENCE}}}))
        (tmp_path / "c.json").write_text(json.dumps({"modes": {"ues": CANDIDATE | changes}}))
        return cli("r.json", "c.json", *flags, script="ues-ablation")

    return run


def test_the_report_has_the_originals_shape_and_the_log_gets_the_table(ablation):
    run = ablation("--require-gate", "--max-repeated-stable-ratio", 0.2)
    report = run.json
    assert (run.code, report["gateEligible"], report["paired"]) == (0, True, False)
    assert (report["schemaVersion"], report["kind"]) == (1, "ues-eval-ablation")
    assert report["ratios"] == {"initialInput": 0.8, "totalTokens": None, "duration": None}
    assert report["delta"]["avgInitialInputTokens"] == -1000
    assert report["thresholds"]["maxTotalTokenRatio"] == 1.05
    assert report["checks"]["totalTokensBounded"] is None
    assert report["checks"]["repeatedStableTarget"] is True
    assert "changed by +0.000, not paired" in run.err
    assert report["notes"] == ["The cases were not paired: only means were compared."]
    assert "initial input tokens 5,000 4,000" in " ".join(run.err.split())
    assert "metric reference candidate limit verdict why" in " ".join(run.err.split())


def test_a_blocked_gate_exits_1_only_when_it_is_required(ablation):
    worse = {"passed": 17, "passRate": 0.85}
    assert ablation(**worse).code == 0
    assert ablation("--require-gate", **worse).code == 1
    assert ablation("--require-gate", "--pass-rate-tolerance", 0.05, **worse).code == 0


@pytest.mark.parametrize(
    "changes", [{"passRate": None}, {"passRate": float("nan")}, {"passed": 0, "total": 0}]
)
def test_an_undefined_rate_is_never_green(ablation, changes):
    run = ablation("--require-gate", "--pass-rate-tolerance", 1, **changes)
    assert (run.code, run.json["candidate"]["passRate"]) == (1, None)
    assert "nothing was measured" in run.err


def test_a_zero_that_covers_no_run_is_not_a_measurement(ablation):
    run = ablation(avgInitialInputTokens=0, telemetryCoverage={"initialInputTokens": 0})
    assert (run.json["gateEligible"], run.json["telemetrySufficient"]) == (False, False)


def test_a_limit_that_is_no_number_is_a_usage_error(ablation):
    run = ablation("--max-token-ratio", "nan")
    assert (run.code, run.err.count("\n")) == (2, 1)


def test_means_against_a_full_summary_must_be_allowed(gate, make_summary, make_runs, tmp_path):
    means = tmp_path / "means.json"
    means.write_text(json.dumps({"modes": {"ues": REFERENCE}}))
    full = make_summary("full.json", make_runs("a", initialInputTokens=1))
    assert not gate(means, full).passes
    assert gate(means, full, allow_means_only=True).passes
    assert "only one summary has its cases" in gate(full, means).reasons[0]
    assert gate(full, means, allow_means_only=True).pairs is None


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"passRate": 0.91}, "has a pass rate of 0.91 for 18 passed of 20"),
        ({"passRate": None}, "pass rate: nothing was measured"),
        ({"avgInitialInputTokens": 0}, "the reference is 0"),
        ({"avgInitialInputTokens": float("inf")}, "the reference did not measure it"),
        ({"telemetryCoverage": {"initialInputTokens": 0}}, "the reference did not measure it"),
    ],
)
def test_a_reference_that_cannot_be_believed_blocks(gate, tmp_path, changes, reason):
    for name, means in (("r.json", REFERENCE | changes), ("c.json", CANDIDATE)):
        (tmp_path / name).write_text(json.dumps({"modes": {"ues": means}}))
    assert reason in " ".join(gate(tmp_path / "r.json", tmp_path / "c.json").reasons)


def test_a_candidate_that_spent_nothing_lost_its_telemetry(ablation):
    run = ablation("--require-gate", avgInitialInputTokens=0)
    assert run.code == 1
    assert "the candidate is 0" in run.err
