"""The optional Hermes sidecar. It is one more executor, and owns nothing."""

import shutil
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from ues.agents.client_agent import agent_for
from ues.agents.profile import Profile
from ues.context.trust import escape_markers
from ues.errors import UesError
from ues.process import LaunchError, run_process
from ues.records import Record, first_fault
from ues.settings import Project
from ues.workflow.execution.agent_selection import FixedAgent
from ues.workflow.execution.sessions import role_prompt
from ues.workflow.items.context_pack import Packer, excerpt
from ues.workflow.items.item import WorkItem
from ues.workflow.items.planning import brief
from ues.workflow.locks import RefusedError
from ues.workflow.plans.scheduler import Schedule, WaveLimits, schedule
from ues.workflow.settings import WorkflowSettings

RULES = (
    "You are a sidecar of UES, which owns the plan, its state and its verification. Stay in the "
    "scope of what follows, and do not delegate. Do not merge, push, publish or deploy, run no "
    "destructive git command, and change nothing under .ues-work/. Run the checks before you "
    "answer: UES runs them again, and only that counts."
)
_WORKFLOW_CHARS = 20_000
_VERSION_SECONDS = 30
_MISSING = "Hermes is not installed: pip install hermes-agent, or set workflow.hermes.executable"


class HermesStatus(Record):
    """The result of `ues hermes status`."""

    schema_version: Literal[1] = 1
    available: bool
    version: str | None
    error: str | None
    mode: Literal["optional-sidecar"] = "optional-sidecar"


class Sidecar(Record):
    """The terms under which Hermes works."""

    schema_version: Literal[2] = 2
    adapter: str = "hermes"
    optional: bool = True
    mode: str = "dynamic-workflow"
    max_concurrent: int
    durable_state_owner: str = "ues"
    evidence_transport: str = "content-addressed-pointers"
    allow_nested_delegation: bool = False
    safety: dict[str, bool] = dict.fromkeys(
        ("merge", "push", "publish", "deploy", "destructiveGit"), False
    )


class HermesWorkflow(Record):
    """The result of `ues hermes workflow`."""

    sidecar: Sidecar
    schedule: Schedule
    prompt: str


def status(project: Project) -> HermesStatus:
    """Find out whether Hermes is installed, and in which version."""
    version, error = None, _MISSING
    if executable := _find(project.root, project.section("workflow", WorkflowSettings)):
        try:
            done = run_process(
                [executable, "--version"], cwd=project.root, timeout=_VERSION_SECONDS
            )
            error = done.stderr.text.strip()[-400:] or f"{executable} --version failed"
            if done.exit_code == 0:
                version = done.stdout.text.strip().partition("\n")[0]
        except LaunchError as failure:
            error = str(failure)
    if version is None:
        return HermesStatus(available=False, version=None, error=error)
    return HermesStatus(available=True, version=version, error=None)


def selector(item: WorkItem) -> FixedAgent:
    """Gives every task to Hermes, as the settings `workflow.hermes` describe it."""
    if not (executable := _find(item.root, item.settings)):
        raise RefusedError(_MISSING)
    settings = item.settings.hermes.model_dump(by_alias=False)
    paths = tuple(item.root / path.expanduser() for path in item.settings.hermes.read_paths)
    settings |= {"client": "hermes", "executable": executable, "read_paths": paths}
    try:
        profile = Profile.model_validate(settings)
    except ValidationError as error:
        raise UesError(f"workflow.hermes: {first_fault(error, Profile)[1]}") from error
    return FixedAgent(agent_for(profile, Project(item.root)), RULES)


def task_prompt(item: WorkItem, task_id: str) -> str:
    """The prompt that Hermes would get for a task."""
    briefing = Packer(item).briefing(item.task(task_id), item.settings.hermes.model)
    return "\n\n".join((RULES, role_prompt("executor"), briefing.text))


def workflow(item: WorkItem, limits: WaveLimits) -> HermesWorkflow:
    """Describe the open tasks for a Hermes that the user runs."""
    plan, unfinished = item.stored.plan, item.state.unfinished
    scheduled = schedule(plan, limits)
    parts = [f"Goal: {plan.goal}", "Do the waves in order. The tasks of a wave share no file."]
    for wave in scheduled.waves:
        if briefs := [brief(job.task) for job in wave.jobs if job.task.id in unfinished]:
            parts += [f"## Wave {wave.index}", *briefs]
    text = excerpt(
        item.store, escape_markers("\n\n".join(parts)), _WORKFLOW_CHARS, "work-spec"
    ).text
    sidecar = Sidecar(max_concurrent=limits.max_concurrent)
    return HermesWorkflow(sidecar=sidecar, schedule=scheduled, prompt=f"{RULES}\n\n{text}")


def _find(root: Path, settings: WorkflowSettings) -> str | None:
    name = settings.hermes.executable
    found = shutil.which(name if Path(name).name == name else root / Path(name).expanduser())
    return found and str(Path(found).absolute())
