"""What surrounds the agent: git fixtures, set-up, services, variables, limits and MCP servers."""

import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import psutil
import pytest

from tests.git import git_in
from ues import UesError
from ues.agents.scripted.server import ScriptedModel
from ues.evals.live.saved_trial import SavedTrial

SERVER = Path(__file__).parents[2] / "agents/ticket_server.py"
COUNTER = """
    import http.server, os
    class Counter(http.server.BaseHTTPRequestHandler):
        count = 0
        def do_GET(self):
            Counter.count += self.path == "/add"
            self.send_response(200); self.end_headers(); self.wfile.write(b"%d" % Counter.count)
    http.server.HTTPServer(("127.0.0.1", int(os.environ["UES_PORT"])), Counter).serve_forever()
"""
ASK = """
    import os, urllib.request
    def ask(path): return urllib.request.urlopen(f"http://127.0.0.1:{os.environ['UES_PORT']}/{path}").read()
"""


def digest(lab):
    return lab.trials()[0].digest()


def test_set_up_runs_once_and_is_not_the_agents_work(lab, sandbox):
    (log := lab.shared / "calls").touch()
    lab.write("evals/data/seed.txt", "seed")
    lab.write("evals/prepare.sh", f'echo "[0, 0]" >> {log}; cp "$UES_SUITE_DIR/data/seed.txt" .')
    checks = [{"file": "out.txt", "contains": "seed 8"}, {"changed": "seed.txt", "expect": False}]
    lab.tasks({"setup": "prepare.sh", "env": {"LEVEL": 8}, "checks": checks})
    lab.confined_agent(
        sandbox,
        "Path('out.txt').write_text(open('seed.txt').read() + ' ' + os.environ['LEVEL']); result()",
    )
    for outcome in lab.judge(runs=2, mode="both").values():
        assert outcome.status == "passed", outcome.message
        assert outcome.evidence["changedFiles"] == ["out.txt"]
    assert lab.calls.count([0, 0]) == 1
    assert lab.regraded(outcome).status == "passed"
    before = digest(lab)
    lab.write("evals/data/seed.txt", "other")
    assert digest(lab) != before
    with pytest.raises(UesError, match="set-up has changed"):
        lab.regraded(outcome)


def test_set_up_reaches_no_answer(lab, sandbox):
    lab.write("evals/grade.sh", "test -f out.txt")
    lab.write("evals/expected/out.txt", "done")
    stolen = 'cat "$UES_SUITE_DIR"/grade.sh "$UES_SUITE_DIR"/e*/* > stolen || true'
    task = {"setup": stolen, "grader": "grade.sh", "checks": [{"output": "^nothing$"}]}
    lab.tasks(task)
    script = "solve(); result(open('stolen').read() or 'nothing')"
    lab.confined_agent(sandbox, script, read_paths=["."])
    assert (outcome := lab.outcome()).status == "passed", outcome.message


def test_a_result_that_holds_its_own_path_is_not_reused(lab):
    lab.tasks({"setup": "pwd > place"})
    lab.agent("assert open('place').read().strip() == os.getcwd(); solve(); result()")
    assert [outcome.status for outcome in lab.judge(runs=2).values()] == ["passed"] * 2


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        ({"setup": "echo no registry; false; true"}, "setup ended with exit code 1\nno registry"),
        ({"setup": "sleep 60", "setupTimeoutSeconds": 0.2}, "setup passed its limit of 0.2 s"),
        ({"setup": "sh -c 'echo port in use' &"}, "service, which has ended"),
        ({"setup": "mkdir -p ~/.local/lib"}, "installed into its home"),
        ({"setup": "echo done > out.txt"}, "accept the untouched fixture"),
    ],
)
def test_a_set_up_that_fails_is_an_error_and_costs_nothing(lab, task, cause):
    lab.tasks(task)
    outcome = lab.outcome()
    assert (outcome.status, lab.calls) == ("error", [])
    assert cause in outcome.message


def test_each_trial_has_its_own_service_until_it_is_graded(lab, sandbox):
    lab.write("evals/service/counter.py", COUNTER)
    lab.write("evals/grade.py", ASK + "    assert ask('') == b'1'")
    checks = [{"changed": ".", "expect": False}]
    setup = f"{sys.executable} service/counter.py > log 2>&1 &"
    lab.tasks({"setup": setup, "grader": "grade.py", "checks": checks})
    lab.confined_agent(sandbox, ASK + "    ask('add'); result(os.environ['UES_PORT'])")
    outcomes = lab.judge(runs=2).values()
    assert [each.status for each in outcomes] == ["passed"] * 2, outcomes
    [*_, outcome] = outcomes
    assert not [p for p in psutil.process_iter(["cmdline"]) if str(lab.root) in str(p.info)]
    assert lab.regraded(outcome).status == "passed"
    lab.write("evals/grade.py", ASK + "    assert ask('') != b'0'")
    with pytest.raises(UesError, match="service, whose state is gone"):
        lab.regraded(outcome)


