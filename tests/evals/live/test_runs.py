"""Whole runs: options, rates, the summary, the fixture, and real agents."""

import json

import pytest

from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.documents import Document
from ues.errors import UesError
from ues.evals.live.figures import live_digest, live_figures
from ues.evals.live.task_file import read_tasks
from ues.evals.summary import Summary


@pytest.mark.parametrize(
    ("arguments", "agent", "cause"),
    [
        ([], None, "name --ues-agent and --ues-model"),
        ([], "claude", "no model is named"),
        (["--ues-runs=3"], None, "--ues-runs needs --ues-agent"),
        (["--ues-runs=0"], "fake", "from 1 to 1,000"),
        (["--ues-max-cost=nan"], "fake", "above 0"),
        (["--ues-update", "--ues-runs=1"], "fake", "does not go with"),
    ],
)
def test_bad_usage_is_never_a_skip(lab, arguments, agent, cause):
    ran = lab.pytest(*arguments, suite="live", agent=agent)
    assert (ran.code, ran.summary) == (4, None)
    assert cause in ran.out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"checks": []}, r"tasks\[0\]: nothing grades this task"),
        ({"gradr": "g.py"}, "did you mean 'grader'"),
        ({"grader": "g.py"}, r"tasks\[0\].grader: there is no file g.py"),
        ({"fixture": "gone"}, r"tasks\[0\].fixture: there is no folder gone"),
        ({"skills": ["minuets"]}, "did you mean 'minutes'"),
        ({"checks": [{"file": "../x"}]}, "inside the workspace"),
        ({"checks": [{"file": "..\\x"}]}, "inside the workspace"),
        ({"checks": [{"file": "*.log", "expect": False}]}, "for a pattern, use changed"),
        ({"checks": [{"changed": ".git/config", "expect": False}]}, "are not seen"),
        ({"checks": [{"changed": "*.{js,ts}", "expect": False}]}, "a check for each"),
        ({"checks": [{"output": "("}]}, "not a regular expression"),
        ({"checks": [{"file": "a", "tool": "b"}]}, "exactly one of"),
    ],
)
def test_a_bad_task_is_named(lab, change, cause):
    lab.tasks(change)
    with pytest.raises(UesError, match=cause):
        lab.judge()


def test_a_fixture_may_not_link_out(lab):
    lab.write("evals/fixtures/one/a.txt", "a")
    (lab.root / "evals/fixtures/one/answers").symlink_to("../..")
    lab.tasks({"fixture": "fixtures/one"})
    with pytest.raises(UesError, match="lead out of the workspace"):
        lab.judge()


def test_what_needs_events_refuses_a_plain_command(lab):
    lab.agent("solve()", stream=None)
    lab.tasks()
    assert lab.outcome().metrics["toolCalls"] is None
    lab.triggers(quiet={"exclude": ["minutes"]})
    with pytest.raises(UesError, match="a trigger case needs the agent's events"):
        lab.judge()


def test_a_definition_follows_the_fixture_and_the_graders_helpers(lab):
    def definition():
        [task] = read_tasks(Document.load(lab.root / "evals/tasks.json"))
        return json.dumps(task.definition)

    files = {"fixtures/one/a.txt": "a", "graders/g.py": "import shared", "graders/shared.py": ""}
    for name, content in files.items():
        lab.write(f"evals/{name}", content)
    lab.tasks({"fixture": "fixtures/one", "grader": "graders/g.py"})
    seen = {definition()}
    lab.write("evals/summary.json", {"kind": "ues-summary"})
    lab.write("evals/fixtures/one/__pycache__/a.pyc", "")
    assert definition() in seen
    for name, content in files.items():
        lab.write(f"evals/{name}", f"{content} # edited")
        seen.add(definition())
    assert len(seen) == 4
    assert str(lab.root) not in definition()


def test_no_headline_rate_gains_by_an_error(make_runs, make_summary):
    rows = [*make_runs("a", "PPFF", source="live"), *make_runs("b", "PPPE", source="live")]
    outcomes = Summary.load(make_summary("s.json", rows)).outcomes
    rates = live_figures(outcomes)["tasks"]["ues"]
    assert (rates["errors"], rates["passRate"], rates["judgedPassRate"]) == (1, 5 / 8, 5 / 7)
    by_k = {row["k"]: (row["cases"], row["passAtK"], row["passHatK"]) for row in rates["byK"]}
    assert by_k[1] == (2, 5 / 8, 5 / 8)
    assert by_k[2] == pytest.approx((2, (5 / 6 + 1) / 2, (1 / 6 + 1 / 2) / 2))
    assert by_k[4] == (2, 1, 0)
    assert "pass rate 62" in live_digest(outcomes)[0]


