"""Runs a plan's verification, and says what its receipts prove."""

import os
import shlex
import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ues.errors import UesError
from ues.redaction import Redactor, redact
from ues.workflow.items.item import WorkItem
from ues.workflow.items.leases import require_lease
from ues.workflow.items.runner_output import ran_no_tests, reported_failure
from ues.workflow.items.state import CommandReceipt, timestamp
from ues.workflow.plans.effort import kind_of
from ues.workflow.plans.paths import Scope
from ues.workflow.plans.plan import Task
from ues.workflow.plans.shell_checks import expects_failure, hidden_failure, instrumented
from ues.workflow.workspace.dependencies import worktree_environment
from ues.workflow.workspace.snapshots import Folder, fingerprint

# Git for Windows has one. `cmd` would run only a check's first line, and reads quotes otherwise.
_SHELL = "sh" if sys.platform == "win32" else "/bin/sh"
_SHELL_NAMES = ("sh", "bash", "zsh", "dash")
_PATHS_SHOWN = 10
_READ_ONLY = "Read-only file system"


@dataclass(frozen=True)
class CheckResult:
    receipt: CommandReceipt
    output: str
    rewrote_sources: bool
    objection: str | None
    """Why the check failed though it exited 0."""

    @property
    def is_valid(self) -> bool:
        return self.receipt["passed"] and not self.receipt["disturbed"]

    @property
    def failure(self) -> str:
        receipt = self.receipt
        if receipt["passed"]:
            what = f"passed, but these changed while it ran: {', '.join(receipt['disturbed'])}"
        elif self.objection:
            what = self.objection
        elif receipt["exitCode"] is None:
            what = f"did not finish ({receipt['ending']})"
        else:
            what = f"failed with exit code {receipt['exitCode']}"
        if not receipt["passed"] and _READ_ONLY in self.output:
            what += " (if the sandbox refused a write, see workflow.check_write_paths)"
        return f"`{receipt['check']}` {what}\n{self.output}".rstrip()


