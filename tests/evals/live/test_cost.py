"""Estimated cost in summaries and caps, for an agent and a judge that report only tokens."""

import json
from dataclasses import replace

import pytest

from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.errors import UesError
from ues.evals.live.figures import live_digest, live_figures

MET = json.dumps({"verdicts": [{"number": 1, "met": True}]})
TOKENS = {"input": 900, "output": 100}
PRICES = "[prices]\nm = {input = 100, output = 100}\numpire = {input = 10, output = 10}\n"
STEPS = [{"write": "out.txt", "usage": TOKENS}, {"say": "Done.", "usage": TOKENS}]
SCRIPT = {"rules": [{"when": "out.txt", "steps": [{"say": MET, "usage": TOKENS}]}], "steps": STEPS}


@pytest.fixture
def run(lab, monkeypatch):
    lab.write("ues.toml", PRICES)
    lab.tasks({"prompt": "Go", "checks": [], "expectations": ["It is done"]})
    with ScriptedModel(Script.model_validate(SCRIPT)) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        usual = {"agent": "builtin", "model": "m", "judge": "umpire"}
        yield lambda **options: [
            replace(outcome, id=name, task="t", kind="live")
            for name, outcome in lab.judge(**usual | options).items()
        ]


def test_the_agent_and_the_judge_each_have_an_estimate(run):
    outcomes = run(runs=2)
    figures = live_figures(outcomes)
    assert [outcome.metrics["cost"] for outcome in outcomes] == [0.2, 0.2]
    assert (figures["spent"]["costUsd"], figures["judgeSpent"]["costUsd"]) == (0.4, 0.02)
    assert figures["spent"]["costEstimatedFrom"] == ["settings"]
    assert "spent by the judge: 2,000 tokens, $0.0200 (estimated)" in live_digest(outcomes)


def test_an_unknown_model_costs_null(run):
    figures = live_figures(run(model="x", judge="y"))
    assert (figures["spent"]["costUsd"], figures["judgeSpent"]["costUsd"]) == (None, None)
    assert figures["judgeSpent"]["tokens"] == 1000


def test_a_cost_cap_counts_the_judge_and_ends_a_running_trial(run):
    first, second, third = run(runs=3, max_cost=0.305)
    assert (first.status, second.evidence["receipt"]["costUsd"]) == ("passed", 0.1)
    assert second.message == "stopped: the cap of $0.305 was reached"
    assert third.message.startswith("not run")


@pytest.mark.parametrize("unknown", [{"judge": "y"}, {"model": "x"}])
def test_a_cost_cap_needs_a_price_before_anything_is_spent(run, unknown):
    with pytest.raises(UesError, match="section 'prices'"):
        run(max_cost=1, **unknown)
