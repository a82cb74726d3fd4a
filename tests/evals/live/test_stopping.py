"""Caps, Ctrl-C and resuming."""

import json
import os
import select
import shutil
import signal
import socket
import time
from pathlib import Path

import psutil
import pytest

from ues.errors import UesError
from ues.evals.live.journal import Journal
from ues.settings import Project


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("cap", ["--ues-max-cost=1", "--ues-max-tokens=560"])
def test_a_cap_holds_across_workers_and_the_run_resumes(lab, cap):
    lab.tasks()
    common = ("--ues-mode=ues", "--ues-runs=12")
    capped = lab.pytest(*common, cap, "-n2")
    paid = len(lab.calls)
    assert 4 <= paid <= 5
    assert (capped.code, capped.statuses.count("error")) == (1, 12 - paid)
    assert not capped.summary["provenance"]["complete"]
    assert "the same command resumes" in capped.out

    resumed = lab.pytest(*common)
    assert (resumed.code, len(lab.calls)) == (0, 12)
    assert resumed.summary["live"]["resumed"] == paid
    assert resumed.summary["live"]["spent"]["costUsd"] == 3
    assert not any(path.is_file() for path in lab.home.rglob("*"))


def test_what_was_spent_before_a_stop_counts_against_the_cap(lab):
    lab.tasks()
    for cap, calls in ((0.5, 2), (0.5, 2), (0.75, 3)):
        lab.judge(runs=5, max_cost=cap, finished=False)
        assert len(lab.calls) == calls


def test_the_token_cap_ends_a_trial_that_is_running(lab):
    lab.tasks()
    lab.agent("""
        solve()
        for turn in range(1000): answer(f"m{turn}", 90, 10); tool("Read")
        result()
    """)
    outcome = lab.outcome(max_tokens=450)
    assert outcome.message == "stopped: the cap of 450 tokens was reached"
    assert outcome.evidence["receipt"]["usage"]["totalTokens"] == 500


@pytest.mark.parametrize(
    ("lacking", "cap"), [("total_cost_usd", {"max_cost": 9}), ("usage", {"max_tokens": 9000})]
)
def test_a_cap_on_what_is_not_reported_fails_closed(lab, lacking, cap):
    lab.tasks()
    lab.agent(f"solve(); result({lacking}=None)")
    outcomes = lab.judge(runs=3, **cap).values()
    assert len(lab.calls) == 1
    assert all("the cap cannot be kept" in outcome.message for outcome in outcomes)
    lab.agent("solve()", stream=None)
    with pytest.raises(UesError, match="a cap needs the agent's events"):
        lab.judge(**cap)


@pytest.mark.parametrize(("workers", "send"), [(0, os.killpg), (2, os.killpg), (2, os.kill)])
def test_ctrl_c_ends_the_agents_and_keeps_what_was_finished(lab, workers, send):
    lab.tasks(*({"id": name, "prompt": name} for name in "abcdefgh"))
    lab.agent("""
        if prompt != "a" and not (SHARED / "go").exists():
            import subprocess
            child = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(50)"])
            (SHARED / f"{child.pid}.child").touch()
            time.sleep(50)
        solve(); result()
    """)
    process = lab.start("--ues-mode=ues", f"-n{workers}")
    assert any("[1/8] passed" in line for line in process.stdout)
    wait_until(lambda: len(list(lab.shared.glob("*.child"))) == max(workers, 1))
    started = len(lab.calls)
    send(process.pid, signal.SIGINT)
    stopped = lab.wait(process)
    assert stopped.code == 2
    assert stopped.cases["a[ues-1]"]["status"] == "passed"
    assert not stopped.summary["provenance"]["complete"]
    assert len(lab.calls) == started
    pids = [pid for pid, _ in lab.calls] + [int(f.stem) for f in lab.shared.glob("*.child")]
    assert not any(map(is_alive, pids))

    (lab.shared / "go").touch()
    assert lab.pytest("--ues-mode=ues").statuses == ["passed"] * 8
    assert [prompt for _, prompt in lab.calls].count("a") == 1


def test_a_run_that_was_killed_resumes(lab):
    lab.tasks({"id": "a", "prompt": "a"}, {"id": "b", "prompt": "b"})
    lab.agent("""
        if prompt == "b" and not (SHARED / "go").exists(): time.sleep(50)
        solve(); result()
    """)
    process = lab.start("--ues-mode=ues")
    wait_until(lambda: len(lab.calls) == 2)
    process.kill()
    assert lab.wait(process).summary is None
    (lab.shared / "go").touch()
    assert lab.pytest("--ues-mode=ues").statuses == ["passed", "passed"]
    assert [prompt for _, prompt in lab.calls] == ["a", "b", "b"]


def test_a_finished_run_is_measured_again_and_fresh_starts_anew(lab):
    lab.tasks()
    lab.agent("result()")
    for arguments, calls in [
        (["-x"], 1),  # stops before its second trial
        (["-x", "--ues-fresh"], 2),
        (["-k", "ues-1"], 3),  # another selection is another run
        ([], 4),
        ([], 6),
    ]:
        lab.pytest("--ues-mode=ues", "--ues-runs=2", *arguments)
        assert len(lab.calls) == calls


