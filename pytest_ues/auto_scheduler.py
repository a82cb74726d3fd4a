"""Hands xdist's workers the trials of `--ues-runs auto`, one at a time."""

from typing import TYPE_CHECKING, Any

import pytest
from xdist.scheduler import LoadScheduling

if TYPE_CHECKING:
    from pytest_ues.auto_runs import AutoRuns


class AutoScheduling(LoadScheduling):  # type: ignore[misc]
    collection: list[str] | None

    def __init__(self, auto: "AutoRuns", pause_id: str, config: pytest.Config, log: Any) -> None:
        super().__init__(config, log)
        self._auto = auto
        self._pause_id = pause_id
        self._indexes: dict[str, int] = {}

    @property
    def tests_finished(self) -> bool:
        if not self.collection:
            return bool(self.collection_is_completed)
        return self._auto.is_over and not any(map(self._work_of, self.nodes))

    def schedule(self) -> None:
        if self.collection is None and self._check_nodes_have_same_collection():
            self.collection = ids = next(iter(self.node2collection.values()))
            self._indexes = {case_id: index for index, case_id in enumerate(ids)}
            self._auto.start(ids)
        self.check_schedule(None)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        """One trial's end can free a draw for every idle worker."""
        for each in self.node2collection if self.collection else ():
            is_idle = each in self.node2pending and not (each.shutting_down or self._work_of(each))
            if is_idle and (case_id := self._auto.next_id()):
                indexes = [self._indexes[case_id], self._indexes[self._pause_id]]
                self.node2pending[each] += indexes
                each.send_runtest_some(indexes)

    def remove_node(self, node: Any) -> str | None:
        """Gives the item that a crashed worker was running."""
        work = self._work_of(node)
        del self.node2pending[node]
        return self.collection[work[0]] if work and self.collection else None

    def _work_of(self, node: Any) -> list[int]:
        return [
            index for index in self.node2pending[node] if index != self._indexes[self._pause_id]
        ]
