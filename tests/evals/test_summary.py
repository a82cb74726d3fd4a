import json

import pytest


def test_the_figures_of_each_mode(make_summary, make_runs):
    without = make_runs("a[baseline]", "PFFF", fields={"mode": "baseline"})
    file = make_summary("s.json", make_runs("a", "PPPF", totalTokens=6), without)
    summary = json.loads(file.read_text())
    assert (summary["schemaVersion"], summary["formatVersion"]) == (1, 1)
    ues, baseline = summary["modes"]["ues"], summary["modes"]["baseline"]
    assert (summary["passRateDelta"], ues["avgTokens"], ues["tokenBasis"]) == (0.5, 6, "measured")
    assert (baseline["avgTokens"], baseline["telemetryCoverage"]["tokens"]) == (None, 0)


def test_measured_beside_estimated_tokens_are_called_mixed(make_summary, make_runs):
    estimated = make_runs("b", totalTokens=1, fields={"tokenBasis": "estimated"})
    file = make_summary("s.json", make_runs("a", totalTokens=1), estimated)
    assert json.loads(file.read_text())["modes"]["ues"]["tokenBasis"] == "mixed"


def test_a_case_has_one_line_for_its_outcome_and_one_for_its_task(make_summary, make_runs):
    lines = make_summary("s.json", make_runs("a"), make_runs("b", "F")).read_text().splitlines()
    task, outcome = (line for line in lines if "::b" in line)
    assert '"passRate": 0' in task
    assert json.loads(outcome)["status"] == "failed"


def test_a_figure_that_is_no_json_is_never_written(make_summary, make_runs):
    with pytest.raises(ValueError, match="not JSON compliant"):
        make_summary("s.json", make_runs("a", fields={"evidence": {"score": float("nan")}}))
