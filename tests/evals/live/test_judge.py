"""What the judge sees, and what happens when it is down."""

import json

import pytest

from ues import UesError
from ues.agents.scripted.script import Step
from ues.agents.scripted.server import ScriptedModel

MET = json.dumps({"verdicts": [{"number": 1, "met": True}]})
JUDGED = {"checks": [], "expectations": ["It is done"]}


def judged(lab, monkeypatch, answer, **options):
    with ScriptedModel(answer) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        return list(lab.judge(judge="umpire", **options).values()), list(server.requests)


def test_the_judge_sees_all_of_the_work_as_text(lab, monkeypatch):
    lab.write("evals/f/node_modules/lib.js", "old")
    lab.write("evals/f/long.txt", "line\n" * 100_000)
    lab.tasks(JUDGED | {"fixture": "f"})
    lab.agent("""
        for n in range(300): Path(f"node_modules/{n}.js").write_text("installed " * 500)
        for n in range(150): Path(f"z{n}.txt").write_text(f"work {n}")
        Path("node_modules/lib.js").write_text("patched")
        Path("long.txt").open("a").write("the last line")
        tool("Bash", ok=False, command="git push")
        result("\\u9884\\u8ba2")
    """)
    [outcome], [request] = judged(lab, monkeypatch, [{"say": MET}])
    assert outcome.status == "passed"
    for text in (
        "work 149",
        "patched",
        "+the last line",
        "预订",
        "} [failed]",
        '"node_modules": 300',
    ):
        assert text in request.prompt


def test_work_that_does_not_fit_is_an_error(lab, monkeypatch):
    lab.tasks(JUDGED)
    lab.agent("Path('big.txt').write_text('word ' * 100_000); result()")
    [outcome], requests = judged(lab, monkeypatch, [{"say": MET}])
    assert (outcome.status, requests) == ("error", [])
    assert "big.txt" in outcome.message


def test_a_judge_that_is_down_stops_the_run_and_the_work_is_kept(lab, monkeypatch):
    lab.tasks(JUDGED)
    reply = {"fail": 401, "message": "bad key"}
    with ScriptedModel(lambda _: Step(**reply)) as server:
        monkeypatch.setenv("UES_BASE_URL", server.url)
        stopped = lab.judge(judge="umpire", runs=3, finished=False)
        assert all("the judge is down" in outcome.message for outcome in stopped.values())
        assert len(lab.calls) == 1
        reply = {"say": MET}
        resumed = lab.judge(judge="umpire", runs=3)
    assert ([outcome.status for outcome in resumed.values()], len(lab.calls)) == (["passed"] * 3, 3)


def test_a_judge_that_refuses_one_piece_of_work_does_not_stop_the_run(lab, monkeypatch):
    lab.tasks(JUDGED | {"id": "a", "prompt": "odd"}, JUDGED | {"id": "b"})

    def answer(request):
        return Step(fail=400, message="refused") if '"odd"' in request.prompt else MET

    outcomes, _ = judged(lab, monkeypatch, answer)
    assert [outcome.status for outcome in outcomes] == ["error", "passed"]


def test_a_client_judges_with_its_own_model_unless_one_is_named(lab, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_MODEL", "usual")
    lab.tasks(JUDGED)
    for name, model in (("agent:claude", "usual"), ("agent:claude:named", "named")):
        assert lab.trials(judge=name)[0].live.require_judge()._model.agent.profile.model == model


def test_a_signed_in_client_can_be_the_judge(real_client, lab):
    lab.tasks(JUDGED)
    with ScriptedModel([{"say": MET}]) as server:
        settings = (lab.root / "ues.toml").read_text()
        lab.write("ues.toml", settings + real_client.settings(server.url))
        outcome = lab.outcome(judge=f"agent:{real_client.name}")
    assert outcome.status == "passed", outcome.message
    assert "It is done" in server.requests[-1].text


def test_a_misspelt_list_of_skill_creator_is_not_dropped(lab):
    entry = {"prompt": "p", "expected_output": "Done", "expectation": ["It is right"], "name": "n"}
    lab.write("skills/minutes/evals/evals.json", {"skill_name": "minutes", "evals": [entry]})
    with pytest.raises(UesError, match="did you mean 'expectations'"):
        lab.trials("skills/minutes/evals/evals.json", judge="agent:fake")