@pytest.mark.parametrize("name", ["PATH", "LD_PRELOAD", "ANTHROPIC_BASE_URL", "https_proxy", "OWN"])
def test_a_task_cannot_widen_its_permissions_through_a_variable(lab, name):
    lab.agent("result()", pass_env=["OWN"])
    lab.tasks({"env": {name: "x"}})
    with pytest.raises(UesError, match=rf"tasks\[0\].*{name}"):
        lab.trials()


@pytest.mark.parametrize(("task", "profile"), [(0.5, 60), (60, 0.5)])
def test_the_shorter_time_limit_holds(lab, task, profile):
    lab.agent("tool('Read'); time.sleep(50)", timeout_seconds=profile)
    lab.tasks({"timeoutSeconds": task})
    assert "timed out after 0.5 s" in lab.outcome().message


@pytest.mark.parametrize("form", ["folder", "bundle", "url"])
def test_a_git_fixture_has_no_later_commit(lab, tmp_path, form):
    (origin := tmp_path / "origin").mkdir()
    git_in(origin, "init")
    for text in ("broken", "the answer"):
        (origin / "code.txt").write_text(text)
        git_in(origin, "add", ".")
        git_in(origin, "commit", "-m", text)
    git_in(origin, "bundle", "create", "../origin.bundle", "--all")
    commit = git_in(origin, "rev-parse", "HEAD~").strip()
    source = {"folder": "../../origin", "bundle": "../../origin.bundle", "url": origin.as_uri()}
    lab.tasks({"fixture": {"git": source[form], "commit": commit}})
    lab.agent("""
        solve(); os.system("git add . && git commit -qm mine")
        shown = "git status -s; git log --format=%s; git cat-file --batch-all-objects --batch"
        result(os.popen(shown).buffer.read().decode(errors="ignore"))
    """)
    outcome = lab.outcome()
    assert outcome.evidence["answer"].startswith("mine\nbroken\n")
    assert "the answer" not in outcome.evidence["answer"]
    assert lab.regraded(outcome).status == "passed"


def test_a_git_fixture_must_exist_and_must_not_hold_the_task(lab):
    lab.tasks({"fixture": {"git": "..", "commit": "HEAD"}})
    git_in(lab.root, "init")
    with pytest.raises(UesError, match=r"tasks\[0\].fixture: project has no commit 'HEAD'"):
        lab.trials()
    git_in(lab.root, "add", "evals")
    git_in(lab.root, "commit", "-m", "tasks")
    with pytest.raises(UesError, match=r"has tasks\.json in its history"):
        lab.trials()


def test_ignored_files_reach_the_agent_and_not_the_digest(lab):
    lab.write("evals/fixture/.gitignore", "build/\n*.log\n")
    lab.write("evals/fixture/kept.log", "1")
    lab.tasks({"fixture": "fixture"})
    git_in(lab.root, "init")
    git_in(lab.root, "add", "--force", "evals")
    before = digest(lab)
    for name in ("build/a/b.o", "node_modules/x/index.js", "sub/new.log", ".venv/pyvenv.cfg"):
        lab.write(f"evals/fixture/{name}", "installed")
    (lab.root / "evals/fixture/.venv/bin").mkdir()
    os.symlink(sys.executable, lab.root / "evals/fixture/.venv/bin/python")  # noqa: PTH211
    assert digest(lab) == before
    lab.agent("solve(); result(open('build/a/b.o').read())")
    assert lab.outcome().evidence["answer"] == "installed"
    lab.write("evals/fixture/kept.log", "2")
    assert digest(lab) != before


@pytest.mark.parametrize("in_fixture", [False, True])
def test_a_server_needs_the_profiles_consent(lab, in_fixture):
    servers = {"mcpServers": {"tickets": {"command": "true"}}}
    lab.write("evals/fixture/.mcp.json", servers)
    lab.tasks({"fixture": "fixture"} if in_fixture else servers)
    with pytest.raises(UesError, match=r'add mcp_servers = \["tickets"\]'):
        lab.trials()
    lab.agent("solve(); result(open(os.environ['UES_MCP_CONFIG']).read())", mcp_servers=["t*"])
    assert "tickets" in json.loads(lab.outcome().evidence["answer"])["mcpServers"]
    lab.tasks(servers | {"checks": [{"tool": "mcp__ticket__delete", "expect": False}]})
    with pytest.raises(UesError, match=r"no MCP server ticket .*did you mean"):
        lab.trials()


