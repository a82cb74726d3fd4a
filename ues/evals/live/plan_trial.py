"""A trial that runs a whole plan, as `ues run` does, with its sessions and checks sandboxed."""

import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from ues.agents.agent import Agent, AgentRun, RunRequest
from ues.agents.clients.client import START_SECONDS, isolated_environment, user_folder
from ues.agents.combining import combined
from ues.agents.events import OnEvent
from ues.agents.profile import Profile
from ues.errors import UesError
from ues.evals.live.budget import HaltedError
from ues.evals.live.task_trial import TaskTrial
from ues.evals.live.trial import Assessment
from ues.evals.outcome import Metrics
from ues.files import CACHE_FOLDER, WORK_FOLDER
from ues.models.policy import load_policy
from ues.process import Finished
from ues.redaction import redact
from ues.sandbox.policy import Policy
from ues.workflow.execution.agent_selection import ProfileSelector
from ues.workflow.execution.runner import RunReport, adopt_plan, item_for, run_plan
from ues.workflow.items.item import WorkItem
from ues.workflow.plans.plan import Task as PlanTask
from ues.workflow.plans.scheduler import WaveLimits

_SLUG = "ues-trial"
# Chromium makes a socket under TMPDIR, and a socket's path must be short.
_SHORT_TMP = None if sys.platform == "win32" else "/tmp"
_BROWSERS = "PLAYWRIGHT_BROWSERS_PATH"
_BROWSERS_FOLDER = f"{'Library/Caches' if sys.platform == 'darwin' else '.cache'}/ms-playwright"
_START_BROWSER = """
from ues.browser.launch import chromium
from ues.browser.settings import BrowserSettings
from ues.settings import Project
with chromium(BrowserSettings.of(Project.find())): pass
"""


class _OutOfTimeError(UesError):
    pass


@dataclass(frozen=True, kw_only=True)
class PlanTrial(TaskTrial):
    counts: Metrics = field(default_factory=dict)
    """What only the workflow can measure, in the staged copy of the trial."""

    def conditions(self) -> list[object]:
        return [*super().conditions(), load_policy().model_dump(mode="json")]

    @contextmanager
    def staged(self) -> Iterator[tuple["PlanTrial", Path]]:
        with super().staged() as (trial, workspace):
            assert isinstance(trial, PlanTrial)
            yield replace(trial, counts={}), workspace

    def execute(self, request: RunRequest) -> tuple[AgentRun, HaltedError | None]:
        plan, workspace = self.grading.task.plan, request.workspace
        assert plan
        if any(task.visual_check for task in plan.plan.tasks):
            self._require_browser(workspace)
        sessions, started = _Sessions(self, self.completed(request)), time.monotonic()
        item = item_for(workspace, plan, _SLUG)
        item.check_runner = self._confined_check
        ending: dict[str, object] = {}
        try:
            adopt_plan(item, plan)
            # One task at a time, so that the transcript can be read and a cap is kept.
            ending = _ending(
                run_plan(item, sessions, limits=WaveLimits(max_concurrent=1)), sessions
            )
        except _OutOfTimeError as error:
            ending = _failure(str(error), "TIMEOUT", "timeout")
        except UesError as error:
            if not sessions.runs:
                raise
            ending = _failure(str(error), "OTHER", "exited")
        if not sessions.runs:
            raise UesError(f"the plan ran no agent: {ending.get('error')}")
        self.counts["modelEscalations"] = sessions.escalations
        self.counts["visualRepairAttempts"] = _visual_repairs(item)
        for name in (WORK_FOLDER, CACHE_FOLDER):
            shutil.rmtree(workspace / name, ignore_errors=True)
        elapsed = round((time.monotonic() - started) * 1000, 1)
        facts = {"request_digest": request.digest(), "duration_ms": elapsed, "context": None}
        facts["model"] = sessions.runs[0].receipt.model
        return combined(sessions.runs, **facts, **ending), sessions.halted

    def assess(self, run: AgentRun, workspace: Path, *, has_events: bool) -> Assessment:
        assessment = super().assess(run, workspace, has_events=has_events)
        if (outcome := assessment.outcome).status == "error" and run.receipt.status == "error":
            return assessment
        return replace(assessment, outcome=replace(outcome, metrics=outcome.metrics | self.counts))

    def _require_browser(self, workspace: Path) -> None:
        """Or the agent would be paid to repair a page that nothing can look at."""
        with self._confined_check(workspace, workspace.with_name("log")) as (run, env):
            command = [sys.executable, "-P", "-c", _START_BROWSER]
            done = run(command, cwd=workspace, env=env, timeout=START_SECONDS)
        if done.exit_code != 0:
            raise UesError(f"the plan's visual checks cannot run: {done.last_error_line}")

    @contextmanager
    def _confined_check(
        self, folder: Path, log: Path
    ) -> Iterator[tuple[Callable[..., Finished], Mapping[str, str]]]:
        """A check runs the agent's code, which must reach no answer and no record of the run."""
        root = self.stage.workspace
        with ExitStack() as stack:
            private = tempfile.TemporaryDirectory(
                prefix="ues-", dir=_SHORT_TMP, ignore_cleanup_errors=True
            )
            (home := Path(stack.enter_context(private)).resolve() / "home").mkdir()
            env = isolated_environment(home, self.live.grader_env | dict(self.stage.env))
            if (browsers := user_folder(_BROWSERS, _BROWSERS_FOLDER)).is_dir():
                env[_BROWSERS] = str(browsers)
            log.touch()
            read = [root / name for name in (WORK_FOLDER, CACHE_FOLDER, ".git")]
            read += [] if folder == root else [root, folder.parent]
            policy = Policy(workspace=folder, home=home, read=tuple(read), write=(log,))
            box = stack.enter_context(self.live.isolation.like_agent(self.access, policy))
            yield box.run, env


