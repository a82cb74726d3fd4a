"""Kills `ues run` with SIGKILL at seeded moments, and checks what it left each time.

    python benchmarks/workflow_kills.py [KILLS] [SEED]

A plan is killed and started again until it completes, and then the next begins. The agent is a
shell script. Exits 1 if any rule was broken.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from ues.workflow.items.item import WorkItem

TASKS = 8
SLUG = "kills"
NOTES = "".join(f"line {number}\n" for number in range(20))
# t3 fails until it has been told why. t7 edits the file that holds the user's unsaved work.
AGENT = r"""
prompt=$(cat)
id=$(printf %s "$prompt" | sed -n 's/^Task \(t[0-9]*\):.*/\1/p' | head -1)
echo "$id" >>"$1"
case "$id $prompt" in t3*"This is attempt"*) ;; t3*) echo wrong >t3.a; exit ;; esac
echo "$id" >"$id.a"; mkdir -p out; echo "$id" >"out/$id.b"
if [ "$id" = t7 ] && ! grep -q t7 notes.txt; then echo t7 >>notes.txt; fi
"""


def git(root, *arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=root)


class Project:
    def __init__(self, folder):
        self.root, self.log = folder / "project", folder / "agent.log"
        self.output = folder / "runner.log"
        self.root.mkdir(parents=True)
        self.log.touch()
        (folder / "tmp").mkdir()
        self.env = {**os.environ, "TMPDIR": str(folder / "tmp"), "OPENCODE_CONFIG_DIR": str(folder)}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)
        tasks = [
            {
                "id": f"t{n}",
                "title": f"Write part {n}",
                "files": [f"t{n}.a", f"out/t{n}.b", *(["notes.txt"] if n == 7 else [])],
                "dependsOn": [f"t{n - 3}"] if n > 2 else [],
                "acceptance": ["Both files are there"],
                "verification": [f"grep -q t{n} t{n}.a && grep -q t{n} out/t{n}.b"],
            }
            for n in range(TASKS)
        ]
        (self.root / "PLAN.json").write_text(json.dumps({"goal": SLUG, "tasks": tasks}))
        arguments = json.dumps(["-c", AGENT, "agent", str(self.log)])
        profile = f'executable = "sh"\nargs = {arguments}\nwrite_paths = ["../agent.log"]\n'
        (self.root / "ues.toml").write_text(f"[agents.sh]\n{profile}")
        (self.root / "notes.txt").write_text("committed\n")
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "start"]):
            git(self.root, *step)
        (self.root / "notes.txt").write_text("staged\n")
        git(self.root, "add", "notes.txt")
        (self.root / "notes.txt").write_text(NOTES)
        (self.root / "untracked.txt").write_text(NOTES)
        self.users_git = self._users_git()
        self.item = WorkItem(self.root, SLUG)
        self.completed, self.sessions_when_verified = set(), {}

    def run(self, events=None, delay=0.0):
        """The exit code; None if it was killed, `delay` after `events` more events."""
        target = None if events is None else self._events() + events
        command = [sys.executable, "-m", "ues", "run", "PLAN.json", "--agent", "sh"]
        with (
            self.output.open("w") as log,
            subprocess.Popen(
                command, cwd=self.root, env=self.env, stdout=log, stderr=log
            ) as runner,
        ):
            while runner.poll() is None and (target is None or self._events() < target):
                time.sleep(0.002)
            time.sleep(delay)
            runner.kill()
        return runner.returncode if runner.returncode >= 0 else None

    def faults(self):
        if self._users_git() != self.users_git:
            yield "the user's index or refs moved"
        if (self.root / "untracked.txt").read_text() != NOTES or (
            (self.root / "notes.txt").read_text() not in (NOTES, NOTES + "t7\n")
        ):
            yield "the user's work was lost"
        if not self._events():
            return
        try:
            item = WorkItem.open(self.root, SLUG)
            for view in item.folder.glob("*.json"):
                json.loads(view.read_text())
        except Exception:
            yield "the state did not open"
            return
        yield from self._lost_work(item)
        owners = {}
        for event in item.journal.latest(10**6):
            if event["type"] == "task.started":
                if owners.setdefault(event["task"], event["runId"]) != event["runId"]:
                    yield "a task had two owners"
            elif event["type"] in ("task.completed", "task.failed", "task.recovered"):
                del owners[event["task"]]

    def _lost_work(self, item):
        sessions, tasks = Counter(self.log.read_text().split()), item.state.tasks
        completed = tasks.keys() - item.state.unfinished
        files = [self.root / name for each in completed for name in (f"{each}.a", f"out/{each}.b")]
        is_there = all(file.exists() and file.read_text() == f"{file.stem}\n" for file in files)
        if not (is_there and self.completed <= completed):
            yield "verified work was lost"
        self.completed = completed
        for task_id, record in tasks.items():
            if task_id in completed or (record["draft"] and record["draft"]["verified"]):
                self.sessions_when_verified.setdefault(task_id, sessions[task_id])
        if any(sessions[each] != count for each, count in self.sessions_when_verified.items()):
            yield "verified work was done again"

    def _events(self):
        self.item.exists()
        return self.item.journal.length

    def _users_git(self):
        return (self.root / ".git" / "index").read_bytes(), git(self.root, "show-ref", "--head")


def kill_runs(folder, kills, seed):
    """Counts of what happened, and of each rule that was broken."""
    dice, counts, faults = random.Random(seed), Counter(), Counter()
    while counts["kills"] < kills:
        project, code = Project(folder / str(counts["plans"])), None
        while code is None:
            is_due = counts["kills"] < kills
            code = (
                project.run(dice.randint(1, 16), dice.uniform(0, 0.02)) if is_due else project.run()
            )
            counts["kills"] += code is None
            landing = project.root / ".ues-cache" / "workspace-v1" / "landing.json"
            counts["while landing"] += landing.exists()
            faults.update(project.faults())
        counts["plans"] += 1
        if code != 0 or len(project.completed) != TASKS:
            faults[f"a plan did not complete: {project.output.read_text()}"] += 1
    return counts, faults


if __name__ == "__main__":
    kills, seed = (int(word) for word in [*sys.argv[1:], *("200", "7")[len(sys.argv) - 1 :]])
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        counts, faults = kill_runs(Path(scratch), kills, seed)
    print("| Kills | While files were landing | Plans completed | Rules broken |")
    print("| --- | --- | --- | --- |")
    cells = (counts["kills"], counts["while landing"], counts["plans"], dict(faults) or 0)
    print(f"| {' | '.join(map(str, cells))} |")
    sys.exit(bool(faults))
