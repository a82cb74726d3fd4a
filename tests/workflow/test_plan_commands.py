import json

import pytest

from ues.bundled import FIXTURES
from ues.errors import InputError
from ues.workflow.plans.plan import MAX_TASKS, Plan

GIFT_CARDS = FIXTURES / "plans" / "gift-cards.json"


def write_plan(folder, *tasks):
    file = folder / "PLAN.json"
    file.write_text(json.dumps({"goal": "g", "tasks": tasks}, indent=1))
    return file


def test_task_graph_splits_dependency_waves_and_says_why(cli):
    graph = cli("task-graph", GIFT_CARDS).json
    assert graph["topologicalWaves"][2] == ["redeem", "refund", "form", "guide"]
    assert graph["safeWaves"][2:4] == [["redeem", "form"], ["refund", "guide"]]
    waits = {wait["task"]: wait["conflictsWith"] for wait in graph["serialized"]}
    assert waits == {"refund": ["redeem"], "guide": ["form"]}


def test_task_graph_lists_every_fault_and_exits_1(cli, tmp_path):
    run = cli("task-graph", write_plan(tmp_path, {"id": "A", "title": "t", "acceptance": [" "]}))
    assert (run.code, run.json["valid"], run.json["safeWaves"]) == (1, False, [])
    assert [error.split()[-1] for error in run.json["errors"]] == ["acceptance", "verification"]
    assert len(run.json["warnings"]) == 2


def test_workflow_plan_has_the_originals_shape(cli):
    result = cli("workflow-plan", GIFT_CARDS, "--max-concurrent", 3).json
    assert result["options"]["maxLLMConcurrent"] == 3
    assert result["waves"][1]["tasks"][0]["estimatedCost"] == 9
    assert (result["agentTaskCount"], result["visionAgentTaskCount"]) == (5, 1)
    assert result["deterministicTaskCount"] == result["estimatedCoordinationSaved"] == 2


def test_a_cycle_is_one_line_with_its_place(cli, tmp_path):
    write_plan(tmp_path, {"id": "A", "dependencies": ["B"]}, {"id": "B", "dependsOn": ["A"]})
    run = cli("workflow-plan", "PLAN.json")
    assert run.code == 2
    assert (
        run.err == "error: PLAN.json:4: tasks[0]: task 'A' is in a dependency cycle: A -> B -> A\n"
    )


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([], "has no tasks"),
        ([{"id": "A"}, {"id": "A"}], "duplicate id"),
        ([{"id": "A"}, {"id": "a"}], "duplicate id"),
        ([{"id": "A" * 201}], "more than 200 characters"),
        ([{"id": "A", "files": ["a/" * 501]}], "over 1,000 characters"),
        ([{"id": "A", "files": ["a\0b"]}], "not inside the repository"),
        ([{"id": "../A"}], "needs an id of letters"),
        ([{"id": "ledger"}, {"id": "B", "dependsOn": ["leger"]}], "did you mean 'ledger'"),
        ([{"id": "A", "dependson": []}], "did you mean 'dependsOn'"),
        ([{"id": "A", "title": "\ud800"}], "surrogates not allowed"),
        ([{"id": "A", "needs": []}], "did you mean 'dependsOn'"),
        ([{"id": "A", "dependsOn": [], "dependencies": []}], "did you mean 'dependsOn'"),
        ([{"id": "A", "verifications": []}], "did you mean 'verification'"),
        ([{"id": "A", "files": ["a/../../b"]}], "not inside the repository"),
        ([{"id": "A", "files": ["/etc/passwd"]}], "not inside the repository"),
        ([{"id": "A", "files": ["C:\\b"]}], "not inside the repository"),
        ([{}] * (MAX_TASKS + 1), "more than the limit"),
    ],
)
def test_a_plan_that_cannot_be_scheduled_is_refused(tmp_path, tasks, cause):
    with pytest.raises(InputError, match=cause):
        Plan.load(write_plan(tmp_path, *tasks))


def test_a_key_that_is_null_is_absent(tmp_path):
    [task] = Plan.load(write_plan(tmp_path, {"id": "A", "summary": None, "dependsOn": None})).tasks
    assert (task.summary, task.depends_on) == ("", ())


def test_an_unknown_risk_is_a_broken_rule_and_never_runs(repo, cli):
    repo.plan(repo.task("a", risk="extreme", deterministic=True))
    graph = cli("task-graph", "PLAN.json", cwd=repo.root)
    assert (graph.code, "'extreme'" in graph.json["errors"][0]) == (1, True)
    assert "'extreme'" in cli("run", "PLAN.json", cwd=repo.root).err


def test_a_planners_own_keys_earn_a_warning(repo, cli):
    repo.plan(*(repo.task(name, summary="s", rollback="Revert it") for name in "ab"))
    graph = cli("task-graph", "PLAN.json", cwd=repo.root)
    [warning] = graph.json["warnings"]
    assert (graph.code, "'rollback' is not read" in warning) == (0, True)
    report = repo.run()
    assert (report.completed, report.warnings) == (True, ["the key 'rollback' is not read"])


@pytest.mark.parametrize(("check", "code"), [("# to do", 2), ("false\ntrue", 1), ("#\ntrue", 0)])
def test_every_line_of_a_check_counts_and_a_comment_is_none(repo, cli, check, code):
    repo.plan(repo.task("a", deterministic=True, verification=[check]))
    assert cli("run", "PLAN.json", cwd=repo.root).code == code