CHANGES = {
    "nothing": lambda lab: None,
    "skill": lambda lab: lab.skill("minutes", "edited"),
    "another skill": lambda lab: lab.skill("calendar"),
    "fixture": lambda lab: lab.write("evals/fixtures/one/notes.txt", "edited"),
    "prompt": lambda lab: lab.tasks({"fixture": "fixtures/one", "prompt": "Other words"}),
    "grader": lambda lab: lab.tasks({"fixture": "fixtures/one", "checks": [{"output": "."}]}),
    "profile": lambda lab: lab.agent("solve(); result()", timeout_seconds=59),
    "model": lambda lab: {"model": "other"},
    "features": lambda lab: {"profile": "v10"},
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_trial_is_replayed_only_if_nothing_changed(lab, change):
    lab.write("evals/fixtures/one/notes.txt", "first")
    lab.tasks({"fixture": "fixtures/one"})
    lab.judge(finished=False)
    outcome = lab.outcome(**CHANGES[change](lab) or {})
    assert outcome.status == "passed"
    assert len(lab.calls) == (1 if change == "nothing" else 2)


def test_a_resumed_run_retries_a_provider_fault_and_keeps_a_crash(lab):
    lab.tasks({"id": "limited", "prompt": "limited"}, {"id": "crashed"})
    lab.agent("""
        if (SHARED / "recovered").exists(): solve(); result(); sys.exit()
        if prompt != "limited": sys.exit(3)
        result("slow down", is_error=True, api_error_status=429)
    """)
    lab.judge(finished=False)
    (lab.shared / "recovered").touch()
    assert [outcome.status for outcome in lab.judge().values()] == ["passed", "error"]


def test_two_processes_never_share_a_run(lab):
    first = Journal(Project(lab.root), "same")
    first.open(fresh=False)
    with pytest.raises(UesError, match="in progress"):
        Journal(Project(lab.root), "same").open(fresh=False)
    first.close(finished=True)


def test_receipts_outlast_a_finished_run_and_a_fresh_start(lab, tmp_path):
    lab.tasks()
    lab.judge(finished=False)
    ran = lab.pytest("--ues-mode=ues", "--ues-runs=2", "-n2", "--ues-fresh")
    folder = Path(ran.out.partition("receipts: ")[2].splitlines()[0])
    assert (folder.parent, folder.stat().st_mode & 0o777) == (tmp_path / "tmp", 0o700)
    stored = {json.loads(file.read_text())["receiptDigest"] for file in folder.glob("*.json")}
    assert stored == {case["evidence"]["receipt"]["receiptDigest"] for case in ran.cases.values()}
    assert len(list(folder.parent.glob("ues-receipts-*/*.json"))) == len(lab.calls) == 3


def test_a_run_resumes_though_its_receipts_were_swept_away(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("UES_RECEIPTS_DIR", str(tmp_path / "kept"))
    lab.tasks()
    lab.judge(finished=False)
    shutil.rmtree(next((tmp_path / "kept").iterdir()))
    assert (lab.outcome().evidence["resumed"], len(lab.calls)) == (True, 1)


def test_nothing_is_spent_without_a_place_for_its_receipt(lab):
    lab.tasks()
    ran = lab.pytest(env={"UES_RECEIPTS_DIR": str(lab.root / "ues.toml")})
    assert (ran.code, "set UES_RECEIPTS_DIR" in ran.out, lab.calls) == (4, True, [])


def test_a_cap_is_refused_before_a_remote_worker_is_called(lab):
    lab.tasks()
    with socket.create_server(("127.0.0.1", 0)) as worker:
        address = "socket={}:{}".format(*worker.getsockname())
        ran = lab.pytest("--ues-max-cost=1", "--dist=load", f"--tx={address}")
        assert not select.select([worker], [], [], 0)[0]
    assert (ran.code, "workers of one machine" in ran.out, lab.calls) == (4, True, [])
    assert not any(lab.home.iterdir())


@pytest.mark.parametrize("harm", ["edit", "swap", "cut", "list"])
def test_a_verdict_that_was_changed_is_not_replayed(lab, harm):
    lab.tasks({"id": "easy"}, {"id": "hard", "checks": [{"file": "other.txt"}]})
    lab.judge(finished=False)
    files = lab.home.rglob("*.trial")
    passed, failed = sorted(files, key=lambda file: '"failed"' in file.read_text())
    text = failed.read_text()
    harmed = {"edit": text.replace('"failed"', '"passed"'), "swap": passed.read_text()}
    failed.write_text({**harmed, "cut": text[:50], "list": "[]"}[harm])
    easy, hard = lab.judge().values()
    assert (easy.status, hard.status, len(lab.calls)) == ("passed", "error", 2)
    assert "--ues-fresh" in hard.message


@pytest.mark.parametrize("name", ["spent.json", "run.json"])
def test_a_damaged_run_spends_nothing(lab, name):
    lab.tasks()
    lab.judge(finished=False)
    next(lab.home.rglob(name)).write_text("")
    with pytest.raises(UesError, match=f"{name}: is damaged"):
        lab.judge(runs=2)
    assert len(lab.calls) == 1
