"""Real clients and a real browser; the model is scripted."""

import json
import shutil

import pytest

from tests.real_clients import TOOLS
from ues.agents.scripted.script import Script
from ues.agents.scripted.server import ScriptedModel
from ues.bundled import FIXTURES

BAKERY = FIXTURES / "workflow" / "bakery"


def run_the_bakery(repo, cli, settings, agent):
    shutil.copytree(BAKERY / "project", repo.root, dirs_exist_ok=True)
    repo.commit()
    with ScriptedModel(Script.load(BAKERY / "script.yaml")) as server:
        repo.write("ues.toml", settings(server.url))
        done = cli("run", "PLAN.json", "--agent", agent, cwd=repo.root)
    assert done.code == 0, done.err
    assert done.json["synthetic"]
    attempts = {name: task["attempts"] for name, task in done.json["tasks"].items()}
    assert (len(attempts), attempts.pop("tax"), set(attempts.values())) == (8, 2, {1})
    assert done.err.count("merge-arbiter") == 1
    changed = {line[3:] for line in repo.git("status", "--short").splitlines()}
    modules = {f"{name}.py" for name in ("prices", "basket", "tax", "money", "bill")}
    assert changed == {*modules, "GUIDE.md", "ues.toml"}


def test_opencode_completes_a_plan_with_a_conflict_and_a_failing_attempt(
    installed_client, repo, cli
):
    run_the_bakery(repo, cli, installed_client("opencode2").settings, "opencode2")


def test_so_does_the_built_in_agent(repo, cli):
    pytest.importorskip("openai")
    settings = '[agents.builtin]\nmodel = "scripted"\nbase_url = "{}"\n'
    run_the_bakery(repo, cli, settings.format, "builtin")


@pytest.fixture
def hermes(require, request):
    executable = TOOLS / "hermes" / "bin" / "hermes"
    require(executable.exists(), "Hermes is not installed: run .ci/install-hermes")
    request.getfixturevalue("sealed")
    return f'[workflow.hermes]\nexecutable = "{executable}"\n'


def terminal(command):
    return {"tool": "terminal", "arguments": {"command": command}}


def test_hermes_does_a_task_and_is_denied_what_needs_approval(hermes, repo, cli):
    repo.write("kept/file")
    repo.item("a")
    steps = [terminal("rm -rf kept"), terminal("git push"), {"write": "a.txt", "content": "ok\n"}]
    with ScriptedModel([*steps, {"say": "Written."}]) as server:
        repo.write("ues.toml", f'{hermes}model = "scripted"\nbase_url = "{server.url}"\n')
        prompt = cli("hermes", "prompt", "demo", "a", cwd=repo.root).out.strip()
        done = cli("hermes", "exec", "demo", "a", cwd=repo.root)
    assert (done.code, done.json["status"]) == (0, "completed"), done.err
    assert done.json["output"].endswith("Written.")
    assert (repo.read("a.txt"), repo.read("kept/file")) == ("ok\n", "ok\n")
    last = [request for request in server.requests if request.tools][-1]
    assert any(
        prompt in each["content"] for each in last.body["messages"] if each["role"] == "user"
    )
    results = [each["content"] for each in last.body["messages"] if each["role"] == "tool"]
    assert ["BLOCKED" in result for result in results] == [True, True, False]
    assert not any("delegate" in tool for tool in last.tools)


def test_hermes_runs_a_plan_on_the_users_model_but_not_their_approvals(hermes, sealed, repo, cli):
    repo.write("kept/file")
    repo.write("ues.toml", hermes)
    repo.item("a")
    with ScriptedModel([terminal("rm -rf kept"), terminal("echo ok >a.txt")]) as server:
        model = {"provider": "custom", "default": "scripted", "base_url": server.url}
        config = {"model": model | {"api_key": "${MY_API_KEY}"}, "terminal": {"cwd": "nowhere"}}
        (sealed / ".hermes").mkdir()
        (sealed / ".hermes" / "config.yaml").write_text(json.dumps(config))
        (sealed / ".hermes" / ".env").write_text("MY_API_KEY=dummy-key\nTERMINAL_CWD=nowhere\n")
        done = cli("hermes", "exec-workflow", "demo", cwd=repo.root)
    assert (done.code, done.json["tasks"]["a"]["attempts"]) == (0, 1), done.err
    assert "0.19.0" in cli("hermes", "status", cwd=repo.root).json["version"]


def test_without_hermes_only_exec_is_refused(repo, cli):
    repo.write("ues.toml", '[workflow.hermes]\nexecutable = "./missing"\n')
    repo.item(*(f"t{number}" for number in range(400)))
    status = cli("hermes", "status", cwd=repo.root)
    assert (status.code, status.json["available"]) == (0, False)
    shown = cli("hermes", "workflow", "demo", ".", "--max-concurrent", "2", cwd=repo.root).json
    assert (shown["sidecar"]["maxConcurrent"], len(shown["schedule"]["waves"])) == (2, 200)
    assert len(shown["prompt"]) < 21_000
    assert "evidence:sha256:" in shown["prompt"]
    assert cli("hermes", "exec", "demo", "t0", cwd=repo.root).code == 1


def test_a_visual_task_is_retried_until_the_browser_agrees(repo, require):
    pytest.importorskip("playwright")
    require(shutil.which("chromium"), "Chromium is not installed")
    element = {"id": "buy", "selector": "#buy", "width": 200}
    repo.write("SPEC.json", json.dumps({"elements": [element], "waitMs": 0}))
    visual = {"spec": "SPEC.json", "page": "a.html", "pixels": False}
    repo.plan(repo.task("a", files=["a.html"], verification=["test -f a.html"], visual=visual))
    widths = iter((120, 200))
    page = '<button id="buy" style="width:{}px">Buy</button>'
    report = repo.run(lambda session: session.write("a.html", page.format(next(widths))))
    assert (report.completed, report.warnings) == (True, [])
    assert "120" in repo.agent.sessions[1].prompt.partition('source="failure"')[2][:600]
