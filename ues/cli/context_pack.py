"""`ues context-pack`."""

from ues.cli.output import emit, json_option
from ues.cli.work.shared import on_item
from ues.workflow.items.context_pack import Packer, context_pack
from ues.workflow.items.item import WorkItem


@on_item("task")
@json_option
def command(item: WorkItem, task: str, as_json: bool) -> None:
    """Pack the context of one TASK of the work item SLUG."""
    pack = context_pack(item, task) if as_json else None
    emit(pack, lambda: Packer(item).briefing(item.task(task)).text, as_json=as_json)
