"""Keeps a session's place in its work items through a compaction."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ues.errors import UesError
from ues.files import WORK_FOLDER


class Checkpoint(NamedTuple):
    note: str
    """For the summary."""
    mark_resumed: Callable[[], None]


def save_checkpoints(root: Path, session: str) -> Iterator[Checkpoint]:
    """One for each running task that the session is attached to."""
    if not (root / WORK_FOLDER).is_dir():
        return
    from ues.workflow.items.item import WorkItem
    from ues.workflow.items.progress import checkpoint, checkpoint_resumed

    def mark_resumed(item: WorkItem, task: str, run: str) -> None:
        with suppress(UesError):  # its lease has ended since
            checkpoint_resumed(item, task, run)

    def of_item(item: WorkItem) -> Iterator[Checkpoint]:
        for task in sorted(item.state.running) if item.exists() else ():
            record = item.state.tasks[task]
            if record["owner"] and record["owner"]["sessionID"] == session:
                run = record["runId"] or ""
                instruction = checkpoint(item, task, run)["nextAction"]["instruction"]
                note = f"Keep this in the summary: work item {item.slug}, run {run}. {instruction}"
                yield Checkpoint(note, partial(mark_resumed, item, task, run))

    for slug in WorkItem.slugs(root):
        try:
            yield from of_item(WorkItem(root, slug))
        except UesError as error:  # The other items still get theirs.
            yield Checkpoint(f"Work item {slug} got no checkpoint: {error}", lambda: None)
