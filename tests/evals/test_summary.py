import json
import sys
from importlib.util import find_spec

import pytest

from ues import Summary, UesError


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


def test_a_loaded_summary_is_typed_and_writes_the_same_content(make_summary, make_runs, tmp_path):
    file = make_summary("s.json", make_runs("a", "PF", source="live", totalTokens=6))
    summary = Summary.load(str(file))
    assert [(each.status, each.is_trial) for each in summary.outcomes] == [
        ("passed", True),
        ("failed", True),
    ]
    assert (summary.provenance.source, summary.mean("totalTokens")) == ("live", 6)
    summary.write(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text()) == json.loads(file.read_text())


@pytest.mark.parametrize(
    ("damage", "place"),
    [
        (lambda data: data["cases"][0].pop("mustPass"), "'mustPass' is missing"),
        (lambda data: data["cases"][0].update(accepted="yes"), r"cases\[0\].accepted"),
        (lambda data: data["cases"][0].update(status="ok"), r"cases\[0\].status"),
        (lambda data: data["cases"][0].update(metrics={"cost": "1"}), "metrics.cost"),
        (lambda data: data["provenance"].update(complete=1), "provenance.complete"),
        (lambda data: data.update(provenance=None), "'provenance' is missing"),
    ],
)
def test_nothing_stored_is_guessed_or_coerced(make_summary, make_runs, damage, place):
    file = make_summary("s.json", make_runs("a"))
    damage(data := json.loads(file.read_text()))
    file.write_text(json.dumps(data))
    with pytest.raises(UesError, match=place):
        Summary.load(file)


def test_the_table_has_a_row_for_each_outcome(make_summary, make_runs, require):
    require(find_spec("pandas"), "the pandas extra is not installed")
    file = make_summary("s.json", make_runs("a", "PF", totalTokens=6, words=2), make_runs("b"))
    frame = Summary.load(file).to_frame()
    assert list(frame["status"]) == ["passed", "failed", "passed"]
    assert list(frame["totalTokens"].isna()) == [False, False, True]
    assert frame["words"].sum() == 4


def test_the_table_names_its_extra(make_summary, make_runs, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(UesError, match="'pandas' extra"):
        Summary.load(make_summary("s.json", make_runs("a"))).to_frame()
