"""Metrics and case formats that an installed plugin adds, from the case file to the report."""

import json
import os
from dataclasses import replace

import pytest

from ues import Summary, UesError
from ues.evals.ablation.check import Rules
from ues.evals.ablation.gate import ablate
from ues.evals.merging import merge

PLUGIN = """
from dataclasses import dataclass

from ues import Case, CaseFormat, Metric, Outcome, hookimpl


@dataclass(frozen=True, kw_only=True)
class Line(Case):
    kind = "line"
    text: str

    def run(self):
        reported = {"unknown": 1} if self.text == "unregistered" else {}
        return Outcome("passed", evidence={"text": self.text}, metrics=reported)

    def definition(self):
        return self.id


def read(file):
    for number, text in enumerate(file.path.read_text().splitlines()):
        yield Line(id=str(number), file=file.path, text=text)


def width(outcome):
    text = outcome.evidence["text"]
    if text == "crash":
        raise KeyError(text)
    return {"nan": float("nan"), "none": None, "text": "3"}.get(text, len(text))


@hookimpl
def ues_case_formats():
    return {"lines": CaseFormat(suffixes=(".lines",), matches=lambda file: True, read=read)}


@hookimpl
def ues_metrics():
    return {"width": Metric("line width", measure=width, kinds=("line",))}
"""


@pytest.fixture
def run(pytester, monkeypatch):
    """Runs a folder that has these lines, with a plugin that pluggy finds by its entry point."""
    site = pytester.mkdir("site")
    (info := site / "lines-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lines\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[ues]\nlines = lines_plugin\n")
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=os.pathsep)
    pytester.mkdir("cases")

    def run(*lines, plugin=PLUGIN, options=("--ues-suite=cases", "--ues-summary=s.json")):
        (site / "lines_plugin.py").write_text(plugin)
        (pytester.path / "cases/a.lines").write_text("\n".join(lines))
        return pytester.runpytest_subprocess("-p", "no:playwright", "--strict-markers", *options)

    return run


def test_a_plugins_cases_and_metric_reach_the_summary_and_the_report(run, pytester):
    options = ["--ues-suite=cases", "--ues-summary=s.json", "--ues-report=r.md", "-m", "ues_line"]
    run("ab", "abcd", "none", options=options).assert_outcomes(passed=3)
    figures = json.loads((pytester.path / "s.json").read_text())["modes"]["ues"]
    assert (figures["avgWidth"], figures["telemetryCoverage"]["width"]) == (3, 2 / 3)
    assert figures["runs"] == 0
    assert "| line width | 3 |" in (pytester.path / "r.md").read_text()
    # This process does not have the plugin.
    summary = Summary.load("s.json")
    assert (summary.mean("width"), list(summary.defects())) == (3, [])


def test_a_metric_that_cannot_be_trusted_makes_its_case_an_error(run):
    run("crash", "nan", "text", "unregistered", "fine").assert_outcomes(passed=1, errors=4)
    outcomes = Summary.load("s.json").outcomes
    causes = ["KeyError", "not nan", "not '3'", "no plugin registers the metric 'unknown'"]
    for outcome, cause in zip(outcomes, causes, strict=False):
        assert cause in outcome.message
        assert outcome.evidence["text"]


@pytest.mark.parametrize(
    ("plugin", "cause"),
    [
        ("import missing_library", "*plugin cannot be loaded*missing_library*"),
        (PLUGIN.replace('"width":', '"cost":'), "*two UES plugins register 'cost'*"),
        (PLUGIN.replace('"width":', '"tokens":'), "*both use the key 'avgTokens'*"),
    ],
    ids=["broken", "same name", "same key"],
)
def test_a_plugin_that_does_not_fit_stops_the_run(run, plugin, cause):
    result = run("ab", plugin=plugin)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines([cause])


def test_a_run_without_a_suite_loads_no_plugin(run, pytester):
    pytester.makepyfile("def test_own(): pass")
    run(plugin="import missing_library", options=()).assert_outcomes(passed=1)


def test_a_gate_and_a_merge_notice_that_a_metrics_code_has_changed(run, pytester):
    def summary(name, line, plugin):
        run(line, plugin=plugin, options=["--ues-suite=cases", f"--ues-summary={name}"])
        return Summary.load(name)

    before = summary("before.json", "abcd", PLUGIN)
    rules = Rules(pass_rate_only=True, max_ratios={"width": 1})
    assert ablate(before, summary("same.json", "abc", PLUGIN), rules).passes
    after = summary("after.json", "abcdefgh", PLUGIN.replace("len(text)", "len(text) // 2"))
    [reason] = ablate(before, after, rules).reasons
    assert reason.startswith("the plugin lines changed from 1 (")
    assert ablate(before, after, replace(rules, allow_other_plugins=True)).passes
    with pytest.raises(UesError, match="the plugin lines is"):
        merge([before.file, after.file])
