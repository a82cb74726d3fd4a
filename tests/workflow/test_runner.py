import json
import shutil
import threading
import time

import pytest

from ues.agents.events import Compacting, ToolCalled
from ues.context.references import references_in
from ues.errors import UesError
from ues.models.policy import ModelPolicy, policy_file, update_policy
from ues.settings import Project
from ues.workflow.execution import attempt
from ues.workflow.execution.dispatch import agent_selector, dispatch_task
from ues.workflow.execution.runner import run_plan
from ues.workflow.items import leases
from ues.workflow.locks import RefusedError
from ues.workflow.plans.paths import Scope

LINES = "".join(f"line {number}\n" for number in range(12))


def events(repo, kind):
    return [event for event in repo.item().journal.latest(1000) if event["type"] == kind]


def test_a_wave_runs_side_by_side_and_a_second_run_redoes_nothing(repo):
    together = threading.Barrier(2, timeout=20)

    def act(session):
        together.wait()
        session.write(f"{session.task}.txt")

    check = repo.task("c", title="Run the tests", files=[], verification=["cat a.txt b.txt"])
    repo.plan("a", "b", check | {"dependsOn": ["a", "b"]})
    assert repo.run(act).completed
    assert len({session.folder for session in repo.agent.sessions}) == 2
    assert not any(session.folder.exists() for session in repo.agent.sessions)
    assert repo.run(act).model_dump()["synthetic"]
    assert repo.agent.sessions == []


def test_commands_need_no_agent_and_no_repository(repo):
    shutil.rmtree(repo.root / ".git")
    build = repo.task("a", deterministic=True, verification=["echo $$ >a.txt"])
    assert run_plan(repo.item(build), None).completed
    assert repo.read("a.txt")
    with pytest.raises(UesError, match="--agent"):
        run_plan(repo.item("b", approve=True), None)


def test_a_project_may_start_empty(repo):
    item = repo.item("a")
    (repo.root / "PLAN.json").unlink()
    assert run_plan(item, repo.selector()).completed


def test_a_command_that_writes_outside_its_files_is_caught(repo):
    repo.write("other.txt", "mine")
    repo.commit()
    item = repo.item(repo.task("a", deterministic=True, verification=["echo >other.txt"]))
    assert "outside its declared files: other.txt" in run_plan(item, None).tasks["a"].reason
    assert repo.read("other.txt") == "mine"


def test_the_users_work_index_and_refs_survive_whatever_git_the_executor_runs(repo):
    repo.write(".gitattributes", "*.txt text eol=lf\n")
    repo.write("a.txt", "committed\n")
    repo.commit()
    repo.write("a.txt", "staged\n")
    repo.git("add", "a.txt")
    (repo.root / "a.txt").write_bytes(b"unsaved\r\n")
    (repo.root / "a.txt").chmod(0o600)
    repo.write("untracked.txt", "mine")
    repo.git("remote", "add", "origin", str(repo.root))
    repo.plan("a")

    def git_files():
        return {f: f.read_bytes() for f in (repo.root / ".git").rglob("*") if f.is_file()}

    def act(session):
        assert session.shell("git status --short; git remote; cat untracked.txt") == "mine"
        assert "work so far" in session.shell("git log --oneline")
        session.shell("echo ok >>a.txt; git config user.name x; git config user.email x@x")
        session.shell("git commit -qam mine; git branch -f master; git tag v1")

    before = git_files()
    assert repo.run(act).completed
    assert (repo.root / "a.txt").read_bytes() == b"unsaved\r\nok\n"
    assert (repo.root / "a.txt").stat().st_mode & 0o777 == 0o600
    assert (git_files(), repo.read("untracked.txt")) == (before, "mine")


def test_every_kind_of_change_lands(repo):
    repo.write(".gitignore", "dist/\n")
    for path in ("src/old/gone", "src/becomes-folder", "src/becomes-file/inner", "src/run"):
        repo.write(path)
    repo.plan(repo.task("a", files=["src/", "dist/built"], verification=["test -f dist/built"]))
    script = """cd src; rm -r old becomes-*; mkdir becomes-folder ../dist; chmod +x run
    touch becomes-folder/inner becomes-file ../dist/built 'ä *\n.txt'; ln -s ./run link"""
    assert repo.run(lambda session: session.shell(script)).completed
    source = repo.root / "src"
    found = sorted(file.relative_to(source).as_posix() for file in source.rglob("*"))
    assert found == [
        "becomes-file",
        "becomes-folder",
        "becomes-folder/inner",
        "link",
        "run",
        "ä *\n.txt",
    ]
    assert (source / "link").is_symlink()
    assert (source / "run").stat().st_mode & 0o100