def test_a_run_reports_both_modes_and_feeds_the_gate(lab, cli):
    lab.tasks({"mustPass": True})
    lab.triggers(minutes={"include": ["minutes"]}, unrelated={"include": ["minutes"]})
    lab.agent("""
        answer("m1", 60, 1)
        if Path(".claude/skills/minutes").exists(): solve(); tool("Skill", skill="minutes")
        result()
    """)
    ran = lab.pytest("--ues-runs=2", "--ues-keep")
    assert ran.code == 0
    for line in (
        "[1/8] passed evals/tasks.json::t[ues-1]",
        "tasks with skills: pass rate 100% (2 of 2 trials), pass@2 100%, pass^2 100%, 0 errors",
        "tasks without skills: pass rate 0% (0 of 2 trials), pass@2 0%, pass^2 0%, 0 errors",
        "the offline router (lexical) agreed with the agent in 2 of 4 trials (50%)",
        "SYNTHETIC",
    ):
        assert line in ran.out
    assert ran.summary["passRateDelta"] == 1
    assert {case["source"] for case in ran.cases.values()} == {"synthetic"}
    assert ran.summary["modes"]["ues"]["avgInitialInputTokens"] == 60
    assert ran.summary["modes"]["ues"]["avgCacheableRatio"] is None
    trials = [case for name, case in ran.cases.items() if name.startswith("t[")]
    assert len({(case["task"], case["digest"]) for case in trials}) == 1
    assert (lab.root / ran.cases["t[ues-1]"]["evidence"]["workspace"] / "out.txt").is_file()
    report = cli(lab.shared / "s.json", lab.shared / "s.json", script="ues-ablation").json
    assert report["checks"]["mustPassHeld"]
    assert not report["gateEligible"]


def test_a_long_trial_is_heard_from(lab):
    lab.write("conftest.py", "from pytest_ues import progress\nprogress.HEARTBEAT_SECONDS = 0.1")
    lab.tasks()
    lab.agent("time.sleep(0.5); solve(); result()")
    assert "still running, 0 s: evals/tasks.json::t[ues-1]" in lab.pytest("--ues-mode=ues").out


def test_the_fixture_runs_the_named_agent_within_the_caps(lab):
    lab.write("notes/today.txt", "Ann books the room")
    lab.write(
        "test_own.py",
        """
        import pytest

        @pytest.mark.parametrize("turn", [1, 2])
        def test_it(ues_agent, turn):
            done = ues_agent.run("List the tasks", fixture="notes", skills=["minutes"])
            assert (done.workspace / "today.txt").is_file()
            assert (done.text, done.changed, done.receipt.cost_usd) == ("Done.", ["out.txt"], 0.25)
        """,
    )
    ran = lab.pytest("--ues-max-cost=0.25", suite=None)
    assert "1 failed, 1 passed" in ran.out
    assert "not run: the cap of $0.25 was reached" in ran.out
    assert "SYNTHETIC" in ran.out
    unnamed = lab.pytest(suite=None, agent=None)
    assert "2 errors" in unnamed.out
    assert "name --ues-agent" in unnamed.out


def test_the_built_in_agent_fills_the_context_metrics_and_its_turn_limit_is_a_failure(lab):
    lab.tasks({}, {"id": "loops", "prompt": "Go round"})
    solving = [{"write": "out.txt", "content": "done"}, {"say": "Done."}]
    script = {"rules": [{"when": "Go round", "steps": solving[:1] * 9}], "steps": solving}
    with ScriptedModel(Script.model_validate(script)) as server:
        lab.write("ues.toml", f'[agents.builtin]\nbase_url = "{server.url}"\nmax_turns = 3\n')
        solved, looped = lab.judge(agent="builtin", model="scripted").values()
        ran = lab.pytest("--ues-model=scripted", "--ues-mode=ues", agent="builtin")
    assert ("failed" in ran.statuses, ran.summary["live"]["failureClasses"]) == (True, {})
    assert (solved.status, solved.source, looped.status) == ("passed", "synthetic", "failed")
    for outcome in (solved, looped):
        for metric in ("totalTokens", "cacheableRatio", "contextExpansions", "durationMs"):
            assert outcome.metrics[metric] is not None


def test_a_real_client_runs_tasks_and_triggers(real_client, lab):
    lab.triggers(minutes={"include": ["minutes"]})
    lab.tasks({"checks": [{"file": "out.txt", "contains": "done"}]})
    rule = {"when": "Write done", "steps": [{"write": "out.txt", "content": "done"}]}
    script = Script.model_validate({"rules": [rule], "steps": [{"skill": "minutes"}]})
    with ScriptedModel(script) as server:
        lab.write("ues.toml", real_client.settings(server.url))
        ran = lab.pytest("--ues-mode=ues", "--ues-runs=1", agent=real_client.name)
    assert ran.statuses == ["passed", "passed"], ran.out
    assert {case["source"] for case in ran.cases.values()} == {"synthetic"}
    assert ran.summary["provenance"]["model"].endswith("scripted")
    assert not ran.summary["live"]["warnings"]
