"""Saved trials on the page."""

import json
from pathlib import Path

import pytest

from ues import EvidenceStore
from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.evals.report import trials
from ues.evals.report.html import to_html
from ues.files import write_atomically
from ues.settings import Project

SAMPLE = json.loads(
    (Path(__file__).parents[2] / "formats/samples/saved-trial/trial.json").read_bytes()
)
PROMPT = "Raise the price of tea to 4 in prices.txt, and keep the <b>rest</b>."


def test_a_real_clients_trial_is_shown_prompt_first(open_page, installed_client, cli, tmp_path):
    checks = [{"file": "prices.txt", "contains": text} for text in ("tea 4", "coffee 5")]
    task = {"id": "tea", "prompt": PROMPT, "fixture": "shop", "checks": checks}
    for name, text in {
        "skills/prices/SKILL.md": "---\nname: prices\ndescription: Use for prices.\n---\nGo.\n",
        "evals/shop/prices.txt": "tea 3\ncoffee 5\n",
        "evals/tasks.json": json.dumps({"tasks": [task]}),
    }.items():
        write_atomically(tmp_path / name, text)
    steps = [{"run": "cat prices.txt"}, {"run": "echo tea 4 > prices.txt"}, {"say": "Raised it."}]
    with ScriptedModel(Script.model_validate({"steps": steps})) as server:
        (tmp_path / "ues.toml").write_text(installed_client("claude").settings(server.url))
        options = ("--ues-suite=evals", "--ues-agent=claude", "--ues-mode=ues", "--ues-runs=1")
        outputs = ("--ues-summary=s.json", "--ues-report=r.html")
        done = cli("-p", "no:playwright", *options, *outputs, script="pytest")
    assert done.code == 1, done.out

    page = open_page(tmp_path / "r.html")

    def texts(selector):
        return page.locator(selector).all_text_contents()

    assert texts(".body h3") == ["Prompt", "Transcript", "Diff", "Grading", "Details"]
    assert texts(".prompt") == texts(".asked") == [PROMPT]
    assert "command: cat prices.txt" in texts(".call .input")[0]
    assert "tea 3\ncoffee 5" in texts(".call .output")[0]
    assert texts(".steps .message p") == ["Raised it."]
    assert texts(".diff .added") == ["+tea 4\n"]
    assert texts(".grades .tag") == ["passed", "failed"]
    assert {"sandbox", "score", "client version"} <= {*texts("dt")}
    assert "synthetic" in texts(".tags .tag")


@pytest.fixture
def shown(make_runs, make_summary, report_of, data_in, tmp_path):
    """The page's cases, for trials that are the sample with these changes, or have no record."""

    def show(*changes):
        store, runs = EvidenceStore(tmp_path), []
        for number, change in enumerate(changes):
            reference = store.put(SAMPLE | change).ref if isinstance(change, dict) else change
            fields = {"evidence": {"savedTrial": reference}}
            runs.append(make_runs(str(number), "F" if number else "P", fields=fields))
        return data_in(to_html(report_of(make_summary("s.json", *runs)), Project(tmp_path)))[
            "cases"
        ]

    return show


def test_a_trial_that_is_not_available_says_why(shown, tmp_path):
    gone = EvidenceStore(tmp_path / "elsewhere").put("x").ref
    damaged, foreign, missing = shown(gone, {"transcript": 1}, "../../s.json")
    assert "not in this project's evidence store" in missing["noTrial"]
    assert (
        damaged["noTrial"] == foreign["noTrial"] == "its record cannot be read; `ues show` says why"
    )


def test_long_trials_are_shortened_and_failures_get_the_room(shown, monkeypatch):
    monkeypatch.setattr(trials, "MAX_BYTES", 100_000)
    long = {"transcript": [{"kind": "message", "text": f"{n} {'x' * 5000}"} for n in range(500)]}
    failed, passed = shown({}, long | {"answer": ""})
    steps = failed["trial"]["steps"]
    assert (len(steps), steps[200], failed["trial"]["isCut"]) == (
        401,
        {"kind": "gap", "count": 100},
        True,
    )
    assert steps[-1]["text"].startswith("499 x")
    assert "[1,004 characters left out]" in steps[-1]["text"]
    assert "no room for more transcripts" in passed["noTrial"]


def test_a_credential_of_this_machine_is_masked_in_a_trial(shown, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := 'own "value" 12345')
    call = {"kind": "call", "name": "Bash", "callId": "1", "text": json.dumps({"command": secret})}
    result = {"kind": "result", "callId": "1", "text": secret, "ok": True}
    [case] = shown({"transcript": [call, result], "prompt": secret, "answer": secret})
    assert case["trial"]["steps"][0]["result"] == "[redacted]"
    assert "12345" not in json.dumps(case)
