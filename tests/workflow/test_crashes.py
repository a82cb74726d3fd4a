import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter

import psutil
import pytest

from benchmarks.workflow_kills import Project, kill_runs
from ues.errors import UesError
from ues.workflow.items import leases
from ues.workflow.items.item import WorkItem
from ues.workflow.locks import RefusedError

RACER = """
import os, sys
from ues.workflow.items import leases
from ues.workflow.items.item import WorkItem
from ues.workflow.locks import RefusedError

gate, opener = os.pipe()
for _ in range(16):
    if not os.fork():
        item = WorkItem.open(".", "demo")
        os.close(opener)
        os.read(gate, 1)
        try:
            os.write(1, leases.start(item, "a")["runId"].encode() + b"\\n")
        except RefusedError:
            os.write(1, b"refused\\n")
        os._exit(0)
os.close(opener)
for _ in range(16):
    os.wait()
"""


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def runner(repo):
    command = [sys.executable, "-m", "ues", "run", "PLAN.json", "--agent", "sh"]
    return subprocess.Popen(command, cwd=repo.root, stderr=subprocess.DEVNULL)


def test_kills_at_seeded_moments_break_no_rule(tmp_path):
    counts, faults = kill_runs(tmp_path, kills=6, seed=1)
    assert (counts["kills"], faults) == (6, {})


def test_the_kill_script_notices_a_loss(tmp_path):
    project = Project(tmp_path)
    assert project.run() == 0
    for name in ("t0.a", "notes.txt"):
        (project.root / name).write_text("")
    assert list(project.faults()) == ["the user's work was lost", "verified work was lost"]


def test_sixteen_processes_race_for_one_task_and_one_wins(repo):
    item = repo.item("a")
    for _ in range(2):
        answers = subprocess.check_output([sys.executable, "-c", RACER], cwd=repo.root, text=True)
        assert Counter(answers.split()) == {"refused": 15, item.state.tasks["a"]["runId"]: 1}
        leases.recover(item, force=True)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_executor_outlives_its_runner(repo, tmp_path, require, ending):
    require(shutil.which("setsid"), "setsid is not on PATH")
    agent, escaped = tmp_path / "agent", tmp_path / "escaped"
    loop = "for n in $(seq 600); do echo late >a.txt; sleep 0.1; done"
    repo.shell_agent(f"setsid sh -c 'echo $$ >{escaped}; {loop}' & echo $$ >{agent}; {loop}")
    repo.plan("a")
    with runner(repo) as process:
        try:
            wait_for(lambda: all(file.exists() and file.read_text() for file in (agent, escaped)))
            with pytest.raises(RefusedError, match="already being run"):
                repo.run()
        finally:
            process.send_signal(ending)
    wait_for(lambda: is_gone(int(agent.read_text())))
    assert repo.run().completed
    wait_for(lambda: is_gone(int(escaped.read_text())))
    assert repo.read("a.txt") == "ok\n"


def test_work_that_was_landing_is_checked_again_but_not_done_again(repo, tmp_path):
    reached = tmp_path / "reached"
    pause = f'if [ "$PWD" = {repo.root} ] && [ ! -f {reached} ]; then : >{reached}; sleep 30; fi'
    repo.plan(repo.task("a", verification=[f"{pause}; grep -q ok a.txt"]))
    repo.shell_agent("echo ok >a.txt")
    with runner(repo) as process:
        try:
            wait_for(reached.exists)
        finally:
            process.kill()
    assert repo.item().state.unfinished == {"a"}
    assert repo.run().completed
    assert (repo.agent.sessions, repo.read("a.txt")) == ([], "ok\n")


@pytest.fixture
def small_disk(repo, require):
    require(sys.platform == "linux" and shutil.which("mount"), "a small disk is a mounted tmpfs")
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", repo.root])
    require(mounted.returncode == 0, "mounting a tmpfs needs root")
    yield
    subprocess.run(["umount", "--lazy", repo.root], check=True)


@pytest.mark.usefixtures("small_disk")
def test_a_full_disk_at_any_point_loses_nothing(repo):
    notes = "the user's notes\n" * 600
    repo.write("a.txt", notes)
    repo.plan("a", repo.task("b", dependsOn=["a"]))
    repo.item()
    filler, completed, refusals = repo.root / ".ues-work" / "filler", set(), 0
    filler.touch()

    def act(session):
        session.shell(f"grep -qs ok {session.task}.txt || echo ok >>{session.task}.txt")

    for pages in range(60):
        os.truncate(filler, 0)
        disk = os.statvfs(repo.root)
        filler.write_bytes(bytes((disk.f_bavail - pages) * disk.f_frsize))
        try:
            if repo.run(act).completed:
                break
        except (UesError, OSError) as error:
            refusals += "No space left" in str(error)
        state = WorkItem.open(repo.root, "demo").state
        assert completed <= (completed := state.tasks.keys() - state.unfinished)
        assert all("ok" in repo.read(f"{task}.txt") for task in completed)
        assert repo.read("a.txt") in (notes, notes + "ok\n")
        assert not any(record["failures"] for record in state.tasks.values())
    assert refusals > 3
    assert (repo.read("a.txt"), repo.read("b.txt")) == (notes + "ok\n", "ok\n")
