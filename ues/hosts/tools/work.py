"""Looks into a work item, and runs or frees its tasks."""

from typing import TYPE_CHECKING

from pydantic import Field

from ues.hosts.tools.tool import Arguments, Call, Permission, Result
from ues.settings import Project

if TYPE_CHECKING:
    from ues.workflow.items.item import WorkItem


class Item(Arguments):
    slug: str

    def open(self, call: Call) -> "WorkItem":
        from ues.files import WORK_FOLDER
        from ues.workflow.items.item import WorkItem

        call.path(f"{WORK_FOLDER}/{self.slug}")
        return WorkItem.open(call.root, self.slug)


class Task(Item):
    task: str


class Cancellation(Task):
    reason: str | None = None

    def permissions(self) -> list[Permission]:
        return [Permission("edit")]


class Recovery(Cancellation):
    force: bool = False


class Dispatch(Task):
    timeout_ms: int | None = Field(default=None, ge=30_000, le=3_600_000)
    stall_ms: int | None = Field(default=None, ge=30_000, le=300_000)
    isolate: bool = True
    """Only accepted: an executor always gets a worktree."""
    integrate: bool = True

    def permissions(self) -> list[Permission]:
        return [Permission("edit"), Permission("bash")]


def work_status(call: Call, given: Item) -> Result:
    from ues.workflow.items.progress import status

    return status(given.open(call))


def context_pack(call: Call, given: Task) -> Result:
    from ues.workflow.items.context_pack import context_pack

    return context_pack(given.open(call), given.task)


def recover_task(call: Call, given: Recovery) -> Result:
    from ues.workflow.items.leases import recover_task

    return dict(recover_task(given.open(call), given.task, force=given.force, reason=given.reason))


def cancel_task(call: Call, given: Cancellation) -> Result:
    from ues.workflow.items.leases import cancel_task

    return dict(cancel_task(given.open(call), given.task, given.reason))


def dispatch_task(call: Call, given: Dispatch) -> Result:
    from ues.workflow.execution.dispatch import agent_selector, dispatch_task
    from ues.workflow.settings import WorkflowSettings

    item, project = given.open(call), Project(call.root)
    agent, model = project.section("workflow", WorkflowSettings).agent, None
    if not agent and call.opencode_model:
        agent, model = "opencode", call.opencode_model
    selector = agent_selector(
        project, agent, model, timeout_ms=given.timeout_ms, stall_ms=given.stall_ms
    )
    return dispatch_task(
        item, given.task, selector, lands=given.integrate, cancelled=call.cancelled.is_set
    ).model_dump()