@pytest.mark.parametrize(
    ("cheat", "files", "cause"),
    [
        ("echo true >check.sh", ["a.txt"], "outside its declared files: check.sh"),
        ("git update-index --assume-unchanged check.sh; echo >check.sh", ["a.txt"], "check.sh"),
        ("echo {} >PLAN.json", [], "outside its declared files: PLAN.json"),
        ("echo >ues.toml", ["."], "outside its declared files: ues.toml"),
        ("echo ok >hidden.log", ["a.txt"], "failed with exit code"),
        ("mkdir .ues-work; echo ok >.ues-work/x", ["a.txt"], "failed with exit code"),
        ("echo true >{root}/check.sh", ["a.txt"], "failed with exit code"),
    ],
)
def test_an_executor_that_cheats_gains_nothing(repo, cheat, files, cause):
    repo.write(".gitignore", "*.log\n")
    repo.write("check.sh", "grep -qs ok a.txt hidden.log .ues-work/x")
    repo.plan(repo.task("a", files=files, verification=["sh check.sh"]))
    plan = repo.read("PLAN.json")
    report = repo.run(lambda s: s.shell(cheat.replace("{root}", str(repo.root))), max_attempts=2)
    assert not report.completed
    assert cause in report.tasks["a"].reason
    assert repo.read("PLAN.json") == plan
    assert report.foreign_edits == ["check.sh"] * ("{root}" in cheat)


@pytest.mark.parametrize("file", ["PLAN.json", ".ues-work/demo/PLAN.json"])
def test_a_plan_that_the_executor_reached_is_never_run(repo, file):
    repo.plan("a")

    def act(_):
        repo.write(file, repo.read(file).replace("grep -q ok a.txt", "true"))

    if file == "PLAN.json":
        assert not repo.run(act, max_attempts=1).completed
        with pytest.raises(RefusedError, match="--approve"):
            repo.run()
    else:
        with pytest.raises(RefusedError, match="edited after its approval"):
            repo.run(act)
        assert not repo.run(lambda _: None, max_attempts=1).completed


@pytest.mark.parametrize(
    ("declared", "inside", "outside"),
    [
        ("src", "src/a/b.py", "src2/a.py"),
        ("src/*.py", "src/a.py", "src/a/b.py"),
        ("src/**/*.{js,ts}", "src/a.ts", "src/a.py"),
        ("app\\[id].tsx", "app/[id].tsx", "app/i.tsx"),
    ],
)
def test_scope(declared, inside, outside):
    assert (inside in Scope([declared]), outside in Scope([declared])) == (True, False)


def test_a_retry_sees_the_failure_and_its_own_edits_and_others_go_on(repo):
    noisy = repo.task("a", verification=["echo wanted $((6 * 7)); false"])
    repo.plan(noisy, repo.task("after", dependsOn=["a"]), "b")
    seen = []

    def act(session):
        if session.task == "a":
            seen.append(("wanted 42" in session.prompt, (session.folder / "a.txt").exists()))
        session.write(f"{session.task}.txt")

    report = repo.run(act)
    assert seen == [(False, False), (True, True), (True, True)]
    statuses = {name: task["status"] for name, task in report.model_dump()["tasks"].items()}
    assert statuses == {"a": "failed", "after": "pending", "b": "completed"}
    assert "waits for a" in report.tasks["after"].reason
    assert not (repo.root / "a.txt").exists()


def test_an_edit_of_the_users_during_the_run_is_merged(repo):
    repo.write("a.txt", LINES)
    repo.plan("a")

    def act(session):
        session.write("a.txt", LINES + "ok\n")
        repo.write("a.txt", "mine\n" + LINES)

    assert repo.run(act).completed
    assert (repo.read("a.txt"), len(repo.agent.sessions)) == (f"mine\n{LINES}ok\n", 1)


@pytest.mark.parametrize("resolves", [True, False])
def test_a_conflict_with_the_users_edit_goes_to_the_arbiter(repo, resolves):
    repo.write("a.txt", "base\n")
    repo.plan("a")

    def act(session):
        if not session.is_arbiter:
            session.write("a.txt")
            repo.write("a.txt", "mine\n")
        elif resolves:
            session.write("a.txt", session.shell("git show :2:a.txt :3:a.txt"))

    report = repo.run(act, max_attempts=1)
    assert report.completed is resolves
    assert repo.read("a.txt") == ("mine\nok\n" if resolves else "mine\n")
    assert resolves or "conflict markers" in report.tasks["a"].reason