class Checker:
    """Runs commands in one folder, as the owner of a task or for the whole plan."""

    def __init__(
        self,
        item: WorkItem,
        folder: Folder,
        task_id: str,
        run_id: str,
        *,
        tree: str | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> None:
        """`tree` is the folder's, if the caller has only just taken it."""
        self.tree = tree
        self._item = item
        self._folder = folder
        self._task_id = task_id
        self._run_id = run_id
        self._cancelled = cancelled

    def run_all(self, tasks: Iterable[Task], *, is_final: bool = False) -> list[CheckResult]:
        """Run each distinct check of the tasks. If one rewrote source files, all run again.

        The final run goes on after a failure. It is also repeated if any other file changed,
        since that may have been the user's edit and not a by-product.
        """
        owners = {check: task for task in tasks for check in task.checks}
        for _ in range(2):
            results = []
            for check, task in owners.items():
                results.append(result := self.run(task, check))
                if not (result.receipt["passed"] or is_final):
                    return results
            receipts = [result.receipt for result in results]
            changed = any(each["workspaceBefore"] != each["workspaceAfter"] for each in receipts)
            is_stale = any(result.rewrote_sources for result in results[1:])
            if not (is_stale or (is_final and changed) or any(r["disturbed"] for r in receipts)):
                break
        return results

    def run(self, task: Task, check: str | None, argv: Sequence[str] = ()) -> CheckResult:
        """Run the plan's line `check`, or else `argv`, which counts toward nothing."""
        item, folder = self._item, self._folder
        before, started = self.tree or folder.snapshot(task.named_files), timestamp()
        with (
            item.snapshots.scratch_file() as log,
            item.check_runner(folder.path, log) as (run, env),
        ):
            done = run(
                # Without -e, only the last of several commands would count.
                (_SHELL, "-ec", instrumented(check, log)) if check else argv,
                cwd=folder.path,
                env={**env, **command_environment(item.root, folder.path)},
                timeout=item.settings.check_timeout_seconds,
                cancelled=self._cancelled,
            )
            dropped_codes = log.read_text(encoding="ascii").split() if log.exists() else []
        finished, after = timestamp(), folder.snapshot()
        self.tree, output = after, Redactor().mask_likely(done.stdout.text + done.stderr.text)
        objection = _objection(check, output, dropped_codes) if done.exit_code == 0 else None
        rewritten = self._sources_changed(task, before, after)
        # A check that is run by itself could rewrite what the task's other checks have passed on.
        may_write = kind_of(task) == "deterministic" and (not argv or len(task.checks) == 1)
        outputs = Scope(task.files.written if may_write else ())
        command, *args = argv or _words(check or "") or [check or ""]
        receipt = CommandReceipt(
            schemaVersion=1,
            id=str(uuid.uuid4()),
            task=self._task_id,
            runId=self._run_id,
            command=command,
            args=args,
            cwd=str(folder.path),
            exitCode=done.exit_code,
            passed=done.exit_code == 0 and not objection,
            startedAt=started,
            finishedAt=finished,
            durationMs=round(done.duration_ms),
            stdoutSha256=done.stdout.sha256,
            stderrSha256=done.stderr.sha256,
            workspaceBefore=fingerprint(before),
            workspaceAfter=fingerprint(after),
            recordedAt=timestamp(),
            check=check,
            ending=done.ending,
            disturbed=[path for path in rewritten if path not in outputs][:_PATHS_SHOWN],
            evidenceRef=item.store.put(output, source=check and redact(check)).ref
            if output
            else None,
        )
        with item.step() as state:
            if self._task_id in state.tasks:
                require_lease(item, self._task_id, self._run_id)
            details = {
                "task": self._task_id,
                "receiptID": receipt["id"],
                "passed": receipt["passed"],
            }
            item.record("verification.receipt", {"receipts": [receipt]}, **details)
        return CheckResult(receipt, output, bool(rewritten), objection)

    def _sources_changed(self, task: Task, before: str, after: str) -> list[str]:
        """The tracked or declared files that changed. Any other is the command's own output."""
        snapshots = self._item.snapshots
        if not (changed := [change.path for change in snapshots.changes(before, after)]):
            return []
        tracked, declared = set(snapshots.tracked()), Scope(task.named_files)
        return [path for path in changed if path in tracked or path in declared]


def command_environment(project: Path, folder: Path) -> dict[str, str]:
    """The variables to set for a check or an executor in the project or one of its worktrees."""
    env = {} if folder == project else worktree_environment(project, folder)
    path = env.get("PATH") or os.environ.get("PATH", os.defpath)
    return env | {
        # So that `ues` is found when our environment is not activated.
        "PATH": os.pathsep.join((path, str(Path(sys.executable).parent))),
        # Python takes a source of the same size and second for unchanged, and runs the old code.
        "PYTHONDONTWRITEBYTECODE": "1",
    }


def verify_command(
    item: WorkItem, task_id: str, run_id: str, argv: Sequence[str] = ()
) -> list[CheckResult]:
    """Run `argv` in the project; with none, each check that the plan gives the task."""
    item.approved()
    task = item.task(task_id)
    require_lease(item, task_id, run_id)
    checker = Checker(item, item.snapshots.project, task_id, run_id)
    if not argv:
        return checker.run_all([task])
    if not argv[0]:
        raise UesError("the command is empty")
    # On a match it is the plan's line that runs: as mere words, `echo && false` would pass.
    own = next((check for check in task.checks if _is_same(check, list(argv))), None)
    return [checker.run(task, own, argv)]


def proof(item: WorkItem, task: Task, run_id: str, tree: str) -> dict[str, CommandReceipt | None]:
    """For each of the task's checks, the passing receipt that holds for `tree`, if any.

    Walks back from the present through receipts of the plan's checks, each of which must end on
    the workspace that the next began with.
    """
    latest: dict[str | None, CommandReceipt] = {}
    present = fingerprint(tree)
    for receipt in reversed(item.state.receipts_of_run.get(run_id, [])):
        if receipt["cwd"] != str(item.root):
            continue
        if receipt["workspaceAfter"] == present:
            if receipt["disturbed"]:
                break
            latest.setdefault(receipt["check"], receipt)
            present = receipt["workspaceBefore"]
        elif receipt["workspaceBefore"] == present and not receipt["passed"]:
            # Deleting what a failed check left behind does not undo its failure.
            latest.setdefault(receipt["check"], receipt)
    passing = {check: receipt for check, receipt in latest.items() if receipt["passed"]}
    return {check: passing.get(check) for check in task.checks}


def first_failure(results: Iterable[CheckResult]) -> str | None:
    return next((result.failure for result in results if not result.is_valid), None)


def _objection(check: str | None, output: str, dropped_codes: list[str]) -> str | None:
    if dropped_codes:
        return f"has a command in a pipe or `$(...)` that failed with exit code {dropped_codes[0]}"
    if ran_no_tests(output):
        return "ran no tests, and so proves nothing"
    if not check:
        return None
    if (summary := reported_failure(check, output)) and not expects_failure(check):
        return f"exited 0, though its output says: {summary}"
    # An item may have been approved by a version that did not know this form.
    return (how := hidden_failure(check)) and f"proves nothing, since {how}"


def _is_same(check: str, argv: list[str]) -> bool:
    through_shell = Path(argv[0]).name in _SHELL_NAMES and argv[1:] == ["-c", check]
    return through_shell or argv in (_words(check), [check])


def _words(check: str) -> list[str]:
    with suppress(ValueError):
        return shlex.split(check)
    return []
