"""OpenCode's input tokens on the same scripted tasks, with and without the plugin. Synthetic.

    python benchmarks/opencode_tokens.py opencode1|opencode2 large|small [TASK...]

The real client runs real tools. The scripted model takes a step only if the facts that it needs are
in its request. If one was cut, it pays for one more call, and fails if that does not bring it.
A token is four characters of a request's messages and tools, as JSON. Needs root, for `unshare`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from opencode_client import install_skills, run_client, seal
from tabulate import tabulate

from ues.agents.scripted.script import Step as Move
from ues.agents.scripted.server import ScriptedModel
from ues.bundled import FIXTURES, SUITES
from ues.documents import Document
from ues.evals.episodes.script import Edit, EpisodeFile, Step, Turn
from ues.files import write_atomically
from ues.hosts.opencode import shim
from ues.records import Record

ARMS = ("bare", "skills", "plugin")
ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"} | {
    f"GIT_{role}_{key}": "ues" for role in ("AUTHOR", "COMMITTER") for key in ("NAME", "EMAIL")
}
NO_CACHES = shutil.ignore_patterns("__pycache__", ".*cache")


class Task(Record):
    id: str
    task: str
    repository: str | None = None
    standard_library: tuple[str, ...] = ()
    setup: tuple[Edit, ...] = ()
    prepare: str = ""
    commit: bool = True
    look_for: str = "Error"
    steps: tuple[Step, ...]
    answer: Turn
    check: str


class TaskFile(Record):
    tasks: tuple[Task, ...]


def large_tasks():
    return Document.load(Path(__file__).with_name("opencode_tasks.yaml")).validate(TaskFile).tasks


def small_tasks():
    """The context episodes that need neither a second attempt nor a browser."""
    for file in sorted((SUITES / "v11" / "episodes").glob("*.yaml")):
        for episode in Document.load(file).validate(EpisodeFile).episodes:
            [attempt, *later] = episode.attempts
            if not later and "measure.py" not in attempt.check:
                repository = Path(episode.repository).name
                own = {"id": episode.id, "task": episode.task, "setup": episode.setup}
                yield Task(repository=repository, **own, **dict(attempt))


class Model:
    """Plays a task's steps, and knows only what its requests show."""

    def __init__(self, task, root):
        self.task, self.root = task, root
        self.done, self.fetches, self.fetched_for, self.finished = 0, 0, None, False

    def __call__(self, request):
        told = [text_of(m) for m in request.body["messages"] if m["role"] != "system"]
        at_end = self.done == len(self.task.steps)
        turn = self.task.answer if at_end else self.task.steps[self.done]
        lines = [
            line.strip() for fact in getattr(turn, "facts", turn.needs) for line in fact.split("\n")
        ]
        if missing := [line for line in lines if not any(line in text for text in told)]:
            if self.fetched_for == self.done:
                return f"I never saw: {missing[0]}"
            self.fetched_for, self.fetches = self.done, self.fetches + 1
            return self.fetch(missing[0], told[-1], request)
        if at_end:
            self.finished = True
            return turn.say
        self.done += 1
        return self.move(turn.tool, turn.arguments, request)

    def fetch(self, fact, last_output, request):
        """Narrow a read to the right lines, or search a command's whole output for `look_for`."""
        if read := self.task.steps[self.done - 1].read:
            before, _, _ = (self.root / read.path).read_text("utf-8").partition(fact)
            place = {"offset": max(before.count("\n") - 20, 1), "limit": 41}
            return self.move("read", {"path": read.path, **place}, request)
        if ref := re.search(r"UES_EVIDENCE_REF (\S+?)]", last_output):
            return Move(
                tool="ues_evidence_get", arguments={"ref": ref[1], "find": self.task.look_for}
            )
        if saved := re.search(r"(?i)full output saved to:? (\S+?)]?$", last_output, re.MULTILINE):
            return Move(run=f"grep -i -C 3 {shlex.quote(self.task.look_for)} {saved[1]}")
        return f"Nothing leads to: {fact}"

    def move(self, tool, arguments, request):
        if tool == "bash":
            return Move(run=arguments["command"])
        names = {"old": "oldString", "new": "newString"}
        if "path" in arguments:
            arguments = arguments | {"path": str(self.root / arguments["path"])}
            names["path"] = "path" if "path" in request.tools[tool] else "filePath"
        return Move(tool=tool, arguments={names.get(k, k): v for k, v in arguments.items()})