class _Sessions:
    """Chooses models as `ues run` does, and runs each session as a part of the trial."""

    preamble = ""

    def __init__(self, trial: PlanTrial, request: RunRequest) -> None:
        self.runs: list[AgentRun] = []
        self.halted: HaltedError | None = None
        self.escalations = 0
        self._trial, self._request, self._started = trial, request, time.monotonic()
        self._last_models: dict[str, str | None] = {}
        live = trial.live
        self.models = ProfileSelector(
            live.options.project, live.live.agent, live.profile.model
        ).models

    def agent(self, task: PlanTask, model: str | None) -> Agent:
        self.escalations += self._last_models.get(task.id, model) != model
        self._last_models[task.id] = model
        return _Session(self, self._trial.agent(model))

    def run(
        self,
        agent: Agent,
        asked: RunRequest,
        on_event: OnEvent | None,
        cancelled: Callable[[], bool] | None,
    ) -> AgentRun:
        own, live = self._request, self._trial.live
        left = own.timeout_seconds and own.timeout_seconds - (time.monotonic() - self._started)
        if left is not None and left <= 0:
            raise _OutOfTimeError(f"timed out after {own.timeout_seconds:g} s")
        access = replace(
            own.access,
            read=(*own.access.read, *asked.access.read),
            env={**own.access.env, **asked.access.env},
            same_paths=False,
        )
        # The skills are those of the trial's arm, and not those that the workflow would route.
        request = replace(
            own, prompt=asked.prompt, workspace=asked.workspace, access=access, timeout_seconds=left
        )
        live.recorder(own).add_prompt(asked.prompt)
        try:
            run, self.halted = live.execute(
                request,
                agent=agent,
                part=len(self.runs) + 1,
                observe=on_event,
                cancelled=cancelled or bool,
            )
            self.runs.append(run)
        except HaltedError as error:
            self.halted = error
        if self.halted:
            raise self.halted
        return run


@dataclass(frozen=True)
class _Session(Agent):
    sessions: _Sessions
    agent: Agent

    @property
    def profile(self) -> Profile:
        return self.agent.profile

    def run(
        self,
        request: RunRequest,
        *,
        on_event: OnEvent | None = None,
        cancelled: Callable[[], bool] | None = None,
    ) -> AgentRun:
        return self.sessions.run(self.agent, request, on_event, cancelled)


def _ending(report: RunReport, sessions: _Sessions) -> dict[str, object]:
    if report.completed:
        return {"status": "completed", "error": None, "failure_class": None, "ending": "exited"}
    reasons = [f"{name}: {task.reason}" for name, task in report.tasks.items() if task.reason]
    reason = f"the plan was not completed: {next(iter(reasons), report.reason)}"
    # A task is left for a later run, and has not failed, if its provider or client did.
    is_left = any(task.status == "retryable" for task in report.tasks.values())
    faults = [run.receipt for run in sessions.runs if run.receipt.status == "error"]
    if faults and (is_left or len(faults) == len(sessions.runs)):
        return _failure(reason, faults[-1].failure_class, faults[-1].ending)
    return _failure(reason, "OTHER", "turn-limit")


def _failure(reason: str, failure_class: str | None, ending: str | None) -> dict[str, object]:
    error = redact(reason, 1000)
    return {"status": "error", "error": error, "failure_class": failure_class, "ending": ending}


def _visual_repairs(item: WorkItem) -> int:
    """The attempts that followed one whose visual check failed."""
    failed = {
        run_id
        for run_id, receipts in item.state.receipts_of_run.items()
        if any("visual verify" in (each["check"] or "") and not each["passed"] for each in receipts)
    }
    attempts: dict[str, dict[str, None]] = {}
    for event in item.journal.latest(item.journal.length):
        if event["type"] == "task.session":
            attempts.setdefault(event["task"], {})[event["runId"]] = None
    return sum(before in failed for runs in attempts.values() for before, _ in pairwise(runs))
