"""The optional Hermes sidecar. It is one more executor, and owns nothing."""

import shutil
from pathlib import Path

from ues.context.trust import defuse
from ues.process import LaunchError, run_process
from ues.settings import Project
from ues.workflow.context_pack import Bounded, Packer
from ues.workflow.crew import OneAgent
from ues.workflow.hermes_agent import HermesAgent, bounded
from ues.workflow.item import WorkItem
from ues.workflow.planning import brief
from ues.workflow.scheduler import Limits, schedule
from ues.workflow.sessions import role_prompt
from ues.workflow.settings import WorkflowSettings
from ues.workflow.state import Json, RefusedError

_WORKFLOW_CHARS = 20_000
_VERSION_SECONDS = 30
_MISSING = "Hermes is not installed: pip install hermes-agent, or set workflow.hermes.executable"


def status(project: Project) -> Json:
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
    return {
        "schemaVersion": 1,
        "available": version is not None,
        "version": version,
        "error": error if version is None else None,
        "mode": "optional-sidecar",
    }


def crew(item: WorkItem) -> OneAgent:
    if not (executable := _find(item.root, item.settings)):
        raise RefusedError(_MISSING)
    return OneAgent(HermesAgent(executable, item.settings.hermes))


def task_prompt(item: WorkItem, task_id: str) -> str:
    briefing = Packer(item).briefing(item.task(task_id), item.settings.hermes.model)
    return bounded(f"{role_prompt('executor')}\n\n{briefing.text}")


def workflow(item: WorkItem, limits: Limits) -> Json:
    plan, unfinished = item.stored.plan, item.state.unfinished
    scheduled = schedule(plan, limits)
    parts = [f"Goal: {plan.goal}", "Do the waves in order. The tasks of a wave share no file."]
    for index, wave in enumerate(scheduled.waves):
        if briefs := [brief(job.task) for job in wave if job.task.id in unfinished]:
            parts += [f"## Wave {index}", *briefs]
    text = Bounded.of(item.store, defuse("\n\n".join(parts)), _WORKFLOW_CHARS, "work-spec").text
    sidecar = {
        "schemaVersion": 2,
        "adapter": "hermes",
        "optional": True,
        "mode": "dynamic-workflow",
        "maxConcurrent": limits.max_concurrent,
        "durableStateOwner": "ues",
        "evidenceTransport": "content-addressed-pointers",
        "allowNestedDelegation": False,
        "safety": dict.fromkeys(("merge", "push", "publish", "deploy", "destructiveGit"), False),
    }
    return {"sidecar": sidecar, "schedule": scheduled.to_json(), "prompt": bounded(text)}


def _find(root: Path, settings: WorkflowSettings) -> str | None:
    name = settings.hermes.executable
    found = shutil.which(name if Path(name).name == name else root / Path(name).expanduser())
    return found and str(Path(found).absolute())