def text_of(message):
    if calls := message.get("tool_calls"):
        return "\n".join(map(str, json.loads(calls[0]["function"]["arguments"]).values()))
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content)


def tokens(request):
    sent = [request.body["messages"], request.body["tools"]]
    return len(json.dumps(sent, ensure_ascii=False, separators=(",", ":"))) // 4


def shell(command, root):
    env = os.environ | ENVIRONMENT
    return subprocess.run(["bash", "-ec", command], cwd=root, env=env, capture_output=True)


def lay_out(task, root, arm):
    (root / "vendor").mkdir(parents=True)
    if task.repository:
        source = FIXTURES / "repos" / task.repository
        shutil.copytree(source, root, ignore=NO_CACHES, dirs_exist_ok=True)
    for name in task.standard_library:
        source, target = Path(sysconfig.get_path("stdlib"), name), root / "vendor" / name
        if source.is_dir():
            shutil.copytree(source, target, ignore=NO_CACHES)
        else:
            shutil.copy(source, target)
    for edit in task.setup:
        edit.apply(root)
    (root / ".gitignore").write_text(".opencode\n__pycache__\n")
    commit = "git add -A; git commit -qm Start" if task.commit else ""
    shell(f"git init -q\n{task.prepare}\n{commit}", root).check_returncode()
    if arm != "bare":
        install_skills(root)
    if arm == "plugin":
        write_atomically(root / ".opencode" / shim.FILE, shim.source())


def trial(version, task, arm):
    """Input tokens, extra calls, and whether the task passed."""
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve() / "repo"
        lay_out(task, root, arm)
        model = Model(task, root)
        with ScriptedModel(model) as server:
            run = run_client(version, server, root, task.task, ENVIRONMENT)
        if any("The UES plugin is not working" in request.text for request in server.requests):
            sys.exit(f"{task.id}: the plugin failed, so nothing was measured")
        if not (passed := model.finished and shell(task.check, root).returncode == 0):
            print(f"{task.id}, {arm}: {run.receipt.status}: {run.text}", file=sys.stderr)
        return sum(map(tokens, server.requests)), model.fetches, passed


def row(name, results):
    cells = [
        f"{spent:,}{f' (+{fetches})' if fetches else ''}{'' if passed else ' FAILED'}"
        for spent, fetches, passed in results
    ]
    bare, skills, plugin = (spent for spent, _, _ in results)
    return [name, *cells, f"{plugin / bare:.2f}", f"{plugin / skills:.2f}"]


def main(version, size, *only):
    tasks = {"large": large_tasks, "small": small_tasks}[size]()
    results = {
        task.id: [trial(version, task, arm) for arm in ARMS]
        for task in tasks
        if task.id in only or not only
    }
    results["all"] = [
        (sum(spent), sum(fetches), all(passed))
        for arm in zip(*results.values(), strict=True)
        for spent, fetches, passed in [zip(*arm, strict=True)]
    ]
    print(f"{version}, {size} output, synthetic. (+N) counts extra calls.\n")
    headers = ["Task", "Bare", "Skills, no plugin", "Plugin", "Of bare", "Of skills"]
    print(
        tabulate(
            [row(*entry) for entry in results.items()], headers, "github", disable_numparse=True
        )
    )


if __name__ == "__main__":
    seal()
    main(*sys.argv[1:])