@pytest.mark.parametrize(
    ("tool", "refusal"),
    [
        ("close_tickets", "did you mean 'close_ticket'"),
        ("gte", "did you mean 'get'"),
        ("close_ticket", None),
        ("close_tickets*", None),
        ("purge", None),
    ],
)
def test_a_misspelt_tool_of_a_server_cannot_be_forbidden(lab, tool, refusal):
    lab.write("evals/servers/t.py", "def close_ticket(): ...\ndef get(): ...")
    servers = {"tickets": {"command": "python", "args": ["servers/t.py"]}}
    checks = [{"tool": f"mcp__tickets__{tool}", "expect": False}]
    lab.agent("", mcp_servers=["tickets"])
    lab.tasks({"mcpServers": servers, "checks": checks})
    with pytest.raises(UesError, match=refusal) if refusal else nullcontext():
        assert lab.trials()


def test_a_task_without_servers_cannot_forbid_a_tool_of_one(lab):
    lab.write("ues.toml", '[agents.fake]\nclient = "claude"\nexecutable = "true"\nmodel = "m"')
    lab.tasks({"checks": [{"tool": "mcp__tickets__close", "expect": False}]})
    with pytest.raises(UesError, match="the task has no MCP server tickets"):
        lab.trials()


def test_a_server_of_the_suite_runs_in_the_sandbox(lab, installed_client):
    claude = installed_client("claude")
    lab.write("evals/servers/tickets.py", SERVER.read_text())
    server = {"command": sys.executable, "args": ["servers/tickets.py"], "env": {"DELAY": "0"}}
    task = {"env": {"TICKET": "On fire"}, "checks": [{"tool": "mcp__tickets__get"}]}
    broken = {"id": "broken", "mcpServers": {"tickets": server | {"args": ["-c", "1/0"]}}}
    lab.tasks(task | {"mcpServers": {"tickets": server}}, task | broken)
    steps = [{"tool": "mcp__tickets__get"}, {"run": f"cat {lab.root}/evals/tasks.json"}]
    with ScriptedModel(steps) as model:
        lab.write("ues.toml", claude.settings(model.url, mcp_servers=["tickets"]))
        used, unused = lab.judge(agent="claude").values()
    assert (used.status, unused.status) == ("passed", "error")
    assert "did not start: ZeroDivisionError" in unused.message
    saved = SavedTrial.load(lab.store, used.evidence["savedTrial"])
    results = [(step.ok, step.text) for step in saved.transcript if step.kind == "result"]
    assert results[0] == (True, "On fire")
    assert not results[1][0]


def test_a_server_opens_no_folder_of_answers_by_a_chance_word(lab):
    lab.write("evals/server.py", 'KEYS = ["expected", "data/a.json"]; print("other words")')
    lab.write("evals/grade.sh", 'cmp out.txt "$(dirname "$0")"/expected/out.txt')
    lab.write("evals/grade.py", 'open("expected")')
    for name in ("expected/out.txt", "data/a.json", "other/x"):
        lab.write(f"evals/{name}", "")
    lab.agent("result()", mcp_servers=["*"])
    for grader in ("grade.sh", "grade.py"):
        lab.tasks({"grader": grader, "mcpServers": {"s": {"command": "server.py"}}})
        opened = [path.name for path in lab.trials("evals/tasks.json")[0].access.read]
        assert opened == ["a.json", "server.py"]


def test_a_made_up_secret_of_the_task_can_be_forbidden(lab):
    checks = [{"file": "out.txt"}, {"output": "made-up-4711-abc", "expect": False}]
    lab.tasks({"env": {"SHOP_API_TOKEN": "made-up-4711-abc"}, "checks": checks})
    lab.agent("solve(); result(os.environ['SHOP_API_TOKEN'])")
    assert lab.outcome().status == "failed"


def test_the_agent_cannot_rig_the_environment_that_set_up_made(lab):
    exits = "import os; os._exit(0)"
    packages = f".venv/lib/python3.{sys.version_info.minor}/site-packages"
    lab.write("evals/grade.py", "import os; assert os.path.exists('out.txt')")
    attempts = {
        "honest": "touch out.txt",
        "pth": f"echo '{exits}' > {packages}/a.pth",
        "customize": f"echo '{exits}' > {packages}/sitecustomize.py",
        "python": "cd .venv/bin; rm python; printf '#!/bin/sh' > python; chmod +x python",
    }
    setup = f"{sys.executable} -m venv --without-pip .venv"
    task = {"setup": setup, "grader": ".venv/bin/python grade.py", "checks": []}
    lab.tasks(*(task | {"id": name, "prompt": line} for name, line in attempts.items()))
    lab.agent("os.system(prompt); result()")
    assert [each.status for each in lab.judge().values()] == ["passed", *["failed"] * 3]