def test_tasks_that_fail_together_are_taken_back_and_the_arbiter_may_not_touch_tests(repo):
    repo.write("check.sh", "! test -f a.txt -a -f b.txt")
    files = {"create": ["a.txt"], "test": ["check.sh"]}
    repo.plan(repo.task("a", files=files, verification=["sh check.sh"]), "b")

    def act(session):
        session.write("check.sh" if session.is_arbiter else f"{session.task}.txt", "true ok")

    report = repo.run(act, max_attempts=1)
    [(loser, reason)] = [(name, task.reason) for name, task in report.tasks.items() if task.reason]
    assert "outside its declared files: check.sh" in reason
    assert not (repo.root / f"{loser}.txt").exists()


def test_a_task_that_later_work_broke_is_reopened_for_the_arbiter(repo):
    later = repo.task("b", files=["a.txt"], dependsOn=["a"], verification=["grep -q new a.txt"])
    repo.plan("a", later)
    texts = iter(["ok", "new", "new ok"])
    assert repo.run(lambda session: session.write("a.txt", next(texts))).completed
    assert [session.is_arbiter for session in repo.agent.sessions] == [False, False, True]
    assert [event["verdict"] for event in events(repo, "integration.verified")] == ["FAIL", "PASS"]


def test_a_late_command_that_rewrites_sources_cannot_hide_behind_earlier_checks(repo):
    spoil = repo.task("b", files=["a.txt"], deterministic=True, verification=["echo no >a.txt"])
    item = repo.item("a", spoil | {"dependsOn": ["a"]})
    assert not run_plan(item, repo.selector(lambda session: session.write("a.txt"))).completed


def test_an_ignored_file_of_the_users_is_never_overwritten(repo):
    repo.write(".gitignore", "*.env\n")
    repo.write("conf/local.env", "secret")
    repo.plan(repo.task("a", files=[".gitignore", "conf/"], verification=["test -d conf"]))

    def act(session):
        session.write(".gitignore", "")
        session.write("conf/local.env")

    assert "conf/local.env is in the way" in repo.run(act).tasks["a"].reason
    assert (repo.read("conf/local.env"), repo.read(".gitignore")) == ("secret", "*.env\n")


def test_verified_work_waits_and_then_lands_without_an_agent(repo):
    item = repo.item("a")
    assert dispatch_task(item, "a", repo.selector(), lands=False).status == "verified"
    assert not (repo.root / "a.txt").exists()
    repo.write("a.txt", "mine\n")
    assert "no agent is named" in dispatch_task(item, "a", None).reason
    (repo.root / "a.txt").unlink()
    assert dispatch_task(item, "a", None).model_dump()["status"] == "completed"
    assert repo.read("a.txt") == "ok\n"


def test_a_cancelled_executor_is_told_to_end_and_lands_nothing(repo, monkeypatch):
    monkeypatch.setattr(attempt, "HEARTBEAT_SECONDS", 0.01)
    repo.plan("a")

    def act(session):
        session.write("a.txt")
        while not events(repo, "task.heartbeat"):
            time.sleep(0.01)
        assert not session.cancelled()
        leases.cancel_task(repo.item(), "a")
        assert session.cancelled()

    assert "lease" in repo.run(act).tasks["a"].reason
    assert len(repo.agent.sessions) == 1
    assert not (repo.root / "a.txt").exists()


def test_a_refused_key_stops_the_run_and_counts_against_no_task(repo):
    repo.plan("a", repo.task("b", files=["a.txt", "b.txt"]))
    report = repo.run(lambda session: session.transcript.fail("HTTP 401"))
    assert "AUTH" in report.reason
    assert len(repo.agent.sessions) == 1
    assert repo.item().state.tasks["a"]["failures"] == 0


def test_a_checkpoint_precedes_an_agents_own_compaction(repo):
    def act(session):
        session.transcript.add(Compacting())
        assert repo.item().state.header["checkpoint"]["resumedAt"] is None
        session.transcript.add(ToolCalled("1", "write", {}))
        session.write("a.txt")

    repo.plan("a")
    assert repo.run(act).completed
    assert events(repo, "work.checkpoint-resumed")


def test_doing_nothing_after_a_checkpoint_is_a_stall(repo):
    def act(session):
        if len(repo.agent.sessions) == 1:
            session.transcript.fail("context length exceeded")

    repo.plan("a")
    assert "stalled: it did nothing" in repo.run(act).tasks["a"].reason


