"""Runs the named agent for a caller that does its own checking, such as a user's test."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ues.agents.receipt import Receipt
from ues.errors import UesError
from ues.evals.live.graders.base import Work
from ues.evals.live.planning import skills_under_test
from ues.evals.live.run import LiveRun, failure_of
from ues.evals.live.workspace import Tree
from ues.evals.triggers.naming import Names
from ues.evals.triggers.suite import SkillCases


@dataclass(frozen=True, kw_only=True)
class Done(Work):
    receipt: Receipt


class DirectAgent:
    """Each run has a workspace of its own, which lasts until `close`."""

    def __init__(self, live: LiveRun, file: Path) -> None:
        """Paths of fixtures start beside `file`, and the skills are those nearest to it."""
        self.receipts: list[Receipt] = []
        self._live = live
        self._file = file
        self._workspaces = ExitStack()

    def run(
        self,
        prompt: str,
        *,
        fixture: str | os.PathLike[str] | None = None,
        skills: Sequence[str] | None = None,
    ) -> Done:
        """`skills` are names; by default, the whole catalog. A run that fails raises `UesError`."""
        live = self._live
        tree = Tree() if fixture is None else Tree.of_folder(self._file.parent / fixture)
        workspace = self._workspaces.enter_context(live.workspace(tree))
        run, halted = live.execute(
            live.request(prompt, workspace, self._skills(skills)), watched=True
        )
        self.receipts.append(run.receipt)
        if failure := halted or failure_of(run.receipt):
            raise failure
        loaded, changed = run.receipt.skills_loaded, tree.changes_in(workspace)
        return Done(
            workspace,
            changed,
            run.text,
            run.tool_uses,
            loaded,
            run.is_text_cut,
            receipt=run.receipt,
        )

    def close(self) -> None:
        self._workspaces.close()

    def _skills(self, names: Sequence[str] | None) -> dict[str, Path]:
        if isinstance(names, str):
            raise UesError(f"skills should be a list of names, such as [{names!r}]")
        if names is not None and not names:
            return {}
        return skills_under_test(Names(SkillCases(self._live.options).catalog), names, self._file)
