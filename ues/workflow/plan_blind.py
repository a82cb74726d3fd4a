"""Repository search that does not find the plan itself, which matches every task's words best."""

from pathlib import Path
from typing import Any

from ues.context.repository.evidence import Evidence, Lines
from ues.context.repository.search import Repository

_LAST_LINE = 2**31


class RepositoryWithout(Repository):
    def __init__(self, root: Path, plan_file: str | None) -> None:
        super().__init__(root)
        self._hidden = [Lines(plan_file, 1, _LAST_LINE)] if plan_file else []

    def find(self, task: str, **options: Any) -> Evidence:
        options["seen"] = [*options.get("seen", ()), *self._hidden]
        return super().find(task, **options)
