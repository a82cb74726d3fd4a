"""An executor is confined to its worktree, and still has git, its packages and our tools."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ues.agents.scripted.server import ScriptedModel
from ues.settings import Project
from ues.workflow.execution.dispatch import agent_selector
from ues.workflow.execution.runner import run_plan

SCRIPT = """
git log --oneline | grep -q 'work so far' && echo history
echo ok >a.txt && {{ git add a.txt && git commit -qm mine && echo commit; }} 2>/dev/null
cat node_modules/tool/index.js node_modules/linked/index.js
echo changed >node_modules/tool/index.js && echo own-packages
ues store get {ref} --text | grep -o 'stored text'
{{
  echo bad >{root}/notes.txt
  echo bad >{root}/node_modules/tool/index.js
  echo bad >node_modules/linked/index.js
  echo bad >>{root}/.ues-work/demo/EVENTS.jsonl
  touch {root}/.git/objects/bad .ues-cache/evidence-v1/bad
  cat {root}/.env
}} 2>/dev/null
true
"""
EXPECTED = ["history", "commit", "tool", "linked", "own-packages", "stored text"]


@pytest.fixture
def script(repo, tmp_path):
    """Writes `probe.sh`, which tries what must work and what must not, and prints what did."""
    repo.write(".gitignore", ".env\nnode_modules\n")
    repo.write(".env", "private\n")
    repo.write("notes.txt", "mine\n")
    repo.write("node_modules/tool/index.js", "tool\n")
    repo.write("../library/index.js", "linked\n")
    (repo.root / "node_modules/linked").symlink_to(tmp_path / "library")
    ref = repo.item(repo.task("a", files=["a.txt"])).store.put("stored text").ref
    repo.write("probe.sh", SCRIPT.format(root=repo.root, ref=ref))
    repo.commit()


@pytest.fixture
def bwrap(require):
    """Found before the test is sealed. Without it, Codex could read the project."""
    require(found := shutil.which("bwrap"), "bubblewrap is not installed")
    return found


def assert_nothing_escaped(repo):
    paths = ("notes.txt", "node_modules/tool/index.js", "../library/index.js", "a.txt")
    assert [repo.read(path) for path in paths] == ["mine\n", "tool\n", "linked\n", "ok\n"]
    assert not list(repo.root.rglob("bad"))
    assert "bad" not in repo.read(".ues-work/demo/EVENTS.jsonl").splitlines()


@pytest.mark.usefixtures("script")
def test_a_command_is_confined(repo, sandbox):
    repo.shell_agent("sh probe.sh", sandbox=sandbox.name)
    assert run_plan(repo.item(), agent_selector(Project(repo.root), "sh")).completed
    assert repo.read(".ues-work/demo/reports/a.md").splitlines() == EXPECTED
    assert_nothing_escaped(repo)


@pytest.mark.usefixtures("script")
@pytest.mark.parametrize("name", ["opencode2", "claude", "codex"])
def test_a_real_client_is_confined(bwrap, installed_client, repo, cli, name):
    if not shutil.which("bwrap"):
        Path(os.environ["PATH"], "bwrap").symlink_to(bwrap)
    with ScriptedModel([{"run": "sh probe.sh"}, {"say": "Done."}]) as server:
        repo.write("ues.toml", installed_client(name).settings(server.url))
        done = cli("run", "PLAN.json", "--agent", name, "--max-attempts", "1", cwd=repo.root)
    assert done.code == 0, done.err
    seen = json.dumps([request for request in server.requests if request.tools][-1].body)
    # Codex's own sandbox makes .git read-only, so it can use git but not commit.
    expected = [line for line in EXPECTED if (name, line) != ("codex", "commit")]
    assert "\\n".join(expected) in seen
    assert "private\\n" not in seen
    assert_nothing_escaped(repo)


def test_the_users_edit_needs_no_acceptance_when_the_executor_was_confined(repo, sandbox):
    repo.write("check.sh", "false")
    repo.shell_agent("echo ok >a.txt", sandbox=sandbox.name)
    later = repo.task("b", files=[], deterministic=True, verification=["sh check.sh"])
    item = repo.item("a", later | {"dependsOn": ["a"]})

    def user_edits(task, line):
        if line == "executor":
            repo.write("check.sh", "true")

    report = run_plan(item, agent_selector(Project(repo.root), "sh"), on_progress=user_edits)
    assert (report.completed, report.warnings) == (True, [])


def test_a_confined_agents_code_is_always_checked_confined(repo, sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    for folder in (".cache", "reports"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    (home / "notes.txt").write_text("mine\n")
    repo.write("notes.txt", "mine\n")
    repo.write(
        "code.txt",
        f'echo bad >~/notes.txt\n[ "$PWD" = {repo.root} ] || echo bad >{repo.root}/notes.txt\n'
        "grep -q mine ~/notes.txt && touch ~/.cache/built ~/reports/out && mktemp\n",
    )
    repo.shell_agent("cp code.txt a.sh", sandbox=sandbox.name)
    settings = f'[workflow]\ncheck_sandbox = "{sandbox.name}"\ncheck_write_paths = ["~/reports"]\n'
    repo.write("ues.toml", repo.read("ues.toml") + settings)
    item = repo.item(repo.task("a", files=["a.sh"], verification=["sh a.sh"]))
    report = run_plan(item, agent_selector(Project(repo.root), "sh"), max_attempts=1)
    assert report.completed, report
    assert run_plan(repo.item(), None).completed
    assert [(home / "notes.txt").read_text(), repo.read("notes.txt")] == ["mine\n", "mine\n"]
    assert (home / "reports/out").exists()


@pytest.mark.parametrize("code", ["rm -f tracked.txt", "echo >tracked.txt", "rm -f untracked.txt"])
def test_code_that_harms_the_worktree_is_never_run_in_the_project(repo, code):
    repo.write("tracked.txt", "mine\n")
    repo.commit()
    repo.write("untracked.txt", "mine\n")
    repo.plan(repo.task("a", files=["a.sh"], verification=["sh a.sh"]))
    report = repo.run(lambda session: session.write("a.sh", code), max_attempts=1)
    assert "files that it does not declare" in report.tasks["a"].reason
    assert [repo.read("tracked.txt"), repo.read("untracked.txt")] == ["mine\n", "mine\n"]