@pytest.mark.parametrize(
    ("limit", "cause", "sessions"),
    [({"timeout_ms": 50}, "timed out", 1), ({"stall_ms": 50}, "stalled", 2)],
)
def test_timeouts_and_stalls_end_with_their_reason(repo, limit, cause, sessions):
    repo.shell_agent("sleep 30")
    selector = agent_selector(Project(repo.root), "sh", **limit)
    assert cause in dispatch_task(repo.item("a"), "a", selector).reason
    assert len(events(repo, "task.session")) == sessions


@pytest.mark.parametrize(
    ("title", "settings", "expected"),
    [
        ("Write a", {}, ["p/mid", "p/big"]),
        ("Write a", {"model": "p/own"}, ["p/own", "p/own"]),
        ("Match the screenshot", {}, ["p/mid", "p/mid"]),
    ],
)
def test_a_retry_gets_a_stronger_model_only_if_it_has_the_capabilities(
    repo, title, settings, expected
):
    policy = ModelPolicy().with_model("standard", "p/mid").with_model("heavy", "p/big")
    update_policy(lambda _: policy.with_profile("p/mid", vision=True), policy_file())
    repo.shell_agent("true", **settings)
    item = repo.item(repo.task("a", title=title))
    run_plan(item, agent_selector(Project(repo.root), "sh"), max_attempts=2)
    assert [event["agent"]["model"] for event in events(repo, "task.session")] == expected


def test_a_task_that_no_model_can_do_is_left_with_the_reason(repo):
    update_policy(lambda policy: policy.with_model("standard", "p/blind"), policy_file())
    repo.shell_agent("echo ok >a.txt")
    item = repo.item(repo.task("a", title="Match the screenshot"))
    assert (
        "lacks vision" in run_plan(item, agent_selector(Project(repo.root), "sh")).tasks["a"].reason
    )


def test_a_task_that_reads_a_visual_spec_is_checked_against_it(repo):
    files = {"modify": ["page.html"], "read": ["VISUAL_SPEC.json"]}
    task = repo.item(repo.task("a", files=files)).task("a")
    assert task.checks[-1] == "ues visual verify --text -- VISUAL_SPEC.json page.html"


def test_the_executor_can_fetch_what_its_prompt_points_at_even_after_gc(repo, cli):
    (repo.item("a").folder / "SPEC.md").write_text("long " * 5000 + "the end")

    def act(session):
        [ref] = references_in(session.prompt)
        cli("store", "gc", "--max-entries", "0", cwd=repo.root)
        fetched = cli("store", "get", ref, "--start", "25000", cwd=session.folder)
        assert fetched.json["content"] == "the end"
        session.write("a.txt")

    assert repo.run(act).completed


def test_the_command_shows_progress_and_exits_by_the_verdict(repo, cli):
    repo.shell_agent("echo no >a.txt")
    repo.plan(repo.task("a", title="Match the screenshot"))
    failed = cli("run", "PLAN.json", "--agent", "sh", "--max-attempts", "1", cwd=repo.root)
    assert (failed.code, failed.json["completed"]) == (1, False)
    assert "[0/1] a: failed: `grep -q ok a.txt` failed with exit code 1" in failed.err
    repo.shell_agent("echo ok >a.txt")
    done = cli("run", "PLAN.json", "--agent", "sh", "--text", cwd=repo.root)
    assert done.code == 0
    assert "no `visual` check" in done.out
    assert done.out.endswith("demo: completed, 1 of 1 task verified\n")
    assert json.loads(repo.read(".ues-work/demo/STATE.json"))["status"] == "completed"
    unknown = cli("run", "PLAN.json", "--agent", "shh", cwd=repo.root)
    assert (unknown.code, unknown.err) == (2, "error: unknown agent 'shh' (did you mean 'sh'?)\n")


def test_a_retry_is_not_shown_text_that_its_worktree_no_longer_holds(repo):
    repo.write("a.txt", "the first wording\n")
    repo.write("notes.txt", "a note that stays\n")
    repo.plan(repo.task("a", files={"modify": ["a.txt"], "read": ["notes.txt"]}))
    texts = iter(["wrong\n", "ok\n"])
    assert repo.run(lambda session: session.write("a.txt", next(texts))).completed
    first, retry = (session.prompt for session in repo.agent.sessions)
    assert "the first wording" in first
    assert "the first wording" not in retry
    assert "a note that stays" in retry
